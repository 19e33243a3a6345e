import json
import math
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file

import pixmend
from contract import all_cases
from pixmend.api.training import open_recipe
from pixmend.tasks import SUMMARIES, all_tasks, get_task
from support import assert_same_weights

SHORT = {
    "steps": 4,
    "batch_size": 2,
    "accumulate": 2,
    "ema": 0.9,
    "workers": 0,
    "checkpoint_every": 2,
    "validate_every": 4,
    "log_every": 1,
}


@pytest.fixture(
    scope="module",
    params=[pytest.param(case, id=case.name, marks=pytest.mark.xdist_group(case.name)) for case in all_cases()],
)
def trained(request, tmp_path_factory):
    case, folder = request.param, tmp_path_factory.mktemp("contract")
    data = case.write_data(folder / "data")

    def train(out, init=None, **keys):
        overrides = SHORT | case.overrides | keys
        return pixmend.train(case.recipe, data, out, val=data, init=init, task=case.task, overrides=overrides)

    return SimpleNamespace(case=case, data=data, train=train, run=train(folder / "run"))


def test_every_task_has_a_case():
    assert set(SUMMARIES) <= {case.task for case in all_cases()}


@pytest.mark.parametrize("name", [name for task in all_tasks() for name in task.bundled("recipes", ".yaml")])
def test_built_in_recipes_are_valid(name):
    task, recipe = open_recipe(name, {})

    assert name.startswith(f"{task.name}/")
    assert recipe.optim.name == "adam" or not name.endswith("/tiny")


def test_training_moves_the_weights_and_fills_the_run_folder(trained):
    import torch

    folder = trained.run.folder
    names = {"config.yaml", "train.log", "metrics.jsonl", "checkpoints", "model.safetensors", "best.safetensors"}
    assert names <= {path.name for path in folder.iterdir()}
    rows = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    assert [row["step"] for row in rows if "loss" in row] == [1, 2, 3, 4]
    assert all(math.isfinite(row["loss"]) and row["grad_norm"] > 0 for row in rows if "loss" in row)
    early, late = (torch.load(path)["networks"] for path in sorted((folder / "checkpoints").iterdir()))
    assert any(not torch.equal(early[name], late[name]) for name in early)


def test_resuming_ends_with_the_same_bits(trained, tmp_path):
    folder = shutil.copytree(trained.run.folder, tmp_path / "run")
    for path in (max((folder / "checkpoints").iterdir()), folder / "model.safetensors"):
        path.unlink()

    resumed = trained.train(folder)

    assert "Continuing from step 2" in (folder / "train.log").read_text()
    assert_same_weights(resumed.model, trained.run.model)


def test_a_saved_model_predicts_odd_sizes(trained):
    source, options, shape = trained.case.odd_input()

    result = pixmend.load(trained.run.model, task=trained.case.task)(source, **options)

    assert result.shape == shape
    assert np.isfinite(result).all()


def assert_agrees_with_the_cpu(trained, device, prepare=lambda: None):
    source, options, _ = trained.case.odd_input()
    expected = pixmend.load(trained.run.model, task=trained.case.task, device="cpu")(source, **options)
    prepare()

    result = pixmend.load(trained.run.model, task=trained.case.task, device=device)(source, **options)

    np.testing.assert_allclose(result, expected, atol=0.01 * np.abs(expected).max())


def test_the_gpu_path_agrees_with_the_cpu_path(trained, as_if_on_gpu):
    assert_agrees_with_the_cpu(trained, "cpu", as_if_on_gpu)


def test_a_gpu_agrees_with_the_cpu(trained, gpu):
    assert_agrees_with_the_cpu(trained, gpu)


def test_eval_of_the_saved_model_agrees_with_validation(trained):
    scores = pixmend.evaluate(trained.case.task, trained.data, trained.run.model)

    [validation] = trained.run.scores.values()
    protocol = get_task(trained.case.task).protocol(None)
    assert scores.protocol == protocol.name
    assert set(scores.baselines) == set(protocol.baselines) != set()
    metric = next(iter(protocol.metrics))
    assert scores.mean[metric] == pytest.approx(validation[metric], rel=1e-3)


def test_a_saved_model_starts_another_run(trained, tmp_path):
    run = trained.train(tmp_path, init=trained.run.model, steps=1, seed=5, **{"optim.lr": 1e-12})

    before, after = load_file(trained.run.model), load_file(run.model)
    weights = [name for name in before if name.endswith("weight")]
    assert weights
    for name in weights:
        np.testing.assert_allclose(after[name], before[name], atol=1e-6, err_msg=name)
