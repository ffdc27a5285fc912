"""Each decision counts once, as what it last became, by every way in and across every restart."""

import dataclasses
import datetime
import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.live.learner import keeping
from bayesbandit.live.ledger import ledger
from tests.live.helpers import assert_same_sums, reloaded, saved_bytes

ARMS = ["a", "b"]
DAY = 86_400


def new_agent(**settings):
    return bb.Agent(bb.LinTS(), arms=ARMS, **settings)


def clicked(agent, decisions, rng, rates=(0.02, 0.1)):
    """Report the clicks alone."""
    rate = dict(zip(ARMS, rates, strict=True))
    clicks = [each for each in decisions if rng.random() < rate[each.arm]]
    agent.update_batch(clicks, [1] * len(clicks))


class Shop:
    """Does random things to an agent on a file, and keeps the plain truth of each decision."""

    def __init__(self, folder, seed):
        self.folder, self.rng = folder, np.random.default_rng(seed)
        self.agent = bb.Agent.open(folder / "shop.db", bb.LinTS(), arms=ARMS, default_reward=0)
        self.reader = new_agent()  # learns from the logs alone
        self.decisions, self.contexts, self.outcomes, self.open = [], [], [], set()

    def choose(self):
        context = self.rng.normal(size=2)
        chooser = (
            self.agent.snapshot(draws=2, example=context) if self.rng.random() < 0.2 else self.agent
        )
        is_free = chooser is self.agent and "again" not in self.agent.pending
        decision = chooser.choose(context, id="again" if is_free else None)
        if chooser is not self.agent:
            self.agent.expect(pickle.loads(pickle.dumps(decision)))
        self.open.add(len(self.decisions))
        self.decisions.append(decision)
        self.contexts.append(context)
        self.outcomes.append((0.0, 1.0))

    def update(self):
        place = self._any()
        outcome = float(self.rng.integers(3)), float(self.rng.choice([1, 1, 0, 2.5]))
        if place not in self.open:
            with pytest.raises(bb.InputError, match="awaits a reward"):
                self.agent.update(self.decisions[place], *outcome)
            return
        self.agent.update(self.decisions[place], *outcome)
        self._settle(place, outcome)

    def correct(self):
        place = self._any()
        if self.outcomes[place][0] is not None:
            reward = float(self.rng.choice([0, 0.5, 40]))
            self.agent.correct(self.decisions[place], reward)
            self._settle(place, (reward, self.outcomes[place][1]))

    def retract(self):
        place = self._any()
        self.agent.retract([self.decisions[place]])
        self._settle(place, (None, 0.0))

    def expire(self):
        self.agent.expire()

    def export(self):
        try:
            self.agent.to_log(self.folder / "log.csv", clear=True)
        except bb.InputError:
            return
        for agent in (self.agent, self.reader):
            agent.fit(bb.read_log(self.folder / "log.csv"))

    def crash(self):
        self.agent._keeper.close()
        self.agent = bb.Agent.open(self.folder / "shop.db")

    def truth(self):
        rewards, weights = zip(*self.outcomes, strict=True)
        arms, paid = [each.arm for each in self.decisions], [each or 0 for each in rewards]
        return new_agent().fit(np.array(self.contexts), arms, paid, weights=weights)

    def _any(self):
        return int(self.rng.integers(len(self.decisions)))

    def _settle(self, place, outcome):
        self.open.discard(place)
        self.outcomes[place] = outcome


@pytest.mark.filterwarnings("ignore:skipped", "ignore:.*times as large")
@pytest.mark.parametrize("seed", [0, 14, 15])
def test_whatever_happens_the_policy_and_a_reader_of_its_logs_hold_the_truth(
    seed, tmp_path, monkeypatch
):
    monkeypatch.setattr(keeping, "LESSONS_PER_CHECKPOINT", 25)
    shop = Shop(tmp_path, seed)
    steps = [
        shop.choose,
        shop.update,
        shop.correct,
        shop.retract,
        shop.expire,
        shop.export,
        shop.crash,
    ]
    shop.choose()
    for step in shop.rng.choice(steps, 200, p=[0.45, 0.25, 0.1, 0.06, 0.03, 0.06, 0.05]):
        step()
    shop.expire()
    shop.export()
    shop.crash()
    truth = shop.truth()
    for agent in (shop.agent, reloaded(shop.agent), shop.reader):
        assert_same_sums(agent, truth)
        assert agent.rounds == truth.rounds


