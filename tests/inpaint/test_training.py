import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from skimage import color, feature

import pixmend
from contract.cases.inpaint import pan, write_clips, write_frames
from pixmend.api.training import open_recipe
from pixmend.contracts import Draw
from pixmend.errors import PixmendError
from pixmend.media.flow import FLOW
from pixmend.media.video import write_video
from pixmend.tasks.inpaint.data import flow_edges
from pixmend.tasks.inpaint.footage import shots as footage
from support import assert_same_weights

SHORT = {"steps": 2, "batch_size": 2, "workers": 0, "checkpoint_every": 1, "holdout": 0, "data.size": [48, 80]}
LAFC = SHORT | {"model.width": 4}


def dataset(recipe, folder, **keys):
    task, config = open_recipe(recipe, keys)
    return task.training(config, None).dataset(folder, validation=False)


def youtube_vos(root, count=6):
    """Flow i is (i + 1, 0) forward and the opposite backward, at twice the frames' size."""
    write_frames(root / "youtubevos_frames/abc", pan(count), ".jpg")
    for way, sign in (("forward_flo", 1), ("backward_flo", -1)):
        (root / "youtubevos_flows/abc" / way).mkdir(parents=True)
        for index in range(count - 1):
            flow = np.broadcast_to(np.float32([2 * sign * (index + 1), 0]), (96, 160, 2)).copy()
            cv2.writeOpticalFlow(str(root / "youtubevos_flows/abc" / way / f"{index:05d}.flo"), flow)
    return root


@pytest.mark.parametrize("named", ["", "youtubevos_frames"])
def test_given_flows_are_rescaled_and_paired_with_their_frames(tmp_path, named):
    samples = dataset("inpaint/lafc", youtube_vos(tmp_path) / named, **LAFC)
    frames, speeds = pan(6).transpose(0, 3, 1, 2).astype(float), set()

    for sample in (samples.sample(Draw(0, position)) for position in range(12)):
        speed = round(sample["target"][0].mean())
        index, way = abs(speed) - 1, np.sign(speed)
        own, other = (np.abs(frames - sample[key]).mean((1, 2, 3)).argmin() for key in ("frame", "other"))
        assert (own, other) == (index, index + 1)[::way]
        np.testing.assert_allclose(
            sample["flows"][:, 0].mean((1, 2)), way * (np.clip(index + np.r_[-3, 0, 3], 0, 4) + 1), atol=1e-4
        )
        speeds.add(way)
    assert speeds == {-1, 1}


def test_missing_flows_are_named(tmp_path):
    (youtube_vos(tmp_path) / "youtubevos_flows/abc/backward_flo/00002.flo").unlink()

    with pytest.raises(PixmendError, match="backward_flo has 4 flows, but 6 frames need 5"):
        dataset("inpaint/tiny", tmp_path)


def test_videos_are_divided_into_shots_whose_flow_is_measured_once(tmp_path, monkeypatch):
    monkeypatch.setattr(footage, "LONGEST_SHOT", 5)
    write_video(pan(12), tmp_path / "clip.mp4")

    [(_, shots)] = dataset("inpaint/tiny", tmp_path).videos
    monkeypatch.setattr(footage, "dense_flow", None)
    again = dataset("inpaint/tiny", tmp_path, **{"data.augment": True})

    assert [len(shot) for shot in shots] == [5, 5]
    assert np.abs(shots[1].frame(1).astype(int) - pan(12)[6]).mean() < 6
    assert np.median(shots[1].flow(0), (0, 1)) == pytest.approx([-2, 0], abs=0.1)
    for sample in (again.sample(Draw(0, position)) for position in range(8)):
        first, second = sample["target"][:2].astype(int)
        shift = min(range(-8, 9), key=lambda s: np.abs(np.roll(first, s, -1) - second)[..., 8:-8].mean())
        assert np.sign(np.median(sample["flows"][:, 0, 0])) == np.sign(shift)


