"""A policy's state as named arrays: what was learnt, and apart from it the caches.

The learnt arrays are enough to load a state, whose caches are then rebuilt or start afresh. The
saved caches only spare that rounding and those new random draws, so that a loaded agent makes the
very choices that the saved one would have made. They are ignored unless all of them fit.
"""

from typing import Any

import equinox as eqx
import jax
import numpy as np

from bayesbandit.core.checks import InputError
from bayesbandit.core.keys import is_key, without_key_type
from bayesbandit.core.saveable import OTHER_POLICY, cache_mask, learnt, restore

Arrays = dict[str, np.ndarray]

# Raise it when a cache keeps its name and shape but changes its meaning.
CACHE_VERSION = 1

# Fields that only some settings need, and that older files lack. Zeros in them mean "not known".
_OPTIONAL = ".pace.signal", ".pace.windows", ".pace.rounds", ".pace.span", ".prior_precision"


def to_arrays(state: Any) -> Arrays:
    """Copies, named by their place in the state, as in "state.belief.fit.statistics.gram"."""
    state = _on_host(state)
    cache = eqx.filter(state, cache_mask(state))
    leaves = _by_name(learnt(state), "state") | _by_name(cache, _cache_prefix())
    return {name: np.array(without_key_type(leaf)) for name, leaf in leaves.items()}


def from_arrays(fresh: Any, arrays: Arrays) -> Any:
    """The saved state, given a fresh one of the same policy and problem."""
    fresh = _on_host(fresh)
    template = _on_host(learnt(fresh))
    wanted = _by_name(template, "state")
    found = {name for name in arrays if name.startswith("state")}
    if unmatched := {name for name in wanted.keys() ^ found if not name.endswith(_OPTIONAL)}:
        name = min(unmatched)
        where = "the file" if name in found else "this policy"
        raise InputError(f"{OTHER_POLICY}, or the file is damaged: only {where} has {name}")
    zeros = {name: np.zeros_like(wanted[name]) for name in wanted.keys() - found}
    state = restore(fresh, _filled(template, "state", arrays | zeros))
    return _with_saved_cache(state, arrays)


def without_caches(arrays: Arrays) -> Arrays:
    return {name: arrays[name] for name in arrays if name.startswith("state")}


def with_chains_of(fresh: Any, arrays: Arrays) -> Arrays:
    """The learnt arrays, with a fresh state's chains in place of the saved ones, and no caches."""
    learnt_arrays = without_caches(arrays)
    beliefs = {name: values for name, values in learnt_arrays.items() if ".chains." not in name}
    chains = {name: values for name, values in to_arrays(fresh).items() if ".chains." in name}
    return beliefs | chains


def _with_saved_cache(state: Any, arrays: Arrays) -> Any:
    cache, rest = eqx.partition(state, cache_mask(state))
    for name, leaf in _by_name(cache, _cache_prefix()).items():
        if name not in arrays or arrays[name].shape != without_key_type(leaf).shape:
            return state
    return eqx.combine(_filled(cache, _cache_prefix(), arrays), rest)


def _cache_prefix() -> str:
    return f"cache{CACHE_VERSION}"


def _by_name(tree: Any, prefix: str) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {prefix + jax.tree_util.keystr(path): leaf for path, leaf in leaves}


def _filled(template: Any, prefix: str, arrays: Arrays) -> Any:
    """The template's tree and types, with the saved arrays of the same names, in any shapes."""
    leaves = []
    for name, leaf in _by_name(template, prefix).items():
        saved: Any = arrays[name]
        leaves.append(jax.random.wrap_key_data(saved) if is_key(leaf) else saved.astype(leaf.dtype))
    return jax.tree.unflatten(jax.tree.structure(template), leaves)


def _on_host(state: Any) -> Any:
    """Slicing a NumPy array compiles nothing."""
    return jax.tree.map(lambda leaf: leaf if is_key(leaf) else np.asarray(leaf), state)
