import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from pixmend.ops.flow import consistent, dense_flow, resize_flow
from pixmend.ops.warp import sample, warp
from support import photo


def test_rightward_flow_reads_the_pixel_to_the_right():
    pixels = np.arange(35, dtype=np.float32).reshape(5, 7, 1)

    warped = warp(pixels, np.full((5, 7, 2), (2, 0), np.float32), border="zero")

    np.testing.assert_array_equal(warped, np.pad(pixels[:, 2:], [(0, 0), (0, 2), (0, 0)]))


@pytest.mark.parametrize("count", [0, 3, 5000])
def test_sampling_many_channels_at_a_list_of_points_equals_scipy(count):
    rng = np.random.default_rng(0)
    pixels, points = rng.random((6, 9, 5), np.float32), rng.uniform(-2, 10, (count, 2))

    expected = [map_coordinates(plane, points.T[::-1], order=1, mode="nearest") for plane in pixels.transpose(2, 0, 1)]

    np.testing.assert_allclose(sample(pixels, points), np.transpose(expected), atol=1e-5)


@pytest.mark.parametrize("speed", ["fastest", "fast", "medium", "fine"])
def test_a_fast_pan_is_followed_and_what_leaves_the_frame_is_not_trusted(speed):
    whole = photo(130, 200)
    first, second = whole[:120, 40:], whole[10:, :160]

    forward, backward = dense_flow(first, second, speed), dense_flow(second, first, speed)

    np.testing.assert_allclose(np.median(forward, (0, 1)), (40, -10), atol=0.2)
    trusted = consistent(forward, backward)
    assert trusted[15:, :110].mean() > 0.9
    assert trusted[:, 125:].mean() < 0.05


def test_a_resized_flow_is_in_the_new_pixels():
    np.testing.assert_allclose(resize_flow(np.ones((4, 6, 2), np.float32), (8, 18)), np.full((8, 18, 2), (3, 2)))
