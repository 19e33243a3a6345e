import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pixmend import PixmendError
from pixmend.contracts import Draw
from pixmend.tasks.upscale.augment import damage, shrink
from pixmend.tasks.upscale.config import Damage, DataConfig
from pixmend.tasks.upscale.data import Patches, scoring_pairs, training_pairs
from support import cli, photo, write_photos


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def blocky(small, scale):
    return small.repeat(scale, axis=0).repeat(scale, axis=1)


@pytest.mark.parametrize(
    ("sharp", "small"),
    [
        ("HR/{}.png", "LR/{}.png"),
        ("hr/{}.PNG", "lr/{}.bmp"),
        ("GT/scene/{}.png", "LQ/scene/{}.png"),
        ("HR/{}_HR.png", "LR/{}_LR.png"),
        ("HR/{}.png", "LR_bicubic/X2/{}x2.png"),
        ("DIV2K_train_HR/{}.png", "DIV2K_train_LR_bicubic/X2/{}x2.png"),
        ("DIV2K/DIV2K_train_HR/{}.png", "DIV2K/DIV2K_train_LR_bicubic/X2/{}x2.png"),
    ],
)
def test_paired_layouts_give_aligned_patches(tmp_path, sharp, small):
    for seed, name in enumerate(["0001", "box2", "café 1920x1080"]):
        save(tmp_path / small.format(name), photo(20, 27, seed))
        save(tmp_path / sharp.format(name), blocky(photo(20, 27, seed), 2))
    (tmp_path / sharp).parent.joinpath(".DS_Store").write_bytes(b"litter")
    (tmp_path / sharp).parent.joinpath("._0001.png").write_bytes(b"litter")
    config = DataConfig(patch=17)

    patches = Patches(training_pairs(tmp_path, 2, config), config)

    assert len(patches.files) == 6
    for position in range(40):
        sample = {key: value.transpose(1, 2, 0) for key, value in patches.sample(Draw(0, position)).items()}
        assert sample["input"].shape == (8, 8, 3)
        np.testing.assert_array_equal(sample["target"], blocky(sample["input"], 2))


def test_div2k_trains_on_its_training_part_and_scores_on_the_other(tmp_path):
    for part, count in (("train", 3), ("valid", 2)):
        write_photos(tmp_path / f"DIV2K_{part}_HR", count)

    assert len(training_pairs(tmp_path, 4, DataConfig(patch=32))) == 3
    assert len(scoring_pairs(tmp_path, 4)) == 2


def test_patches_come_in_all_eight_symmetries_unless_augment_is_off(tmp_path):
    save(tmp_path / "only.png", whole := photo(16, 16))

    def targets(augment):
        config = DataConfig(patch=16, augment=augment)
        patches = Patches(training_pairs(tmp_path, 2, config), config)
        return {patches.sample(Draw(0, at))["target"].transpose(1, 2, 0).tobytes() for at in range(100)}

    assert targets(True) == {np.rot90(side, turns).tobytes() for side in (whole, whole[::-1]) for turns in range(4)}
    assert targets(False) == {whole.tobytes()}


def test_every_bad_file_is_named_before_the_first_step(tmp_path):
    data = tmp_path / "data"
    for name in ("good", "cut", "mismatched", "lonely"):
        save(data / f"HR/{name}.png", photo(64, 64))
    for name in ("good", "cut", "orphan"):
        save(data / f"LR/{name}.png", photo(16, 16))
    save(data / "LR/mismatched.png", photo(32, 32))
    save(data / "HR/small.png", photo(8, 8))
    save(data / "LR/small.png", photo(2, 2))
    os.truncate(data / "HR/cut.png", 900)

    outcome = cli("train", "upscale/tiny", "--data", data, "--out", tmp_path / "run")

    assert outcome.code == 1
    for part in ("cut.png is truncated", "lonely.png has no", "orphan.png has no", "small.png is 8x8", "x2 pairs"):
        assert part in outcome.err
    assert "good.png" not in outcome.err
    assert not (tmp_path / "run").exists()


def test_a_folder_of_several_sets_is_not_mistaken_for_bare_photos(tmp_path):
    write_photos(tmp_path / "Set5/HR", 1)
    write_photos(tmp_path / "Set5/LR_bicubic/X4", 1)

    with pytest.raises(PixmendError, match="LR_bicubic looks like the inputs"):
        scoring_pairs(tmp_path, 4)


def test_the_cache_notices_a_file_replaced_by_one_of_the_same_size_and_time(tmp_path):
    save(path := tmp_path / "a.bmp", photo(32, 32, 0))
    scoring_pairs(tmp_path, 2)[0].arrays()
    stat = path.stat()
    save(path, photo(32, 32, 1))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    small, sharp = scoring_pairs(tmp_path, 2)[0].arrays()

    np.testing.assert_array_equal(sharp, photo(32, 32, 1))
    np.testing.assert_array_equal(small, shrink(photo(32, 32, 1), 2))


def test_the_held_out_share_is_fixed_and_never_trained_on(tmp_path):
    config = DataConfig(patch=16, exclude=["1*"])
    patches = Patches(training_pairs(write_photos(tmp_path, 10), 2, config), config)

    kept, held = patches.split(0.25)

    assert len(held.files) == 2
    assert sorted(path.stem for path in [*kept.files, *held.files]) == list("023456789")
    assert Patches(patches.pairs[::-1], config).split(0.25)[1].files == held.files[::-1]


@given(st.integers(0, 10**6), st.sampled_from(["blur", "resample", "noise", "jpeg"]))
def test_each_kind_of_damage_is_mild_repeatable_and_unshifted(seed, kind):
    sharp = photo(96, 96, seed=3)
    clean = shrink(sharp, 4)
    chances = {f"{name}_chance": float(name == kind) for name in ("blur", "resample", "noise", "jpeg")}
    config = Damage(blur=(0.4, 0.6), **chances)

    result, again = (damage(sharp, clean, config, np.random.default_rng(seed)) for _ in range(2))

    np.testing.assert_array_equal(result, again)
    errors = {
        shift: np.abs(np.roll(result, shift, (0, 1)).astype(int) - clean)[1:-1, 1:-1].mean()
        for shift in [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)]
    }
    assert 0 < errors[0, 0] == min(errors.values()) < 12
