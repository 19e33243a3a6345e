"""Networks along a clip."""

from unittest import mock

import numpy as np
import pytest
import torch

import pixmend
from pixmend.tasks.unroll.networks.jcd import JCD
from pixmend.tasks.unroll.predictors import network as predictor
from support import photo


class Clock(torch.nn.Module):
    """Shows the row times in red, and the neighbours' green and blue."""

    def forward(self, frames):
        assert (frames[:, :, 3].diff(dim=2) > 0).all()
        return torch.stack([frames[:, 1, 3] + 0.5, frames[:, 0, 1], frames[:, 2, 2]], 1)


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize(("scan", "turns"), [("down", 0), ("right", 1), ("up", 2), ("left", 3)])
def test_row_times_follow_the_scan_over_the_whole_frame(scan, turns, tiled, monkeypatch):
    if tiled:
        monkeypatch.setattr(predictor, "_MOST_PIXELS", 1)
        monkeypatch.setattr(predictor, "_TILE", 8)
        monkeypatch.setattr(predictor, "_HALO", 2)
    frames = [np.rot90(photo(21, 13) / 255 * gain, turns) for gain in (1, 0.9, 0.8)]

    results = pixmend.load(Clock(), task="unroll")(frames, scan=scan, readout=0.5)

    times = np.linspace(0.25, 0.75, 21)[:, None].repeat(13, 1)
    np.testing.assert_allclose(
        results[1], np.dstack([np.rot90(times, turns), frames[0][..., 1], frames[2][..., 2]]), atol=1e-6
    )


def test_each_frame_is_encoded_and_each_pair_matched_once():
    network = JCD(width=4, blocks=1, dense_blocks=1, groups=1)
    frames = [photo(32, 48)[:, shift : shift + 40] for shift in range(5)]

    with (
        mock.patch.object(network, "encode", wraps=network.encode) as encode,
        mock.patch.object(network, "velocities", wraps=network.velocities) as velocities,
    ):
        results = pixmend.load(network, task="unroll")(frames)

    assert (len(results), encode.call_count, velocities.call_count) == (5, 5, 4)


def test_grey_deep_and_alpha_survive_a_network():
    frames = [photo(10, 14)[..., :2].astype(np.uint16) * 257] * 2

    result = pixmend.load(Clock(), task="unroll")(frames)[0]

    assert (result.shape, result.dtype) == ((10, 14, 2), np.uint16)
    np.testing.assert_array_equal(result[..., 1], frames[0][..., 1])
