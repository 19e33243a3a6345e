"""The perceptual loss and LPIPS, on timm's VGG-16."""

from pathlib import Path

import pytest
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch.nn import functional as F
from torchvision.models import alexnet

import pixmend
from pixmend.api.training import open_recipe
from pixmend.contracts import Start
from pixmend.errors import PixmendError
from pixmend.losses.perceptual import Perceptual
from pixmend.metrics.lpips import Lpips
from support import photo

PICTURES = photo(32, 40), photo(32, 40, seed=1)
TENSORS = [torch.tensor(pixels).permute(2, 0, 1)[None] / 255 for pixels in PICTURES]


@pytest.fixture(scope="module")
def vgg():
    try:
        return load_file(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
    except OSError as error:
        pytest.skip(f"VGG-16 cannot be downloaded: {error}")


def convolutions(weights, x):
    """The output of each of VGG-16's convolutions, before its ReLU."""
    outputs = {}
    for index in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28):
        x = F.max_pool2d(x, 2) if index in (5, 10, 17, 24) else x
        outputs[index] = F.conv2d(x, weights[f"features.{index}.weight"], weights[f"features.{index}.bias"], padding=1)
        x = outputs[index].relu()
    return outputs


def test_the_published_loss_is_l1_at_conv3_3_of_raw_bgr_and_leaves_vgg_frozen(vgg):
    class Centre(torch.nn.Module):
        def forward(self, frames):
            return frames[:, 1, :3]

    task, recipe = open_recipe("unroll/jcd", {"perceptual.network": "vgg16.tv_in1k"})
    training = task.training(recipe, Start(Centre(), {"name": "custom"}))
    frames = torch.stack([TENSORS[0]] * 3, 1).requires_grad_()

    loss = training.losses({"input": frames, "target": TENSORS[1]})["perceptual"]
    loss.backward()

    torch.testing.assert_close(loss, F.l1_loss(*(convolutions(vgg, x.flip(1))[14] for x in TENSORS)))
    assert frames.grad.any()
    assert all(weight.grad is None for helper in training.helpers() for weight in helper.parameters())


def test_eval_gives_the_lpips_of_its_paper(vgg, tmp_path):
    package = pytest.importorskip("lpips")
    for pixels, name in zip(PICTURES, ("rolling", "global_middle"), strict=True):
        Image.fromarray(pixels).save(tmp_path / f"0_{name}.png")

    scores = pixmend.evaluate("unroll", tmp_path, "nothing", lpips="vgg")

    heads = torch.load(Path(package.__file__).parent / "weights/v0.1/vgg.pth", "cpu", weights_only=False).values()
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    ours, theirs = (convolutions(vgg, (x - mean) / deviation) for x in TENSORS)
    squares = [(F.normalize(ours[i].relu()) - F.normalize(theirs[i].relu())) ** 2 for i in (2, 7, 14, 21, 28)]
    expected = sum(F.conv2d(square, head).mean() for square, head in zip(squares, heads, strict=True))
    assert scores.mean["lpips"] == pytest.approx(float(expected), rel=1e-4)


def test_lpips_takes_alexnet_from_a_file(tmp_path):
    pytest.importorskip("lpips")
    with torch.device("meta"):
        shapes = alexnet().features.state_dict(prefix="features.")
    weights = {name: torch.randn(tensor.shape) for name, tensor in shapes.items()}
    torch.save(weights, tmp_path / "alex.pth", _use_new_zipfile_serialization=False)
    torch.save(dict(list(weights.items())[:4]), tmp_path / "part.pth")

    assert Lpips(str(tmp_path / "alex.pth"))(*PICTURES) == Lpips(str(tmp_path / "alex.pth"))(*PICTURES) > 0
    with pytest.raises(PixmendError, match=r"part\.pth does not hold"):
        Lpips(str(tmp_path / "part.pth"))


def test_the_loss_takes_torchvisions_old_file(vgg, tmp_path):
    head = {"classifier.0": "pre_logits.fc1", "classifier.3": "pre_logits.fc2", "classifier.6": "head.fc"}
    weights = {name: tensor for name, tensor in vgg.items() if name.startswith("features")}
    for theirs, ours in head.items():  # broadcast zeros keep the file small
        weights[f"{theirs}.weight"] = torch.zeros(()).expand(vgg[f"{ours}.weight"].flatten(1).shape)
        weights[f"{theirs}.bias"] = vgg[f"{ours}.bias"]
    torch.save(weights, tmp_path / "vgg16.pth", _use_new_zipfile_serialization=False)

    loss = Perceptual("vgg16.tv_in1k", tmp_path / "vgg16.pth", normalise=False)(*TENSORS)

    torch.testing.assert_close(loss, F.l1_loss(*(convolutions(vgg, x)[14] for x in TENSORS)))


def test_the_loss_never_falls_back_to_random_weights(tmp_path, monkeypatch):
    def unreachable(*args, **kwargs):
        raise OSError("no route to the hub")

    monkeypatch.setattr("timm.create_model", unreachable)

    with pytest.raises(PixmendError, match=r"vgg19.*no route"):
        Perceptual("vgg19.tv_in1k")
    with pytest.raises(PixmendError, match="does not exist"):
        Perceptual("vgg19.tv_in1k", tmp_path / "absent.pth")
