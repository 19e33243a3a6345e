"""What a GPU would do differently, run on the CPU."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

import pixmend
from pixmend.contracts import Footprint, Predictor
from pixmend.inference.eager import Batcher
from pixmend.inference.network import LoadedNetwork
from pixmend.inference.runner import run
from pixmend.media.clip import ArrayClip
from support import photo


class Scaled(nn.Module):
    """The identity, by way of numbers `gain` times larger."""

    def __init__(self, gain):
        super().__init__()
        self.gain, self.types = gain, []

    def forward(self, image):
        inner = nn.functional.conv2d(image, self.gain * torch.eye(3)[..., None, None])
        self.types.append(inner.dtype)
        return inner / self.gain


@pytest.mark.parametrize(
    ("gain", "half", "types"),
    [(1, True, [torch.half] * 2), (1e6, True, [torch.half, torch.float, torch.float]), (1, False, [torch.float] * 2)],
)
def test_float16_is_used_where_allowed_until_it_overflows(as_if_on_gpu, gain, half, types):
    as_if_on_gpu()
    module, pixels = Scaled(gain), photo(8, 9)[None]
    function = LoadedNetwork({}, lambda: module, "cpu").compiled(pixels=1, half=half, eight_bit=True)

    for _ in range(2):
        np.testing.assert_array_equal(function(pixels), pixels)

    assert module.types == types


def test_kept_features_are_forgotten_before_the_float32_retry(as_if_on_gpu):
    as_if_on_gpu()
    network, kept = LoadedNetwork({}, lambda: Scaled(1e6), "cpu"), {}

    def work():
        return kept.setdefault("features", network.module(torch.ones(1, 3, 1, 1)))

    np.testing.assert_array_equal(network.run(work, half=True, forget=kept.clear), 1)


def test_calls_that_wait_together_go_as_one_batch_and_get_their_own_results():
    batches, release = [], threading.Event()

    def negate(values):
        release.wait()
        batches.append(values.shape)
        return -values

    batcher = Batcher(negate)
    inputs = [np.full((2, width), index) for index, width in enumerate([1, 3, 5, 3, 3])]
    with ThreadPoolExecutor(5) as pool:
        first = pool.submit(batcher, inputs[0])
        while not batcher._running.locked():
            pass
        rest = [pool.submit(batcher, values) for values in inputs[1:]]
        while sum(arrays[0].shape[1] > 1 for arrays, _ in batcher._waiting) < 4:
            pass
        release.set()

    for job, values in zip([first, *rest], inputs, strict=True):
        np.testing.assert_array_equal(job.result(), -values)
    assert sorted(batches) == [(2, 1), (2, 5), (6, 3)]
    with pytest.raises(ZeroDivisionError):
        Batcher(lambda _: 1 / 0)(inputs[0])


def test_an_upscaler_takes_small_frames_together_in_float16_but_deep_ones_in_float32(as_if_on_gpu):
    frames = [photo(12, 14, seed) for seed in range(3)]
    frames.append(frames[0].astype(np.uint16) * 257)
    expected = [pixmend.load("upscale/x2", device="cpu")(frame, int8=False) for frame in frames]
    as_if_on_gpu()
    mend, seen = pixmend.load("upscale/x2", device="cpu"), []
    tail = mend.network(None).module.tail
    tail.register_forward_hook(lambda _, __, result: seen.append((len(result), result.dtype)))

    results = mend(frames)

    assert seen == [(3, torch.half), (1, torch.float)]
    np.testing.assert_allclose(results, np.stack(expected), atol=1)


class Greedy(Predictor):
    def __init__(self, footprint, limit):
        self.footprint, self.limit = footprint, limit

    def predict(self, window, region):
        if max(len(region.rows), len(region.cols)) > self.limit:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return [region.trim(region.take(window.frame.pixels))]


@pytest.mark.parametrize("footprint", [Footprint(tile=1024), Footprint(halo=4)])
def test_tiles_shrink_for_good_when_memory_runs_out(footprint, caplog):
    frames = [photo(50, 270, seed) for seed in range(3)]

    results = [frame.pixels for frame in run(Greedy(footprint, 100), ArrayClip(frames))]

    np.testing.assert_array_equal(results, frames)
    assert caplog.text.count("Out of memory") == 2


@pytest.mark.parametrize(("footprint", "limit"), [(Footprint(), 100), (Footprint(tile=256), 20)])
def test_running_out_of_memory_is_an_error_where_tiles_cannot_help(footprint, limit):
    with pytest.raises(torch.OutOfMemoryError):
        list(run(Greedy(footprint, limit), ArrayClip([photo(50, 270)])))
