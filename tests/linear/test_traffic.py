"""The effects of time and slot, against the plain model and against sums worked out row by row."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.infer.util import potential_energy

from bayesbandit.linear.pooling.rewards import Rewards
from bayesbandit.linear.traffic import effects
from bayesbandit.live.traffic.tally import Rows, Tally
from models.traffic import traffic

pytestmark = pytest.mark.usefixtures("x64")

ARMS, PERIODS, SLOTS, PER_PERIOD = 3, 4, 2, 80


def rows_with_effects(seed=0):
    rng = np.random.default_rng(seed)
    periods = np.repeat(np.arange(PERIODS), PER_PERIOD)
    arms, slots = rng.integers([ARMS, SLOTS], size=(len(periods), 2)).T
    x = np.column_stack([rng.normal(0.3 * periods), np.ones(len(periods))])
    rewards = rng.normal(x[:, 0] * arms - 0.3 * periods - slots)
    return Rows(arms.tolist(), x, rewards, np.ones(len(x)), 1.0 * periods, slots + 1)


def past_of(rows):
    tally = Tally().plus(rows, has_constant=True).of_arms(range(ARMS))
    seen = Rewards.of(tally.sums())
    return effects.Past.of(seen.sums, seen.design.coordinates, tally.timeline, seen.left.variance)


def test_the_offsets_are_those_of_the_plain_model(monkeypatch):
    for name, spread in ("BASE", 1.0), ("LEVEL", 0.5), ("SLOT", 2.0):
        monkeypatch.setattr(effects, f"{name}_SPREADS", {spread: 1.0})
    rows = rows_with_effects()
    past, none = past_of(rows), np.zeros((ARMS, PERIODS, SLOTS))
    wide = effects.regression(past, none)

    x = rows.features[:, 0]
    contexts = np.column_stack([(x - x.mean()) / x.std(), np.ones(len(x))])
    data = contexts, np.array(rows.keys), rows.times.astype(int), rows.positions - 1
    data = tuple(map(jnp.asarray, (*data, rows.rewards - rows.rewards.mean())))
    settings = {
        "gaps": jnp.full(PERIODS - 1, 1 / PERIODS),
        "slot_count": SLOTS,
        "shared_scale": jnp.full(2, 1e-4),
        "own_scale": np.sqrt(wide.noises[:, None] / wide.ridge[[0, 2]]),
        "base_spread": wide.unit,
        "level_spread": 0.5 * wide.unit,
        "slot_spread": 2 * wide.unit,
        "noise": jnp.sqrt(wide.noises),
    }
    sites = handlers.trace(handlers.seed(traffic, 0)).get_trace(*data, **settings)
    names = "shared", "own", "base", "levels", "slots"
    flat, unflatten = ravel_pytree({name: 0 * sites[name]["value"] for name in names})

    def energy(flat):
        return potential_energy(traffic, data, settings, unflatten(flat))

    mean = -np.linalg.solve(jax.jit(jax.hessian(energy))(flat), jax.jit(jax.grad(energy))(flat))
    at_mean = handlers.trace(handlers.substitute(traffic, unflatten(mean)))
    expected = at_mean.get_trace(*data, **settings)["offsets"]["value"]
    np.testing.assert_allclose(effects.turn(past, none).offsets, expected, atol=1e-4)
    assert np.ptp(expected) > 1


def test_play_and_answers_learn_the_same_effects():
    past, none = past_of(rows_with_effects(1)), np.zeros((ARMS, PERIODS, SLOTS))
    with jax.numpy_rank_promotion("allow"):
        in_jax = jax.jit(lambda *both: effects.turn(*both).doubts)(past, none)
    np.testing.assert_allclose(in_jax, effects.turn(past, none).doubts)


def test_offsets_are_taken_from_the_sums_as_from_the_rows():
    rows = rows_with_effects()
    offsets = np.random.default_rng(0).normal(size=(ARMS, PERIODS, SLOTS))
    of_rows = offsets[rows.keys, rows.times.astype(int), rows.positions - 1]
    past, expected = past_of(rows), past_of(rows._replace(rewards=rows.rewards - of_rows)).sums
    found = past.present(past.sums, offsets)
    for name in "gram", "moment", "squares", "total":
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name))
    np.testing.assert_allclose(found.second_moment[:, -1], expected.second_moment[:, -1])


@pytest.mark.parametrize("seed", range(3))
def test_a_tally_does_not_depend_on_how_its_rows_are_batched(seed):
    rng = np.random.default_rng(seed)
    times = np.arange(9000.0) + rng.exponential(10, 9000)
    arms = rng.integers(ARMS, size=len(times)).tolist()
    rows = Rows(arms, np.ones((9000, 1)), rng.random(9000), np.ones(9000), times, np.zeros(9000))
    whole, in_parts = Tally().plus(rows, True), Tally()
    for part in np.split(np.arange(9000), np.unique(rng.integers(1, 9000, 10))):
        in_parts = in_parts.plus(Rows(*(np.array(each)[part] for each in rows)), True)

    assert whole.periods == in_parts.periods
    assert len(whole.periods) == 64
    np.testing.assert_allclose(whole.timeline.totals, in_parts.timeline.totals)
    by_period = np.bincount(whole.periods.places(times))
    np.testing.assert_array_equal(whole.timeline.rounds.sum((0, 2)), by_period)
