"""An episodic agent's file: a zip of a JSON document and arrays. See docs/reference/formats.md."""

import json
import zipfile
from typing import Any

from bayesbandit.core import files
from bayesbandit.storage.states import Arrays

FORMAT_VERSION = 1
KIND = "bayesbandit episodic agent"
_HEADER = "agent.json"


def write(path: files.PathOrFile, header: dict[str, Any], arrays: Arrays) -> None:
    """To a path atomically, and to an open file as it comes."""
    header = {"kind": KIND, "format_version": FORMAT_VERSION} | header
    with (
        files.destination(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_HEADER, json.dumps(header, default=files.for_json))
        files.write_arrays(archive, arrays)


def read(path: files.PathOrFile) -> tuple[dict[str, Any], Arrays]:
    with files.reading(path, KIND), zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read(_HEADER)) if _HEADER in archive.namelist() else {}
        version = header.get("format_version", 0)
        files.check_format(path, header.get("kind"), KIND, version, FORMAT_VERSION)
        return header, files.read_arrays(archive)
