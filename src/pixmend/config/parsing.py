"""From a YAML file and `key=value` overrides to a checked recipe, and back."""

import io
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML

from pixmend.config.reading import MAX_SIZE, parse_yaml
from pixmend.errors import PixmendError, raise_all, suggest
from pixmend.files import require_file

_KNOWN_ELSEWHERE = {
    "epochs": "Length is in steps: an epoch of N samples is N / batch_size of them.",
    "learning_rate": "Did you mean optim.lr?",
    **{
        name: f"It is no part of a recipe: use the option --{name}."
        for name in ("device", "devices", "out", "val", "test", "init", "resume")
    },
}
"""Hints for top-level keys that people bring from other trainers."""


def read_recipe(path: Path) -> dict[str, Any]:
    require_file(path)
    with path.open("rb") as file:
        values = parse_yaml(file.read(MAX_SIZE + 1), path)
    if not isinstance(values, dict):
        raise PixmendError(f"{path} is not a recipe: it should hold `key: value` lines.")
    return values


def parse_overrides(words: Iterable[str]) -> dict[str, Any]:
    """`optim.lr=1e-4` and the like, with each value read as YAML."""
    overrides = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not (key and equals):
            raise PixmendError(f"{word} is not an override. Write key=value, such as optim.lr=1e-4.")
        overrides[key] = parse_yaml(value, f"{word:.80}")
    return overrides


def override(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `values` with each dotted key set."""
    result = dict(values)
    for key, value in overrides.items():
        *parents, leaf = key.split(".")
        section = result
        for parent in parents:
            inner = section.get(parent)
            if not isinstance(inner, Mapping | None):
                raise PixmendError(f"Cannot set {key}: {parent} has no keys of its own.")
            section[parent] = dict(inner or {})  # a copy, since a YAML alias may share it with another section
            section = section[parent]
        section[leaf] = value
    return result


def _sections(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [section for inner in get_args(annotation) for section in _sections(inner)]


def _keys_at(kind: type[BaseModel], location: Iterable[int | str]) -> list[str]:
    sections = [kind]
    for part in location:
        fields = [section.model_fields[str(part)] for section in sections if part in section.model_fields]
        if fields:  # otherwise a list index or the tag of a union
            sections = [inner for entry in fields for inner in _sections(entry.annotation)]
    return list(dict.fromkeys(name for section in sections for name in section.model_fields))


def _dotted_keys(kind: type[BaseModel]) -> Iterator[str]:
    for name, entry in kind.model_fields.items():
        yield name
        yield from (f"{name}.{key}" for section in _sections(entry.annotation) for key in _dotted_keys(section))


def _hint(kind: type[BaseModel], location: list[int | str]) -> str:
    """The same key in another section, or else the closest key in this one."""
    name = str(location[-1])
    if "." in name:
        return "Dots are for the command line; in a file, write it as nested keys."
    if len(location) == 1 and name in _KNOWN_ELSEWHERE:
        return _KNOWN_ELSEWHERE[name]
    elsewhere = dict.fromkeys(key for key in _dotted_keys(kind) if f".{key}".endswith(f".{name}"))
    elsewhere.pop(".".join(map(str, location)), None)
    return f"Did you mean {' or '.join(elsewhere)}?" if elsewhere else suggest(name, _keys_at(kind, location[:-1]))


def validate[Config: BaseModel](kind: type[Config], values: Mapping[str, Any], origin: object) -> Config:
    try:
        return kind.model_validate(values)
    except ValidationError as invalid:
        problems = []
        for error in invalid.errors():
            location = [part for part in error["loc"] if part != "[key]"]
            key = ".".join(map(str, location))
            if error["type"] == "extra_forbidden":
                problems.append(f"{origin}: unknown key {key}. {_hint(kind, location)}")
            elif error["type"] == "model_type":
                keys = ", ".join(f"{key}.{name}" for name in _keys_at(kind, location))
                problems.append(f"{origin}: {key} is a section, not {error['input']!r:.60}. Set any of: {keys}.")
            elif error["type"] == "value_error":
                problems.append(f"{origin}: {key}{': ' * bool(key)}{error['msg'].removeprefix('Value error, ')}")
            else:
                given = "" if error["type"] == "missing" else f", not {error['input']!r:.60}"
                problems.append(f"{origin}: {key}: {error['msg']}{given}.")
        raise_all("Mistakes in the recipe", problems)
        raise


def to_yaml(config: BaseModel) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.dump(config.model_dump(mode="json"), text)
    return text.getvalue()


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as dotted keys."""
    flat = {}
    for key, value in values.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat
