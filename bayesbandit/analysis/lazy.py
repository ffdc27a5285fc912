"""Arrays in xarray whose values are worked out only when they are read."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing


def lazy_dataset(
    name: str,
    coords: dict[str, Any],
    dtype: type,
    values_at: Callable[[np.ndarray], np.ndarray],
) -> xr.Dataset:
    """A dataset of one variable over these coordinates. Once it is read whole, it keeps its values.

    `values_at` gives the values at some places along the last axis, for all of the other axes.
    """
    array = _Deferred(tuple(map(len, coords.values())), dtype, values_at)
    dataset = xr.Dataset({name: (tuple(coords), indexing.LazilyIndexedArray(array))}, coords)
    return xr.open_dataset(lambda: dataset, engine=_AsItIs)  # type: ignore[arg-type]


class _AsItIs(BackendEntrypoint):
    """Opening is xarray's public way to get an array that caches its values and can be changed."""

    def open_dataset(self, filename_or_obj: Any, *, drop_variables: Any = None) -> xr.Dataset:
        dataset: xr.Dataset = filename_or_obj()
        return dataset


class _Deferred(BackendArray):
    def __init__(self, shape: tuple[int, ...], dtype: type, values_at: Callable[..., Any]) -> None:
        self.shape, self.dtype, self._values_at = shape, np.dtype(dtype), values_at

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        places = np.arange(self.shape[-1])[key[-1]]
        values = np.asarray(self._values_at(np.atleast_1d(places)), self.dtype)
        return values[(*key[:-1], slice(None) if places.ndim else 0)]

    def __deepcopy__(self, memo: Any) -> "_Deferred":
        return self

    def __reduce__(self) -> Any:
        """A pickle holds the values, and not the model that gives them."""
        values = self._read((slice(None),) * len(self.shape))
        return indexing.NumpyIndexingAdapter, (values,)
