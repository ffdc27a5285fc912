"""From what a user passes (arrays, dicts, DataFrames or nothing) to encoded rounds."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit.core.checks import InputError, python_value
from bayesbandit.data import containers
from bayesbandit.data.encoding.open_schema import OpenSchema
from bayesbandit.data.encoding.schema import Schema
from bayesbandit.data.encoding.vocabulary import Vocabulary
from bayesbandit.data.logs.log import Log
from bayesbandit.data.structures import as_kept_text, flat, flat_frame
from bayesbandit.data.tables.sheets import by_column
from bayesbandit.data.values import Declared, as_level, as_text, is_missing, is_number, number_in
from bayesbandit.live.rounds import availability
from bayesbandit.live.rounds.encoded import Encoded, of_numbers, with_task
from bayesbandit.live.rounds.layout import Layout

Row = dict[str, Any]

MOST_AT_ONCE = 10**6

_PLAIN = frozenset({str, Declared, float, int, bool, np.float64, type(None)})


def one_round(layout: Layout, features: Any) -> Any:
    """The features of one round, in the containers that the rest of this module reads."""
    converted = containers.plain(features)
    if isinstance(converted, np.ndarray):
        # A sparse context is a matrix of one row.
        is_context = converted is not features and layout.arms is not None
        return converted[0] if is_context and converted.shape[:-1] == (1,) else converted
    if layout.arms is None:
        return _arms_of_event(converted) if isinstance(converted, Mapping) else converted
    row = _as_row(converted)
    return converted if row is None else row


def read(
    layout: Layout, features: Any, available: Any, task: Any, rounds: int | None = None
) -> tuple[Layout, Encoded]:
    """One round, or with `rounds` that many; and the layout after reading them."""
    layout, encoded = read_features(layout, features, rounds)
    if available is not None:
        mask = availability.mask_of(layout, available, encoded.mask.shape)
        encoded = Encoded(encoded.features, mask)
    return with_task(layout, encoded, task)


def read_features(layout: Layout, features: Any, rounds: int | None) -> tuple[Layout, Encoded]:
    """Encode features as a round with all arms on offer, and no task."""
    leading = () if rounds is None else (rounds,)
    if isinstance(features, np.ndarray):
        return of_numbers(layout, features, leading)
    if layout.learns or layout.labelled is None:
        layout, features = _encoded(layout, features, leading)
    else:
        features = _encoded_by_snapshot(layout, features, leading)
    return of_numbers(layout, features, leading)


def has_labelled_rows(features: Any) -> bool:
    """Whether it is a DataFrame, or a list of dicts."""
    return isinstance(features, pd.DataFrame | list | tuple) and _has_labels(features)


def batch_length(features: Any) -> int:
    if isinstance(features, str | dict) or not hasattr(features, "__len__") or not len(features):
        raise InputError(
            "choose_batch needs the features of at least one round, in a list; "
            f"got {features!r:.60}"
        )
    if len(features) > MOST_AT_ONCE:
        raise InputError(f"a batch may have {MOST_AT_ONCE:,} rounds; got {len(features):,}")
    return len(features)


def rows_of(layout: Layout, features: Any) -> Any:
    """Each round's own part of the features of a batch, as `one_round` gives it."""
    if isinstance(features, pd.DataFrame):
        return _rows_in(features)
    return (
        features if isinstance(features, np.ndarray) else [one_round(layout, f) for f in features]
    )


def context_to_keep(layout: Layout, features: Any) -> Any:
    """A copy of a round's labelled values, for its log and for an agent that encodes them anew."""
    if layout.arms is None:
        if layout.labelled is None or not _has_labels(features):
            return None
        return (
            features.copy() if isinstance(features, pd.DataFrame) else list(map(_as_row, features))
        )
    if features is not None and type(features) is not dict:
        return None
    row: Row = features or {}
    encoding: Any = layout.encoding
    is_closed = hasattr(encoding, "columns") and not getattr(encoding, "takes_columns", False)
    if is_closed and tuple(row) != encoding.columns:
        given = by_column(row, encoding.columns)
        row = {name: given[name] for name in given if name in encoding.columns}
    if not _PLAIN.issuperset(map(type, row.values())):
        row = {name: _to_keep(cell) for name, cell in row.items()}
    return row


def learnt_from_log(layout: Layout, log: Log) -> Layout:
    """The layout once it has seen all of a log's contexts, so that its slices are encoded alike."""
    given = {} if log.context is None else _columns(_flat(log.context))
    columns = getattr(layout.encoding, "columns", ())
    if not getattr(layout.encoding, "takes_columns", False):
        for column in columns:
            _require_some([column], given, "the log")
    elif log.ids is None or log.time is None:  # but a worker may well have served no keys
        _require_some(columns, given, "the log")
    return _learnt(layout, given) if layout.schema is None else layout


