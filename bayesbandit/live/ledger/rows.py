"""Between records and the rows of the table `decisions`.

What many decisions share lies in tables of its own: lists of arms, and large arrays of features.
"""

import json
import math
import sqlite3
import zlib
from functools import lru_cache
from typing import Any

import numpy as np

from bayesbandit.core import files
from bayesbandit.core.checks import with_tuples
from bayesbandit.live.ledger.records import Record
from bayesbandit.live.rounds.decisions import Clock, Entry, Id
from bayesbandit.live.rounds.encoded import Encoded
from bayesbandit.live.rounds.names import Names
from bayesbandit.live.rounds.repeats import LEAST_SHARED

INSERT = f"REPLACE INTO decisions VALUES ({', '.join('?' * 25)})"
UPDATE = """UPDATE decisions SET state = ?, reward = ?, weight = ?, reward_time = ?, rounds = ?,
    task_rounds = ?, expiry = ?, unlogged = ? WHERE number = ?"""

_NULL = math.nan  # SQLite stores this as NULL, and Python binds it far faster than None
_FLOATS = np.dtype("<f8")
_LEAST_COMPRESSED = 128  # features of a context; so many are mostly indicators
_KEPT_ARRAYS = 32
_KEPT_LISTS = 16
_to_json = json.JSONEncoder(default=files.for_json, separators=(",", ":")).encode


def key_text(key: Id) -> str:
    """An id as the column `key` has it. A file may give back the number 7 as "7"."""
    text = str(key)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def standing(record: Record) -> tuple[Any, ...]:
    """The columns that `UPDATE` sets."""
    return *record[2:6], *(record.clock or (None, None)), record.expiry, record.unlogged


class Rows:
    """Converts rows of one database, and remembers the latest shared values that it has met."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._written_arrays: dict[int, tuple[np.ndarray, int]] = {}
        self._written_names: dict[Names, int] = {}
        self._last_names: tuple[Names | None, int | None] = None, None
        self._names = lru_cache(_KEPT_LISTS)(lambda *which: _read_names(database, *which))
        self._array = lru_cache(_KEPT_ARRAYS)(lambda *which: _read_array(database, *which))

    def row_of(self, record: Record) -> tuple[Any, ...]:
        """The values for `INSERT`. It writes any shared values that are new."""
        entry = record.entry
        features, mask, task = entry.encoded
        key = key_text(entry.key)
        return (
            record.number,
            key,
            _NULL if key == entry.id else _to_json(entry.id),
            entry.time,
            entry.arm,
            entry.position,
            entry.propensity or _NULL,
            int(entry.served),
            *standing(record),
            _NULL if entry.arms is None else self._number_of_names(entry.arms),
            mask.size,
            _NULL if task is None else int(task),
            len(features) if features.ndim > 1 else _NULL,
            features.shape[-1],
            _NULL if b"\0" not in mask.tobytes() else np.packbits(mask).tobytes(),
            _NULL if entry.context is None or entry.arms is None else _to_json(entry.context),
            _NULL if entry.item is None else entry.item.astype(_FLOATS).tobytes(),
            self._stored(features),
        )

    def record_of(self, row: tuple[Any, ...]) -> Record:
        """The inverse of `row_of`."""
        number, key, id_, seconds, arm, position, propensity, served = row[:8]
        *outcome, rounds, task_rounds, expiry, unlogged = row[8:16]
        names, arms, task, rows, dim, bits, context, item, stored = row[16:]

        id_ = key if id_ is None else json.loads(id_)
        mask = np.ones(arms, bool) if bits is None else _unpacked(bits, arms)
        features = self._features(stored, (dim,) if rows is None else (rows, dim))
        entry = Entry(
            id=id_,
            encoded=Encoded(features, mask, None if task is None else np.array(task)),
            arms=None if names is None else self._names(names, arms),
            arm=arm,
            time=seconds,
            propensity=propensity,
            position=position,
            context=None if context is None else json.loads(context),
            item=None if item is None else np.frombuffer(item, _FLOATS),
            served=bool(served),
            alias=None if key == key_text(id_) else key,
        )
        clock = None if rounds is None else Clock(rounds, task_rounds)
        return Record(number, entry, *outcome, clock, expiry, unlogged, stored is not None)  # type: ignore[call-arg]

    def _stored(self, features: np.ndarray) -> bytes | int:
        """The features' bytes, or the number of their row in `arrays`."""
        if features.ndim == 1 or features.size < LEAST_SHARED:
            raw = features.astype(_FLOATS, copy=False).tobytes()
            is_sparse = features.ndim == 1 and features.size >= _LEAST_COMPRESSED
            return min(raw, zlib.compress(raw, 1), key=len) if is_sparse else raw
        # `Repeats` has made equal arrays one object, which stays alive for as long as it is here.
        _, number = self._written_arrays.pop(id(features), (None, None))
        if number is None:
            raw = features.astype(_FLOATS, copy=False).tobytes()
            number = self._insert("INSERT INTO arrays (features) VALUES (?)", raw)
        self._written_arrays[id(features)] = features, number
        _trim(self._written_arrays, _KEPT_ARRAYS)
        return number

    def _features(self, stored: bytes | int | None, shape: tuple[int, ...]) -> np.ndarray:
        if stored is None:
            return np.zeros(0)
        if isinstance(stored, int):
            return self._array(stored, shape)
        is_compressed = len(shape) == 1 and len(stored) != _FLOATS.itemsize * shape[0]
        return np.ndarray(shape, _FLOATS, zlib.decompress(stored) if is_compressed else stored)

    def _number_of_names(self, names: Names) -> int | None:
        """A list also stands for those with which it begins, so adding an arm only extends it."""
        last, number = self._last_names
        if names is last:
            return number
        if names in self._written_names:
            number = self._written_names[names]
        elif last is not None and names[: len(last)] == last and self._is_whole(number, last):
            extend = "UPDATE names SET names = ? WHERE number = ?"
            self._database.execute(extend, [_to_json(names), number])
        else:
            number = self._insert("INSERT INTO names (names) VALUES (?)", _to_json(names))
        assert number is not None
        self._written_names[names], self._last_names = number, (names, number)
        _trim(self._written_names, _KEPT_LISTS)
        return number

    def _is_whole(self, number: int | None, names: Names) -> bool:
        return len(_read_names(self._database, number, None)) == len(names)

    def _insert(self, statement: str, value: Any) -> int:
        return self._database.execute(statement, [value]).lastrowid or 0


def _read_names(database: sqlite3.Connection, number: int | None, count: int | None) -> Names:
    (text,) = database.execute("SELECT names FROM names WHERE number = ?", [number]).fetchone()
    return with_tuples(json.loads(text)[:count])


def _read_array(database: sqlite3.Connection, number: int, shape: tuple[int, ...]) -> np.ndarray:
    (raw,) = database.execute("SELECT features FROM arrays WHERE number = ?", [number]).fetchone()
    return np.ndarray(shape, _FLOATS, raw)


def _unpacked(bits: bytes, count: int) -> np.ndarray:
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=count).view(bool)


def _trim(cache: dict[Any, Any], most: int) -> None:
    if len(cache) > most:
        del cache[next(iter(cache))]
