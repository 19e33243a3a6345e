"""What a run records, which model is best, and continuing."""

import io
import json
import logging
import re
import shutil
import sys

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import pixmend
from pixmend import PixmendError
from pixmend.modelfile.native import read_model
from support import assert_same_weights, cli, photo
from training import rig

FIGURES = {
    "loss",
    "loss/square",
    "loss/absolute",
    "lr",
    "grad_norm",
    "peak_memory_mb",
    "samples_per_second",
    "data_wait",
}
SCORES = {f"{kind}/val/{metric}" for kind in ("val", "best") for metric in ("psnr", "brightness", "loss")}
PARAMETERS = 3 * 8 * 9 + 8 + 8 * 3 + 3
DIM = {"dim": rig.pairs(5, seed=1, gain=0.8)}
"""Training brightens past these targets, so their best step is an early one."""


def tensorboard(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return EventAccumulator(str(folder / "tensorboard"), {"images": 0}).Reload()


def best_step(folder):
    return read_model(folder / "best.safetensors").card["step"]


def test_metrics_hold_every_figure(straight):
    steps, validations = rig.rows(straight.folder, "loss"), rig.rows(straight.folder, "val/val/psnr")

    assert rig.rows(straight.folder, "parameters") == [{"step": 0, "parameters": PARAMETERS}]
    assert [(row["step"], row.keys() - {"step"}) for row in steps] == [(step, FIGURES) for step in range(1, 7)]
    assert [(row["step"], row.keys() - {"step"}) for row in validations] == [(step, SCORES) for step in (2, 4, 6)]
    for row in steps:
        assert row["loss"] == pytest.approx(row["loss/square"] + row["loss/absolute"])
        assert 0 < row["data_wait"] < 1 < 50 < row["peak_memory_mb"]
    for metric, pick in (("psnr", max), ("brightness", min), ("loss", min)):
        assert validations[-1][f"best/val/{metric}"] == pick(row[f"val/val/{metric}"] for row in validations)


def test_a_logged_loss_is_the_mean_since_the_last(straight, tmp_path):
    rig.train(tmp_path, log_every=4)

    each = [row["loss"] for row in rig.rows(straight.folder, "loss")]
    assert [row["loss"] for row in rig.rows(tmp_path, "loss")] == pytest.approx([sum(each[:4]) / 4, sum(each[4:]) / 2])


def test_tensorboard_holds_the_same_and_pictures(straight):
    board = tensorboard(straight.folder)

    assert set(board.Tags()["scalars"]) == FIGURES | SCORES | {"parameters"}
    for key in FIGURES | SCORES:
        expected = {row["step"]: row[key] for row in rig.rows(straight.folder, key)}
        assert {event.step: event.value for event in board.Scalars(key)} == pytest.approx(expected)
    pictures = board.Images("samples/val/0")
    assert [picture.step for picture in pictures] == [2, 4, 6]
    assert Image.open(io.BytesIO(pictures[0].encoded_image_string)).size == (18, 6)


def test_the_log_and_the_record_say_what_ran(straight):
    text, record = (straight.folder / "train.log").read_text(), json.loads((straight.folder / "run.json").read_text())

    last = next(line for line in text.splitlines() if "step 6/6" in line)
    assert all(f" {name} " in last for name in [*FIGURES, "left"])
    assert f"Training {PARAMETERS} parameters" in text
    assert f"step 6  val: psnr {straight.scores['val']['psnr']:.5g}" in text
    assert re.search(r"best on val: psnr \S+ at 6, brightness \S+ at 2, loss \S+ at 6", text)
    assert record["environment"]["torch"] in torch.__version__
    assert (record["environment"]["device"], record["seed"]) == ("cpu", 0)
    assert record["fingerprint"] in text


def test_a_terminal_gets_a_bar_with_the_time_left(tmp_path, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")

    rig.train(tmp_path, val=())

    assert re.search(r"Training .* 6/6 \d:\d\d:\d\d loss 0\.\d+", re.sub(r"\x1b\[[\d;?]*\w", "", screen.getvalue()))


@pytest.mark.parametrize(("metric", "pick"), [("psnr", max), ("brightness", min), ("loss", min)])
def test_the_first_set_picks_the_best_model_and_the_test_set_scores_it(tmp_path, metric, pick):
    test, keys = rig.pairs(3, seed=2), {"ema": 0.5, "best": metric, "steps": 20}

    run = rig.train(tmp_path / "run", val={**DIM, "other": rig.pairs(2)}, test={"test": test}, keys=keys)

    best = pick(rig.rows(run.folder, "val/dim/psnr"), key=lambda row: row[f"val/dim/{metric}"])
    assert best_step(run.folder) == best["step"] < 20
    assert_same_weights(run.best, rig.train(tmp_path / "short", keys=keys, steps=best["step"]).model)
    assert run.test["test"] == pytest.approx(pixmend.evaluate(rig.Brighten(), test, run.best).mean)
    assert [row["test/test/psnr"] for row in rig.rows(run.folder, "test/test/psnr")] == [run.test["test"]["psnr"]]


def test_the_validation_loss_is_that_of_the_saved_weights(tmp_path):
    [(source, target)] = val = rig.pairs(1)

    run = rig.train(tmp_path, val={"one": val}, ema=0.9)

    network = read_model(run.model).instantiate(rig.Brighten()).requires_grad_(False)
    losses = rig.Brighten().losses(network, {"input": torch.tensor(source[None]), "target": torch.tensor(target[None])})
    assert run.scores["one"]["loss"] == pytest.approx(float(sum(losses.values())))


def test_a_run_stands_for_its_folder(straight, tmp_path):
    run = rig.train(tmp_path / "run", init=straight, steps=1, keys={"optim.lr": 1e-12})

    torch.testing.assert_close(load_file(run.model), load_file(straight.model))
    assert pixmend.evaluate(rig.Brighten(), rig.pairs(5, seed=1), straight).mean["psnr"] == pytest.approx(
        straight.scores["val"]["psnr"]
    )


def test_an_unknown_best_metric_is_refused(tmp_path):
    with pytest.raises(PixmendError, match="Did you mean psnr"):
        rig.train(tmp_path, best="pnsr")


def test_old_checkpoints_are_pruned_but_not_the_users_copy(tmp_path):
    rig.train(tmp_path, steps=2)
    kept = shutil.copy(tmp_path / "checkpoints/step-000000002.pt", tmp_path / "checkpoints/step-000000002 copy.pt")

    rig.train(tmp_path, steps=9, keep_checkpoints=2)

    names = sorted(path.name for path in (tmp_path / "checkpoints").iterdir())
    assert names == [kept.name, "step-000000008.pt", "step-000000009.pt"]


def test_repeating_a_finished_run_changes_nothing(tmp_path):
    first = rig.train(tmp_path, test={"test": rig.pairs(2)})
    before = rig.contents(tmp_path)

    assert rig.train(tmp_path, test={"test": rig.pairs(2)}) == first
    assert rig.contents(tmp_path) == before


def test_a_test_set_can_be_scored_afterwards(straight, tmp_path):
    folder = shutil.copytree(straight.folder, tmp_path / "run")

    run = rig.train(folder, test={"late": rig.pairs(2)})

    assert list(run.test) == ["late"]
    assert len(rig.rows(folder, "loss")) == 6
    assert_same_weights(run.model, straight.model)


def test_going_back_to_a_checkpoint_takes_the_best_model_and_the_curves_back_too(straight, tmp_path):
    long = rig.train(tmp_path, steps=10, keep_checkpoints=9)
    final = load_file(long.model)
    assert best_step(tmp_path) == 10

    rig.train(tmp_path, resume=4, steps=4)
    assert (best_step(tmp_path), rig.steps_saved(tmp_path)) == (4, [2, 4])
    run = rig.train(tmp_path, resume="step-000000002.pt")

    assert_same_weights(run.model, straight.model)
    assert_same_weights(run.best, straight.best)
    assert [row["step"] for row in rig.rows(tmp_path, "loss")] == [1, 2, 3, 4, 5, 6]
    assert [event.step for event in tensorboard(tmp_path).Scalars("loss")] == [1, 2, 3, 4, 5, 6]
    torch.testing.assert_close(load_file(tmp_path / "superseded/1/model.safetensors"), final, atol=0, rtol=0)
    assert len(list(tmp_path.glob("superseded/1/step-*.pt"))) == 3


def test_a_command_that_names_a_checkpoint_goes_back_only_once(tmp_path):
    rig.train(tmp_path)
    rig.train(tmp_path, resume=2, steps=12)
    before = rig.contents(tmp_path)
    assert 2 not in rig.steps_saved(tmp_path)

    rig.train(tmp_path, resume=2, steps=12)

    assert rig.contents(tmp_path) == before


def test_another_runs_checkpoint_continues_under_this_recipe(straight, tmp_path):
    source = straight.folder / "checkpoints/step-000000004.pt"

    same = rig.train(tmp_path / "same", resume=source)
    other = rig.train(tmp_path / "other", resume=source, keys={"optim.betas": [0, 0.5]})

    assert_same_weights(same.model, straight.model)
    assert not torch.equal(load_file(other.model)["0.weight"], load_file(same.model)["0.weight"])
    assert "optim.betas was [0.9, 0.999] and is now [0.0, 0.5]" in (other.folder / "train.log").read_text()
    with pytest.raises(PixmendError, match="does not fit this recipe: its optimiser is adam"):
        rig.train(tmp_path / "sgd", resume=source, keys={"optim.name": "sgd"})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"keys": {"optim.lr": 0.5, "seed": 1}}, "optim.lr was 0.01 and is now 0.5; seed was 0 and is now 1"),
        ({"data": rig.pairs(9)}, "the length of data changed"),
        ({"val": DIM}, "the first validation set was val and is now dim"),
        ({"steps": 5}, "already at step 6, past steps=5"),
        ({"resume": 3}, "no checkpoint 3. Those in .*: step-000000002.pt, step-000000004.pt"),
    ],
)
def test_a_refused_command_says_what_differs_and_touches_nothing(straight, change, message):
    before = rig.contents(straight.folder)

    with pytest.raises(PixmendError, match=message):
        rig.train(straight.folder, **change)

    assert rig.contents(straight.folder) == before


