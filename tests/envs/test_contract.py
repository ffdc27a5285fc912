"""What every world does."""

import inspect
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit import envs
from bayesbandit.simulation.episodes import new_run
from bayesbandit.storage import specs

ROUNDS = 2000
SIZES = {"dim": 4, "arms": 3, "noise": 0.3}
ROWS = pd.DataFrame({"x": np.arange(2000.0), "y": ["a", "b"] * 1000})
ITEMS = pd.DataFrame(np.eye(4), columns=list("wxyz"))

# One of each class. A new world needs one here.
EXAMPLES = {
    "Arrays": envs.Arrays(np.eye(3), [0.1, 0.5, 0.2], noise=0.3),
    "Ball": envs.Ball(dim=3, norm=0.5),
    "DeepSea": envs.DeepSea(size=3, noisy=True),
    "DriftingBall": envs.DriftingBall(dim=3, path_length=4, noise=None),
    "LifelongBall": envs.LifelongBall(dim=3, tasks=4, rank=2, seed=0),
    "MeanShift": envs.MeanShift(dim=6),
    "SwitchingBall": envs.SwitchingBall(dim=3, switches=2, misspecification=0.1),
    "Drifting": envs.Drifting(**SIZES, path_length=10, misspecification=0.1),
    "FixedArms": envs.FixedArms(**SIZES, gap=0.2, seed=0),
    "HardInstance": envs.HardInstance(dim=4, arms=3, gap=0.2, seed=0),
    "Lifelong": envs.Lifelong(**SIZES, tasks=5, rank=2, order="random"),
    "Linear": envs.Linear(**SIZES, misspecification=0.1),
    "LinearMDP": envs.LinearMDP(states=3, actions=2, stages=2, dim=2, misspecification=0.1),
    "Logistic": envs.Logistic(dim=4, arms=3),
    "MultiArmed": envs.MultiArmed([0.1, 0.5]),
    "NChain": envs.NChain(states=3),
    "Pool": envs.Pool(np.eye(6), np.arange(6), arms=2, noise=0.3, task=list("aabbbb")),
    "RandomArms": envs.RandomArms(arms=3),
    "RiverSwim": envs.RiverSwim(states=3, stages=4),
    "Shop": envs.Shop(offers=3, clicks=[0.1, 0.4], prices=[40, 200]),
    "Switching": envs.Switching(**SIZES, switches=3),
    "Table": envs.Table(ROWS, "y"),
    "Traffic": envs.Traffic(arms=3, dim=2, idle=1, rate=0.3, personal=0.5, cycle=0.5, wear=0.5),
    "Wheel": envs.Wheel(delta=0.7, large=3, noise=0.3),
}
# Those with a list of arms. The others are in test_ball.py and test_mdp.py.
MDPS = {"DeepSea", "LinearMDP", "NChain", "RiverSwim"}
BANDITS = sorted(name for name in set(envs.__all__) - MDPS if not name.endswith("Ball"))

# The options that those leave out.
VARIANTS = {
    "Arrays by round": envs.Arrays(np.ones((2, 3, 1)), np.eye(2, 3), noise=0, task=["b", "a"]),
    "Arrays of one task": envs.Arrays(np.eye(2), [0, 1], noise=0, task="a"),
    "Drifting at random": envs.Drifting(**SIZES, step=0.1, seed=1),
    "FixedArms of any gap": envs.FixedArms(**SIZES, misspecification=0.1, seed=1),
    "HardInstance of any seed": envs.HardInstance(**SIZES, gap=0.2),
    "Linear with clicks": envs.Linear(dim=4, arms=3, clicks=True, norm=2, seed=1),
    "Linear with named arms": envs.Linear(**SIZES, arm_spread=0.5, nonzero=2, degrees_of_freedom=3),
    "LinearMDP from arrays": envs.LinearMDP.from_arrays(
        np.ones((2, 1, 3)), np.full((2, 1, 2), 0.5), np.ones((4, 2, 1)), start=[1, 0], noise=0.1
    ),
    "MultiArmed with noise": envs.MultiArmed([-1, 2], noise=0.3),
    "RandomArms with noise": envs.RandomArms(arms=3, noise=[0.1, 1], degrees_of_freedom=3),
    "Shop of clicks": envs.Shop(),
    "Pool with names": envs.Pool(ITEMS, range(4), groups=list("qpqp"), task=list("bbaa")),
    "Pool of cats and dogs": envs.Pool.asirra((np.eye(3), [1, 0, 0])),
}
WORLDS = EXAMPLES | VARIANTS


