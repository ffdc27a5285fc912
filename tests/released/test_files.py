"""Every file that a release wrote opens whole and goes on. `make.py` writes a release's folder.

A later release may make other random draws. So what a random policy has learnt is compared within
Monte Carlo error, and only deterministic policies must make the recorded choices.
"""

import json
import re
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.live.learner import silence
from bayesbandit.storage import agent_file
from tests.released import cases, records

RECORDS = {
    path.parent: json.loads(path.read_text())
    for path in sorted(Path(__file__).parent.glob("*/record.json"))
}
MANUAL = (Path(__file__).parents[2] / "docs/reference/formats.md").read_text(encoding="utf-8")
DESCRIBED = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", MANUAL))))
ERRORS = 6  # the standard errors allowed; there are thousands of comparisons, with estimated errors


# Among the agents that compile for long, these hold one of each state that a migration changes.
MIGRATED = "switching", "nonlinear", "clicks", "revenue", "own-regression"
REFITTED = "logistic", "clicks", "revenue"  # whose sums are those of an approximation


def is_played(name):
    return name in MIGRATED or not cases.AGENTS[name].slow


WITH_IDS = "ids", "fingerprints"


def every(kind, where=None):
    """Each release's files of a kind, or those whose names pass a test."""
    found = [
        pytest.param(folder / kind, name, recorded, id=f"{folder.name}-{name}")
        for folder, record in RECORDS.items()
        for name, recorded in record.get(kind, {}).items()
        if where is None or where(name)
    ]
    return pytest.mark.parametrize(("folder", "name", "recorded"), found)


def assert_holds(found, recorded, place=""):
    """All that was recorded is found. A later release may have added keys."""
    if isinstance(recorded, dict):
        assert isinstance(found, dict), place
        for key, value in recorded.items():
            assert key in found, f"{place}/{key} is gone"
            assert_holds(found[key], value, f"{place}/{key}")
    elif isinstance(recorded, list):
        assert isinstance(found, list), place
        assert len(found) == len(recorded), place
        for index, value in enumerate(recorded):
            assert_holds(found[index], value, f"{place}/{index}")
    elif place.endswith("/memory") and recorded == 4096:  # the default, which is now called "auto"
        assert found == "auto", place
    elif place == "/settings/max_pending" and recorded == 10_000:  # the default, which is lifted
        assert found is None, place
    elif isinstance(recorded, float):
        assert found == pytest.approx(recorded, rel=1e-9, abs=1e-9), place
    else:
        assert found == recorded, place


def probabilities_distance(found, recorded):
    """The largest difference, in standard errors.

    Draws that mix worse than the recorded ones widen the error, but only so far. A few draws are
    added to each side of a chance, so that one near 0 or 1 has an error too.
    """
    old, new = np.array(recorded["mean"]), np.array(found["mean"])
    assert new.shape == old.shape
    worth = 1 / (1 / recorded["draws"] + 1 / max(found["draws"], recorded["draws"] / 4))
    chance = ((old + new) / 2 * worth + 1) / (worth + 2)
    return (np.abs(new - old) / np.sqrt(chance * (1 - chance) / worth)).max()


def moments_distance(found, recorded):
    """The same for the means and standard deviations of θ."""
    distances = []
    for name in ("mean", "sd"):
        old, new = np.array(recorded[name]), np.array(found[name])
        assert new.shape == old.shape
        old_error = np.array(recorded[f"{name}_error"])
        new_error = np.minimum(found[f"{name}_error"], 2 * old_error)
        distances.append(np.abs(new - old) / (np.hypot(old_error, new_error) + 1e-6))
    return np.max(distances)


def without_spare_places(recorded, theta):
    """The releases also drew the places that no feature had yet, which lay before the intercept."""
    dim, vectors = theta.shape[-1], np.prod(theta.shape[2:-1], dtype=int)
    places = [*range(dim - 1), -1]
    return {
        name: np.reshape(values, (vectors, -1))[:, places].ravel()
        for name, values in recorded.items()
    }


def opener(folder, name):
    return partial(bb.Agent.load, folder / f"{name}.bb", **cases.AGENTS[name].load)


class RecordedRule(bb.priors.Gaussian):
    """β = 8/σ̂² and λ = σ̂/√t, under which dd5b5e0 recorded its chances and moments."""

    def temperatures(self, learnt):
        return learnt.loss.temperatures(learnt.readout.variance, learnt.fits[0].statistics.rounds)


def recorded_rule(policy):
    """The options that load an agent with that rule in place of today's."""

    def is_default(part):
        return isinstance(part, bb.priors.Gaussian) and part.scale is None

    def swapped(part):
        return RecordedRule() if is_default(part) else part

    if getattr(policy, "model", None) is bb.recipes.logistic:
        recorded = {"model": partial(bb.recipes.logistic, scale=3.0), "clip": 1.0}
        return {"policy": bb.FGTS(**policy.all_arguments() | recorded)}
    if not any(map(is_default, jax.tree.leaves(policy, is_default))):
        return {}
    return {"policy": jax.tree.map(swapped, policy, is_leaf=is_default)}


