"""Messages about a run, sent through apprise. The URL is a secret, so no message or error repeats it."""

import logging
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pixmend.errors import PixmendError, first_line, import_extra

log = logging.getLogger(__name__)

PARTING_SECONDS = 5
"""How long a run that has ended waits for its last message to leave."""


class Notifier:
    """Sends from a thread of its own, so that a dead endpoint holds up nothing. Without a URL it does nothing."""

    def __init__(self, url: str | None, title: str) -> None:
        self._title, self._failed = title, False
        self._waiting: queue.SimpleQueue[tuple[str, str] | None] = queue.SimpleQueue()
        self._service: Any = import_extra("apprise", "notify").Apprise() if url else None
        if url and not self._service.add(url):
            raise PixmendError("--notify needs a URL that apprise knows, such as ntfy://TOPIC or json://HOST/PATH.")

    def send(self, text: str, kind: str = "info") -> None:
        if self._service:
            self._waiting.put((text, kind))

    def _deliver(self) -> None:
        while message := self._waiting.get():
            delivered = False
            with suppress(Exception):  # a service's own error might quote the URL
                delivered = self._service.notify(title=self._title, body=message[0], notify_type=message[1])
            if not delivered:
                self._complain()

    def _complain(self) -> None:
        if not self._failed:
            self._failed = True
            with suppress(OSError):
                log.warning("A notification could not be delivered. Training is not affected.")

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Deliver during the block, and report it if the block fails."""
        if not self._service:
            yield
            return
        thread = threading.Thread(target=self._deliver, daemon=True)
        thread.start()
        try:
            yield
        except Exception as error:
            self.send(f"Failed: {first_line(error)}", "failure")
            raise
        finally:
            self._waiting.put(None)
            thread.join(PARTING_SECONDS)
            if thread.is_alive():
                self._complain()
