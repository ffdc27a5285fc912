"""Answers and play on traffic that moves, comes late, is ranked or is lost.

benchmarks/traffic.py measures the calibration at length.
"""

import copy

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb

DAY = 86_400
ARMS = ["a", "b", "c"]


def logged(rng, means, shares, pay="clicks", visits=2000, **columns):
    """A log in which each day's arms have these mean rewards and these shares of the traffic."""
    days = np.repeat(np.arange(len(means)), visits)
    arms = np.concatenate([rng.choice(len(each), visits, p=each) for each in shares])
    means = np.array(means)[days, arms]
    rewards = {
        "clicks": lambda: rng.binomial(1, means),
        "revenue": lambda: rng.binomial(1, means) * rng.gamma(4, 0.25, len(days)),
        "numbers": lambda: rng.normal(means, 0.2) * (means > 0),
    }[pay]()
    table = {"time": days, "arm": np.array(ARMS)[arms], "reward": rewards}
    return pd.DataFrame(table | columns)


def predicted(table, policy=None, level=0.99, **reading):
    log = bb.read_log(table, **reading)
    return bb.Agent(policy or bb.LinTS(), arms=ARMS).fit(log).predict(level=level)


def assert_covers(table, truth):
    assert ((table.low <= truth) & (truth <= table.high)).all(), table


# The leader gets the later days, as under any policy that learns.
SHARES = [[0.34, 0.33, 0.33]] * 4 + [[0.9, 0.05, 0.05]] * 10


@pytest.mark.parametrize(
    ("pay", "policy"),
    [
        ("clicks", bb.LinTS()),
        ("revenue", bb.LinUCB()),
        ("numbers", bb.Greedy()),
        ("clicks", bb.BetaTS()),
    ],
)
def test_a_base_rate_that_rises_makes_no_winner_among_equal_arms(pay, policy):
    base = np.linspace(0.03, 0.07, 14)
    sure = []
    for seed in range(4):
        table = logged(np.random.default_rng(seed), np.outer(base, [1, 1, 1]), SHARES, pay)
        answer = predicted(table, policy)
        assert_covers(answer, base[-1])
        sure.append(answer.p_best["a"])
        assert predicted(table.drop(columns="time"), policy).p_best["a"] > sure[-1]
    assert np.mean(sure) < 0.7


@pytest.mark.parametrize("dead", [slice(0, 3), slice(6, 9), slice(11, 14)])
@pytest.mark.parametrize("pay", ["clicks", "numbers"])
def test_days_of_broken_tracking_count_against_no_arm(dead, pay):
    truth = np.array([0.04, 0.06, 0.04]) + (pay == "numbers")
    means = np.tile(truth, (14, 1))
    means[dead] = 0
    answer = predicted(logged(np.random.default_rng(0), means, SHARES, pay))
    assert_covers(answer, truth)
    assert answer.p_best.idxmax() == "b"
    assert (answer.high - answer.low)["a"] < 0.025


def test_still_traffic_has_intervals_little_wider_than_rounds_without_times():
    ratios = []
    for seed in range(6):
        table = logged(np.random.default_rng(seed), np.full((14, 3), 0.04), SHARES)
        timed, untimed = (
            predicted(each, level=0.9) for each in (table, table.drop(columns="time"))
        )
        ratios += list((timed.high - timed.low) / (untimed.high - untimed.low))
    assert 0.95 < np.median(ratios) < 1.2


def test_an_arm_that_wears_is_judged_as_it_is_now():
    means = np.column_stack([np.geomspace(0.15, 0.03, 14), np.full((14, 2), 0.05)])
    answer = predicted(logged(np.random.default_rng(0), means, [[1 / 3] * 3] * 14))
    assert_covers(answer, means[-1])
    assert answer.p_best["a"] < 0.2


def test_a_base_that_moves_far_more_than_the_noise_is_taken_out():
    means = 1 + 3 * np.arange(14)[:, None] + [0, 0.05, 0]
    answer = predicted(logged(np.random.default_rng(0), means, SHARES, "numbers"))
    assert_covers(answer, means[-1])
    assert answer.p_best["b"] > 0.99


def test_rates_that_rise_to_nearly_one_stay_in_doubt():
    base = np.linspace(0.5, 0.97, 14)
    answer = predicted(logged(np.random.default_rng(0), np.outer(base, [1, 1, 1]), SHARES))
    assert_covers(answer, base[-1])
    assert answer.p_best.max() < 0.9


def test_a_worse_arm_does_not_win_by_its_slot():
    rng = np.random.default_rng(0)
    rates, seen = np.array([0.08, 0.11, 0.08]), np.array([1, 0.5, 0.25])
    pages = [rng.permutation(3) if rng.random() < 0.3 else np.arange(3) for _ in range(8000)]
    arms, slots = np.concatenate(pages), np.tile(np.arange(3), len(pages))
    clicks = rng.binomial(1, rates[arms] * seen[slots])
    table = pd.DataFrame({"arm": np.array(ARMS)[arms], "position": slots + 1, "reward": clicks})

    answer = predicted(table, position="position")
    assert_covers(answer, rates)
    assert answer.p_best["b"] > 0.95
    assert predicted(table.drop(columns="position")).p_best["a"] > 0.95
    agent = bb.Agent(bb.FGTS(), arms=ARMS).fit(bb.read_log(table, position="position"))
    assert agent.rank(n=3)[0].arm == "b"


