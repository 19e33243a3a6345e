"""Model files, other people's checkpoints, and the graph cache."""

import itertools
import json
import os
import subprocess
import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import nn

import pixmend
from pixmend import PixmendError
from pixmend.api.models import built_in, open_model
from pixmend.inference.network import LoadedNetwork
from pixmend.modelfile.foreign import read_tensors
from support import cli, photo

X2 = built_in("weights", ".safetensors")["upscale/x2"]


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_that_carries_code_is_refused_unrun(tmp_path, zipped):
    content = {"params": {"weight": torch.zeros(1)}, "extra": Touches(tmp_path / "ran")}
    torch.save(content, tmp_path / "model.pth", _use_new_zipfile_serialization=zipped)

    with pytest.raises(PixmendError, match=r"model\.pth carries code"):
        pixmend.load(tmp_path / "model.pth")

    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("wrapper", [None, "state_dict", "model_state_dict", "params", "net", "anything"])
@pytest.mark.parametrize("prefix", ["", "module.", "_orig_mod."])
def test_weights_are_found_however_they_were_wrapped(tmp_path, wrapper, prefix):
    weights = {"body.weight": torch.arange(3.0), "body.module.bias": torch.ones(2)}
    content = {prefix + name: tensor for name, tensor in weights.items()}
    torch.save({wrapper: content} if wrapper else content, tmp_path / "model.pt")

    torch.testing.assert_close(read_tensors(tmp_path / "model.pt"), weights)


def test_a_checkpoint_from_before_pytorch_1_6_opens_whole_or_not_at_all(tmp_path):
    table = torch.arange(24.0).view(2, 3, 4)
    weights = {
        str(kind): table.to(kind) for kind in (torch.half, torch.bfloat16, torch.double, torch.uint8, torch.bool)
    }
    weights |= {"view": table.mT[1, 1:], "whole": nn.Parameter(table), "none": table[:0].long(), "one": torch.tensor(7)}
    beside = {"args": Namespace(rate=1), "best": np.float64(3), "curve": np.ones(2), "milestones": Counter([5])}
    torch.save({"state_dict": weights, **beside}, path := tmp_path / "old.pth", _use_new_zipfile_serialization=False)

    torch.testing.assert_close(read_tensors(path), weights, atol=0, rtol=0)

    whole = path.read_bytes()
    for length in range(1, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(PixmendError, match="truncated"):
            read_tensors(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs", "not a checkpoint"),
        (X2.read_bytes()[:5000], "truncated"),
        (X2.read_bytes()[:-1], "truncated"),
    ],
    ids=["empty", "text", "cut in the header", "cut at the end"],
)
def test_a_broken_model_file_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "model.safetensors").write_bytes(content)

    with pytest.raises(PixmendError, match=rf"model\.safetensors is .*{cause}"):
        pixmend.load(tmp_path / "model.safetensors")


def rewritten(path, tensors=None, **changes):
    model = open_model(X2)
    header = {"format": 1, "task": model.task, "architecture": model.architecture, "card": {}} | changes
    save_file(tensors or load_file(X2), path, {"pixmend": json.dumps(header)})
    return path


def test_models_that_do_not_fit_are_refused(tmp_path):
    fewer = {name: tensor for name, tensor in load_file(X2).items() if name != "tail.weight"}
    torch.save({"a": torch.zeros(1), "b": torch.zeros(1)}, tmp_path / "unknown.pt")

    with pytest.raises(PixmendError, match=r"does not fit.*tail\.weight"):
        pixmend.load(rewritten(tmp_path / "a", fewer))(photo(4, 4))
    with pytest.raises(PixmendError, match="newer pixmend"):
        pixmend.load(rewritten(tmp_path / "b", format=2))
    with pytest.raises(PixmendError, match="model for depth, not for upscale"):
        pixmend.load(rewritten(tmp_path / "c", task="depth"), task="upscale")
    with pytest.raises(PixmendError, match="no network that pixmend knows"):
        pixmend.load(tmp_path / "unknown.pt")
    with pytest.raises(PixmendError, match="Did you mean upscale/x"):
        pixmend.load("upscale-x4")


