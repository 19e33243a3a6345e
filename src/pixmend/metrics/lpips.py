"""LPIPS (Zhang et al., 2018), through its authors' package. Lower is better."""

import warnings
from pathlib import Path
from textwrap import shorten

import numpy as np
import torch
from torch import Tensor

from pixmend.errors import PixmendError, first_line, import_extra
from pixmend.files import require_file
from pixmend.modelfile.foreign import read_tensors
from pixmend.ops.colour import to_float

SMALLEST = 31
"""The shortest side that both backbones take."""
_ALEXNET_KERNEL = 11


def _backbone(source: str) -> dict[str, Tensor]:
    """The ImageNet weights that `source` names, under torchvision's names."""
    if source not in ("alex", "vgg"):
        require_file(Path(source))
        return read_tensors(Path(source))
    try:
        if source == "alex":
            from torchvision.models import AlexNet_Weights

            return dict(AlexNet_Weights.IMAGENET1K_V1.get_state_dict(progress=False, check_hash=True))
        from huggingface_hub import hf_hub_download

        return read_tensors(Path(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors")))
    except Exception as error:  # the HTTP clients' and the loaders' errors share no base
        raise PixmendError(
            f"LPIPS could not get its weights from {source} ({shorten(first_line(error), 80)}). "
            "Name a file of torchvision's AlexNet or VGG-16 weights."
        ) from error


class Lpips:
    """`source` is `alex` or `vgg`, which are downloaded, or a file of either's weights. They are never random."""

    def __init__(self, source: str) -> None:
        package = import_extra("lpips", "lpips")
        weights = _backbone(source)
        first = weights.get("features.0.weight")
        kind = "alex" if first is not None and first.shape[-1] == _ALEXNET_KERNEL else "vgg"
        # The package calls torchvision in a deprecated way. Its random backbone is replaced at once, strictly.
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
            self.network = package.LPIPS(net=kind, pretrained=False, pnet_rand=True, verbose=False)
        heads = read_tensors(Path(package.__path__[0]) / f"weights/v0.1/{kind}.pth")
        for name, tensor in heads.items():  # the package's own way to them needs an older PyTorch
            self.network.get_parameter(name).data = tensor
        backbone = self.network.net
        try:
            backbone.load_state_dict({n: weights[f"features.{n.partition('.')[2]}"] for n in backbone.state_dict()})
        except (KeyError, RuntimeError) as error:
            raise PixmendError(f"{source} does not hold the weights of torchvision's AlexNet or VGG-16.") from error

    @torch.no_grad()
    def __call__(self, result: np.ndarray, truth: np.ndarray) -> float:
        """The distance between two (H, W, 3) RGB display pictures."""
        if min(result.shape[:2]) < SMALLEST:
            raise PixmendError(f"LPIPS needs pictures of at least {SMALLEST} pixels a side.")
        pair = (torch.tensor(to_float(pixels)).permute(2, 0, 1)[None] * 2 - 1 for pixels in (result, truth))
        return float(self.network(*pair))
