"""Rounds as checked numbers, and the features that a policy is offered for them."""

from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.data.encoding.items import check_products
from bayesbandit.data.encoding.tasks import numbered
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.rounds.names import Names

_LARGEST_SQUARE = checks.LARGEST**2
_FLOAT = np.dtype(float)
_SMALL = 4096  # numbers; a larger array is worth aligning for JAX


class Encoded(NamedTuple):
    """A round in NumPy arrays, or with a first axis several.

    The fields are those of `Offer`, but for one saving: with items, `features` is only the context.
    """

    features: np.ndarray
    mask: np.ndarray
    task: np.ndarray | None = None

    def rows(self, index: int | slice | np.ndarray) -> "Encoded":
        """Some of several rounds."""
        task: Any = None if self.task is None else self.task[index]
        return Encoded(self.features[index], self.mask[index], task)


def of_numbers(layout: Layout, values: Any, leading: tuple[int, ...]) -> tuple[Layout, Encoded]:
    """The offer of all arms. `leading` is () for one round, and (rounds,) for several."""
    if not leading and layout.per_arm and _is_plain(values, layout.dim, axes=1):
        return layout, Encoded(_with_intercept(layout, values), layout.offered)

    if not leading and layout.arms is None and _is_plain(values, layout.dim, axes=2):
        return layout, Encoded(values.copy(), _all_of(len(values)))

    values = _checked(layout, values, leading)
    dim = values.shape[-1]
    has_rows_for_arms = values.ndim == len(leading) + 2
    if layout.items is not None and has_rows_for_arms:
        dim = _context_dim(layout, values)
    layout = _with_dim(layout, dim)

    mask = _all_of(values.shape[-2]) if layout.arms is None else layout.offered
    if leading:
        mask = np.broadcast_to(mask, (*leading, mask.size))
    return layout, Encoded(_with_intercept(layout, values) if layout.per_arm else values, mask)


def with_task(layout: Layout, encoded: Encoded, task: Any) -> tuple[Layout, Encoded]:
    """Number the task of a round, or the tasks of several, in order of first appearance."""
    if layout.tasks is None:
        return layout, encoded
    if task is None:
        raise InputError("this policy needs each round's task; pass task=")
    leading = encoded.mask.shape[:-1]
    if not leading and type(task) in (str, int) and task in layout.tasks:  # the usual case
        return layout, encoded._replace(task=np.array(layout.tasks.index(task)))

    among_labels, labels = numbered(task, leading[0] if leading else 1, "rounds")
    labels = tuple(_as_known(label, layout.tasks) for label in labels)
    tasks = tuple(dict.fromkeys(layout.tasks + labels))
    if layout.most_tasks is not None and len(tasks) > layout.most_tasks:
        known = list(tasks[: layout.most_tasks])
        raise InputError(
            f"unknown task {tasks[len(known)]!r}: the policy has room for {len(known)}, which "
            f"are {known!r:.200}"
        )
    label_numbers = np.array([tasks.index(label) for label in labels], np.int64)
    numbers = label_numbers[among_labels].reshape(leading)
    layout = layout if tasks == layout.tasks else replace(layout, tasks=tasks)
    return layout, encoded._replace(task=numbers)


def full_features(layout: Layout, encoded: Encoded) -> np.ndarray:
    """`Offer.features`. With items they may be large, so they are never kept."""
    features = encoded.features
    if layout.items is not None and features.ndim > encoded.mask.ndim:
        return features
    if layout.shift is not None:
        features = features - layout.shift
    if layout.items is None:
        return features
    if features.shape == (0,):
        return layout.arm_items.factors
    return layout.arm_items.products(features)


def at_full_width(layout: Layout, features: np.ndarray) -> np.ndarray:
    """An earlier round's features, with zeros for those that the layout has gained since."""
    has_products = layout.items is not None and features.ndim > 1
    is_whole = layout.items is None or has_products
    width, last = (layout.offered_dim, layout.constant_dim) if is_whole else (layout.dim or 0, 0)
    lacking = width - features.shape[-1]
    return (
        np.insert(features, [features.shape[-1] - last] * lacking, 0, -1) if lacking else features
    )


def _is_plain(values: Any, dim: int | None, axes: int) -> bool:
    """The usual case, in one call of NumPy's."""
    return (
        type(values) is np.ndarray
        and values.dtype == _FLOAT
        and values.ndim == axes
        and values.shape[-1] == dim
        and (axes == 1 or 0 < values.size < _SMALL)
        and bool(np.vdot(values, values) <= _LARGEST_SQUARE)
    )


def _with_intercept(layout: Layout, contexts: np.ndarray) -> np.ndarray:
    """A copy, with a last feature of 1 if the layout has one."""
    if not layout.intercept:
        return contexts.copy()
    features = np.empty((*contexts.shape[:-1], contexts.shape[-1] + 1))
    features[..., :-1] = contexts
    features[..., -1] = 1
    return features


def _checked(layout: Layout, values: Any, leading: tuple[int, ...]) -> np.ndarray:
    axes = ("rounds",) * len(leading)
    context, arm_rows = (*axes, "dim"), (*axes, "arms", "dim")
    is_empty = isinstance(values, np.ndarray) and values.shape[len(leading) :] == (0,)
    if layout.arms is None:
        values = checks.array("features", values, arm_rows)
    elif not (is_empty and (layout.intercept or layout.items is not None)):
        # An agent also takes its items' features ready made. Those could not follow a snapshot's
        # decision to an agent whose items have changed.
        shapes = [context, arm_rows] if layout.items is not None and layout.learns else [context]
        values = checks.array("context", values, *shapes)
    if values.shape[: len(leading)] != leading:
        raise InputError(
            f"there are features for {len(values)} rounds, and rewards for {leading[0]}"
        )
    return values


def _known_dim(layout: Layout) -> int | None:
    return layout.dim if layout.encoding is None else len(layout.encoding.names)


def _context_dim(layout: Layout, products: np.ndarray) -> int:
    """The size of the context, for items whose features come with the context multiplied in."""
    dim = _known_dim(layout) or 0
    arms, item_dim = layout.arm_items.factors.shape
    wanted = arms, (dim + 1) * item_dim
    if products.shape[-2:] != wanted:
        raise InputError(
            f"got features shaped {products.shape[-2:]}, but this agent's {arms} items make "
            f"{wanted}; it needs only the context"
        )
    return dim


def _with_dim(layout: Layout, dim: int) -> Layout:
    if layout.dim == dim:
        return layout
    known = _known_dim(layout)
    if known not in (None, dim):
        raise InputError(f"got {dim} features, but this agent has had {known} so far")
    if layout.items is not None:
        check_products(layout.items.values.shape[1], dim)
    return replace(layout, dim=dim)


@lru_cache(maxsize=64)
def _all_of(arms: int) -> np.ndarray:
    mask = np.ones(arms, bool)
    mask.flags.writeable = False
    return mask


def _as_known(label: Hashable, tasks: Names) -> Hashable:
    """A file holds a label such as a date as its text, by which a loaded agent knows it."""
    is_number = isinstance(label, int | float)
    return str(label) if not is_number and str(label) in tasks else label