def test_hub_addresses_name_a_repository_and_a_file(monkeypatch):
    asked = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *where: asked.append(where) or X2)

    assert pixmend.load("hf://owner/repo/weights/x2.safetensors")(photo(4, 5)).shape == (8, 10, 3)
    assert asked == [("owner/repo", "weights/x2.safetensors")]


def test_built_in_models_have_cards_and_stay_small():
    paths = built_in("weights", ".safetensors")
    listing = cli("list").out

    assert sum(path.stat().st_size for path in paths.values()) < 15e6
    for name, path in paths.items():
        card = open_model(name).card
        assert all(card[key] for key in ("summary", "command", "data", "terms", "scores", "fails"))
        assert name in listing
        assert path.stat().st_size < (8e6 if name.startswith("depth") else 1e6)


def test_a_job_with_a_cached_graph_never_imports_pytorch(tmp_path):
    Image.fromarray(photo(20, 30)).save(tmp_path / "in.png")
    pixmend.load("upscale/x2", device="cpu")(tmp_path / "in.png", tmp_path / "first.png")
    script = (
        "import pixmend, sys; pixmend.load('upscale/x2', device='cpu')('in.png', 'second.png'); print(*sys.modules)"
    )

    modules = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()

    assert "openvino" in modules
    assert not {"torch", "pydantic", "cv2"} & set(modules)
    np.testing.assert_array_equal(Image.open(tmp_path / "first.png"), Image.open(tmp_path / "second.png"))


class SizeBound(nn.Module):
    """Tracing freezes this one's divisor."""

    def forward(self, image):
        return image / int(image.shape[2])


