"""The generator of "Flow-Guided Transformer for Video Inpainting" (Zhang, Fu and Liu, ECCV 2022)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pixmend.tasks.inpaint.networks.lafc import Lafc
from pixmend.tasks.inpaint.networks.layers import Conv, initialise
from pixmend.tasks.inpaint.networks.transformer import (
    SpatialBlock,
    TemporalBlock,
    Unpatch,
    as_maps,
    as_tokens,
    patch_embedding,
)

STILL = 1.0
"""Pixels a frame. Slower flow is not magnified to full scale, since it is mostly noise."""
SIGNED_FLOOR = 1e-2


def normalise_flow(flows: Tensor, signed: bool) -> Tensor:
    """Divide each channel of each (..., 2, H, W) flow by its largest magnitude.

    The authors' weights need the `signed` maximum, which turns leftward motion around. Only where that
    maximum is about zero, and the quotient would explode, does the magnitude stand in for it.
    """
    scale = flows.abs().amax((-2, -1), keepdim=True).clamp(min=STILL)
    if signed:
        peak = flows.amax((-2, -1), keepdim=True)
        scale = torch.where(peak.abs() > SIGNED_FLOOR * scale, peak, scale)
    return flows / scale


class Encoding(NamedTuple):
    """What the generator knows of each frame alone: maps (B, T, C, H/4, W/4) and two token grids."""

    features: Tensor
    tokens: Tensor
    flow_tokens: Tensor


class FrameEncoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            Conv(4, width, stride=2), Conv(width, width), Conv(width, 2 * width, stride=2), Conv(2 * width, 4 * width)
        )
        self.widen = Conv(4 * width, 6 * width)
        plan = (6, 8, 2), (8, 6, 4), (6, 4, 8), (4, 2, 1)
        self.fuse = nn.ModuleList(Conv((4 + i) * width, o * width, groups=groups) for i, o, groups in plan)

    def forward(self, frames: Tensor) -> Tensor:
        early = self.stem(frames)
        maps = self.widen(early)
        for layer in self.fuse:
            chunks = zip(early.chunk(layer.groups, 1), maps.chunk(layer.groups, 1), strict=True)  # pyright: ignore
            maps = layer(torch.cat([chunk for pair in chunks for chunk in pair], 1))
        return maps


class Fgt(nn.Module):
    """Published sizes are the defaults. `completer` is the frozen flow network that it was trained beside."""

    def __init__(
        self, width: int = 64, hidden: int = 512, blocks: int = 4, feed: int = 40, completer: Lafc | None = None
    ) -> None:
        super().__init__()
        wide = 2 * width
        self.frame_encoder = FrameEncoder(width)
        self.flow_encoder = nn.Sequential(
            Conv(2, width, 5, padding_mode="replicate"),
            Conv(width, wide, stride=2),
            Conv(wide, wide),
            Conv(wide, wide, stride=2),
        )
        self.embed, self.embed_flow = patch_embedding(wide, hidden), patch_embedding(wide, hidden // 2)
        self.position = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.temporal = nn.ModuleList(TemporalBlock(hidden, feed) for _ in range(blocks))
        self.spatial = nn.ModuleList(SpatialBlock(hidden, hidden // 2, feed) for _ in range(blocks))
        self.unembed = Unpatch(hidden, wide, average=False)
        self.decoder = nn.Sequential(
            Conv(wide, wide, up=True), Conv(wide, width), Conv(width, width, up=True), nn.Conv2d(width, 3, 3, padding=1)
        )
        initialise(self, std=0.02 * (64 / width) ** 0.5)  # narrower layers keep the published gain
        self.completer = completer.requires_grad_(False) if completer else None

    def encode(self, frames: Tensor, holes: Tensor, flows: Tensor) -> Encoding:
        """The part of `forward` that takes each frame alone, so that windows can share it."""
        clips = len(frames)
        inputs = torch.cat([frames * (1 - holes), holes], 2), flows
        pictures, flows = (maps.flatten(0, 1).contiguous(memory_format=torch.channels_last) for maps in inputs)
        features = self.frame_encoder(pictures)
        return Encoding(
            features.unflatten(0, (clips, -1)),
            as_tokens(self.embed(features), clips),
            as_tokens(self.embed_flow(self.flow_encoder(flows)), clips),
        )

    def decode(self, encoding: Encoding, count: int | None = None) -> Tensor:
        """The first `count` frames, or all; the others serve only as references."""
        features, tokens, flow_tokens = encoding
        size = features.shape[-2], features.shape[-1]
        for index, (temporal, spatial) in enumerate(zip(self.temporal, self.spatial, strict=True)):
            tokens = temporal(tokens, size)
            if index == 0:
                tokens = tokens + as_tokens(self.position(as_maps(tokens)), len(tokens))
            if index == len(self.spatial) - 1:  # frames do not meet again
                features, tokens, flow_tokens = features[:, :count], tokens[:, :count], flow_tokens[:, :count]
            tokens = spatial(tokens, flow_tokens, size)
        maps = self.unembed.paint(tokens, size) + features.flatten(0, 1)
        return self.decoder(maps).float().tanh().unflatten(0, (len(tokens), -1))

    def forward(self, frames: Tensor, holes: Tensor, flows: Tensor) -> Tensor:
        """Repaint frames, which may come in any order and number. H and W are multiples of 4.

        Args:
            frames: (B, T, 3, H, W) in -1..1. What lies in the holes is never read.
            holes: (B, T, 1, H, W), 1 in the hole.
            flows: (B, T, 2, H, W), completed forward flow after `normalise_flow`.

        Returns:
            (B, T, 3, H, W) in -1..1.
        """
        return self.decode(self.encode(frames, holes, flows))
