"""Several processes: started by hand as `torchrun` would, by `--devices`, and by `torchrun` itself."""

import json
import os
import pickle
import signal
from functools import partial

import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import load_file

import pixmend
from contract import all_cases
from contract.cases.toys import Gan
from pixmend.api.training import open_recipe
from pixmend.contracts import Draw
from pixmend.tasks import SUMMARIES
from support import assert_same_weights, cli
from training import rig
from training.rig import Brighten, Faulty

SGD = {"optim.name": "sgd", "optim.lr": 0.1, "optim.clip": 0.5, "ema": 0.5}
"""Adam would hide gradients of the wrong scale."""


def assert_close_weights(first, second):
    torch.testing.assert_close(load_file(first), load_file(second), atol=1e-6, rtol=1e-4)


def results(processes):
    return [process.result() for process in processes]


def test_two_learn_what_one_does_and_either_continues_the_other(tmp_path, team):
    one = rig.train(tmp_path / "one", keys=SGD)
    rig.train(tmp_path / "grown", keys=SGD, steps=3)
    calls = (
        partial(rig.train, tmp_path / "two", keys=SGD, accumulate=2, workers=1),
        partial(rig.train, tmp_path / "grown", keys=SGD),
        partial(rig.train, tmp_path / "shrunk", keys=SGD, steps=3),
        partial(rig.count_syncs, tmp_path / "counted"),
    )

    processes = team(partial(rig.in_turn, *calls))

    (two, grown, _, syncs), (theirs, *_) = results(processes)
    assert two == theirs
    for run in (two, grown, rig.train(tmp_path / "shrunk", keys=SGD)):
        assert_close_weights(run.model, one.model)
        for key in ("loss", "grad_norm", "val/val/psnr", "val/val/loss"):
            ours, expected = ({row["step"]: row[key] for row in rig.rows(r.folder, key)} for r in (run, one))
            assert {step: ours[step] for step in expected} == pytest.approx(expected, rel=1e-4)
    assert syncs == 6  # once a step, though each has two parts
    assert "processes was 1 and is now 2" in processes[0].text
    assert processes[1].text == ""


def test_uneven_and_empty_shards_give_the_very_same_scores(straight, tmp_path, team):
    sets = {"val": rig.pairs(5, seed=1), "two": rig.pairs(2)}
    last = straight.folder / "checkpoints/step-000000006.pt"
    validate = partial(rig.train, val=sets, test=sets, resume=last, batch_size=3)
    score = partial(pixmend.evaluate, Brighten(), rig.pairs(7), straight.model, pictures=4)

    three = team(
        partial(rig.in_turn, partial(validate, tmp_path / "three"), partial(score, save=tmp_path / "saved")), 3
    )

    alone, alone_scores = validate(tmp_path / "one"), score()
    for run, scores in results(three):
        assert (run.scores, run.test) == (alone.scores, alone.test)
        for part in ("mean", "baselines", "worst"):
            assert getattr(scores, part) == getattr(alone_scores, part)
        assert list(scores.items.items()) == list(alone_scores.items.items())
    assert (run.folder / "samples.json").read_text() == (alone.folder / "samples.json").read_text()
    assert len(list((tmp_path / "saved").iterdir())) == 7 * 3  # a second writer of any would have been refused


def test_only_the_first_writes_or_reads_and_a_bad_step_is_skipped_by_all(tmp_path, team):
    # The last sample of a batch falls to the second process alone.
    train = partial(rig.train_in_own_folder, tmp_path / "machines", data=Faulty(rig.not_a_number, 2), keys=SGD)

    (_, first), (_, second) = results(team(partial(rig.in_turn, partial(train, steps=3), train)))

    assert [path.name for path in (tmp_path / "machines").iterdir()] == ["0"]
    np.testing.assert_equal(first, second)
    torch.testing.assert_close(first, train(), atol=1e-6, rtol=1e-4)
    assert rig.rows(tmp_path / "machines/0", "skipped")[-1]["skipped"] == 1


