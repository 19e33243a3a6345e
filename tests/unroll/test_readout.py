import numpy as np
import pytest
from skimage import data

from pixmend.media.clip import ArrayClip
from pixmend.tasks.unroll.footage.backdrops import Still
from pixmend.tasks.unroll.footage.camera import Course, Layer, Take
from pixmend.tasks.unroll.motion.readout import estimate_readout, guess_readout

SCENE = Still(data.astronaut(), 250 + 250j)
HAND = Course(
    velocity=(1.5, 0),
    shake=np.array([[4, 0.01j], [3j, 0.004], [1 + 1j, 0.003j]]),
    rates=np.array([[0.6], [0.9], [1.7]]),
    phases=np.array([[0], [1], [2]]),
    focal=250,
)


def filmed(course, readout, count=14, layers=()):
    take, rng = Take(SCENE, course, (150, 200), readout, noise=0.005, layers=layers), np.random.default_rng(0)
    return [take.rolling(time - count / 2, rng) for time in range(count)]


@pytest.mark.parametrize("readout", [0, 0.2, 0.65, 1])
def test_shake_reveals_the_ratio_despite_roll_zoom_and_a_passer_by(readout):
    passer_by = Layer(Still(data.coffee(), 300 + 200j), Course(velocity=(-3, 0)), 20j, 20 + 35j)

    clip = ArrayClip(filmed(HAND, readout, layers=[passer_by]))

    assert guess_readout(clip, "down") == pytest.approx(readout, abs=0.1)


def test_the_scan_direction_matters(caplog):
    frames = filmed(HAND, 0.8)

    assert guess_readout(ArrayClip([np.rot90(frame) for frame in frames]), "right") == pytest.approx(0.8, abs=0.1)
    assert guess_readout(ArrayClip(frames), "up") == 0.5
    assert "--scan" in caplog.text


@pytest.mark.parametrize(
    "frames",
    [
        pytest.param(lambda: filmed(Course(), 0.9), id="still"),
        pytest.param(lambda: filmed(Course(velocity=(6 + 2j, 0.002j)), 0.9), id="steady"),
        pytest.param(lambda: filmed(HAND, 0.9, count=3), id="short"),
        pytest.param(lambda: [np.zeros((40, 50, 3), np.uint8)] * 9, id="blank"),
        pytest.param(lambda: [np.zeros((1, 1, 1), np.uint16)] * 9, id="one pixel"),
    ],
)
def test_motion_that_cannot_tell_gives_a_half_and_says_so(frames, caplog):
    assert guess_readout(ArrayClip(frames()), "down") == 0.5
    assert "does not reveal" in caplog.text


def test_only_the_start_of_a_long_clip_is_read():
    class Frames(list):
        def __iter__(self):
            yield from [np.zeros((16, 16, 3), np.uint8)] * 300
            pytest.fail("read on")

    assert estimate_readout(ArrayClip(Frames()), "down").error == np.inf
