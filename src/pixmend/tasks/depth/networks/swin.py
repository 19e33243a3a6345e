"""Swin as S2Net has it. timm's shifts before it pads, and torchvision's drops the shift on small maps."""

import numpy as np
import torch
from timm.layers import DropPath
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.contracts import Tensors
from pixmend.modelfile.renaming import renamed
from pixmend.ops.constants import constant
from pixmend.ops.linear import Linear, eager_on_cpu
from pixmend.tasks.depth.networks.layers import Mlp

_WINDOW = 7
SIZES = {
    f"swin_{size}_patch4_window7_224": (width, (2, 2, middle, 2))
    for size, width, middle in (("tiny", 96, 6), ("small", 96, 18), ("base", 128, 18), ("large", 192, 18))
}
"""Under timm's names: the first stage's channels, and each stage's blocks."""
_HEAD_WIDTH = 32


def _windows(height: int, width: int, shift: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Padding, shifting and cutting into windows, as one table and its inverse.

    Returns:
        For each place in each window, its token, or H·W for padding. For each token, its place.
        And (windows, 1, 49, 49) scores that part the places which the shift brought together.
    """
    tokens = np.arange(height * width).reshape(height, width)
    tokens = np.pad(tokens, [(0, -height % _WINDOW), (0, -width % _WINDOW)], constant_values=height * width)
    rows, cols = np.indices(tokens.shape)

    def cut(grid: np.ndarray) -> np.ndarray:
        grid = np.roll(grid, (-shift, -shift), (0, 1))
        return grid.reshape(len(grid) // _WINDOW, _WINDOW, -1, _WINDOW).swapaxes(1, 2).reshape(-1, _WINDOW**2)

    order, side = cut(tokens).ravel(), cut(np.add(rows < shift, 2 * (cols < shift)))
    apart = np.where(side[:, None, :, None] == side[:, None, None, :], 0, -100).astype(np.float32)
    return order, np.argsort(order)[: height * width], apart


class _Attention(nn.Module):
    offsets: Tensor

    def __init__(self, width: int, shift: int) -> None:
        super().__init__()
        self.shift, self.heads = shift, width // _HEAD_WIDTH
        self.qkv, self.proj = Linear(width, 3 * width), Linear(width, width)
        # Flat, so that it is spared weight decay like any other bias.
        self.relative_position_bias_table = nn.Parameter(0.02 * torch.randn((2 * _WINDOW - 1) ** 2 * self.heads))
        rows, cols = (axis.reshape(-1, 1) - axis.ravel() + _WINDOW - 1 for axis in np.indices((_WINDOW, _WINDOW)))
        self.register_buffer("offsets", torch.from_numpy(rows * (2 * _WINDOW - 1) + cols), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        batch, height, width, channels = map(int, x.shape)
        order, back, apart = constant(_windows, height, width, self.shift, device=x.device)
        # One token of zeros stands for all the padding.
        qkv = self.qkv(F.pad(x.flatten(1, 2), (0, 0, 0, 1))).index_select(1, order)
        qkv = qkv.view(batch * len(apart), _WINDOW**2, 3, self.heads, _HEAD_WIDTH)
        queries, keys, values = (part.transpose(1, 2) for part in qkv.unbind(2))
        scores = self.relative_position_bias_table.view(-1, self.heads)[self.offsets].permute(2, 0, 1)[None]
        if self.shift:
            scores = scores + apart.repeat(batch, 1, 1, 1)
        if scores.requires_grad and eager_on_cpu(x):  # no fused kernel gives this gradient, and the fallback is slow
            attended = ((queries * _HEAD_WIDTH**-0.5) @ keys.transpose(2, 3) + scores).softmax(dim=-1) @ values
        else:
            attended = F.scaled_dot_product_attention(queries, keys, values, scores.to(queries.dtype))
        attended = attended.transpose(1, 2).reshape(batch, len(order), channels)
        return self.proj(attended.index_select(1, back)).view(x.shape)


class _Block(nn.Module):
    def __init__(self, width: int, shift: int, drop_path: float) -> None:
        super().__init__()
        self.norm1, self.attn = nn.LayerNorm(width), _Attention(width, shift)
        self.norm2, self.mlp = nn.LayerNorm(width), Mlp(width)
        self.drop = DropPath(drop_path)

    def forward(self, x: Tensor) -> Tensor:
        return self._add(self._add(x, self.norm1, self.attn), self.norm2, self.mlp)

    def _add(self, x: Tensor, norm: nn.Module, branch: nn.Module) -> Tensor:
        if not (self.training and self.drop.drop_prob and eager_on_cpu(x)):
            return x + self.drop(branch(norm(x)))
        # A CPU can see which samples drop the branch without waiting, and spare them the work.
        scales = self.drop(x.new_ones(len(x), 1, 1, 1))
        kept = scales.flatten().nonzero()[:, 0]
        return x.index_add(0, kept, branch(norm(x.index_select(0, kept))) * scales[kept])


class _Merge(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.reduction = nn.LayerNorm(4 * width), Linear(4 * width, 2 * width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.reduction(
            self.norm(x.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).permute(0, 1, 3, 4, 2, 5).flatten(3))
        )


class Swin(nn.Module):
    """Gives four (B, C, H, W) maps, at strides 4 to 32."""

    def __init__(self, name: str, drop_path: float) -> None:
        super().__init__()
        width, depths = SIZES[name]
        self.channels = [width << stage for stage in range(4)]
        self.embed, self.embed_norm = nn.Conv2d(3, width, 4, stride=4), nn.LayerNorm(width)
        drops = iter(np.linspace(0, drop_path, sum(depths)).tolist())
        self.stages = nn.ModuleList(
            nn.Sequential(*(_Block(channels, block % 2 * (_WINDOW // 2), next(drops)) for block in range(depth)))
            for channels, depth in zip(self.channels, depths, strict=True)
        )
        self.merges = nn.ModuleList(map(_Merge, self.channels[:3]))
        self.taps = nn.ModuleList(map(nn.LayerNorm, self.channels))

    def forward(self, pictures: Tensor) -> list[Tensor]:
        x, maps = self.embed_norm(self.embed(pictures).permute(0, 2, 3, 1)), []
        for merge, stage, tap in zip([nn.Identity(), *self.merges], self.stages, self.taps, strict=True):
            x = stage(merge(x))
            maps.append(tap(x).permute(0, 3, 1, 2))
        return maps


def swin_names(weights: Tensors) -> Tensors:
    """Weights of the original Swin, timm's or torchvision's, under our names."""
    late = "layers.3.downsample.norm.weight" in weights  # timm merges at the start of the next stage
    rules = {
        r"^(patch_embed\.proj|features\.0\.0)": "embed",
        r"^(patch_embed\.norm|features\.0\.2)": "embed_norm",
        r"^layers\.(\d)\.blocks": r"stages.\1",
        r"^layers\.(\d)\.downsample": lambda found: f"merges.{int(found[1]) - late}",
        r"^features\.([1357])": lambda found: f"stages.{int(found[1]) // 2}",
        r"^features\.([246])": lambda found: f"merges.{int(found[1]) // 2 - 1}",
        r"mlp\.0": "mlp.fc1",
        r"mlp\.3": "mlp.fc2",
        r"^norm(\d?)\.": lambda found: f"taps.{found[1] or 3}.",
    }
    return {
        key: tensor.flatten() if key.endswith("bias_table") else tensor
        for key, tensor in renamed(weights, rules).items()
        if not key.endswith(("relative_position_index", "attn_mask"))
    }
