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
from support import cli, photo


def test_an_onnx_upscaler_gives_the_same_picture_at_a_new_size(tmp_path):
    picture = photo(23, 31).astype(np.float32) / 255

    assert cli("export", "upscale/x3", "-o", tmp_path / "x3.onnx").code == 0

    [result] = onnxruntime.InferenceSession(tmp_path / "x3.onnx").run(None, {"image": picture.transpose(2, 0, 1)[None]})
    np.testing.assert_allclose(result[0].transpose(1, 2, 0).clip(0, 1), pixmend.load("upscale/x3")(picture), atol=1e-4)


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
