"""Distance between pictures in the features of a VGG network that has learnt ImageNet."""

from pathlib import Path
from textwrap import shorten

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.errors import PixmendError, first_line
from pixmend.files import require_file
from pixmend.modelfile.foreign import read_tensors

CONV3_3 = 14
"""Its index among the feature layers of VGG-16 and VGG-19 alike."""


class Perceptual(nn.Module):
    """L1 between the outputs of one layer, before its ReLU, for (B, 3, H, W) pictures in 0..1.

    Args:
        network: A timm name, such as `vgg19.tv_in1k`.
        weights: A local file, in place of the download. There is no falling back to random weights.
        normalise: Apply ImageNet's mean and deviation first.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, network: str, weights: Path | None = None, layer: int = CONV3_3, normalise: bool = True) -> None:
        import timm
        from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

        super().__init__()
        overlay = None
        if weights:
            require_file(weights)
            overlay = {"state_dict": read_tensors(weights)}
        try:
            with torch.random.fork_rng(devices=[]):
                whole = timm.create_model(network, True, pretrained_cfg_overlay=overlay)
        except Exception as error:  # the hub's, the HTTP client's and the loaders' errors share no base
            source = weights or f"timm/{network} on Hugging Face"
            raise PixmendError(
                f"The perceptual loss got no weights from {source} ({shorten(first_line(error), 80)}). "
                "Name a file of them as perceptual.weights, or give this loss a weight of 0."
            ) from error
        self.features = nn.Sequential(*list(whole.get_submodule("features").children())[: layer + 1])
        self.features.requires_grad_(False).to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        mean, deviation = (IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD) if normalise else ([0.0], [1.0])
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("deviation", torch.tensor(deviation).view(-1, 1, 1))

    def forward(self, result: Tensor, truth: Tensor) -> Tensor:
        ours, theirs = (self.features((x.float() - self.mean) / self.deviation).float() for x in (result, truth))
        return F.l1_loss(ours, theirs)
