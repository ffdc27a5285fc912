"""What every world does."""

import jax
import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb

EXAMPLES = {
    "Arrays": lambda: bb.envs.Arrays(np.eye(3), [0.1, 0.5, 0.2], noise=0.3),
    "Linear": lambda: bb.envs.Linear(dim=4, arms=3, noise=0.3, misspecification=0.1),
    "MultiArmed": lambda: bb.envs.MultiArmed([0.1, 0.5]),
    "Table": lambda: bb.envs.Table(pd.DataFrame({"x": np.arange(2000.0), "y": ["a", "b"] * 1000}), "y"),
}


def draw(env, rounds=2000, seed=0):
    with jax.enable_x64(True):
        truth = env.init(jax.random.key(seed), rounds)
        block = env.block(truth, jax.random.key(seed + 1), jax.numpy.arange(rounds))
        return jax.tree.map(np.asarray, (truth, block))


@pytest.mark.parametrize("name", bb.envs.__all__)
def test_rewards_average_to_the_means_and_uniform_pays_the_mean_gap(name):
    env = EXAMPLES[name]()
    _, block = draw(env)
    errors = block.rewards - block.means
    assert np.all(np.abs(errors.mean(0)) <= 4 * errors.std(0) / 2000**0.5)
    regret = bb.simulate(env, bb.Uniform(), rounds=2000).data.regret
    assert abs(regret.mean() - (block.means.max(1) - block.means.mean(1)).mean()) < 6 * regret.std() / 2000**0.5


def test_linear_is_figure_1s_world():
    theta, block = draw(EXAMPLES["Linear"]())
    np.testing.assert_allclose(np.linalg.norm(block.offers.features, axis=-1), 1)
    np.testing.assert_allclose(np.linalg.norm(theta), 1)
    assert 0.099 < np.abs(block.means - block.offers.features @ theta).max() <= 0.1
    np.testing.assert_allclose((block.rewards - block.means).std(), 0.3, rtol=0.07)


def test_a_seed_fixes_the_instance():
    fixed, free = (bb.envs.Linear(dim=4, arms=3, noise=0.3, seed=seed) for seed in (5, None))
    assert np.array_equal(draw(fixed, seed=0)[0], draw(fixed, seed=9)[0])
    assert not np.array_equal(draw(free, seed=0)[0], draw(free, seed=9)[0])
