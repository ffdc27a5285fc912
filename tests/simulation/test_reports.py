"""Arrays in a policy's info."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import bayesbandit as bb
from bayesbandit.studies import components

ENV = bb.envs.Linear(dim=3, arms=4, noise=0.5)


@dataclasses.dataclass(frozen=True)
class Reports:
    """Reports the round's number plus 0, 1, 2, ... in this shape."""

    shape: tuple = (2,)
    name: str = "x"

    def init(self, problem, key):
        return 0

    def choose(self, plays, offer, key):
        return plays, jnp.zeros(4), {}

    def update(self, plays, offer, arm, reward):
        steps = jnp.arange(np.prod(self.shape, dtype=int)).reshape(self.shape)
        return plays + 1, {self.name: plays + steps}


def wanted(rounds, size):
    return np.add.outer(np.arange(rounds), np.arange(size))


def assert_same(found, other):
    xr.testing.assert_equal(found.data.drop_vars("seconds"), other.data.drop_vars("seconds"))


@pytest.mark.parametrize("batched", [False, True])
def test_an_array_is_recorded_for_every_round(batched, monkeypatch):
    monkeypatch.setattr("bayesbandit.core.compiled.batched", lambda: batched)
    x = bb.simulate(ENV, Reports((2, 3)), rounds=1100, runs=2).data.x
    assert x.dims == ("policy", "run", "round", "x_dim_0", "x_dim_1")
    np.testing.assert_array_equal(x[0, 1], wanted(1100, 6).reshape(-1, 2, 3))


def test_policies_may_report_other_shapes_or_nothing():
    policies = {
        "nothing": Reports(name="y"),
        "scalar": Reports(()),
        "vector": Reports((3,)),
        "matrix": Reports((2, 3)),
    }
    x = bb.simulate(ENV, policies, rounds=5).data.x
    assert x.dims == ("policy", "run", "round", "x_dim_0", "x_dim_1")
    nan = np.nan
    last = [
        [[nan, nan, nan], [nan, nan, nan], [nan, nan, nan]],
        [[4, nan, nan], [nan, nan, nan], [nan, nan, nan]],
        [[4, nan, nan], [5, nan, nan], [6, nan, nan]],
        [[4, 5, 6], [7, 8, 9], [nan, nan, nan]],
    ]
    np.testing.assert_array_equal(x[:, 0, -1], last)


def test_arrays_in_a_sweep(tmp_path):
    policies = {"other": Reports(name="y"), "own": Reports()}
    sweep = {"own.shape": {"short": (2,), "long": (3,)}, "rounds": [4, 6]}
    result = bb.simulate(ENV, policies, runs=2, sweep=sweep)
    assert result.data.x.dims == ("policy", "own.shape", "rounds", "run", "round", "x_dim_0")
    assert result.swept == list(sweep)
    assert len(result.summary()) == 8

    alone = bb.simulate(ENV, policies, rounds=4, runs=2)
    assert_same(result.at({"own.shape": "short", "rounds": 4}), alone)
    assert_same(result.best(list(sweep)), alone)

    thin = result.thinned(2).at({"own.shape": "long", "rounds": 4})
    np.testing.assert_array_equal(thin.data.x[1, 0], wanted(4, 3)[::2] + 0.5)
    result.save(tmp_path / "result.nc")
    xr.testing.assert_identical(bb.load_result(tmp_path / "result.nc").data, result.data)


class Planner(bb.ThompsonLSVI):
    def update(self, state, episode):
        return state, {"by_stage": episode.rewards}


def test_a_policy_for_mdps_reports_arrays():
    env = bb.envs.LinearMDP(states=3, actions=2, stages=2, dim=2)
    data = bb.simulate(env, Planner(), rounds=5).data
    np.testing.assert_allclose(data.by_stage.sum("by_stage_dim_0"), data.reward)


def test_a_study_keeps_arrays(tmp_path, monkeypatch):
    class Sized(Reports):
        def update(self, plays, offer, arm, reward):
            return plays + 1, {"x": plays + jnp.arange(offer.features.shape[-1])}

    build = components.build

    def build_own(role, spec):
        return Sized() if role == "policy" else build(role, spec)

    monkeypatch.setattr(components, "build", build_own)
    (tmp_path / "mine.toml").write_text("""
        rounds = 4
        record_every = 2
        world = { kind = "Linear", arms = 4, noise = 0.5 }
        policies.Uniform = {}
        sweep."env.dim" = [2, 3]
    """)
    study = bb.studies.load(tmp_path / "mine.toml")
    for _ in ("played", "read back"):
        result = bb.studies.play(study, tmp_path)[""]
        for dim in (2, 3):
            x = result.at({"env.dim": dim}).data.x
            np.testing.assert_array_equal(x[0, 0], wanted(4, dim)[::2] + 0.5)


def test_arrays_count_towards_memory(monkeypatch):
    monkeypatch.setattr("bayesbandit.core.memory.available", lambda: 1e7)
    bb.simulate(ENV, Reports(), rounds=1000)
    with pytest.raises(bb.InputError, match=r"GB.* report smaller arrays"):
        bb.simulate(ENV, Reports((500,)), rounds=1000)


@pytest.mark.parametrize(
    ("name", "shape"),
    [("policy", ()), ("rounds", ()), ("x_dim_0", ()), ("regret", (2,)), ("round", (2,))],
)
def test_a_name_that_the_result_needs_is_refused(name, shape):
    policies = {"a": Reports(), "b": Reports(shape, name)}
    with pytest.raises(bb.InputError, match=f"reports '{name}'.* another name"):
        bb.simulate(ENV, policies, sweep={"rounds": [4]})


def test_a_scalar_gives_way_to_the_simulators_own_record():
    policies = {"a": Reports((), "regret"), "b": Reports((), "round")}
    data = bb.simulate(ENV, policies, rounds=5).data
    np.testing.assert_array_equal(data.regret[0], data.regret[1])


def test_the_policy_is_traced_once():
    traces = []

    class Counted(Reports):
        def choose(self, plays, offer, key):
            traces.append(plays)
            return super().choose(plays, offer, key)

    bb.simulate(ENV, Counted(), rounds=5)
    assert len(traces) == 1
