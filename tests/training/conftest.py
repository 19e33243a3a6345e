import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import torch

from training import rig


@pytest.fixture
def start(tmp_path):
    """Starts processes, and leaves none behind."""
    started, numbers = [], itertools.count()

    def start(call, **environment):
        started.append(rig.Process(call, tmp_path / f"process-{next(numbers)}", **environment))
        return started[-1]

    yield start
    for process in started:
        if process.process.is_alive():
            process.kill()


@pytest.fixture
def team(start):
    """Starts one call on several processes, with the variables that `torchrun` sets."""

    def team(call, size=2, **environment):
        shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(rig.free_port()), "WORLD_SIZE": str(size)}
        shared["GLOO_SOCKET_IFNAME"] = rig.LOOPBACK
        return [start(call, RANK=str(r), LOCAL_RANK=str(r), **shared, **environment) for r in range(size)]

    return team


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    """As in the processes that we start, since the number of threads decides how sums are rounded."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="package")
def straight(tmp_path_factory, one_thread):
    """The rig's usual run, undisturbed."""
    return rig.train(tmp_path_factory.mktemp("straight"))


@pytest.fixture
def inbox(monkeypatch):
    """A loopback server that keeps the notifications sent to `url`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    messages = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        secret = "s3cret-token"
        yield SimpleNamespace(url=f"json://127.0.0.1:{server.server_port}/{secret}", secret=secret, messages=messages)
        server.shutdown()