@jax.jit(static_argnames="rounds")
def whole_run(env, truth_key, rounds_key, rounds):
    truth = env.init(truth_key, rounds)
    return truth, env.block(truth, rounds_key, jnp.arange(rounds))


def draw(env, rounds=ROUNDS, seed=0):
    """The truth and all the rounds of one run."""
    with jax.enable_x64(True):
        truth, block = whole_run(env, jax.random.key(seed), jax.random.key(seed + 1), rounds)
        return jax.device_get(truth), jax.device_get(block)


@pytest.mark.parametrize("name", sorted({*envs.__all__, *VARIANTS} - {"Table"}))
def test_all_arguments_build_the_same_world(name):
    world = WORLDS[name]
    again = type(world)(**world.all_arguments())
    # A world is pure, so the same static fields and the same leaves give the same draws.
    assert jax.tree.structure(again) == jax.tree.structure(world)
    for rebuilt, original in zip(jax.tree.leaves(again), jax.tree.leaves(world), strict=True):
        np.testing.assert_array_equal(rebuilt, original, strict=True)


def test_a_table_says_that_its_arguments_cannot_build_it():
    # It keeps the encoded rows, and not the table that it was given.
    assert not envs.Table.savable


@pytest.mark.parametrize("name", envs.__all__)
def test_the_docstring_has_each_argument_and_an_example(name):
    world = getattr(envs, name)
    for argument in inspect.signature(world).parameters:
        assert f"    {argument}: " in world.__doc__
    assert ">>> " in world.__doc__


@pytest.mark.parametrize("name", BANDITS)
def test_rewards_average_to_the_means(name):
    _, block = draw(EXAMPLES[name])
    errors = block.rewards - block.means
    assert np.all(np.abs(errors.mean(0)) <= 4 * errors.std(0) / ROUNDS**0.5)


@pytest.mark.parametrize("name", BANDITS)
def test_uniform_pays_the_mean_gap(name):
    with jax.enable_x64(True):
        run = new_run(EXAMPLES[name], bb.Uniform(), ROUNDS, seed=0, number=0)
        means = np.concatenate([block.rounds.means[: block.size] for block in run.blocks(ROUNDS)])
    mean_gap = (means.max(1) - means.mean(1)).mean()
    regret = bb.simulate(EXAMPLES[name], bb.Uniform(), rounds=ROUNDS).data.regret
    assert abs(regret.mean() - mean_gap) < 6 * regret.std() / ROUNDS**0.5


def test_linear_is_figure_1s_world():
    theta, block = draw(EXAMPLES["Linear"])
    np.testing.assert_allclose(np.linalg.norm(block.offers.features, axis=-1), 1)
    np.testing.assert_allclose(np.linalg.norm(theta), 1)
    assert 0.099 < np.abs(block.means - block.offers.features @ theta).max() <= 0.1
    np.testing.assert_allclose((block.rewards - block.means).std(), 0.3, rtol=0.07)


@pytest.mark.parametrize(("world_seed", "same"), [(5, True), (None, False)])
def test_a_seed_fixes_the_instance(world_seed, same):
    env = envs.Linear(**SIZES, seed=world_seed)
    theta, _ = draw(env, seed=0)
    other_theta, _ = draw(env, seed=9)
    assert np.array_equal(theta, other_theta) == same