def test_models_checkpoints_and_run_folders_are_told_apart(straight, tmp_path):
    last = straight.folder / "checkpoints/step-000000006.pt"
    mistakes = [
        ({"resume": straight.model}, "with --init"),
        ({"resume": straight.folder}, f"use --resume {last}"),
        ({"init": last}, "which --resume continues"),
        ({"out": tmp_path / "model.safetensors"}, "names a folder"),
    ]

    for mistake, message in mistakes:
        with pytest.raises(PixmendError, match=re.escape(message)):
            rig.train(**{"out": tmp_path / "run"} | mistake)


def test_more_steps_and_logging_changes_are_accepted_and_announced(straight, tmp_path, caplog):
    rig.train(tmp_path, steps=4)

    with caplog.at_level(logging.WARNING):
        run = rig.train(tmp_path, log_every=2, checkpoint_every=1)

    assert "log_every was 1 and is now 2; steps was 4 and is now 6" in caplog.text
    assert "steps: 6" in (tmp_path / "config.yaml").read_text()
    assert_same_weights(run.model, straight.model)


def test_changed_files_are_named_and_a_moved_folder_is_not(photos, tmp_path):
    val = shutil.copytree(photos, tmp_path / "elsewhere/data")  # a name that must not mask the training files
    words = ["train", "upscale/tiny", "--out", tmp_path / "run", "--val", val, "batch_size=1", "--data"]
    assert cli(*words, photos, "steps=1").code == 0
    moved = photos.rename(tmp_path / "moved")
    assert "Continuing from step 1" in cli(*words, moved, "steps=2").err
    Image.fromarray(photo(64, 80, seed=99)).save(moved / "0.png")
    (moved / "1.png").rename(moved / "new.png")

    refused = cli(*words, moved, "steps=3")

    assert refused.code == 1
    assert "data/0.png changed; data/1.png is gone; data/new.png is new" in refused.err


