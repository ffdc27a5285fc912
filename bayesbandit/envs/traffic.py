"""Visitors whose rare clicks depend on who they are, on what they are shown, and on the time."""

from collections.abc import Sequence
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax.scipy.special import logit
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.component import Component
from bayesbandit.core.lengths import Length
from bayesbandit.core.protocols import Problem, Rounds
from bayesbandit.envs.synthetic import (
    Span,
    all_offered,
    bernoulli_rewards,
    checked_span,
    uniform_in,
)

_LOG_BASKET_DEVIATION = 0.5


class Market(NamedTuple):
    """The truth of one run. All but the prices are in log odds."""

    levels: Float[Array, " arms"]
    slopes: Float[Array, "arms dim"]
    wear: Float[Array, " arms"]
    prices: Float[Array, " arms"]
    rounds: Float[Array, ""]


class Traffic(Component):
    """Named arms with rare clicks or purchases. Each of its effects is off unless it is given.

    A visitor has `dim` standard normal features x. At the share t of the run, the log odds are

        logit(rate) + levelₖ + x·(shared + ownₖ) + cycle·sin(2π·cycles·t) − wearₖ·t

    This world comes from no paper.

    Args:
        arms: Their number.
        dim: The number of features that may have an effect.
        idle: The number of further features, which have none.
        rate: The typical chance of a click.
        spread: The standard deviation of the arms' levels.
        shared: The standard deviation of x·shared.
        personal: The standard deviation of x·ownₖ.
        cycle: How far the base rate swings to either side.
        cycles: How many times it does so in a run.
        wear: The mean fall of an arm over a run. Each arm's is uniform from zero to twice that.
        prices: The least and the greatest price. A click then pays a log-normal amount whose mean
            is its arm's price, and otherwise 1.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.Traffic(personal=0.4, cycle=0.5)
        >>> result = bb.simulate(env, bb.Uniform(), rounds=2000, batch=250, delay=250)
        >>> bool(0.02 < result.data["reward"].mean() < 0.1)
        True
    """

    arms: int = eqx.field(static=True)
    dim: int = eqx.field(static=True)
    idle: int = eqx.field(static=True)
    rate: float
    spread: float
    shared: float
    personal: float
    cycle: float
    cycles: float
    wear: float
    prices: Span | None

    def __init__(
        self,
        *,
        arms: int = 12,
        dim: int = 4,
        idle: int = 0,
        rate: float = 0.05,
        spread: float = 0.3,
        shared: float = 0.0,
        personal: float = 0.0,
        cycle: float = 0.0,
        cycles: float = 4.0,
        wear: float = 0.0,
        prices: Sequence[float] | None = None,
    ) -> None:
        self.arms = checks.integer("arms", arms)
        self.dim = checks.integer("dim", dim, least=0)
        self.idle = checks.integer("idle", idle, least=0)
        self.rate = checks.number("rate", rate, above=0, most=0.99)
        self.spread = checks.number("spread", spread, least=0)
        self.shared = checks.number("shared", shared, least=0)
        self.personal = checks.number("personal", personal, least=0)
        self.cycle = checks.number("cycle", cycle, least=0)
        self.cycles = checks.number("cycles", cycles, above=0)
        self.wear = checks.number("wear", wear, least=0)
        self.prices = None if prices is None else checked_span("prices", prices, least=0)

    @property
    def problem(self) -> Problem:
        return Problem(arms=self.arms, dim=self.dim + self.idle + 1, per_arm=True)

    @property
    def feature_names(self) -> tuple[str, ...]:
        effective = (f"x{number}" for number in range(self.dim))
        return *effective, *(f"idle{number}" for number in range(self.idle)), "intercept"

    def init(self, key: PRNGKeyArray, rounds: int | Length) -> Market:
        levels_key, shared_key, own_key, wear_key, prices_key = jax.random.split(key, 5)
        slopes = self.shared * jax.random.normal(shared_key, (1, self.dim))
        slopes += self.personal * jax.random.normal(own_key, (self.arms, self.dim))
        prices = jnp.ones(self.arms)
        if self.prices is not None:
            prices = uniform_in(self.prices, prices_key, self.arms)
        return Market(
            levels=logit(self.rate) + self.spread * jax.random.normal(levels_key, (self.arms,)),
            slopes=slopes / max(self.dim, 1) ** 0.5,
            wear=2 * self.wear * jax.random.uniform(wear_key, (self.arms,)),
            prices=prices,
            rounds=jnp.asarray(Length.of(rounds).rounds, float),
        )

    def block(self, truth: Market, key: PRNGKeyArray, times: Int[Array, " rounds"]) -> Rounds:
        features_key, click_key, basket_key = jax.random.split(key, 3)
        x = jax.random.normal(features_key, (len(times), self.dim + self.idle), jnp.float32)
        t = times[:, None] / truth.rounds
        base = self.cycle * jnp.sin(2 * jnp.pi * self.cycles * t)
        log_odds = (
            truth.levels[None] + x[:, : self.dim] @ truth.slopes.T + base - truth.wear[None] * t
        )
        chances = jax.nn.sigmoid(log_odds)
        rewards = bernoulli_rewards(click_key, chances) * truth.prices[None]
        if self.prices is not None:
            normals = jax.random.normal(basket_key, (len(times), 1))
            rewards *= jnp.exp(_LOG_BASKET_DEVIATION * normals - _LOG_BASKET_DEVIATION**2 / 2)
        features = jnp.column_stack([x, jnp.ones(len(times))])
        return all_offered(features, chances * truth.prices[None], rewards)

    def describe(self, truth: Market, rounds: int) -> xr.Dataset:
        """Each arm's level, slopes, wear and price."""
        levels, slopes, wear, prices, _ = map(np.asarray, truth)
        by_arm = {"levels": levels, "wear": wear, "prices": prices}
        variables = {name: ("arm", values) for name, values in by_arm.items()}
        return xr.Dataset(variables).assign(slopes=(("arm", "effect"), slopes))
