"""An agent's file outlives the code: it holds what was learnt, and every argument."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.storage import agent_file
from tests.support import random_past

ROOT = Path(__file__).parents[2]
PAST = random_past(150, 4, 3)

POLICIES = {
    "gaussian": bb.FGTS(),
    "lsw": bb.LSW(),
    "window": bb.SlidingWindowLinUCB(),
}

# Private constants that decide the sizes of paddings and caches, at other values.
OTHER_CONSTANTS = """
from bayesbandit.linear import ridge
from bayesbandit.live.engine import packing
from bayesbandit.live.engine import capacity
from bayesbandit.policies import lsw
from bayesbandit.posterior import slots
from bayesbandit.samplers import planes

slots._SEGMENT_NUMBERS, slots._MOST_SEGMENTS = 64, 3
capacity._FIRST_ROUNDS, packing._SMALL, lsw._PAGE, ridge.REBUILD_GROWTH = 64, 8, 5, 2.0
planes.LATEST_MODES, planes.EARLIER_MODES = 2, 1
"""


def chances(agent):
    """On arms so alike that only an agent which knows θ well tells them apart as before."""
    offer = np.array([[1.0, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]]) * 0.1
    return agent.probabilities(offer, draws=2000)


def header_of(agent, tmp_path):
    agent.save(tmp_path / "agent.bb")
    return agent_file.read(tmp_path / "agent.bb").header


def report(folder):
    """Run in a process with other constants: save each agent again, and print its chances."""
    found = {}
    for name in POLICIES:
        agent = bb.Agent.load(Path(folder, f"{name}.bb"))
        agent.save(Path(folder, f"{name}-again.bb"))
        found[name] = chances(agent).tolist()
    print(json.dumps(found))


def test_other_paddings_and_caches_need_no_new_format(tmp_path):
    agents = {name: bb.Agent(policy).fit(*PAST) for name, policy in POLICIES.items()}
    agents["gaussian"].choose(PAST.features[0])
    for name, agent in agents.items():
        agent.save(tmp_path / f"{name}.bb")
    script = (
        f"{OTHER_CONSTANTS}\n"
        f"from tests.storage.test_agent_file import report; report({str(tmp_path)!r})"
    )
    found = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT))

    for name, agent in agents.items():
        np.testing.assert_allclose(found[name], chances(agent), atol=0.06, err_msg=name)
        before = agent_file.read(tmp_path / f"{name}.bb").arrays
        after = agent_file.read(tmp_path / f"{name}-again.bb").arrays
        for field in before:
            if field.startswith("state"):
                np.testing.assert_array_equal(after[field], before[field], err_msg=field)


def test_a_file_may_hold_any_number_of_chains_and_a_cache_of_another_shape(tmp_path):
    agent = bb.Agent(bb.FGTS()).fit(*PAST)
    agent.choose(PAST.features[0])
    agent.save(tmp_path / "one.bb")
    header, arrays, _ = agent_file.read(tmp_path / "one.bb", tmp_path / "ledger")
    chains = [name for name in arrays if name.startswith("state.chains")]
    assert chains

    many = arrays | {name: np.repeat(arrays[name], 8, axis=0) for name in chains}
    agent_file.write(tmp_path / "many.bb", agent_file.Contents(header, many), tmp_path / "ledger")
    other_cache = many | {"cache1.belief.fit.root": np.full(5, np.nan)}
    agent_file.write(
        tmp_path / "cache.bb", agent_file.Contents(header, other_cache), tmp_path / "ledger"
    )

    np.testing.assert_array_equal(chances(bb.Agent.load(tmp_path / "many.bb")), chances(agent))
    rebuilt = bb.Agent.load(tmp_path / "cache.bb")
    np.testing.assert_allclose(chances(rebuilt), chances(agent), atol=0.06)


def test_padding_stays_out_of_the_file(tmp_path):
    bb.Agent(bb.FGTS()).fit(*PAST).save(tmp_path / "agent.bb")
    arrays = agent_file.read(tmp_path / "agent.bb").arrays
    assert arrays["state.belief.sets.features"].shape == PAST.features.shape
    assert max(values.size for values in arrays.values()) == PAST.features.size


@pytest.mark.parametrize("rounds", [30, 150])
@pytest.mark.parametrize("window", [20, 50, 80])
def test_a_window_of_another_length_keeps_the_latest_rounds(rounds, window, tmp_path):
    def fitted(window, rows):
        policy = bb.SlidingWindowLinUCB(window=window, radius=1, ridge=1)
        return bb.Agent(policy).fit(*(part[rows] for part in PAST))

    fitted(50, slice(rounds)).save(tmp_path / "agent.bb")
    expected = fitted(window, slice(max(rounds - 50, 0), rounds))
    loaded = bb.Agent.load(tmp_path / "agent.bb", policy=expected.policy)
    for agent in (loaded, expected):
        agent.fit(*random_past(15, 4, 3, seed=1))
    sums = [agent._player.state.statistics for agent in (loaded, expected)]
    np.testing.assert_allclose(sums[0].gram, sums[1].gram, atol=1e-9)
    assert np.asarray(sums[0].rounds) == np.asarray(sums[1].rounds)


def test_rows_that_do_not_fit_are_refused(tmp_path):
    bb.Agent(bb.Restart(bb.LSW(), every=1000)).fit(*PAST).save(tmp_path / "agent.bb")
    with pytest.raises(bb.InputError, match=r"\(150, 3\) values where \(32, 3\) fit"):
        bb.Agent.load(tmp_path / "agent.bb", policy=bb.Restart(bb.LSW(), every=20))


class Counter(eqx.Module):
    total: jax.Array
    last: jax.Array

    cache_fields = ("last",)


class Rounds(NamedTuple):
    count: jax.Array

    def saved(self):
        return {"count": int(self.count)}

    def restored(self, saved):
        return Rounds(int(saved["count"]))


class Counting:
    follows_time = True

    def init(self, problem, key):
        return Counter(jnp.zeros(()), jnp.zeros(())), Rounds(jnp.zeros((), int))

    def choose(self, state, offer, key):
        return state, offer.features[:, 0], {}

    def update(self, state, offer, arm, reward):
        counter, rounds = state
        return (Counter(counter.total + reward, reward), Rounds(rounds.count + 1)), {}


def test_a_users_state_may_have_a_cache_and_a_saved_form(tmp_path):
    bb.Agent(Counting()).fit(*PAST).save(tmp_path / "agent.bb")
    arrays = agent_file.read(tmp_path / "agent.bb").arrays
    names = {name for name in arrays if name.startswith(("state", "cache"))}
    assert names == {"state[0].total", "state[1]['count']", "cache1[0].last"}
    state = bb.Agent.load(tmp_path / "agent.bb", policy=Counting())._player.state
    expected = [PAST.rewards.sum(), PAST.rewards[-1], len(PAST.rewards)]
    np.testing.assert_allclose(jax.device_get(jax.tree.leaves(state)), expected)


def test_every_argument_is_written_with_its_default(tmp_path):
    header = header_of(bb.Agent(bb.FGTS()), tmp_path)
    assert header["policy"]["arguments"] == {
        "prior": {"class": "priors.Auto", "arguments": {"mean": 0.0, "scale": None}},
        "model": None,
        "sampler": {
            "class": "samplers.Auto",
            "arguments": {"steps": 1, "spaced": True, "chains": None},
        },
        "inverse_temperature": None,
        "feel_good": None,
        "clip": "auto",
        "smooth": None,
        "horizon": None,
        "memory": "auto",
        "smooth_clip": None,
    }
    assert set(header["settings"]) == {
        "floor",
        "max_expired",
        "max_pending",
        "default_reward",
        "max_log",
        "seed",
    }


@pytest.mark.parametrize("share", [0.2, np.float32(0.25)])
def test_a_recipe_with_settings_loads_without_its_model(share, tmp_path):
    model = partial(bb.recipes.sparse, share=share)
    bb.Agent(bb.Restart(bb.FGTS(model=model), every=9)).save(tmp_path / "agent.bb")
    loaded = bb.Agent.load(tmp_path / "agent.bb").policy.policy.model
    assert (loaded.func, loaded.keywords) == (bb.recipes.sparse, {"share": share})
    assert bb.Agent.load(tmp_path / "agent.bb", model=model).policy.policy.model is model
    with pytest.raises(bb.InputError, match="model= has no use here"):
        bb.Agent.load(tmp_path / "agent.bb", model=bb.recipes.robust)


def test_a_recipes_defaults_are_written_too(tmp_path):
    header = header_of(bb.Agent(bb.FGTS(model=bb.recipes.sparse)), tmp_path)
    assert header["policy"]["arguments"]["model"] == {
        "recipe": "sparse",
        "settings": {"share": 0.1},
    }
    assert bb.Agent.load(tmp_path / "agent.bb").policy.model is bb.recipes.sparse
