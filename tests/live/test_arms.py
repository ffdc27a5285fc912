"""Catalogues of items, and arms that are forgotten."""

import pickle

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.live.learner import lessons, offers
from tests.live.helpers import assert_same_sums, reloaded, saved_bytes
from tests.support import random_past

ARMS = ["a", "b", "c"]
PAST = random_past(40, 4, 3)
CONTEXTS = PAST.features[:, 0]
PRICES = pd.DataFrame({"arm": ARMS, "price": [1.0, 2, 3]})
CATALOGUE = np.random.default_rng(0).normal(size=(500, 24))


def test_items_come_as_a_column_an_index_a_file_or_a_log(tmp_path):
    PRICES.to_csv(tmp_path / "items.csv", index=False)
    rows = pd.DataFrame({"arm": ARMS * 10, "reward": PAST.rewards[:30], "age": CONTEXTS[:30, 0]})
    log = bb.read_log(rows, context="age", items=PRICES)
    expected = bb.Agent(bb.LinTS()).fit(log)
    indexed = PRICES.set_index("arm")
    forms = [PRICES, indexed, indexed.to_dict("index"), tmp_path / "items.csv"]
    for items, arms in [*((form, None) for form in forms), (PRICES[["price"]], ARMS)]:
        agent = bb.Agent(bb.LinTS(), items=items, arms=arms).fit(bb.read_log(rows, context="age"))
        assert agent.arms == ARMS
        assert_same_sums(agent, expected)
    with pytest.raises(bb.InputError, match="'sku' looks like the items' names"):
        bb.Agent(bb.LinTS(), items=PRICES.rename(columns={"arm": "sku"}))


@pytest.mark.parametrize("context", [{"age": 2.0}, np.array([2.0])])
def test_an_item_is_learnt_as_it_was_shown(context, tmp_path):
    agent, twin = (bb.Agent(bb.LinTS(), items=PRICES) for _ in range(2))
    worker = reloaded(agent.snapshot(example=context))
    decisions = [each.choose(context, available=["b"]) for each in (agent, worker)]
    agent.remove_arm("b")
    agent.add_arm("b", {"price": 9})
    agent.forget_arm("a")
    agent = reloaded(agent)
    agent.update_batch(decisions, [1, 2])
    assert_same_sums(agent, twin.fit([context] * 2, ["b", "b"], [1, 2]))

    agent.update(worker.choose(context), 1)
    agent.to_log(tmp_path / "log.csv")
    log = bb.read_log(tmp_path / "log.csv")
    assert (log.arms, log.features().shape) == (("b", "c", "a"), (3, 3, 4))


@pytest.mark.parametrize("way", ["array", "items and a context", "items"])
def test_a_repeated_arm_set_is_kept_once(way, monkeypatch):
    for module in (offers, lessons):
        monkeypatch.setattr(module, "SLICE_NUMBERS", 20 * CATALOGUE.size)
    agent = bb.Agent(bb.Greedy(), items=None if way == "array" else CATALOGUE)
    features = {"array": CATALOGUE, "items": {}, "items and a context": {"age": 0.5}}[way]
    decisions = [agent.choose(features) for _ in range(20)] + agent.choose_batch([features] * 20)
    worker = agent.snapshot()
    decisions += [pickle.loads(pickle.dumps(worker.choose(features))) for _ in range(10)]
    assert len(saved_bytes(agent)) < 1.3 * CATALOGUE.nbytes

    agent = reloaded(agent)
    agent.update_batch(decisions, np.arange(50))
    assert len(saved_bytes(agent)) < 2.5 * CATALOGUE.nbytes  # once more for the workers'
    log = agent.to_log()
    assert len(log) == 50
    np.testing.assert_array_equal(log.features([49])[0, :, :24] * (1 + ("and" in way)), CATALOGUE)
    assert way != "array" or log.arm_sets.own.shape[0] <= 2 * len(CATALOGUE)


def test_an_arm_set_that_is_changed_in_place_is_another():
    agent, features = bb.Agent(bb.Greedy()), CATALOGUE.round()
    first = agent.choose(features)
    features[:] = features[:, ::-1].copy()
    agent.update_batch([first, agent.choose(features)], [0, 1])
    np.testing.assert_array_equal(agent.to_log().features(), [CATALOGUE.round(), features])


def test_forgotten_arms_leave_the_others_and_all_decisions_whole():
    names = [*ARMS, *range(13)]
    agent = bb.Agent(bb.LinTS(ridge=1), arms=names[::-1], default_reward=0)
    agent.fit(CONTEXTS[:32], names * 2, PAST.rewards[:32])
    agent.choose(CONTEXTS[0], available=[5], id="late")
    agent.expire()
    pending = [agent.choose(CONTEXTS[1], available=[arm]) for arm in ("b", 7)]
    agent.remove_arm(0)
    agent.forget_arm([0, 1])
    for name in range(2, 13):
        agent.forget_arm(name)
        agent = reloaded(agent) if name == 2 else agent
    assert agent._player.problem.arms == 4
    agent.update_batch(pending, [1, 2])
    agent.add_arm(5)
    agent.update("late", 3)

    twin = bb.Agent(bb.LinTS(ridge=1), arms=[*ARMS[::-1], 5])
    rows = [0, 1, 2, 16, 17, 18]
    twin.fit(CONTEXTS[[*rows, 1]], [*ARMS, *ARMS, "b"], [*PAST.rewards[rows], 1])
    assert agent.arms == twin.arms
    assert_same_sums(agent, twin)
    log = reloaded(agent).to_log()
    assert [log.arms[arm] for arm in log.chosen] == [5, "b", 7]
    assert log.rewards.tolist() == [3, 1, 2]
    assert list(agent.posterior(draws=5).posterior["arm"].values) == list(map(str, twin.arms))
    with pytest.warns(UserWarning, match="skipped 3"):
        assert agent.fit(log).rounds == 34


def test_a_forgotten_name_starts_afresh_and_bad_names_change_nothing():
    names = list(range(16))
    agent = bb.Agent(bb.LinTS(ridge=1), arms=names).fit(CONTEXTS[:16], names, PAST.rewards[:16])
    agent.forget_arm(0)
    agent.forget_arm(1)
    for given, cause in [([2, "x"], "unknown arm"), (1, "unknown arm"), (names[2:], "no arm on")]:
        with pytest.raises(bb.InputError, match=cause):
            agent.forget_arm(given)
    agent.add_arm(1)
    twin = bb.Agent(bb.LinTS(ridge=1), arms=[*names[2:], 1])
    assert_same_sums(agent, twin.fit(CONTEXTS[2:16], names[2:], PAST.rewards[2:16]))


def test_predict_lists_the_items_on_offer():
    agent = bb.Agent(bb.LinTS(), items=PRICES)
    agent.fit([{"age": 1}] * 30, ARMS * 10, [3, 2, 1] * 10 + PAST.rewards[:30] / 100)
    agent.remove_arm("b")
    assert agent.predict({"age": 1})["mean"].round().to_dict() == {"a": 3, "c": 1}
    assert len(agent.predict(pd.DataFrame({"age": [1, 2]}))) == 4
