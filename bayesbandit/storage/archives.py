"""The zip that holds an agent of either kind: a JSON header, and arrays."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bayesbandit.core import files
from bayesbandit.storage.states import Arrays

_HEADER = "agent.json"


@contextmanager
def writing(
    path: files.PathOrFile, kind: str, version: int, header: dict[str, Any], arrays: Arrays
) -> Iterator[zipfile.ZipFile]:
    """To a path atomically, and to an open file as it comes. Further members may be added."""
    header = {"kind": kind, "format_version": version} | header
    with (
        files.destination(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_HEADER, json.dumps(header, default=files.for_json))
        files.write_arrays(archive, arrays)
        yield archive


def contents(
    archive: zipfile.ZipFile, path: files.PathOrFile, kind: str, newest: int
) -> tuple[dict[str, Any], Arrays]:
    """The header and the arrays. Another kind of file is refused, and so is a newer one."""
    header = json.loads(archive.read(_HEADER)) if _HEADER in archive.namelist() else {}
    files.check_format(path, header.get("kind"), kind, header.get("format_version", 0), newest)
    return header, files.read_arrays(archive)
