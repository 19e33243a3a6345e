"""What users get when they install: the wheel, its dependencies, the command line and the Python API."""

import os
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import offline

ROOT = Path(__file__).parents[2]

_GUARD = """
import pathlib
import offline

def record(attempt):
    with pathlib.Path.home().joinpath("attempts").open("a") as file:
        print(attempt, file=file)

offline.go_offline(record)
"""


def brought_by(requirements):
    """The installed distributions that these requirements name, and all that they need in turn, by name."""
    found, seen, waiting = {}, set(), [(line, "") for line in requirements]
    while waiting:
        line, extra = waiting.pop()
        wanted = Requirement(line)
        if wanted.marker and not wanted.marker.evaluate({"extra": extra}):
            continue
        name = canonicalize_name(wanted.name)
        found[name] = metadata.distribution(name)
        for own_extra in {"", *wanted.extras}:
            if (name, own_extra) not in seen:
                seen.add((name, own_extra))
                waiting += [(inner, own_extra) for inner in found[name].requires or ()]
    return found


class NewUser:
    """Runs programs in an empty home, with no caches and no telemetry opt-outs. Their Pythons cannot go online."""

    def __init__(self, home):
        self.home, guard = home, home / ".guard"
        guard.mkdir()
        shutil.copy(offline.__file__, guard)
        (guard / "sitecustomize.py").write_text(_GUARD)
        kept = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH", "OMP_NUM_THREADS") if name in os.environ}
        self.environment = {**kept, "HOME": str(home), "PYTHONPATH": str(guard), "PYTHONUTF8": "1"}

    @property
    def attempts(self):
        log = self.home / "attempts"
        return log.read_text().splitlines() if log.exists() else []

    def run(self, *words, status=0, **variables):
        done = subprocess.run(words, cwd=self.home, env=self.environment | variables, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done
