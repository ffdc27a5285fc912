"""Checks of users' input. Each returns the value in its working type, or raises `InputError`."""

import difflib
import inspect
import itertools
import math
import numbers
import traceback
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Past arm sets are stored in float32, whose range ends at 3e38.
LARGEST = 1e30
_ALIGNED_FROM = 2**16  # numbers; a smaller array is as quickly copied as aligned
_SMALL = 4096
_ALIGNMENT = 64  # bytes
_MOST_LISTED = 20
SEEDS = 2**63  # a seed is below this


def warn(message: str) -> None:
    """Warn at the line from which the user called the library."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    own = itertools.takewhile(
        lambda frame: frame.f_globals["__name__"].startswith("bayesbandit."), frames
    )
    warnings.warn(message, stacklevel=len(list(own)) + 1)


class InputError(ValueError):
    """Bad input. It is raised before any state changes."""


class SamplerError(RuntimeError):
    """A chain has stalled or diverged, or a policy's scores are not numbers."""


def scalar(value: Any) -> Any:
    """Unwrap a zero-dimensional NumPy or JAX array."""
    return value.item() if getattr(value, "shape", None) == () else value


def python_value(value: Any) -> Any:
    """A NumPy scalar as Python's own. Anything else stays as it is, even an array without axes."""
    return value.item() if isinstance(value, np.generic) else value


def with_tuples(value: Any) -> Any:
    """A value from JSON, with the tuples that were written as lists."""
    return tuple(map(with_tuples, value)) if isinstance(value, list) else value


def python_list(values: Any) -> list[Any]:
    """The items of an array or of any iterable, each as its `python_value`."""
    items = np.asarray(values).tolist() if hasattr(values, "__array__") else values
    return [python_value(item) for item in items]


def number(
    name: str,
    value: Any,
    *,
    above: float = -math.inf,
    least: float = -math.inf,
    most: float = math.inf,
) -> float:
    """A finite real number within the given limits."""
    value = scalar(value)
    # `math.isfinite` would overflow on a huge integer.
    if not (_is_number(value, numbers.Real) and abs(value) < 1e308):
        raise InputError(f"{name} must be a finite number; got {value!r}")
    real = float(value)
    if real <= above:
        raise InputError(f"{name} must be above {above:g}; got {value!r}")
    if real < least:
        raise InputError(f"{name} must be at least {least:g}; got {value!r}")
    if real > most:
        raise InputError(f"{name} must be at most {most:g}; got {value!r}")
    return real


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def optional_number(name: str, value: Any, **limits: float) -> float | None:
    """`number`, or None for a setting that is left to the library."""
    return None if value is None else number(name, value, **limits)


def integer(name: str, value: Any, *, least: int = 1, most: float = math.inf) -> int:
    """A whole number within the given limits."""
    value = scalar(value)
    if not (_is_number(value, numbers.Integral) and least <= int(value) <= most):
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{name} must be a whole number {limits}; got {value!r}")
    return int(value)


def optional_integer(name: str, value: Any, *, least: int = 1) -> int | None:
    """`integer`, or None."""
    return None if value is None else integer(name, value, least=least)


def flag(name: str, value: Any) -> bool:
    """True or False."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def seed(value: Any) -> int:
    """A seed for the random keys."""
    return integer("seed", value, least=0, most=SEEDS - 1)


def array(name: str, value: Any, *shapes: tuple[str, ...]) -> NDArray[np.float64]:
    """A float64 copy of finite numbers, with no empty axis.

    Each of `shapes` names the axes of one shape that will do.
    """
    try:
        given = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
        if given.dtype.kind not in "biufO" or value is None:
            raise TypeError(f"got {value!r:.60}")
        values = given.astype(np.float64) if given.size < _ALIGNED_FROM else _aligned(given)
    except (TypeError, ValueError, OverflowError) as error:
        wanted = _in_words(shapes)
        raise InputError(f"{name} must be real numbers, shaped {wanted}: {error}") from None
    _check_shape(name, values.shape, shapes)
    _check_finite(name, values)
    return values


def _check_shape(name: str, shape: tuple[int, ...], shapes: tuple[tuple[str, ...], ...]) -> None:
    matching = [axes for axes in shapes if len(axes) == len(shape)]
    if 0 in shape:
        if matching:
            missing = matching[0][shape.index(0)]
        else:
            missing = next((axes[0] for axes in shapes if axes), "number")
        wanted = _in_words(shapes)
        raise InputError(f"{name} has no {missing}: its shape is {shape}, and it must be {wanted}")
    if not matching:
        raise InputError(f"{name} must be shaped {_in_words(shapes)}; got shape {shape}")


def _check_finite(name: str, values: NDArray[np.float64]) -> None:
    # For a small array one call is quicker than two. Overflow only leads on to those.
    if values.size < _SMALL and np.vdot(values, values) <= LARGEST**2:
        return
    if values.max() <= LARGEST and values.min() >= -LARGEST:
        return
    index = np.argwhere(~(np.abs(values) <= LARGEST))[0].tolist()
    culprit = values[tuple(index)]
    found = "NaN" if np.isnan(culprit) else culprit
    position = f" at {index}" if index else ""
    raise InputError(f"{name} must be finite and within ±{LARGEST:g}; got {found}{position}")


def _in_words(shapes: tuple[tuple[str, ...], ...]) -> str:
    return " or ".join(f"({', '.join(axes)})" if axes else "one number" for axes in shapes)


def _aligned(given: NDArray[Any]) -> NDArray[np.float64]:
    values = aligned_empty(given.shape)
    np.copyto(values, given, casting="unsafe")
    return values


def aligned_empty(shape: tuple[int, ...]) -> NDArray[np.float64]:
    """An array that starts on a 64-byte boundary, which JAX on a CPU then reads in place."""
    size, itemsize = math.prod(shape), np.dtype(np.float64).itemsize
    room = np.empty(size + _ALIGNMENT // itemsize)
    start = (-room.ctypes.data % _ALIGNMENT) // itemsize
    return room[start : start + size].reshape(shape)


def scale(value: Any) -> NDArray[np.float64] | None:
    """A prior's standard deviation: None, one number, or one a feature."""
    if value is None:
        return None
    values = array("scale", value, (), ("features",))
    if values.min() < 1 / LARGEST:
        raise InputError(f"scale is a standard deviation and must be above 0; got {values.min():g}")
    return values


def per_feature(dim: int, **settings: Any) -> None:
    """Each setting is one number, or one for each of `dim` features."""
    for name, value in settings.items():
        if np.shape(value) not in ((), (dim,)):
            raise InputError(
                f"the prior's {name} has {len(value)} entries, but there are {dim} features "
                "(an intercept counts as one, the last); give one number, or one a feature"
            )


def one_of(name: str, value: Any, choices: Iterable[Any]) -> Any:
    """One of `choices`; the error lists them and points to the nearest."""
    choices = list(choices)
    if (isinstance(value, tuple) or np.ndim(value) == 0) and value in choices:
        return value
    by_text = {str(choice).casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(value).casefold(), by_text, n=1)
    hint = f" (did you mean {by_text[nearest[0]]!r}?)" if nearest else ""
    listed = ", ".join(map(repr, choices[:_MOST_LISTED]))
    if len(choices) > _MOST_LISTED:
        listed += f", … ({len(choices)} in all)"
    raise InputError(f"unknown {name} {value!r}{hint}; choose from {listed}")
