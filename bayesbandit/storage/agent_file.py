"""An agent's file: a zip of a JSON document, arrays and a ledger. See docs/reference/formats.md."""

import shutil
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from bayesbandit.core import files
from bayesbandit.storage import (
    agent_migration,
    archives,
    ledger_migration,
    spec_migration,
    sums_migration,
)
from bayesbandit.storage.states import Arrays

FORMAT_VERSION = 4
KIND = "bayesbandit agent"
_LEDGER = "ledger.sqlite"


class Contents(NamedTuple):
    """A file in the newest format.

    Attributes:
        header: Its JSON document.
        arrays: Its arrays by name.
        version: The version that it was written in. The state of an older one still needs
            `state_migration`, which must know the policy.
    """

    header: dict[str, Any]
    arrays: Arrays
    version: int = FORMAT_VERSION


def write(path: files.PathOrFile, contents: Contents, ledger: Path | None = None) -> None:
    """To a path atomically, and to an open file as it comes. A checkpoint has no ledger."""
    with archives.writing(path, KIND, FORMAT_VERSION, contents.header, contents.arrays) as archive:
        if ledger is not None:
            archive.write(ledger, _LEDGER)


def read(path: files.PathOrFile, ledger: Path | None = None) -> Contents:
    """A file of any released format. Its ledger is written to the path `ledger`."""
    with files.reading(path, KIND), zipfile.ZipFile(path) as archive:
        header, arrays = archives.contents(archive, path, KIND, FORMAT_VERSION)
        version = header.get("format_version", 0)
        if version == 1:
            header, arrays = agent_migration.from_version_1(header, arrays)
        if version <= 2:
            header, arrays = ledger_migration.from_version_2(header, arrays)
        if version <= 3:
            header["policy"] = spec_migration.from_version_3(header["policy"])
            header = ledger_migration.from_version_3(header, arrays, ledger)
        elif ledger is not None:
            with archive.open(_LEDGER) as member, ledger.open("wb") as copy:
                shutil.copyfileobj(member, copy)
        if version == 3:
            arrays = sums_migration.with_first_zeros(arrays)
        return Contents(header, arrays, version)
