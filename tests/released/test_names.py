"""What a release's manual showed still runs. New names and optional parameters may come."""

import json
from pathlib import Path
from pkgutil import resolve_name

import pytest

import bayesbandit as bb
from tests.released import names

SNAPSHOTS = {
    path.parent.name: json.loads(path.read_text())
    for path in sorted(Path(__file__).parent.glob("*/names.json"))
}
_CHOOSE = ["features is gone", "noise is gone", "key is new and required"]
_UPDATE = ["features is gone", "episode has moved"]
IN_THE_CHANGELOG = {
    "bayesbandit:recipes.logistic": ["history is gone"],
    "bayesbandit:DSLSVI.choose": _CHOOSE,
    "bayesbandit:DSLSVI.update": _UPDATE,
    "bayesbandit:ThompsonLSVI.choose": _CHOOSE,
    "bayesbandit:ThompsonLSVI.update": _UPDATE,
}
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def every(kind):
    return [
        pytest.param(name, recorded, id=f"{release}-{name}")
        for release, snapshot in SNAPSHOTS.items()
        for name, recorded in snapshot[kind].items()
    ]


def breaks(old, new):
    """The ways in which a call that suited the old parameters could fail with the new ones."""
    found = []
    current = {name: (place, kind, optional) for place, (name, kind, optional) in enumerate(new)}
    for place, (name, kind, optional) in enumerate(old):
        if name not in current:
            found.append(f"{name} is gone")
            continue
        new_place, new_kind, new_optional = current.pop(name)
        widened = new_kind == "POSITIONAL_OR_KEYWORD" and not kind.startswith("VAR")
        if new_kind != kind and not widened:
            found.append(f"{name} has become {new_kind}")
        elif kind in POSITIONAL and new_place != place:
            found.append(f"{name} has moved")
        if optional and not new_optional:
            found.append(f"{name} has lost its default")
    for name, (_, _, optional) in current.items():
        if not optional:
            found.append(f"{name} is new and required")
    return found


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (lambda a, b=1, *, c=2: None, []),
        (lambda a=0, b=1, d=3, c=2, *, e=4: None, []),
        (lambda a, b=1: None, ["c is gone"]),
        (lambda a, d=3, b=1, *, c=2: None, ["b has moved"]),
        (lambda a, *, b=1, c=2: None, ["b has become KEYWORD_ONLY"]),
        (lambda a, b, *, c=2: None, ["b has lost its default"]),
        (lambda a, b=1, *, c=2, d: None, ["d is new and required"]),
    ],
)
def test_only_changes_that_break_a_call_count(new, expected):
    old = names.parameters(lambda a, b=1, *, c=2: None)
    assert breaks(old, names.parameters(new)) == expected


def test_there_is_a_snapshot():
    assert "dd5b5e0" in SNAPSHOTS


@pytest.mark.parametrize(("space", "recorded"), every("exports"))
def test_names_are_exported(space, recorded):
    module = resolve_name(f"bayesbandit:{space.rstrip('.')}")
    assert set(recorded) <= set(module.__all__)
    assert [name for name in recorded if not hasattr(module, name)] == []


@pytest.mark.parametrize(("path", "recorded"), every("parameters"))
def test_parameters(path, recorded):
    assert breaks(recorded, names.parameters(resolve_name(path))) == IN_THE_CHANGELOG.get(path, [])


@pytest.mark.parametrize(("path", "recorded"), every("members"))
def test_members(path, recorded):
    cls = resolve_name(path)
    assert set(recorded) <= {*names.members(cls), *dir(cls)}


@pytest.mark.parametrize(("path", "recorded"), every("kept"))
def test_each_argument_is_kept_in_an_attribute(path, recorded):
    arguments = names.example(path)
    instance = resolve_name(path)(**arguments)
    assert [name for name in recorded if not hasattr(instance, name)] == []
    for name, value in arguments.items():
        if isinstance(value, str | int | float):
            assert getattr(instance, name) == value


def test_the_bases_of_errors():
    assert issubclass(bb.InputError, ValueError)
    assert issubclass(bb.SamplerError, RuntimeError)


@pytest.mark.parametrize(("name", "recorded"), every("commands"))
def test_commands_and_flags(name, recorded):
    found = names.commands()[name]
    assert len(found["arguments"]) >= len(recorded["arguments"])
    required = {"required": True}
    assert found["arguments"].count(required) <= recorded["arguments"].count(required)
    for flag, old in recorded["flags"].items():
        assert found["flags"][flag]["takes_value"] == old["takes_value"], flag
    for flag, new in found["flags"].items():
        if new["required"]:
            assert recorded["flags"].get(flag, {}).get("required"), f"{flag} is newly required"
