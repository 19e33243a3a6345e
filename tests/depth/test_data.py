"""A miniature of each data set's layout."""

import numpy as np
import pytest
from PIL import Image

from pixmend.api.training import open_recipe
from pixmend.contracts import Draw
from pixmend.errors import PixmendError
from pixmend.media.exr import write_exr
from pixmend.tasks.depth import TASK
from pixmend.tasks.depth.data import open_panoramas
from support import photo

METRES = np.tile(np.linspace(1, 4, 128, dtype=np.float32), (64, 1))
STILL = {"roll": 0, "mirror": 0, "jitter": 0}

# The picture, its depth, what is stored for a metre, and what is stored in a hole.
LAYOUTS = {
    "matterport3d": ("17DRP/pano_skybox_color/{}ab.jpg", "17DRP/pano_depth/{}ab.png", np.uint16(4000), 0),
    "stanford": ("area_1/rgb_/c{}_domain_rgb.png", "area_1/depth/c{}_domain_depth.png", np.uint16(512), 65535),
    "stanford-raw": (
        "area_2/pano/rgb/c{}_domain_rgb.png",
        "area_2/pano/depth/c{}_domain_depth.png",
        np.uint16(512),
        65535,
    ),
    "panosuncg": ("rotated/0a1/0_0.txt/{}_color.png", "rotated/0a1/0_0.txt/{}_depth.png", 25.5, 0),
    "3d60": (
        "Stanford2D3D/area1/{}_color_0_Left_Down_0.0.png",
        "Stanford2D3D/area1/{}_depth_0_Left_Down_0.0.exr",
        1,
        np.nan,
    ),
    "pano3d": ("M3D/1e5/{}_spherical_1_emission_center_0.png", "M3D/1e5/{}_spherical_1_depth_center_0.exr", 1, 1e10),
    "plain": ("a room/{}_RGB.JPG", "a room/{}_depth.npy", 1, np.inf),
    "two-folders": ("Images/{}.jpg", "depth/{}.npy", 1, 0),
}


def write_pair(root, layout, index, metres=METRES):
    picture, depth, unit, hole = LAYOUTS[layout] if isinstance(layout, str) else layout
    picture, depth = root / picture.format(index), root / depth.format(index)
    for path in (picture, depth):
        path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(photo(*metres.shape)).save(picture)
    stored = metres * np.float32(unit)
    stored[0] = hole
    if depth.suffix == ".exr":
        write_exr(depth, np.dstack([stored] * 3))
    elif depth.suffix == ".npy":
        np.save(depth, stored)
    else:
        Image.fromarray(stored.round().astype(np.uint8 if unit == 25.5 else np.uint16)).save(depth)
    return picture.relative_to(root).as_posix(), depth.relative_to(root).as_posix()


def dataset(root, validation=False, **data):
    _, recipe = open_recipe("depth/tiny", {"data": {"augment": STILL, **data}})
    return open_panoramas(root, {"height": 64, "resize": "area"}, recipe, validation)


def scored(root, protocol="plain", **options):
    return TASK.protocol(protocol).examples(root, None, TASK.parse_options(options))


def names(pairs):
    return [pair.source.name for pair in pairs.pairs]


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_metres_and_holes(tmp_path, layout, listed):
    root = tmp_path / "v1.0 data"
    lines = [write_pair(root, layout, index) for index in range(3)]
    (root / "._litter_rgb.png").write_bytes(b"")
    if listed:
        text = "".join(("\t" if layout == "plain" else " ").join(line) + "\r\n" for line in lines[:2])
        (root / f"{layout}_train.txt").write_bytes((text + "\r\n").encode("utf-8-sig"))

    pairs = dataset(root)

    sample = pairs.sample(Draw(0, 0))
    assert len(pairs.pairs) == (2 if listed else 3)
    assert sample["input"].shape == (3, 64, 128)
    assert not sample["target"][0, 0].any()
    np.testing.assert_allclose(sample["target"][0, 1:], METRES[1:], atol=0.02 if layout == "panosuncg" else 1e-3)


def test_lists_keep_the_parts_apart(tmp_path):
    for index, part in enumerate(("train", "val", "test")):
        (tmp_path / f"matterport3d_{part}.txt").write_text(" ".join(write_pair(tmp_path, "matterport3d", index)))

    training, validation = dataset(tmp_path).split(0.05)

    assert [names(training), names(validation)] == [[f"17DRP/pano_skybox_color/{index}ab"] for index in (0, 1)]
    assert [example.name[-3:] for example in scored(tmp_path)] == ["2ab"]
    assert [example.name[-3:] for example in scored(tmp_path, list_file="matterport3d_val.txt")] == ["1ab"]
    assert names(dataset(tmp_path / "matterport3d_val.txt")) == names(validation)
    (tmp_path / "matterport3d_train.txt").unlink()
    with pytest.raises(PixmendError, match="no train list"):
        dataset(tmp_path)


