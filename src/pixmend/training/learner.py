"""Everything that a step changes, and the step itself."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from pixmend.config.recipe import Recipe
from pixmend.contracts import Batch, Phase, Training
from pixmend.evaluation.team import Team
from pixmend.training.optimisers import Adam, Average, make_optimiser
from pixmend.training.schedules import rate_share
from pixmend.training.tuning import Compiled, fastest_convolutions, replacing_forward, to_channels_last, tune
from pixmend.training.undo import Undo


def seed_step(seed: int, step: int, rank: int, device: torch.device) -> None:
    """Make dropout and the like a function of the step, so that there is no random state to save."""
    state = int(np.random.SeedSequence([seed, step, rank]).generate_state(1)[0])
    torch.default_generator.manual_seed(state)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(state)


def _statistics(network: nn.Module) -> Callable[[], list[Tensor]]:
    """A getter for the buffers that are saved, such as running means; not constant tables and caches."""
    places = [
        (module, name)
        for module in network.modules()
        for name, _ in module.named_buffers(recurse=False)
        if name not in module._non_persistent_buffers_set
    ]
    return lambda: [getattr(module, name).data for module, name in places]  # `data` hides our writes from autograd


class _Objective(nn.Module):
    """A phase as one module, since DDP follows a single forward call."""

    def __init__(self, network: nn.Module, losses: Callable[[Batch], dict[str, Tensor]]) -> None:
        super().__init__()
        self.network, self.losses = network, losses

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.losses(batch)


def _shared_out(objective: _Objective, queued: bool) -> nn.Module:
    warnings.filterwarnings("ignore", "Grad strides do not match")  # said even of axes of length one
    # Without an unused parameter, DDP advises us once to stop searching for them. With one, it waits for a GPU.
    if not queued:
        objective.unused = nn.Parameter(torch.zeros(1))
    # Searching also fixes the order of the sums, which keeps resuming exact.
    return DistributedDataParallel(objective, find_unused_parameters=True)


class Learner:
    """A task's networks with their optimisers. A step reads nothing back from a GPU.

    `step` counts the finished steps, `skipped` those that were not finite, and `streak` the latest run of them.
    The last two are as of the latest `settle`.
    """

    def __init__(self, training: Training, recipe: Recipe, team: Team) -> None:
        self.training, self.recipe, self.team = training, recipe, team
        self.tuning = tuning = tune(recipe, team.device)
        self.phases: list[Phase] = list(training.phases())
        self.networks = nn.ModuleList(dict.fromkeys([training.network, *(p.network for p in self.phases)]))
        self.networks.to(team.device).train()
        for helper in training.helpers():
            helper.to(team.device).eval().requires_grad_(False)
        if tuning.channels_last:
            to_channels_last([*self.networks, *training.helpers()])
        self.optimisers = [make_optimiser(phase.network, phase.optim) for phase in self.phases]
        self.scalers = [torch.GradScaler(team.device.type, enabled=tuning.dtype == torch.half) for _ in self.phases]
        self.average = Average(training.network, recipe.ema) if recipe.ema else None

        # Phases may share a forward pass, which one compiled graph would free after the first of them.
        whole = tuning.compile and len(self.phases) == 1
        self._forwards = {
            network: Compiled(network.forward) for network in self.networks if tuning.compile and not whole
        }
        objectives = [_Objective(p.network, Compiled(p.losses) if whole else p.losses) for p in self.phases]
        self._objectives = [_shared_out(o, tuning.queued) for o in objectives] if team.size > 1 else objectives

        self._statistics = Undo(_statistics(self.networks), tuning.queued)
        self._updates = [Undo(optimiser.tensors, tuning.queued) for optimiser in self.optimisers]
        self._averaging = Undo(self.average.tensors if self.average else list, tuning.queued)
        self._outcomes: list[Tensor] = []
        self.step = self.skipped = self.streak = 0

    @property
    def product(self) -> nn.Module:
        """The network that is validated and saved."""
        return self.average.network if self.average else self.training.network

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.team.device.type, self.tuning.dtype) if self.tuning.dtype else nullcontext()

    @contextmanager
    def evaluating(self, weights: dict[str, Tensor] | None = None) -> Iterator[nn.Module]:
        """The network that the losses use, in evaluation mode and holding `weights` or else the product's."""
        network = self.training.network
        modes = [(module, module.training) for module in self.networks.modules()]
        with torch.no_grad():
            # Each process has gathered its own batch statistics, and the leader's are the ones saved.
            self.team.copy_from_leader(_statistics(self.networks)() + _statistics(self.product)())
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

    def laid_out(self, batch: Batch) -> Batch:
        """Our samples are often channels-last, which the user's own module could not `view`."""
        if self.training.architecture.get("name") != "custom":
            return batch
        return {key: tensor.contiguous() for key, tensor in batch.items()}

    def advance(self, parts: Sequence[Batch]) -> dict[str, Tensor | float]:
        """Update each phase once. Returns its losses, rate and gradient norm; the last phase's have plain names."""
        seed_step(self.recipe.seed, self.step, self.team.rank, self.team.device)
        readings: dict[str, Tensor | float] = {}
        parts, faults = [self.laid_out(part) for part in parts], []
        for index, scaler in enumerate(self.scalers):
            self._statistics.save()
            with fastest_convolutions(), replacing_forward(self._forwards):
                losses = self._accumulate(index, parts)
            loss, rate = torch.stack(list(losses.values())).sum(), self._rate(index)
            # A NaN loss can have finite gradients, so the processes compare losses too.
            finite = self.team.mean(loss).isfinite()
            norm = torch.where(finite, self._clip(index), torch.nan)
            sound = norm.isfinite()
            self._descend(index, rate, sound)
            self._statistics.keep_if(sound)  # a forward pass alone would poison running means for good
            # fp16 overflows while its loss scale settles, which is no sign of trouble.
            settling = finite & (scaler.scale(torch.ones_like(loss)) > 1)
            faults.append(~torch.stack([sound, sound | settling]))
            prefix = "" if index == len(self.phases) - 1 else f"phase{index + 1}/"
            readings |= {f"{prefix}loss": loss, f"{prefix}lr": rate, f"{prefix}grad_norm": norm}
            readings |= {f"{prefix}loss/{name}": value for name, value in losses.items()}
        self._outcomes.append(torch.stack(faults).any(0))
        if self.average:
            self._averaging.change_if(~self._outcomes[-1][0], partial(self.average.update, self.step))
        self.step += 1
        return readings

    def settle(self) -> list[int]:
        """Wait for the device and count what it skipped. Returns the steps that began a streak."""
        outcomes = torch.stack(self._outcomes).tolist() if self._outcomes else []
        self._outcomes, starts = [], []
        for step, (skipped, worrying) in enumerate(outcomes, self.step - len(outcomes) + 1):
            self.skipped += skipped
            self.streak = self.streak + worrying if skipped else 0
            if worrying and self.streak == 1:
                starts.append(step)
        return starts

    def _accumulate(self, index: int, parts: Sequence[Batch]) -> dict[str, Tensor]:
        objective, weights = self._objectives[index], self.optimisers[index].weights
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

    def _rate(self, index: int) -> float:
        config = self.phases[index].optim
        rate = config.lr * rate_share(config.schedule, self.step, self.recipe.steps)
        return rate * (self.recipe.batch_size / (self.recipe.lr_batch_size or self.recipe.batch_size))

    def _clip(self, index: int) -> Tensor:
        """Unscale and clip the gradients, and return the norm that they had."""
        optimiser, scaler = self.optimisers[index], self.scalers[index]
        scaler.unscale_(optimiser)  # pyright: ignore[reportArgumentType]
        scaler.update()
        norm = nn.utils.get_total_norm([weight.grad for weight in optimiser.weights if weight.grad is not None])
        if optimiser.config.clip:
            nn.utils.clip_grads_with_norm_(optimiser.weights, optimiser.config.clip, norm)
        return norm

    def _descend(self, index: int, rate: float, sound: Tensor) -> None:
        optimiser = self.optimisers[index]
        if type(optimiser) is Adam and sound.device.type != "mps":  # skips by itself, with no copies to keep
            optimiser.skip = (~sound).float()
            optimiser.step(rate)
        else:
            self._updates[index].change_if(sound, partial(optimiser.step, rate))
        for weight in optimiser.weights:
            weight.grad = None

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
            optimiser.load_state_dict(saved)
        for scaler, saved in zip(self.scalers, state["scalers"], strict=True):
            if saved:
                scaler.load_state_dict(saved)
