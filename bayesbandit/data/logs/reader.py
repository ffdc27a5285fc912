"""Read past decisions from a file or a DataFrame."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.data import containers
from bayesbandit.data.logs import tabular
from bayesbandit.data.logs.log import Log
from bayesbandit.data.logs.note import FINGERPRINT, NOTE, blaming_note
from bayesbandit.data.logs.roles import ASKED_ROLES, ROLES
from bayesbandit.data.logs.vowpal.rounds import read_vowpal
from bayesbandit.data.tables import formulas
from bayesbandit.data.tables.formats import parse_sheet
from bayesbandit.data.tables.loading import FORMATS, VOWPAL_FORMATS, Source, load
from bayesbandit.data.tables.sheets import Sheet, fold

_REQUIRED_ROLES = ("arm", "reward")
_KNOWN_ONLY_AFTERWARDS = ("arm", "reward", "propensity")


def read_log(
    source: Source,
    *,
    arm: str | None = None,
    reward: str | None = None,
    propensity: str | None = None,
    context: str | Sequence[str] | None = None,
    available: str | None = None,
    task: str | None = None,
    time: str | None = None,
    position: str | None = None,
    weight: str | None = None,
    id: str | None = None,
    items: Source | None = None,
    format: str | None = None,
) -> Log:
    """A log of past decisions, one row or Vowpal Wabbit example each.

    Each column left out is the one named like its argument, if there is one, except that
    `position`, `weight` and `id` must be asked for. Vowpal Wabbit logs take only `format`, and
    their costs become rewards of the opposite sign.

    >>> import pandas as pd
    >>> import bayesbandit as bb
    >>> clicks = pd.DataFrame({"arm": ["tea", "jam"], "click": [0, 1], "age": [30, 50]})
    >>> log = bb.read_log(clicks, reward="click", context="age")
    >>> log
    <Log: 2 rounds, 2 named arms, 1 features, mean reward 0.5, without propensities>
    >>> log.arms
    ('jam', 'tea')
    >>> log.chosen.tolist()
    [1, 0]

    Args:
        source: A data frame, a folder of Parquet files, or a CSV, TSV, Parquet, xlsx, JSON Lines,
            or Vowpal Wabbit file, which may be gzipped.
        arm: The column of chosen arms.
        reward: The column of rewards, where more is better.
        propensity: The column with the chance that each choice had.
        context: The columns known before the choice. By default none, except in a file that
            `Log.save` wrote.
        available: The column with the arms on offer, as lists or as names between `|`, `;`,
            commas or spaces.
        task: The column that names each round's task.
        time: The column of numbers or dates by which the rounds are sorted.
        position: The column with the slot in which the arm was shown, counted from 1, or from 0
            if the column holds a 0. A blank is a row that was not ranked. A propensity is then the
            arm's chance in that slot.
        weight: The column that says how many rounds each row counts for.
        id: The column of the decisions' ids, which are text or whole numbers.
        items: A table with the arm's column and features of each arm. The arms then share one
            weight vector.
        format: One of csv, tsv, parquet, xlsx, jsonl, vw and dsjson. By default the content tells.

    Raises:
        InputError: If the file cannot be read or a cell does not fit its role. The message names
            the cell's line or row.
    """
    given = _without_none(
        arm=arm,
        reward=reward,
        propensity=propensity,
        available=available,
        task=task,
        time=time,
        position=position,
        weight=weight,
        id=id,
    )
    if format is not None:
        checks.one_of("format", format, FORMATS)
    source = containers.plain(source)
    if isinstance(source, pd.DataFrame):
        return _read_sheet(Sheet(source), given, context, items)

    file = load(source, format)
    if file.format in VOWPAL_FORMATS:
        needless = list(_without_none(**given, context=context, items=items))
        if needless:
            raise InputError(
                f"{file.path.name} is a Vowpal Wabbit log, which has no columns; "
                f"leave out {needless[0]}"
            )
        return read_vowpal(file)
    expected = [str(given.get(role, role)) for role in _REQUIRED_ROLES]
    return _read_sheet(parse_sheet(file, expected), given, context, items)


def _without_none(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _read_sheet(sheet: Sheet, given: dict[str, Any], context: Any, items: Source | None) -> Log:
    notes = sheet.frame[NOTE].dropna().astype(str).unique().tolist() if NOTE in sheet.header else []
    saved_roles = _saved_roles(sheet, notes)
    if any(json.loads(note).get("escaped") for note in notes):
        sheet = Sheet(formulas.unescaped(sheet.frame), sheet.style)
    free_roles = {role: role for role in saved_roles if role not in given.values()}
    columns = _role_columns(sheet, free_roles | given)
    if NOTE in sheet.header and context is None:
        as_saved = (*ROLES, *saved_roles)
        has_saved_roles = all(role == name and role in as_saved for role, name in columns.items())
        if len(notes) == 1 and has_saved_roles and items is None:
            with blaming_note():
                return tabular.read_saved(sheet, columns, json.loads(notes[0])).without_repeats()
        # Saved logs were joined, or are read in a new way. No note fits, but the context stays.
        not_context = (*columns.values(), *ROLES, NOTE, FINGERPRINT)
        context = [name for name in sheet.header if name not in not_context]
    names = (
        list(context) if pd.api.types.is_list_like(context) else [context] * (context is not None)
    )
    asked = {fold(str(name)) for name in names} | {fold(str(name).split(".")[0]) for name in names}
    free = [name for name in sheet.header if name not in columns.values()]
    sheet = sheet.flattened([name for name in free if fold(name) in asked])
    context_columns = _context_columns(sheet, names, columns)
    log = tabular.read_foreign(sheet, columns, context_columns, items)
    return log.without_repeats() if notes else log


def _saved_roles(sheet: Sheet, notes: list[str]) -> list[str]:
    """The `ASKED_ROLES` that were saved. Other columns with their names are context."""
    with blaming_note():
        parsed = [json.loads(note) for note in notes]
        listed = {role for note in parsed for role in note.get("roles", ())}
        contexts = {entry["header"] for note in parsed for entry in note["context"]}
    if listed & contexts:
        raise InputError(
            f"column {min(listed & contexts)!r} is context in some of these joined logs, and not "
            "in others; read them one at a time"
        )
    return [role for role in ASKED_ROLES if role in listed and role in sheet.header]


def _role_columns(sheet: Sheet, given: dict[str, Any]) -> dict[str, str]:
    """The column that plays each role: the one given, or else a free one named like the role."""
    columns = {role: sheet.column(name, f"{role} column") for role, name in given.items()}
    for role in ROLES:
        if role in columns:
            continue
        free = [name for name in sheet.header if name not in columns.values()]
        if role in map(fold, free):
            columns[role] = sheet.column(role)
        elif role in _REQUIRED_ROLES:
            raise InputError(
                f"say which column holds the {role}; the header has {sheet.header!r:.300}"
            )
    last_role = {name: role for role, name in columns.items()}
    for role, name in columns.items():
        if role != last_role[name]:
            raise InputError(f"column {name!r} cannot be both the {role} and the {last_role[name]}")
    return columns


def _context_columns(sheet: Sheet, names: Any, columns: dict[str, str]) -> list[str]:
    """The header's spelling of each context column, once."""
    found = [column for name in names for column in sheet.columns(name, "context column")]
    for role in _KNOWN_ONLY_AFTERWARDS:
        if columns.get(role) in found:
            raise InputError(
                f"{columns[role]!r} is the {role}, which is not known before the choice; "
                "it is no context"
            )
    return list(dict.fromkeys(found))
