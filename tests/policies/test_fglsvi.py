"""`FGLSVI` and `PSRL`: their draws, their play and their inspection."""

import jax
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import bayesbandit as bb
from bayesbandit.mdp.psrl import _log_gammas
from tests import reference_mdp as reference

SETTINGS = {"inverse_temperature": 1.0, "feel_good": 0.3, "scale": 1.0}


def taught(policy, **arguments):
    """An agent after a few episodes of two steps, and their s, a, r and s′."""
    rng = np.random.default_rng(0)
    agent, steps = bb.EpisodicAgent(policy, states=2, actions=2, stages=2, **arguments), []
    for state in rng.integers(2, size=8):
        for next_state in rng.integers(2, size=2):
            action = agent.choose(state)
            steps.append((state, action, rng.normal(0.3 * action), next_state))
            agent.update(*steps[-1][2:])
            state = next_state
    return agent, [np.reshape(field, (-1, 2)) for field in zip(*steps, strict=True)]


@pytest.mark.parametrize("features", [None, np.eye(4).reshape(2, 2, 4)], ids=["exact", "sampled"])
def test_draws_follow_the_formula(features):
    agent, episodes = taught(bb.FGLSVI(**SETTINGS), features=features)
    ours = agent.posterior().posterior["q"].values.reshape(4000, -1)
    rng = np.random.default_rng(1)
    plain = [reference.fglsvi(episodes, 2, 2, rng, *SETTINGS.values()).ravel() for _ in range(2000)]
    assert stats.ks_2samp(ours, np.array(plain)).statistic.max() < 0.07


def test_the_first_stages_tilt_raises_its_values():
    def best(feel_good):
        agent, _ = taught(bb.FGLSVI(**SETTINGS | {"feel_good": feel_good}, tilt="first"))
        draws = agent.posterior(draws=200, warmup=100).posterior["q"]
        return draws[:, :, 0].max("action").mean().item()

    assert best(2.0) > best(0.0) + 1


def test_the_first_stages_tilt_does_not_trap_its_chain():
    result = bb.simulate(bb.envs.DeepSea(size=4), bb.FGLSVI(tilt="first"), rounds=200, runs=4)
    assert result.data.regret.sum("round").max() < 60


@pytest.fixture(scope="module")
def sea():
    return bb.simulate(bb.envs.DeepSea(size=6), [bb.FGLSVI(), bb.PSRL(), bb.Uniform()], rounds=300)


def test_deep_sea_is_solved_but_not_by_chance(sea):
    late = sea.data.regret[:, 0, -100:].mean("round")
    assert late.sel(policy="FGLSVI") < 0.02
    assert late.sel(policy="PSRL") < 0.4
    assert late.sel(policy="Uniform") > 0.9


def test_a_saved_result_is_inspected(sea, tmp_path):
    sea.save(tmp_path / "sea.nc")
    loaded = bb.load_result(tmp_path / "sea.nc")
    draws = loaded.posterior("FGLSVI")
    assert bb.diagnose(draws).ok
    assert abs(draws.posterior["q"][:, :, 0, 0].max("action").mean() - 0.99) < 0.3
    figure = bb.plot_posterior(draws)
    assert "Q*" in [text.get_text() for text in figure.legends[0].get_texts()]
    plt.close(figure)

    first_actions = loaded.trace("FGLSVI").posterior["q"][0, :, 0, 0].argmax("action")
    np.testing.assert_array_equal(first_actions, sea.data.arm.sel(policy="FGLSVI", run=0))
    with pytest.raises(bb.InputError, match="bayes=True is for bandits"):
        loaded.posterior("FGLSVI", bayes=True)


def test_the_defaults_ignore_the_units_of_rewards_and_features():
    rng = np.random.default_rng(0)
    features = rng.dirichlet(np.ones(3), (4, 2))
    transitions, rewards = features @ rng.dirichlet(np.ones(4), 3), features @ rng.uniform(size=3)

    def first_actions(of_features, of_rewards):
        world = bb.envs.LinearMDP.from_arrays(
            features * of_features, transitions, rewards * of_rewards, stages=3
        )
        policies = [bb.FGLSVI(), bb.DSLSVI(), bb.ThompsonLSVI()]
        return bb.simulate(world, policies, rounds=60).data.arm.values

    np.testing.assert_array_equal(first_actions([2**10, 1, 2**-10], 2**-12), first_actions(1, 1))


def test_psrl_draws_gammas(x64):
    shapes = np.array([0.05, 1, 30])
    logs = jax.jit(_log_gammas)(jax.random.key(0), np.tile(shapes, (4000, 1)))
    for drawn, shape in zip(np.transpose(logs), shapes, strict=True):
        assert stats.kstest(drawn, stats.loggamma(shape).cdf).statistic < 0.035
