"""The command line. It parses and prints; the API does the work."""

import sys

from pixmend.cli.commands import app
from pixmend.errors import PixmendError, out_of_memory
from pixmend.machine import keep_freed_memory
from pixmend.messages import show_messages


def main() -> None:
    keep_freed_memory()
    show_messages()
    try:
        app(prog_name="pixmend")
    except PixmendError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}.")
    except (MemoryError, RuntimeError) as error:
        if not out_of_memory(error):
            raise
        sys.exit("Error: out of memory.")
