"""`DSLSVI` and `ThompsonLSVI`, and what MDPs refuse."""

import numpy as np
import pytest

import bayesbandit as bb
from tests import reference_mdp as reference

ROUNDS = 1000
PAPER = bb.envs.LinearMDP(
    states=6, actions=4, stages=2, dim=3, misspecification=0.005, noise=0.1, seed=1
)


def staged(stages):
    """Not linear, and different at each stage. It has the sizes of `river`."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(4, 2, 8)) / 3
    transitions = rng.dirichlet(np.full(4, 0.3), (stages, 4, 2))
    rewards = rng.uniform(size=(stages, 4, 2))
    start = [0.4, 0.3, 0.3, 0]
    return bb.envs.LinearMDP.from_arrays(features, transitions, rewards, start=start, noise=0.3)


def river(states=4, stages=4):
    """Action 0 pays a little at once. Only action 1, many times over, reaches a reward of 1."""
    here = np.arange(states)
    left = np.eye(states)[np.maximum(here - 1, 0)]
    right = np.eye(states)[np.minimum(here + 1, states - 1)]
    transitions = np.stack([left, 0.9 * right + 0.1 * left], 1)
    rewards = np.zeros((states, 2))
    rewards[0, 0] = 0.05
    rewards[-1, 1] = 1
    features = np.eye(2 * states).reshape(states, 2, -1)
    return bb.envs.LinearMDP.from_arrays(
        features, [transitions] * stages, [rewards] * stages, start=here == 0
    )


def assert_same(result, name, expected):
    data = result.data.sel(policy=name, run=0)
    for field, values in expected.items():
        np.testing.assert_allclose(data[field], values, atol=1e-10, err_msg=field)


@pytest.mark.parametrize("env", [PAPER, staged(4)], ids=["2 stages", "4 stages"])
def test_the_same_choices_as_the_pseudocode(env):
    # A radius of 10 makes the cap on V bind.
    settings = {"all": (0, 1), "some": (0.1, 1), "capped": (0.12, 10)}
    policies = {
        name: bb.DSLSVI(threshold=threshold, radius=radius)
        for name, (threshold, radius) in settings.items()
    }
    policies["thompson"] = bb.ThompsonLSVI(scale=0.5)
    result = bb.simulate(env, policies, rounds=ROUNDS, seed=3)
    truth = result.truth()
    world_noise, policy_noise = reference.randomness(env, ROUNDS, seed=3)
    for name, (threshold, radius) in settings.items():
        assert_same(result, name, reference.dslsvi(truth, world_noise, threshold, radius))
    assert_same(result, "thompson", reference.thompson_lsvi(truth, world_noise, policy_noise, 0.5))
    assert result.data.kept.sel(policy="all").all()
    assert 0.05 < result.data.kept.sel(policy="some").mean() < 0.95


def test_the_defaults_explore_deeply():
    data = bb.simulate(river(), [bb.DSLSVI(), bb.ThompsonLSVI()], rounds=ROUNDS).data
    staying = 0.9**3 - 4 * 0.05  # about the regret of never leaving the first state
    assert (data.regret[..., -300:].mean("round") < 0.15 * staying).all()
    assert 0.1 < data.kept.sel(policy="DSLSVI").mean() < 0.9


def test_a_new_setting_is_not_compiled():
    traces = []

    class Counted(bb.DSLSVI):
        def choose(self, state, key):
            traces.append(self)
            return super().choose(state, key)

    bb.simulate(PAPER, Counted(threshold=0, radius=1), rounds=ROUNDS)
    assert traces
    traces.clear()
    bb.simulate(PAPER, Counted(threshold=0.07, radius=2), rounds=ROUNDS, runs=2)
    assert not traces


def test_a_saved_result_reopens(tmp_path):
    result = bb.simulate(PAPER, bb.DSLSVI(threshold=0.07, radius=2), rounds=ROUNDS, runs=2)
    result.save(tmp_path / "result.nc")
    loaded = bb.load_result(tmp_path / "result.nc")
    assert loaded.data.equals(result.data)
    assert loaded.truth(run=1).equals(result.truth())
    assert loaded.policies["DSLSVI"].threshold == 0.07
    assert loaded.summary().regret.item() > 0
    with pytest.raises(bb.InputError, match="posterior"):
        loaded.posterior("DSLSVI")


def play(env, policy):
    return bb.simulate(env, policy, rounds=5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bb.DSLSVI(threshold=-0.1), "threshold must be at least 0"),
        (lambda: bb.DSLSVI(radius=np.nan), "radius must be a finite number"),
        (lambda: bb.ThompsonLSVI(scale=-1), "scale must be at least 0"),
        (lambda: play(PAPER, bb.LinUCB()), "bandit policy .*LinearMDP is an MDP"),
        (lambda: play(PAPER, bb.Restart(bb.LinUCB(), every=2)), "LinearMDP is an MDP"),
        (lambda: play(bb.envs.MultiArmed([0.4, 0.6]), bb.DSLSVI()), "MultiArmed takes a bandit"),
        (lambda: bb.Agent(bb.ThompsonLSVI()), "Agent takes a bandit policy"),
        (lambda: bb.Restart(bb.DSLSVI(), every=2), "Restart takes a bandit policy"),
        (lambda: bb.Doubling(bb.DSLSVI()), "Doubling takes a bandit policy"),
        (lambda: bb.PerTask(bb.DSLSVI()), "PerTask takes a bandit policy"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(bb.InputError, match=message):
        call()
