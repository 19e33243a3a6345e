"""Where pixmend's messages go: standard error, and a run's text log."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_logger = logging.getLogger("pixmend")


class _Console(logging.Handler):
    """Prints a record's `brief` form, if it has one."""

    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar swaps the stream to keep messages above itself.
        print(getattr(record, "brief", None) or record.getMessage(), file=sys.stderr)


class _File(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        raise  # a full disk ends the run, where `logging` would print a traceback and carry on


def show_messages(level: int = logging.INFO) -> None:
    _logger.handlers = [_Console(level)]
    _logger.setLevel(level)
    _logger.propagate = False


@contextmanager
def text_log(path: Path) -> Iterator[None]:
    """Copy the messages, the routine ones too, into a file."""
    handler = _File(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    # Python prints warnings by itself only while there is no handler, and ours must not silence them.
    handlers = [handler] if _logger.hasHandlers() else [handler, _Console(logging.WARNING)]
    level = _logger.level
    _logger.setLevel(logging.DEBUG)
    for added in handlers:
        _logger.addHandler(added)
    try:
        yield
    finally:
        for added in handlers:
            _logger.removeHandler(added)
        _logger.setLevel(level)
        handler.close()
