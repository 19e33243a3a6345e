"""Everything that a step changes, and the step itself."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from pixmend.config.recipe import Recipe
from pixmend.contracts import Batch, Phase, Training
from pixmend.training.optimisers import Average, make_optimiser
from pixmend.training.processes import Team
from pixmend.training.schedules import rate_share


def autocast_type(precision: str, device: torch.device) -> torch.dtype | None:
    if precision == "auto":
        if device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        precision = "bf16" if native else "fp32"
    return {"fp32": None, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]


def seed_step(seed: int, step: int, team: Team) -> None:
    """Make dropout and the like a function of the step, so that there is no random state to save."""
    state = int(np.random.SeedSequence([seed, step, team.rank]).generate_state(1)[0])
    torch.default_generator.manual_seed(state)
    if team.device.type != "cpu":
        torch.get_device_module(team.device).manual_seed(state)


class _Objective(nn.Module):
    """A phase as one module, since DDP follows a single forward call."""

    def __init__(self, phase: Phase) -> None:
        super().__init__()
        self.network, self.phase = phase.network, phase

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.phase.losses(batch)


class Learner:
    """A task's networks with their optimisers. `step` counts the finished steps."""

    def __init__(self, training: Training, recipe: Recipe, team: Team) -> None:
        self.training, self.recipe, self.team = training, recipe, team
        self.phases = list(training.phases())
        self.networks = nn.ModuleList(dict.fromkeys([training.network, *(p.network for p in self.phases)]))
        self.networks.to(team.device).train()
        for helper in training.helpers():
            helper.to(team.device).eval().requires_grad_(False)
        self.optimisers = [make_optimiser(phase.network, phase.optim) for phase in self.phases]
        self.objectives: list[nn.Module] = [_Objective(phase) for phase in self.phases]
        if team.size > 1:
            # Searching for unused parameters also fixes the order of the sums, which keeps resuming exact.
            self.objectives = [DistributedDataParallel(o, find_unused_parameters=True) for o in self.objectives]
        self.dtype = autocast_type(recipe.precision, team.device)
        self.scalers = [torch.GradScaler(team.device.type, enabled=self.dtype == torch.half) for _ in self.phases]
        self.average = Average(training.network, recipe.ema) if recipe.ema else None
        self.step = 0

    @property
    def product(self) -> nn.Module:
        """The network that is validated and saved."""
        return self.average.network if self.average else self.training.network

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.team.device.type, self.dtype) if self.dtype else nullcontext()

    def advance(self, parts: Sequence[Batch]) -> dict[str, Tensor | float]:
        """Update each phase once. Returns its losses, rate and gradient norm; the last phase's have plain names."""
        seed_step(self.recipe.seed, self.step, self.team)
        readings: dict[str, Tensor | float] = {}
        for index in range(len(self.phases)):
            losses = self._accumulate(index, parts)
            prefix = "" if index == len(self.phases) - 1 else f"phase{index + 1}/"
            totals = {"loss": sum(losses.values()), **self._descend(index)}
            readings |= {prefix + name: value for name, value in totals.items()}
            readings |= {f"{prefix}loss/{name}": value for name, value in losses.items()}
        if self.average:
            self.average.update(self.step)
        self.step += 1
        return readings

    def _accumulate(self, index: int, parts: Sequence[Batch]) -> dict[str, Tensor]:
        objective = self.objectives[index]
        weights = [weight for group in self.optimisers[index].param_groups for weight in group["params"]]
        means: dict[str, Tensor] = {}
        for part in parts:
            waits = isinstance(objective, DistributedDataParallel) and part is not parts[-1]
            with objective.no_sync() if waits else nullcontext():  # pyright: ignore[reportCallIssue]
                with self.autocast():
                    losses = {name: loss.float() / len(parts) for name, loss in objective(part).items()}
                # Only this phase's weights: a generator's loss must leave no gradient on its critic.
                self.scalers[index].scale(torch.stack(list(losses.values())).sum()).backward(inputs=weights)
            means = {name: means.get(name, 0) + loss.detach() for name, loss in losses.items()}
        return means

    def _descend(self, index: int) -> dict[str, Tensor | float]:
        config, optimiser, scaler = self.phases[index].optim, self.optimisers[index], self.scalers[index]
        rate = config.lr * rate_share(config.schedule, self.step, self.recipe.steps)
        rate *= self.recipe.batch_size / (self.recipe.lr_batch_size or self.recipe.batch_size)
        for group in optimiser.param_groups:
            group["lr"] = rate * group["lr_scale"]
        scaler.unscale_(optimiser)
        weights = [w for group in optimiser.param_groups for w in group["params"] if w.grad is not None]
        norm = nn.utils.get_total_norm([weight.grad for weight in weights], foreach=True)
        if config.clip:
            nn.utils.clip_grads_with_norm_(weights, config.clip, norm)
        if norm.isfinite():
            scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()
        return {"lr": rate, "grad_norm": norm}

    def state(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "networks": self.networks.state_dict(),
            "average": self.average.network.state_dict() if self.average else None,
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "scalers": [scaler.state_dict() for scaler in self.scalers],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.networks.load_state_dict(state["networks"])
        if self.average:
            self.average.network.load_state_dict(state["average"])
        holders = [*self.optimisers, *self.scalers]
        for holder, saved in zip(holders, state["optimisers"] + state["scalers"], strict=True):
            holder.load_state_dict(saved)
