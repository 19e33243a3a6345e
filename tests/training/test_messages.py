"""`--notify` against a loopback server, and `--wandb` offline."""

import importlib.util
import socket
import sys
from functools import partial

import pytest

from pixmend import PixmendError
from pixmend.training import notify
from support import assert_same_weights
from training import rig


def assert_secret_kept(secret, folder, *texts):
    assert not [path for path, (data, _) in rig.contents(folder).items() if secret.encode() in data]
    assert not any(secret in text for text in texts)


def test_start_each_best_and_the_finish_are_told(tmp_path, inbox):
    run = rig.train(tmp_path / "night run", notify=inbox.url)

    told = [(message["type"], message["message"].split(":")[0]) for message in inbox.messages]
    assert told[0][1].startswith("Started.")
    assert told[1:] == [*(("info", f"New best at step {n}") for n in (2, 4, 6)), ("success", "Finished 6 steps. val")]
    assert {message["title"] for message in inbox.messages} == {"pixmend: night run"}
    assert_secret_kept(inbox.secret, run.folder)


def test_a_failure_is_told_with_its_cause(tmp_path, inbox):
    with pytest.raises(PixmendError):
        rig.train(tmp_path, rig.Faulty(rig.allocate_too_much, 1), notify=inbox.url)

    assert inbox.messages[-1]["type"] == "failure"
    assert "Ran out of memory" in inbox.messages[-1]["message"]
    assert_secret_kept(inbox.secret, tmp_path)


def test_an_endpoint_that_never_answers_holds_up_nothing(straight, tmp_path, monkeypatch):
    monkeypatch.setattr(notify, "PARTING_SECONDS", 0.1)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        run = rig.train(tmp_path, notify=f"json://127.0.0.1:{server.getsockname()[1]}/x?rto=3600")

        server.settimeout(60)
        with server.accept()[0] as unanswered:  # the first message is still waiting
            assert unanswered.recv(4) == b"POST"
    assert_same_weights(run.model, straight.model)


def test_neither_a_refused_nor_a_mistyped_url_is_repeated(tmp_path, caplog, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        rig.train(tmp_path, notify=f"json://127.0.0.1:{deaf.getsockname()[1]}/s3cret")
    with pytest.raises(PixmendError, match="--notify needs a URL") as error:
        rig.train(tmp_path, notify="nonsense://s3cret")

    assert caplog.text.count("A notification could not be delivered") == 1
    assert_secret_kept("s3cret", tmp_path, str(error.value))


def test_wandb_names_its_extra_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)

    with pytest.raises(PixmendError, match="wandb extra"):
        rig.train(tmp_path / "run", wandb="project")
    assert not (tmp_path / "run").exists()


@pytest.mark.skipif(not importlib.util.find_spec("wandb"), reason="the wandb extra is not installed")
def test_wandb_gets_figures_and_pictures_but_not_the_url(photos, tmp_path, start, inbox):
    out, home = tmp_path / "run", tmp_path / "home"
    words = ["train", "upscale/tiny", "--data", photos, "--out", out, "--wandb", "trial", "--notify", inbox.url]
    calls = [partial(rig.command, *words, f"steps={steps}") for steps in (1, 2)]
    places = {f"WANDB_{kind}_DIR": str(home) for kind in ("CACHE", "CONFIG", "DATA")}

    process = start(partial(rig.in_turn, *calls), WANDB_MODE="offline", **places)

    process.result()
    logs = list(out.glob("wandb/offline-run-*/*.wandb"))
    assert len({path.name for path in logs}) == 1  # one W&B run, continued
    assert all(b"val/held-out/psnr" in path.read_bytes() for path in logs)
    assert list(out.glob("wandb/offline-run-*/files/media/images/**/*.png"))
    assert_secret_kept(inbox.secret, out, process.text)
    assert_secret_kept(inbox.secret, home)
