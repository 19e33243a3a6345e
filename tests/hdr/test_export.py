"""The ONNX files, called as the manual says, at sizes that the export never saw."""

import numpy as np
import onnxruntime
import torch

import pixmend
from pixmend.modelfile.native import write_model
from pixmend.ops.colour import to_float
from pixmend.tasks.hdr.inputs import queries
from pixmend.tasks.hdr.inputs.guide import Guide
from pixmend.tasks.hdr.networks import build
from support import photo


def exported(network, architecture, folder):
    write_model(folder / "model.safetensors", "hdr", architecture, network.state_dict(), {})
    paths = pixmend.export(folder / "model.safetensors", folder / "model.onnx")
    return {path.name: onnxruntime.InferenceSession(path) for path in paths}


def test_the_gain_network_s_two_files_take_any_size(tmp_path):
    torch.manual_seed(0)
    architecture = {"name": "gain", "width": 6, "hidden": 8, "height": 128, "dropout": 0}
    network = build(architecture).eval().requires_grad_(False)
    overview = Guide.of(photo(192, 384).clip(0, 200) + 55).overview[None]
    around, context = np.random.default_rng(0).random((2, 1, 16, 1, 37), np.float32)

    files = exported(network, architecture, tmp_path)

    [maps] = files["model.onnx"].run(None, {"overview": overview})
    [gain] = files["model.gain.onnx"].run(None, {"around": around, "context": context})
    assert maps.shape == (1, 19, 24, 48)
    assert maps[0, 16:].any()
    np.testing.assert_allclose(maps, network.study(torch.tensor(overview)), atol=1e-4)
    np.testing.assert_allclose(gain, network.gain(torch.tensor(around), torch.tensor(context)), atol=1e-5)


def test_sritmo_s_two_files_enlarge_as_its_weights_say(tmp_path):
    architecture = {"name": "sritmo", "width": 8, "hidden": 16, "blocks": 1}
    network, pixels = build(architecture), to_float(photo(9, 11)).transpose(2, 0, 1)[None]
    network.start_as_interpolation()
    rows, cols = np.indices((23, 27)).reshape(2, -1)

    files = exported(network, architecture, tmp_path)

    [features] = files["model.onnx"].run(None, {"photo": pixels})
    asked = {
        "features": np.pad(features[0], [(0, 0), (1, 1), (1, 1)]),
        "cell": queries.cell((9, 11), (23, 27)),
        "corners": queries.corners_in_whole(rows, cols, (9, 11), (23, 27)),
        "angles": queries.angles(rows, cols, (23, 27), published=False),
    }
    [both] = files["model.both.onnx"].run(None, {name: array[None] for name, array in asked.items()})
    bilinear = torch.nn.functional.interpolate(torch.tensor(pixels), (23, 27), mode="bilinear")
    np.testing.assert_allclose(both[0, :, 3:], bilinear[0].flatten(1).T, atol=1e-5)
