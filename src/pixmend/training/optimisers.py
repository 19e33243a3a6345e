"""Optimisers from their recipe section, and the weight average.

They call the functional forms of PyTorch's and timm's, with all state on the device from the start, so that a step
can be taken back. That also spares the import of the whole compiler, which the `Optimizer` class brings.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from pixmend.config.recipe import Optim
from pixmend.errors import PixmendError
from pixmend.training.tuning import has_bf16

_ADAM_STATE = ("exp_avg", "exp_avg_sq", "step")


def parameter_groups(network: nn.Module, config: Optim) -> list[dict[str, Any]]:
    """Trainable parameters, grouped by their `lr_scale` and `weight_decay`."""
    named = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    if not named:
        raise PixmendError(f"{type(network).__name__} has no parameter that requires a gradient, so nothing can learn.")
    for rule in config.groups:
        if not any(fnmatchcase(name, rule.match) for name in named):
            starts = ", ".join(dict.fromkeys(name.split(".")[0] for name in named))
            raise PixmendError(f"The group {rule.match} matches no parameter. Their names start with: {starts}.")
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, weight in named.items():
        rule = next((rule for rule in config.groups if fnmatchcase(name, rule.match)), None)
        decay = config.weight_decay if rule is None or rule.weight_decay is None else rule.weight_decay
        groups.setdefault((rule.lr_scale if rule else 1, decay * (weight.ndim > 1)), []).append(weight)
    return [{"params": p, "lr_scale": scale, "weight_decay": decay} for (scale, decay), p in groups.items()]


def _real(tensors: Sequence[Any]) -> list[Tensor]:
    return [torch.view_as_real(tensor) if tensor.is_complex() else tensor for tensor in tensors]


class Optimiser(ABC):
    """`param_groups` and the saved state have PyTorch's layout."""

    def __init__(self, network: nn.Module, config: Optim) -> None:
        self.config, self.param_groups = config, parameter_groups(network, config)
        self.weights: list[Tensor] = [weight for group in self.param_groups for weight in group["params"]]
        self.state = {
            weight: {
                name: weight.new_zeros((), dtype=torch.float) if name == "step" else torch.zeros_like(weight)
                for name in self._state_names(weight)
            }
            for weight in self.weights
        }

    @abstractmethod
    def _state_names(self, weight: Tensor) -> Sequence[str]: ...

    @abstractmethod
    def _update(self, weights: list[Tensor], rate: float, decay: float) -> None: ...

    def _columns(self, weights: list[Tensor], *names: str) -> list[list[Tensor]]:
        """The weights, their gradients and each named part of their state, as lists."""
        states = ([self.state[weight][name] for weight in weights] for name in names)
        return [_real(column) for column in (weights, [weight.grad for weight in weights], *states)]

    def tensors(self) -> list[Tensor]:
        """All that a step changes."""
        return [*self.weights, *(tensor for state in self.state.values() for tensor in state.values())]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for group in self.param_groups:
            if weights := [weight for weight in group["params"] if weight.grad is not None]:
                self._update(weights, rate * group["lr_scale"], group["weight_decay"])

    def state_dict(self) -> dict[str, Any]:
        numbers = {weight: number for number, weight in enumerate(self.weights)}
        return {
            "state": dict(enumerate(self.state.values())),
            "param_groups": [{"params": [numbers[w] for w in group["params"]]} for group in self.param_groups],
        }

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        if [len(g["params"]) for g in saved["param_groups"]] != [len(g["params"]) for g in self.param_groups]:
            raise ValueError("its parameters are grouped differently")
        for number, state in enumerate(self.state.values()):
            for name, tensor in state.items():
                if (value := saved["state"].get(number, {}).get(name)) is not None:
                    tensor.copy_(value)  # a copy keeps the weight's memory order, which fused kernels rely on


class Adam(Optimiser):
    """Adam and AdamW, fused."""

    skip: Tensor | None = None
    """A float32 flag on the device, for which the kernel itself leaves out the step."""

    def _state_names(self, weight: Tensor) -> Sequence[str]:
        return _ADAM_STATE

    def _update(self, weights: list[Tensor], rate: float, decay: float) -> None:
        self._adam(self._columns(weights, *_ADAM_STATE), rate, decay)

    def _adam(self, columns: list[list[Tensor]], rate: float, decay: float) -> None:
        weights, gradients, means, squares, steps = columns
        (beta1, beta2), decoupled = self.config.betas, self.config.name != "adam"
        adam(
            *(weights, gradients, means, squares, [], steps),
            fused=True,
            found_inf=self.skip,
            decoupled_weight_decay=decoupled,
            amsgrad=False,
            beta1=beta1,
            beta2=beta2,
            lr=rate,
            weight_decay=decay,
            eps=self.config.eps,
            maximize=False,
        )


