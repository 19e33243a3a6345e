"""What FGT and LAFC optimise."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from pixmend.contracts import Architecture, Batch, Dataset, Phase, Start, Task, Training
from pixmend.errors import PixmendError
from pixmend.losses.pixel import unit_range
from pixmend.modelfile.opening import read_any
from pixmend.tasks.inpaint import losses
from pixmend.tasks.inpaint.config import InpaintRecipe
from pixmend.tasks.inpaint.data import FlowSamples, FrameSamples, load_videos
from pixmend.tasks.inpaint.networks import build
from pixmend.tasks.inpaint.networks.critic import Critic
from pixmend.tasks.inpaint.networks.fgt import normalise_flow
from pixmend.tasks.inpaint.scoring import FlowBenchmark, FrameBenchmark


def _start(recipe: InpaintRecipe, start: Start | None) -> Start:
    model = recipe.model
    if start is None:
        architecture: Architecture = {
            "name": model.name,
            "width": model.width,
            "size": list(model.size or recipe.data.size),
        }
        if model.name == "lafc":
            architecture |= {"flows": model.flows, "residual": model.residual, "leaky": False}
        else:
            architecture |= model.model_dump(include={"hidden", "blocks", "feed"})
            architecture |= {"signed_flow": False, "completer": None}
        return Start(build(architecture), architecture)
    if (start.architecture["name"] == "lafc") != (model.name == "lafc"):
        raise PixmendError(f"The recipe trains {model.name}, but the starting network is {start.architecture['name']}.")
    return start


def _flow_model(name: str, task: Task) -> Start:
    path = Path(name).expanduser()
    if not path.exists():
        raise PixmendError(
            f"flow_model: {path} does not exist. Train inpaint/lafc-single and name its run folder, "
            "or set flow_model=null to complete flow smoothly."
        )
    model = read_any(path, [task], lambda _: task)
    if model.architecture["name"] != "lafc":
        raise PixmendError(f"flow_model: {path} is not a LAFC model.")
    return Start(model.instantiate(task), model.architecture)


def _weighted(recipe: InpaintRecipe, terms: Mapping[str, Callable[[], Tensor]]) -> dict[str, Tensor]:
    """Each term that has a weight, times that weight."""
    weights = recipe.losses.model_dump()
    return {name: weights[name] * term() for name, term in terms.items() if weights[name]}


class Repainted(NamedTuple):
    """The generator's frames and the true ones, (B, T, 3, H, W) in -1..1, and the holes."""

    result: Tensor
    truth: Tensor
    hole: Tensor


class FgtTraining(Training):
    """The critic learns first, and the generator then through the updated critic."""

    def __init__(self, task: Task, recipe: InpaintRecipe, start: Start | None) -> None:
        start = _start(recipe, start)
        self.recipe, self.network, self.architecture = recipe, start.network, dict(start.architecture)
        if recipe.flow_model:
            completer = _flow_model(recipe.flow_model, task)
            self.network.completer = completer.network.requires_grad_(False)
            self.architecture["completer"] = completer.architecture
        self.critic = Critic(recipe.critic.width)
        self._kept: tuple[Batch, Repainted] | None = None

    def phases(self) -> list[Phase]:
        critic = Phase(self.critic, self.critic_losses, self.recipe.critic.optim)
        generator = Phase(self.network, self.generator_losses, self.recipe.optim)
        return [critic, generator] if self.recipe.losses.adversarial else [generator]

    def dataset(self, data: Path, *, validation: bool) -> Dataset:
        config, completer = self.recipe.data, self.architecture["completer"]
        videos = load_videos(data, config, max(config.frames, 2), self.device)
        return FrameSamples(videos, config, FrameBenchmark(), completer["flows"] if completer else 0)

    def critic_losses(self, batch: Batch) -> dict[str, Tensor]:
        # The generator does not change before its own phase, so one pass serves both, unless memory is being saved.
        keep = self.recipe.accumulate == 1
        with torch.set_grad_enabled(keep and torch.is_grad_enabled()):
            result, truth, hole = repainted = self._repaint(batch)
        self._kept = (batch, repainted) if keep else None
        return {"hinge": losses.critic_hinge(self.critic(truth), self.critic(torch.lerp(truth, result.detach(), hole)))}

    def generator_losses(self, batch: Batch) -> dict[str, Tensor]:
        kept, self._kept = self._kept, None
        result, truth, hole = kept[1] if kept and kept[0] is batch else self._repaint(batch)
        terms = {
            "hole": lambda: losses.masked_l1(result, truth, hole),
            "valid": lambda: losses.masked_l1(result, truth, 1 - hole),
            "adversarial": lambda: losses.generator_hinge(self.critic(torch.lerp(truth, result, hole))),
        }
        return _weighted(self.recipe, terms)

    def _repaint(self, batch: Batch) -> Repainted:
        """The user's own items may lack holes and flows."""
        truth = 2 * unit_range(batch["target"]) - 1
        hole = (batch["hole"] if "hole" in batch else (batch["input"] != batch["target"]).any(-3, keepdim=True)).float()
        flow = self._flow(batch) if "flows" in batch else torch.zeros_like(truth[:, :, :2])
        flow = normalise_flow(flow, self.architecture["signed_flow"])
        return Repainted(self.network(truth * (1 - hole), hole, flow).float(), truth, hole)

    @torch.no_grad()
    def _flow(self, batch: Batch) -> Tensor:
        """Completed as it is when the model runs: the flow network's answer counts only inside the hole."""
        flows = batch["flows"]
        middle = flows.shape[2] // 2
        if not self.architecture["completer"]:
            return flows[:, :, middle]
        holes = batch["flow_holes"].float()
        completed = self.network.get_submodule("completer")(flows.flatten(0, 1), holes.flatten(0, 1))
        return torch.lerp(flows[:, :, middle], completed.unflatten(0, flows.shape[:2]), holes[:, :, middle])


class LafcTraining(Training):
    def __init__(self, recipe: InpaintRecipe, start: Start | None) -> None:
        start = _start(recipe, start)
        self.recipe, self.network, self.architecture = recipe, start.network, start.architecture
        self.protocol = FlowBenchmark()

    def phases(self) -> list[Phase]:
        return [Phase(self.network, self.losses, self.recipe.optim)]

    def dataset(self, data: Path, *, validation: bool) -> Dataset:
        config = self.recipe.data
        videos = load_videos(data, config, 2, self.device)
        return FlowSamples(videos, config, FlowBenchmark(), self.architecture["flows"])

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        holes, truth = batch["flow_holes"].float(), batch["target"]
        hole, flow = holes[:, holes.shape[1] // 2], self.network(batch["flows"], holes)
        composite, frames = torch.lerp(truth, flow, hole), [unit_range(batch[key]) for key in ("frame", "other")]
        terms = {
            "hole": lambda: losses.masked_l1(flow, truth, hole),
            "valid": lambda: losses.masked_l1(flow, truth, 1 - hole),
            "smooth1": lambda: losses.smoothness(composite, hole, order=1),
            "smooth2": lambda: losses.smoothness(composite, hole, order=2),
            "census": lambda: losses.census(composite, truth, hole, frames[0], frames[1]),
            "edge": lambda: losses.edge_loss(self.network.get_submodule("edges")(flow), batch["edges"].float(), hole),
        }
        with torch.autocast(flow.device.type, enabled=False):
            return _weighted(self.recipe, terms)
