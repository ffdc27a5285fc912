"""Batches, weights, rankings and late clicks."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.live.ledger.ledger import Ledger
from tests.live.helpers import assert_frequency, assert_same_sums, reloaded
from tests.support import random_past

ARMS = ["a", "b", "c"]
PAST = random_past(40, 4, 3)
CONTEXTS = PAST.features[:, 0]
CONTEXT = CONTEXTS[0]


def named(**settings):
    return bb.Agent(bb.LinTS(scale=3), arms=ARMS, **settings)


def test_a_batch_teaches_what_its_updates_do_and_a_weight_is_so_many_rounds():
    weights = np.arange(40) % 3
    single, batch, repeated = (bb.Agent(bb.LinTS(scale=3)) for _ in range(3))
    for agent in (single, batch):
        decisions = [
            agent.choose(offer[: 4 - row % 2], id=row) for row, offer in enumerate(PAST.features)
        ]
    for row in range(40):
        single.update(row, PAST.rewards[row], weight=weights[row])
    batch.update_batch(decisions, PAST.rewards, weights)
    batch.update_batch([], [])
    rows = np.repeat(range(40), weights)
    repeated.fit(PAST.features[rows], [decisions[row].arm for row in rows], PAST.rewards[rows])

    log = reloaded(batch).to_log()
    assert log.weights.tolist() == weights.tolist()
    for agent in (single, batch, bb.Agent(bb.LinTS(scale=3)).fit(log)):
        assert_same_sums(agent, repeated)


@pytest.mark.parametrize(
    ("ids", "rewards", "weights", "cause"),
    [
        ([0, 1, 9], [1, 1, 1], None, "no decision 9"),
        ([0, 1, 0], [1, 1, 1], None, "twice"),
        ([0, 1], [1, np.nan], None, "NaN"),
        ([0, 1], [1], None, "2 decisions, and rewards for 1"),
        ([0, 1], [1, 1], [1, -1], "at least 0"),
        (0, [1], None, "must be a list"),
    ],
)
def test_a_batch_is_all_or_nothing(ids, rewards, weights, cause):
    agent = named()
    agent.choose_batch(CONTEXTS[:3], ids=range(3))
    with pytest.raises(bb.InputError, match=cause):
        agent.update_batch(ids, rewards, weights)
    assert (agent.rounds, agent.pending) == (0, [0, 1, 2])


@pytest.mark.parametrize("count", [1, 20])
def test_an_interruption_after_the_learning_lets_no_reward_count_twice(count, monkeypatch):
    agent = named()
    decisions = agent.choose_batch(CONTEXTS[:count])

    def interrupt(*_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(Ledger, "put", interrupt)
    with pytest.raises(KeyboardInterrupt):
        agent.update(decisions[0], 1) if count == 1 else agent.update_batch(decisions, [1] * count)
    assert (agent.rounds, agent.pending, len(agent.to_log())) == (count, [], count)


@pytest.mark.parametrize(
    "available",
    [
        [["c"], ["a"], ["b"]],
        np.eye(3, dtype=bool)[[2, 0, 1]],
        [[False, False, True], {"a"}, np.array([False, True, False])],
        pd.Series([["c"], ["a"], ["b"]]),
        pd.DataFrame(np.eye(3, dtype=bool), columns=["c", "a", "b"]),
    ],
)
def test_each_row_of_a_batch_has_its_own_arms(available):
    agent = named()
    for chooser in (agent, agent.snapshot(draws=7, example=CONTEXT)):
        decisions = chooser.choose_batch(CONTEXTS[:3], available=available)
        assert [decision.arm for decision in decisions] == ["c", "a", "b"]


def test_a_boolean_array_is_a_mask_and_never_a_list_of_arms():
    agent = bb.Agent(bb.LinTS(scale=3), arms=[0, 1, 2])
    assert agent.choose(CONTEXT, available=np.array([False, False, True])).arm == 2
    agent.remove_arm(0)
    assert agent.choose(CONTEXT, available=[False, True]).arm == 2
    for available, cause in [
        (np.ones(3, bool), "each of the 2 arms"),
        ([[1], np.zeros(2, bool)], "in row 1.*at least one"),
        ([[1], [2], [1]], "available arms for 3"),
    ]:
        with pytest.raises(bb.InputError, match=cause):
            agent.choose_batch(CONTEXTS[:2], available=available)


def test_rankings_have_ids_positions_and_true_propensities():
    agent = named().fit(CONTEXTS, (ARMS * 14)[:40], PAST.rewards)
    weighted = Counter()
    for _ in range(300):
        for decision in agent.rank(CONTEXT, n=2, propensity=True):
            weighted[decision.position, decision.arm] += 1 / decision.propensity / 300
    np.testing.assert_allclose([weighted[place, arm] for place in (1, 2) for arm in ARMS], 1, 0.6)
    firsts = Counter(agent.rank(CONTEXT, n=2, propensity=True)[0].arm for _ in range(300))
    for arm, chance in zip(ARMS, agent.probabilities(CONTEXT, draws=8000), strict=True):
        assert_frequency(firsts[arm], 300, chance)

    _, second = agent.rank(CONTEXT, n=2, ids=["x", "y"], propensity=True)
    agent.update("y", 1)
    agent.update(agent.rank(CONTEXT, n=1)[0], 0)
    agent.update(agent.choose(CONTEXT), 0)
    log = reloaded(agent).to_log()
    assert log.position.tolist() == [2, 1, 0]
    np.testing.assert_array_equal(log.propensities, [second.propensity, np.nan, np.nan])


def test_a_late_click_corrects_the_zero_within_the_window():
    agent = named(default_reward=0, max_expired=3)
    decisions = agent.choose_batch(CONTEXTS[:5], ids=range(5))
    agent.expire()
    agent = reloaded(agent)
    agent.update(3, 1.0)
    agent.update_batch([agent.choose(CONTEXTS[5], available=["a"]), decisions[2]], [3.0, 2.0])
    for id_, cause in [(3, "has had one"), (1, "latest 3 that did")]:
        with pytest.raises(bb.InputError, match=cause):
            agent.update(id_, 1.0)

    rewards = [0, 0, 2, 1, 0, 3]
    arms = [decision.arm for decision in decisions] + ["a"]
    assert_same_sums(agent, named().fit(CONTEXTS[:6], arms, rewards))
    assert agent.rounds == 6
    assert (
        agent.to_log().rewards.tolist()
        == agent._state.history.recent.arms_and_rewards()[1]
        == rewards
    )


def test_late_clicks_count_beside_all_their_zeros_though_a_prompt_click_came_first():
    agent = bb.Agent(bb.LinTS(), arms=["a", "b"], default_reward=0)
    decisions = agent.choose_batch([{}] * 300, available=["a"])
    agent.expire()
    agent.update(agent.choose(available=["a"]), 1.0)
    agent.update_batch(decisions[::20], [1] * 15)
    assert agent.predict().loc["a", "mean"] == pytest.approx(16 / 301, abs=0.01)


def test_counts_given_as_weights_may_start_with_the_zeros():
    agent = bb.Agent(bb.LinTS(), arms=["a", "b"])
    agent.fit(None, list("aabb"), [0, 1, 0, 1], weights=[9800, 200, 9700, 300])
    np.testing.assert_allclose(agent.predict()["mean"], [0.02, 0.03], atol=0.001)
    assert agent.probabilities()[1] > 0.99


@pytest.mark.filterwarnings("ignore:.* times as large as the other values")
def test_late_rewards_of_a_new_size_get_in():
    agent = bb.Agent(bb.LinTS(), arms=["a", "b"], default_reward=0).fit(None, ["a"], [1.0])
    decisions = agent.choose_batch([{}] * 20, available=["b"])
    agent.expire()
    agent.update_batch(decisions[:10], [150] * 10)
    assert float(agent._player.state.statistics.total) == 1 + 10 * 150


def test_a_workers_log_brings_late_clicks_and_contexts_of_true_and_false(tmp_path):
    agent = bb.Agent(bb.LinTS(), arms=["a", "b"], default_reward=0)
    worker = agent.snapshot(example={"member": True})
    decisions = [worker.choose({"member": member}) for member in (True, False, True)]
    agent.expect(decisions[:2])
    agent.expire()
    worker.to_log(decisions, [1, 0, 1], tmp_path / "log.csv")
    agent.fit(bb.read_log(tmp_path / "log.csv"))
    log = agent.to_log()
    assert (agent.rounds, log.rewards.tolist()) == (3, [1, 0, 1])
    assert log.features()[:, 0].tolist() == [1, 0, 1]


def test_own_decisions_in_a_log_with_ids_count_once_each():
    agent = bb.Agent(bb.LinTS(), arms=["a", "b"])
    for _ in range(3):
        agent.update(agent.choose(id=1), 1.0)
    agent.update(agent.snapshot().choose(), 0.0)
    log = agent.to_log()
    with pytest.warns(UserWarning, match="skipped 4 of the log's 4 rows"):
        agent.fit(log)
    assert bb.Agent(bb.LinTS()).fit(log).rounds == agent.rounds == 4