def test_every_case_has_a_file():
    for kind, table in {
        "agents": cases.AGENTS,
        "snapshots": cases.SNAPSHOTS,
        "logs": cases.LOGS,
        "results": cases.RESULTS,
    }.items():
        assert {name for record in RECORDS.values() for name in record.get(kind, {})} == set(table)


@every("agents")
def test_an_agent_opens_whole_and_the_manual_describes_its_fields(folder, name, recorded, tmp_path):
    opened = recorded["opened"]
    if "log" in opened and not opened["log"].get(
        "ids"
    ):  # it has ids now, and fingerprints of those
        kept = {key: value for key, value in opened["log"].items() if key not in WITH_IDS}
        opened = opened | {"log": kept}
    assert_holds(records.of_agent(opener(folder, name)), opened)
    if "policy" in cases.AGENTS[name].load:
        return
    opener(folder, name)().save(tmp_path / "agent.bb")
    header, arrays, _ = agent_file.read(tmp_path / "agent.bb")
    fields = set(header)
    for part in ("settings", "layout", "room"):
        fields |= set(header[part] or ())
    learnt = [name for name in arrays if not name.startswith("cache")]
    fields |= set(re.findall(r"[a-z_]+", " ".join(learnt)))
    assert fields <= DESCRIBED


def moments_of(arrays):
    """Each array of a state as its sum and its sum of squares, which padding does not change."""
    return {
        name: np.array([values.sum(dtype=float), np.square(values, dtype=float).sum()])
        for name, values in arrays.items()
        if name.startswith("state") and values.dtype.kind == "f"
    }


@every("agents", where=lambda name: name not in REFITTED)
def test_every_array_that_was_learnt_is_still_there_after_loading(folder, name, recorded, tmp_path):
    opener(folder, name)().save(tmp_path / "agent.bb")
    now = np.array([[0, 0], *moments_of(agent_file.read(tmp_path / "agent.bb").arrays).values()])
    for field, old in moments_of(agent_file.read(folder / f"{name}.bb").arrays).items():
        if ".chains" not in field:  # their number may differ
            assert np.isclose(now, old, equal_nan=True).all(1).any(), field


@every("agents", where=is_played)
def test_an_agent_has_the_recorded_posterior(folder, name, recorded, monkeypatch):
    monkeypatch.setattr(silence, "presume", lambda _: None)  # pending decisions did not count then
    case, load = cases.AGENTS[name], opener(folder, name)
    if folder.parent.name == "dd5b5e0":
        load = partial(load, **recorded_rule(load().policy))
    found = records.probabilities(case, load())
    if name == "revenue":  # the rule for the noise of the amounts has changed since
        np.testing.assert_allclose(found["mean"], recorded["probabilities"]["mean"], atol=0.25)
    else:
        assert probabilities_distance(found, recorded["probabilities"]) < ERRORS
    if case.posterior:
        draws = load().posterior()
        moments = without_spare_places(recorded["posterior"], draws["posterior"]["theta"])
        assert moments_distance(records.moments(draws), moments) < ERRORS


@every("agents", where=is_played)
def test_an_agent_goes_on(folder, name, recorded, tmp_path):
    case, load, opened = cases.AGENTS[name], opener(folder, name), recorded["opened"]
    agent = load()
    choices = case.go_on(agent)
    if case.deterministic:
        assert choices == recorded["choices"]
        assert records.rankings(case, load()) == recorded["rankings"]
    assert agent.pending == []
    assert agent.rounds == opened["rounds"] + len(opened["pending"]) + cases.NEXT_CHOICES

    case.choose(agent, 3000, id="again", propensity=False)
    agent.save(tmp_path / f"{name}.bb")
    again = opener(tmp_path, name)()
    assert (again.arms, again.rounds, again.pending) == (agent.arms, agent.rounds, ["again"])
    assert case.go_on(again, 8) == case.go_on(agent, 8)


def is_quick_and_used(name):
    """Decisions are saved alike under every policy, so those that compile much can be spared."""
    case = cases.AGENTS[name]
    return case.rounds and not case.slow


@every("agents", where=is_quick_and_used)
def test_pending_decisions_join_the_log_with_their_offers(folder, name, recorded):
    agent, opened = opener(folder, name)(), recorded["opened"]
    for id_ in opened["pending"]:
        agent.update(id_, 0.125)
        with pytest.raises(bb.InputError):
            agent.update(id_, 0.125)
    log = agent.to_log()
    assert len(log) == opened["log"]["rounds"] + len(opened["pending"])
    assert (log.propensities is not None) == cases.AGENTS[name].propensity
    assert log.rewards[-2:].tolist() == [0.125, 0.125]
    assert log.mask(slice(None))[-1].sum() == 2


@every("agents", where=lambda name: name == "lints")
def test_an_agent_that_had_forgotten_would_be_noticed(folder, name, recorded):
    case = cases.AGENTS[name]
    agent = case.new_agent()
    case.play(agent, range(3))
    case.midway(agent, case)
    found = records.probabilities(case, agent)
    assert probabilities_distance(found, recorded["probabilities"]) > 2 * ERRORS


