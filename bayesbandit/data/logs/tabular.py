"""A log from a table that has a row for each round.

Here `columns` gives the header's name for each role, and `cells` the column itself.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit.core.checks import InputError, with_tuples
from bayesbandit.data.encoding.items import Items
from bayesbandit.data.encoding.kinds import from_json
from bayesbandit.data.encoding.schema import MOST_FEATURES, Schema
from bayesbandit.data.logs import ids, item_table, roles
from bayesbandit.data.logs.availability import Availability
from bayesbandit.data.logs.log import Log
from bayesbandit.data.logs.note import FINGERPRINT, NOTE, check_version
from bayesbandit.data.logs.times import read_times
from bayesbandit.data.names import NameIndex, in_order, numbers_if_exact
from bayesbandit.data.tables.cells import require, typed
from bayesbandit.data.tables.frames import without_total
from bayesbandit.data.tables.loading import Source
from bayesbandit.data.tables.sheets import Sheet, Style
from bayesbandit.data.values import as_text

# A last row of totals may say so in one of these.
_NAME_ROLES = ("arm", "available", "task", "id")

# A column holds no arms if it has more different values than this, and than this share of rows.
_FEW_ARMS = 100
_MOST_ARMS_PER_ROW = 0.9


def read_foreign(
    sheet: Sheet, columns: dict[str, str], context: list[str], items: Source | None
) -> Log:
    """A log that another program wrote, whose arms and encoding are learnt from its cells."""
    frame = _foreign_rows(sheet, columns, context)
    cells = {role: frame[name] for role, name in columns.items()}
    fields = _plain_fields(frame, cells, sheet)

    played = roles.labels(cells["arm"], "an arm", sheet.style)
    available = None
    if "available" in cells:
        available = Availability.read(cells["available"], played.names)
    if items is None:
        _check_holds_arms(cells["arm"], played)
        arms = _arms(played.names, available)
    else:
        arms, item_table = _read_items(items, columns["arm"])
    chosen = np.array(NameIndex(arms).places(played.names), np.int64)[played.codes]
    require(cells["arm"], chosen >= 0, "the table of items lacks that arm")

    typed_context = {name: typed(frame[name], sheet.style) for name in context}
    contexts = pd.DataFrame(typed_context, index=frame.index)
    if context:
        fields["context"] = contexts.reset_index(drop=True).copy()
    if "task" in cells:
        tasks = roles.labels(cells["task"], "a task", sheet.style)
        fields["task"] = np.fromiter(tasks.names, object)[tasks.codes]
    encoding: Schema | Items
    if items is None:
        encoding = _fit_schema(contexts)
    else:
        encoding = Items.fit(arms, item_table)
        encoding = encoding.with_context(Schema.fit(contexts, encoding.most_context))
    if available is not None:
        fields["offered"] = available.mask(arms, chosen)
    log = Log(arms=arms, schema=encoding, width=len(arms), chosen=chosen, **fields)
    return log.in_time_order()


def read_saved(sheet: Sheet, columns: dict[str, str], note: dict[str, Any]) -> Log:
    """A log that `Log.save` wrote, whose note leaves nothing to be guessed."""
    check_version(note)
    frame = sheet.frame
    cells = {role: frame[name] for role, name in columns.items()}
    arms = with_tuples(note["arms"])
    schema = from_json(note["schema"])
    chosen = roles.saved_labels(cells["arm"], arms, "an arm")
    context = _saved_context(frame, note, sheet.style)
    fields = _plain_fields(frame, cells, sheet)
    if "available" in cells:
        fields["offered"] = Availability.read(cells["available"]).mask(arms, chosen)
    if "task" in cells:
        fields["task"] = roles.saved_tasks(cells["task"], note["tasks"])
    return Log(arms=arms, schema=schema, width=len(arms), chosen=chosen, context=context, **fields)


def _plain_fields(frame: pd.DataFrame, cells: dict[str, pd.Series], sheet: Sheet) -> dict[str, Any]:
    """The columns that need neither arms nor a schema, under the names of the log's fields."""
    style = sheet.style
    # A gap in a saved log is meant. In any other it is more likely a fault.
    is_saved = FINGERPRINT in sheet.header or NOTE in sheet.header
    fields: dict[str, Any] = {"rewards": roles.rewards(cells["reward"], style)}
    if "propensity" in cells:
        fields["propensities"] = roles.propensities(cells["propensity"], style, may_lack=is_saved)
    if "position" in cells:
        is_ours = is_saved and cells["position"].name == "position"
        fields["position"] = roles.positions(cells["position"], style, zero_is_first=not is_ours)
    if "weight" in cells:
        fields["weights"] = roles.weights(cells["weight"], style, may_lack=is_saved)
    if "id" in cells:
        read_ids = ids.checked if style.has_types else ids.read_untyped
        fields["ids"] = (ids.read_saved if is_saved else read_ids)(cells["id"])
    if "time" in cells:
        fields["time"] = read_times(cells["time"], style)
    if FINGERPRINT in frame:
        fields["fingerprints"] = roles.fingerprints(frame[FINGERPRINT])
    return fields


