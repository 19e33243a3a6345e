"""The recipes' JSON schema, as an editor's validator reads it."""

import json

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from pixmend.api.catalogue import recipe_summaries
from pixmend.tasks import SUMMARIES
from support import cli


def printed(*words):
    return YAML(typ="safe").load(cli("recipe", *words).out)


@pytest.mark.parametrize("task", SUMMARIES)
def test_the_schema_takes_every_built_in_recipe_and_no_mistake(task):
    schema = json.loads(cli("recipe", task, "--schema").out)
    Draft202012Validator.check_schema(schema)
    judge, tiny = Draft202012Validator(schema), printed(f"{task}/tiny")

    for name in recipe_summaries(task):
        judge.validate(printed(name))
        judge.validate(printed(name, "--full"))
    for mistake in ({"stesp": 1}, {"steps": 0}, {"optim": {"name": "adan"}}, {"model": {"widht": 8}}):
        assert not judge.is_valid(tiny | mistake), mistake
