"""Every name that a release offered still works. Names are found as users find them, wherever their code now lives."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest
import yaml
from compatibility.freeze_names import command, options, output, result_keys, typed


@pytest.fixture(scope="module", params=sorted(Path(__file__).with_name("names").glob("*.yaml")), ids=lambda f: f.stem)
def released(request):
    return yaml.safe_load(request.param.read_text())


def takes_old_calls(function, arguments):
    """Whether every call that fitted `arguments`, as in `(run, *, quiet=...)`, still binds to the same names."""
    old = inspect.signature(eval(f"lambda {arguments[1:-1]}: None")).parameters.values()
    new = inspect.signature(function)
    named = [each for each in old if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    positional = [each.name for each in old if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    keywords = {each.name: each.name for each in named if each.name not in positional}
    unnamed = [each.name for each in old if each.kind is each.POSITIONAL_ONLY]
    try:
        bound = new.bind(*positional, **keywords).arguments
        new.bind(*unnamed, **{each.name: None for each in named})
        new.bind(*unnamed, **{each.name: None for each in named if each.default is each.empty})
    except TypeError:
        return False
    variadic = {each.kind for each in old} & {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD}
    in_order = all(name == value for name, value in bound.items() if value in positional and value not in unnamed)
    return in_order and variadic <= {each.kind for each in new.parameters.values()}


def members_of(description, modules):
    """A class's members, with those that it inherited."""
    members = {}
    for base in reversed(description.get("bases", [])):
        module, _, name = base.rpartition(".")
        members |= members_of(modules[module].get(name, {}), modules)
    return members | {name: arguments for name, arguments in description.items() if name != "bases"}


def has_member(cls, name):
    """Fields and annotated attributes count, though only an instance has them."""
    return hasattr(cls, name) or any(name in inspect.get_annotations(base) for base in cls.__mro__)


def broken_names(modules):
    for module_name, names in modules.items():
        module = import_module(module_name)
        for name, description in names.items():
            path = f"{module_name}.{name}"
            if not hasattr(module, name):
                yield f"{path} is gone"
            elif isinstance(description, dict):
                yield from broken_members(getattr(module, name), path, members_of(description, modules))
            elif description and not takes_old_calls(getattr(module, name), description):
                yield f"{path} no longer takes {description}"


def broken_members(cls, path, members):
    for name, arguments in members.items():
        if name != "()" and not has_member(cls, name):
            yield f"{path}.{name} is gone"
        elif arguments and not takes_old_calls(cls if name == "()" else getattr(cls, name), arguments):
            yield f"{path}.{name} no longer takes {arguments}"


def test_modules_keep_their_names_and_arguments(released):
    broken = list(broken_names(released["python"]))
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize(
    ("today", "fits"),
    [
        (lambda run, steps=1, *, quiet=False: None, True),
        (lambda run, steps=2, more=0, quiet=False: None, True),
        (lambda folder, steps=1, *, quiet=False: None, False),
        (lambda run, more=0, steps=1, *, quiet=False: None, False),
        (lambda run, steps, *, quiet=False: None, False),
        (lambda run, *, steps=1, quiet=False: None, False),
        (lambda run, steps=1, *, more, quiet=False: None, False),
        (lambda run, steps=1: None, False),
    ],
)
def test_arguments_may_be_added_but_not_renamed_moved_or_required(today, fits):
    assert takes_old_calls(today, "(run, steps=..., *, quiet=...)") == fits


def test_commands_keep_their_flags_and_keys(released, project):
    for name, words in released["commands"].items():
        text = output(*typed(name), "--help")
        assert " ".join(["usage: rlrun", *typed(name)]) in text.lower()
        assert set(words["help"]) <= set(re.findall(r"-*\w[\w.-]*\w|-\w", text)), f"rlrun {name} --help"
        # An unknown flag stops the command before it does anything. A word that it knows adds nothing to the complaint.
        complaint = command(*typed(name), "--no-such-flag")
        assert complaint.status == 2
        for word in words["takes"]:
            answer = command(*typed(name), *word.split(), "--no-such-flag")
            assert answer == complaint or answer.status == 0, f"rlrun {name} {word}"


def test_groups_keep_their_options(released, project):
    listed = options()
    for group, names in released["options"].items():
        assert set(names) <= set(listed[group]), group


def test_options_keep_their_keys(released, project):
    for choice, overrides in released["config"].items():
        output(*choice.split(), *overrides, "--cfg", "job")


def test_results_keep_their_keys(released, project):
    today = result_keys()
    for document, keys in released["results"].items():
        assert set(keys) <= set(today[document]), document
