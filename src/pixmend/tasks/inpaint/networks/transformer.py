"""FGT's transformer blocks. Tokens are grids (B, T, h, w, C), cut from feature maps as overlapping patches."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.media.frame import Size
from pixmend.ops.linear import Linear

PATCH, STRIDE, PADDING = 7, 3, 3
HEADS = 4
WINDOW = 8
POOL = 4


def patch_embedding(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, PATCH, STRIDE, PADDING)


def as_maps(tokens: Tensor) -> Tensor:
    """(B, T, h, w, C) as (B·T, C, h, w)."""
    return tokens.flatten(0, 1).permute(0, 3, 1, 2)


def as_tokens(maps: Tensor, clips: int) -> Tensor:
    return maps.permute(0, 2, 3, 1).unflatten(0, (clips, -1))


def _padded(tokens: Tensor, multiple: int) -> Tensor:
    """Zeros at the bottom and right. They act as keys like any token, as the published weights expect."""
    return F.pad(tokens, (0, 0, 0, -tokens.shape[3] % multiple, 0, -tokens.shape[2] % multiple))


def _cropped(grid: Tensor, like: Tensor) -> Tensor:
    return grid.narrow(2, 0, like.shape[2]).narrow(3, 0, like.shape[3])


class Unpatch(nn.Linear):
    """Turns each token into a patch and adds the patches up, in one transposed convolution."""

    def __init__(self, inputs: int, channels: int, average: bool) -> None:
        super().__init__(inputs, channels * PATCH**2)
        self.average = average

    def paint(self, tokens: Tensor, size: Size) -> Tensor:
        """The (B·T, channels, *size) maps from which such a grid would have been cut."""

        def overlap(maps: Tensor, kernels: Tensor) -> Tensor:
            kernels = kernels.unflatten(1, (-1, PATCH, PATCH)).contiguous(memory_format=torch.channels_last)
            most = F.conv_transpose2d(maps, kernels, None, STRIDE, PADDING, STRIDE - 1)
            return most.narrow(2, 0, size[0]).narrow(3, 0, size[1])

        ones = self.bias.new_ones(1, 1, *tokens.shape[2:4])
        total = overlap(as_maps(tokens), self.weight.T) + overlap(ones, self.bias[None])
        return total / overlap(ones, ones.new_ones(1, PATCH**2)) if self.average else total


class FeedForward(nn.Module):
    """Its hidden layer is a map, so that overlapping patches share what they know."""

    def __init__(self, hidden: int, channels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(hidden)
        self.spread = Unpatch(hidden, channels, average=True)
        self.gather = patch_embedding(channels, hidden)

    def forward(self, tokens: Tensor, size: Size) -> Tensor:
        return tokens + as_tokens(self.gather(self.spread.paint(self.norm(tokens), size).relu()), len(tokens))


class Attention(nn.Module):
    def __init__(self, hidden: int, guided: int) -> None:
        super().__init__()
        self.query, self.key = Linear(guided, hidden), Linear(guided, hidden)
        self.value, self.output = Linear(hidden, hidden), Linear(hidden, hidden)

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Fused attention within each group of projected (groups, tokens, C). The caller applies `output`."""
        heads = [tokens.unflatten(2, (HEADS, -1)).transpose(1, 2) for tokens in (queries, keys, values)]
        return F.scaled_dot_product_attention(heads[0], heads[1], heads[2]).transpose(1, 2).flatten(2)


class TemporalBlock(nn.Module):
    """The tokens of one quadrant attend to each other across all frames."""

    def __init__(self, hidden: int, channels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(hidden)
        self.attention = Attention(hidden, hidden)
        self.feed = FeedForward(hidden, channels)

    def forward(self, tokens: Tensor, size: Size) -> Tensor:
        grid = _padded(self.norm(tokens), 2)
        clips, frames, height, width, hidden = grid.shape
        quadrants = grid.view(clips, frames, 2, height // 2, 2, width // 2, hidden).permute(0, 2, 4, 1, 3, 5, 6)
        groups, attention = quadrants.reshape(4 * clips, -1, hidden), self.attention
        mixed = attention(attention.query(groups), attention.key(groups), attention.value(groups))
        mixed = mixed.view(quadrants.shape).permute(0, 3, 1, 4, 2, 5, 6).reshape(grid.shape)
        return self.feed(tokens + self.attention.output(_cropped(mixed, tokens)), size)


class SpatialBlock(nn.Module):
    """Within a frame, each window attends to itself and to a pooled view of the whole, guided by flow."""

    def __init__(self, hidden: int, flow_hidden: int, channels: int) -> None:
        super().__init__()
        guided = hidden + flow_hidden
        self.gate = Linear(guided, flow_hidden)
        self.key_pool = nn.Conv2d(guided, guided, POOL, POOL, groups=guided)
        self.value_pool = nn.Conv2d(hidden, hidden, POOL, POOL, groups=hidden)
        self.query_norm, self.key_norm = nn.LayerNorm(guided), nn.LayerNorm(guided)
        self.value_norm = nn.LayerNorm(hidden)
        self.attention = Attention(hidden, guided)
        self.feed = FeedForward(hidden, channels)

    def forward(self, tokens: Tensor, flow_tokens: Tensor, size: Size) -> Tensor:
        flow = flow_tokens * self.gate(torch.cat([tokens, flow_tokens], -1)).sigmoid()
        plain, guided = _padded(tokens, WINDOW), _padded(torch.cat([tokens, flow], -1), WINDOW)
        rows, cols = plain.shape[2] // WINDOW, plain.shape[3] // WINDOW

        def windows(grid: Tensor) -> Tensor:
            blocks = grid.reshape(-1, rows, WINDOW, cols, WINDOW, grid.shape[-1]).transpose(2, 3)
            return blocks.reshape(-1, WINDOW**2, grid.shape[-1])

        def with_overview(grid: Tensor, pool: nn.Module, norm: nn.Module, project: nn.Module) -> Tensor:
            # Projected once for the frame, not once for each of its windows.
            overview = project(norm(pool(as_maps(grid)).flatten(2).transpose(1, 2)))
            copies = overview[:, None].expand(-1, rows * cols, -1, -1).flatten(0, 1)
            return torch.cat([windows(project(norm(grid))), copies], 1)

        mixed = self.attention(
            windows(self.attention.query(self.query_norm(guided))),
            with_overview(guided, self.key_pool, self.key_norm, self.attention.key),
            with_overview(plain, self.value_pool, self.value_norm, self.attention.value),
        )
        mixed = mixed.view(-1, rows, cols, WINDOW, WINDOW, plain.shape[-1]).transpose(2, 3).reshape(plain.shape)
        return self.feed(tokens + self.attention.output(_cropped(mixed, tokens)), size)