@pytest.mark.parametrize("make", [lambda: nn.Conv2d(3, 3, 3, padding=1), SizeBound])
def test_compiled_networks_match_pytorch_at_any_size_even_from_a_damaged_cache(make, tmp_path, monkeypatch):
    monkeypatch.setenv("PIXMEND_CACHE", str(tmp_path))
    module, image = make(), np.random.default_rng(0).random((1, 3, 5, 11), np.float32)

    def result():
        return LoadedNetwork({}, lambda: module, "cpu", "digest").compiled(pixels=10**6)(image)

    expected = module(torch.tensor(image)).detach()
    np.testing.assert_allclose(result(), expected, atol=1e-5)
    for path in (tmp_path / "graphs").iterdir():
        os.truncate(path, path.stat().st_size // 2)
    np.testing.assert_allclose(result(), expected, atol=1e-5)


def test_a_graph_that_is_slower_than_pytorch_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setenv("PIXMEND_CACHE", str(tmp_path))
    module, calls = nn.Conv2d(3, 3, 1), []
    module.register_forward_hook(lambda *_: calls.append(None))

    def pytorch_runs(digest, graph_seconds):
        clock = itertools.accumulate(itertools.cycle([0, graph_seconds, 0, 1]))
        monkeypatch.setattr("pixmend.inference.conversion.time", SimpleNamespace(process_time=clock.__next__))
        function = LoadedNetwork({}, lambda: module, "cpu", digest).compiled(pixels=10**7)
        function(np.ones((1, 3, 4, 4), np.float32))
        calls.clear()
        function(np.ones((1, 3, 4, 4), np.float32))
        return bool(calls)

    assert pytorch_runs("slow", 2)
    assert not pytorch_runs("fast", 0.5)


class Shuffled(nn.Module):
    def __init__(self, ending):
        super().__init__()
        self.ending = ending

    def forward(self, image):
        result = nn.functional.pixel_shuffle(image.repeat_interleave(4, 1), 2)
        return {"shuffle": lambda: result, "new": lambda: 1 - result, "in place": lambda: result.neg_().add_(1)}[
            self.ending
        ]()


@pytest.mark.parametrize("ending", ["shuffle", "new", "in place"])
def test_an_eight_bit_graph_keeps_whatever_follows_the_shuffle(ending):
    pixels = photo(5, 7)[None]
    network = LoadedNetwork({}, lambda: Shuffled(ending), "cpu", ending, built_in=True)
    function = network.compiled(pixels=1, eight_bit=True)

    result = function(pixels)

    assert all(function.func._graphs.values()), "it was not converted"
    np.testing.assert_array_equal(result, (pixels if ending == "shuffle" else ~pixels).repeat(2, 1).repeat(2, 2))


class Pole(nn.Module):
    """Not finite for a black picture alone."""

    def forward(self, image):
        return image / image.mean()


@pytest.mark.parametrize("digest", [None, "pole"])
def test_rounding_to_eight_bits_does_not_hide_a_nan(digest):
    function = LoadedNetwork({}, Pole, "cpu", digest, built_in=True).compiled(pixels=1, eight_bit=True)

    with pytest.raises(PixmendError, match="not finite"):
        function(np.zeros((1, 4, 4, 3), np.uint8))


def test_pytorch_keeps_to_the_granted_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # read late, as a quota is, so PyTorch has not seen it
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        during = LoadedNetwork({}, nn.Identity, "cpu").run(lambda: torch.tensor(torch.get_num_threads()))
        assert (during, torch.get_num_threads()) == (1, 3)
    finally:
        torch.set_num_threads(before)


def test_a_library_call_leaves_the_threads_and_the_allocator_alone(tmp_path):
    script = """
import ctypes, cv2, numpy, torch, pixmend, pixmend.machine
pixmend.machine.ctypes = None  # the allocator is tuned through it
torch.set_num_threads(3), cv2.setNumThreads(5)
picture = numpy.zeros((16, 32, 3), numpy.uint8)
pixmend.load("upscale/x2")(picture), pixmend.load("unroll")([picture] * 3, "out.mp4", readout=1)
pixmend.load("inpaint")([picture] * 3, box=(1, 1, 4, 4))
print(torch.get_num_threads(), cv2.getNumThreads())
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split() == ["3", "5"]


def test_a_cache_that_cannot_be_written_is_no_obstacle(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PIXMEND_CACHE", str(tmp_path / "file/cache"))

    assert pixmend.load("upscale/x2")(photo(4, 5)).shape == (8, 10, 3)


class Halves(nn.Module):
    """A trace holds only the branch for narrow pictures, whose shapes are wrong for wide ones."""

    def forward(self, image):
        return image + (torch.ones(1, 1, 1, 200)[..., : image.shape[3]] if image.shape[3] <= 200 else 2)


class Capped(nn.Module):
    """Like a pool with a largest window: only the values of a trace are wrong for wide pictures."""

    def forward(self, image):
        return image + 1 + min(image.shape[3], 200) // 200 - image.shape[3] // 400


class Counted(nn.Module):
    def forward(self, image):
        return image + 1 + int(image.shape[3] // 200)


@pytest.mark.parametrize("pixels", [1, 10**6])
@pytest.mark.parametrize(("module", "wide"), [(Halves, 3), (Capped, 2), (Counted, 4)])
def test_a_size_that_the_trace_does_not_fit_goes_to_pytorch(module, wide, pixels):
    function = LoadedNetwork({}, module, "cpu", module.__name__, built_in=True).compiled(pixels=pixels)

    for width, expected in ((7, 2), (450, wide), (9, 2)):
        np.testing.assert_array_equal(function(np.ones((1, 3, 4, width), np.float32)), expected)
    assert all(function.func._graphs.values()), "it was not converted"


@pytest.mark.filterwarnings("ignore:torch.meshgrid")
@pytest.mark.parametrize("family", ["DCTLSA", "CRAFT"])
def test_attention_networks_run_as_graphs_and_give_spandrels_pixels(family, tmp_path, monkeypatch):
    import spandrel
    from spandrel.architectures import CRAFT, DCTLSA

    torch.manual_seed(0)
    module = DCTLSA.DCTLSA(nf=10) if family == "DCTLSA" else CRAFT.CRAFT(depths=[1], num_heads=[6])
    torch.save(module.state_dict(), path := tmp_path / "model.pth")
    pixels = photo(32, 48)
    theirs = spandrel.ModelLoader().load_from_file(path).eval()(torch.tensor(pixels).permute(2, 0, 1)[None] / 255)
    monkeypatch.setattr("pixmend.inference.network.LARGE_JOB", 0)
    monkeypatch.setattr("pixmend.inference.conversion._SLOWER", np.inf)
    mend = pixmend.load(path, device="cpu")
    mend(photo(17, 23))
    monkeypatch.delattr(LoadedNetwork, "_tensor")  # PyTorch's way in

    np.testing.assert_allclose(mend(pixels), 255 * theirs[0].permute(1, 2, 0), atol=0.51)
