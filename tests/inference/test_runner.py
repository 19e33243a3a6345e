import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from pixmend.contracts import Footprint, Predictor
from pixmend.inference.runner import run
from pixmend.inference.streaming import ahead
from pixmend.inference.tiles import plan_regions
from pixmend.inference.windows import windows
from pixmend.media.clip import ArrayClip, Clip
from pixmend.media.frame import Frame

sizes = st.tuples(st.integers(1, 40), st.integers(1, 40))
footprints = st.builds(
    Footprint,
    tile=st.none() | st.integers(3, 30),
    halo=st.integers(0, 6),
    multiple=st.sampled_from([1, 2, 8]),
    minimum=st.sampled_from([1, 16]),
    square=st.booleans(),
    wrap=st.booleans(),
)


@given(st.lists(st.booleans(), max_size=30), st.integers(0, 4), st.integers(1, 5))
def test_each_frame_is_a_target_once_with_all_the_context_of_its_scene(cuts, context, chunk):
    scene = np.cumsum(cuts)
    taken, targets = [], []

    def frames():
        for index, cut in enumerate(cuts):
            taken.append(index)
            yield Frame(np.empty((1, 1, 1)), index=index, cut=cut)

    for window in windows(frames(), context, chunk):
        own = [window.frames[index].index for index in window.targets]
        near = [i for i in range(len(cuts)) if own[0] - context <= i <= own[-1] + context and scene[i] == scene[own[0]]]
        assert [frame.index for frame in window.frames] == near
        assert len(own) <= chunk
        assert taken[-1] < own[0] + chunk + context
        targets += own
    assert targets == list(range(len(cuts)))


@settings(max_examples=300)
@given(sizes, st.floats(0.3, 4.5), footprints)
def test_regions_cover_the_output_once_and_hold_all_that_it_needs(size, scale, footprint):
    out_size = tuple(max(round(side * scale), 1) for side in size)
    covered = np.zeros(out_size, int)

    regions = plan_regions(size, out_size, footprint)

    assert len({(len(region.rows), len(region.cols)) for region in regions}) == 1
    for region in regions:
        covered[np.ix_(region.out_rows, region.out_cols)] += 1
        axes = zip((region.rows, region.cols), (region.out_rows, region.out_cols), size, out_size, strict=True)
        for wraps, (span, out, side, out_side) in zip((False, footprint.wrap), axes, strict=True):
            low, high = out.start * side / out_side - footprint.halo, out.stop * side / out_side + footprint.halo
            assert span.start <= (low if wraps else max(low, 0))
            assert span.stop >= (high if wraps else min(high, side))
            assert span.start % footprint.multiple == len(span) % footprint.multiple == 0
            assert len(span) >= footprint.minimum
        assert len(region.rows) == len(region.cols) or not footprint.square
        assert region.take(np.zeros((*size, 1))).shape == (len(region.rows), len(region.cols), 1)
    assert (covered == 1).all()


@given(sizes, st.integers(1, 3), footprints)
def test_tiles_of_a_local_filter_equal_the_whole(size, scale, footprint):
    pixels = np.random.default_rng(0).random((*size, 2))
    side = 2 * footprint.halo + 1

    def enlarge(values, across):
        blurred = ndimage.uniform_filter(values, (side, side, 1), mode=("mirror", across, "mirror"))
        return blurred.repeat(scale, 0).repeat(scale, 1)

    class Blur(Predictor):
        def output_size(self, size):
            return size[0] * scale, size[1] * scale

        def predict(self, window, region):
            return [region.trim(enlarge(region.take(window.frame.pixels), "mirror"))]

    Blur.footprint = footprint
    [result] = run(Blur(), ArrayClip([pixels]))

    # Padding mirrors the frame and then the filter mirrors the padding, so the far edges may differ.
    whole, margin = enlarge(pixels, "wrap" if footprint.wrap else "mirror"), footprint.halo * scale
    padded = footprint.multiple > 1 or footprint.minimum > 1 or footprint.square
    inner = np.s_[: -margin or None, : None if footprint.wrap else -margin or None] if padded else np.s_[:]
    np.testing.assert_allclose(result.pixels[inner], whole[inner], atol=1e-9)


@pytest.mark.parametrize("fails", [False, True])
def test_a_run_that_ends_early_closes_its_source_and_leaves_no_thread(fails):
    made, closed = [], []

    class Endless(Clip):
        name = "endless"

        def __iter__(self):
            try:
                while True:
                    made.append(None)
                    yield Frame(np.zeros((2, 2, 1)))
            finally:
                closed.append(None)

    class Once(Predictor):
        def predict(self, window, region):
            if fails:
                raise ZeroDivisionError
            return [window.frame.pixels]

    threads = threading.active_count()
    results = ahead(run(Once(), Endless()))
    if fails:
        with pytest.raises(ZeroDivisionError) as kept:  # noqa: F841 (its traceback keeps the run's frames alive)
            next(results)
    else:
        next(results)
        results.close()

    assert len(made) < 10
    assert closed
    assert threading.active_count() == threads


def test_ahead_keeps_the_order_and_raises_in_place():
    results = ahead(1 / (3 - index) for index in range(5))

    assert [next(results) for _ in range(3)] == [1 / 3, 1 / 2, 1]
    with pytest.raises(ZeroDivisionError):
        next(results)
