"""S2Net (Li et al., RA-L 2023): an image encoder, and a decoder on the HEALPix sphere.

Features on the sphere are (B, pixels, channels), in nested order.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.ops import healpix
from pixmend.ops.constants import constant
from pixmend.ops.linear import Linear
from pixmend.tasks.depth.networks.encoders import normalise, pyramid_encoder
from pixmend.tasks.depth.networks.layers import Mlp, SphereConv

_HEAD_WIDTH = 64
_KEY_RUNS = (16, 4, 1)
"""Pixels that make one key, from the finest level on."""
_FLOOR = 0.05


def _norm(width: int) -> nn.Module:
    return nn.LayerNorm(width, eps=1e-12)  # published as σ + 1e-8, which is as good as nothing


def _size(maps: Tensor) -> tuple[int, int]:
    return int(maps.shape[-2]), int(maps.shape[-1])


class Residual(nn.Module):
    def __init__(self, width: int, nside: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = SphereConv(width, width, nside), SphereConv(width, width, nside)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv2(self.conv1(x.relu()).relu())


class Position(nn.Linear):
    vectors: Tensor  # not "code", which TorchScript keeps for itself

    def __init__(self, width: int, nside: int, quirks: bool) -> None:
        super().__init__(3, width)
        axes = [0, 1, 1] if quirks else [0, 1, 2]  # the published code has y twice
        self.register_buffer("vectors", torch.from_numpy(healpix.unit_vectors(nside)[:, axes]), persistent=False)

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(self.vectors)


class Attention(nn.Module):
    """Each `run` of consecutive pixels of the other map gives one key and one value."""

    def __init__(self, width: int, run: int) -> None:
        super().__init__()
        self.run, self.out = run, Linear(2 * width, width)
        self.q, self.kv = Linear(width, 2 * width, bias=False), Linear(run * width, 4 * width, bias=False)

    def forward(self, x: Tensor, other: Tensor) -> Tensor:
        parts = self.q(x), *self.kv(other.unflatten(1, (-1, self.run)).flatten(2)).chunk(2, dim=-1)
        queries, keys, values = (part.unflatten(2, (-1, _HEAD_WIDTH)).transpose(1, 2) for part in parts)
        return self.out(F.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.mlp = _norm(width), Mlp(width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mlp(self.norm(x))


class SelfAttention(nn.Module):
    def __init__(self, width: int, nside: int, quirks: bool) -> None:
        super().__init__()
        self.position, self.norm = Position(width, nside, quirks), _norm(width)
        self.attention, self.feed = Attention(width, 1), FeedForward(width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.position(x)
        normal = self.norm(x)
        return self.feed(x + self.attention(normal, normal))


class CrossAttention(nn.Module):
    def __init__(self, width: int, nside: int, run: int, quirks: bool) -> None:
        super().__init__()
        self.prepare = nn.ModuleList(nn.Sequential(Position(width, nside, quirks), _norm(width)) for _ in range(2))
        self.attend, self.feed = nn.ModuleList(Attention(width, run) for _ in range(2)), FeedForward(width)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        a, b = self.prepare[0](coarse), self.prepare[1](skip)
        return self.feed((a + b + self.attend[0](a, b) + self.attend[1](b, a)) / 2)


class Level(nn.Module):
    """Joins the level above, already at this size, to this level's skip: by `fusion`, or else by adding."""

    def __init__(self, width: int, nside: int, fusion: CrossAttention | None) -> None:
        super().__init__()
        self.before, self.fusion, self.after = Residual(width, nside), fusion, Residual(width, nside)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        skip = self.before(skip)
        return self.after(self.fusion(coarse, skip) if self.fusion else coarse + skip)


class Decoder(nn.Module):
    """From four maps at strides 4 to 32, read at `nside` and its halves, to (B, pixels) at 4 · `nside`."""

    def __init__(self, channels: list[int], width: int, nside: int, fusion: bool, quirks: bool) -> None:
        super().__init__()
        self.nsides, self.quirks = [nside >> level for level in range(4)], quirks
        self.skips = nn.ModuleList(nn.Sequential(Linear(count, width), nn.ReLU()) for count in channels)
        self.top = SelfAttention(width, nside // 8, quirks) if fusion else Residual(width, nside // 8)
        self.levels = nn.ModuleList(
            Level(width, side, CrossAttention(width, side, run, quirks) if fusion else None)
            for side, run in zip(self.nsides, _KEY_RUNS, strict=False)
        )
        last = Linear(width // 8, 1)
        nn.init.constant_(last.bias, 2)  # a typical depth
        self.head = nn.Sequential(
            SphereConv(width, width // 4, 2 * nside, doubling=True),
            nn.ReLU(),
            SphereConv(width // 4, width // 8, 4 * nside, doubling=True),
            nn.ReLU(),
            last,
        )

    def _sample(self, maps: Tensor, nside: int) -> Tensor:
        indices, weights = constant(healpix.bilinear_taps, nside, _size(maps), self.quirks, device=maps.device)
        corners = maps.flatten(2).transpose(1, 2).contiguous().index_select(1, indices.flatten()).unflatten(1, (4, -1))
        return (corners * weights[..., None]).sum(1)

    def forward(self, maps: list[Tensor]) -> Tensor:
        skips = [skip(self._sample(x, nside)) for skip, x, nside in zip(self.skips, maps, self.nsides, strict=True)]
        x = self.top(skips[3])
        for level in (2, 1, 0):
            x = self.levels[level](x[:, :, None].expand(-1, -1, 4, -1).flatten(1, 2), skips[level])
        depth = self.head(x)[..., 0].float()
        if self.training:  # the gradient passes the floor, so that a pixel which fell below it can rise again
            return depth + (depth.clamp(min=_FLOOR) - depth).detach()
        return depth.relu()


class S2Net(nn.Module):
    """`quirks` repeats the sampling of the published trainer, which its weights need."""

    def __init__(
        self,
        encoder: str,
        width: int = 256,
        decoder: str = "fusion",
        nside: int = 32,
        drop_path: float = 0,
        quirks: bool = False,
        pretrained: bool | str = False,
    ) -> None:
        super().__init__()
        self.nside, self.quirks = 4 * nside, quirks
        self.encoder = pyramid_encoder(encoder, pretrained, drop_path)
        self.decoder = Decoder(self.encoder.channels, width, nside, decoder == "fusion", quirks)

    def on_sphere(self, pictures: Tensor) -> Tensor:
        """(B, pixels) metres."""
        return self.decoder(self.encoder(normalise(pictures)))

    def targets(self, depth: Tensor) -> Tensor:
        """True (B, 1, H, W) depth at the pixels of `on_sphere`."""
        taps = constant(healpix.nearest_taps, self.nside, _size(depth), self.quirks, device=depth.device)
        return depth.flatten(1).index_select(1, taps)

    def forward(self, pictures: Tensor) -> Tensor:
        size = _size(pictures)
        owners = constant(healpix.containing_pixels, self.nside, size, device=pictures.device).flatten()
        return self.on_sphere(pictures).index_select(1, owners).view(-1, 1, *size)
