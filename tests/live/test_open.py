"""An agent that lives in a file."""

import errno
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.live.learner import keeping, lessons
from tests.live.helpers import assert_same_sums

ARMS = ["a", "b"]
CONTEXT = np.array([0.5, -1.0])

LEARNER = """
import itertools, sys
import numpy as np
import bayesbandit as bb
from bayesbandit.live.learner import keeping

keeping.LESSONS_PER_CHECKPOINT = 40
agent = bb.Agent.open(sys.argv[1], bb.LinTS(), arms=["a", "b"])
for number in itertools.count():
    agent.update(agent.choose(np.array([number % 3, -1.0]), id=number), number % 2)
    print(number, flush=True)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shop.db"


def opened(path, **arguments):
    return bb.Agent.open(path, bb.LinTS(), arms=ARMS, **arguments)


def play(agent, rounds):
    arms = []
    for number in range(rounds):
        decision = agent.choose(CONTEXT * (number % 3))
        agent.update(decision, number % 2)
        arms.append(decision.arm)
    return arms


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs kill -9")
def test_after_kill_9_every_call_that_had_returned_is_there_once(path):
    with subprocess.Popen([sys.executable, "-c", LEARNER, path], stdout=subprocess.PIPE) as learner:
        while int(learner.stdout.readline()) < 300:
            pass
        with pytest.raises(bb.InputError, match="only one learner"):
            bb.Agent.open(path)
        time.sleep(0.01)
        learner.kill()
        returned = 301 + len(learner.stdout.read().split())

    with bb.Agent.open(path) as agent:
        log = agent.to_log()
        assert log.ids.tolist() == list(range(agent.rounds))
        assert agent.rounds - returned in (0, 1)
        assert agent.pending in ([], [agent.rounds])
        assert_same_sums(agent, bb.Agent(bb.LinTS(), arms=ARMS).fit(log))


def test_a_closed_agent_goes_on_with_the_choices_that_it_would_have_made(path):
    twin = bb.Agent(bb.LinTS(), arms=ARMS, floor=0.1)
    with opened(path, floor=0.1) as agent:
        assert play(agent, 30) == play(twin, 30)
        with pytest.raises(bb.InputError, match="only one learner"):
            bb.Agent.open(path)
    with pytest.raises(bb.InputError, match="closed"):
        agent.choose(CONTEXT)
    with bb.Agent.open(path) as agent:
        assert play(agent, 30) == play(twin, 30)


def test_every_kind_of_call_survives_a_crash(path):
    calls = [
        lambda agent: agent.choose({"city": "Oslo"}, id="first", available=["a"]),
        lambda agent: agent.fit([{"city": "Rome"}], ["b"], [2.0]),
        lambda agent: agent.add_arm("c"),
        lambda agent: agent.choose({"city": "Lima", "age": 3}, id="second", available=["c"]),
        lambda agent: agent.update_batch(["first", "second"], [1, 3]),
        lambda agent: agent.remove_arm("a"),
        lambda agent: agent.correct("second", 4),
        lambda agent: agent.to_log(clear=True),
        lambda agent: agent.retract("first"),
    ]
    twin = bb.Agent(bb.LinTS(), arms=ARMS)
    for call in calls:
        agent = opened(path)
        call(agent), call(twin)
        agent._keeper.close()
    with opened(path) as agent:
        assert_same_sums(agent, twin)
        assert (agent.arms, agent.rounds, agent.to_log().weights.tolist()) == (["b", "c"], 2, [0])


def test_opening_replays_only_the_lessons_since_the_checkpoint(path, monkeypatch):
    monkeypatch.setattr(keeping, "LESSONS_PER_CHECKPOINT", 50)
    agent = opened(path)
    play(agent, 200)
    agent._keeper.close()
    replayed, learn = [], lessons.learn
    monkeypatch.setattr(
        lessons, "learn", lambda *given: (replayed.extend(given[-1]), learn(*given))
    )
    with bb.Agent.open(path) as agent:
        assert agent.rounds == 200
    assert 0 < len(replayed) < 50


def test_a_full_disk_raises_and_changes_nothing(path):
    contexts = np.random.default_rng(0).normal(size=(2000, 2))
    with opened(path) as agent:
        play(agent, 20)
        waiting = agent.choose_batch(contexts)
        before = agent.predict(CONTEXT)
        database = agent._state.ledger.database
        database.execute("PRAGMA max_page_count = 1")  # which SQLite raises to its present size
        for call in [
            lambda: agent.choose_batch(contexts),
            lambda: agent.update_batch(waiting, [1] * 2000),
            lambda: agent.fit(
                bb.read_log(pd.DataFrame(contexts).assign(arm="a", reward=1), context=[0, 1])
            ),
        ]:
            with pytest.raises(OSError, match="disk is full") as raised:
                call()
            assert raised.value.errno == errno.ENOSPC
            assert (agent.rounds, len(agent.pending)) == (20, 2000)
        pd.testing.assert_frame_equal(agent.predict(CONTEXT), before)
        database.execute("PRAGMA max_page_count = 1000000")
        agent.update_batch(waiting, [1] * 2000)
        assert agent.rounds == 2020


def test_arguments_may_be_repeated_and_settings_changed_but_not_what_was_learnt_under(path):
    with opened(path, default_reward=0) as agent:
        agent.add_arm("c")
    with opened(path, floor=0.05) as agent:
        assert (agent.arms, agent.default_reward) == ([*ARMS, "c"], 0)
    for arguments, cause in [
        ({"policy": bb.LinUCB()}, "another policy"),
        ({"arms": ["x", "y"]}, "other arms"),
        ({"default_reward": 1}, "cannot be changed"),
        ({"floor": 0.5}, "more than 1"),
        ({"flor": 0.1}, "floor"),
    ]:
        with pytest.raises(bb.InputError, match=cause):
            bb.Agent.open(path, **arguments)
    with bb.Agent.open(path) as agent:
        assert agent.floor == 0.05
        with pytest.raises(bb.InputError, match="lives in"):
            agent.save(path)


def test_items_may_come_in_another_order_but_not_with_other_features(path):
    items = pd.DataFrame({"arm": ["a", "b", "c"], "price": [2.0, 3.0, 4.5]})
    for same in (items, items[::-1]):
        bb.Agent.open(path, bb.LinTS(), items=same).close()
    with pytest.raises(bb.InputError, match="other items"):
        bb.Agent.open(path, items=items.assign(price=2 * items.price))


def test_a_saved_agent_moves_into_a_file(path):
    saved = bb.Agent(bb.LinTS(), arms=ARMS)
    play(saved, 20)
    waiting = saved.choose(CONTEXT)
    bb.Agent.open(path, saved).close()
    with pytest.raises(bb.InputError, match="holds an agent already"):
        bb.Agent.open(path, saved)
    with pytest.raises(bb.InputError, match=r"Agent\.open"):
        bb.Agent.load(path)
    with bb.Agent.open(path) as agent:
        for each in (agent, saved):
            each.update(waiting, 1)
        assert_same_sums(agent, saved)


def test_other_files_are_refused_and_left_as_they_are(path, tmp_path):
    with pytest.raises(bb.InputError, match="pass a policy"):
        bb.Agent.open(path)
    bb.Agent(bb.LinTS()).save(tmp_path / "saved")
    with closing(sqlite3.connect(tmp_path / "foreign")) as database:
        database.execute("CREATE TABLE orders (price)")
    opened(path).close()
    (tmp_path / "cut").write_bytes(path.read_bytes()[:9000])
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    causes = {"saved": "Agent.load", "foreign": "not a bayesbandit", "cut": "not a whole"}
    for name, cause in (causes | {path.name: "version 99"}).items():
        content = (tmp_path / name).read_bytes()
        with pytest.raises(bb.InputError, match=cause):
            opened(tmp_path / name)
        assert (tmp_path / name).read_bytes() == content