def _foreign_rows(sheet: Sheet, columns: dict[str, str], context: list[str]) -> pd.DataFrame:
    """The columns that the log needs, less empty rows and a last row of totals."""
    wanted = {*columns.values(), *context, FINGERPRINT}
    names = [columns[role] for role in _NAME_ROLES if role in columns]
    frame = sheet.frame[[name for name in sheet.header if name in wanted]]
    # An empty row lacks its arm too, and that is quicker to look for.
    if frame[columns["arm"]].hasnans:
        frame = frame[frame.notna().any(axis=1)]
    frame = without_total(frame, names)
    if not len(frame):
        raise InputError("the log has no rows")
    return frame


def _check_holds_arms(column: pd.Series, played: roles.Labels) -> None:
    different = len(played.names)
    if different > max(_FEW_ARMS, _MOST_ARMS_PER_ROW * len(column)):
        raise InputError(
            f"column {column.name!r} has {different:,} different values in {len(column):,} rows, "
            "like an id or a measurement; "
            "choose the column of arms, or describe the arms with items="
        )


def _arms(played: list[Any], available: Availability | None) -> tuple[Hashable, ...]:
    """The sorted names of the arms that were chosen or only on offer: numbers, if all are."""
    unplayed = set() if available is None else available.besides(played)
    names = [*played, *unplayed]
    if not unplayed or any(isinstance(name, tuple) for name in names):
        return in_order(names)
    texts = list(dict.fromkeys(map(as_text, names)))
    return in_order(texts if isinstance(played[0], str) else numbers_if_exact(texts))


def _read_items(items: Source, arm: str) -> tuple[tuple[Hashable, ...], pd.DataFrame]:
    """The sorted names of the items, and a row of raw features for each."""
    names, table = item_table.read(items, arm)
    arms = in_order(names)
    return arms, table.iloc[NameIndex(names).places(arms)]


def _fit_schema(contexts: pd.DataFrame) -> Schema:
    schema = Schema.fit(contexts)
    dim = len(schema.names)
    if dim > MOST_FEATURES:
        raise InputError(f"the context makes {dim:,} features; use at most {MOST_FEATURES:,}")
    return schema


def _saved_context(frame: pd.DataFrame, note: dict[str, Any], style: Style) -> pd.DataFrame | None:
    context = {}
    for entry in note["context"]:
        # JSON Lines has no trace of a column whose cells are all missing.
        header = entry["header"]
        column = frame[header] if header in frame else pd.Series(np.nan, frame.index)
        if entry["numeric"]:
            context[entry["name"]] = roles.saved_numbers(column, style)
        else:
            context[entry["name"]] = column.astype(object).where(column.notna(), np.nan)
    if not context:
        return None
    return pd.DataFrame(context).reset_index(drop=True)
