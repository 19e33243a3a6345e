import json

import numpy as np
import pytest
from PIL import Image

import pixmend
from pixmend.contracts import Example
from pixmend.media.clip import ArrayClip
from pixmend.media.frame import Frame
from pixmend.tasks.upscale import TASK
from pixmend.tasks.upscale.augment import shrink
from support import cli

BICUBIC = {
    2: [(33.678, 0.9304), (30.327, 0.8700)],
    3: [(30.404, 0.8690), (27.632, 0.7760)],
    4: [(28.431, 0.8113), (26.090, 0.7049)],
}
MODELS = {
    "spanf": [(31.775, 0.8896), (28.364, 0.7766)],
    "span": [(31.740, 0.8897), (28.401, 0.7768)],
    "craft": [(32.388, 0.8971), (28.829, 0.7865)],
    "dctlsa": [(32.524, 0.8990), (28.817, 0.7874)],
}


def assert_row(means, expected):
    assert means["psnr"] == pytest.approx(expected[0], abs=0.005)
    assert means["ssim"] == pytest.approx(expected[1], abs=0.0002)


def evaluated(shared, *words):
    sets = ["--data", shared / "data/sr/Set5", "--data", shared / "data/sr/Set14"]
    return [json.loads(line) for line in cli("eval", "upscale", *sets, "--json", *words).out.splitlines()]


@pytest.mark.parametrize("scale", [2, 3])
def test_bicubic_rows(shared, scale):
    for row, expected in zip(evaluated(shared, "--model", "bicubic", "--scale", scale), BICUBIC[scale], strict=True):
        assert_row(row["mean"], expected)


@pytest.mark.parametrize("name", MODELS)
def test_model_rows_with_bicubic_beside_them(shared, name):
    rows = evaluated(shared, "--model", shared / f"data/sr/checkpoints/{name}_x4.safetensors")

    for row, expected, bicubic in zip(rows, MODELS[name], BICUBIC[4], strict=True):
        assert_row(row["mean"], expected)
        assert_row(row["baselines"]["bicubic"], bicubic)
        assert row["protocol"] == "luma"


def test_the_built_in_model_reaches_its_target(shared):
    assert pixmend.evaluate("upscale", shared / "data/sr/Set5").mean["psnr"] >= 31.3
    assert pixmend.evaluate("upscale", shared / "data/sr/Set14").mean["psnr"] >= 28.0


def test_the_protocol_matches_the_reference(shared):
    case = np.load(shared / "reference/srconvnet_x4/case.npz")

    for index in range(2):
        small, result, sharp = (case[key][index].transpose(1, 2, 0) for key in ("lr", "sr", "hr"))
        example = Example("", ArrayClip([small]), ArrayClip([sharp]))
        [item] = TASK.protocol("luma").score(example, [Frame(result / 255)])
        assert item.scores == pytest.approx({"psnr": case["psnr_y"][index], "ssim": case["ssim_y"][index]}, abs=1e-4)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_our_inputs_are_matlabs_bit_for_bit(shared, scale):
    paths = sorted((shared / "data/sr/Set5/HR").iterdir())

    assert len(paths) == 5
    for path in paths:
        matlab = Image.open(shared / f"data/sr/Set5/LR_bicubic/X{scale}/{path.stem}x{scale}.png")
        np.testing.assert_array_equal(shrink(np.asarray(Image.open(path)), scale), matlab)
