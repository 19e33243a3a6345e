"""FGT's temporal patch discriminator."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.tasks.inpaint.networks.layers import SLOPE

_KERNEL, _STRIDE, _PADDING = (3, 5, 5), (1, 2, 2), (1, 2, 2)


class SpectralConv(nn.Conv3d):
    """An activated convolution, divided by its largest singular value. Each training call refines that once.

    PyTorch's own would run the iteration in half precision under autocast.
    """

    u: Tensor
    v: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, _KERNEL, bias=False)
        self.register_buffer("u", F.normalize(torch.randn(outputs), dim=0))
        self.register_buffer("v", F.normalize(self.u @ self.weight.detach().flatten(1), dim=0))

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            matrix = self.weight.flatten(1)
            if self.training:
                with torch.no_grad():
                    self.v.copy_(F.normalize(self.u @ matrix, dim=0))
                    self.u.copy_(F.normalize(matrix @ self.v, dim=0))
            # Copies, since the next call changes the vectors before this one's backward pass.
            weight = self.weight / (self.u.clone() @ matrix @ self.v.clone())
        weight = weight.contiguous(memory_format=torch.channels_last_3d)  # once, not again in the backward pass
        return F.leaky_relu_(F.conv3d(input, weight, None, _STRIDE, _PADDING), SLOPE)


class Critic(nn.Sequential):
    """Scores (B, T, 4·width, ⌈H/64⌉, ⌈W/64⌉) of clips (B, T, 3, H, W) in -1..1; higher means more real."""

    def __init__(self, width: int = 32) -> None:
        widths = 3, width, 2 * width, 4 * width, 4 * width, 4 * width
        layers = [SpectralConv(inputs, outputs) for inputs, outputs in itertools.pairwise(widths)]
        super().__init__(*layers, nn.Conv3d(4 * width, 4 * width, _KERNEL, _STRIDE, _PADDING))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.transpose(1, 2)).transpose(1, 2).float()
