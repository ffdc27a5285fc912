"""The base of the library's policies, priors, samplers and worlds."""

import inspect
from typing import Any, ClassVar

import equinox as eqx
import jax
import numpy as np

from bayesbandit.core.checks import InputError


class Component(eqx.Module):
    """An immutable pytree that keeps each argument of `__init__` in the attribute of the same name.

    Floats and arrays are leaves, so they are traced and a new value needs no new compilation. Sizes, names
    and switches are static fields.
    """

    savable: ClassVar[bool] = True  # whether `arguments` can rebuild it

    def arguments(self) -> dict[str, Any]:
        """The arguments that would build this object again, less those at their default."""
        return {
            name: value
            for name, parameter in inspect.signature(type(self).__init__).parameters.items()
            if name != "self" and not _is_default(value := getattr(self, name), parameter.default)
        }

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={_brief(value)}" for name, value in self.arguments().items())
        return f"{type(self).__name__}({arguments})"


def _is_default(value: Any, default: Any) -> bool:
    is_scalar = isinstance(value, int | float | str) or getattr(value, "shape", None) == ()
    return value is default or (is_scalar and bool(value == default))


def _brief(value: Any) -> str:
    if inspect.isfunction(value) or inspect.isclass(value):
        return value.__name__
    if not hasattr(value, "shape"):
        return repr(value)
    return repr(np.asarray(value).tolist()) if value.size <= 12 else f"<array {value.shape}>"


def conforming(name: str, value: Any, protocol: type, example: str) -> Any:
    """`value`, if it follows the protocol, as a pytree that can cross `jax.jit`."""
    if isinstance(value, type):
        raise InputError(f"{name} is the class {value.__name__}; call it, as in {example}")
    if not isinstance(value, protocol):
        raise InputError(f"{name} must follow bb.{protocol.__name__}, as {example} does; got {value!r:.80}")
    traceable = all(isinstance(leaf, float) or hasattr(leaf, "dtype") for leaf in jax.tree.leaves(value))
    return value if traceable else _Constant(value)


@jax.tree_util.register_static
class _Constant:
    """A plain Python object, compiled in as it is now."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "value"), name)
