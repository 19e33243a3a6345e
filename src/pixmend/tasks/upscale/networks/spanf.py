"""SPAN-F (NTIRE 2025 Efficient SR), and the form of it that our fast recipes train."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.ops.resize import cubic


def _conv(inputs: int, outputs: int, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, bias: bool = True) -> None:
        super().__init__()
        self.c1, self.c2, self.c3 = (_conv(count, width, bias) for count in (inputs, width, width))

    def forward(self, features: Tensor) -> Tensor:
        return self.c3(F.silu(self.c2(F.silu(self.c1(features)))))


class SpanF(nn.Module):
    def __init__(self, scale: int, colors: int, width: int, blocks: int) -> None:
        super().__init__()
        self.scale = scale
        outputs = colors * scale**2
        self.conv_near = nn.Conv2d(colors, outputs, 3, padding=1, groups=colors, bias=False)
        self.blocks = nn.ModuleList(Block(width if index else colors, width) for index in range(blocks))
        self.conv_cat = nn.Conv2d(outputs + 2 * width, width, 1)
        self.conv_2 = _conv(width, outputs)

    def forward(self, image: Tensor) -> Tensor:
        head, *rest = self.blocks
        features = first = head(image)
        for block in rest:
            branch = block(features)
            features = (features + branch) * (torch.sigmoid(branch) - 0.5)
        mixed = self.conv_cat(torch.cat([self.conv_near(image), features, first], dim=1))
        return F.pixel_shuffle(self.conv_2(mixed), self.scale)


class ResidualBlock(Block):
    def forward(self, features: Tensor) -> Tensor:
        branch = self.c3(F.relu(self.c2(F.relu(self.c1(features)))))
        return torch.addcmul(features, features + branch, torch.sigmoid(branch), value=0.5)


class ResidualSpanF(nn.Module):
    """SPAN-F made quick to train: ReLU, a skip around each block, and bicubic to start from.

    It sees only local differences and has no biases, so a flat area comes back exactly, even at a border.
    The blocks work on features divided by the local contrast, so faint detail survives int8 arithmetic.
    """

    bicubic: Tensor

    def __init__(self, scale: int, colors: int, width: int, blocks: int) -> None:
        super().__init__()
        self.scale = scale
        self.head = nn.Conv2d(colors, width, 3, bias=False)
        self.blocks = nn.Sequential(*(ResidualBlock(width, width, bias=False) for _ in range(blocks)))
        self.tail = _conv(width, colors * scale**2, bias=False)
        nn.init.zeros_(self.tail.weight)
        # Bicubic as a 5x5 convolution ahead of the shuffle, where it costs a fraction of an interpolation.
        taps = cubic(np.arange(-2, 3) - ((np.arange(scale) + 0.5) / scale - 0.5)[:, None])
        kernel = np.einsum("cd,iy,jx->cijdyx", np.eye(colors), taps, taps).reshape(-1, colors, 5, 5)
        self.register_buffer("bicubic", torch.tensor(kernel, dtype=torch.float32), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        with torch.autocast(image.device.type, enabled=False):  # half precision would band the picture
            padded = F.pad(image, (2, 2, 2, 2), mode="replicate")
            smooth = F.conv2d(padded, self.bicubic)
            differences = 8 * (self.head.weight - self.head.weight.mean((2, 3), keepdim=True))
            features = F.conv2d(padded[:, :, 1:-1, 1:-1], differences)
            energy = features.detach().square().mean(1, keepdim=True)
            contrast = (25 * F.avg_pool2d(F.avg_pool2d(energy, 3, 1, 1), 3, 1, 1) + 1e-3) ** 0.35
            features = features / contrast
        if torch.is_autocast_enabled(image.device.type):  # or the skips would hold every block in float32
            features = features.to(torch.get_autocast_dtype(image.device.type))
        return F.pixel_shuffle(smooth + 0.25 * contrast * self.tail(self.blocks(features)), self.scale)
