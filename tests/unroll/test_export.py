import numpy as np
import onnxruntime
import torch

import pixmend
from pixmend.modelfile.native import write_model
from pixmend.tasks.unroll.networks import build


def test_jcd_becomes_onnx_for_any_size(tmp_path):
    torch.manual_seed(0)
    architecture = {"name": "jcd", "width": 4, "blocks": 1, "dense_blocks": 1, "groups": 2, "readout": False}
    network = build(architecture).eval().requires_grad_(False)
    network.coarse.head.bias += 4  # so that pixels move, and leave holes
    write_model(tmp_path / "jcd.safetensors", "unroll", architecture, network.state_dict(), {})

    [path] = pixmend.export(tmp_path / "jcd.safetensors", tmp_path / "jcd.onnx")

    session = onnxruntime.InferenceSession(path)
    for size in (8, 12), (36, 100):
        frames = torch.rand(1, 3, 4, *size)
        np.testing.assert_allclose(session.run(None, {"frames": frames.numpy()})[0], network(frames), atol=1e-4)
