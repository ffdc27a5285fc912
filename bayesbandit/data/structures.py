"""Values that have parts: nested objects and lists. Files, frames and calls share these rules."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit.core.checks import InputError
from bayesbandit.data.values import as_text, is_missing, plain

Path = tuple[Any, ...]

_FEW_CELLS = 1000  # which a loop goes through sooner than pandas does
_NUMPY_GAP = re.compile(r"(?<=[\d.])\s+(?=[\d.-])")  # NumPy prints [1. 2.], and ['a' 'b']
_NOT_A_LITERAL = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")


def flat(record: Mapping[Any, Any]) -> dict[str, Any]:
    """A record whose nested objects have become keys. A list of objects counts them from 0.

    >>> flat({"user": {"age": 3, "tags": ["new"]}, "cart": [{"price": 2}]})
    {'user.age': 3, 'user.tags': ['new'], 'cart.0.price': 2}
    """
    if all(type(key) is str and _is_plain(value) for key, value in record.items()):
        return dict(record)
    found: dict[str, Any] = {}
    try:
        for path, value in leaves(record):
            key = ".".join(map(str, path))
            if key in found:
                raise InputError(f"more than one value is named {key!r}; name each once")
            found[key] = value
    except RecursionError:
        raise InputError("an object is nested too deeply, or holds itself") from None
    return found


def flat_frame(frame: pd.DataFrame, columns: Iterable[Any]) -> pd.DataFrame:
    """`flat` for these columns of each row. The frame's labels must be distinct."""
    nested = [name for name in columns if _holds_objects(frame[name])]
    if not nested:
        return frame
    parts = []
    for name, cells in frame.items():
        if name not in nested:
            parts.append(frame[[name]])
            continue
        rows = [{} if is_missing(cell) else flat({name: cell}) for cell in cells]
        # As objects, since pandas would round a long code that stands beside a missing cell.
        parts.append(pd.DataFrame(rows, frame.index, dtype=object))
    return pd.concat(parts, axis=1)


def as_list(cell: Any) -> list[Any] | None:
    """The entries of a list, an array or a set, also as text. Any other cell gives None.

    >>> [as_list(cell) for cell in ('["a", "b"]', "['a' 'b']", "[1. 2.]", "[sic]")]
    [['a', 'b'], ['a', 'b'], [1.0, 2.0], None]
    """
    if isinstance(cell, str):
        cell = _parsed(cell) if cell[:1] == "[" else None
    if isinstance(cell, np.ndarray) and cell.ndim:
        return cell.ravel().tolist()
    if isinstance(cell, set | frozenset):
        return sorted(map(plain, cell), key=str)
    return list(cell) if isinstance(cell, list | tuple) else None


def as_kept_text(cell: Any) -> str:
    """The text that a log keeps of a cell. A list becomes JSON, which loses no digits."""
    entries = None if isinstance(cell, str) else as_list(cell)
    if entries is None:
        return as_text(cell)
    return json.dumps([plain(entry) for entry in entries], ensure_ascii=False, default=str)


def leaves(record: Mapping[Any, Any], path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each value that is no object, with the keys that lead to it.

    A record that keeps its `pairs` may repeat a key.
    """
    for key, value in getattr(record, "pairs", None) or record.items():
        inner = _as_object(value)
        if inner is None:
            yield (*path, key), value
        else:
            yield from leaves(inner, (*path, key))


def _is_plain(cell: Any) -> bool:
    return isinstance(cell, float | int) or (type(cell) is str and cell[:1] not in "{[")


def _as_object(cell: Any) -> Mapping[Any, Any] | None:
    if isinstance(cell, str):
        cell = _parsed(cell) if cell.startswith(("{", "[{")) else None
    if isinstance(cell, list | np.ndarray) and np.iterable(cell) and len(cell):
        return dict(enumerate(cell)) if isinstance(cell[0], Mapping) else None
    return cell if isinstance(cell, Mapping) else None


def _holds_objects(cells: pd.Series) -> bool:
    if cells.dtype.kind != "O" or isinstance(cells.dtype, pd.CategoricalDtype):
        return False
    if len(cells) > _FEW_CELLS and pd.api.types.infer_dtype(cells) == "string":
        cells = cells[cells.str.startswith(("{", "[{"), na=False)]
    return any(_as_object(cell) is not None for cell in cells)


def _parsed(text: str) -> Any:
    """A list or an object as JSON, Python or NumPy writes it, or else None."""
    try:
        return json.loads(text)
    except _NOT_A_LITERAL:
        text = _NUMPY_SCALAR.sub(r"\1", text)
    if "," not in text:
        text = re.sub(r"'\s+'", "', '", text) if "'" in text else _NUMPY_GAP.sub(", ", text)
    try:
        return None if "\\" in text or "..." in text else ast.literal_eval(text)
    except _NOT_A_LITERAL:
        return None
