"""Workers choose from a snapshot, and one agent learns from them."""

import copy
import json
import os
import pickle
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.live.rounds import picks
from tests.live.helpers import assert_frequency, assert_same_sums, reloaded
from tests.support import random_past

ARMS = ["a", "b", "c"]
PAST = random_past(40, 4, 3)
CONTEXTS = PAST.features[:, 0]
CONTEXT = CONTEXTS[0]
ROW = {"city": "Oslo", "age": 0.5}

FORKS = """
import json, multiprocessing, sys
import bayesbandit as bb

worker = bb.Snapshot.load(sys.argv[1])
row = {"city": "Oslo", "age": 0.5}

def serve(queue):
    decisions = [worker.choose(row, propensity=True) for _ in range(100)]
    queue.put([(decision.arm, decision.id) for decision in decisions])

context = multiprocessing.get_context("fork")
queue = context.Queue()
for _ in range(2):
    context.Process(target=serve, args=(queue,)).start()
served = [queue.get(), queue.get()]
decisions = worker.rank(row, n=2) + worker.choose_batch([row, row])
worker.probabilities(worker.to_log(decisions, [1, 0, 0, 1], sys.argv[2]))
print(json.dumps([served, "jax" in sys.modules]))
"""


def fitted(policy=None):
    agent = bb.Agent(policy or bb.LinTS(scale=3), arms=ARMS)
    return agent.fit(CONTEXTS, (ARMS * 14)[:40], PAST.rewards)


def labelled():
    agent = bb.Agent(bb.LinTS(), arms=ARMS)
    return agent, agent.snapshot(example=ROW)


def sent(decision):
    return pickle.loads(pickle.dumps(decision))


def test_it_chooses_as_the_agent_does_and_its_propensities_are_exact():
    agent = fitted()
    worker = reloaded(agent.snapshot(draws=4000), seed=0)
    chances = worker.probabilities(CONTEXT)
    assert chances.max() < 0.9
    np.testing.assert_allclose(chances, agent.probabilities(CONTEXT, draws=4000), atol=0.05)

    counts = Counter(worker.choose(CONTEXT).arm for _ in range(5000))
    for arm, chance in zip(ARMS, chances, strict=True):
        assert_frequency(counts[arm], 5000, chance)
    for decision in worker.choose_batch([CONTEXT] * 20, propensity=True):
        assert decision.propensity == chances[ARMS.index(decision.arm)]


def test_ties_are_split_exactly():
    worker = reloaded(bb.Agent(bb.LinTS(scale=3)).fit(*PAST).snapshot(draws=7), seed=0)
    twins = PAST.features[0, [0, 0, 0]]
    assert worker.probabilities(twins, available=[0, 2]).tolist() == [0.5, 0, 0.5]
    counts = Counter(worker.choose(twins).arm for _ in range(900))
    for arm in range(3):
        assert_frequency(counts[arm], 900, 1 / 3)


def test_a_ranked_arm_is_at_its_position_as_often_as_its_propensity_says():
    scores = np.array([[3, 1, 1, 0], [np.inf, np.inf, 2, 2], [0, 1, 2, 3 + 1e-15], [3, 3, 3, 3]])
    rng = np.random.default_rng(0)
    rankings = [picks.ranking(scores[rng.integers(4)], 3, rng.random) for _ in range(3000)]
    counts = Counter((place, arm) for ranked in rankings for place, arm in enumerate(ranked))
    for arm in range(4):
        for place, chance in enumerate(picks.ranking_chances(scores, [arm] * 3, floor=0)):
            assert_frequency(counts[place, arm], 3000, chance)
    assert picks.chances(scores).tolist() == [0.4375, 0.1875, 0.0625, 0.3125]

    worker = fitted().snapshot()
    first, second = worker.rank(CONTEXT, n=3, available=["c", "a"], ids=[7, 8, 9], propensity=True)
    assert [(each.id, each.position) for each in (first, second)] == [(7, 1), (8, 2)]
    chances = worker.probabilities(CONTEXT, available=["c", "a"])
    assert first.propensity == second.propensity == pytest.approx(chances[ARMS.index(first.arm)])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_workers_never_import_jax_and_have_their_own_streams(tmp_path):
    agent, worker = labelled()
    paths = [tmp_path / "policy.npz", tmp_path / "log.csv"]
    worker.save(paths[0])
    output = subprocess.check_output([sys.executable, "-c", FORKS, *paths])
    (first, second), has_jax = json.loads(output)
    assert not has_jax
    assert [arm for arm, _ in first] != [arm for arm, _ in second]
    assert len({id_ for _, id_ in first + second}) == 200
    assert agent.fit(bb.read_log(paths[1])).rounds == 4


