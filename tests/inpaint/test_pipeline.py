from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn

import pixmend
from contract.cases.inpaint import pan
from pixmend.errors import PixmendError
from pixmend.tasks.inpaint.motion.raft import Raft
from pixmend.tasks.inpaint.networks import build
from pixmend.tasks.inpaint.networks.fgt import Fgt
from pixmend.tasks.inpaint.predictors.network import Pipeline
from support import reference_weights

BOX = {"box": (30, 16, 16, 16), "dilate": 0}
HOLE = np.s_[:, 16:32, 30:46]


class Constant(nn.Module):
    """Paints everything red, and keeps what it was shown."""

    def __init__(self):
        super().__init__()
        self.colour, self.calls = nn.Parameter(torch.tensor([1.0, -1, -1])), []

    def forward(self, frames, holes, flows):
        self.calls.append((frames, holes, flows))
        return self.colour.view(3, 1, 1).expand_as(frames)


def test_a_folder_of_the_authors_checkpoints_is_a_model(shared, tmp_path):
    for name, folder in {
        "fgt": "FGT/checkpoint",
        "lafc": "LAFC/checkpoint",
        "lafc/single": "FGT/flowCheckPoint",
    }.items():
        (tmp_path / folder).mkdir(parents=True)
        torch.save({"model_state_dict": reference_weights(shared, name)}, tmp_path / folder / "weights.pth.tar")
        (tmp_path / folder / "config.yaml").write_text("cnum: 64\n")
    frames = pan(3, (37, 51), speed=0)

    mend = pixmend.load(tmp_path)
    results = mend(frames, **BOX)

    architecture = mend.network(None).architecture
    assert architecture["signed_flow"] and architecture["completer"]["flows"] == 3
    assert pixmend.load(tmp_path / "FGT").network(None).architecture["completer"]["leaky"]
    assert (results[HOLE] != frames[HOLE]).any()
    results[HOLE] = frames[HOLE]
    np.testing.assert_array_equal(results, frames)


def test_the_transformer_paints_only_what_no_frame_shows():
    mend = pixmend.load(Constant(), task="inpaint", **BOX)
    moving, still = pan(14, speed=3), pan(3, speed=0)

    assert np.abs(mend(moving).astype(int) - moving)[HOLE].mean() < 3
    assert (mend(still)[HOLE] == (255, 0, 0)).all()
    assert (mend(moving, propagate=False)[HOLE] == (255, 0, 0)).all()


def test_the_transformer_sees_a_crop_of_a_large_frame_without_its_hole():
    network, frames = Constant(), np.full((2, 960, 1728, 1), 255, np.uint8)

    results = pixmend.load(network, task="inpaint")(frames, box=(1600, 100, 40, 30), dilate=0, propagate=False)

    [(seen, holes, _)] = network.calls
    assert seen.shape == (1, 2, 3, 240, 432)
    assert holes[0, 0].sum() == 40 * 30
    torch.testing.assert_close(seen, 1 - holes.expand_as(seen))
    assert (results[:, 100:130, 1600:1640] == 76).all()


def test_a_long_clip_streams_with_bounded_windows_and_one_encoding_a_frame(monkeypatch):
    lafc = {"name": "lafc", "width": 4, "flows": 3, "residual": True, "leaky": False, "size": [16, 28]}
    network = build({"name": "fgt", "width": 4, "hidden": 8, "blocks": 1, "feed": 1, "completer": lafc})
    monkeypatch.setattr(
        type(pixmend.load("inpaint").task),
        "describe",
        lambda *_: {"name": "fgt", "size": [16, 28], "signed_flow": False, "completer": lafc},
    )
    for name, frames in {"REACH": 10, "LOOKAHEAD": 4, "CHUNK": 7}.items():
        monkeypatch.setattr(Pipeline, name, frames)
    encoded, completed, windows, decode = [], [], [], Fgt.decode
    network.frame_encoder.register_forward_hook(lambda _, inputs, __: encoded.append(len(inputs[0])))
    network.completer.register_forward_hook(lambda *_: completed.append(1))
    monkeypatch.setattr(Fgt, "decode", lambda self, e, n: windows.append(e.tokens.shape[1]) or decode(self, e, n))

    results = pixmend.load(network, task="inpaint")(pan(53, speed=0), **BOX)

    assert len(results) == sum(encoded) == 53
    assert len(completed) == 2 * 52
    assert len(windows) == 11 and max(windows) == 13


def test_raft_runs_from_a_file_of_torchvisions_weights(tmp_path, monkeypatch):
    from torchvision.models.optical_flow import raft_large

    monkeypatch.setattr("pixmend.tasks.inpaint.motion.raft.ITERATIONS", 1)
    network, frames = raft_large(), pan(2, speed=4)
    # A flow head of constant output: one cell, which is 8 pixels of the enlarged frame, leftwards.
    nn.init.zeros_(network.update_block.flow_head.conv2.weight)
    network.update_block.flow_head.conv2.bias.data = torch.tensor([-1.0, 0])
    torch.save(network.state_dict(), tmp_path / "raft.pth")
    torch.save({"other": torch.zeros(1)}, tmp_path / "other.pth")

    flow = Raft(str(tmp_path / "raft.pth"))(*frames)

    np.testing.assert_allclose(flow[8:-8, 8:-8].reshape(-1, 2) - (-4, 0), 0, atol=1e-3)
    assert pixmend.load("inpaint")(frames, flow=str(tmp_path / "raft.pth"), **BOX).shape == frames.shape
    with mock.patch("pixmend.tasks.inpaint.motion.raft.torch_device", return_value=torch.device("cpu")) as chosen:
        pixmend.load("inpaint", device="cpu")(frames[:1], flow=str(tmp_path / "raft.pth"), **BOX)
    chosen.assert_called_once_with("cpu")
    with pytest.raises(PixmendError, match="raft_large"):
        Raft(str(tmp_path / "other.pth"))