class Sgd(Optimiser):
    def _state_names(self, weight: Tensor) -> Sequence[str]:
        return ["momentum_buffer"]

    def _update(self, weights: list[Tensor], rate: float, decay: float) -> None:
        columns: list[Any] = self._columns(weights, "momentum_buffer")
        settings: dict[str, Any] = {"momentum": self.config.momentum, "nesterov": self.config.nesterov}
        sgd(*columns, foreach=True, weight_decay=decay, lr=rate, dampening=0, maximize=False, **settings)


class Lamb(Optimiser):
    """LAMB as SRConvNet was trained with it: no bias correction, and weight norms capped at 10.

    timm's has no such cap.
    """

    def _state_names(self, weight: Tensor) -> Sequence[str]:
        return "mean", "square"

    def _update(self, weights: list[Tensor], rate: float, decay: float) -> None:
        weights, gradients, means, squares = self._columns(weights, "mean", "square")
        beta1, beta2 = self.config.betas
        torch._foreach_lerp_(means, gradients, 1 - beta1)
        torch._foreach_lerp_(squares, torch._foreach_mul(gradients, gradients), 1 - beta2)
        updates = torch._foreach_div(means, torch._foreach_add(torch._foreach_sqrt(squares), self.config.eps))
        torch._foreach_add_(updates, weights, alpha=decay)
        sizes, changes = (torch.stack(torch._foreach_norm(tensors)) for tensors in (weights, updates))
        trust = torch.where((sizes > 0) & (changes > 0), sizes.clamp(max=10) / changes, 1)
        torch._foreach_addcmul_(weights, updates, trust.unbind(), -rate)


class Muon(Adam):
    """timm's Muon. What that leaves to AdamW, such as vectors and depthwise kernels, goes to the fused kernel."""

    def _state_names(self, weight: Tensor) -> Sequence[str]:
        from timm.optim.muon import _is_suitable_for_muon

        return ["momentum_buffer"] if _is_suitable_for_muon(weight) else _ADAM_STATE

    def _update(self, weights: list[Tensor], rate: float, decay: float) -> None:
        matrices = [weight for weight in weights if "step" not in self.state[weight]]
        for shape in dict.fromkeys(weight.shape for weight in matrices):
            self._muon([weight for weight in matrices if weight.shape == shape], rate, decay)
        if others := [weight for weight in weights if "step" in self.state[weight]]:
            columns = self._columns(others, *_ADAM_STATE)
            if self.config.nesterov:  # the kernel moves a copy of the mean a second time, which looks ahead
                torch._foreach_lerp_(columns[2], columns[1], 1 - self.config.betas[0])
                columns[2] = list(torch._foreach_mul(columns[2], 1))
            self._adam(columns, rate, decay)

    def _muon(self, weights: list[Tensor], rate: float, decay: float) -> None:
        """Weights of one shape go as a stack, since a small matrix costs more to call than to multiply."""
        from timm.optim.muon import _COEFFICIENTS, get_lr_scale, zeropower_via_newtonschulz

        weights, gradients, means = self._columns(weights, "momentum_buffer")
        torch._foreach_lerp_(means, gradients, 1 - self.config.momentum)
        ahead = torch._foreach_lerp(gradients, means, self.config.momentum) if self.config.nesterov else means
        stack = torch.stack(ahead).flatten(2)
        # timm's own step always takes bfloat16, which is tens of times slower where it is emulated.
        dtype = torch.bfloat16 if has_bf16(stack.device) else torch.float32
        stack = zeropower_via_newtonschulz(stack, 5, _COEFFICIENTS["quintic"], self.config.eps, dtype=dtype)
        updates = stack.to(weights[0].dtype).reshape(-1, *weights[0].shape).unbind()
        torch._foreach_mul_(weights, 1 - rate * decay)
        torch._foreach_add_(weights, updates, alpha=-rate * get_lr_scale(stack.shape))


def make_optimiser(network: nn.Module, config: Optim) -> Optimiser:
    return {"adam": Adam, "adamw": Adam, "sgd": Sgd, "lamb": Lamb, "muon": Muon}[config.name](network, config)


class Average:
    """An exponential moving average of a network's weights and statistics, as a network of its own."""

    def __init__(self, network: nn.Module, decay: float) -> None:
        self.network = copy.deepcopy(network).requires_grad_(False)
        self.decay = decay
        ours, theirs = self.network.state_dict(keep_vars=True), network.state_dict(keep_vars=True)
        # Only what is saved, and a tensor that goes by two names only once.
        self._pairs = list({id(ours[name]): (ours[name], theirs[name]) for name in ours}.values())

    def tensors(self) -> list[Tensor]:
        return [average for average, _ in self._pairs]

    @torch.no_grad()
    def update(self, step: int) -> None:
        # A short memory at first, or the random start would linger for thousands of steps.
        decay = min(self.decay, (1 + step) / (10 + step))
        if blended := [pair for pair in self._pairs if pair[0].is_floating_point()]:
            torch._foreach_lerp_([ours for ours, _ in blended], [theirs for _, theirs in blended], 1 - decay)
        if copied := [pair for pair in self._pairs if not pair[0].is_floating_point()]:
            torch._foreach_copy_([ours for ours, _ in copied], [theirs for _, theirs in copied])
