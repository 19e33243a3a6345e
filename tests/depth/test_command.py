"""`pixmend depth`, its files, and the built-in model."""

import subprocess
import sys

import numpy as np
import OpenEXR
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import pixmend
from pixmend.api.models import open_model
from pixmend.errors import PixmendError
from pixmend.media.depth import DEPTH
from pixmend.media.frame import Frame
from pixmend.tasks.depth import TASK
from pixmend.tasks.depth.networks.roomnet import RoomNet
from pixmend.tasks.depth.predictors.refine import follow_edges
from pixmend.tasks.depth.rooms import Rooms
from support import cli, photo


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    path = tmp_path_factory.mktemp("depth") / "room.png"
    Image.fromarray(Rooms(seed=9, height=256)[1][0]).save(path)
    return path


@pytest.fixture(scope="module")
def estimate():
    return pixmend.load(task="depth")


def read_ply(path):
    header, body = path.read_bytes().split(b"end_header\n")
    lines = [line.split() for line in header.decode().splitlines()]
    assert lines[:2] == [["ply"], ["format", "binary_little_endian", "1.0"]]
    points = np.frombuffer(body, [(w[2], {"float": "<f4", "uchar": "u1"}[w[1]]) for w in lines if w[0] == "property"])
    assert ["element", "vertex", str(len(points))] in lines
    return points


def test_all_formats_hold_the_same_metres(room, estimate, tmp_path):
    for suffix in ("exr", "NPY", "png", "ply"):
        estimate(room, tmp_path / f"depth.{suffix}")

    metres, png, points = (
        np.load(tmp_path / "depth.NPY"),
        Image.open(tmp_path / "depth.png"),
        read_ply(tmp_path / "depth.ply"),
    )
    assert (metres.shape, metres.dtype) == ((256, 512), np.float32)
    np.testing.assert_array_equal(OpenEXR.File(str(tmp_path / "depth.exr")).channels()["Y"].pixels, metres)
    assert (png.mode, png.text) == ("I;16", {"units_per_metre": "1000"})
    np.testing.assert_allclose(np.asarray(png) / 1000, metres, atol=6e-4)
    np.testing.assert_allclose(np.linalg.norm([points[axis] for axis in "xyz"], axis=0), metres.ravel(), rtol=1e-5)
    colours = np.stack([points[channel] for channel in ("red", "green", "blue")], axis=1)
    np.testing.assert_array_equal(colours, np.asarray(Image.open(room)).reshape(-1, 3))


def test_a_cloud_stands_upright_unmirrored_and_without_its_holes(tmp_path):
    depth = np.zeros((64, 128, 1), np.float32)
    depth[0, 0], depth[32, 64], depth[32, 96], depth[40, 3] = 1, 2, 3, np.nan  # overhead, ahead, to the right

    DEPTH.write(Frame(depth), tmp_path / "cloud.ply")

    points = read_ply(tmp_path / "cloud.ply")[["x", "y", "z"]].tolist()
    np.testing.assert_allclose(points, [(0, 0, 1), (2, 0, 0), (0, -3, 0)], atol=0.1)


@given(st.floats(0.5, 1e6), st.sampled_from([None, 512, 4000]))
def test_png_never_wraps_around(tmp_path_factory, furthest, unit):
    path, metres = tmp_path_factory.getbasetemp() / "far.png", np.float32([[[0], [1e-6], [furthest / 3], [furthest]]])

    DEPTH.write(Frame(metres, notes={"units_per_metre": unit}), path)

    read = DEPTH.read(path).pixels
    np.testing.assert_allclose(read, metres, atol=max(2e-3, furthest / 6000))
    np.testing.assert_array_equal(read > 0, metres > 0)


def test_previews_show_near_in_red_and_survive_holes():
    near, far, *holes = DEPTH.preview(np.float32([[[1], [5], [0], [np.nan], [np.inf]]]))[0]

    assert near.argmax() == 0
    assert far.argmax() == 2
    assert not np.any(holes)
    assert not DEPTH.preview(np.zeros((2, 4, 1), np.float32)).any()


def test_camera_height_puts_the_floor_there_and_a_preview_comes_too(room, tmp_path):
    outcome = cli("depth", room, "-o", tmp_path / "room.ply", "--camera-height", 0.8, "--preview")

    assert outcome.code == 0
    heights = read_ply(tmp_path / "room.ply")["z"].reshape(256, 512)
    assert np.median(heights[-50:]) == pytest.approx(-0.8, abs=0.02)
    assert Image.open(tmp_path / "room.preview.png").size == (512, 256)
    assert "in metres" in cli("depth", room, "-o", tmp_path / "x.exr", "--camera-height", 160).err