def test_a_gan_resumes_exactly_and_validates_the_statistics_that_it_saves(tmp_path, team, photos):
    train = partial(rig.train, data=photos, task=Gan(), val=photos, ema=0.5, accumulate=2, validate_every=6)
    calls = partial(train, tmp_path / "a"), partial(train, tmp_path / "b", steps=3), partial(train, tmp_path / "b")

    [whole, _, pieces], _ = results(team(partial(rig.in_turn, *calls)))

    assert_same_weights(pieces.model, whole.model)
    assert whole.scores["photos"]["psnr"] == pytest.approx(pixmend.evaluate(Gan(), photos, whole.model).mean["psnr"])


def test_every_task_trains_resumes_and_validates_on_two(tmp_path, team):
    short = {"batch_size": 2, "accumulate": 1, "workers": 0, "checkpoint_every": 1, "steps": 2}
    calls = []
    for case in (case for case in all_cases() if isinstance(case.task, str)):
        data, out = case.write_data(tmp_path / case.name / "data"), tmp_path / case.name
        train = partial(pixmend.train, case.recipe, data, overrides=case.overrides | short | {"holdout": 0})
        more = {"val": data} if case.name == case.task else {}
        middle = out / "a/checkpoints/step-000000001.pt"
        calls += partial(train, out / "a"), partial(train, out / "b", resume=middle, **more)

    runs, _ = results(team(partial(rig.in_turn, *calls)))

    for whole, resumed in zip(runs[::2], runs[1::2], strict=True):
        assert_same_weights(resumed.model, whole.model)
    for task in SUMMARIES:
        assert "data:image/" in (tmp_path / task / "b/report.html").read_text("utf-8")


def test_loader_workers_can_decode_photos_after_the_trainer_has(photos, tmp_path, start):
    train = partial(rig.train, data=photos, task=Gan(), val=(), steps=2)

    alone, helped = start(
        partial(rig.in_turn, partial(train, tmp_path / "a"), partial(train, tmp_path / "b", workers=1))
    ).result()

    assert_same_weights(helped.model, alone.model)


@pytest.mark.parametrize("case", [case for case in all_cases() if isinstance(case.task, str)], ids=lambda c: c.name)
def test_every_data_set_can_travel_to_a_loader_worker(case, tmp_path):
    task, recipe = open_recipe(case.recipe, case.overrides)
    dataset = task.training(recipe, None).dataset(case.write_data(tmp_path / "data"), validation=False)

    arrived = pickle.loads(pickle.dumps(dataset))

    np.testing.assert_equal(arrived.sample(Draw(1, 2)), dataset.sample(Draw(1, 2)))


def test_eval_prints_and_writes_its_report_once(photos, tmp_path, team):
    words = ["eval", "upscale", "--data", photos, "--model", "bicubic", "--json"]

    processes = team(partial(rig.command, *words, "--data", photos, "--report", tmp_path / "page.html"))

    results(processes)
    assert [json.loads(line)["mean"] for line in processes[0].text.splitlines()] == [
        json.loads(cli(*words).out)["mean"]
    ] * 2
    assert processes[1].text == ""
    assert (tmp_path / "page.html").read_text("utf-8").count('class="comparison"') == 6


def test_a_signal_to_one_stops_all_at_the_same_step(tmp_path, team):
    processes = team(partial(rig.train, tmp_path / "run", Faulty(partial(rig.signal_self, signal.SIGTERM), 3)))

    assert [process.wait() for process in processes] == [143, 143]
    assert rig.steps_saved(tmp_path / "run") == [2, 3]