@pytest.mark.parametrize("has_times", [True, False])
def test_an_arm_whose_clicks_come_late_wins_its_traffic(has_times):
    rng = np.random.default_rng(0)
    rates, longest = {"a": 0.2, "b": 0.3, "c": 0.1}, {"a": 0, "b": 4, "c": 0}
    agent, coming = bb.Agent(bb.FGTS(), arms=ARMS, default_reward=0), []
    for day in range(12):
        if day == 8:
            twin = copy.copy(agent)
            assert twin.probabilities().tolist() == agent.probabilities().tolist()
        shown = agent.choose_batch([{}] * 400, time=day * DAY if has_times else None)
        clicked = [each for each in shown if rng.random() < rates[each.arm]]
        coming += [(day + rng.uniform(0, longest[each.arm]), each) for each in clicked]
        times, due = zip(*(pair for pair in coming if day <= pair[0] < day + 1), strict=True)
        agent.update_batch(due, [1] * len(due), time=np.array(times) * DAY if has_times else None)

    assert np.mean([each.arm == "b" for each in shown]) > 0.7
    answer = agent.predict(level=0.99)
    assert_covers(answer, list(rates.values()))
    assert answer.p_best["b"] > 0.9


@pytest.mark.parametrize("later", [1, 100, 2000])
def test_clicks_that_are_all_sent_at_once_after_more_decisions_keep_their_rate(later):
    rng = np.random.default_rng(later)
    agent = bb.Agent(bb.LinTS(), arms=ARMS, default_reward=0)
    first = agent.choose_batch([{}] * 4000)
    agent.choose_batch([{}] * later)
    clicked = [each for each in first if rng.random() < 0.1]
    agent.update_batch(clicked, [1] * len(clicked))
    np.testing.assert_allclose(agent.predict()["mean"], 0.1, atol=0.03)


def test_a_file_that_was_never_closed_keeps_the_delays(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "agent.db"
    agent = bb.Agent.open(path, bb.LinTS(), arms=["a", "b"], default_reward=0)
    coming = []
    for day in range(8):
        for arm, delay in ("a", 0.1), ("b", 2.1):
            shown = agent.choose_batch([{}] * 150, available=[arm], time=day * DAY)
            coming += [(day + delay, each) for each in shown if rng.random() < 0.3]
        times, due = zip(*(pair for pair in coming if day <= pair[0] < day + 1), strict=True)
        agent.update_batch(due, [1] * len(due), time=np.array(times) * DAY)
    before = agent.predict(level=0.99)
    agent._keeper.close()  # without a checkpoint, as when its process is killed

    with bb.Agent.open(path) as resumed:
        pd.testing.assert_frame_equal(resumed.predict(level=0.99), before)
    assert_covers(before, 0.3)


@pytest.mark.parametrize("default", [0, None])
def test_a_batch_whose_rewards_have_not_all_come_does_not_move_the_present(default):
    """With a default it has had no click yet. Without one it has had only its clicks."""
    rng = np.random.default_rng(0)
    agent = bb.Agent(bb.LinTS(), arms=ARMS, default_reward=default)
    for _ in range(10):
        agent.update_batch(agent.choose_batch([{}] * 500), rng.binomial(1, 0.2, 500))
    latest = agent.choose_batch([{}] * 500)
    if default is None:
        agent.update_batch(latest[::5], [1] * 100)
    assert_covers(agent.predict(level=0.999), 0.2)


def test_items_with_the_same_features_are_told_apart():
    rng = np.random.default_rng(0)
    films = pd.DataFrame({"arm": [*ARMS, "new"], "minutes": [90.0, 90, 120, 100]})
    chosen = np.repeat(ARMS, 2000)
    rewards = rng.binomial(1, np.repeat([0.6, 0.1, 0.4], 2000))
    agent = bb.Agent(bb.FGTS(), items=films).fit(None, chosen, rewards)

    answer = agent.predict(level=0.99)
    assert_covers(answer[:3], [0.6, 0.1, 0.4])
    assert (answer.high - answer.low).tolist() == pytest.approx([0.05, 0.04, 0.05, 0.9], rel=0.3)
    assert agent.probabilities(available=ARMS)[0] > 0.99
    worker = agent.snapshot()
    assert {worker.choose(available=ARMS).arm for _ in range(20)} == {"a"}

    agent.forget_arm("a")
    assert agent.probabilities(available=["b", "c"])[1] > 0.99
    assert_covers(agent.predict(level=0.99)[:2], [0.1, 0.4])


def test_rates_with_their_totals_as_weights_count_as_the_clicks_behind_them():
    def fitted(arms, rewards, weights):
        return bb.Agent(bb.LinTS(), arms=["a", "b"]).fit(None, arms, rewards, weights=weights)

    as_rates = fitted(["a", "b"], [0.03, 0.033], [1000, 1000]).predict()
    as_counts = fitted(["a", "a", "b", "b"], [1, 0, 1, 0], [30, 970, 33, 967]).predict()
    pd.testing.assert_frame_equal(as_rates, as_counts, atol=1e-6)
    assert as_rates.p_best["b"] == pytest.approx(0.65, abs=0.05)
    with pytest.raises(bb.InputError, match="how much single rewards vary"):
        fitted(["a", "b"], [3.0, 3.3], [1000, 1000]).predict()
    with_a_small_total = fitted(["a", "b", "a"], [0.03, 0.033, 1 / 9], [1000, 1000, 9]).predict()
    assert with_a_small_total.p_best["b"] == pytest.approx(0.6, abs=0.07)


def test_the_default_loses_less_on_traffic_than_a_prior_that_takes_it_as_still():
    world = bb.envs.Traffic(arms=6, dim=0, idle=6, rate=0.2, wear=1)
    policies = {"default": bb.FGTS(), "still": bb.FGTS(bb.priors.Gaussian())}
    regrets = bb.simulate(world, policies, rounds=8000, runs=4, batch=100).summary().regret
    assert regrets["default"] < 0.75 * regrets["still"]