@every("agents", where=lambda name: name == "ledger")
def test_expired_and_served_decisions_are_remembered(folder, name, recorded):
    agent = opener(folder, name)()
    for expired in ("early", "silent"):
        agent.update(expired, 0.125)
    log = agent.to_log()
    assert (log.rewards == 0.125).sum() == 2
    with pytest.warns(UserWarning, match=f"skipped {len(log)} of"):
        agent.fit(log)
    assert agent.rounds == recorded["opened"]["rounds"]


@every("snapshots")
def test_a_snapshot_opens_whole_and_serves(folder, name, recorded, tmp_path):
    case = cases.AGENTS[cases.SNAPSHOTS[name]]
    snapshot = bb.Snapshot.load(folder / f"{name}.npz")
    assert_holds(records.of_snapshot(case, snapshot), recorded)
    assert case.choose(snapshot, 0).arm in snapshot.arms
    snapshot.save(tmp_path / "again.npz")
    assert_holds(records.of_snapshot(case, bb.Snapshot.load(tmp_path / "again.npz")), recorded)


@every("logs")
def test_a_log_opens_whole_and_teaches(folder, name, recorded, tmp_path):
    log = bb.read_log(folder / name)
    assert_holds(records.of_log(log), recorded)
    agent = bb.Agent(bb.Uniform()).fit(log)
    assert agent.rounds == agent.rows_seen(log) == recorded["rounds"]
    log.save(tmp_path / name)
    assert_holds(records.of_log(bb.read_log(tmp_path / name)), recorded)


@every("logs")
def test_an_agent_knows_its_own_log(folder, name, recorded):
    agent = opener(folder.with_name("agents"), cases.LOGS[name])()
    assert agent.rows_seen(bb.read_log(folder / name)) == recorded["rounds"]


@every("results")
def test_a_result_opens_whole(folder, name, recorded, tmp_path):
    result = bb.load_result(folder / f"{name}.nc")
    assert_holds(records.of_result(result), recorded["opened"])
    assert len(result.summary()) == len(result.policies) * len(recorded["opened"]["points"])
    result.save(tmp_path / "again.nc")
    assert_holds(records.of_result(bb.load_result(tmp_path / "again.nc")), recorded["opened"])


@every("results", where=lambda name: cases.RESULTS[name].posterior and name != "recipe")
def test_a_result_rebuilds_its_posterior(folder, name, recorded):
    """The offers are not in the file, so this needs the world to draw them as it did."""
    found = records.rebuilt_posterior(cases.RESULTS[name], folder / f"{name}.nc")
    assert moments_distance(found, recorded["posterior"]) < ERRORS


def test_an_old_default_memory_is_automatic_and_a_given_one_stays(tmp_path):
    path = Path(__file__).with_name("c44a4eb") / "results" / "changing.nc"
    assert bb.load_result(path).policies["FGTS"].memory == "auto"
    given = bb.FGTS(bb.priors.Switching(), memory=4096)
    bb.load_result(path, policies={"FGTS": given}).save(tmp_path / "given.nc")
    assert bb.load_result(tmp_path / "given.nc").policies["FGTS"].memory == 4096


def test_an_old_result_of_a_lone_chain_is_replayed_as_it_was_played():
    result = bb.load_result(Path(__file__).with_name("dd5b5e0") / "results" / "recipe.nc")
    replayed = result.trace("robust").sample_stats["acceptance_rate"].squeeze()
    np.testing.assert_allclose(replayed, result.data["acceptance"][0, 0], atol=1e-4)


def test_the_posterior_of_an_old_run_that_would_go_another_way_says_so(tmp_path):
    bb.load_result(Path(__file__).with_name("dd5b5e0") / "results" / "plain.nc").save(
        tmp_path / "again.nc"
    )
    result = bb.load_result(tmp_path / "again.nc", policies={"LinTS": bb.LinTS(scale=5)})
    with pytest.warns(UserWarning, match="an earlier release played run 0"):
        result.posterior("LinTS", draws=10)


@every("experiments")
def test_an_experiment_means_the_same_and_plays(folder, name, recorded, tmp_path):
    path = folder / f"{name}.toml"
    assert_holds(records.of_study(bb.studies.load(path)), recorded["whole"])
    quick = bb.studies.load(path, quick=True)
    assert_holds(records.of_study(quick), recorded["quick"])
    results = bb.studies.play(quick, tmp_path)
    expected = {name: part["rounds"] for name, part in recorded["quick"]["parts"].items()}
    assert {name: result.rounds for name, result in results.items()} == expected


def test_an_agent_of_the_old_default_can_go_on_under_todays():
    path = Path(__file__).parent / "c44a4eb/agents/fgts.bb"
    old, new = (bb.Agent.load(path, policy=policy) for policy in (None, bb.FGTS()))
    fit, tracked = (jax.device_get(each._player.state.belief.fit) for each in (old, new))
    sums = fit.statistics
    np.testing.assert_array_equal(tracked.statistics.gram, sums.gram)
    assert np.sum(tracked.timeline.rounds) == pytest.approx(40)
    assert np.sum(tracked.timeline.totals) == pytest.approx(float(sums.total))
    assert new.choose({}).arm in old.arms
