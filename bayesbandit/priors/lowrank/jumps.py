"""The mode jump under the low-rank prior.

A rotation or a rescaling of the factors leaves θ as it is, so no mode has a place that could be
kept. But scores are linear in either factor given the other, so each arm of a past offer has an
optimistic point in closed form. A jump moves one factor between those points, as `samplers/jump.py`
does. Many modes differ in both factors, so a jump of B may change W at random too, which B follows
in its whitened coordinates. One Metropolis test against the joint posterior decides on the whole.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from bayesbandit.core.blocks import take
from bayesbandit.core.protocols import Offer, Scalar
from bayesbandit.posterior.target import Position, pick
from bayesbandit.priors.lowrank.factors import Conditional, Factors, LowRankPosterior
from bayesbandit.samplers.mixture import NEAR, Mixture, up_planes

Weights = Float[Array, "tasks rank"]
Proposal = tuple[Factors, Scalar, Bool[Array, ""]]
"""The factors, the log of the way back's density over the way there's, and whether it is far."""

_ATTEMPTS = 4  # one of W, one of B, and one of B with each change of W


def jump_factors(
    factors: Factors, target: LowRankPosterior, key: PRNGKeyArray
) -> tuple[Factors, Bool[Array, ""]]:
    """The factors after an attempt of each kind, and whether they have changed their mode."""

    def attempt(carry: tuple[Factors, Scalar], kind: Array) -> tuple[tuple[Factors, Scalar], Array]:
        """Kind −1 stays, and only finds the first potential, so that that is compiled once."""
        factors, potential = carry
        proposal_key, test_key = jax.random.split(jax.random.fold_in(key, kind + 1))
        proposal, log_ratio, far = _propose(factors, target, kind, proposal_key)
        proposed = proposal, target.potential(proposal)
        accept = jnp.log(jax.random.uniform(test_key)) < potential - proposed[1] + log_ratio
        return jax.tree.map(partial(jnp.where, accept), proposed, carry), accept & far

    start = factors, jnp.array(jnp.inf)
    (factors, _), jumped = jax.lax.scan(attempt, start, jnp.arange(-1, _ATTEMPTS))
    return factors, jumped.any()


def _propose(
    factors: Factors, target: LowRankPosterior, kind: Array, key: PRNGKeyArray
) -> Proposal:
    offer_key, weights_key, uniform_key = jax.random.split(key, 3)
    sets = target.sets
    offer = take(sets.drawn(1, offer_key), 0)
    for_share, *for_modes = jax.random.uniform(uniform_key, (3,))
    # The arm may be the best in its own task alone, or in all.
    task = jnp.asarray(offer.task)
    own_rounds = sets.weights @ (sets.tasks == task)
    strength = target.tilt * jnp.where(for_share < 0.5, own_rounds, sets.rounds)

    def between_modes(name: str, others: Factors, log_jacobian: Scalar | float) -> Proposal:
        """Move one factor from its mode beside `factors` to one beside `others`."""
        both = jax.tree.map(lambda *each: jnp.stack(each), factors, others)
        found = jax.lax.map(partial(_optimistic_points, target, name, offer, strength), both)
        (given, mixture), (new_given, new_mixture) = take(found, 0), take(found, 1)
        z = given.whiten(getattr(factors, name))
        here = pick(mixture.log_parts(z), for_modes[0])
        there = pick(new_mixture.log_weights, for_modes[1])
        new_z = z + (new_mixture.centres[there] - mixture.centres[here]).reshape(z.shape)
        log_ratio = new_mixture.potential(new_z) - mixture.potential(z)
        log_ratio += given.log_determinant - new_given.log_determinant + log_jacobian
        far = ((mixture.centres[there] - mixture.centres[here]) ** 2).sum() > NEAR**2
        return others.with_factor(name, new_given.value(new_z)), log_ratio, far

    def of_basis() -> Proposal:
        weights, log_jacobian = _changed(factors.weights, task, kind, weights_key)
        return between_modes("basis", factors._replace(weights=weights), log_jacobian)

    def stay() -> Proposal:
        return factors, jnp.zeros(()), jnp.array(False)

    return jax.lax.switch(kind + 1, [stay, lambda: between_modes("weights", factors, 0), of_basis])


def _optimistic_points(
    target: LowRankPosterior, name: str, offer: Offer, strength: Scalar, factors: Factors
) -> tuple[Conditional, Mixture]:
    """One factor's Gaussian given the other, and in its coordinates a component for each arm."""
    given = target.conditional(name, factors)

    def scores(z: Position) -> Array:
        weights = target.theta(factors.with_factor(name, given.value(z)))[offer.task]
        return offer.scores(target.readout.theta(weights))

    values, pull_back = jax.vjp(scores, jnp.zeros(given.shape))
    (slopes,) = jax.vmap(pull_back)(jnp.eye(len(values)))
    centres, heights = up_planes(
        values, slopes.reshape(len(values), -1), strength, target.loss.clip
    )
    return given, Mixture.broad(centres, offer.available(heights))


def _changed(
    weights: Weights, task: Array, kind: Array, key: PRNGKeyArray
) -> tuple[Weights, Scalar]:
    """W as it is, stretched, or sheared, and the log Jacobian. Each is as likely as its inverse."""
    tasks, rank = weights.shape
    normal_key, other_key = jax.random.split(key)
    normals = jax.random.normal(normal_key, (1 + rank,))
    amount, direction = normals[0], normals[1:] / jnp.linalg.norm(normals[1:])
    log_stretch = jnp.where(kind == 2, amount, 0)
    weights += jnp.expm1(log_stretch) * jnp.outer(weights @ direction, direction)
    other = (task + jax.random.randint(other_key, (), 1, tasks)) % tasks
    shear = jnp.where((kind == 3) & (other != task), 2 * amount, 0)
    return weights.at[task].add(shear * weights[other]), tasks * log_stretch
