"""Real devices against the reference outputs and the CPU."""

import numpy as np
import pytest
import torch

import pixmend
from support import photo, reference_weights


def published(shared, name, folder):
    torch.save(reference_weights(shared, name), folder / f"{name}.pth")
    return folder / f"{name}.pth"


def test_srconvnet_gives_the_reference(gpu, shared, tmp_path):
    case = np.load(shared / "reference/srconvnet_x4/case.npz")

    result = pixmend.load(published(shared, "srconvnet_x4", tmp_path), device=gpu)(case["lr"][0].transpose(1, 2, 0))

    np.testing.assert_allclose(result, case["sr"][0].transpose(1, 2, 0).clip(0, 255), atol=1.5)


def test_jcd_gives_the_reference(gpu, shared, tmp_path):
    case = np.load(shared / "reference/jcd/case.npz")

    results = pixmend.load(published(shared, "jcd", tmp_path), device=gpu)(list(case["frames_bgr"][..., ::-1]))

    expected = 255 * case["image0"][0, ::-1].transpose(1, 2, 0).clip(0, 1)
    assert np.abs(results[1] - expected).mean() < 1


@pytest.mark.parametrize(
    ("name", "options"), [("fgt", {"box": (20, 20, 30, 20)}), ("sritmo", {"scale": 2}), ("s2net_resnet", {})]
)
def test_published_networks_agree_with_the_cpu(gpu, shared, tmp_path, name, options):
    model, frames = published(shared, name, tmp_path), [photo(64, 128)] * 2

    ours, expected = (pixmend.load(model, device=device)(frames, **options).astype(float) for device in (gpu, "cpu"))

    assert np.abs(ours - expected).mean() < 0.01 * np.abs(expected).mean()


@pytest.mark.parametrize("model", ["upscale/x2", "upscale/x4", "hdr/gain", "depth/indoor"])
def test_built_in_models_agree_with_the_cpu(gpu, model):
    picture = np.tile(photo(275, 275), (2, 4, 1))  # wider than one tile

    ours, expected = (pixmend.load(model, device=device)(picture).astype(float) for device in (gpu, "cpu"))

    assert np.abs(ours - expected).mean() < 0.01 * np.abs(expected).mean()