def schema_for(layout: Layout, contexts: list[Row]) -> Schema:
    """The schema of a log of these contexts. A snapshot's may not yet know all that they hold."""
    assert layout.labelled is not None
    labelled = replace(layout.labelled, takes_columns=False)
    if not layout.learns:
        columns = _columns(pd.DataFrame(contexts, dtype=object))
        labelled = labelled.learnt(columns, replace(layout, grows=True).most_features)
    return labelled.schema


def without_misfits(layout: Layout, contexts: pd.DataFrame) -> pd.DataFrame:
    """Contexts that were served already, with gaps for the cells that the encoding refuses.

    A snapshot takes any value under a key that it does not know. To refuse that now would lose
    the decision, and with it the worker's whole log.
    """
    contexts = contexts.astype(object)
    for name, cells in _columns(contexts).items():
        known = _learnt(layout, {name: cells}).labelled
        encoders = [each for each in known.schema.encoders if each.column == name] if known else []
        for row, cell in enumerate(cells):
            try:
                for encoder in encoders:
                    encoder.encode_cell(cell)
            except InputError as error:
                warnings.warn(
                    f"{error}, which counts as missing in a served decision", stacklevel=2
                )
                contexts.loc[contexts.index[row], name] = None
    return contexts


def _require_some(columns: Collection[str], given: Collection[str], what: str) -> None:
    """An absent column is missing. But values that have none of them are the wrong values."""
    if columns and not set(columns) & set(by_column(dict.fromkeys(given), columns)):
        raise InputError(f"{what} lacks {next(iter(columns))!r}; it needs {list(columns)!r:.200}")


def _to_keep(cell: Any) -> Any:
    """A value as JSON can hold it, which also keeps the user from changing it later."""
    if type(cell) in _PLAIN:
        return cell
    if is_missing(cell):
        return None
    if is_number(cell) and not isinstance(cell, str):
        value = python_value(cell)
        return value if type(value) in _PLAIN else number_in(cell)
    return as_kept_text(cell) if np.iterable(cell) and not isinstance(cell, str) else as_level(cell)


def _encoded(layout: Layout, features: Any, leading: tuple[int, ...]) -> tuple[Layout, Any]:
    """Labelled features as numbers. Anything else is left for `of_numbers` to check."""
    is_one_context = layout.arms is not None and not leading
    if features is None:
        _check_can_do_without(layout)
        features = {} if is_one_context else pd.DataFrame(index=range(leading[0]))

    if is_one_context and type(features) is dict:
        return _encoded_row(layout, features)
    if isinstance(features, list | tuple) and any(map(_has_labels, features)):
        if layout.arms is None and leading:
            return _round_by_round(layout, features)
        features = _frame_of(features)
    if isinstance(features, pd.DataFrame):
        return _encoded_frame(layout, features)
    return layout, features


def _encoded_by_snapshot(layout: Layout, features: Any, leading: tuple[int, ...]) -> Any:
    """A snapshot takes what its agent would, such as a first word among postcodes."""
    try:
        return _encoded(layout, features, leading)[1]
    except InputError:
        return _encoded(replace(layout, learns=True, grows=False), features, leading)[1]


def _check_can_do_without(layout: Layout) -> None:
    if layout.arms is None:
        raise InputError(
            "features are missing; for arms without any, name them with Agent(arms=[...])"
        )
    if layout.encoding is None and layout.per_arm and not layout.intercept:
        raise InputError("with intercept=False, named arms need a context")


def _encoded_row(layout: Layout, row: Row) -> tuple[Layout, np.ndarray]:
    if layout.schema is None and not (layout.labelled and layout.labelled.knows(row)):
        layout = _learnt(layout, {name: [cell] for name, cell in row.items()})
    encoding = layout.encoding
    if encoding is None:
        return layout, np.zeros(0)
    if not isinstance(encoding, Vocabulary) and tuple(row) != encoding.columns:
        _require_some(getattr(layout.schema, "columns", ()), row, "the context")
        row = dict.fromkeys(encoding.columns) | by_column(row, encoding.columns)
    return layout, encoding.encode_row(row)


