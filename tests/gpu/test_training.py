"""Training on a GPU, against the CPU. `tests/training/test_gpu_path.py` has what can be shown without one."""

from functools import partial

import pytest
import torch
from safetensors.torch import load_file

from training import rig
from training.steps import every_setup, learner_and_batch

pytestmark = pytest.mark.gpu
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no cuda device")


@pytest.fixture
def device(gpu, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    return gpu


def first_step(setup, folder, device, **keys):
    learner, batch = learner_and_batch(setup, folder, device, **keys)
    for module in learner.networks.modules():  # each device has its own random numbers
        if "Drop" in type(module).__name__:
            module.eval()
    return {name: float(value) for name, value in learner.advance([batch]).items()}


@every_setup
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 5e-3), ("gpu", 0.1)])
def test_losses_and_gradient_norms_match_the_cpus(setup, precision, tolerance, device, tmp_path):
    expected = first_step(setup, tmp_path / "a", "cpu", precision="fp32")

    assert first_step(setup, tmp_path / "b", device, precision=precision) == pytest.approx(
        expected, rel=tolerance, abs=tolerance / 100
    )


@needs_cuda
@every_setup
def test_compiling_changes_no_loss_or_gradient_norm(setup, tmp_path, caplog):
    torch.compiler.reset()
    plain, compiled = (
        first_step(setup, tmp_path / str(on), "cuda", precision="fp32", compile=on) for on in (False, True)
    )

    assert "uncompiled" not in caplog.text
    assert compiled == pytest.approx(plain, rel=2e-2, abs=1e-4)


@needs_cuda
@every_setup
def test_cuda_itself_finds_no_synchronisation_in_a_step(setup, tmp_path):
    learner, batch = learner_and_batch(setup, tmp_path / "data", "cuda", ema=0.9)
    learner.advance([dict(batch)])

    torch.cuda.set_sync_debug_mode("error")
    try:
        learner.advance([batch])
    finally:
        torch.cuda.set_sync_debug_mode("default")

    assert (learner.settle(), learner.skipped) == ([], 0)


@pytest.mark.parametrize(("name", "workers"), [("adam", 0), ("sgd", 2), ("lamb", 0), ("muon", 0)])
def test_a_run_with_a_bad_step_and_a_resume_ends_as_the_cpus(name, workers, device, tmp_path):
    keys = {"optim.name": name, "precision": "fp32", "ema": 0.5, "workers": workers}
    train = partial(rig.train, data=rig.Faulty(rig.not_a_number, 2), keys=keys)
    expected = train(tmp_path / "cpu", device="cpu")

    train(tmp_path / "gpu", device=device, steps=3)
    run = train(tmp_path / "gpu", device=device)

    assert rig.rows(run.folder, "skipped")[-1]["skipped"] == 1
    tolerance = 2e-3 if name == "muon" else 1e-4  # it rounds to bfloat16
    torch.testing.assert_close(load_file(run.model), load_file(expected.model), atol=tolerance, rtol=0)
