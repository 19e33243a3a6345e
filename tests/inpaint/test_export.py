import numpy as np
import onnxruntime
import torch

import pixmend
from pixmend.modelfile.native import write_model
from pixmend.tasks.inpaint.networks import build

LAFC = {"name": "lafc", "width": 4, "flows": 3, "residual": True, "leaky": False, "size": [16, 28]}
FGT = {"name": "fgt", "width": 4, "hidden": 8, "blocks": 1, "feed": 1, "size": [16, 28], "signed_flow": False}


def test_fgt_and_its_lafc_become_onnx_for_any_size_and_number_of_frames(tmp_path):
    torch.manual_seed(0)
    architecture = FGT | {"completer": LAFC}
    network = build(architecture).eval().requires_grad_(False)
    network.completer.decode[-1].weight.normal_(std=0.1)  # it starts at zero, which would hide the rest
    write_model(tmp_path / "fgt.safetensors", "inpaint", architecture, network.state_dict(), {})

    paths = pixmend.export(tmp_path / "fgt.safetensors", tmp_path / "fgt.onnx")

    assert [path.name for path in paths] == ["fgt.onnx", "fgt.completer.onnx"]
    cases = (network, 1, {"frames": 3, "holes": 1, "flows": 2}), (network.completer, 3, {"flows": 2, "holes": 1})
    for path, (module, frames, channels) in zip(paths, cases, strict=True):
        session = onnxruntime.InferenceSession(path)
        for size in (8, 12), (96, 136):
            inputs = {name: torch.rand(1, frames, count, *size) for name, count in channels.items()}
            [result] = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
            np.testing.assert_allclose(result, module(**inputs), atol=1e-4)
