"""Nothing reaches for the network unasked. The manual's examples and the wheel's check run under the same guard."""

import socket
import sys

import pytest

from install import NewUser
from support import write_photos

SESSION = """
import sys
from pixmend.cli.commands import app

for line in sys.argv[1:]:
    assert not app(line.split(), standalone_mode=False), line
assert {"openvino", "onnxruntime", "tensorboard"} <= sys.modules.keys()
"""


def test_libraries_with_telemetry_stay_silent_for_a_new_user(tmp_path):
    write_photos(tmp_path / "photos", count=2)
    user = NewUser(tmp_path)

    user.run(
        *(sys.executable, "-c", SESSION),
        "train upscale/tiny --data photos --out run steps=1",
        "upscale photos/0.png -o big.png --model run --int8",
        "export run -o model.onnx",
    )

    assert user.attempts == []


@pytest.fixture
def hub():
    """A socket of our own, to stand for Hugging Face."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def test_naming_a_remote_model_is_an_attempt_that_the_guard_sees_and_stops(tmp_path, hub):
    user, words = NewUser(tmp_path), ["export", "hf://owner/repo/file.pth", "-o", "model.safetensors"]

    done = user.run(
        sys.executable, "-m", "pixmend", *words, status=1, HF_ENDPOINT="http://{}:{}".format(*hub.getsockname())
    )

    assert "Could not download hf://owner/repo/file.pth" in done.stderr
    assert set(user.attempts) == {"look up 127.0.0.1"}
    with pytest.raises(BlockingIOError):
        hub.accept()


def test_the_guard_stops_an_import_that_has_not_opted_out(tmp_path):
    (tmp_path / "openvino.py").touch()  # stands in for the real one
    user = NewUser(tmp_path)

    user.run(sys.executable, "-c", "import openvino", status=1)

    assert user.attempts == ["import openvino with its telemetry on"]
