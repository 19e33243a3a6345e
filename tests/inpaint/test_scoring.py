import numpy as np
import pytest
from skimage.metrics import structural_similarity

import pixmend
from contract.cases.inpaint import pan, write_frames
from pixmend.errors import PixmendError
from pixmend.evaluation.scoring import baseline_method, mean_scores, score_items
from pixmend.media.frame import Frame
from pixmend.tasks.inpaint.options import InpaintOptions
from pixmend.tasks.inpaint.scoring import FrameBenchmark


def test_telea_scores_as_published(shared):
    video, protocol = shared / "data/video", FrameBenchmark()
    examples = protocol.examples(video / "davis", None, InpaintOptions(mask=video / "eval_masks/moving"))

    items = list(score_items(protocol, examples, baseline_method(protocol, "telea")))

    mean = mean_scores(item.scores for item in items)
    assert [round(item.scores["hole_psnr"], 2) for item in items] == [15.09, 18.68, 13.73, 19.50]
    assert [round(mean[name], 2) for name in ("psnr", "hole_psnr", "warp")] == [28.16, 16.75, 14.81]
    assert (round(mean["ssim"], 4), round(mean["hole_ssim"], 3)) == (0.9550, 0.429)


def test_scores_of_a_known_error_with_the_data_sets_own_masks(tmp_path):
    frames, hole = pan(2, speed=0) // 2 + 30, np.zeros((48, 80), bool)
    hole[12:36, 20:60] = True
    write_frames(tmp_path / "JPEGImages/480p/clip", frames)
    write_frames(tmp_path / "rectMask_96/clip", [hole, hole])
    protocol = FrameBenchmark()
    [example] = protocol.examples(tmp_path, None, InpaintOptions())
    results = [frames[0] - 10 * hole[..., None].astype(np.uint8), frames[1] + 10 * hole[..., None].astype(np.uint8)]

    [item] = protocol.score(example, map(Frame, results))

    assert not example.clip.first.pixels[hole].any()
    gaussian = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    expected = {"hole_l1": 10, "hole_l2": 100, "l1": 2.5, "l2": 25, "hole_psnr": 20 * np.log10(25.5)}
    expected["warp"] = 1000 * (20 / 255) ** 2
    expected["ssim"] = np.mean([structural_similarity(r, f, **gaussian) for r, f in zip(results, frames, strict=True)])
    assert {name: item.scores[name] for name in expected} == pytest.approx(expected, rel=1e-3)


def test_too_few_masks_are_refused(tmp_path):
    write_frames(tmp_path / "clip", pan(3))

    with pytest.raises(PixmendError, match="2 masks, but 3 frames"):
        pixmend.evaluate("inpaint", tmp_path, mask=np.ones((2, 48, 80)))
