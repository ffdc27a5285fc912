import functools
import json
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import numpyro
import pytest

import bayesbandit as bb
from tests.support import POLICIES, untuned

ARMS = ["a", "b", "c"]
ROOT = Path(__file__).parents[2]
HANG_IN_A_SAVE = """
import sys
import time
import numpy
import bayesbandit as bb

agent = bb.Agent(bb.Uniform(), arms=["x"])
numpy.save = lambda *_, **__: time.sleep(600)
agent.save(sys.argv[1])
"""


def own_model(history):
    prior = numpyro.distributions.Laplace(0, 1).expand(history.theta_shape).to_event()
    theta = numpyro.sample("theta", prior)
    numpyro.factor("fit", -history.inverse_temperature * history.squared_error(theta))


SHORT_HMC = functools.partial(numpyro.infer.HMC, num_steps=2)
EVERY = {name: untuned(name) for name in POLICIES} | {
    "PerTask": bb.PerTask(bb.LinTS()),
    "model": bb.FGTS(model=own_model, sampler=SHORT_HMC, feel_good=0),
}


def play(agent, first, last):
    """Rewards come a round late, so one decision is always pending."""
    arms = []
    for turn in range(first, last):
        arms.append(agent.choose(task=turn % 2, id=turn).arm)
        if turn:
            noise = np.random.default_rng(turn).normal()
            agent.update(turn - 1, 0.1 * agent._state.ledger.newest(turn - 1).entry.arm + noise)
    return arms


def load(folder, name):
    return bb.Agent.load(folder / f"{name}.bb", model=own_model if name == "model" else None)


def go_on(folder, names):
    print(json.dumps({name: play(load(Path(folder), name), 100, 200) for name in names}))


def test_a_new_process_makes_the_same_next_choices(tmp_path):
    names = ["FGTS", "LSW", "Restart", "model"]
    expected = {}
    for name in names:
        agent = bb.Agent(EVERY[name], arms=ARMS, seed=3)
        play(agent, 0, 100)
        agent.save(tmp_path / f"{name}.bb")
        expected[name] = play(agent, 100, 200)
    script = f"from tests.live.test_saving import go_on; go_on({str(tmp_path)!r}, {names})"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT)
    assert json.loads(output) == expected
    with pytest.raises(bb.InputError, match=r"own_model.*model="):
        bb.Agent.load(tmp_path / "model.bb")
    with pytest.raises(bb.InputError, match="not the model or policy"):
        bb.Agent.load(tmp_path / "model.bb", policy=bb.LinTS())


@pytest.mark.parametrize("name", ["FGTS", "LSW", "Restart", "PerTask"])
def test_a_new_arm_is_found(name):
    agent = bb.Agent(EVERY[name], arms=ARMS)
    agent.fit(None, ARMS * 10, 100 + np.sin(range(30)), task=[0, 1] * 15)
    agent.add_arm("new")
    agent.fit(None, ["new"] * 20, 103 + np.sin(range(20)), task=[0, 1] * 10)
    assert [agent.choose(task=0).arm for _ in range(40)].count("new") > 30


def test_a_file_of_version_1_opens():
    agent = bb.Agent.load(Path(__file__).with_name("agent_v1.bb"))
    assert agent.arms == ARMS
    assert agent.rounds == 60
    assert agent.pending == ["open"]
    assert agent.default_reward == 0
    agent.update("open", 1)
    assert agent.choose({"city": "Rome"}).arm == "c"
    assert list(agent.to_log().context["city"]) == ["Oslo"]


def test_a_file_of_version_2_with_items_opens():
    agent = bb.Agent.load(Path(__file__).with_name("agent_v2.bb"))
    assert (agent.arms, agent.rounds, agent.pending) == ([*ARMS, "d"], 7, ["open"])
    agent.update("open", 2)
    agent.update(agent.choose({"age": 2}, available=["d"]), 4)
    log = agent.to_log()
    assert (log.chosen.tolist(), log.context["age"].tolist()) == ([0, 1, 3], [1, 3, 2])
    assert log.features().shape == (3, 4, 4)


def test_generated_ids_never_repeat_after_loading_an_older_save(tmp_path):
    bb.Agent(bb.Uniform(), arms=ARMS).save(tmp_path / "agent.bb")
    assert len({bb.Agent.load(tmp_path / "agent.bb").choose().id for _ in range(3)}) == 3


def test_cut_foreign_and_newer_files(tmp_path):
    path = tmp_path / "agent.bb"
    bb.Agent(bb.LinTS(), arms=ARMS).fit(None, ARMS, [1, 2, 3]).save(path)
    whole = path.read_bytes()
    header = json.loads(zipfile.ZipFile(path).read("agent.json"))
    for size in np.linspace(0, len(whole) - 1, 30).astype(int):
        path.write_bytes(whole[:size])
        with pytest.raises(bb.InputError, match="not a whole"):
            bb.Agent.load(path)
    for name, text, cause in (
        ("other.txt", "", "not a bayesbandit agent"),
        ("agent.json", json.dumps(header | {"format_version": 99}), "version 99"),
    ):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, text)
        with pytest.raises(bb.InputError, match=cause):
            bb.Agent.load(path)


def test_killed_during_a_save_the_old_file_opens(tmp_path):
    path = tmp_path / "agent.bb"
    bb.Agent(bb.Uniform(), arms=ARMS).save(path)
    with subprocess.Popen([sys.executable, "-c", HANG_IN_A_SAVE, path]) as child:
        while len(list(tmp_path.iterdir())) < 2 and child.poll() is None:
            time.sleep(0.05)
        child.kill()
    assert len(list(tmp_path.iterdir())) == 2
    assert bb.Agent.load(path).arms == ARMS
