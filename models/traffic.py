"""The default model of named arms, stated plainly for one hypothesis about its spreads.

    present mean = x·θₖ,    θₖ = shared + ownₖ
    offset       = base(period) + levelₖ(period) + slot

A round's mean reward is the present mean plus its offset, or for clicks and revenue times the
offset's exponential. The base rate and the levels are random walks with a trend, which are zero in
the latest period. The top slot has no effect.

`bb.FGTS()` and `Agent.predict` use a faster form of this, which is tested against it. There the
spreads are averaged over by their evidence, as `bayesbandit/linear/traffic/effects.py` describes,
and the posterior is cut: the offsets are learnt by Bayes' rule under a wide prior on θ, and only θ
is then pooled, tempered and tilted, as in `pooled.py`.
"""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float, Int

TREND = 1.5


def traffic(
    contexts: Float[Array, "rounds dim"],
    chosen: Int[Array, " rounds"],
    periods: Int[Array, " rounds"],
    slots: Int[Array, " rounds"],
    rewards: Float[Array, " rounds"],
    *,
    gaps: Float[Array, " periods-1"],
    slot_count: int,
    shared_scale: Float[Array, " dim"],
    own_scale: Float[Array, "arms dim"],
    base_spread: float,
    level_spread: float,
    slot_spread: float,
    noise: Float[Array, " arms"],
    multiplies: bool = False,
    tilt: float = 0.0,
) -> None:
    """The model, given the past rounds.

    Args:
        contexts: The context of each round, in which every arm was on offer.
        chosen: The arm that was played.
        periods: Each round's period, from 0.
        slots: Its slot, from 0 for the top one.
        rewards: What it paid.
        gaps: The share of all rounds from the middle of each period to that of the next.
        slot_count: The number of slots.
        shared_scale: The prior's standard deviation of each shared weight.
        own_scale: The standard deviation of each arm's own weights.
        base_spread: The standard deviation of the base rate's steps, over all rounds together.
        level_spread: The same for each arm's level.
        slot_spread: The standard deviation of a slot's effect.
        noise: The standard deviation of each arm's reward, now and in the top slot.
        multiplies: Whether the rewards are clicks or revenue.
        tilt: βλ.
    """
    shared = numpyro.sample("shared", dist.Normal(0, shared_scale).to_event(1))
    own = numpyro.sample("own", dist.Normal(0, own_scale).to_event(2))
    theta = jnp.asarray(numpyro.deterministic("theta", jnp.asarray(shared)[None] + own))
    present = contexts @ theta.T

    base = base_spread * _walks("base", 1, gaps)
    levels = level_spread * _walks("levels", len(theta), gaps)
    lower = numpyro.sample("slots", dist.Normal().expand([slot_count - 1]).to_event())
    of_slots = jnp.append(0, slot_spread * jnp.asarray(lower))
    by_cell = (base + levels)[:, :, None] + of_slots[None, None]
    offsets = jnp.asarray(numpyro.deterministic("offsets", by_cell))[chosen, periods, slots]

    played = present[jnp.arange(len(chosen)), chosen]
    means = played * jnp.exp(offsets) if multiplies else played + offsets
    deviations = noise[chosen] * (jnp.exp(offsets / 2) if multiplies else 1)
    numpyro.sample("rewards", dist.Normal(means, deviations), obs=rewards)
    numpyro.factor("feel_good", tilt * present.max(1).sum())


def _walks(name: str, count: int, gaps: Float[Array, " periods-1"]) -> Array:
    """So many walks over the periods, each of which ends at zero."""
    normals = numpyro.sample(name, dist.Normal().expand([count, len(gaps) + 1]).to_event())
    shakes, trends = jnp.split(jnp.asarray(normals), [len(gaps)], axis=1)
    steps = shakes * jnp.sqrt(gaps)[None] + TREND * trends * gaps[None]
    return jnp.pad(steps[:, ::-1].cumsum(1)[:, ::-1], ((0, 0), (0, 1)))
