import json

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from pixmend.errors import PixmendError
from pixmend.media.flow import FLOW
from pixmend.media.frame import Frame
from pixmend.media.mask import open_masks
from pixmend.tasks.inpaint.footage.shapes import paint_outlines, random_outlines
from pixmend.tasks.inpaint.holes.plates import dilate

DISC = np.hypot(*(np.indices((48, 64)) - 22)) < 13
CORNER = np.zeros((48, 64), bool)
CORNER[30:, 50:] = True


def read(source):
    return np.stack([frame.pixels[..., 0] for frame in open_masks(source)])


def layer(colour):
    return np.dstack([np.full((48, 64, 3), colour, np.uint8), DISC * np.uint8(255)])


@pytest.mark.parametrize("name", ["mask_palette", "mask_0_1", "mask_1bit"])
def test_everyday_mask_files(shared, name):
    formats = shared / "data/formats"
    listing = json.loads((formats / "expected.json").read_text())
    [entry] = [part[f"images/{name}.png"] for part in listing.values() if f"images/{name}.png" in part]

    assert read(formats / f"images/{name}.png").sum() == entry["mask_pixels"]


def test_a_lossy_mask_video_is_cut_at_mid_grey(shared):
    path = shared / "data/video/user_masks/tennis_mask.mp4"
    video = cv2.VideoCapture(str(path))
    levels = np.stack([video.read()[1][..., 1] for _ in range(70)])

    masks = read(path)

    assert ((levels > 0) & (levels < 30)).any()
    assert masks[levels > 160].all() and not masks[levels < 96].any()


@pytest.mark.parametrize(
    "pixels",
    [DISC, DISC * np.uint8(1), DISC * np.uint16(1), DISC * np.uint16(65535), layer(255), layer(0), layer((0, 0, 128))],
)
def test_however_it_is_painted(tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "MASK.PNG")

    np.testing.assert_array_equal(read(tmp_path / "MASK.PNG"), [DISC])


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("peak", [1, 255])
def test_arrays_of_any_type(dtype, peak):
    masks = (np.stack([DISC, CORNER]) * peak).astype(dtype)

    for form in (masks, list(masks), masks[..., None]):
        np.testing.assert_array_equal(read(form), [DISC, CORNER])
    np.testing.assert_array_equal(read(masks[0]), [DISC])


def test_deep_arrays_are_scaled_by_their_peak():
    np.testing.assert_array_equal(read(DISC * 1000), [DISC])


@pytest.mark.parametrize("faint", [1, 15, 38])
def test_a_faint_label_counts_beside_a_bright_one(faint):
    np.testing.assert_array_equal(read((DISC * 255 + CORNER * faint).astype(np.uint8)), [DISC | CORNER])


def test_a_palette_that_starts_with_white_is_read_by_colour(tmp_path):
    image = Image.fromarray((~DISC).astype(np.uint8))
    image.putpalette([255, 255, 255, 0, 0, 0])
    image.save(tmp_path / "mask.png")

    np.testing.assert_array_equal(read(tmp_path / "mask.png"), [DISC])


def test_compression_noise_is_not_marked_even_once_saved_as_png(tmp_path):
    Image.fromarray(DISC * np.uint8(255)).save(tmp_path / "mask.jpg", quality=60)
    (tmp_path / "frames").mkdir()
    Image.open(tmp_path / "mask.jpg").save(tmp_path / "frames/0.png")
    Image.fromarray(np.random.default_rng(0).integers(3, size=(48, 64), dtype=np.uint8)).save(tmp_path / "frames/1.png")

    np.testing.assert_array_equal(read(tmp_path / "mask.jpg"), [DISC])
    np.testing.assert_array_equal(read(tmp_path / "frames"), [DISC, DISC & False])


@pytest.mark.parametrize("radius", [0, 1, 4, 30])
def test_dilation_is_by_a_disc(radius):
    np.testing.assert_array_equal(dilate(CORNER, radius), ndimage.distance_transform_edt(~CORNER) <= radius)


def test_random_masks_follow_the_published_recipe():
    clips = [
        paint_outlines(random_outlines(np.random.default_rng(seed), (60, 108), 12), (60, 108)) for seed in range(80)
    ]

    widths = [clip[0].any(axis=0).mean() for clip in clips]
    assert 0.35 < np.mean([(clip == clip[0]).all() for clip in clips]) < 0.65
    assert 0.2 < min(widths) < 0.3 and 0.62 < max(widths) < 0.8
    assert all(clip.any(axis=(1, 2)).all() for clip in clips)


def test_flow_files_are_those_of_opencv(tmp_path):
    flow = np.random.default_rng(0).normal(size=(5, 7, 2)).astype(np.float32)
    cv2.writeOpticalFlow(str(tmp_path / "theirs.flo"), flow)
    FLOW.write(Frame(flow), tmp_path / "ours.flo")

    np.testing.assert_array_equal(FLOW.read(tmp_path / "theirs.flo").pixels, flow)
    assert (tmp_path / "ours.flo").read_bytes() == (tmp_path / "theirs.flo").read_bytes()
    (tmp_path / "cut.flo").write_bytes((tmp_path / "ours.flo").read_bytes()[:-4])
    with pytest.raises(PixmendError, match="truncated"):
        FLOW.read(tmp_path / "cut.flo")


def test_flow_is_shown_in_middlebury_colours():
    still_right_left = np.array([[[0, 0], [1, 0], [-1, 0]]], np.float32)

    np.testing.assert_allclose(FLOW.preview(still_right_left)[0], [[255, 255, 255], [255, 0, 0], [0, 209, 255]], atol=1)
