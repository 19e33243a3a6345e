"""`pyproject.toml` against the imports in the source, on every path."""

import ast
import re
import sys
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from install import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
SOURCES = [path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py")]
EXTRAS = {name: lines for name, lines in PROJECT["optional-dependencies"].items() if name != "dev"}


def names(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


@pytest.fixture(scope="module")
def imported():
    """The distributions that `import` statements name."""
    modules = set()
    for node in (node for source in SOURCES for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules.add((node.module if isinstance(node, ast.ImportFrom) else node.names[0].name).partition(".")[0])
    makers = metadata.packages_distributions()
    return names(makers.get(module, [module])[0] for module in modules - sys.stdlib_module_names - {"pixmend"})


def test_every_import_is_declared(imported):
    assert imported - names(PROJECT["dependencies"]) - names(line for e in EXTRAS.values() for line in e) == set()


def test_every_dependency_is_imported(imported):
    assert names(PROJECT["dependencies"]) - imported == {"pyvips-binary"}  # the library that pyvips loads


def test_each_extra_installs_what_is_asked_of_it():
    asked = {pair for source in SOURCES for pair in re.findall(r'import_extra\("([\w.]+)", "(\w+)"\)', source)}

    assert {extra for _, extra in asked} == set(EXTRAS)
    for module, extra in asked:
        assert module.partition(".")[0] in names(EXTRAS[extra])
