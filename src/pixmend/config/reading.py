"""YAML 1.2 text to plain values, within limits."""

from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML, YAMLError, events
from ruamel.yaml.error import MarkedYAMLError

from pixmend.errors import PixmendError, first_line

MAX_SIZE = 100_000
"""Bytes in a recipe, and characters once its aliases are written out."""
MAX_DEPTH = 32


@dataclass
class _Open:
    """A list or mapping whose end has not come yet."""

    anchor: str | None
    start: int
    keys: set[str] | None
    entries: int = 0
    depth: int = 0

    def add(self, event: Any, depth: int, origin: object) -> None:
        # The loader finds duplicates too, but not in a mapping that has a `<<` merge.
        if self.keys is not None and self.entries % 2 == 0 and isinstance(event, events.ScalarEvent):
            if event.value in self.keys:
                raise PixmendError(f'{origin}, line {event.start_mark.line + 1}: duplicate key "{event.value:.80}".')
            self.keys.add(event.value)
        self.entries, self.depth = self.entries + 1, max(self.depth, depth)


def _check(text: str | bytes, origin: object) -> None:
    """Measure the document as its aliases would expand it, without building it."""
    size = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # the size and depth of what each names
    around: list[_Open] = []
    for event in YAML(typ="safe", pure=True).parse(text):
        depth = None  # set when a value is complete
        if isinstance(event, events.CollectionStartEvent):
            around.append(_Open(event.anchor, size, set() if isinstance(event, events.MappingStartEvent) else None))
            anchors[event.anchor] = 0, MAX_DEPTH  # one that contains itself is endlessly deep
            size += 1
        elif isinstance(event, events.CollectionEndEvent):
            closed = around.pop()
            depth = closed.depth + 1
            anchors[closed.anchor] = size - closed.start, depth
        elif isinstance(event, events.ScalarEvent | events.AliasEvent):
            if isinstance(event, events.ScalarEvent):
                anchors[event.anchor] = 1 + len(event.value), 0
            more, depth = anchors.get(event.anchor, (0, 0))
            size += more
        if around and depth is not None:
            around[-1].add(event, depth, origin)
        if len(around) + (depth or 0) > MAX_DEPTH:
            raise PixmendError(f"{origin} is nested more than {MAX_DEPTH} deep, the limit for a recipe.")
        if size > MAX_SIZE:
            raise PixmendError(f"{origin} expands to more than {MAX_SIZE:,} characters, the limit for a recipe.")


def parse_yaml(text: str | bytes, origin: object) -> Any:
    if len(text) > MAX_SIZE:
        raise PixmendError(f"{origin} is larger than {MAX_SIZE:,} bytes, the limit for a recipe.")
    try:
        _check(text, origin)
        return YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.buffer[mark.pointer - mark.column :].partition("\n")[0].rstrip("\0\r")
        if (at := mark.buffer.find(":\xa0")) >= 0:  # pasted from a web page; the parser trips only later
            number = mark.buffer.count("\n", 0, at) + 1
            raise PixmendError(f"{origin}: line {number} has a no-break space after its colon. Retype it.") from error
        raise PixmendError(f"{origin}, line {mark.line + 1}: {error.problem:.200}, in {line!r:.100}.") from error
    except (YAMLError, ValueError, TypeError, KeyError) as error:  # the others come from values such as 2027-13-45
        raise PixmendError(f"{origin} cannot be read as YAML: {first_line(error):.200}.") from error
