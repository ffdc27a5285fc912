"""The regret of FGTS with nothing tuned."""

import numpy as np
import pytest

import bayesbandit as bb
from tests.benchmarks.defaults import TABLES
from tests.support import paper_fgts, random_past, regret

MEANS = np.linspace(0.3, 0.7, 10)


def best_linucb(env, **settings):
    return min(regret(env, bb.LinUCB(radius=a, ridge=r), **settings).mean() for a in (0.2, 1) for r in (1, 10))


def test_it_explores_where_greedy_does_not():
    env, settings = bb.envs.MultiArmed(MEANS), {"rounds": 10_000, "runs": 16}
    assert regret(env, bb.FGTS(), **settings).mean() < 200
    assert regret(env, bb.Greedy(), **settings).mean() > 600


def test_figure_1_with_the_papers_settings_and_with_none():
    env, settings = bb.envs.Linear(dim=100, arms=20, noise=0.2), {"rounds": 3000, "runs": 2}
    assert regret(env, paper_fgts(0.1, inverse_temperature=100, feel_good=3000**-0.5), **settings).mean() < 135
    assert regret(env, bb.FGTS(), **settings).mean() < 1.25 * best_linucb(env, **settings)


@pytest.mark.parametrize("name", TABLES)
def test_it_is_near_tuned_linucb_on_real_tables(name, data_folder):
    env = bb.envs.Table(data_folder / f"{name}.csv.gz", TABLES[name])
    settings = {"rounds": min(10_000, env.problem.rounds)}
    assert regret(env, bb.FGTS(), **settings).mean() < 1.25 * best_linucb(env, **settings) + 20


@pytest.mark.parametrize(("feature_unit", "reward_unit"), [(1e3, 1), (1e-3, 1), (1, 1e3), (1, 1e-3)])
def test_units_do_not_matter(feature_unit, reward_unit):
    features = random_past(300, 4, 3).features
    means = features @ [0.5, -0.2, 0.1]
    plain = regret(bb.envs.Arrays(features, means, noise=1), bb.FGTS(), runs=4)
    scaled = bb.envs.Arrays(features * feature_unit, means * reward_unit, noise=reward_unit)
    np.testing.assert_allclose(regret(scaled, bb.FGTS(), runs=4) / reward_unit, plain, rtol=0.05)


def test_the_level_of_named_arms_rewards_does_not_matter():
    plain, raised = (
        regret(bb.envs.MultiArmed(MEANS + level, noise=0.5), bb.FGTS(), rounds=3000, runs=8) for level in (0, 100)
    )
    np.testing.assert_allclose(raised.mean(), plain.mean(), rtol=0.1)
