"""The ledger's SQLite database. docs/reference/formats.md describes its tables."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from bayesbandit.core import files
from bayesbandit.core.checks import InputError

FORMAT_VERSION = 1
KIND = "bayesbandit ledger"
_APPLICATION_ID = 0x62626C67  # "bblg"

_TABLES = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};

CREATE TABLE decisions (
    number INTEGER PRIMARY KEY, key TEXT NOT NULL, id TEXT, time REAL NOT NULL,
    arm INTEGER NOT NULL, position INTEGER NOT NULL, propensity REAL, served INTEGER NOT NULL,
    state TEXT NOT NULL, reward REAL, weight REAL NOT NULL, reward_time REAL,
    rounds INTEGER, task_rounds INTEGER, expiry INTEGER NOT NULL, unlogged INTEGER NOT NULL,
    names INTEGER, arms INTEGER NOT NULL, task INTEGER, rows INTEGER, dim INTEGER NOT NULL,
    mask BLOB, context TEXT, item BLOB, features BLOB
);
CREATE INDEX by_key ON decisions (key);
CREATE INDEX by_id ON decisions (id) WHERE id IS NOT NULL;
CREATE INDEX pending ON decisions (time) WHERE state IN ('waiting', 'presumed');
CREATE INDEX unlogged ON decisions (number) WHERE unlogged;

CREATE TABLE names (number INTEGER PRIMARY KEY, names TEXT NOT NULL);
CREATE TABLE arrays (number INTEGER PRIMARY KEY, features BLOB NOT NULL);
CREATE TABLE hashes (hash INTEGER PRIMARY KEY);
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE base (part INTEGER PRIMARY KEY, bytes BLOB NOT NULL);
CREATE TABLE checkpoint (part INTEGER PRIMARY KEY, bytes BLOB NOT NULL);
CREATE TABLE lessons (
    decision INTEGER NOT NULL, old_reward REAL, old_weight REAL, rounds INTEGER,
    task_rounds INTEGER, reward REAL, weight REAL NOT NULL
);
"""

_PAGES_IN_LOG = 8192  # of the write-ahead log; moving them into the file waits for the disk
_SIDE_FILES = "-wal", "-shm", "-journal"


def temporary(source: sqlite3.Connection | None = None) -> sqlite3.Connection:
    """A database that only this connection sees: an empty ledger, or a copy of `source`.

    SQLite keeps it in its cache, and past that in a temporary file that has no name.
    """
    database = _connect("")
    database.execute("PRAGMA journal_mode = MEMORY")
    with writing("a temporary file"):
        if source is None:
            database.executescript(_TABLES)
        else:
            source.backup(database)
    return database


def read_copy(path: Path, name: object) -> sqlite3.Connection:
    """A temporary copy of a ledger, which is part of the file with this name."""
    with closing(_checked(path, name)) as source, reading(name):
        return temporary(source)


def write_copy(database: sqlite3.Connection, path: Path) -> None:
    """Write a database, without its free pages, where no file is."""
    with writing(path):
        database.execute("VACUUM INTO ?", [str(path)])


def create(path: Path, database: sqlite3.Connection) -> None:
    """Put a copy of a database at this path, whole or not at all. The caller holds the `lock`."""
    for suffix in _SIDE_FILES:  # of a deleted ledger, and SQLite would apply them to the new one
        path.with_name(path.name + suffix).unlink(missing_ok=True)
    with files.atomic(path) as partial:
        write_copy(database, partial)


def exists(path: Path) -> bool:
    """Whether there is a ledger at this path. Any other file is refused, unless it is empty."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return False
    _checked(path, path).close()
    return True


def durable(path: Path) -> sqlite3.Connection:
    """A ledger whose commits outlive its process. A power cut may undo the last few."""
    database = _checked(path, path)
    with writing(path):
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute(f"PRAGMA wal_autocheckpoint = {_PAGES_IN_LOG}")
    return database


def lock(path: Path) -> sqlite3.Connection:
    """Keep other learners off a ledger, until the result is closed or this process ends.

    The lock is on a file of its own, so that other programs may still read the ledger.
    """
    with writing(path):
        holder = _connect(f"{path}-lock", timeout=0)
        try:
            holder.execute("PRAGMA journal_mode = OFF")
            holder.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            holder.close()
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise InputError(
                f"another agent has {path} open, and a file can have only one learner; close that "
                "one, or choose from its snapshots"
            ) from None
    return holder


@contextmanager
def writing(path: object) -> Iterator[None]:
    """Turn SQLite's errors into those of the operating system."""
    try:
        yield
    except sqlite3.Error as error:
        raise as_os_error(error, path) from error


def as_os_error(error: sqlite3.Error, path: object) -> OSError:
    is_full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    return OSError(
        errno.ENOSPC if is_full else errno.EIO, f"cannot write the ledger: {error}", path
    )


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn the errors of a cut or foreign file into `InputError`."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        hint = "; a file that `save` wrote opens with Agent.load" * ("not a database" in str(error))
        raise InputError(f"{name} is not a whole {KIND} file: {error}{hint}") from None


def _checked(path: Path, name: object) -> sqlite3.Connection:
    if not path.is_file():
        raise InputError(f"{name} is not an ordinary file")
    with reading(name):
        database = _connect(path)
        try:
            (application,) = database.execute("PRAGMA application_id").fetchone()
            (version,) = database.execute("PRAGMA user_version").fetchone()
            kind = KIND if application == _APPLICATION_ID else None
            files.check_format(name, kind, KIND, version, FORMAT_VERSION)
        except BaseException:
            database.close()
            raise
    return database


def _connect(path: str | os.PathLike[str], timeout: float = 5) -> sqlite3.Connection:
    """An agent's own lock lets its threads take turns, and it begins its own transactions."""
    database = sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)
    database.execute("PRAGMA trusted_schema = OFF")
    return database
