"""The table of items that an agent is given."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.data import containers
from bayesbandit.data.encoding.items import Items, check_products
from bayesbandit.data.encoding.schema import Schema
from bayesbandit.data.encoding.vocabulary import Vocabulary
from bayesbandit.data.logs import item_table
from bayesbandit.data.tables.frames import read_table
from bayesbandit.data.tables.sheets import fold
from bayesbandit.live.rounds import names
from bayesbandit.live.rounds.names import Names


def read(items: Any, arms: Names | None) -> Items:
    """From a table with the column "arm", an indexed DataFrame, a dict by name, or an array."""
    items = containers.plain(items)
    if isinstance(items, str | os.PathLike):
        return _from_column(items)
    if isinstance(items, Mapping):
        if not all(isinstance(row, Mapping) for row in items.values()):
            return _from_array(list(items.values()), names.distinct(list(items), "items"))
        items = pd.DataFrame(list(items.values()), index=pd.Index(list(items), tupleize_cols=False))
    if not isinstance(items, pd.DataFrame):
        return _from_array(items, arms)
    if any(fold(str(column)) == "arm" for column in items.columns):
        return _from_column(items)
    table = read_table(items.reset_index(drop=True))
    if len(table) != len(items):
        raise InputError("every row of items must hold an item's features")
    return Items.fit(_names_of_rows(items, arms), table)


def _names_of_rows(items: pd.DataFrame, arms: Names | None) -> Names:
    """The index, unless that only counts the rows and `arms` has other names for them all."""
    index = names.distinct(items.index, "the index of items")
    if not isinstance(items.index, pd.RangeIndex):
        return index
    if arms is not None and len(arms) == len(index) and set(arms) != set(index):
        return arms
    for column, cells in items.items():
        if pd.api.types.is_string_dtype(cells) and cells.is_unique:
            raise InputError(
                f"column {column!r} looks like the items' names; pass items.set_index({column!r}), "
                "or if it is a feature name the items with arms="
            )
    return index


def _from_column(source: Any) -> Items:
    arms, table = item_table.read(source, "arm")
    return Items.fit(names.distinct(arms, "items"), table)


def _from_array(items: Any, arms: Names | None) -> Items:
    """Items from an array, whose numbers are used as they are."""
    values = checks.array("items", items, ("items", "dim"))
    count, dim = values.shape
    if arms is not None and len(arms) != count:
        raise InputError(f"items has {count:,} rows, and arms has names for {len(arms):,}")
    check_products(dim, context_dim=0)
    schema = Schema.plain(Vocabulary.plain(dim).names)
    return Items(arms or tuple(range(count)), values, schema, Schema(()))
