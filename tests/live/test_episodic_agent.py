"""`EpisodicAgent`, by hand and in Gymnasium."""

import gymnasium as gym
import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.episodic.landmarks import Landmarks

SIZES = {"states": 2, "actions": 2, "stages": 2}


def products(observation):
    values = np.append(observation, 1)
    return np.outer(values, values)[np.triu_indices(5)]


@pytest.mark.parametrize(("ending", "value"), [("terminated", 1), ("truncated", 2)])
def test_only_a_truncated_episode_keeps_the_next_states_value(ending, value):
    agent = bb.EpisodicAgent(bb.FGLSVI(feel_good=0), **SIZES, stationary=True)
    for _ in range(60):
        agent.choose(0)
        agent.update(1.0, 0, **{ending: True})
    q = agent.posterior(draws=100).posterior["q"][:, :, 0, 0].mean(("chain", "draw"))
    np.testing.assert_allclose(q.max(), value, atol=0.05)


@pytest.mark.parametrize("policy", [bb.FGLSVI(), bb.DSLSVI(), bb.PSRL(), bb.Uniform()], ids=repr)
def test_a_save_at_any_step_goes_on_alike(policy, tmp_path):
    kept, saved = (bb.EpisodicAgent(policy, **SIZES) for _ in range(2))
    rng = np.random.default_rng(0)
    state = 0
    for reward, next_state in zip(rng.normal(size=15), rng.integers(2, size=15), strict=True):
        assert saved.choose(state) == kept.choose(state)
        saved.save(tmp_path / "agent.zip")
        saved = bb.EpisodicAgent.load(tmp_path / "agent.zip")
        for agent in kept, saved:
            agent.update(reward, next_state)
        state = next_state
    assert (saved.episodes, saved.stage) == (7, 1)


def test_a_pole_is_balanced_through_features_and_saved(tmp_path):
    pole = gym.make("CartPole-v1", max_episode_steps=100)
    agent = bb.EpisodicAgent.for_gymnasium(bb.FGLSVI(), pole, features=products, states=256)
    assert agent.play(pole, 70)["steps"].tail(20).mean() > 60
    agent.save(tmp_path / "agent.zip")
    loaded = bb.EpisodicAgent.load(tmp_path / "agent.zip", features=products)
    assert loaded.play(pole, 2).equals(agent.play(pole, 2))
    with pytest.raises(bb.InputError, match="had a function"):
        bb.EpisodicAgent.load(tmp_path / "agent.zip")


def test_landmarks_are_exact_until_full_and_then_near():
    states = np.random.default_rng(0).uniform(size=(200, 1, 2))
    landmarks, _, numbers = Landmarks.empty(50, 1, 2).including(states[:50])
    np.testing.assert_array_equal(landmarks.features[numbers], states[:50])
    landmarks, of_old, numbers = landmarks.including(states[50:])
    errors = (landmarks.features[np.append(of_old, numbers)] - states) / landmarks.units
    assert landmarks.known <= 50
    assert np.linalg.norm(errors, axis=-1).max() <= landmarks.radius < 0.5


def test_bad_input_changes_nothing():
    agent = bb.EpisodicAgent(bb.FGLSVI(), **SIZES)
    with pytest.raises(bb.InputError, match="call choose first"):
        agent.update(1.0, 0)
    with pytest.raises(bb.InputError, match="give the agent features="):
        agent.choose(2)
    agent.choose(0)
    with pytest.raises(bb.InputError, match="reward"):
        agent.update(np.nan, 0)
    agent.update(1.0, 0)
    assert agent.stage == 1


@pytest.mark.parametrize(
    ("name", "message"), [("Pendulum-v1", "must be Discrete"), ("CartPole-v1", "give features=")]
)
def test_an_environment_that_does_not_fit_is_refused(name, message):
    with pytest.raises(bb.InputError, match=message):
        bb.EpisodicAgent.for_gymnasium(bb.FGLSVI(), gym.make(name))


def test_a_state_that_contradicts_the_last_step_is_refused():
    agent = bb.EpisodicAgent(bb.FGLSVI(), **SIZES)
    agent.choose(0)
    agent.update(1.0, 1)
    with pytest.raises(bb.InputError, match="led to state 1, not 0"):
        agent.choose(0)
    agent.end_episode()
    assert (agent.episodes, agent.stage) == (1, 0)


@pytest.mark.parametrize(
    ("policy", "features"),
    [(bb.FGLSVI(), None), (bb.PSRL(), None), (bb.FGLSVI(), lambda state: [state, 1])],
)
def test_no_hope_rests_on_a_stage_that_is_always_cut_off(policy, features):
    agent, risks = bb.EpisodicAgent(policy, **SIZES, features=features), []
    for _ in range(200):
        risks.append(risk := agent.choose(0))
        agent.update(-risk, 1, terminated=not risk, truncated=bool(risk))
    assert np.mean(risks[100:]) < 0.05


def test_a_feature_far_from_zero_is_learnt():
    agent = bb.EpisodicAgent(bb.FGLSVI(), **SIZES, features=lambda x: [2000 + x, 1])
    right = []
    for x in np.random.default_rng(0).uniform(-1, 1, 200):
        action = agent.choose(x)
        agent.update(x * action, terminated=True)
        right.append(action == (x > 0))
    assert np.mean(right[100:]) > 0.9


@pytest.mark.parametrize(("offset", "penalty"), [(1000, 0), (0, 1000)])
def test_a_small_prize_is_found_beside_large_rewards(offset, penalty):
    agent, prizes = bb.EpisodicAgent(bb.FGLSVI(), **SIZES), []
    for _ in range(300):
        state = agent.choose(0)
        agent.update(offset, state)
        action = agent.choose(state)
        prizes.append(state * action)
        agent.update(offset + prizes[-1] - penalty * (state > action), 0)
    assert np.mean(prizes[200:]) > 0.9
