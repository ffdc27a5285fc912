"""The library's policies and worlds as plain JSON values, so that files need no pickle."""

from typing import Any

import numpy as np

import bayesbandit
from bayesbandit.core import checks
from bayesbandit.core.component import Component

_MOST_NUMBERS = 100_000  # a larger array is a user's data set, not a setting


class _UsersOwn(Exception):
    """A value that is not the library's to save."""


def describe(component: Any) -> dict[str, Any] | None:
    """The class and arguments of a component, or None if it holds a user's own code or data."""
    try:
        return _plain(component)
    except _UsersOwn:
        return None


def build(spec: Any) -> Any:
    """The inverse of `describe`. It builds none but the library's own components."""
    if not isinstance(spec, dict):
        return spec
    if "recipe" in spec:
        return getattr(bayesbandit.recipes, checks.one_of("recipe", spec["recipe"], bayesbandit.recipes.__all__))
    classes = _classes()
    arguments = {name: build(value) for name, value in spec["arguments"].items()}
    return classes[checks.one_of("saved class", spec["class"], classes)](**arguments)


def _plain(value: Any) -> Any:
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, np.ndarray) and value.size <= _MOST_NUMBERS:
        return _plain(tuple(value)) if value.dtype == object else value.tolist()
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    for name in bayesbandit.recipes.__all__:
        if value is getattr(bayesbandit.recipes, name):
            return {"recipe": name}
    for name, cls in _classes().items():
        if type(value) is cls and value.savable:
            return {"class": name, "arguments": {key: _plain(item) for key, item in value.arguments().items()}}
    raise _UsersOwn


def _classes() -> dict[str, type[Component]]:
    """Every component by its public name, such as "priors.Gaussian", which no release changes."""
    spaces = {"": bayesbandit} | {f"{name}.": getattr(bayesbandit, name) for name in ("envs", "priors", "samplers")}
    public = {prefix + name: getattr(space, name) for prefix, space in spaces.items() for name in space.__all__}
    return {name: cls for name, cls in public.items() if isinstance(cls, type) and issubclass(cls, Component)}
