"""The renderer, against scenes whose depth is known in closed form."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pixmend.media.depth import DEPTH
from pixmend.ops.sphere import directions, look_up, pixel_positions, rotation
from pixmend.tasks.depth.augment import augment, deform
from pixmend.tasks.depth.config import Augment
from pixmend.tasks.depth.predictors.refine import floor_distance
from pixmend.tasks.depth.rooms import Rooms, casting, render
from pixmend.tasks.depth.rooms.decor import Decor
from pixmend.tasks.depth.rooms.fittings import Style, build_wall
from pixmend.tasks.depth.rooms.flats import draw_scene
from pixmend.tasks.depth.rooms.plans import Cell
from pixmend.tasks.depth.rooms.scene import BALL, BOX, CYLINDER, Material, Place, Scene
from pixmend.tasks.depth.rooms.textures import texture_sheet
from support import cli, photo

GREY = Material((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
LOW, HIGH = np.array([-1, -2.5, -1.5]), np.array([3, 2, 1.2])
RAYS = directions((48, 96)).astype(float)


def box_depth(rays, low=LOW, high=HIGH):
    return (np.where(rays > 0, high, low) / rays).min(axis=-1)


def box_room():
    scene = Scene((0, 0, 0))
    for axis in range(3):
        for slab in ((LOW[axis] - 1, LOW[axis]), (HIGH[axis], HIGH[axis] + 1)):
            Place(scene).add(*(slab if other == axis else (-5, 5) for other in range(3)), GREY)
    Place(scene).lamp(1, 0, 0.5, 1)
    return scene


def cast(scene, turn=None):
    return casting.cast(scene.solids().seen_from(np.array(scene.eye), np.eye(3) if turn is None else turn), 48)[0]


@given(st.floats(-4, 4), st.floats(-0.5, 0.5), st.floats(-0.5, 0.5))
def test_a_box_room_from_a_turned_and_tilted_camera(yaw, pitch, roll):
    turn = rotation(yaw, pitch, roll)

    np.testing.assert_allclose(cast(box_room(), turn), box_depth(RAYS @ turn), rtol=1e-4)


@pytest.mark.parametrize("centre", [(2, 1, 0.3), (-2, 0.1, 0), (0.1, 0.1, -1.5)], ids=["ahead", "seam", "pole"])
def test_a_ball(centre):
    scene = Scene((0, 0, 0))
    Place(scene, *centre).post(0, 0, 0.7, (-0.7, 0.7), GREY, BALL)
    along = RAYS @ centre
    spare = 0.7**2 - (np.dot(centre, centre) - along**2)

    expected = np.where((spare > 0) & (along > 0), along - np.sqrt(np.abs(spare)), np.inf)

    np.testing.assert_allclose(cast(scene), expected, rtol=1e-3)


def test_a_round_table_below_the_camera_and_a_leaning_board():
    table, board = Scene((0, 0, 0)), Scene((0, 0, 0))
    Place(table).post(0, 0, 1.3, (-1.5, -1), GREY, CYLINDER)
    Place(board, y=-2).add((-99, 99), (-1e-3, 1e-3), (-99, 99), GREY, BOX, lean=0.3)
    drop, facing = -RAYS[..., 2], -RAYS @ [0, np.cos(0.3), np.sin(0.3)]

    np.testing.assert_allclose(cast(table), np.where(drop > 1 / np.hypot(1, 1.3), 1 / drop, np.inf), rtol=1e-4)
    np.testing.assert_allclose(cast(board)[facing > 0.1], 2 * np.cos(0.3) / facing[facing > 0.1], rtol=1e-3)


def test_a_doorway_lets_through_exactly_its_own_rays():
    class Bare(Decor):
        def chance(self, share):
            return False

    scene, cell = Scene((2, 2, 1.5)), Cell((0, 4), (0, 5))
    cell.cut(1, "arch", (2.5, 3.5), (0, 2))
    build_wall(scene, Bare(0), cell, 1, Style(*[GREY] * 5, height=2.6, thickness=0.1, bands=[]))
    ahead = RAYS[RAYS[..., 0] > 0.75]
    front, back = (scene.eye + ahead * (x / ahead[:, :1]) for x in (1.9, 2.001))
    inside = [(p[:, 1] > 2.501) & (p[:, 1] < 3.499) & (p[:, 2] < 2) for p in (front, back)]

    depth, above_floor = cast(scene)[RAYS[..., 0] > 0.75], back[:, 2] > 0

    np.testing.assert_array_equal(np.isinf(depth)[above_floor], (inside[0] & inside[1])[above_floor])
    np.testing.assert_allclose(depth[~inside[0] & above_floor], 1.9 / ahead[~inside[0] & above_floor, 0], rtol=1e-4)


@settings(max_examples=4)
@given(st.integers(0, 999))
def test_pixel_boxes_lose_no_ray(seed):
    scene = draw_scene(Decor(seed))
    turn = rotation(seed, 0.05, -0.03)
    fast = cast(scene, turn)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(casting, "_pixel_boxes", lambda solids, _: np.tile([0, 48, 0, 96], (len(solids.halves), 1)))
        np.testing.assert_allclose(fast, cast(scene, turn), rtol=1e-3)


def test_a_rendered_picture_lines_up_with_its_depth():
    scene = box_room()
    Place(scene).post(2, 1, 0.4, (-0.4, 0.4), Material((1, 0, 0), (1, 0, 0)), BALL)

    picture, depth = render(scene, np.eye(3), Decor(0), texture_sheet(np.random.default_rng(0), [photo(32, 32)]), 48)

    walls = np.isclose(depth[..., 0], box_depth(RAYS), rtol=0.03)
    assert np.median(np.abs(depth[..., 0] / box_depth(RAYS) - 1)) < 1e-3
    assert walls[:, 48:].mean() > 0.995  # +y is to the left
    red = picture[..., 0] > 1.5 * picture[..., 1]
    assert (red & ~walls).sum() > 0.7 * (red | ~walls).sum()


def test_rooms_are_seeded_closed_and_varied():
    rooms = Rooms(seed=3, height=32)
    drawn = [rooms[index] for index in range(24)]

    for again, first in zip(Rooms(seed=3, height=32)[5], drawn[5], strict=True):
        np.testing.assert_array_equal(again, first)
    assert not np.array_equal(Rooms(seed=4, height=32)[5][1], drawn[5][1])
    assert all(depth.min() > 0.29 and depth.max() < 40 and picture.std() > 10 for picture, depth in drawn)
    assert np.std([np.log(depth[16].mean()) for _, depth in drawn]) > 0.15


def test_the_floor_is_found_in_furnished_rooms():
    for seed in range(20):
        scene = draw_scene(Decor(seed))

        assert floor_distance(cast(scene)) == pytest.approx(scene.eye[2], abs=0.02)


def test_the_command_continues_and_replaces_nothing(tmp_path):
    (tmp_path / "photos").mkdir()
    Image.fromarray(photo(3, 5)).save(tmp_path / "photos/tiny.PNG")
    words = "rooms", "-o", tmp_path / "rooms", "--height", 32, "--photos", tmp_path / "photos", "--count"
    assert cli(*words, 1).code == 0
    (tmp_path / "rooms/0-000000_rgb.jpg").write_bytes(b"mine")

    assert cli(*words, 2).code == 0

    assert (tmp_path / "rooms/0-000000_rgb.jpg").read_bytes() == b"mine"
    expected = Rooms(0, 32, [tmp_path / "photos/tiny.PNG"])[1][1]
    np.testing.assert_allclose(DEPTH.read(tmp_path / "rooms/0-000001_depth.png").pixels, expected, atol=6e-4)
    assert "between 16 and" in cli("rooms", "-o", tmp_path, "--height", 10**6).err


def test_directions_find_their_own_pixels():
    x, y = pixel_positions(RAYS.transpose(2, 0, 1) * 3, 48)

    np.testing.assert_allclose([y, x], np.indices((48, 96)), atol=1e-4)
    across = look_up(np.float32([[1, 2, 3, 5]] * 2), np.float32([[-0.5, 3.5]]), np.float32([[0, 0]]), "linear")
    np.testing.assert_allclose(across, [[3, 3]])


def test_a_stretched_room_has_the_stretched_rooms_depth():
    stretch, turn = np.array([1.3, 0.8, 1]), rotation(1, 0.05, 0)

    _, depth = deform(np.zeros((48, 96, 3), np.uint8), box_depth(RAYS).astype(np.float32), turn @ np.diag(stretch))

    error = np.abs(depth / box_depth(RAYS @ turn, LOW * stretch, HIGH * stretch) - 1)
    assert np.median(error) < 0.002
    assert np.mean(error < 0.03) > 0.95


@given(st.integers(0, 999), st.sampled_from([0, 3]))
def test_augmentation_moves_picture_and_depth_together(seed, tilt):
    depth = box_depth(RAYS).astype(np.float32)
    picture = np.repeat(50 * depth[..., None], 3, axis=2).astype(np.uint8)

    picture, depth = augment(picture, depth, None, Augment(jitter=0, tilt=tilt), np.random.default_rng(seed))

    assert np.abs(picture[..., 0] / 50 - depth).mean() < 0.02