@pytest.mark.parametrize("default", [0, None])
def test_a_log_that_is_fitted_after_an_older_save_was_loaded_counts_once(default, tmp_path):
    agent = new_agent(default_reward=default)
    decisions = agent.choose_batch([{}] * 200)
    agent.save(tmp_path / "agent.bb")
    decisions += agent.choose_batch([{}] * 20)
    agent.update_batch(decisions, np.arange(220) % 2)
    agent.to_log(tmp_path / "log.csv")

    loaded = bb.Agent.load(tmp_path / "agent.bb")
    loaded.update(decisions[-1], 1)  # made after the save
    with pytest.warns(UserWarning, match="skipped 1 of"):
        loaded.fit(bb.read_log(tmp_path / "log.csv"))
    assert (loaded.expire(), loaded.rounds) == (0, 220)
    assert_same_sums(loaded, agent)
    with pytest.raises(bb.InputError, match="another agent made it"):
        new_agent().update(decisions[0], 1)


def test_a_log_corrects_rewards_and_an_old_one_does_not_undo_that(tmp_path):
    agent = new_agent()
    agent.update_batch(agent.choose_batch([{}] * 30, ids=range(30)), [1] * 30)
    first = agent.to_log(tmp_path / "first.csv", clear=True)
    refunds = pd.read_csv(tmp_path / "first.csv")[["id", "arm"]][:5].assign(reward=0.25)
    agent.fit(bb.read_log(refunds, id="id"))
    with pytest.warns(UserWarning, match="skipped 30"):
        agent.fit(first)
    assert agent.to_log(tmp_path / "second.csv").rewards.tolist() == [0.25] * 5
    assert agent.rounds == 30

    parts = [pd.read_csv(tmp_path / name) for name in ("first.csv", "second.csv")]
    pd.concat(parts).to_csv(tmp_path / "joined.csv", index=False)
    assert_same_sums(agent, new_agent().fit(bb.read_log(tmp_path / "joined.csv")))
    others = refunds.assign(arm=refunds.arm.map({"a": "b", "b": "a"}))
    with pytest.raises(bb.InputError, match="an id of its own"):
        agent.fit(bb.read_log(others, id="id"))


@pytest.mark.filterwarnings("ignore:.*times as large")
@pytest.mark.parametrize("is_warm", [False, True])
def test_a_wrong_figure_leaves_no_trace_in_the_answers(is_warm):
    rewards = np.arange(300) % 7 == 0
    clean, wrong = new_agent(), new_agent()
    for agent, first in (clean, 1), (wrong, 1e12):
        if is_warm:
            agent.fit(None, ARMS * 50, rewards[:100])
        agent.add_arm("c")
        decisions = agent.choose_batch([{"new": 1}] * 300, ids=range(300))
        agent.update_batch(decisions, [first, *rewards[1:]])
    too_late = reloaded(wrong).fit(None, ["a"], [1])
    with pytest.raises(bb.InputError, match="too large"):
        too_late.correct(0, 1)
    wrong = reloaded(wrong)
    wrong.correct(0, 1)
    pd.testing.assert_frame_equal(wrong.predict({"new": 1}), clean.predict({"new": 1}))


def test_a_log_without_ids_counts_once_if_it_has_times():
    frame = pd.DataFrame({"arm": ARMS * 5, "reward": 1, "time": range(10)})
    agent = new_agent().fit(bb.read_log(frame)).fit(bb.read_log(frame.assign(time=range(10, 20))))
    with pytest.warns(UserWarning, match="fitted before"):
        assert agent.fit(bb.read_log(frame)).rounds == 20


def test_a_correction_by_id_is_for_the_latest_decision_and_keeps_its_weight():
    agent = new_agent()
    for weight in (1, 5):
        agent.update(agent.choose({"x": 1}, id="visitor", available=["a"]), 10, weight)
    refund = pd.DataFrame({"id": ["visitor"], "arm": "a", "reward": 2})
    log = agent.fit(bb.read_log(refund, id="id")).to_log()
    assert (log.rewards.tolist(), log.weights.tolist()) == ([10, 2], [1, 5])
    with pytest.raises(bb.InputError, match="lacks 'x'"):
        agent.fit(bb.read_log(refund.assign(id="mistyped"), id="id"))


def test_a_policy_that_cannot_correct_learns_its_rounds_anew_if_it_has_them_all():
    agent = bb.Agent(bb.DSOFUL(), arms=ARMS)
    decisions = agent.choose_batch([{}] * 4)
    agent.update_batch(decisions, [1] * 4)
    agent.correct(decisions[0], 0.5)
    assert float(agent._player.state.fit.statistics.total) % 1 == 0.5
    agent.fit(None, ["a"], [1])
    with pytest.raises(bb.InputError, match="cannot correct"):
        agent.correct(decisions[0], 1)


def test_silence_counts_as_the_default_in_play_in_answers_and_in_the_log():
    agent, rng = new_agent(default_reward=0), np.random.default_rng(0)
    for _ in range(30):
        decisions = agent.choose_batch([{}] * 100)
        clicked(agent, decisions, rng)
    assert np.mean([each.arm == "b" for each in decisions]) > 0.8
    answers = agent.predict(level=0.999)
    assert (answers.low < [0.02, 0.1]).all()
    assert (answers.high > [0.02, 0.1]).all()
    assert agent.rounds + len(agent.pending) == 3000
    assert agent.to_log().rewards.mean() == pytest.approx(agent.rounds / 3000, rel=0.02)


