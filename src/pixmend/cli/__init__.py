"""The command line. It parses and prints; the API does the work."""

import logging
import sys

from pixmend.cli.commands import app
from pixmend.errors import PixmendError


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar swaps the stream to keep messages above itself.
        print(record.getMessage(), file=sys.stderr)


def main() -> None:
    logger = logging.getLogger("pixmend")
    logger.handlers = [_Messages(logging.INFO)]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        app(prog_name="pixmend")
    except PixmendError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}.")
    except MemoryError:
        sys.exit("Error: out of memory.")
