"""The regret of FGTS with nothing tuned."""

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.model.regression import ridge_of
from tests.support import random_past, regret, state_after

MEANS = np.linspace(0.3, 0.7, 10)


def mean_regret(env, policy, **settings):
    return regret(env, policy, **settings).mean()


def over_best_baseline(env, **settings):
    baselines = [mean_regret(env, policy, **settings) for policy in (bb.LinUCB(), bb.LinTS())]
    return mean_regret(env, bb.FGTS(), **settings) / min(baselines)


def test_the_rule_for_beta_and_lambda(x64):
    def in_units_of_noise(*past, **layout):
        policy = bb.FGTS()
        belief = state_after(policy, *past, **layout).belief
        beta, lambda_ = policy.reward_model.temperatures(belief, policy.loss)
        noise = ridge_of(belief.fit).noise_variance
        return beta * noise, lambda_ / noise**0.5

    features, chosen, rewards = random_past(300, 4, 3)
    np.testing.assert_allclose(in_units_of_noise(features, chosen, rewards), [16, (2 / 900) ** 0.5])
    untried_too = in_units_of_noise(np.ones((300, 1)), chosen, rewards, arms=9)
    np.testing.assert_allclose(untried_too, [2, (1 / 1200) ** 0.5])


@pytest.mark.parametrize(
    ("feature_unit", "reward_unit"), [(1e3, 1), (1e-3, 1), (1, 1e3), (1, 1e-3)]
)
def test_units_do_not_matter(feature_unit, reward_unit):
    features = random_past(300, 4, 3).features
    means = features @ [0.5, -0.2, 0.1]
    plain = bb.envs.Arrays(features, means, noise=1)
    scaled = bb.envs.Arrays(features * feature_unit, means * reward_unit, noise=reward_unit)
    plain_regret = regret(plain, bb.FGTS(), runs=4)
    scaled_regret = regret(scaled, bb.FGTS(), runs=4)
    np.testing.assert_allclose(scaled_regret / reward_unit, plain_regret, rtol=0.05)


def test_the_level_of_named_arms_rewards_does_not_matter():
    def regret_at(level):
        env = bb.envs.MultiArmed(MEANS + level, noise=0.5)
        return mean_regret(env, bb.FGTS(), rounds=3000, runs=8)

    np.testing.assert_allclose(regret_at(100), regret_at(0), rtol=0.1)