def test_stanford_never_trains_on_area_5_or_on_perspective_views(tmp_path):
    for area in ("area_1/pano", "area_5a/pano", "area_1/data"):
        write_pair(tmp_path, (f"{area}/rgb/c_domain_rgb.png", f"{area}/depth/c_domain_depth.png", 512, 0), 0)

    assert names(dataset(tmp_path)) == ["area_1/pano/rgb/c_domain_rgb"]
    assert [example.name for example in scored(tmp_path)] == ["area_5a/pano/rgb/c_domain_rgb"]


def test_pano3d_lists_houses_in_yaml(tmp_path):
    for index in range(2):
        write_pair(tmp_path, "pano3d", index)
    (tmp_path / "M3D_v1_test.yaml").write_text("1e5:\n- 1_spherical_1_emission_center_0.png\n")

    [example] = scored(tmp_path)

    assert example.name == "1e5/1_spherical_1_emission_center_0"
    np.testing.assert_allclose(example.truth.first.pixels[1:, :, 0], METRES[1:])


def test_3d60_opens_angle_0_and_rolls_by_the_listed_angle(tmp_path):
    line = " ".join(write_pair(tmp_path, "3d60", 0)).replace("Down_0.0", "Down_90.0")
    (tmp_path / "train.txt").write_text(line)

    rolled = dataset(tmp_path, augment=STILL | {"roll": 1})
    shifts = [rolled.sample(Draw(0, position))["target"][0, 1].argmin() for position in range(40)]

    np.testing.assert_allclose(dataset(tmp_path).sample(Draw(0, 0))["target"][0, 1], np.roll(METRES[1], 32))
    assert 32 <= min(shifts) < max(shifts) < 64


def test_a_plain_folder_needs_a_plausible_unit(tmp_path):
    write_pair(tmp_path, ("a_rgb.png", "a_depth.png", 1000, 0), 0)

    with pytest.raises(PixmendError, match=r"a_depth\.png records no unit"):
        dataset(tmp_path)
    with pytest.raises(PixmendError, match=r"median depth of 2\d(\.\d+)? m"):
        dataset(tmp_path, units_per_metre=100)
    with pytest.raises(PixmendError, match=r"median depth of 0\.2"):
        dataset(tmp_path, units_per_metre=10_000)
    np.testing.assert_allclose(dataset(tmp_path, units_per_metre=1000).pairs[0].median, 2.5, atol=0.05)
    assert np.median(scored(tmp_path, "median")[0].truth.first.pixels) == pytest.approx(2, abs=0.05)


def test_one_file_in_another_unit_is_named(tmp_path):
    for index in range(3):
        write_pair(tmp_path, "plain", index, METRES * (1000 if index == 1 else 1))

    with pytest.raises(PixmendError, match=r"1_depth\.npy has a median"):
        dataset(tmp_path)


def test_every_unusable_file_is_named_at_once(tmp_path):
    for index in range(4):
        write_pair(tmp_path, "plain", index, METRES[:, :100] if index == 2 else METRES)
    (tmp_path / "a room/0_depth.npy").unlink()
    (tmp_path / "a room/1_depth.npy").write_bytes(b"\x93NUMPY")

    with pytest.raises(PixmendError, match=r"(?s)0_RGB.*no partner.*1_depth.*truncated.*2_depth.*100x64"):
        dataset(tmp_path)


def test_empty_maps_are_left_out_and_far_depth_is_missing(tmp_path, caplog):
    write_pair(tmp_path, "plain", 0, METRES * 0)
    with pytest.raises(PixmendError, match="no valid depth"):
        dataset(tmp_path)
    write_pair(tmp_path, "plain", 1, np.where(METRES > 3, 12, METRES))

    pairs = dataset(tmp_path)

    assert names(pairs) == ["a room/1"]
    assert "0_depth.npy" in caplog.text
    np.testing.assert_array_equal(pairs.sample(Draw(0, 0))["target"][0, 1] > 0, METRES[1] <= 3)


def test_the_ramp_sets_each_steps_height(tmp_path):
    write_pair(tmp_path, "plain", 0)
    pairs = dataset(tmp_path, ramp=[96, 64])  # 100 steps of 8

    assert [pairs.sample(Draw(0, at))["target"].shape[1] for at in (0, 399, 400, 799)] == [96, 96, 64, 64]


def test_a_photo_is_not_taken_for_a_list(tmp_path):
    picture, _ = write_pair(tmp_path, "plain", 0)

    with pytest.raises(PixmendError, match="is one picture"):
        scored(tmp_path / picture)
