"""Graphs on disk. An entry is written whole and has a checksum; one without parts records a failed conversion."""

import tempfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pixmend.files import atomic
from pixmend.inference.conversion import openvino


def store(path: Path, parts: Sequence[bytes]) -> None:
    content = b"".join(piece for part in parts for piece in (len(part).to_bytes(8), part))
    with suppress(OSError), atomic(path) as draft, draft.open("wb") as file:
        file.writelines([content, zlib.crc32(content).to_bytes(4)])


def fetch(path: Path) -> list[bytes] | None:
    """What `store` wrote, or None if it is missing or damaged."""
    try:
        stored = memoryview(path.read_bytes())
    except OSError:
        return None
    if stored[-4:] != zlib.crc32(rest := stored[:-4]).to_bytes(4):
        return None
    parts = []
    while rest:
        end = 8 + int.from_bytes(rest[:8])
        parts.append(bytes(rest[8:end]))
        rest = rest[end:]
    return parts


def serialised(graph: Any) -> list[bytes]:
    """The layers and the weights of a graph that is not yet compiled. OpenVINO writes them only to files."""
    with tempfile.TemporaryDirectory() as folder:
        openvino().save_model(graph, Path(folder, "graph.xml"), compress_to_fp16=False)
        return [Path(folder, name).read_bytes() for name in ("graph.xml", "graph.bin")]
