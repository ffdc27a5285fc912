"""What `kind` may name in an experiment file.

A kind fills a role, which is "world", "policy", "prior" or "sampler".
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from bayesbandit import envs, policies, priors, samplers
from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.component import exported_components
from bayesbandit.studies import user_files
from bayesbandit.studies.schema import Table
from bayesbandit.studies.user_files import Folders

Kind = str | Table
"""The name of one of the library's classes, or the `Folders.model_file` of a user's own."""

_MODULES = {"world": envs, "policy": policies, "prior": priors, "sampler": samplers}
_DEFAULTS = {"prior": "Auto", "sampler": "Auto"}


@functools.cache
def constructors(role: str) -> dict[str, Callable[..., Any]]:
    """The role's public classes and their class methods, by kind: "Pool", "Pool.asirra"."""
    classes = exported_components(_MODULES[role])
    if role == "policy":
        # Messages list the kinds in this order, and the policies are many to look through.
        classes = dict(sorted(classes.items()))
    found: dict[str, Callable[..., Any]] = {}
    for name, cls in classes.items():
        found[name] = cls
        for attribute, value in vars(cls).items():
            if isinstance(value, classmethod) and not attribute.startswith("_"):
                found[f"{name}.{attribute}"] = getattr(cls, attribute)
    return found


def kind_of(role: str, table: Table, folders: Folders) -> Kind:
    """The kind that a table names, or else the role's default."""
    known = constructors(role)
    kind = table.get("kind", _DEFAULTS.get(role))
    if not isinstance(kind, str):
        raise InputError(f"a {role} needs kind, which is one of {', '.join(map(repr, known))}")
    if ":" in kind:
        return folders.trusted_file(kind)
    if kind.endswith(".py"):
        raise InputError(f'name a class of that file, as in "{kind}:MyClass"')
    if role == "sampler":
        # As in FGTS(sampler="mala"), a sampler may be named in lower case.
        by_lower_case = {name.lower(): name for name in known}
        kind = by_lower_case.get(kind, kind)
    return checks.one_of(f"kind of {role}", kind, known)


def name_of(kind: Kind) -> str:
    return kind if isinstance(kind, str) else kind["function"]


def constructor(role: str, kind: Kind) -> Callable[..., Any]:
    return constructors(role)[kind] if isinstance(kind, str) else user_files.own_class(kind)


def parameters(role: str, table: Table, folders: Folders) -> Mapping[str, inspect.Parameter]:
    """The settings that a table's kind takes."""
    return inspect.signature(constructor(role, kind_of(role, table, folders))).parameters
