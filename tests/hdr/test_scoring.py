import json

import numpy as np
import pytest

import pixmend
from pixmend.errors import PixmendError
from pixmend.metrics import radiance
from pixmend.ops.light import irradiance
from pixmend.ops.sphere import directions
from pixmend.tasks.hdr import TASK
from pixmend.tasks.hdr.scenes.procedural import write_panoramas
from support import cli

PUBLISHED_ROWS = {
    "clip": ([27.47, 39.82, 0.218, 0.585, 0.718, 1.51], [25.98, 40.01, 0.200, 0.598, 0.795, 1.25]),
    "curve": ([21.20, 30.01, 0.345, 0.692, 0.811, 1.83], [22.49, 31.08, 0.294, 0.682, 0.798, 1.74]),
    "x4": ([24.04, 30.95, 0.323, 0.587, 0.718, 1.53], [24.26, 31.83, 0.297, 0.600, 0.790, 1.31]),
}
LAST_DIGITS = np.array([0.01, 0.01, 0.001, 0.001, 0.001, 0.01])


def test_every_measure_matches_the_reference(shared):
    case = np.load(shared / "reference/sritmo/case.npz")
    pair = case["metric_prediction"], case["metric_truth"]

    ours = {
        "pu21_psnr": radiance.pu21_psnr(*pair),
        "mu_psnr": radiance.mu_psnr(*pair),
        "si_log_rmse": radiance.si_log_rmse(*pair),
        "diffuse": radiance.ball_error(*pair, radiance.DIFFUSE),
        "glossy": radiance.ball_error(*pair, radiance.GLOSSY),
        "light_stops": radiance.light_error(*pair),
    }

    assert ours == pytest.approx({name: float(case[f"metric_{name}"]) for name in ours}, rel=1e-4)
    np.testing.assert_allclose(radiance.pu21(case["pu21_nits"]), case["pu21_values"], atol=1e-4)


@pytest.mark.parametrize("exponent", [1, 50])
def test_light_that_varies_linearly_renders_to_its_closed_form(exponent):
    slope = np.array([0.3, -0.5, 0.4])

    lit = irradiance(1 + (directions((64, 128)) @ slope)[..., None], exponent)

    expected = 1 + directions((32, 64)) @ slope * (exponent + 1) / (exponent + 2)
    np.testing.assert_allclose(lit[..., 0], expected, atol=1e-3)


@pytest.mark.parametrize("name", PUBLISHED_ROWS)
def test_the_trivial_rows_are_reproduced(shared, name):
    rows = pixmend.evaluate("hdr", shared / "data/hdr/test", "gain", protocol=name).baselines

    for ours, theirs in zip(rows.values(), PUBLISHED_ROWS[name], strict=True):
        assert (np.abs(np.subtract(list(ours.values()), theirs)) <= 0.6 * LAST_DIGITS).all(), ours


@pytest.mark.parametrize(
    ("protocol", "baselines"),
    [("clip", {"inverse_srgb", "gain"}), ("x4", {"inverse_srgb", "gain"}), ("ldr", {"bicubic"})],
)
def test_eval_shows_the_trivial_methods_beside_the_model(tmp_path, protocol, baselines):
    data = write_panoramas(tmp_path / "data", range(2), height=33)

    outcome = cli("eval", "hdr", "--data", data, "--protocol", protocol, "--json", "--save", tmp_path / "saved")

    scores = json.loads(outcome.out)
    assert set(scores["baselines"]) == baselines
    assert all(set(row) == set(scores["mean"]) for row in scores["baselines"].values())
    assert (tmp_path / "saved/sky0_result.exr").exists()


def test_given_photos_must_be_there(tmp_path):
    with pytest.raises(PixmendError, match=r"sky0\.exr has no photo"):
        pixmend.evaluate("hdr", write_panoramas(tmp_path, [0], height=16), protocol="given")


def test_one_panorama_can_be_scored_alone(tmp_path):
    write_panoramas(tmp_path, range(2), height=16)

    examples = TASK.protocol("clip").examples(tmp_path / "room1.exr", None, None)

    assert [example.name for example in examples] == ["room1"]
