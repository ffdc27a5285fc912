"""`LinearMDP`, generated or from arrays, and its dynamic programming."""

import itertools
import json

import jax
import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.mdp.finite_mdp import FiniteMDP
from bayesbandit.storage import specs

rng = np.random.default_rng(0)
OWN = {
    "features": rng.normal(size=(2, 2, 3)),
    "transitions": rng.dirichlet([1, 1], (3, 2, 2)),
    "rewards": rng.uniform(size=(3, 2, 2)),
    "start": [0.2, 0.8],
}


def truth_of(env, seed=0):
    return jax.jit(type(env).init, static_argnums=2)(env, jax.random.key(seed), 1)


def by_paths(plan, stage, state):
    """The expected return from a stage and state, as a sum over every path."""
    total = 0.0
    for later in itertools.product(range(2), repeat=3 - stage):
        path = (state, *later)
        chance = 1.0
        paid = 0.0
        for step, (here, there) in enumerate(itertools.pairwise(path), stage):
            paid += OWN["rewards"][step, here, plan[step, here]]
            chance *= OWN["transitions"][step, here, plan[step, here], there]
        total += chance * paid
    return total


def test_dynamic_programming_against_every_plan_and_path(x64):
    env = bb.envs.LinearMDP.from_arrays(**OWN)
    plans = np.array(list(itertools.product(range(2), repeat=6))).reshape(-1, 3, 2)
    values = np.zeros(plans.shape)
    for number, stage, state in np.ndindex(plans.shape):
        values[number, stage, state] = by_paths(plans[number], stage, state)
    q = np.stack([np.where(plans == action, values, -np.inf).max(0) for action in range(2)], -1)
    np.testing.assert_allclose(env.truth().optimal_q, q)
    assert env.gap == pytest.approx(np.ptp(q, axis=-1).min())
    regrets = jax.jit(jax.vmap(FiniteMDP.regrets, (None, 0)))(truth_of(env), plans)
    np.testing.assert_allclose(regrets, values[:, 0].max(0) - values[:, 0], atol=1e-12)


def test_own_arrays_are_saved_and_their_start_is_followed(x64):
    env = bb.envs.LinearMDP.from_arrays(**OWN)
    rebuilt = specs.build(json.loads(json.dumps(specs.describe(env))))
    assert rebuilt.truth().equals(env.truth())
    assert env.truth().misspecification > 0.01
    block = jax.jit(bb.envs.LinearMDP.block)
    episodes = block(env, truth_of(env), jax.random.key(0), np.arange(10_000))
    assert abs(np.mean(episodes.start) - 0.8) < 4 * 0.004


@pytest.mark.parametrize("misspecification", [0, 0.005, 1])
@pytest.mark.parametrize(("states", "dim"), [(40, 1), (2, 3)])
def test_a_generated_mdp_is_valid_and_as_linear_as_asked(states, dim, misspecification, x64):
    sizes = {"states": states, "actions": 4, "stages": 5, "dim": dim}
    env = bb.envs.LinearMDP(**sizes, misspecification=misspecification)
    truth = jax.device_get(truth_of(env))
    assert truth.transitions.min() >= 0
    np.testing.assert_allclose(truth.transitions.sum(-1), 1)
    assert np.linalg.norm(truth.features, axis=-1).max() <= 1
    assert misspecification / 2 <= truth.misspecification <= misspecification
    design = truth.features.reshape(-1, dim)
    for values in (truth.rewards[0].ravel(), truth.transitions[0].reshape(-1, states)):
        weights, *_ = np.linalg.lstsq(design, values)
        error = np.sqrt(np.mean((values - design @ weights) ** 2))
        assert misspecification / 1000 <= error <= misspecification + 1e-12


def test_without_a_seed_each_run_has_its_own_mdp(x64):
    env = bb.envs.LinearMDP(states=2, actions=4, stages=5, dim=3)
    assert not np.allclose(truth_of(env, 0).rewards, truth_of(env, 1).rewards)
    with pytest.raises(bb.InputError, match="give it seed="):
        env.truth()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": np.full((2, 2, 2), 0.4)}, r"transitions\[0, 0\] sums to 0.8"),
        (
            {"transitions": np.tile([1.5, -0.5], (2, 2, 1))},
            r"probabilities, at least 0; got -0.5 at \[0, 0, 1\]",
        ),
        ({"transitions": np.full((2, 2, 4), 0.25)}, "transitions must be shaped .* with 2 states"),
        (
            {"transitions": np.full((2, 2, 2), 0.5), "rewards": np.ones((2, 2))},
            "stages must be a whole number",
        ),
        ({"stages": 2}, "with 2 stages"),
        ({"rewards": None}, "rewards must be real numbers"),
        ({"start": [1, 1]}, "start sums to 2"),
        ({"seed": 1}, "leave them out"),
        ({"noise": -1}, "noise must be at least 0"),
    ],
)
def test_bad_arrays(change, message):
    with pytest.raises(bb.InputError, match=message):
        bb.envs.LinearMDP(**OWN | change)


def test_an_mdp_too_large_for_memory_is_refused():
    with pytest.raises(bb.InputError, match="lower states"):
        bb.envs.LinearMDP(states=10**7, actions=4, stages=2, dim=3)


def test_noisy_deep_sea_has_bsuites_rules(x64):
    size = 4
    truth = jax.device_get(truth_of(bb.envs.DeepSea(size=size, noisy=True)))
    goes_right = truth.rewards != 0
    assert (goes_right.sum(-1) == 1).all()
    np.testing.assert_allclose(truth.transitions[0, 0][goes_right[0, 0]], [[0.25, 0.75, 0, 0]])
    np.testing.assert_allclose(truth.rewards[-1].sum(-1), np.eye(size)[-1] - 0.01 / size)
    assert np.argwhere(truth.noises.any(-1)).tolist() == [[3, 0], [3, 3]]