def test_without_a_default_successes_alone_give_no_answer():
    agent = new_agent()
    decisions = agent.choose_batch([{}] * 500)
    clicked(agent, decisions[20:], np.random.default_rng(0))
    for ask in (agent.predict, agent.explain):
        with pytest.raises(bb.InputError, match="every reward so far is a success"):
            ask()
    agent.update_batch(agent.pending, [0] * len(agent.pending))
    assert agent.predict()["mean"].max() < 0.2


def test_a_policy_that_follows_time_meets_decisions_in_their_order_however_rewards_come():
    policy = bb.DiscountedLinUCB(discount=0.9, ridge=1.0)
    late, prompt = (bb.Agent(policy, arms=ARMS, default_reward=0) for _ in range(2))
    decisions = late.choose_batch([{}] * 12)
    for place in (7, 2, 11):
        late.update(decisions[place], 1)
    prompt.fit(None, [each.arm for each in decisions], np.isin(range(12), [2, 7, 11]))
    assert late.rounds == 3
    late.probabilities()
    assert_same_sums(late, prompt)


def test_it_does_not_take_the_newest_rounds_for_failures_while_rewards_are_on_their_way():
    policy = bb.DiscountedLinUCB(discount=0.9, ridge=1.0)
    agent, decisions = bb.Agent(policy, arms=ARMS, default_reward=0), []
    for turn in range(120):
        decisions.append(agent.choose(available=["a"]))
        if turn >= 20 and turn % 2:
            agent.update(decisions[turn - 20], 1)
    assert agent.rounds == 50
    assert agent.predict().loc["a", "mean"] == pytest.approx(0.5, abs=0.1)


def test_no_decision_is_lost_to_a_count(monkeypatch):
    agent = new_agent(default_reward=0)
    first = agent.choose(id="first", time=0)
    agent.choose_batch([{}] * 10_500, time=DAY)
    assert len(agent.pending) == agent.expire() == 10_501
    agent.update(first.id, 1, time=4 * DAY)
    assert agent.to_log().rewards.tolist() == [1] + [0] * 10_500

    monkeypatch.setattr(ledger, "MOST_DECISIONS", 10_501)
    with pytest.raises(bb.InputError, match="at most 10,501 decisions"):
        agent.choose()


def test_max_log_lets_go_of_rounds_and_keeps_their_ids():
    agent = new_agent(max_log=3)
    decisions = agent.choose_batch(np.random.default_rng(0).normal(size=(10, 2)))
    agent.update_batch(decisions, range(10))
    agent = reloaded(agent)
    assert agent._state.ledger.count("features IS NOT NULL") == 3
    with pytest.warns(UserWarning, match="lacks the 7 oldest"):
        assert agent.to_log().rewards.tolist() == [7, 8, 9]
    with pytest.raises(bb.InputError, match="has had one"):
        agent.update(decisions[0], 1)
    with pytest.raises(bb.InputError, match="max_log"):
        agent.correct(decisions[0], 1)


def test_times_come_in_any_form_and_order_the_log():
    noon = datetime.datetime(2024, 5, 17, 12)
    seconds = noon.replace(tzinfo=datetime.UTC).timestamp()
    forms = [noon, pd.Timestamp("2024-05-17 14:00+02:00"), np.datetime64(noon), str(noon), seconds]
    agent = new_agent(default_reward=0)
    agent.choose_batch([{}] * 5, time=forms)
    agent.rank(n=2, time=seconds - DAY)
    agent.expect(agent.snapshot().choose(time=seconds + DAY))
    assert agent.expire(older_than=datetime.timedelta(hours=1), time=noon) == 2
    assert agent.expire(older_than=3600) == 6
    assert (agent.to_log().time - seconds).tolist() == [-DAY] * 2 + [0] * 5 + [DAY]
    for bad in ("noon", np.nan, pd.NaT, True, [1], 1000 * seconds):
        with pytest.raises(bb.InputError, match="time"):
            agent.choose(time=bad)
    assert agent.pending == []


@pytest.mark.parametrize(
    "id_", ["'); DROP TABLE decisions; --", "7", 7, 10**30, "\ud800", "a\0b", ""]
)
def test_an_id_stays_what_it_is(id_):
    agent = new_agent()
    decision = agent.choose({"note": str(id_)} if isinstance(id_, int) else None, id=id_)
    json.dumps(dataclasses.asdict(decision))
    agent = pickle.loads(pickle.dumps(agent))
    assert agent.pending == [id_]
    with warnings.catch_warnings(action="error"):
        agent.update(id_, 1)
    assert saved_bytes(agent)
    assert (agent.rounds, agent.pending) == (1, [])
