"""Simulation-based calibration: at λ = 0, the true θ is one more draw from the posterior."""

import jax
import numpy as np
import pytest
from scipy import stats

import bayesbandit as bb
from tests.support import paper_fgts

WORLDS, ROUNDS, DIM, DRAWS = 600, 8, 3, 9


def ranks(sampler, noise):
    """The true θ's rank among the draws of the chain that is carried between rounds, at β = 2 or noise 0.5."""
    policy = paper_fgts(1.0, inverse_temperature=2, feel_good=0, sampler=sampler)
    rng = np.random.default_rng(0)
    thetas, features = rng.normal(size=(WORLDS, DIM)), rng.normal(size=(WORLDS, ROUNDS, 1, DIM))
    rewards = np.einsum("wrd,wd->wr", features[:, :, 0], thetas) + noise * rng.normal(size=(WORLDS, ROUNDS))

    def world(inputs):
        features, rewards, key = inputs
        state = policy.init(bb.Problem(arms=1, dim=DIM, rounds=ROUNDS), key)
        offers, arms = bb.Offer(features, np.ones((ROUNDS, 1), bool)), np.zeros(ROUNDS, int)
        state, _ = jax.lax.scan(lambda state, round_: policy.update(state, *round_), state, (offers, arms, rewards))

        def draw(state, key):
            state, _, _ = policy.choose(state, bb.Offer(features[0], np.ones(1, bool)), key)
            return state, policy.target(state.belief).theta(state.chain.z)[0]

        return jax.lax.scan(draw, state, jax.random.split(jax.random.fold_in(key, 9), 10 * DRAWS))[1][9::10]

    draws = jax.lax.map(world, (features, rewards, jax.random.split(jax.random.key(0), WORLDS)))
    return (np.asarray(draws) < thetas[:, None]).sum(1)


def uniformity(ranks):
    return min(stats.chisquare(np.bincount(column, minlength=DRAWS + 1)).pvalue for column in ranks.T)


@pytest.mark.parametrize("sampler", ["auto", "mala", "exact"])
def test_ranks_are_uniform(sampler, x64):
    assert uniformity(ranks(sampler, noise=0.5)) > 1e-3


def test_a_wrong_temperature_shows(x64):
    assert uniformity(ranks("exact", noise=1.0)) < 1e-6
