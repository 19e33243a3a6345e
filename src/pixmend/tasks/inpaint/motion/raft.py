"""Flow from torchvision's RAFT, as FGT's authors measured it."""

import threading
from pathlib import Path

import numpy as np
import torch
from torchvision.models.optical_flow import Raft_Large_Weights, raft_large

from pixmend.errors import PixmendError, first_line
from pixmend.machine import torch_device
from pixmend.modelfile.foreign import read_tensors
from pixmend.ops.colour import to_float, to_rgb
from pixmend.ops.flow import resize_flow
from pixmend.ops.resize import resize, round_up

ITERATIONS = 20
_SMALLEST = 128
_ENLARGED_BELOW = 350


def _weights(source: str) -> dict[str, torch.Tensor]:
    if source != "raft":
        if not Path(source).is_file():
            raise PixmendError(f"--flow should be dis, raft or a file of RAFT weights, but {source} is none of them.")
        return read_tensors(Path(source))
    things = Raft_Large_Weights.C_T_V2
    try:
        return dict(things.get_state_dict(check_hash=True, weights_only=True))
    except OSError as error:
        raise PixmendError(
            f"Could not download {things.url} ({first_line(error)}). Pass a copy as --flow FILE."
        ) from error


class Raft:
    """An `Estimator`."""

    def __init__(self, source: str, device: str = "auto") -> None:
        weights = _weights(source)
        self.device = torch_device(device)
        with torch.random.fork_rng(devices=[]):
            self.model = raft_large().to(self.device).eval()
        try:
            self.model.load_state_dict(weights)
        except RuntimeError as error:
            raise PixmendError(f"{source} does not hold the weights of torchvision's raft_large.") from error
        self._turn = threading.Lock()  # the model keeps its correlation pyramid between calls

    def __call__(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        size = source.shape[0], source.shape[1]
        scale = 2 if max(size) < 2 * _ENLARGED_BELOW and size[0] < _ENLARGED_BELOW else 1
        height, width = (max(round_up(side * scale, 8), _SMALLEST) for side in size)
        pictures = np.stack([resize(to_float(to_rgb(p)), (height, width), "linear") for p in (source, target)])
        first, second = (torch.from_numpy(pictures).permute(0, 3, 1, 2).to(self.device) * 2 - 1).split(1)
        with self._turn, torch.no_grad():
            flow = self.model(first, second, num_flow_updates=ITERATIONS)[-1]
        return resize_flow(flow[0].permute(1, 2, 0).contiguous().cpu().numpy(), size)
