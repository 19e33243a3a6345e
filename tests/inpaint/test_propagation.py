import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixmend.ops.fill import laplace_fill, poisson_fill, smooth_fill
from pixmend.tasks.inpaint.holes.plates import Box, Plate
from pixmend.tasks.inpaint.motion.gradients import fused_gradients, integrate
from pixmend.tasks.inpaint.motion.measuring import Motion
from support import photo


def test_propagation_matches_the_reference(shared):
    given = dict(np.load(shared / "reference/fgt/propagation.npz"))
    plates = [Plate(frame / np.float32(255), hole) for frame, hole in zip(given["frames"], given["masks"], strict=True)]
    for index, flows in enumerate(zip(given["forward"], given["backward"], strict=True)):
        motions = (Motion(flow.astype(np.float32), np.zeros((48, 80), np.float32), Box(0, 0, 48, 80)) for flow in flows)
        plates[index].onward, plates[index + 1].backward = motions

    fused = fused_gradients(plates, range(4))

    for index, (plate, (gradients, missing)) in enumerate(zip(plates, fused, strict=True)):
        expected = {name: values[index][plate.box.slices] for name, values in given.items() if len(values) == 4}
        np.testing.assert_array_equal(missing, expected["gradient_missing"])
        np.testing.assert_allclose(gradients, np.dstack([expected["gradient_x"], expected["gradient_y"]]), atol=1e-3)
        remaining = integrate(plate, gradients, missing)
        np.testing.assert_array_equal(remaining, expected["unfilled"])
        np.testing.assert_allclose(plate.colours()[~remaining], expected["blended"][~remaining], atol=1e-3)


def test_the_laplace_fill_matches_the_reference(shared):
    given = np.load(shared / "reference/lafc/case.npz")
    flows, expected = (given[name][0].transpose(1, 2, 3, 0).astype(np.float32) for name in ("flows", "diffused"))

    filled = [laplace_fill(flow, hole > 0) for flow, hole in zip(flows, given["masks"][0, 0], strict=True)]

    np.testing.assert_allclose(filled, expected, atol=2e-4)


def test_true_gradients_give_back_the_picture():
    picture, hole = photo(20, 30) / np.float32(255), np.zeros((20, 30), bool)
    hole[5:, :22] = True
    steps = np.stack([np.roll(picture, -1, axis) - picture for axis in (1, 0)])

    filled = poisson_fill(picture * ~hole[..., None], hole, steps, np.ones((2, 20, 30)))

    np.testing.assert_allclose(filled, picture, atol=1e-5)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 4), st.integers(0, 99))
def test_a_smooth_fill_keeps_what_is_known_and_stays_within_its_range(height, width, channels, seed):
    rng = np.random.default_rng(seed)
    values, known = rng.uniform(1, 2, (height, width, channels)).astype(np.float32), rng.random((height, width)) < 0.1
    known[rng.integers(height), rng.integers(width)] = True

    filled = smooth_fill(np.where(known[..., None], values, np.float32(99)), known)

    np.testing.assert_array_equal(filled[known], values[known])
    assert 1 - 1e-4 <= filled.min() <= filled.max() <= 2 + 1e-4


@pytest.mark.parametrize("axis", [0, 1])
def test_a_smooth_fill_continues_a_ramp(axis):
    ramp, hole = np.indices((70, 90), np.float32)[axis][..., None], np.zeros((70, 90), bool)
    hole[15:55, 20:70] = True

    assert np.abs(smooth_fill(ramp, ~hole) - ramp).max() < 2.5
