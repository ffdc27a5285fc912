"""What the LinUCBs forget by default depends on how much a round tells."""

import jax
import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.storage import states

POLICIES = pytest.mark.parametrize("kind", [bb.DiscountedLinUCB, bb.SlidingWindowLinUCB])


def remembered(agent):
    return jax.device_get(agent._player.state.statistics)


def after_clicks(kind, rounds=1500):
    rng = np.random.default_rng(0)
    arms = rng.integers(2, size=rounds)
    clicks = rng.random(rounds) < np.array([0.04, 0.1])[arms]
    return bb.Agent(kind(), arms=[0, 1]).fit(None, arms, clicks.astype(float))


@POLICIES
def test_rare_clicks_are_learnt_and_their_switch_is_noticed(kind):
    rates = np.repeat([[0.02, 0.02, 0.02, 0.05], [0.05, 0.02, 0.02, 0.02]], 15_000, axis=0)
    env = bb.envs.Arrays([1.0], rates, clicks=True, arms=range(4))
    regret = bb.simulate(env, kind(), runs=2).summary().regret.item()
    assert regret < 270  # uniform play loses 675, and the shortest window 500


@POLICIES
def test_memory_is_short_if_the_noise_is_low_whatever_the_units_and_level(kind):
    rng = np.random.default_rng(0)
    arms, noise = rng.integers(2, size=1500), rng.normal(size=1500)

    def rounds(rewards):
        return float(remembered(bb.Agent(kind(), arms=[0, 1]).fit(None, arms, rewards)).rounds)

    assert rounds(arms + 0.2 * noise) == pytest.approx(100, abs=0.1)
    assert rounds(arms + 5 * noise) > 500
    assert rounds(1e4 + 10 * (arms + 5 * noise)) == pytest.approx(rounds(arms + 5 * noise), rel=0.1)


@POLICIES
def test_a_correction_finds_the_weight_that_its_round_still_has(kind):
    """Arm 2 has one round, so its sums show the weight of that round."""
    agent = bb.Agent(kind(), arms=[0, 1, 2])
    decision = agent.choose(available=[2])
    agent.update(decision, 0.0)
    rng = np.random.default_rng(0)
    agent.fit(None, np.arange(400) % 2, (rng.random(400) < 0.05).astype(float))
    weight = float(remembered(agent).gram[2, 0, 0])
    agent.correct(decision, 1.0)
    assert weight > 0.1
    assert remembered(agent).moment[2, 0] == pytest.approx(weight, rel=1e-9)


@POLICIES
def test_a_file_without_a_pace_loads_and_goes_on(kind, tmp_path, monkeypatch):
    agent, to_arrays = after_clicks(kind), states.to_arrays
    with monkeypatch.context() as patch:
        patch.setattr(
            states,
            "to_arrays",
            lambda state: {name: a for name, a in to_arrays(state).items() if ".pace" not in name},
        )
        agent.save(tmp_path / "old.bb")
    loaded = bb.Agent.load(tmp_path / "old.bb")
    np.testing.assert_allclose(remembered(loaded).gram, remembered(agent).gram)
    loaded.fit(None, [0, 1] * 20, np.zeros(40))
    assert remembered(loaded).rounds > remembered(agent).rounds > 300


def test_an_automatic_window_holds_the_sums_of_its_latest_rows(x64):
    agent = after_clicks(bb.SlidingWindowLinUCB)
    agent.fit(None, [0, 1] * 400, [0.0, 5.0] * 400)
    window = agent._player.state
    assert window.statistics.rounds == window.pace.span == window.rows.rows.weight.sum() < 120
    np.testing.assert_allclose(window.statistics.moment, window.summed_afresh().statistics.moment)
