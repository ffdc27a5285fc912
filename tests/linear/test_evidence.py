"""The ridge that the evidence asks for."""

import jax
import numpy as np
import pytest
from scipy import stats

import bayesbandit as bb
from bayesbandit.linear import evidence, ridge
from tests.support import in_blocks, state_after

ARMS, DIM, ROUNDS = 20, 3, 600
pytestmark = pytest.mark.usefixtures("x64")


def past(spread, noise=1.0):
    rng = np.random.default_rng(0)
    contexts, chosen = rng.normal(size=(ROUNDS, DIM)), rng.integers(ARMS, size=ROUNDS)
    played = in_blocks(contexts, ARMS)[np.arange(ROUNDS), chosen]
    rewards = played @ rng.normal(0, spread, ARMS * DIM) + rng.normal(0, noise, ROUNDS)
    fit = state_after(bb.LinTS(scale=1), contexts, chosen, rewards, arms=ARMS)
    return fit.statistics, played, rewards


def test_the_evidence_is_the_density_of_the_rewards():
    statistics, played, rewards = past(spread=0.3)

    def dense(strength):
        shape = np.eye(ROUNDS) + played @ played.T / strength
        variance = rewards @ np.linalg.solve(shape, rewards) / ROUNDS
        return stats.multivariate_normal(cov=variance * shape).logpdf(rewards)

    weak, strong = (evidence.log_evidence(statistics, ridge.literal(statistics, r)) for r in (1, 9))
    assert strong - weak == pytest.approx(dense(9) - dense(1))


@pytest.mark.parametrize(
    ("spread", "noise", "least", "most"), [(3, 1, 1, 1), (0.2, 1, 16, 64), (0, 0, 1, 1)]
)
def test_the_ridge_rises_towards_noise_over_spread_squared(spread, noise, least, most):
    statistics, *_ = past(spread, noise)
    penalty = jax.jit(evidence.raised)(statistics, ridge.literal(statistics, 1))
    assert least <= penalty.ridge[0] <= most


@pytest.mark.parametrize(("rounds", "is_raised"), [(120, False), (600, True)])
def test_fgts_raises_its_ridge_only_once_there_are_as_many_rounds_as_weights(rounds, is_raised):
    """Rare successes make all arms look alike, and failures must still rule arms out."""
    rng = np.random.default_rng(0)
    contexts = np.column_stack([rng.normal(size=(rounds, 9)), np.ones(rounds)])
    chosen, rewards = np.arange(rounds) % ARMS, 1.0 * (rng.random(rounds) < 0.05)
    policy = bb.FGTS(bb.priors.Gaussian())
    fit = state_after(policy, contexts, chosen, rewards, arms=ARMS).belief.fit
    assert (fit.penalty.ridge > ridge.automatic(fit.statistics).ridge / 2).all() == is_raised
