import json

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

import pixmend
from pixmend.contracts import Signature
from pixmend.inference.network import LoadedNetwork
from pixmend.inference.onnx import write_onnx
from pixmend.modelfile.native import write_model
from pixmend.tasks.upscale.networks import build, our_architecture
from support import cli, photo


def test_an_onnx_upscaler_gives_the_same_picture_at_a_new_size(tmp_path):
    picture = photo(23, 31).astype(np.float32) / 255

    assert cli("export", "upscale/x3", "-o", tmp_path / "x3.onnx").code == 0

    [result] = onnxruntime.InferenceSession(tmp_path / "x3.onnx").run(None, {"image": picture.transpose(2, 0, 1)[None]})
    np.testing.assert_allclose(result[0].transpose(1, 2, 0).clip(0, 1), pixmend.load("upscale/x3")(picture), atol=1e-4)


def test_srconvnet_becomes_onnx_for_odd_and_even_sizes(tmp_path):
    torch.manual_seed(0)
    architecture = our_architecture("srconvnet", scale=2, colors=3, width=16, blocks=1, heads=2, kernels=2)
    network = build(architecture, {}).eval().requires_grad_(False)
    network.blocks[0].attention.layer_scale += 0.05  # so that the Fourier branch counts
    write_model(tmp_path / "a.safetensors", "upscale", architecture, network.state_dict(), {})

    session = onnxruntime.InferenceSession(*pixmend.export(tmp_path / "a.safetensors", tmp_path / "a.onnx"))

    for size in ((23, 32), (18, 27)):
        image = torch.rand(1, 3, *size)
        np.testing.assert_allclose(session.run(None, {"image": image.numpy()})[0], network(image), atol=1e-4)


class Eigen(nn.Module):
    def forward(self, image):
        return image + torch.linalg.eigvalsh(image[0, 0, :2, :2]).sum()


def test_an_operation_in_the_way_is_named(tmp_path):
    signature = Signature(lambda height, width: {"image": (1, 1, height, width)})

    with pytest.raises(pixmend.PixmendError, match="eig"):
        write_onnx(LoadedNetwork({}, Eigen, "cpu"), signature, tmp_path / "out.onnx", "mine")


def test_a_published_checkpoint_becomes_one_of_our_files(shared, tmp_path):
    published = shared / "data/sr/checkpoints/spanf_x4.safetensors"

    [ours] = pixmend.export(published, tmp_path / "ours.safetensors")

    assert b'\\"name\\": \\"spanf\\"' in ours.read_bytes()
    np.testing.assert_allclose(pixmend.load(ours)(photo(9, 9)), pixmend.load(published)(photo(9, 9)), atol=1)


def test_a_recipe_can_be_printed_in_full_and_as_a_schema():
    assert "keep_checkpoints: 3" in cli("recipe", "upscale/tiny", "--full").out
    schema = json.loads(cli("recipe", "upscale/tiny", "--schema").out)
    assert "lamb" in schema["$defs"]["Optim"]["properties"]["name"]["enum"]
    assert schema["additionalProperties"] is False
