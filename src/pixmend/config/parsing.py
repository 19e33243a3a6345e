"""From YAML and `key=value` overrides to a checked recipe, and back."""

import copy
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError

from pixmend.errors import PixmendError, first_line, raise_all, suggest
from pixmend.files import require_file

Config = TypeVar("Config", bound=BaseModel)


def parse_yaml(text: str | bytes, origin: object) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise PixmendError(f"{origin}{line}: {error.problem}.") from error
    except YAMLError as error:
        raise PixmendError(f"{origin} is not YAML text: {first_line(error)}.") from error


def read_recipe(path: Path) -> dict[str, Any]:
    require_file(path)
    values = parse_yaml(path.read_bytes(), path)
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
        overrides[key] = parse_yaml(value, word)
    return overrides


def override(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `values` with each dotted key set."""
    result = copy.deepcopy(dict(values))
    for key, value in overrides.items():
        *parents, leaf = key.split(".")
        section = result
        for parent in parents:
            section = section.setdefault(parent, {})
            if not isinstance(section, dict):
                raise PixmendError(f"Cannot set {key}: {parent} has no keys of its own.")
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


def validate(kind: type[Config], values: Mapping[str, Any], origin: object) -> Config:
    try:
        return kind.model_validate(values)
    except ValidationError as invalid:
        problems = []
        for error in invalid.errors():
            location = [part for part in error["loc"] if part != "[key]"]
            key = ".".join(map(str, location))
            if error["type"] == "extra_forbidden":
                hint = suggest(str(location[-1]), _keys_at(kind, location[:-1]))
                problems.append(f"{origin}: unknown key {key}. {hint}")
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