def test_edge_targets_are_those_of_scikit_image():
    flow = np.zeros((48, 64, 2), np.float32)
    cv2.circle(flow, (30, 22), 12, (3, 1), cv2.FILLED)

    ours, theirs = flow_edges(flow), feature.canny(color.rgb2gray(FLOW.preview(flow)), 1, 0.1, 0.2)

    assert (ours & theirs).sum() > 0.8 * max(ours.sum(), theirs.sum()) > 0


def test_lafc_trains_resumes_and_then_guides_fgt_frozen(tmp_path):
    data = write_clips(tmp_path / "data")
    lafc = pixmend.train("inpaint/lafc", data, tmp_path / "lafc", val=data, overrides=LAFC)
    copy = shutil.copytree(lafc.folder, tmp_path / "again")
    for path in (max((copy / "checkpoints").iterdir()), copy / "model.safetensors"):
        path.unlink()
    narrow = {
        "model": {"width": 4, "hidden": 8, "blocks": 1, "feed": 1},
        "critic.width": 4,
        "flow_model": str(lafc.folder),
    }

    resumed = pixmend.train("inpaint/lafc", data, copy, val=data, overrides=LAFC)
    fgt = pixmend.train("inpaint/fgt", data, tmp_path / "fgt", overrides=SHORT | narrow | {"log_every": 1})

    assert_same_weights(resumed.model, lafc.model)
    flow_scores = pixmend.evaluate("inpaint", data, fgt.model, protocol="flow")
    assert flow_scores.mean["hole_epe"] == pytest.approx(lafc.scores["data"]["hole_epe"], rel=1e-3)
    assert flow_scores.baselines["laplace"]["hole_epe"] < 0.2
    for name, weight in load_file(lafc.model).items():
        np.testing.assert_array_equal(load_file(fgt.model)[f"completer.{name}"], weight)
    logged = [key for line in (fgt.folder / "metrics.jsonl").read_text().splitlines() for key in json.loads(line)]
    assert {"phase1/loss/hinge", "loss/hole", "loss/valid", "loss/adversarial"} <= set(logged)
    assert pixmend.load(lafc.model)(pan(9), box=(30, 16, 16, 16)).shape == (9, 48, 80, 3)


@pytest.mark.parametrize(("accumulate", "passes"), [(1, 1), (2, 2)])
def test_the_phases_share_a_generator_pass_unless_memory_is_being_saved(accumulate, passes):
    task, recipe = open_recipe("inpaint/tiny", {"accumulate": accumulate})
    training, calls = task.training(recipe, None), []
    training.critic.eval()  # its power iteration would change it between the two gradients
    batch = {"target": torch.tensor(pan(2)).permute(0, 3, 1, 2)[None], "hole": torch.rand(1, 2, 1, 48, 80) > 0.5}

    def gradients():
        return torch.autograd.grad(sum(training.generator_losses(batch).values()), list(training.network.parameters()))

    alone = gradients()
    training.network.register_forward_hook(lambda *_: calls.append(1))
    training.critic_losses(batch)["hinge"].backward()

    assert all(weight.grad is None for weight in training.network.parameters())
    torch.testing.assert_close(gradients(), alone)
    assert len(calls) == passes


def test_the_published_recipe_explains_its_missing_flow_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    with pytest.raises(PixmendError, match="Train inpaint/lafc-single"):
        dataset("inpaint/fgt", tmp_path, **{"model.width": 4, "model.hidden": 8})


def test_the_users_own_items_train_and_score(tmp_path):
    holes = np.zeros((3, 48, 80), bool)
    holes[:, 10:30, 20:40] = True
    clips = [pan(3, seed=seed).transpose(0, 3, 1, 2) for seed in range(2)]
    items = [
        {"input": clip * ~holes[:, None], "target": clip, "options": {"mask": holes, "dilate": 0}} for clip in clips
    ]

    run = pixmend.train("inpaint/tiny", items, tmp_path, val={"own": items}, steps=2)

    assert 0 < run.scores["own"]["hole_psnr"] < run.scores["own"]["psnr"]
