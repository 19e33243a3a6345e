"""Optimisers from their recipe section, and the weight average."""

import copy
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import nn

from pixmend.config.recipe import Optim
from pixmend.errors import PixmendError


class Lamb(torch.optim.Optimizer):
    """LAMB as SRConvNet was trained with it: no bias correction, and weight norms capped at 10.

    timm's has no such cap.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            beta1, beta2 = group["betas"]
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                state = self.state[weight]
                if not state:
                    state.update(mean=torch.zeros_like(weight), square=torch.zeros_like(weight))
                state["mean"].lerp_(weight.grad, 1 - beta1)
                state["square"].lerp_(weight.grad.square(), 1 - beta2)
                update = state["mean"] / (state["square"].sqrt() + group["eps"])
                update.add_(weight, alpha=group["weight_decay"])
                size, change = weight.norm().clamp(max=10), update.norm()
                trust = torch.where((size > 0) & (change > 0), size / change, 1)
                weight.sub_(update * trust, alpha=group["lr"])


def parameter_groups(network: nn.Module, config: Optim) -> list[dict[str, Any]]:
    """Trainable parameters, grouped by their `lr_scale` and `weight_decay`."""
    named = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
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


def make_optimiser(network: nn.Module, config: Optim) -> torch.optim.Optimizer:
    groups = parameter_groups(network, config)
    moments: dict[str, Any] = {"lr": config.lr, "betas": config.betas, "eps": config.eps}
    match config.name:
        case "adam":
            return torch.optim.Adam(groups, foreach=True, **moments)
        case "adamw":
            return torch.optim.AdamW(groups, foreach=True, **moments)
        case "sgd":
            return torch.optim.SGD(groups, config.lr, config.momentum, nesterov=config.nesterov)
        case "lamb":
            return Lamb(groups, moments)
        case "muon":
            from timm.optim.muon import Muon

            return Muon(groups, momentum=config.momentum, nesterov=config.nesterov, **moments)


class Average:
    """An exponential moving average of a network's weights and statistics, as a network of its own."""

    def __init__(self, network: nn.Module, decay: float) -> None:
        self.network = copy.deepcopy(network).requires_grad_(False)
        self.decay = decay
        ours, theirs = self.network.state_dict(keep_vars=True), network.state_dict(keep_vars=True)
        # Only what is saved, and a tensor that goes by two names only once.
        self._pairs = list({id(ours[name]): (ours[name], theirs[name]) for name in ours}.values())

    @torch.no_grad()
    def update(self, step: int) -> None:
        # A short memory at first, or the random start would linger for thousands of steps.
        decay = min(self.decay, (1 + step) / (10 + step))
        for average, current in self._pairs:
            if average.is_floating_point():
                average.lerp_(current, 1 - decay)
            else:
                average.copy_(current)
