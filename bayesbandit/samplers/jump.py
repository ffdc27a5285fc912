"""A Metropolis jump between the modes of the feel-good posterior, which no gradient connects.

The jump is reversible under the mixture q of the known modes, and is accepted with probability
min(1, w(z′)/w(z)), where w = posterior/q. The modes behind q depend on the data and never on the
chain, so modes that are poor or old cost acceptance and not correctness.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtr
from jaxtyping import Array, Bool, PRNGKeyArray

from bayesbandit.core.protocols import Scalar
from bayesbandit.posterior.target import Position, pick
from bayesbandit.samplers.chain import Move
from bayesbandit.samplers.mixture import NEAR
from bayesbandit.samplers.modes import Modes


def attempt(modes: Modes | None, target: Any, move: Move, key: PRNGKeyArray) -> Move:
    """Try one jump from the end of a move, if there are modes. The info gains "jumped".

    The jump draws the component that z belongs to, then another by weight, and keeps z's offset
    from the centre. What the mixture gets wrong in other directions then cancels, which matters in
    many dimensions. Where the mixture is exact, the offset is drawn afresh.
    """
    no_jump = jnp.zeros((), bool)
    if modes is None:
        return move._replace(info=move.info | {"jumped": no_jump})

    mixture = modes.mixture(target)
    z = move.z
    normals = jax.random.normal(key, (3 + z.size,))  # each use of a key is compiled apart
    for_here, for_there, for_test = ndtr(normals[:3])
    here = mixture.centres[pick(mixture.log_parts(z), for_here)].reshape(z.shape)
    there = mixture.centres[pick(mixture.log_weights, for_there)].reshape(z.shape)
    exact = modes.are_exact(target)
    # This is symmetric in the two modes, so skipping near ones keeps the jump reversible.
    far = ((there - here) ** 2).sum() > NEAR**2

    def propose() -> tuple[Position, Scalar | None, Bool[Array, ""]]:
        offset = jnp.where(exact, normals[3:].reshape(z.shape), z - here)
        proposal = there + offset
        both = jnp.stack([z, proposal])
        if move.potential is None:
            potentials = jax.vmap(target.potential)(both)
        else:
            potentials = jnp.stack([move.potential, target.potential(proposal)])
        log_weight, proposed_log_weight = jax.vmap(mixture.potential)(both) - potentials
        accept = jnp.log(for_test) < proposed_log_weight - log_weight
        new_potential = None if move.potential is None else potentials[accept.astype(int)]
        return jnp.where(accept, proposal, z), new_potential, accept & far

    def stay() -> tuple[Position, Scalar | None, Bool[Array, ""]]:
        return z, move.potential, no_jump

    new_z, new_potential, jumped = jax.lax.cond(exact | far, propose, stay)
    return move._replace(z=new_z, potential=new_potential, info=move.info | {"jumped": jumped})
