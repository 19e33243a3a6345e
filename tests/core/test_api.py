"""What people pass to the Python API and to `--model`."""

import numpy as np
import pytest
from PIL import Image

import pixmend
from pixmend import PixmendError
from support import photo


@pytest.mark.parametrize("mode", ["P", "CMYK", "YCbCr", "RGB"])
def test_a_pillow_image_counts_as_the_colours_that_it_shows(mode):
    image, mend = Image.fromarray(photo(9, 11)).convert(mode), pixmend.load("upscale/x2")

    np.testing.assert_array_equal(mend(image), mend(np.asarray(image.convert("RGB"))))


@pytest.mark.parametrize(("source", "cause"), [(["a.png", "b.png"], "name their folder"), (None, "not NoneType")])
def test_what_is_no_picture_is_refused_by_name(source, cause):
    with pytest.raises(PixmendError, match=cause):
        pixmend.load("upscale")(source)


def test_a_loaded_model_is_scored_with_its_options(photos):
    scores = pixmend.evaluate("upscale", photos, pixmend.load("upscale", scale=2))

    assert scores.mean == pixmend.evaluate("upscale", photos, "upscale/x2").mean
    with pytest.raises(PixmendError, match="loaded for unroll"):
        pixmend.evaluate("upscale", photos, pixmend.load("unroll"))


def test_near_misses_of_a_model_name():
    assert pixmend.load("x3", task="upscale")(photo(4, 5)).shape == (12, 15, 3)
    with pytest.raises(PixmendError, match="is a recipe"):
        pixmend.load("upscale/quick")
    with pytest.raises(PixmendError, match=r"Did you mean unroll\?"):
        pixmend.load("unrol")
