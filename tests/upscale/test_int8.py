"""Int8 is a default only where its loss is known to be small."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from skimage import data
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio

import pixmend
from pixmend.modelfile.native import write_model
from pixmend.tasks.upscale.augment import shrink
from pixmend.tasks.upscale.networks import build, our_architecture
from support import photo


def screenshot():
    canvas = Image.new("RGB", (240, 240), "white")
    ImageDraw.Draw(canvas).multiline_text((5, 5), "Sphinx of\nblack quartz,\njudge my vow", "black", font_size=36)
    return np.asarray(canvas)


def pictures():
    """None of these was trained or calibrated on."""
    motorcycle = data.stereo_motorcycle()[0][100:340, 200:440]
    return {
        "plain": motorcycle,
        "dark": motorcycle // 6,
        "saturated": (4.0 * motorcycle - 3 * motorcycle.mean(2, keepdims=True)).clip(0, 255).astype(np.uint8),
        "smooth": data.retina()[500:740, 500:740],
        "text": screenshot(),
    }


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_built_in_models_lose_little_to_int8(scale):
    mend, losses = pixmend.load(f"upscale/x{scale}", device="cpu"), {}

    for name, sharp in pictures().items():
        quick, exact = (mend(shrink(sharp, scale), int8=int8) for int8 in (None, False))
        truth, *results = (rgb2ycbcr(picture)[..., 0] for picture in (sharp, exact, quick))
        losses[name] = np.subtract(*(peak_signal_noise_ratio(truth, result, data_range=255) for result in results))

    assert any(losses.values()), "int8 was not used"
    assert max(losses.values()) <= 0.05, losses


def other_model(folder, gain):
    torch.manual_seed(0)
    network = build(architecture := our_architecture("spanf-residual", 2, 3, 16, 1), {})
    torch.nn.init.normal_(network.tail.weight, std=gain)
    for weight in network.blocks.parameters():  # or they would add too little for int8 to show
        torch.nn.init.kaiming_normal_(weight)
    write_model(folder / f"{gain}.safetensors", "upscale", architecture, network.state_dict(), {})
    return pixmend.load(folder / f"{gain}.safetensors", device="cpu")


def test_many_pictures_share_one_int8_graph_and_each_is_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("PIXMEND_CACHE", str(tmp_path))
    mend, rng = other_model(tmp_path, 0.05), np.random.default_rng(0)
    faint = [128 + rng.integers(2, size=(40, 40, 3), dtype=np.uint8) for _ in range(4)]
    harsh = 255 * rng.integers(2, size=(40, 40, 3), dtype=np.uint8)

    *quick, guarded = (mend(picture, int8=True) for picture in (*faint, harsh))

    assert len([path for path in (tmp_path / "graphs").iterdir() if not path.suffix]) == 2
    assert 0 < np.abs(quick[-1] - mend(faint[-1], int8=False).astype(int)).mean() < 0.1
    np.testing.assert_array_equal(guarded, mend(harsh, int8=False))


def test_deep_input_and_other_models_stay_in_float32_unless_asked(tmp_path, caplog):
    deep, mend = photo(30, 40).astype(np.uint16) * 257, pixmend.load("upscale/x2", device="cpu")
    np.testing.assert_array_equal(mend(deep, int8=True), mend(deep, int8=False))

    def other(gain):
        mend = other_model(tmp_path, gain)
        return [mend(photo(200, 200), int8=int8).astype(int) for int8 in (False, None, True)]

    exact, default, asked = other(gain=0.02)
    assert np.abs(default - exact).mean() < 0.001 < np.abs(asked - exact).mean() < 1
    exact, _, asked = other(gain=100)
    assert np.abs(asked - exact).mean() < 0.001
    assert "so float32 is used" in caplog.text