@pytest.mark.parametrize(("number", "patience"), [(signal.SIGKILL, "1800"), (signal.SIGSTOP, "6")])
def test_a_dead_or_frozen_peer_ends_the_job_with_an_error(straight, tmp_path, team, number, patience):
    data = Faulty(partial(rig.signal_self, number), 4)

    survivor, _ = team(partial(rig.train, tmp_path / "run", data), PIXMEND_PEER_TIMEOUT=patience)

    assert survivor.wait() == 1
    assert "Error: Another process of this job has died or stopped answering" in survivor.text
    assert "Traceback" not in survivor.text
    assert rig.steps_saved(tmp_path / "run") == [2]


def long_run(photos, out):
    return ["train", "upscale/tiny", "--data", photos, "--out", out, "steps=60", "checkpoint_every=2", "batch_size=2"]


def workers_of(process):
    children = psutil.Process(process.pid).children()
    return [child for child in children if "resource_tracker" not in " ".join(child.cmdline())]


def test_devices_stays_on_loopback_keeps_the_url_secret_and_stops_on_ctrl_c(photos, tmp_path, start, inbox):
    out = tmp_path / "run"
    words = [*long_run(photos, out), "steps=1e6", "--devices", 2, "--notify", inbox.url]
    launcher = start(partial(rig.command, *words))
    rig.wait_for(lambda: rig.steps_saved(out) or not launcher.process.is_alive())
    workers = workers_of(launcher)

    assert len(workers) == 2, launcher.text
    addresses = {c.laddr.ip for process in (psutil.Process(launcher.pid), *workers) for c in process.net_connections()}
    assert set() < addresses <= {"127.0.0.1", "::1"}
    assert not any(inbox.secret in " ".join(worker.cmdline()) for worker in workers)

    os.killpg(launcher.pid, signal.SIGINT)  # as the terminal does

    assert launcher.wait() == 130
    assert launcher.text.count("parameters on") == launcher.text.count("Stopped by SIGINT") == 1
    assert "2 processes" in launcher.text and "Traceback" not in launcher.text and "Warning" not in launcher.text
    assert [message["message"].split()[0] for message in inbox.messages] == ["Started.", "Stopped"]
    assert not any(
        inbox.secret.encode() in data for data, _ in [*rig.contents(out).values(), (launcher.text.encode(), 0)]
    )
    assert all(map(rig.is_gone, workers))


def test_devices_returns_the_result_or_the_first_cause(tmp_path, start):
    finishing = partial(rig.train, tmp_path / "run", devices=2, keys=SGD)
    dying = partial(rig.train, tmp_path / "other", Faulty(partial(rig.signal_self, signal.SIGKILL), 2), devices=2)

    process = start(partial(rig.forking, partial(rig.in_turn, finishing, dying)))

    assert process.wait() == 1
    assert "Error: Process 1 was killed by SIGKILL" in process.text
    assert process.text.count("Error") == 1
    assert_close_weights(tmp_path / "run/model.safetensors", rig.train(tmp_path / "one", keys=SGD).model)


def test_two_torchrun_nodes_restart_a_killed_worker(photos, tmp_path, start, team):
    out, port = tmp_path / "run", rig.free_port()
    words = ["--nnodes=2", "--max-restarts=3", "--local-addr=127.0.0.1", f"--log-dir={tmp_path / 'logs'}"]
    words += ["--rdzv-backend=c10d", f"--rdzv-endpoint=127.0.0.1:{port}", "--rdzv-id=test"]
    job = ["-m", "pixmend", *long_run(photos, out)]
    nodes = [
        start(partial(rig.torchrun, *words, f"--rdzv-conf=is_host={host}", *job), GLOO_SOCKET_IFNAME=rig.LOOPBACK)
        for host in (1, 0)
    ]
    rig.wait_for(lambda: rig.steps_saved(out))

    workers_of(nodes[1])[0].kill()

    assert [node.wait() for node in nodes] == [0, 0], nodes[0].text + nodes[1].text
    assert "Continuing from step" in (out / "train.log").read_text()
    results(team(partial(rig.command, *long_run(photos, tmp_path / "undisturbed"))))
    assert_same_weights(out / "model.safetensors", tmp_path / "undisturbed/model.safetensors")
