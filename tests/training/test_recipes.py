from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixmend import PixmendError
from pixmend.api.training import open_recipe
from pixmend.config.parsing import override, parse_overrides, to_yaml
from pixmend.config.reading import parse_yaml
from training import rig


@pytest.fixture
def read(tmp_path):
    def read(text, *words):
        path = tmp_path / "ma recette à l'été.yaml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return open_recipe(path, parse_overrides(words))[1]

    return read


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stepz: 5", "unknown key stepz. Did you mean steps?"),
        ("optim: {weight_decy: 1}", "unknown key optim.weight_decy. Did you mean weight_decay?"),
        ("optim: {schedule: {warmpu: 1}}", "unknown key optim.schedule.warmpu. Did you mean warmup?"),
        ("optim: {groups: [{match: a, lr_scal: 1}]}", "unknown key optim.groups.0.lr_scal. Did you mean lr_scale?"),
        ("data: {damage: {shar: 1}}", "unknown key data.damage.shar. Did you mean share?"),
        ("lr: 1e-4", "unknown key lr. Did you mean optim.lr?"),
        ("optim.lr: 1e-4", "write it as nested keys"),
        ("optim: {xyzzy: 1}", "Choose from: name, lr,"),
        ("epochs: 5", "an epoch of N samples"),
        ("device: cuda", "use the option --device"),
        ("optim: adamw", "optim is a section, not 'adamw'. Set any of: optim.name, optim.lr,"),
        ("workers: true", "workers: expected a number from 0 to 256 or auto"),
        ("steps: 1.5", "steps: Input should be a valid integer"),
        ("steps: true", "steps: expected a number"),
        ("optim: {lr: .nan}", "optim.lr: Input should be a finite number"),
        ("optim: {schedule: {kind: multi_step}}", "multi_step needs milestones"),
        ("optim: {name: sgd, momentum: 0, nesterov: true}", "nesterov needs a momentum"),
        ("steps: 1\nsteps: 2", 'line 3: duplicate key "steps"'),
        ("optim: {lr: 1, lr: 2}", 'duplicate key "lr"'),
        ("optim: {<<: {eps: 1}, lr: 1, lr: 2}", 'duplicate key "lr"'),
        ("steps: !!python/object/apply:os.getpid []", "could not determine a constructor"),
        ("steps: 2027-13-45", "cannot be read as YAML"),
        ("optim:\n\tlr: 1", r"line 3: found character '\t' that cannot start any token, in '\tlr: 1'"),
        ("steps:\xa05\nseed: 1", "line 2 has a no-break space"),
    ],
)
def test_mistakes_are_named(read, line, message):
    with pytest.raises(PixmendError) as error:
        read(f"task: upscale\n{line}\n")

    assert message in str(error.value)
    assert "ma recette" in str(error.value)


@pytest.mark.parametrize(
    ("name", "hint"),
    [("tiny", "upscale/tiny, unroll/tiny"), ("hdr", "hdr/sritmo"), ("upscale/x4", "--init upscale/x4")],
)
def test_what_is_nearly_a_recipe_gets_a_hint(name, hint):
    with pytest.raises(PixmendError, match=hint):
        open_recipe(name, {})


def test_all_mistakes_come_at_once_and_overrides_are_checked_too(read):
    with pytest.raises(PixmendError, match=r"(?s)\(2\).*optim\.betaz.*stepz"):
        read("task: upscale\nstepz: 1", "optim.betaz=1")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_recipes_pass_as_people_save_them(read, encoding, newline):
    text = "task: upscale  \n\n# été\nsteps: 1e5\nseed: 010\noptim:\n  lr: 1e-4\n\n  nesterov: no\n\n"

    recipe = read(text.replace("\n", newline).encode(encoding))

    assert (recipe.steps, recipe.seed, recipe.optim.lr, recipe.optim.nesterov) == (100_000, 10, 1e-4, False)


def test_overrides_are_yaml_and_keep_their_neighbours(read):
    recipe = read("task: upscale\noptim: {lr: 1, clip: 2}", "optim.lr=3e-4", "optim.betas=[0.5, 0.6]", "steps=2e3")

    assert (recipe.optim.lr, recipe.optim.clip, recipe.optim.betas, recipe.steps) == (3e-4, 2, (0.5, 0.6), 2000)


def test_an_override_does_not_reach_through_an_alias():
    assert override(parse_yaml("a: &x {lr: 1}\nb: *x", ""), {"a.lr": 2}) == {"a": {"lr": 2}, "b": {"lr": 1}}


def test_the_saved_config_is_a_recipe(read):
    _, recipe = open_recipe("upscale/fast", {})

    assert read(to_yaml(recipe)) == recipe


@given(st.text(alphabet="ab1 :-\n[]{},&*!<?|'\"#%", max_size=30))
def test_any_text_gives_values_or_a_message(text):
    try:
        parse_yaml(text, "origin")
    except PixmendError as error:
        assert str(error).startswith("origin")


def _chain(template, count):
    return "k0: &k0 {a: b}\n" + "".join(
        f"k{n + 1}: &k{n + 1} {template.replace('*', f'*k{n}')}\n" for n in range(count)
    )


PAST_THE_LIMITS = {
    "brackets": ("a: " + "[" * 40_000, "nested more than 32"),
    "indents": ("".join(f"{' ' * n}a:\n" for n in range(300)), "nested more than 32"),
    "cycle": ("a: &a [*a]", "nested more than 32"),
    "deep-aliases": (_chain("[*]", 100), "nested more than 32"),
    "laughs": (_chain("[*,*,*,*,*,*,*,*,*]", 20), "expands to more than 100,000"),
    "merges": (_chain("{<<: [*,*,*,*,*,*,*,*,*]}", 14), "expands to more than 100,000"),
    "long-alias": (f"a: &a {'x' * 40_000}\nb: [{'*a,' * 10_000}]", "expands to more than 100,000"),
    "huge": ("# and then 8 GB of zeros", "larger than 100,000 bytes"),
}


def test_recipes_past_the_limits_are_refused_under_a_memory_cap(tmp_path, start):
    paths = [tmp_path / f"{name}.yaml" for name in PAST_THE_LIMITS]
    for path, (text, _) in zip(paths, PAST_THE_LIMITS.values(), strict=True):
        path.write_text(text)
    with paths[-1].open("ab") as file:
        file.truncate(8 << 30)

    messages = start(partial(rig.with_little_memory, partial(rig.refusals, paths))).result()

    for message, (_, expected) in zip(messages, PAST_THE_LIMITS.values(), strict=True):
        assert expected in message


def test_a_recipe_far_larger_than_any_real_one_passes(read):
    groups = "".join(f"    - {{match: layer{n}.*, lr_scale: 0.5}}\n" for n in range(500))

    assert len(read(f"task: upscale\noptim:\n  groups:\n{groups}").optim.groups) == 500
