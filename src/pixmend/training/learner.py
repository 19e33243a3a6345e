"""Everything that a step changes, and the step itself."""

import copy
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from pixmend.config.recipe import Recipe
from pixmend.contracts import Batch, Phase, Training
from pixmend.evaluation.team import Team
from pixmend.training.optimisers import Average, make_optimiser
from pixmend.training.schedules import rate_share


def autocast_type(precision: str, device: torch.device) -> torch.dtype | None:
    if precision == "auto":
        if device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        precision = "bf16" if native else "fp32"
    return {"fp32": None, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]


def seed_step(seed: int, step: int, rank: int, device: torch.device) -> None:
    """Make dropout and the like a function of the step, so that there is no random state to save."""
    state = int(np.random.SeedSequence([seed, step, rank]).generate_state(1)[0])
    torch.default_generator.manual_seed(state)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(state)


def _statistics(network: nn.Module) -> list[Tensor]:
    """The buffers that are saved, such as running means; not constant tables and caches."""
    return [
        buffer
        for module in network.modules()
        for name, buffer in module.named_buffers(recurse=False)
        if name not in module._non_persistent_buffers_set
    ]


class _Objective(nn.Module):
    """A phase as one module, since DDP follows a single forward call."""

    def __init__(self, phase: Phase) -> None:
        super().__init__()
        self.network, self.phase = phase.network, phase
        # Without one unused parameter, DDP prints advice to stop searching for them, which we rely on.
        self.unused = nn.Parameter(next(phase.network.parameters()).new_zeros(1))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.phase.losses(batch)


class Learner:
    """A task's networks with their optimisers.

    `step` counts the finished steps, `skipped` those that were not finite, and `streak` the latest run of them.
    """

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
            warnings.filterwarnings("ignore", "Grad strides do not match")  # said even of axes of length one
            # Searching for unused parameters also fixes the order of the sums, which keeps resuming exact.
            self.objectives = [DistributedDataParallel(o, find_unused_parameters=True) for o in self.objectives]
        self.dtype = autocast_type(recipe.precision, team.device)
        self.scalers = [torch.GradScaler(team.device.type, enabled=self.dtype == torch.half) for _ in self.phases]
        self.average = Average(training.network, recipe.ema) if recipe.ema else None
        self.step = self.skipped = self.streak = 0

    @property
    def product(self) -> nn.Module:
        """The network that is validated and saved."""
        return self.average.network if self.average else self.training.network

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.team.device.type, self.dtype) if self.dtype else nullcontext()

    @contextmanager
    def evaluating(self, weights: dict[str, Tensor] | None = None) -> Iterator[nn.Module]:
        """The network that the losses use, in evaluation mode and holding `weights` or else the product's."""
        network = self.training.network
        modes = [(module, module.training) for module in self.networks.modules()]
        with torch.no_grad():
            # Each process has gathered its own batch statistics, and the leader's are the ones saved.
            self.team.copy_from_leader(_statistics(self.networks) + _statistics(self.product))
            own = copy.deepcopy(network.state_dict())
            try:
                network.load_state_dict(weights or self.product.state_dict())
                self.networks.eval()
                yield network
            finally:
                network.load_state_dict(own)
                self.networks.train()
                for module, mode in modes:
                    module.training = mode

    def advance(self, parts: Sequence[Batch]) -> dict[str, Tensor | float]:
        """Update each phase once. Returns its losses, rate and gradient norm; the last phase's have plain names."""
        seed_step(self.recipe.seed, self.step, self.team.rank, self.team.device)
        readings: dict[str, Tensor | float] = {}
        applied, overflow = True, True
        for index, scaler in enumerate(self.scalers):
            statistics = [buffer.clone() for buffer in _statistics(self.networks)]
            losses = self._accumulate(index, parts)
            loss, rate = torch.stack(list(losses.values())).sum(), self._set_rate(index)
            # A NaN loss can have finite gradients, so the processes compare losses too.
            finite = bool(self.team.mean(loss).isfinite())
            norm = self._descend(index) if finite else torch.full_like(loss, math.nan)
            self.optimisers[index].zero_grad()
            if not norm.isfinite():
                applied, overflow = False, overflow and finite and scaler.get_scale() > 1
                self._put_back(statistics)
            prefix = "" if index == len(self.phases) - 1 else f"phase{index + 1}/"
            readings |= {f"{prefix}loss": loss, f"{prefix}lr": rate, f"{prefix}grad_norm": norm}
            readings |= {f"{prefix}loss/{name}": value for name, value in losses.items()}
        if self.average and applied:
            self.average.update(self.step)
        self.step += 1
        self.skipped += not applied
        # fp16 overflows while its loss scale settles, which is no sign of trouble.
        self.streak = 0 if applied else self.streak + (not overflow)
        return readings | ({"skipped": self.skipped} if self.skipped else {})

    @torch.no_grad()
    def _put_back(self, statistics: Sequence[Tensor]) -> None:
        """Undo a bad batch's mark on running means, which a forward pass alone would poison for good."""
        for buffer, before in zip(_statistics(self.networks), statistics, strict=True):
            buffer.copy_(before)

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

    def _set_rate(self, index: int) -> float:
        config = self.phases[index].optim
        rate = config.lr * rate_share(config.schedule, self.step, self.recipe.steps)
        rate *= self.recipe.batch_size / (self.recipe.lr_batch_size or self.recipe.batch_size)
        for group in self.optimisers[index].param_groups:
            group["lr"] = rate * group["lr_scale"]
        return rate

    def _descend(self, index: int) -> Tensor:
        """Apply the gradients if they are finite, and return their norm before clipping."""
        clip, optimiser, scaler = self.phases[index].optim.clip, self.optimisers[index], self.scalers[index]
        scaler.unscale_(optimiser)
        weights = [w for group in optimiser.param_groups for w in group["params"] if w.grad is not None]
        norm = nn.utils.get_total_norm([weight.grad for weight in weights], foreach=True)
        if norm.isfinite():
            if clip:
                nn.utils.clip_grads_with_norm_(weights, clip, norm)
            scaler.step(optimiser)
        scaler.update()
        return norm

    def state(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "skipped": self.skipped,
            "streak": self.streak,
            "networks": self.networks.state_dict(),
            "average": self.average.network.state_dict() if self.average else None,
            "optimiser_names": self._optimiser_names(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "scalers": [scaler.state_dict() for scaler in self.scalers],
        }

    def _optimiser_names(self) -> list[str]:
        return [phase.optim.name for phase in self.phases]

    def restore(self, state: dict[str, Any]) -> None:
        """Take over what was learned. Settings stay the recipe's, which matters for another run's checkpoint."""
        if state.get("optimiser_names", self._optimiser_names()) != self._optimiser_names():
            raise ValueError(f"its optimiser is {', '.join(state['optimiser_names'])}")
        self.step, self.skipped, self.streak = state["step"], state.get("skipped", 0), state.get("streak", 0)
        self.networks.load_state_dict(state["networks"])
        if self.average:
            self.average.network.load_state_dict(state["average"] or self.training.network.state_dict())
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            groups = optimiser.state_dict()["param_groups"]
            if [group["params"] for group in groups] != [group["params"] for group in saved["param_groups"]]:
                raise ValueError("its parameters are grouped differently")
            optimiser.load_state_dict({"state": saved["state"], "param_groups": groups})
        for scaler, saved in zip(self.scalers, state["scalers"], strict=True):
            if saved:
                scaler.load_state_dict(saved)