def _encoded_frame(layout: Layout, frame: pd.DataFrame) -> tuple[Layout, np.ndarray]:
    frame = _flat(frame)
    if layout.schema is None:
        layout = _learnt(layout, _columns(frame))
    encoding = layout.encoding
    if encoding is None:
        return layout, np.zeros((len(frame), 0))
    if isinstance(encoding, Vocabulary):
        values = encoding.encode(frame)
        if not values.any():
            example = encoding.names[0]
            warnings.warn(
                f"no arm has any of the agent's features, such as {example!r}", stacklevel=2
            )
        return layout, values
    _require_some(getattr(layout.schema, "columns", ()), _columns(frame), "the table")
    given = by_column(frame, encoding.columns)
    absent = {name: np.nan for name in encoding.columns if name not in given}
    return layout, encoding.encode(pd.DataFrame(given | absent, frame.index) if absent else frame)


def _round_by_round(layout: Layout, features: Any) -> tuple[Layout, list[Any]]:
    """The encoding must have seen all the rounds before it encodes the first."""
    rounds = [one_round(layout, each) for each in features]
    for each in rounds if layout.schema is None else ():
        layout, _ = _encoded(layout, each, ())
    as_it_is = replace(layout, learns=False)
    return layout, [_encoded(as_it_is, each, ())[1] for each in rounds]


def _learnt(layout: Layout, columns: Row) -> Layout:
    """Without a schema, the encoding is learnt as labelled values come."""
    has_had_arrays = layout.labelled is None and bool(layout.dim)
    if has_had_arrays and columns and not layout.learns:
        raise InputError(
            "the agent of this snapshot had seen no labelled features, so it knows no names for "
            "them; pass numbers in the order that it had"
        )
    if not layout.learns or not (columns or layout.labelled):
        return layout
    known = layout.labelled or OpenSchema()
    is_first = layout.dim is None or has_had_arrays
    labelled = known.learnt(columns, layout.most_features, is_first)
    if has_had_arrays and not (labelled.is_plain and len(labelled.names) == layout.dim):
        raise InputError(
            f"got the features {list(columns)!r:.200}, but this agent has had arrays of "
            f"{layout.dim} numbers so far"
        )
    most = layout.most_features
    if layout.grows and labelled.slots != known.slots and labelled.is_full(most):
        warnings.warn(
            f"the agent has reached its limit of {most:,} features, and further categories and "
            "keys will count as none; leave out any column of ids",
            stacklevel=2,
        )
    return layout if labelled is known else replace(layout, labelled=labelled)


def _arms_of_event(event: Mapping[Any, Any]) -> Any:
    """The arms of a context as dsjson has it, each with the features that they share."""
    context = event.get("c", event)
    arms = context.get("_multi") if isinstance(context, Mapping) else None
    if not isinstance(arms, list) or not all(isinstance(arm, Mapping) for arm in arms):
        return event
    shared = flat({key: value for key, value in context.items() if key != "_multi"})
    return [shared | flat(arm) for arm in arms]


def _frame_of(features: Any) -> pd.DataFrame:
    rows = [_as_row(each) for each in features]
    if None in rows:
        culprit = features[rows.index(None)]
        raise InputError(f"give every row as a dict, or none; got {culprit!r:.60}")
    # As objects, since pandas would round a long code that stands beside a missing cell.
    return pd.DataFrame(rows, dtype=object)


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.set_axis([str(label) for label in frame.columns], axis=1)
    frame = (
        flat_frame(frame.reset_index(drop=True), frame.columns)
        if frame.columns.is_unique
        else frame
    )
    if not frame.columns.is_unique:
        raise InputError(f"got the features {list(frame.columns)}; expected each name once")
    return frame


def _columns(frame: pd.DataFrame) -> Row:
    return {str(name): cells for name, cells in frame.items()}


def _rows_in(frame: pd.DataFrame) -> list[Row]:
    columns = {name: _cells(cells) for name, cells in _columns(_flat(frame)).items()}
    rows = zip(*columns.values(), strict=True) if columns else [()] * len(frame)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _cells(cells: pd.Series) -> list[Any]:
    """The cells of pandas' categories are marked as such, since they may be numbers."""
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.tolist()
    return [None if is_missing(cell) else Declared(as_text(cell)) for cell in cells.tolist()]


def _has_labels(value: Any) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else value
    return isinstance(first, Mapping | pd.Series | pd.DataFrame)


def _as_row(features: Any) -> Row | None:
    """A dict, a Series or a DataFrame of one row as a new, flat dict; otherwise None."""
    if isinstance(features, pd.DataFrame):
        return _rows_in(features)[0] if len(features) == 1 else None
    if isinstance(features, pd.Series):
        if not features.index.is_unique:
            raise InputError(f"got the features {list(features.index)}; expected each name once")
        if isinstance(features.dtype, pd.CategoricalDtype):
            return dict(zip(map(str, features.index), _cells(features), strict=True))
        return flat(features.to_dict())
    return flat(features) if isinstance(features, Mapping) else None
