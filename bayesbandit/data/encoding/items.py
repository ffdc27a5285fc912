"""Named arms that have features, so that one weight vector serves them all."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.data.encoding.schema import MOST_FEATURES, Schema
from bayesbandit.data.structures import flat
from bayesbandit.data.tables.sheets import by_column

# Rare categories of items give way past this, to leave room for their products with a context.
_MOST_ITEM_FEATURES = 100


@dataclass(frozen=True, eq=False)
class Items:
    """Item v in context x has the features (x, 1) ⊗ (v, 1), of which the last is an intercept.

    Without the products the context would add the same to every item's score, and could not
    affect the choice.

    >>> import pandas as pd
    >>> from bayesbandit.data.encoding.schema import Schema
    >>> prices = pd.DataFrame({"price": [1.0, 3.0]})
    >>> items = Items.fit(("tea", "jam"), prices).with_context(Schema.plain(["age"]))
    >>> items.names
    ('age * price', 'age', 'price', 'intercept')
    >>> items.encode_row({"age": 2})
    array([[-2.,  2., -1.,  1.],
           [ 2.,  2.,  1.,  1.]])

    Attributes:
        arms: The items' names.
        values: A row of each item's own features, v.
        item_schema: How an item's raw values become v.
        context_schema: How a round's raw context becomes x.
    """

    arms: tuple[Hashable, ...]
    values: NDArray[np.float64]
    item_schema: Schema
    context_schema: Schema

    @classmethod
    def fit(cls, arms: tuple[Hashable, ...], table: pd.DataFrame) -> Self:
        """Learn from a table with a row of features for each of `arms`."""
        item_schema = Schema.fit(table, _MOST_ITEM_FEATURES)
        if not item_schema.names:
            raise InputError(
                "the items have no features; "
                "give them a column besides the arm's, or leave items= out"
            )
        check_products(len(item_schema.names), context_dim=0)
        return cls(tuple(arms), item_schema.encode(table), item_schema, Schema(()))

    @property
    def most_context(self) -> int:
        """The most features of a context whose products with these items are within the limit."""
        return MOST_FEATURES // (self.values.shape[1] + 1) - 1

    def with_context(self, context_schema: Schema) -> Self:
        check_products(len(self.item_schema.names), len(context_schema.names))
        return replace(self, context_schema=context_schema)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Items)
            and self.arms == other.arms
            and self.item_schema == other.item_schema
            and self.context_schema == other.context_schema
            and np.array_equal(self.values, other.values)
        )

    def __hash__(self) -> int:
        return hash(self.arms)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each feature."""
        names = []
        # The constant 1 of each side has no name.
        for context in (*self.context_schema.names, ""):
            for item in (*self.item_schema.names, ""):
                factors = [name for name in (context, item) if name]
                names.append(" * ".join(factors) if factors else "intercept")
        return tuple(names)

    @property
    def columns(self) -> tuple[str, ...]:
        """The context's columns that it reads."""
        return self.context_schema.columns

    def encode(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        """The (rows, arms, features) array for a frame of contexts."""
        return self.products(self.context_schema.encode(frame))

    def encode_row(self, row: Mapping[Any, Any]) -> NDArray[np.float64]:
        """The (arms, features) matrix for one context."""
        return self.products(self.context_schema.encode_row(row))

    def products(self, contexts: NDArray[np.float64]) -> NDArray[np.float64]:
        """(..., arms, features) from encoded contexts of any length, (..., dim)."""
        factors = _with_ones(contexts)
        products = factors[..., None, :, None] * self.factors[:, None, :]
        return products.reshape(*products.shape[:-2], factors.shape[-1] * self.factors.shape[-1])

    @cached_property
    def factors(self) -> NDArray[np.float64]:
        """(v, 1) for each item: its features where there is no context."""
        return _with_ones(self.values)

    @cached_property
    def rows(self) -> dict[Hashable, int]:
        """Each item's row of `values`."""
        return {arm: row for row, arm in enumerate(self.arms)}

    def select(self, arms: Sequence[Hashable]) -> Self:
        """These items, in this order."""
        if tuple(arms) == self.arms:
            return self
        return replace(self, arms=tuple(arms), values=self.values[[self.rows[arm] for arm in arms]])

    def with_item(self, name: Hashable, features: Mapping[Any, Any]) -> Self:
        """A copy in which this item is added last, or has new features in its old place."""
        if not isinstance(features, Mapping | pd.Series):
            features = self._labelled(features)
        given = by_column(flat(dict(features)), self.item_schema.columns)
        for column in self.item_schema.columns:
            if column not in given:
                raise InputError(f"the features of item {name!r} lack {column!r}")
        row = self.rows.get(name, len(self.arms))
        new = self.item_schema.encode_row(given)
        values = np.vstack([self.values[:row], new, self.values[row + 1 :]])
        arms = self.arms if name in self.rows else (*self.arms, name)
        return replace(self, arms=arms, values=values)

    def to_json(self) -> dict[str, Any]:
        """Plain values that `json.dumps` takes."""
        return {
            "kind": "Items",
            "arms": list(self.arms),
            "values": self.values.tolist(),
            "item_schema": self.item_schema.to_json(),
            "context_schema": self.context_schema.to_json(),
        }

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        """The inverse of `to_json`."""
        return cls(
            item_schema=Schema.from_json(value["item_schema"]),
            context_schema=Schema.from_json(value["context_schema"]),
            arms=tuple(map(checks.with_tuples, value["arms"])),
            values=np.array(value["values"], float),
        )

    def _labelled(self, features: Any) -> dict[str, float]:
        """Items that came as an array have no labels, so a new one needs none."""
        columns = self.item_schema.columns
        if self.item_schema != Schema.plain(columns):
            raise InputError(f"an item's features must be a dict; got {type(features).__name__}")
        values = checks.array("an item's features", features, ("dim",))
        if len(values) != len(columns):
            raise InputError(f"an item has {len(columns)} features; got {len(values)}")
        return dict(zip(columns, values.tolist(), strict=True))


def check_products(item_dim: int, context_dim: int) -> None:
    dim = (item_dim + 1) * (context_dim + 1)
    if dim > MOST_FEATURES:
        raise InputError(
            f"{item_dim:,} item features and {context_dim:,} context features make {dim:,} "
            f"products, and the limit is {MOST_FEATURES:,}; "
            "use fewer columns, above all those with many categories"
        )


def _with_ones(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.concatenate([rows, np.ones((*rows.shape[:-1], 1))], axis=-1)
