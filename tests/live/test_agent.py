import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from tests.live.helpers import assert_same_sums
from tests.support import draws_of, random_past

PAST = random_past(40, 4, 3)
OFFER = PAST.features[0]


def same_posterior(first, second):
    draws = [draws_of(agent.posterior(draws=5)) for agent in (first, second)]
    np.testing.assert_allclose(*draws, atol=1e-9)


def test_late_rewards_by_id_teach_what_fit_does():
    agent = bb.Agent(bb.LinTS(ridge=1))
    decisions = [agent.choose(offer) for offer in PAST.features]
    for decision, reward in reversed(list(zip(decisions, PAST.rewards, strict=True))):
        agent.update(decision.id, reward)
    chosen = [decision.arm for decision in reversed(decisions)]
    fitted = bb.Agent(bb.LinTS(ridge=1)).fit(PAST.features[::-1], chosen, PAST.rewards[::-1])
    assert_same_sums(agent, fitted)


def test_the_number_of_arms_may_change_and_memory_none_keeps_every_set():
    agent = bb.Agent(bb.FGTS(memory=None, sampler="mala")).fit(*PAST)
    for arms in (2, 7, 3):
        offer = random_past(1, arms, 3, seed=arms).features[0]
        decision = agent.choose(offer)
        assert decision.arm < arms
        agent.update(decision, 0.0)
    agent.fit(*random_past(5000, 4, 3, seed=1))
    assert int(agent._player.state.belief.sets.filled) == agent.rounds == 5043


def test_labelled_features_keep_their_names_in_any_order():
    agent = bb.Agent(bb.LinTS(), arms=["red", "green"])
    agent.fit(pd.DataFrame({"age": [1.0, -1] * 20, "rain": 0.0}), ["red"] * 40, [1.0, -1] * 20)
    assert agent.choose({"rain": 0, "age": 5}).arm == "red"
    theta = agent.posterior().posterior["theta"]
    assert theta.dims == ("chain", "draw", "arm", "feature")
    assert list(theta.feature) == ["age", "rain", "intercept"]


def test_pending_decisions_are_bounded_and_rewarded_once():
    agent = bb.Agent(bb.LinTS(), max_pending=2)
    first = agent.choose(OFFER)
    second = agent.choose(OFFER)
    with pytest.warns(UserWarning, match="dropped the oldest"):
        agent.choose(OFFER)
    agent.update(second, 1)
    for decision in (first, second, bb.Agent(bb.LinTS()).choose(OFFER)):
        with pytest.raises(bb.InputError, match="awaits a reward"):
            agent.update(decision, 1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda agent, _: agent.choose(OFFER * np.nan), "NaN"),
        (lambda agent, _: agent.choose(OFFER[0]), r"shaped \(arms, dim\)"),
        (lambda agent, _: agent.choose(OFFER[:, :2]), "2 features.* 3"),
        (lambda agent, _: agent.choose(OFFER[:0]), "no arms"),
        (lambda agent, _: agent.choose([[1, 2, 3], [1]]), "real numbers"),
        (lambda agent, _: agent.choose([["a", "b", "c"]]), "real numbers"),
        (lambda agent, _: agent.choose(), "features are missing"),
        (lambda agent, _: agent.choose(OFFER, available=[]), "at least one arm"),
        (lambda agent, decision: agent.update(decision, np.inf), "finite"),
        (lambda agent, decision: agent.update(decision, None), "real numbers"),
        (lambda agent, decision: agent.update(decision, [1, 2]), "one number"),
        (lambda agent, decision: agent.update(decision, []), "no number"),
        (lambda agent, decision: agent.update(decision, 10**400), "too large"),
        (lambda agent, _: agent.fit(PAST.features, PAST.chosen + 1, PAST.rewards), "from 0 to 3"),
        (lambda agent, _: agent.fit(PAST.features, PAST.chosen[1:], PAST.rewards), "39 rounds"),
        (lambda agent, _: agent.fit(PAST.features[1:], PAST.chosen, PAST.rewards), "39 rounds"),
        (lambda agent, _: agent.posterior(draws=0), "draws"),
    ],
)
def test_bad_input_leaves_the_agent_as_it_was(call, cause):
    agents = [bb.Agent(bb.LinTS()).fit(*PAST) for _ in range(2)]
    decisions = [agent.choose(OFFER) for agent in agents]
    with pytest.raises(bb.InputError, match=cause):
        call(agents[0], decisions[0])
    for agent, decision in zip(agents, decisions, strict=True):
        agent.update(decision, 0.5)
    same_posterior(*agents)
    for offer in PAST.features:
        assert agents[0].choose(offer).arm == agents[1].choose(offer).arm


@pytest.mark.parametrize(
    ("arms", "cause"), [([], "at least one"), (["a", "a"], "twice"), ("ab", "a list")]
)
def test_bad_arms(arms, cause):
    with pytest.raises(bb.InputError, match=cause):
        bb.Agent(bb.FGTS(), arms=arms)


@pytest.mark.parametrize("name", ["policy", "seed", "default_reward", "max_pending", "rounds"])
def test_what_a_file_would_hold_cannot_be_assigned(name):
    agent = bb.Agent(bb.LinTS(), arms=["a", "b"])
    for holder in agent, agent.snapshot(example={}):
        if hasattr(holder, name):
            with pytest.raises(AttributeError):
                setattr(holder, name, 1)


def test_too_many_draws_are_refused():
    agent = bb.Agent(bb.LinTS(), arms=range(2000))
    agent.choose(np.ones(20))
    with pytest.raises(bb.InputError, match="this snapshot would need"):
        agent.snapshot(10**7)
    with pytest.raises(bb.InputError, match="draws must be"):
        agent.snapshot(10**9)
    with pytest.raises(bb.InputError, match="draws must be"):
        agent.probabilities(np.ones(20), draws=10**12)
