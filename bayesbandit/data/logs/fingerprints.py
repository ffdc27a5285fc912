"""A number for each round of a log, by which an agent knows the rounds that it has learnt from.

Saved logs and agents hold these numbers, so no step or constant here may ever change. Sums of
hashes wrap around at 2**64, which is meant.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bayesbandit.data.encoding.vocabulary import Vocabulary
from bayesbandit.data.logs.ids import spelling
from bayesbandit.data.logs.sparse_offers import SparseOffers
from bayesbandit.data.tables.cells import holds_numbers
from bayesbandit.data.values import as_text

Hashes = NDArray[np.uint64]

_LEAST_UNIQUE_SHARE = 0.99

# A few rounds can all differ by chance, so a short log must also show a detail of many values.
_LEAST_ROUNDS = 10
_SHORT_LOG = 100
_LEAST_DIFFERENT_DETAILS = 10

# Numbers are clipped to fit float32, and NaN becomes a value that no number then has.
_LARGEST_NUMBER = 1e38
_STANDS_FOR_NAN = 3e38


def identify(outcome: Hashes, details: Sequence[Hashes]) -> Hashes:
    """Each round's content where that tells it from the others, or else its place in this log.

    Content follows a round into another file. But where rounds often repeat, equal content is no
    sign of the same round, in this log or in another.

    Args:
        outcome: A hash of each round's arm and reward.
        details: More about each round, added in turn until 99% of the rounds are unique.
    """
    places = _of_places(outcome)
    content = outcome
    for detail in details:
        content = mix(content) + detail
        is_unique = ~pd.Series(content).duplicated(keep=False).to_numpy()
        if _tells_rounds_apart(is_unique, detail):
            return np.where(is_unique, content, places)
    return places


def identify_by_id(ids: NDArray[Any], details: Sequence[Hashes]) -> Hashes:
    """Each round's id and details, whatever else its log holds.

    The details tell apart the rows of one ranking, and two systems that both count from 1.
    """
    content = _of_texts([spelling(id_) for id_ in ids.tolist()])
    for detail in details:
        content = mix(content) + detail
    return content


def of_column(name: str, cells: Any) -> Hashes:
    """A hash of each cell and the column's name, so that columns can be added in any order."""
    column = pd.Series(cells)
    if holds_numbers(column):
        hashes = _of_numbers(column.to_numpy(dtype=np.float64, na_value=np.nan))
    elif pd.api.types.is_datetime64_any_dtype(column):
        microseconds = pd.DatetimeIndex(column).as_unit("us").to_numpy(dtype="datetime64[us]")
        hashes = mix(microseconds.view(np.uint64))
    else:
        codes, values = pd.factorize(column)
        texts = [as_text(value) for value in values.tolist()]
        texts.append("")  # for missing cells, whose code is -1
        hashes = _of_texts(texts)[codes]
    return mix(hashes + _of_texts([name]))


def of_vectors(values: NDArray[Any]) -> Hashes:
    """A hash of each row of a matrix."""
    places = mix(np.arange(values.shape[1], dtype=np.uint64))
    return mix(_of_numbers(values.ravel()).reshape(values.shape) @ places)


def of_sparse_vectors(values: NDArray[Any]) -> Hashes:
    """A hash of each row of a matrix, which further columns of zeros would not change."""
    matrix = sparse.csr_array(values)
    of_entries = mix(mix(matrix.indices.astype(np.uint64)) + _of_numbers(matrix.data))
    return mix(_sum_ranges(of_entries, matrix.indptr[:-1], matrix.indptr[1:]))


def of_times(times: NDArray[Any]) -> Hashes:
    """float32 would round seconds since the epoch to two minutes, so they count in milliseconds."""
    if times.dtype.kind == "M":
        return of_column("time", times)
    milliseconds = np.round(times.astype(np.float64) * 1e3)
    return mix(milliseconds.view(np.uint64))


def of_arm_sets(offers: SparseOffers, vocabulary: Vocabulary) -> Hashes:
    """Features count by name, so that the rest of the vocabulary does not matter."""
    of_arms = mix(_of_rows(offers.own, vocabulary.names))
    of_rounds = _sum_ranges(of_arms, offers.starts, offers.starts + offers.counts)
    return of_rounds + _of_rows(offers.shared, vocabulary.shared)


def _of_places(outcome: Hashes) -> Hashes:
    """A hash of each round's number and of the whole sequence of outcomes."""
    digest = hashlib.sha256(outcome.tobytes()).digest()
    of_sequence = np.frombuffer(digest, dtype="<u8", count=1)
    return mix(of_sequence + np.arange(len(outcome), dtype=np.uint64))


def _tells_rounds_apart(is_unique: NDArray[np.bool_], detail: Hashes) -> bool:
    rounds = len(is_unique)
    if rounds < _LEAST_ROUNDS or is_unique.mean() < _LEAST_UNIQUE_SHARE:
        return False
    return rounds >= _SHORT_LOG or len(np.unique(detail)) >= _LEAST_DIFFERENT_DETAILS


def _of_rows(matrix: sparse.csr_array, names: Sequence[str]) -> Hashes:
    of_entries = mix(_of_texts(names)[matrix.indices] + _of_numbers(matrix.data))
    return _sum_ranges(of_entries, matrix.indptr[:-1], matrix.indptr[1:])


def _sum_ranges(hashes: Hashes, starts: NDArray[Any], ends: NDArray[Any]) -> Hashes:
    """The sum of `hashes[start:end]` for each start and end."""
    totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes, dtype=np.uint64)])
    return totals[ends] - totals[starts]


def _of_numbers(values: NDArray[Any]) -> Hashes:
    """Numbers count as float32, which survives being written out."""
    clipped = np.clip(values, -_LARGEST_NUMBER, _LARGEST_NUMBER)
    singles = np.nan_to_num(clipped, nan=_STANDS_FOR_NAN).astype(np.float32)
    singles = singles + np.float32(0)  # turns -0.0 into 0.0
    return mix(singles.view(np.uint32).astype(np.uint64))


def _of_texts(texts: Sequence[str]) -> Hashes:
    encoded = [text.encode(errors="replace") for text in texts]
    return pd.util.hash_array(np.array(encoded, dtype=object))


def mix(values: Hashes) -> Hashes:
    """Scramble the bits. pandas alone would leave 0 as it is."""
    return pd.util.hash_array(values + np.uint64(1))
