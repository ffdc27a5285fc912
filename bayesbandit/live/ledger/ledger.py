"""`Ledger`: the table of decisions, and the questions that an agent asks of it."""

import json
import sqlite3
import weakref
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from bayesbandit.core.checks import InputError, with_tuples
from bayesbandit.live.ledger import rows
from bayesbandit.live.ledger.records import (
    CHANGED_SINCE,
    DROPPED,
    EXPIRED,
    NEVER_LOGGED,
    NEW,
    PRESUMED,
    RETRACTED,
    REWARDED,
    WAITING,
    Change,
    Record,
)
from bayesbandit.live.rounds.decisions import Clock, Entry, Id
from bayesbandit.storage import ledger_file

MOST_DECISIONS = 10**9

IS_PENDING = "state IN ('waiting', 'presumed')"  # as the index of that name has it

_DELAYS = "delays", "mean_delay", "mean_squared_delay"
_COUNTS = (
    *(NEW, WAITING, PRESUMED, EXPIRED, DROPPED, REWARDED, RETRACTED),
    *("decisions", "expiries", "uncounted", "presumed_to", "answered_to", "logged_to"),
    *("lost_from_log", "old_ids", "pruned_at", "turns", "lessons", "asked_at", "taught"),
    *_DELAYS,
)
_MOST_HELD = 256
_MOST_HELD_NUMBERS = 2**19
_PAGE = 4096
_PAGE_NUMBERS = 2**22