def test_a_seed_decides_the_choices_of_copies_and_threads_share_a_snapshot():
    def arms(worker):
        return [worker.choose(CONTEXT).arm for _ in range(100)]

    unseeded = fitted().snapshot()
    assert arms(sent(unseeded)) != arms(sent(unseeded))
    seeded = reloaded(unseeded, seed=1)
    assert arms(seeded) == arms(reloaded(unseeded, seed=1))
    assert arms(sent(seeded)) == arms(copy.copy(seeded)) == arms(seeded)
    with ThreadPoolExecutor(4) as threads:
        decisions = list(threads.map(unseeded.choose, list(CONTEXTS) * 10))
    assert len({decision.id for decision in decisions}) == 400


@pytest.mark.parametrize("way", ["update", "update_batch", "expect", "log"])
def test_the_agent_takes_each_decision_once_and_logs_it(way, tmp_path):
    agent = fitted()
    worker = agent.snapshot()
    decisions = [sent(worker.choose(context, propensity=True)) for context in CONTEXTS]
    worker.to_log(decisions, PAST.rewards, tmp_path / "log.csv")
    log = bb.read_log(tmp_path / "log.csv")
    if way == "update":
        for decision, reward in zip(decisions, PAST.rewards, strict=True):
            agent.update(decision, reward)
    elif way == "update_batch":
        agent.update_batch(decisions, PAST.rewards)
    elif way == "expect":
        agent.expect(decisions)
        agent = reloaded(agent)
        agent.update_batch(agent.pending[:20], PAST.rewards[:20])
        agent.fit(log[20:])
    else:
        with pytest.warns(UserWarning, match="skipped 2 of the log's 42 rows"):
            agent.fit(log[[0, 1, *range(40)]])

    agent = reloaded(agent)
    with pytest.raises(bb.InputError, match="taken before"):
        agent.update(decisions[3], 1.0)
    with pytest.warns(UserWarning, match="skipped 40"):
        agent.fit(log)
    assert (agent.rounds, agent.pending, agent.rows_seen(log)) == (80, [], 40)
    arms = [decision.arm for decision in decisions]
    assert_same_sums(agent, fitted().fit(CONTEXTS, arms, PAST.rewards))
    own = agent.to_log()
    assert own.ids.tolist() == [decision.id for decision in decisions]
    np.testing.assert_allclose(own.propensities, [each.propensity for each in decisions])
    chances = worker.probabilities(own)[np.arange(40), own.chosen]
    np.testing.assert_allclose(chances, own.propensities)


@pytest.mark.parametrize("as_log", [False, True])
def test_the_agent_may_have_moved_on_since_the_snapshot(as_log, tmp_path):
    agent, worker = labelled()
    lima = {"age": 2.0, "city": "Lima"}
    np.testing.assert_array_equal(
        worker.probabilities(lima), worker.probabilities(lima | {"city": None})
    )
    decisions = [worker.choose(lima, available=[arm]) for arm in ARMS]

    twin = copy.copy(agent)
    for each in (agent, twin):
        each.fit([ROW | {"city": "Rome"}], ["b"], [1.0])
        each.add_arm("d")
        each.forget_arm("a")
    twin.fit([lima, lima], ["b", "c"], [2.0, 3.0])
    agent.remove_arm("c")
    if as_log:
        worker.to_log(decisions, [1, 2, 3], tmp_path / "log.parquet")
        agent.fit(bb.read_log(tmp_path / "log.parquet"))
    else:
        agent.update_batch(decisions, [1, 2, 3])
    assert_same_sums(agent, twin)
    log = reloaded(agent).to_log()
    assert [log.arms[arm] for arm in log.chosen] == ARMS
    assert log.mask().sum(1).tolist() == [1, 1, 1]


