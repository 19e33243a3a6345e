"""The virtual camera, by identities."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio as psnr

from pixmend.media.video import Encoding, write_video
from pixmend.tasks.unroll.config import Simulation
from pixmend.tasks.unroll.footage.backdrops import Still, load_footage
from pixmend.tasks.unroll.footage.camera import Course, Take, draw_take
from support import photo

RNG = np.random.default_rng(0)
PHOTO = photo(90, 110)


def random_take(seed, **ranges):
    config = Simulation(size=(24, 40), noise=(0, 0), still_chance=0, **ranges)
    return draw_take(lambda focus: Still(PHOTO, 50 + 40j - focus), config, 3, np.random.default_rng(seed))


def line():
    pixels = np.zeros((64, 201, 3), np.uint8)
    pixels[:, 100] = 255
    return Still(pixels, 100 + 30j)


@given(st.integers(0, 999), st.floats(-1, 1))
def test_no_readout_and_no_exposure_give_the_truth(seed, time):
    take = random_take(seed, readout=(0, 0), exposure=(0, 0))

    np.testing.assert_array_equal(take.rolling(time, RNG), take.truth(time))


@given(st.floats(0, 1), st.floats(-30, 30))
def test_sideways_motion_shears_a_line_by_readout_times_speed(readout, speed):
    frame = Take(line(), Course(velocity=(-speed, 0)), (21, 61), readout).rolling(0, RNG)[..., 0]

    centres = frame @ np.arange(61) / frame.sum(1)
    np.testing.assert_allclose(centres, 30 + readout * speed * np.linspace(-0.5, 0.5, 21), atol=0.1)


def test_blur_spreads_a_lines_light_evenly_over_exposure_times_speed():
    frame = Take(line(), Course(velocity=(18, 0)), (3, 61), 0, exposure=0.5).rolling(0, RNG)

    ninth = round(255 * (1.055 * (1 / 9) ** (1 / 2.4) - 0.055))
    np.testing.assert_allclose(frame[1, :, 0], [0] * 26 + [ninth] * 9 + [0] * 26, atol=1)


@settings(max_examples=15)
@given(st.integers(0, 999))
def test_a_patch_is_a_crop_of_the_whole_frame(seed):
    take = random_take(seed, exposure=(0, 0))

    patch = replace(take, box=(range(11, 20), range(5, 30))).rolling(1, RNG)

    np.testing.assert_allclose(patch, take.rolling(1, RNG)[11:20, 5:30], atol=1)


@given(st.integers(0, 999))
def test_no_border_ever_shows(seed):
    white = Still(np.full((16, 16, 3), 255, np.uint8))
    config = Simulation(size=(24, 40), motion=(0.5, 1), exposure=(0, 0.1), noise=(0, 0))

    assert draw_take(lambda _: white, config, 3, np.random.default_rng(seed)).rolling(1, RNG).min() == 255


def test_videos_are_split_at_cuts_and_moved_rather_than_blended_between_frames(tmp_path):
    wide, other = photo(96, 200), np.rot90(photo(128, 96, seed=3), 1)[..., ::-1]
    frames = [wide[:, 8 * index : 8 * index + 128] for index in range(5)]
    write_video([*frames, other, other], tmp_path / "clip.mkv", encoding=Encoding(lossless=True))

    shots = load_footage(tmp_path / "clip.mkv", tmp_path, 100)

    assert [shot.span for shot in shots] == [range(5), range(5, 7)]
    backdrop = replace(shots[0].backdrop(0, 3, 1, RNG), origin=63.5 + 47.5j, start=1, step=2)
    between = Take(backdrop, Course(), (64, 96), 0).truth(0.25)
    assert psnr(wide[16:80, 28:124], between) > 40
    assert backdrop.speed == pytest.approx(8, rel=0.3)