def test_switching_reports_the_switches_that_it_has():
    assert envs.Switching(**SIZES, switches=5, seed=0).instance(rounds=6).switches == 5
    with pytest.raises(bb.InputError, match="do not fit"):
        envs.Switching(**SIZES, switches=6, seed=0).instance(rounds=6)


def test_a_circle_has_the_path_length_that_was_asked_for():
    circle = envs.Drifting(**SIZES, path_length=9, seed=0).instance(rounds=6)
    np.testing.assert_allclose(circle.path_length, 9)


def test_a_random_walk_has_the_steps_that_were_asked_for():
    walk = envs.Drifting(**SIZES, step=0.01, seed=0).instance(rounds=2500)
    np.testing.assert_allclose(walk.theta.diff("round").std(), 0.01, rtol=0.03)


@pytest.mark.parametrize(
    ("order", "tasks"), [("blocks", [0, 0, 1, 1, 2, 2]), ("cycle", [0, 1, 2, 0, 1, 2])]
)
def test_lifelong_pays_by_each_rounds_task(order, tasks):
    env = envs.Lifelong(**SIZES, tasks=3, rank=2, order=order, seed=0)
    truth = env.instance(rounds=6)
    _, block = draw(env, rounds=6)
    assert list(truth.round_task) == list(block.offers.task) == tasks
    assert np.linalg.matrix_rank(truth.task_theta) == 2
    means = np.einsum("rad,rd->ra", block.offers.features, truth.task_theta[tasks])
    np.testing.assert_allclose(block.means, means)


def test_a_pool_offers_distinct_items_of_one_task_evenly():
    _, block = draw(EXAMPLES["Pool"])
    items = block.offers.features.argmax(-1)
    assert (items[:, 0] != items[:, 1]).all()
    assert ((items >= 2) == block.offers.task[:, None]).all()
    np.testing.assert_array_equal(block.means, items)
    shares = np.bincount(items[:, 0]) / ROUNDS
    np.testing.assert_allclose(shares, [1 / 4] * 2 + [1 / 8] * 4, atol=0.04)
    with pytest.raises(bb.InputError, match="task 'a' has 2 items"):
        envs.Pool(np.eye(6), np.arange(6), arms=3, task=list("aabbbb"))


SMALL = {"dim": 3, "arms": 4}


@pytest.mark.parametrize(
    "world",
    [
        partial(bb.envs.Linear, **SMALL),
        partial(bb.envs.FixedArms, **SMALL),
        partial(bb.envs.HardInstance, **SMALL, gap=0.3),
        partial(bb.envs.Switching, **SMALL, switches=2),
        partial(bb.envs.Drifting, **SMALL, path_length=2),
        partial(bb.envs.Lifelong, **SMALL, tasks=2, rank=1),
        partial(bb.envs.Arrays, np.eye(3), [0.1, 0.5, 0.8]),
    ],
    ids=lambda world: world.func.__name__,
)
def test_clicks_are_bernoulli_with_the_linear_means_as_log_odds(world, x64):
    @jax.jit
    def rounds_of(env):
        key = jax.random.key(0)
        return env.block(env.init(key, 4000), key, np.arange(4000))

    linear, clicks = rounds_of(world(noise=0.1)), rounds_of(world(clicks=True))
    rates = linear.means if world.func is bb.envs.Arrays else jax.nn.sigmoid(linear.means)
    np.testing.assert_allclose(clicks.means, rates)
    assert set(np.unique(clicks.rewards)) == {0, 1}
    np.testing.assert_allclose(clicks.rewards.mean(0), rates.mean(0), atol=4 * 0.5 / 4000**0.5)
    assert specs.build(specs.describe(world(clicks=True))).clicks
    with pytest.raises(bb.InputError, match="clicks are Bernoulli"):
        world(clicks=True, noise=0.1)


def test_click_rates_lie_from_0_to_1():
    with pytest.raises(bb.InputError, match=r"from 0 to 1; got 0\.1 to 1\.5"):
        bb.envs.Arrays(np.eye(2), [0.1, 1.5], clicks=True)
