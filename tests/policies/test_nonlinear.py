"""Linear policies on kernel features, and on a user's own."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.core import steps
from bayesbandit.core.observations import Observation
from bayesbandit.core.protocols import Problem
from bayesbandit.linear import ridge
from tests.support import draws_of, random_past, state_after

FEATURES = random_past(600, 4, 2).features
BOWL = -(FEATURES**2).sum(-1)
SMALL = bb.Nonlinear(bb.LinUCB(), size=16)


def arms_in(features, means, policy=SMALL):
    env = bb.envs.Arrays(features, means, noise=0.1)
    return bb.simulate(env, policy).data["arm"].values.ravel()


def test_it_learns_a_bowl_in_any_units_and_never_from_later_rounds():
    arms = arms_in(FEATURES, BOWL)
    assert (arms == BOWL.argmax(1))[300:].mean() > 0.85
    in_other_units = arms_in(FEATURES * [1e4, 1e-3] + [5e5, 0], BOWL)
    assert (in_other_units == BOWL.argmax(1))[300:].mean() > 0.85

    other_end = np.concatenate([FEATURES[:300], 50 * FEATURES[300:]])
    np.testing.assert_array_equal(arms_in(other_end, BOWL)[:300], arms[:300])


def test_a_round_keeps_the_types_of_the_state_and_so_is_compiled_once(x64):
    policy, problem = bb.Nonlinear(bb.FGTS(), size=4), Problem(arms=3, dim=2, per_arm=True)
    before = steps.start.eval_shape(policy, problem, jax.random.key(0))
    offer, arm, reward, _ = Observation.blank(problem)
    after, _ = jax.eval_shape(policy.update, before, offer, arm, reward)
    assert not any(leaf.weak_type for leaf in jax.tree.leaves(after))


def test_a_refit_ends_with_the_regression_on_all_of_the_past(x64):
    fit = state_after(SMALL, FEATURES[:64], np.zeros(64, int), BOWL[:64, 0]).inner
    assert fit.statistics.rounds == 64
    solved = ridge.solve(fit.statistics, ridge.automatic(fit.statistics))
    np.testing.assert_allclose(fit.mean, solved.mean, atol=1e-9)
    assert fit.due == solved.due


def test_own_features_are_played_as_if_they_had_been_offered():
    def squares(x):
        return jnp.append(x, x**2)

    own = bb.Nonlinear(bb.LinTS(), features=squares)
    by_hand = np.concatenate([FEATURES, FEATURES**2], -1)
    np.testing.assert_array_equal(arms_in(FEATURES, BOWL, own), arms_in(by_hand, BOWL, bb.LinTS()))

    data = bb.Agent(own).fit(FEATURES, np.zeros(600, int), BOWL[:, 0]).posterior(draws=20)
    np.testing.assert_allclose(draws_of(data).mean((0, 1)), [0, 0, -1, -1], atol=0.05)


def test_padding_never_reaches_own_features():
    agent = bb.Agent(bb.Nonlinear(bb.Greedy(), features=jnp.log))
    for arms in (3, 2, 3):
        agent.update(agent.choose(np.arange(2.0, 2 + arms)[:, None]), 1.0)
    assert agent.choose([[2.0], [9.0]]).arm == 1


@pytest.mark.parametrize(("features", "cause"), [(jnp.sum, "one vector"), (3, "a function")])
def test_features_that_give_no_vector_are_refused(features, cause):
    with pytest.raises(bb.InputError, match=cause):
        bb.Agent(bb.Nonlinear(bb.LinTS(), features=features)).choose(np.eye(2))


def test_an_agent_is_saved_whole_between_refits_and_gains_arms(tmp_path):
    def play(agent, turns):
        arms = []
        for turn in turns:
            x = FEATURES[turn, 0]
            decision = agent.choose(x)
            mean = {"in": 1.4 - x @ x, "out": 0, "new": 9}[decision.arm]
            agent.update(decision, mean + 0.5 * FEATURES[turn, 1, 0])
            arms.append(decision.arm)
        return np.array(arms)

    agent = bb.Agent(bb.Nonlinear(bb.LinTS(), size=16), arms=["in", "out"])
    play(agent, range(200))
    agent.save(tmp_path / "agent.bb")
    later = range(200, 400)
    arms = play(agent, later)
    np.testing.assert_array_equal(play(bb.Agent.load(tmp_path / "agent.bb"), later), arms)
    assert ((arms == "in") == (BOWL[later, 0] > -1.4)).mean() > 0.75

    agent.add_arm("new")
    assert (play(agent, range(400, 600))[-50:] == "new").mean() > 0.9
    assert agent.posterior(draws=10).posterior["theta"].shape[2:] == (3, 16 + 3 + 2)