def test_a_picture_that_is_no_panorama_is_refused(tmp_path):
    Image.fromarray(photo(90, 120)).save(tmp_path / "snap.jpg")

    outcome = cli("depth", tmp_path / "snap.jpg", "-o", tmp_path / "snap.exr")

    assert outcome.code == 1
    assert "snap.jpg is 120x90" in outcome.err
    assert "twice as wide" in outcome.err
    assert not (tmp_path / "snap.exr").exists()


def test_a_panorama_that_says_it_is_cropped_is_refused(estimate, tmp_path):
    def save(name, full_width):
        fields = {"FullPanoWidthPixels": full_width, "CroppedAreaImageWidthPixels": 128}
        xmp = " ".join(f'GPano:{key}="{value}"' for key, value in fields.items())
        Image.fromarray(photo(64, 128)).save(tmp_path / name, xmp=f"<rdf:Description {xmp}/>".encode())
        return tmp_path / name

    estimate(save("whole.jpg", 128), tmp_path / "whole.npy")
    with pytest.raises(PixmendError, match=r"half\.jpg covers only 180°"):
        estimate(save("half.jpg", 256), tmp_path / "half.npy")


def test_deep_grey_transparent_and_tiny_pictures(room, estimate):
    rgb = np.asarray(Image.open(room))
    plain = estimate(rgb)

    np.testing.assert_allclose(estimate(rgb.astype(np.uint16) * 257), plain, rtol=1e-5)
    np.testing.assert_allclose(estimate(np.dstack([rgb, np.full((256, 512), 255, np.uint8)])), plain, rtol=1e-5)
    assert np.median(np.abs(estimate(np.asarray(Image.open(room).convert("L"))) / plain - 1)) < 0.1
    assert (estimate(rgb[:1, :2]) > 0).all()


def test_there_is_no_seam(room, estimate):
    rgb = np.asarray(Image.open(room))

    turned = estimate(np.roll(rgb, 256, axis=1))

    np.testing.assert_allclose(np.roll(turned, -256, axis=1), estimate(rgb), rtol=2e-3)


def test_roomnet_turns_with_its_input_and_uses_all_its_weights():
    torch.manual_seed(0)
    network, picture = RoomNet("test_convnext", 32), torch.rand(1, 3, 64, 128)
    torch.nn.init.normal_(network.head.weight)

    depth = network(picture)
    depth.log().square().mean().backward()

    torch.testing.assert_close(network(picture.roll(32, -1)), depth.roll(32, -1), rtol=1e-4, atol=0)
    assert [name for name, weight in network.named_parameters() if not weight.grad.any()] == []


def test_edges_follow_the_picture_and_flat_depth_ignores_it():
    picture, truth = np.full((256, 512, 3), 200, np.uint8), np.full((256, 512), 4, np.float32)
    picture[70:150, :102], truth[70:150, :102] = 60, 2  # one edge lies on the seam
    coarse = truth.reshape(64, 4, 128, 4).mean(axis=(1, 3))
    slope = np.tile(np.exp(np.linspace(0, 1, 64, dtype=np.float32))[:, None], (1, 128))

    np.testing.assert_allclose(follow_edges(coarse, picture), truth, rtol=0.1)
    assert np.ptp(follow_edges(slope, photo(256, 512))[16:-16], axis=1).max() < 1e-4


def test_the_built_in_model_is_small_and_says_that_it_is_for_interiors():
    [path] = TASK.bundled("weights", ".safetensors").values()

    assert path.stat().st_size <= 8_000_000
    assert "interiors" in open_model("depth/indoor").card["summary"]
    assert "interiors" in cli("depth", "--help").out


def test_a_cached_graph_needs_no_pytorch(room, estimate, tmp_path):
    estimate(room)
    code = "import sys, pixmend; pixmend.load(task='depth')(*sys.argv[1:]); sys.exit('torch' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code, room, tmp_path / "depth.exr"]).returncode == 0


def test_a_unit_that_the_format_ignores_is_remarked_on(tmp_path, caplog):
    DEPTH.write(Frame(np.ones((2, 4, 1), np.float32), notes={"units_per_metre": 4000}), tmp_path / "a.npy")

    assert "only to a .png" in caplog.text
    assert (np.load(tmp_path / "a.npy") == 1).all()
