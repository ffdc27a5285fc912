"""What a NumPyro kernel keeps from one move to the next, such as a momentum or an adaptation.

The target changes between moves, and the chain may jump, so each move calls the kernel's `init`
again. The arrays that `init` works out from the position or the potential are renewed in that way,
whatever their names. The others are the kernel's own, and keep the values that they last had.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray
from numpyro.infer.mcmc import MCMCKernel

from bayesbandit.core.compiled import depends_on
from bayesbandit.core.keys import is_key
from bayesbandit.core.protocols import Scalar
from bayesbandit.posterior.target import Position, Potential

Builder = Callable[[Potential, Scalar, PRNGKeyArray], MCMCKernel]
Kept = list[Array | None]
"""An entry for each array of a kernel's state: its value, or None if it is renewed."""

# NumPyro's names for what depends on the data, even where `init` puts a mere placeholder.
_OF_THE_DATA = (".potential_energy", ".z_grad")


def first_kept(
    build: Builder, z: Position, step_size: Scalar, key: PRNGKeyArray, *, may_adapt: bool
) -> Kept:
    """The kernel's own arrays before its first move.

    Where the driver adapts the step size, what depends on that is renewed too. So are random keys,
    since each move brings its own.
    """

    def init(z: Position, weight: Scalar, step_size: Scalar, key: PRNGKeyArray) -> Any:
        # What is kept does not depend on the potential, so a cheap one can stand in.
        kernel = build(lambda z: weight * (z**2).sum(), step_size, key)
        return kernel.init(key, 0, z, (), {})

    arguments = z, jnp.ones(()), step_size, key
    state = init(*arguments)
    adapts = may_adapt and reports_acceptance(state)
    from_data = depends_on(init, arguments, sources=(True, True, adapts, False))
    kept: Kept = []
    for (path, leaf), depends in zip(jax.tree.leaves_with_path(state), from_data, strict=True):
        array = jnp.asarray(leaf)
        is_of_data = depends or jax.tree_util.keystr(path).endswith(_OF_THE_DATA)
        # The cast makes a weak type strong, so that it stays the same from move to move.
        kept.append(None if is_of_data or is_key(array) else array.astype(array.dtype))
    return kept


def with_kept(state: Any, kept: Kept | None) -> Any:
    """A state fresh from `init`, with the kernel's own arrays put back.

    An entry that an overflow has made NaN starts afresh, or it would spoil every later move.
    """
    if kept is None:
        return state
    arrays, structure = jax.tree.flatten(state)
    merged = [
        new if old is None else jnp.where(jnp.isnan(old), new, old).astype(old.dtype)
        for new, old in zip(arrays, kept, strict=True)
    ]
    return jax.tree.unflatten(structure, merged)


def kept_of(state: Any, like: Kept | None) -> Kept | None:
    """The arrays of this state that `like` keeps."""
    if like is None:
        return None
    pairs = zip(jax.tree.leaves(state), like, strict=True)
    return [None if old is None else new.astype(old.dtype) for new, old in pairs]


def reports_acceptance(state: Any) -> bool:
    return getattr(state, "accept_prob", None) is not None
