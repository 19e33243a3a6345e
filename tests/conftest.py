import os
from pathlib import Path

import pytest

os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1", ORT_DISABLE_TELEMETRY="1")
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    os.environ.setdefault("OMP_NUM_THREADS", "1")

from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["PIXMEND_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    """The folder that holds `data` and `reference`."""
    if "PIXMEND_TEST_DATA" not in os.environ:
        pytest.skip("PIXMEND_TEST_DATA is not set")
    return Path(os.environ["PIXMEND_TEST_DATA"])


@pytest.fixture
def photos(tmp_path):
    """A folder of six small pictures."""
    from support import write_photos

    return write_photos(tmp_path / "photos")


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.gpu) for name in ("cuda", "mps")])
def gpu(request):
    """The name of each kind of GPU that is here."""
    import torch

    if not getattr(torch, request.param).is_available():
        pytest.skip(f"no {request.param} device")
    return request.param


@pytest.fixture
def as_if_on_gpu(monkeypatch):
    """Call it, and networks loaded from then on take the GPU's path (float16, batches), but on the CPU."""
    return lambda: monkeypatch.setattr("pixmend.inference.network.means_cpu", lambda _: False)