@pytest.mark.parametrize("name", ["thesis.txt", "run.json", ".git/config", "checkpoints/mine.pt"])
def test_a_folder_of_other_things_is_never_touched(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"mine": 1}')
    before = sorted(tmp_path.rglob("*")), rig.contents(tmp_path)

    with pytest.raises(PixmendError, match="holds other things"):
        rig.train(tmp_path)

    assert (sorted(tmp_path.rglob("*")), rig.contents(tmp_path)) == before


def test_a_best_model_from_before_the_first_checkpoint_is_kept(tmp_path):
    with pytest.raises(KeyError):
        rig.train(tmp_path, rig.Faulty(rig.break_down, 3), checkpoint_every=6)
    earlier = (tmp_path / "best.safetensors").read_bytes()

    rig.train(tmp_path, seed=1)

    assert (tmp_path / "superseded/1/best.safetensors").read_bytes() == earlier
    assert [row["step"] for row in rig.rows(tmp_path, "loss")] == [1, 2, 3, 4, 5, 6]


def test_a_model_whose_checkpoints_were_deleted_is_never_trained_over(straight, tmp_path):
    folder = shutil.copytree(straight.folder, tmp_path / "run", ignore=shutil.ignore_patterns("*.pt"))
    before = rig.contents(folder)

    assert rig.train(folder).scores == straight.scores
    with pytest.raises(PixmendError, match="no checkpoint to continue from"):
        rig.train(folder, steps=8)

    assert rig.contents(folder) == before
