"""An episodic agent's file: a zip of a JSON document and arrays. See docs/reference/formats.md."""

import zipfile
from typing import Any

from bayesbandit.core import files
from bayesbandit.storage import archives
from bayesbandit.storage.states import Arrays

FORMAT_VERSION = 1
KIND = "bayesbandit episodic agent"


def write(path: files.PathOrFile, header: dict[str, Any], arrays: Arrays) -> None:
    """To a path atomically, and to an open file as it comes."""
    with archives.writing(path, KIND, FORMAT_VERSION, header, arrays):
        pass


def read(path: files.PathOrFile) -> tuple[dict[str, Any], Arrays]:
    with files.reading(path, KIND), zipfile.ZipFile(path) as archive:
        return archives.contents(archive, path, KIND, FORMAT_VERSION)
