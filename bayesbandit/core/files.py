"""Writing and opening the library's own files."""

import errno
import io
import os
import shutil
import stat
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from bayesbandit.core.checks import InputError

PathLike = str | os.PathLike[str]
PathOrFile = PathLike | IO[bytes]

_PRIVATE = 0o600
_NAME_KEPT = 50  # characters; a temporary name must not be too long where the real one is not
_DAMAGE = (OSError, ValueError, KeyError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A temporary path to write to, which replaces `path` only once it is whole and on disk.

    A file that is replaced keeps its owner, group and permissions, as far as this process may set
    them, and a symbolic link still leads to it.
    """
    path = Path(os.path.realpath(path) if os.path.islink(path) else path)
    if not path.parent.is_dir() or path.is_dir():
        cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"cannot write {path}: {cause}")
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not an ordinary file")
    temporary = path.with_name(f".{uuid.uuid4().hex}.{path.name[-_NAME_KEPT:]}")
    try:
        if path.exists():
            temporary.touch(_PRIVATE)
        yield temporary
        with temporary.open("rb+") as file:
            if path.exists():
                _copy_access(path, temporary)
            os.fsync(file.fileno())
        temporary.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def _copy_access(old: Path, new: Path) -> None:
    """Give the new file the old one's owner, group, mode and access control list."""
    status = old.stat()
    if hasattr(os, "chown"):
        # Only root may give a file away, but any member may hand it to a group.
        for owner, group in (-1, status.st_gid), (status.st_uid, -1):
            with suppress(OSError):
                os.chown(new, owner, group)
    shutil.copystat(old, new)
    os.utime(new)  # the old file's times came along
    if new.stat().st_gid != status.st_gid:
        # The rights of the old group must not pass to another, which gets only those of everyone.
        of_everyone = (status.st_mode & stat.S_IRWXO) << 3
        new.chmod(stat.S_IMODE(status.st_mode) & (~stat.S_IRWXG | of_everyone))


def _sync_folder(folder: Path) -> None:
    """Until its folder is on disk, a power cut can undo the renaming of a file."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except PermissionError:  # on Windows, or in a folder that may be written and not listed
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot
            raise
    finally:
        os.close(descriptor)


def write_netcdf(data: Any, path: PathLike) -> None:
    """An xarray dataset, atomically. It goes through memory, since HDF5 crashes on a full disk."""
    import h5netcdf  # a worker that only serves a snapshot needs neither
    from xarray.backends import H5NetCDFStore

    content = io.BytesIO()
    # Given this buffer itself, an older `to_netcdf` would write another format.
    with h5netcdf.File(content, "w") as file:
        data.dump_to_store(H5NetCDFStore(file, mode="w"))
    with atomic(path) as temporary:
        temporary.write_bytes(content.getbuffer())


def destination(place: PathOrFile) -> Any:
    """A context with what to write to: `atomic` for a path, and an open file as it is."""
    return atomic(place) if isinstance(place, str | os.PathLike) else nullcontext(place)


def write_arrays(archive: zipfile.ZipFile, arrays: dict[str, np.ndarray]) -> None:
    for name, values in arrays.items():
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.save(member, values, allow_pickle=False)


def read_arrays(archive: zipfile.ZipFile) -> dict[str, np.ndarray]:
    """Read an archive's arrays, and test their checksums. Call it within `reading`."""
    damaged = archive.testzip()
    if damaged is not None:
        raise ValueError(f"its part {damaged} is damaged")
    return {
        name.removesuffix(".npy"): np.load(archive.open(name), allow_pickle=False)
        for name in archive.namelist()
        if name.endswith(".npy")
    }


def for_json(cell: Any) -> Any:
    """A value that JSON has no form for, such as a date, or one of pandas' missing values."""
    if isinstance(cell, np.number | np.bool_):
        return cell.item()
    return None if type(cell).__name__ in ("NAType", "NaTType") else str(cell)


def checked_place(place: Any) -> PathOrFile:
    """A path, or a file that was opened for bytes."""
    if isinstance(place, str | os.PathLike):
        return place
    if isinstance(place, io.TextIOBase) or not (hasattr(place, "read") or hasattr(place, "write")):
        raise InputError(f"path must be a path, or a file opened in binary mode; got {place!r:.60}")
    return place


@contextmanager
def writing(folder: PathLike) -> Iterator[None]:
    """Turn the errors of a full disk or a locked folder into `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror or error}") from None


@contextmanager
def reading(path: Any, kind: str) -> Iterator[None]:
    """Turn the errors of a missing, cut or foreign file into `InputError`."""
    if isinstance(path, str | os.PathLike) and not Path(path).is_file():
        raise InputError(f"there is no file {path}")
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} is not a whole {kind} file: {error}") from error


def check_format(path: object, kind: object, wanted: str, version: int, newest: int) -> None:
    """Refuse a file of another kind, or of a version above the newest that this release knows."""
    if kind != wanted:
        other = f"; it holds a {kind}" if str(kind).startswith("bayesbandit") else ""
        raise InputError(f"{path} is not a {wanted} file{other}")
    check_version(str(path), version, newest)


def check_version(what: str, version: int, newest: int) -> None:
    if version > newest:
        raise InputError(
            f"{what} has format version {version}, and this release reads up to {newest}; "
            "upgrade it"
        )
