"""A snapshot's file: an .npz with a JSON header. docs/reference/formats.md describes it."""

import json
import zipfile
from typing import Any, NamedTuple

import numpy as np

from bayesbandit.core import files
from bayesbandit.storage import layout_migration

FORMAT_VERSION = 2
KIND = "bayesbandit snapshot"
_HEADER = "header"
_BANK = "bank."


class Contents(NamedTuple):
    """The header, the arrays of the layout, and those of the bank of draws."""

    header: dict[str, Any]
    arrays: dict[str, np.ndarray]
    bank: dict[str, np.ndarray]


def write(path: files.PathOrFile, contents: Contents) -> None:
    """To a path atomically, and to an open file as it comes."""
    header = {"kind": KIND, "format_version": FORMAT_VERSION} | contents.header
    text = json.dumps(header, default=files.for_json)
    arrays = {_HEADER: np.frombuffer(text.encode(), np.uint8)} | contents.arrays
    arrays |= {_BANK + name: values for name, values in contents.bank.items()}
    with files.destination(path) as file, zipfile.ZipFile(file, "w") as archive:
        files.write_arrays(archive, arrays)


def read(path: files.PathOrFile) -> Contents:
    with files.reading(path, KIND), zipfile.ZipFile(path) as archive:
        arrays = files.read_arrays(archive) if f"{_HEADER}.npy" in archive.namelist() else {}
        header = json.loads(arrays.pop(_HEADER).tobytes()) if arrays else {}
        header = header if isinstance(header, dict) else {}
        version = header.get("format_version", 0)
        files.check_format(path, header.get("kind"), KIND, version, FORMAT_VERSION)
        if version == 1:
            header |= {"floor": 0.0, "layout": layout_migration.from_version_3(header["layout"])}
    in_bank = [name for name in arrays if name.startswith(_BANK)]
    bank = {name.removeprefix(_BANK): arrays.pop(name) for name in in_bank}
    return Contents(header, arrays, bank)
