"""Layouts of recorded pairs, and the samples cut from them."""

import pickle
from collections import OrderedDict

import numpy as np
import pytest
from PIL import Image

import pixmend
from pixmend.contracts import Draw
from pixmend.errors import PixmendError
from pixmend.tasks.unroll import TASK
from pixmend.tasks.unroll.config import DataConfig
from pixmend.tasks.unroll.data import open_data

SIZE = 21, 28
CONFIG = DataConfig(patch=8, lmdb_size=SIZE)


def coded(number, truth=False):
    """Red tells the frame, green the row and blue the column."""
    return np.dstack([np.full(SIZE, number + 100 * truth), *np.indices(SIZE)]).astype(np.uint8)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, "PNG")


def write_rscd(root, numbers=range(8, 12), split="train"):
    for name in ("b", "a"):
        for number in numbers:
            for truth, kind in enumerate(("rolling", "global")):
                save(root / split / kind / name / f"{number}.png", coded(number, truth))
    return root


def write_fastec(root, numbers=range(8, 12), split="train"):
    for name in ("b", "a"):
        for number in numbers:
            save(root / split / name / f"{number:03d}_rolling.PNG", coded(number))
            save(root / split / name / f"{number:03d}_global_middle.png", coded(number, True))
            save(root / split / name / f"{number:03d}_global_first.png", coded(50))
    return root


def write_lmdb(root, numbers=range(8, 12), split="train", name="rscd"):
    lmdb = pytest.importorskip("lmdb")
    folder = root / f"{name}_lmdb"
    folder.mkdir(exist_ok=True)
    for truth, suffix in enumerate(("", "_gt")):
        with lmdb.open(str(folder / f"{name}_{split}{suffix}")) as database, database.begin(write=True) as writer:
            for sequence in range(2):
                for frame, number in enumerate(numbers):
                    writer.put(b"%03d_%08d" % (sequence, frame), coded(number, truth)[..., ::-1].tobytes())
    index = {i: {"seq": seq, "length": len(numbers)} for i, seq in enumerate("ab")}
    (folder / f"{name}_info_{split}.pkl").write_bytes(pickle.dumps(index | {"num": 2, "length": 2 * len(numbers)}))
    return root


def opened(root, config=CONFIG):
    return open_data(root, ["train"], config)


def reds(clip):
    return [frame.pixels[0, 0, 0] for frame in clip]


@pytest.mark.parametrize("write", [write_rscd, write_fastec, write_lmdb])
def test_each_layout_gives_its_split_in_order(write, tmp_path):
    write(write(tmp_path), range(3), "test")

    examples = opened(tmp_path).examples()

    assert [example.name for example in examples] == ["a", "b"]
    assert (reds(examples[1].clip), reds(examples[1].truth)) == ([8, 9, 10, 11], [108, 109, 110, 111])
    np.testing.assert_array_equal(examples[0].clip.first.pixels, coded(8))
    assert len(pixmend.evaluate("unroll", tmp_path, "nothing", lmdb_size="28x21").items) == 6


@pytest.mark.parametrize("write", [write_rscd, write_lmdb])
def test_samples_keep_rows_times_and_frame_order_in_step_under_flips(write, tmp_path):
    dataset = pickle.loads(pickle.dumps(opened(write(tmp_path), CONFIG.model_copy(update={"readout": 0.5}))))
    seen = set()
    for position in range(40):
        sample = dataset.sample(Draw(0, position))
        frames, target = sample["input"].astype(int), sample["target"].astype(int)
        rows, cols, centre = target[1, :, 0], target[2, 0], target[0, 0, 0] - 100
        down = rows[1] - rows[0]

        assert list(frames[:, 0, 0, 0]) == [centre - down, centre, centre + down]
        np.testing.assert_array_equal(frames[:, 1:], [target[1:]] * 3)
        np.testing.assert_allclose(sample["times"], down * 0.5 * (rows / 20 - 0.5), atol=1e-6)
        seen.add((centre, down, cols[1] - cols[0]))
    assert len(seen) == 8


def test_no_window_spans_a_gap_in_the_numbers(tmp_path):
    dataset = opened(write_fastec(tmp_path, [1, 2, 3, 7, 8, 9, 20]))

    assert [reds(example.clip) for example in dataset.examples()[:3]] == [[1, 2, 3], [7, 8, 9], [20]]
    assert {dataset.sample(Draw(0, position))["target"][0, 0, 0] for position in range(20)} == {102, 108}
    assert [{example.name for example in part.examples()} for part in dataset.split(0.1)] in (
        [{"a"}, {"b"}],
        [{"b"}, {"a"}],
    )