class Ledger:
    """The decisions of one agent.

    Changes are held in memory, and written together by `commit` or before a query that needs them.
    So a decision whose reward comes at once is written only once.

    Attributes:
        database: The connection.
        tally: The number of decisions in each state, and these counts:

            decisions      the last decision's number
            expiries       how many have expired with the default
            uncounted      the policy's rounds that are presumed or have been taken back
            presumed_to    the number up to which the policy has met all decisions, silent or not
            asked_at       the last number when the policy was last asked anything
            answered_to    the number of the last decision that has had a reward
            logged_to      the last number when the log was last cleared
            lost_from_log  decisions that `max_log` has let go since then
            taught         1 once the policy has learnt any of these decisions
            old_ids        workers' ids of which an older file kept only a hash
            pruned_at      the last number when `max_log` last let decisions go
            turns, lessons the agent's turn, and its lessons since its checkpoint, in a file
    """

    def __init__(
        self, database: sqlite3.Connection | None = None, is_durable: bool = False
    ) -> None:
        self.database = database or ledger_file.temporary()
        self.is_durable = is_durable
        self.close = weakref.finalize(self, self.database.close)
        self.roll_back()

    def roll_back(self) -> None:
        """Go back to the last commit."""
        self.database.rollback()
        self.tally: dict[str, int] = dict.fromkeys(_COUNTS, 0) | (self.fact("tally") or {})
        self._written = self.tally.copy()
        self._rows = rows.Rows(self.database)
        self._held: dict[int, Record] = {}
        self._unwritten: set[int] = set()  # those of the held that have no row yet
        self._held_keys: set[str | None] = set()
        self._held_numbers = 0
        self._latest: dict[Id, Record] = {}
        self._last_put: Sequence[Change] = ()

    @property
    def pending_count(self) -> int:
        return self.tally[WAITING] + self.tally[PRESUMED]

    @property
    def delays(self) -> tuple[Any, ...]:
        """The number of recent rewards, and the mean and the mean square of their delays."""
        return tuple(self.tally[name] for name in _DELAYS)

    @delays.setter
    def delays(self, values: tuple[Any, ...]) -> None:
        self.tally |= zip(_DELAYS, values, strict=True)

    # Changing

    def next_number(self, count: int) -> int:
        """The number of the first of so many new decisions."""
        if self.tally["decisions"] + count > MOST_DECISIONS:
            raise InputError(
                f"a ledger holds at most {MOST_DECISIONS:,} decisions; fit a new agent on the "
                "latest logs of this one"
            )
        return self.tally["decisions"] + 1

    def put(self, changes: Sequence[Change], taken_back: int = 0) -> None:
        """Make these changes, by which the policy has lost so many rounds.

        A second call with the same list changes nothing more, so one that Ctrl-C cut short can be
        made again.
        """
        if changes is not self._last_put:
            self.tally, self._last_put = self._tally_after(changes, taken_back), changes
        logged_to = self.tally["logged_to"]
        for old, new in changes:
            number, entry = new[:2]
            if old.state == NEW:
                self._unwritten.add(number)
            if number not in self._held:
                self._note_held(entry)
            is_logged = number <= logged_to
            self._held[number] = new._replace(unlogged=_unlogged(old, new)) if is_logged else new
            self._latest.pop(entry.id, None)

    def add(self, entries: Sequence[Entry], default_reward: float | None) -> None:
        """Let new decisions await their rewards."""
        first = self.next_number(len(entries))
        records: dict[Id, Record] = {}
        for entry in entries:
            records[entry.id] = Record(first + len(records), entry, WAITING, default_reward)
            self._note_held(entry)
        tally = self.tally.copy()
        tally["decisions"] += len(records)
        tally[WAITING] += len(records)
        held = {record.number: record for record in records.values()}
        self._unwritten.update(held)
        self.tally, self._latest = tally, records
        self._held |= held

    def _note_held(self, entry: Entry) -> None:
        """The keys by which a held decision may be asked for, and its size."""
        self._held_keys.add(str(entry.id))
        self._held_keys.add(entry.alias)
        self._held_numbers += entry.encoded.features.size

    def execute(self, statement: str, values: Sequence[Any] = ()) -> sqlite3.Cursor:
        """Change the database, after the changes that are held."""
        self._write()
        self._latest = {}
        if self.is_durable:
            self.begin()
        return self.database.execute(statement, values)

    def begin(self) -> None:
        if not self.database.in_transaction:
            self.database.execute("BEGIN")

    def commit(self) -> None:
        self._write()
        self.database.commit()

    def commit_if_due(self) -> None:
        """For a temporary ledger, whose changes may wait."""
        if len(self._held) >= _MOST_HELD or self._held_numbers >= _MOST_HELD_NUMBERS:
            self._write()

    def set_clocks(self, clocks: Iterable[tuple[int, Clock]], uncounted: int) -> None:
        """After the policy has learnt all the rounds anew."""
        self._write()
        self.begin()
        statement = "UPDATE decisions SET rounds = ?, task_rounds = ? WHERE number = ?"
        self.database.executemany(statement, ((*clock, number) for number, clock in clocks))
        self.tally["uncounted"] = uncounted
        self._latest = {}
        self._write()

    def forget_clocks(self, name: Hashable) -> None:
        """The policy no longer holds this arm's rounds."""
        for number, names in self.lists_of_arms():
            if name in names:
                forget = "UPDATE decisions SET rounds = NULL WHERE names = ? AND arm = ?"
                self.execute(forget, [number, names.index(name)])

    def set_fact(self, name: str, value: Any) -> None:
        self.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, json.dumps(value)])

    def add_hash(self, value: int) -> None:
        self.execute("INSERT OR IGNORE INTO hashes VALUES (?)", [value])

    def copy(self) -> "Ledger":
        """A temporary ledger with the same decisions."""
        self.commit()
        return Ledger(ledger_file.temporary(self.database))

    def forget_shared(self) -> None:
        """After rows of the shared tables have been deleted."""
        self._rows = rows.Rows(self.database)

    # Asking

    def with_key(self, key: Id) -> list[Record]:
        """The decisions that a log knows by this id. Those of a ranking may share one."""
        return self._found(key, "key = ?", rows.key_text(key))

    def newest(self, id_: Id) -> Record | None:
        """The last decision that was given this id."""
        if id_ in self._latest:
            return self._latest[id_]
        last = "ORDER BY number DESC LIMIT 1"
        found = self._found(id_, f"id = ? {last}", json.dumps(id_))
        if not found and isinstance(id_, str):
            found = self._found(id_, f"key = ? AND id IS NULL {last}", rows.key_text(id_))
        return found[0] if found else None

    def just_added(self, entry: Entry) -> Record | None:
        """The record of this very entry, if it is among the latest and still waits."""
        record = self._latest.get(entry.id)
        return record if record is not None and record.entry is entry else None

    def pending_ids(self) -> list[Id]:
        found = self.ask(f"SELECT key, id FROM decisions WHERE {IS_PENDING} ORDER BY time, number")
        return [key if id_ is None else json.loads(id_) for key, id_ in found]

    def records(self, where: str, *values: Any) -> Iterator[Record]:
        """The records that meet a condition. The ledger must not change while they are read."""
        found = self.ask(f"SELECT * FROM decisions WHERE {where}", *values)
        return map(self._rows.record_of, found)

    def page(self, where: str, *values: Any, most: int = _PAGE) -> list[Record]:
        """The first of those records, up to a few megabytes."""
        found, numbers = [], 0
        for record in self.records(f"{where} LIMIT {min(most, _PAGE)}", *values):
            found.append(record)
            numbers += record.entry.encoded.features.size + record.entry.encoded.mask.size
            if numbers > _PAGE_NUMBERS:
                break
        return found

    def latest(self, most: int) -> list[Record]:
        """A page of the last decisions, oldest first."""
        return self.page("features IS NOT NULL ORDER BY number DESC", most=most)[::-1]

    def pages(
        self, where: str, after: int = 0, until: int = MOST_DECISIONS
    ) -> Iterator[list[Record]]:
        """All those records in the order of their numbers. They may be changed meanwhile."""
        while page := self.page(
            f"number > ? AND number <= ? AND {where} ORDER BY number", after, until
        ):
            yield page
            after = page[-1].number

    def ask(self, query: str, *values: Any) -> sqlite3.Cursor:
        self._write()
        return self.database.execute(query, values)

    def count(self, where: str, *values: Any, most: int = -1) -> int:
        """How many decisions meet a condition, up to `most`."""
        query = f"SELECT count(*) FROM (SELECT 1 FROM decisions WHERE {where} LIMIT {most})"
        return self.ask(query, *values).fetchone()[0]

    def lists_of_arms(self, where: str = "true") -> list[tuple[int, tuple[Hashable, ...]]]:
        """The lists of arms from which those decisions chose, by their numbers."""
        query = f"SELECT * FROM names WHERE number IN (SELECT names FROM decisions WHERE {where})"
        return [(number, with_tuples(json.loads(text))) for number, text in self.ask(query)]

    def fact(self, name: str) -> Any:
        found = self.database.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return found and json.loads(found[0])

    def has_hash(self, value: int) -> bool:
        return bool(
            self.database.execute("SELECT 1 FROM hashes WHERE hash = ?", [value]).fetchall()
        )

    def _found(self, id_: Id, where: str, value: str) -> list[Record]:
        if str(id_) in self._held_keys:
            self._write()
        found = self.database.execute(f"SELECT * FROM decisions WHERE {where}", [value]).fetchall()
        return list(map(self._rows.record_of, found))

    def _tally_after(self, changes: Sequence[Change], taken_back: int) -> dict[str, int]:
        tally = self.tally.copy()
        tally["uncounted"] += taken_back
        for old, new in changes:
            was, state, number = old.state, new.state, new.number
            tally[was] -= was != NEW
            tally[state] += 1
            if number > tally["decisions"]:
                tally["decisions"] = number
            if state == REWARDED and number > tally["answered_to"]:
                tally["answered_to"] = number
            elif state == EXPIRED and new.expiry > tally["expiries"]:
                tally["expiries"] = new.expiry
            if PRESUMED in (was, state):
                tally["uncounted"] += _is_presumed(new) - _is_presumed(old)
        return tally

    def _write(self) -> None:
        """Write the changes that are held. If that fails, they are still held."""
        if not self._held and self.tally == self._written:
            return
        try:
            self.begin()
            self._write_held()
            if not self.is_durable:
                self.database.commit()
        except BaseException:
            self.database.rollback()
            self.forget_shared()
            raise
        self._held, self._held_keys, self._held_numbers = {}, set(), 0
        self._written, self._unwritten = self.tally.copy(), set()

    def _write_held(self) -> None:
        new, changed = [], []
        for number, record in self._held.items():
            if number in self._unwritten:
                new.append(self._rows.row_of(record))
            else:
                changed.append((*rows.standing(record), number))
        for statement, values in (rows.INSERT, new), (rows.UPDATE, changed):
            if values:
                self.database.executemany(statement, values)
        self.database.execute("REPLACE INTO facts VALUES ('tally', ?)", [json.dumps(self.tally)])


def _is_presumed(record: Record) -> bool:
    return record.state == PRESUMED and record.clock is not None


def _unlogged(old: Record, new: Record) -> int:
    """Whether a decision from before the log was cleared belongs in the next one."""
    if old.unlogged == NEVER_LOGGED:
        return 0 if new.state in (DROPPED, RETRACTED) else NEVER_LOGGED
    has_changed = (old.reward, old.weight) != (new.reward, new.weight)
    return CHANGED_SINCE if has_changed else old.unlogged
