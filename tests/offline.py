"""Records and refuses each attempt of this process to reach the network. It needs the standard library alone."""

import os
import socket
import sys
from contextlib import contextmanager

OPT_OUTS = {"openvino": "OPENVINO_TELEMETRY_OPTOUT", "onnxruntime": "ORT_DISABLE_TELEMETRY", "nncf": "NNCF_CI"}
"""Telemetry can leave from native code or a child, unseen by a hook, so an import without its opt-out counts too."""
_LOOK_UPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo"}
_SENDS = {"socket.connect", "socket.sendto", "socket.sendmsg"}
_recorders = []


def _attempt(event, arguments):
    if event in _LOOK_UPS:
        return f"look up {arguments[0]}"
    if event in _SENDS and arguments[0].family in (socket.AF_INET, socket.AF_INET6):
        return f"reach {arguments[1]}"
    if event == "import" and (switch := OPT_OUTS.get(arguments[0].partition(".")[0])) and switch not in os.environ:
        return f"import {arguments[0]} with its telemetry on"
    return None


def _refuse(event, arguments):
    if _recorders and (attempt := _attempt(event, arguments)):
        _recorders[-1](attempt)
        raise RuntimeError(f"The tests refuse to {attempt}.")  # clients would retry an OSError


def go_offline(record):
    """From now on, pass each attempt to `record`, since the caller may swallow the refusal."""
    _recorders.append(record)


@contextmanager
def offline():
    """Yield the list of the block's attempts."""
    go_offline((attempts := []).append)
    try:
        yield attempts
    finally:
        _recorders.pop()


sys.addaudithook(_refuse)  # a hook cannot be removed, so it idles while nothing records
