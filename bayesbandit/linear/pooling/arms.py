"""The same posterior for policies that keep a count and a total for each arm, and no features."""

import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from bayesbandit.core.predictor import Predictor
from bayesbandit.core.protocols import Offer
from bayesbandit.linear.pooling import rewards
from bayesbandit.linear.pooling.sums import Sums


def pooled_arms(
    rounds: ArrayLike,
    totals: ArrayLike,
    squares: ArrayLike,
    draws: int,
    generator: np.random.Generator,
) -> Predictor:
    """From each arm's rounds and total reward, and Σr² over all."""
    # One more arm, which is untried, stands for any that a round offers beyond these.
    rounds, totals = np.append(rounds, 0), np.append(totals, 0)
    # Neither Σr² nor the signs are known by arm, so the arms share one noise.
    unknown = np.zeros((len(rounds), 1))
    sums = Sums(
        gram=rounds[:, None, None],
        moment=totals[:, None],
        second_moment=unknown,
        nonzero=unknown,
        sizes=unknown,
        magnitude=unknown[:, 0],
        squares=np.asarray(squares).item(),
        total=totals.sum(),
        rounds=rounds.sum(),
        largest=np.inf,
    )
    no_context = Offer(jnp.ones((1, 1)), jnp.ones((1, len(rounds)), bool))
    (means,) = rewards.predictor(rewards.Rewards.of(sums), draws, generator)(no_context)
    return by_arm(means)


def by_arm(means: np.ndarray) -> Predictor:
    """From (arms + 1, draws). Any further arm gets the last row, in an order of its own."""

    def predictor(offers: Offer) -> np.ndarray:
        count, arms = offers.mask.shape
        further = [np.roll(means[-1], shift) for shift in range(arms + 1 - len(means))]
        of_arms = np.vstack([means[:-1], *further])
        return np.broadcast_to(of_arms, (count, *of_arms.shape))

    return predictor
