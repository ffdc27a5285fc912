"""The base of policies, priors, samplers and worlds."""

import functools
import inspect
from types import ModuleType
from typing import Any, ClassVar

import equinox as eqx
import jax
import numpy as np

from bayesbandit.core.checks import InputError
from bayesbandit.core.protocols import follows

_MOST_SHOWN = 12  # a larger array is shown by its shape


class Component(eqx.Module):
    """An immutable pytree that keeps each argument of `__init__` in the attribute of that name.

    That is all that sweeps, files and `repr` need. Floats and arrays are leaves, so they are
    traced and a new value needs no new compilation. Declare sizes, names and switches with
    `equinox.field(static=True)`.

    Attributes:
        savable: Whether its arguments can build it again.

    Examples:
        >>> import bayesbandit as bb
        >>> class Coin(bb.Component):
        ...     chance: float = 0.5
        >>> Coin(chance=0.9)
        Coin(chance=0.9)
        >>> Coin().all_arguments()
        {'chance': 0.5}
    """

    savable: ClassVar[bool] = True

    def all_arguments(self) -> dict[str, Any]:
        """The arguments that would build this object again, defaults included.

        The attribute for a `**parameter` holds its keywords, as a dict or as pairs.
        """
        arguments: dict[str, Any] = {}
        for name, parameter in _parameters(self).items():
            value = self.argument(name)
            arguments |= dict(value) if parameter.kind is parameter.VAR_KEYWORD else {name: value}
        return arguments

    def argument(self, name: str) -> Any:
        """One argument. Override it where an attribute holds something else than what was given."""
        return getattr(self, name)

    def arguments(self) -> dict[str, Any]:
        """The arguments that differ from their default."""
        parameters = _parameters(self)
        return {
            name: value
            for name, value in self.all_arguments().items()
            if name not in parameters or not _is_default(value, parameters[name].default)
        }

    def __repr__(self) -> str:
        arguments = [f"{name}={_brief(value)}" for name, value in self.arguments().items()]
        return f"{type(self).__name__}({', '.join(arguments)})"


def exported_components(module: ModuleType) -> dict[str, type[Component]]:
    """The components in a module's `__all__`, less the abstract ones."""
    found = {}
    for name in module.__all__:
        value = getattr(module, name)
        is_component = isinstance(value, type) and issubclass(value, Component)
        if is_component and not inspect.isabstract(value):
            found[name] = value
    return found


def function_and_keywords(value: Any) -> tuple[Any, dict[str, Any]]:
    """What a `functools.partial` calls, and its keywords. Anything else has none."""
    if isinstance(value, functools.partial):
        return value.func, value.keywords
    return value, {}


def _parameters(component: Component) -> dict[str, inspect.Parameter]:
    parameters = dict(inspect.signature(type(component).__init__).parameters)
    del parameters["self"]
    return parameters


def _is_default(value: Any, default: Any) -> bool:
    is_scalar = isinstance(value, int | float | str) or getattr(value, "shape", None) == ()
    return value is default or (is_scalar and bool(value == default))


def _brief(value: Any) -> str:
    if inspect.isfunction(value) or inspect.isclass(value):
        return value.__name__
    if not hasattr(value, "shape"):
        return repr(value)
    if value.size > _MOST_SHOWN:
        return f"<array {value.shape}>"
    return repr(np.asarray(value).tolist())


def conforming(name: str, value: Any, protocol: type, example: str) -> Any:
    """`value`, if it follows the protocol, as a pytree that can cross `jax.jit`."""
    if isinstance(value, type):
        raise InputError(f"{name} is the class {value.__name__}; call it, as in {value.__name__}()")
    if not follows(value, protocol):
        raise InputError(
            f"{name} must follow bb.{protocol.__name__}, as {example} does; got {value!r:.80}"
        )
    leaves = jax.tree.leaves(value)
    traceable = all(isinstance(leaf, float) or hasattr(leaf, "dtype") for leaf in leaves)
    return value if traceable else _Constant(value)


def as_given(value: Any) -> Any:
    """The inverse of `conforming`: the user's own object."""
    return value.constant if isinstance(value, _Constant) else value


@jax.tree_util.register_static
class _Constant:
    """A plain Python object, compiled in as it is now."""

    def __init__(self, constant: Any) -> None:
        self.constant = constant

    def __getattr__(self, name: str) -> Any:
        # While it is being copied or unpickled there is no `constant` yet to look in.
        return getattr(object.__getattribute__(self, "constant"), name)

    def __repr__(self) -> str:
        return repr(self.constant)
