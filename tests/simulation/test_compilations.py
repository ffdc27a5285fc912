"""Another length of a run or of a chain needs no new compiled code."""

from contextlib import contextmanager

import jax
import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.envs.switching import _shuffled


@contextmanager
def compilations():
    """The names of the programs that are built, even if they then come from the cache on disk."""
    names = []

    def note(event, seconds, fun_name=None, **_):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(note)


@pytest.mark.parametrize(
    ("env", "policy"),
    [
        (bb.envs.Linear(dim=2, arms=3, noise=0.1), bb.FGTS()),
        (bb.envs.Switching(dim=2, arms=3, noise=0.1, switches=1), bb.FGTS(bb.priors.Switching())),
        (bb.envs.Drifting(dim=2, arms=3, noise=0.1, step=0.01), bb.LinTS()),
    ],
)
def test_other_rounds_runs_draws_and_warmup_compile_nothing(env, policy):
    def explore(rounds, runs, **settings):
        result = bb.simulate(env, {"policy": policy}, rounds=rounds, runs=runs)
        return result.posterior("policy", **settings)

    explore(500, 1, draws=100, warmup=30)
    with compilations() as names:
        data = explore(600, 2, draws=350, warmup=20)
    assert names == []
    assert data["posterior"].sizes["draw"] == 350

    with compilations() as names:
        jax.jit(lambda x: x + 1)(0)
    assert names


def test_a_policy_of_ones_own_is_told_the_very_length():
    class Horizon(bb.Uniform):
        def init(self, problem, key):
            told.append(problem.rounds)
            return super().init(problem, key)

    told = []
    bb.simulate(bb.envs.MultiArmed([0.1, 0.9]), bb.Doubling(Horizon()), rounds=37)
    assert set(told) == {37}


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("count", [1, 2, 1625, 1626])
def test_switches_come_where_they_came_in_saved_results(count):
    key = jax.random.key(count)
    found = jax.jit(_shuffled, static_argnums=2)(key, count, 2048)
    np.testing.assert_array_equal(found[:count], jax.random.permutation(key, count))