def test_the_readout_comes_from_the_nearest_note(tmp_path):
    write_fastec(tmp_path)
    assert not opened(tmp_path).knows_readout
    (tmp_path / "readout.txt").write_text("1")
    (tmp_path / "train/b/readout.txt").write_bytes(b"\xef\xbb\xbf0.45\r\n")

    assert [example.options for example in opened(tmp_path).examples()] == [{"readout": 1}, {"readout": 0.45}]


def test_an_index_that_names_any_global_is_refused(tmp_path):
    (write_lmdb(tmp_path) / "rscd_lmdb/rscd_info_train.pkl").write_bytes(pickle.dumps(OrderedDict(num=0)))

    with pytest.raises(PixmendError, match=r"carries code \(collections.OrderedDict\)"):
        opened(tmp_path)


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    ("write", "spoil", "message"),
    [
        (write_rscd, lambda root: (root / "train/rolling/a/9.png").unlink(), "9.png has no rolling-shutter frame"),
        (write_rscd, lambda root: save(root / "train/global/a/9.png", coded(0)[:9]), "9.png is 28x9"),
        (write_rscd, lambda root: save(root / "train/global/a/09.png", coded(0)), "same frame number"),
        (write_rscd, lambda root: halve(root / "train/global/a/9.png"), "9.png is truncated"),
        (write_rscd, lambda root: (root / "train").rename(root / "test"), "no train split"),
        (write_fastec, lambda root: [path.unlink() for path in root.rglob("*middle*")], "no truth"),
        (write_fastec, lambda root: (root / "readout.txt").write_text("15 ms"), "between 0 and 1"),
        (write_lmdb, lambda root: halve(root / "rscd_lmdb/rscd_train/data.mdb"), "truncated"),
        (write_lmdb, lambda root: halve(root / "rscd_lmdb/rscd_info_train.pkl"), "damaged"),
    ],
)
def test_faults_in_the_data_are_named(write, spoil, message, tmp_path):
    spoil(write(tmp_path))

    with pytest.raises(PixmendError, match=message):
        opened(tmp_path)


def test_an_lmdb_set_of_another_size_says_how_to_give_it(tmp_path):
    with pytest.raises(PixmendError, match=r"not 640x480.*lmdb_size"):
        opened(write_lmdb(tmp_path), DataConfig())


def test_the_published_recipe_trains_from_lmdb_in_loader_processes(tmp_path):
    write_lmdb(tmp_path, name="fastec_rs")
    small = {"model.width": 8, "model.blocks": 1, "data.patch": 16, "data.lmdb_size": SIZE, "losses.perceptual": 0}

    run = pixmend.train("unroll/jcd", tmp_path, tmp_path / "run", overrides=small, steps=2, batch_size=2, workers=1)

    assert np.isfinite(run.scores["held-out"]["loss"])
    assert pixmend.load(run.model).network(None).architecture["readout"] is True


def test_simulated_samples_depend_on_the_draw_alone(photos):
    dataset = opened(photos, DataConfig(patch=16, simulate={"size": (33, 48), "readout": (0.5, 0.5)}))

    first, other, again = (dataset.sample(Draw(1, position)) for position in (4, 5, 4))

    assert (first["input"].shape, first["target"].shape) == ((3, 3, 16, 16), (3, 16, 16))
    np.testing.assert_array_equal(first["input"], again["input"])
    assert (first["input"] != other["input"]).any()
    np.testing.assert_allclose(np.diff(first["times"]), 0.5 / 32, rtol=1e-4)


def test_the_demos_clip_and_stills_train_together(tmp_path):
    demo = TASK.demo(tmp_path)
    demo.sample.rename(demo.val / "CLIP.MP4")

    kept, held = opened(demo.val, DataConfig(patch=16)).split(0.5)

    assert sorted(example.name for part in (kept, held) for example in part.examples()) == [
        "CLIP.MP4-0",
        "astronaut.webp",
    ]
    for part in (kept, held):
        assert pickle.loads(pickle.dumps(part)).sample(Draw(0, 0))["input"].std() > 0
