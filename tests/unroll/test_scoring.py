import json

import numpy as np
import pytest
import torch
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio as psnr

import pixmend
from pixmend.media.clip import open_clip
from support import cli, photo, write_photos


class Brighter(torch.nn.Module):
    def forward(self, frames):
        return frames[:, 1, :3] + 0.7 / 255


@pytest.fixture
def scene(tmp_path):
    """Four frames, each of which is `number + 1` levels darker than its truth."""
    folder, frame = tmp_path / "yard", photo(48, 64) // 2
    folder.mkdir()
    for number in range(4):
        Image.fromarray(frame).save(folder / f"{number + 5:03d}_rolling.png")
        Image.fromarray(frame + number + 1).save(folder / f"{number + 5:03d}_global_middle.png")
    return folder


def decibels(*errors):
    return pytest.approx(np.mean(20 * np.log10(255 / np.array(errors))))


@pytest.mark.parametrize(("protocol", "errors"), [("interior", (1, 2)), ("published", (2, 3))])
def test_protocols_choose_their_frames_and_their_rounding(scene, protocol, errors):
    scores = pixmend.evaluate("unroll", scene, Brighter(), protocol=protocol)

    assert list(scores.items) == ["yard/00000006", "yard/00000007"]
    assert scores.mean["psnr"] == decibels(*errors)
    assert scores.baselines["nothing"]["psnr"] == decibels(2, 3)


def test_eval_scores_frames_with_a_truth_and_saves_them_with_a_labelled_video(scene, tmp_path):
    (scene / "006_global_middle.png").unlink()

    outcome = cli("eval", "unroll", "--data", scene, "--readout", 1, "--json", "--save", tmp_path / "out")

    scores = json.loads(outcome.out)
    assert scores["mean"]["psnr"] == scores["baselines"]["nothing"]["psnr"] == decibels(1, 3, 4)
    assert scores["seconds_per_frame"] > 0
    assert len(list((tmp_path / "out/yard").glob("*.png"))) == 9
    frames = [frame.pixels for frame in open_clip(tmp_path / "out/yard/00000005_comparison.mp4")]
    assert np.shape(frames) == (3, 48, 192, 3)
    for panel in np.split(frames[0], 3, axis=1):
        assert psnr(photo(48, 64)[24:] // 2, panel[24:]) > 33
        assert (panel[:20, :, 0] > 140).any(0).sum() > 10  # the pictures stay under 128


def test_metrics_match_the_reference(shared):
    case = np.load(shared / "reference/jcd/case.npz")
    item = tuple(np.moveaxis(case[name], -1, -3) for name in ("frames_bgr", "target_bgr"))

    scores = pixmend.evaluate("unroll", [item], "nothing")

    assert scores.mean == pytest.approx(
        {"psnr": case["metric_psnr"].item(), "ssim": case["metric_ssim"].item()}, abs=1e-5
    )


def test_one_file_is_scored_as_a_folder_that_holds_only_it(tmp_path):
    folder = write_photos(tmp_path, count=1)

    assert pixmend.evaluate("unroll", folder / "0.png").mean == pixmend.evaluate("unroll", folder).mean
