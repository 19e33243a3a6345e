"""The ONNX files, on pictures that the export never saw."""

import numpy as np
import onnxruntime
import pytest
import torch

import pixmend
from pixmend.modelfile.native import write_model
from pixmend.ops.colour import to_float
from pixmend.tasks.depth.config import ModelConfig
from pixmend.tasks.depth.networks import fresh, swin
from support import photo


@pytest.mark.parametrize(
    ("keys", "height", "free"),
    [({"encoder": "test_convnext"}, 128, True), ({"name": "s2net", "encoder": "swin_least", "nside": 8}, 64, False)],
    ids=["roomnet", "s2net"],
)
def test_the_file_gives_pytorch_s_depth(keys, height, free, tmp_path, monkeypatch):
    monkeypatch.setitem(swin.SIZES, "swin_least", (32, (2, 0, 0, 0)))
    torch.manual_seed(0)
    network, architecture = fresh(ModelConfig(height=64, width=32, **keys))
    for weight in network.eval().requires_grad_(False).parameters():
        weight += 0.05 * torch.randn_like(weight)  # RoomNet's head starts at zero
    write_model(tmp_path / "model.safetensors", "depth", architecture, network.state_dict(), {})
    image = to_float(photo(height, 2 * height)).transpose(2, 0, 1)[None]

    [path] = pixmend.export(tmp_path / "model.safetensors", tmp_path / "model.onnx")

    session = onnxruntime.InferenceSession(path)
    np.testing.assert_allclose(session.run(None, {"image": image})[0], network(torch.tensor(image)), rtol=1e-4)
    assert [isinstance(side, str) for side in session.get_inputs()[0].shape] == [False, False, free, free]