def test_unnamed_arms_bring_new_categories_to_the_agent():
    agent, twin = bb.Agent(bb.LinTS()), bb.Agent(bb.LinTS())
    worker = agent.snapshot(example=[ROW])
    twin.snapshot(example=[ROW])
    rows = pd.DataFrame({"city": ["Lima", "Rome"], "age": [1.0, 2.0]})
    decision = sent(worker.choose(rows, available=[1]))
    twin.update(twin.choose(rows, available=[1]), 1.0)
    rows["age"] = 9.0
    agent.update(decision, 1.0)
    assert_same_sums(agent, twin)


def test_a_task_that_the_snapshot_has_not_seen_starts_from_the_prior():
    agent = bb.Agent(bb.PerTask(bb.UCB()), arms=ARMS).fit(None, ARMS * 9, [0, 1, 0] * 9, task="x")
    worker = reloaded(agent.snapshot())
    assert worker.probabilities(task="x").tolist() == [0, 1, 0]
    np.testing.assert_allclose(worker.probabilities(task="new"), 1 / 3)
    decisions = worker.choose_batch([{}, {}], task=["z", "y"], available=["c"])
    agent.update_batch(decisions[::-1], [1, 0])
    assert agent.to_log().task.tolist() == ["z", "y"]
    assert agent.probabilities(task="z").tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _, worker: worker.choose(CONTEXT * np.nan), "NaN"),
        (lambda _, worker: worker.choose(CONTEXT[:2]), "2 features"),
        (lambda _, worker: worker.choose({"a": 1, "b": 2, "c": 3}), "no labelled features"),
        (lambda _, worker: worker.choose(CONTEXT, available=["x"]), "unknown arm"),
        (lambda _, worker: worker.choose_batch(CONTEXTS[:2], ids=[1, 1]), "twice"),
        (lambda _, worker: worker.to_log([worker.choose(CONTEXT)], [1, 2]), "rewards for 2"),
        (lambda agent, worker: worker.to_log([agent.choose(CONTEXT)], [1]), "of a snapshot"),
        (lambda agent, worker: agent.update(worker.choose(CONTEXT).id, 1), "passed itself"),
        (lambda agent, worker: agent.update_batch([worker.choose(CONTEXT)] * 2, [1, 1]), "twice"),
        (lambda agent, _: agent.snapshot(draws=0), "draws"),
        (lambda _, worker: bb.Agent(bb.LinTS()).update(worker.choose(CONTEXT), 1), "another agent"),
        (lambda _, w: bb.Agent(bb.LinTS(), arms=["x"]).update(w.choose(CONTEXT), 1), "add_arm"),
        (lambda *_: bb.Agent(bb.LinTS(), arms=ARMS).snapshot(), "example="),
    ],
)
def test_bad_input(call, cause):
    agent = fitted()
    with pytest.raises(bb.InputError, match=cause):
        call(agent, agent.snapshot(draws=7))
    assert agent.rounds == 40


def test_cut_foreign_and_newer_files(tmp_path):
    path = tmp_path / "policy.npz"
    fitted().snapshot(draws=7).save(path)
    whole = path.read_bytes()
    with np.load(path) as archive:
        arrays = dict(archive)
    for size in np.linspace(0, len(whole) - 1, 10).astype(int):
        path.write_bytes(whole[:size])
        with pytest.raises(bb.InputError, match="not a whole"):
            bb.Snapshot.load(path)

    header = json.loads(arrays["header"].tobytes()) | {"format_version": 99}
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(bb.InputError, match="version 99"):
        bb.Snapshot.load(path)
    fitted().save(path)
    with pytest.raises(bb.InputError, match="not a bayesbandit snapshot"):
        bb.Snapshot.load(path)
