"""What a step does differently on a GPU, switched on for the CPU."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from contract.cases.toys import Gan
from pixmend import PixmendError
from pixmend.config.recipe import Recipe
from pixmend.training import learner as learning
from pixmend.training import tuning
from support import assert_same_weights
from training import rig
from training.rig import Brighten, Faulty
from training.steps import every_setup, host_traffic, learner_and_batch


def tuned(recipe, device, **changes):
    return replace(tuning.tune(recipe, device), **changes)


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    return lambda **changes: monkeypatch.setattr(learning, "tune", partial(tuned, queued=True, **changes))


@pytest.mark.parametrize(
    "act",
    [
        lambda x: x.sum().item(),
        lambda x: bool(x.sum()),
        lambda x: x[x > 0],
        lambda x: x.nonzero(),
        lambda x: x.tolist(),
        lambda x: x[[0, 1]],
        lambda x: x.new_tensor(2),
        lambda x: x + torch.from_numpy(np.ones(2)),
        lambda x: x + torch.arange(2),
        lambda x: torch.linalg.inv(x),
    ],
)
def test_the_watch_sees_what_would_stall_a_gpu(act):
    square = torch.eye(2)
    with host_traffic() as found:
        act(square)

    assert "test_gpu_path.py" in found[0]


@every_setup
def test_a_step_of_every_task_leaves_the_host_free(setup, tmp_path, as_on_a_gpu):
    as_on_a_gpu(channels_last=True)
    learner, batch = learner_and_batch(setup, tmp_path / "data", precision="bf16", ema=0.9)
    learner.advance([dict(batch)])  # tables may be uploaded once

    with host_traffic() as found:
        learner.advance([batch])

    assert sorted(set(found)) == []
    assert (learner.settle(), learner.skipped) == ([], 0)


@pytest.mark.parametrize(("name", "precision"), [("sgd", "fp16"), ("lamb", "fp32"), ("muon", "fp32"), ("adam", "fp16")])
def test_every_optimiser_leaves_the_host_free(name, precision, tmp_path, as_on_a_gpu):
    as_on_a_gpu()
    optim = {"name": name, "clip": 1, "nesterov": True, "weight_decay": 0.1}
    learner, batch = learner_and_batch("upscale", tmp_path / "data", precision=precision, optim=optim)

    with host_traffic() as found:
        learner.advance([batch, dict(batch)])

    assert found == []


@pytest.mark.parametrize(
    ("name", "precision"), [("adam", "fp32"), ("sgd", "fp32"), ("lamb", "bf16"), ("muon", "fp32"), ("muon", "fp16")]
)
def test_skipping_blind_gives_the_same_bits_as_looking_first(name, precision, tmp_path, as_on_a_gpu, caplog):
    keys = {"optim.name": name, "optim.clip": 1, "precision": precision, "ema": 0.5, "steps": 9}
    keys |= dict.fromkeys(["log_every", "validate_every", "checkpoint_every"], 9)
    train = partial(rig.train, data=Faulty(rig.not_a_number, 1, 4, 5), task=Brighten("stateful"), keys=keys)
    looking = train(tmp_path / "looking")
    caplog.clear()

    as_on_a_gpu()
    blind = train(tmp_path / "blind")

    assert [message.split(":")[0] for message in caplog.messages if "Skip" in message] == [
        "Skipped step 1",
        "Skipped step 4",
    ]
    ours, expected = rig.checkpoint(blind.folder, 9), rig.checkpoint(looking.folder, 9)
    for part in ("networks", "average", "optimisers", "skipped", "streak"):
        torch.testing.assert_close(ours[part], expected[part], atol=0, rtol=0)
    assert ours["skipped"] >= 3


def test_a_streak_is_found_soon_though_nothing_else_is_due(tmp_path, as_on_a_gpu):
    as_on_a_gpu()
    rarely = dict.fromkeys(["steps", "log_every", "validate_every", "checkpoint_every"], 1000)

    with pytest.raises(PixmendError, match=r"since step 5 \(36 in a row\)"):
        rig.train(tmp_path, Faulty(rig.not_a_number, *range(5, 1000)), keys=rarely)


@every_setup
def test_channels_last_changes_no_loss_or_gradient(setup, tmp_path, as_on_a_gpu):
    learner, batch = learner_and_batch(setup, tmp_path / "plain", precision="fp32")
    as_on_a_gpu(channels_last=True)
    other, _ = learner_and_batch(setup, tmp_path / "last", precision="fp32")

    torch.testing.assert_close(other.advance([dict(batch)]), learner.advance([batch]), rtol=1e-3, atol=1e-6)
    assert not all(weight.is_contiguous() for weight in other.networks.parameters())


@pytest.mark.parametrize(
    ("device", "native", "keys", "dtype", "compiles"),
    [
        ("cuda", True, {}, torch.bfloat16, True),
        ("cuda", False, {"steps": 100}, None, False),
        ("cuda", True, {"precision": "fp32", "compile": False}, None, False),
        ("mps", False, {}, None, False),
        ("cpu", True, {}, None, False),
        ("cpu", True, {"precision": "auto", "compile": True}, torch.bfloat16, True),
    ],
)
def test_defaults_for_each_device(monkeypatch, device, native, keys, dtype, compiles):
    monkeypatch.setattr(tuning, "has_bf16", lambda _: native)

    chosen = tuning.tune(Recipe(task="any", **{"steps": 10_000} | keys), torch.device(device))

    assert (chosen.dtype, chosen.compile) == (dtype, compiles)


def use_backend(backend):
    torch.compiler.reset()
    return partial(torch.compile, backend=backend)


def counting(graphs):
    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    return backend


@pytest.mark.parametrize("task", [Brighten, Gan])
def test_a_compiled_run_has_the_same_names_and_weights_and_resumes_uncompiled(task, photos, tmp_path, monkeypatch):
    train = partial(rig.train, data=photos, task=task(), val=photos, keys={"optim.name": "sgd"}, ema=0.5)
    plain, graphs = train(tmp_path / "plain"), []
    monkeypatch.setattr(torch, "compile", use_backend(counting(graphs)))

    train(tmp_path / "run", compile=True, steps=4)
    run = train(tmp_path / "run")

    assert 1 <= len(graphs) <= 3  # none for validation, none for each step
    torch.testing.assert_close(load_file(run.model), load_file(plain.model))


def test_without_a_compiler_training_goes_on_and_says_so_once(straight, tmp_path, monkeypatch, caplog):
    def missing(graph, inputs):
        raise FileNotFoundError("no C compiler")

    monkeypatch.setattr(torch, "compile", use_backend(missing))
    with caplog.at_level(logging.WARNING):
        run = rig.train(tmp_path, compile=True)

    assert caplog.text.count("goes on uncompiled") == 1
    assert_same_weights(run.model, straight.model)


def compiled_and_blind(out):
    torch.compile, learning.tune = use_backend("aot_eager"), partial(tuned, queued=True)
    return rig.train_in_own_folder(out, data=Faulty(rig.not_a_number, 2), keys={"optim.name": "sgd"}, compile=True)


def test_two_processes_compile_and_skip_a_bad_step_together(tmp_path, team):
    processes = team(partial(compiled_and_blind, tmp_path))

    first, second = (process.result() for process in processes)
    np.testing.assert_equal(first, second)
    alone = rig.train_in_own_folder(tmp_path, data=Faulty(rig.not_a_number, 2), keys={"optim.name": "sgd"})
    torch.testing.assert_close(first, alone, atol=1e-6, rtol=1e-4)
    assert "uncompiled" not in processes[0].text
