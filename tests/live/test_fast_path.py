"""Rounds played in NumPy make the choices that the compiled policy makes."""

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.live.engine import fast_path
from bayesbandit.live.engine.fast_path import FastPath
from bayesbandit.live.learner import saving

ROUNDS, ARMS, DIM = 1200, 5, 3


def rough_rounds():
    """Features and rewards with all that must end a fast path."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(ROUNDS, ARMS, DIM))
    features[..., -1] = 1
    features[::7, 1] = features[::7, 0]  # ties
    features[500:, :, 0] *= np.linspace(1, 8, ROUNDS - 500)[:, None]  # a change of scale
    features[900:, :, -1] = 0.5  # an intercept that is lost
    rewards = features @ [0.1, -0.5, 1] + rng.normal(size=(ROUNDS, ARMS))
    features[300, :, 1] = 1e4
    rewards[400] = 1e5
    return features, rewards


def play(policy, named):
    """Some rounds have fewer arms, and some rewards come late."""
    agent = bb.Agent(policy, arms=range(ARMS) if named else None)
    arms, late = [], []
    for turn, (features, rewards) in enumerate(zip(*rough_rounds(), strict=True)):
        available = [0, 2] if turn % 5 == 0 else None
        offer = features[0, :2] if named else features[: ARMS - turn % 2]
        decision = agent.choose(offer, available=available)
        arms.append(decision.arm)
        late.append((decision, rewards[decision.arm]))
        while late and turn % 50 not in range(10):
            agent.update(*late.pop())
    return arms, agent


@pytest.mark.filterwarnings("ignore:.* times as large as the other values")
@pytest.mark.parametrize(
    ("policy", "named"),
    [
        (bb.LinUCB(), False),
        (bb.LinTS(), True),
        (bb.FGTS(), False),
        (bb.LinUCB(radius=0.5, ridge=1.0, misspecification=0.01), True),
        (bb.Greedy(), False),
        (bb.FGTS(bb.priors.Gaussian(scale=1.0), inverse_temperature=2.0), False),
    ],
    ids=repr,
)
def test_it_changes_no_choice_and_nothing_that_is_learnt(policy, named, monkeypatch):
    turns = []
    choose = FastPath.choose

    def counted(self, offer, turn):
        turns.append(turn)
        return choose(self, offer, turn)

    monkeypatch.setattr(FastPath, "choose", counted)
    arms, agent = play(policy, named)
    fast_rounds = len(turns)
    # Chains that jump between modes leave few rounds to the fast path.
    assert fast_rounds > (10 if isinstance(policy, bb.FGTS) else ROUNDS / 10)

    monkeypatch.setattr(fast_path, "FIRST_WAIT", np.inf)
    plain_arms, plain = play(policy, named)
    assert len(turns) == fast_rounds
    assert arms == plain_arms
    np.testing.assert_equal(*(saving.contents_of(each._state).arrays for each in (agent, plain)))
