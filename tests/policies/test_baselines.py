import numpy as np
import pytest

import bayesbandit as bb
from tests.support import draws_of, errors_in_mcse, moments, random_past


@pytest.mark.parametrize(
    ("policy", "radius", "zeta"),
    [(bb.LinUCB(radius=0.7, ridge=2, misspecification=0.05), 0.7, 0.05), (bb.Greedy(ridge=2), 0, 0)],
)
def test_choices_equal_the_formula(policy, radius, zeta):
    features = random_past(300, 4, 3).features
    data = bb.simulate(bb.envs.Arrays(features, features[..., 0] * 0.1, noise=1), policy).data.squeeze()
    gram, moment = 2 * np.eye(3), np.zeros(3)
    for t, (offer, arm, reward) in enumerate(zip(features, data.arm.values, data.reward.values, strict=True)):
        inverse = np.linalg.inv(gram)
        scores = offer @ inverse @ moment + (radius + zeta * t**0.5) * np.sqrt(np.diag(offer @ inverse @ offer.T))
        assert scores[arm] == scores.max()
        gram, moment = gram + np.outer(offer[arm], offer[arm]), moment + reward * offer[arm]


def test_lints_draws_from_the_stated_gaussian():
    past = random_past(10, 3, 2)
    played = past.features[np.arange(10), past.chosen]
    gram = played.T @ played + 2 * np.eye(2)
    theta = draws_of(bb.Agent(bb.LinTS(scale=0.5, ridge=2)).fit(*past).posterior())
    whitened = (theta - np.linalg.solve(gram, played.T @ past.rewards)) @ np.linalg.cholesky(gram) / 0.5
    assert errors_in_mcse(moments(whitened), [0, 0, 1, 1, 0, 0, 0]).max() < 4


@pytest.mark.parametrize(
    ("policy", "weight"),
    [
        (bb.DiscountedLinUCB(discount=0.9, radius=0.7, ridge=2), lambda past, now: 0.9 ** (now - 1 - past)),
        (bb.SlidingWindowLinUCB(window=20, radius=0.7, ridge=2), lambda past, now: past >= now - 20),
        (bb.Restart(bb.LinUCB(radius=0.7, ridge=2), every=30), lambda past, now: past // 30 == now // 30),
        (
            bb.Doubling(bb.LinUCB(radius=0.7, ridge=2)),
            lambda past, now: np.log2(past + 1) // 1 == np.log2(now + 1) // 1,
        ),
        (bb.PerTask(bb.LinUCB(radius=0.7, ridge=2)), lambda past, now: past % 3 == now % 3),
    ],
)
def test_each_way_of_forgetting_is_a_weighted_linucb(policy, weight):
    features = random_past(200, 4, 3).features
    env = bb.envs.Arrays(features, features[..., 0] * 0.1, noise=1, task=np.array(list("abc"))[np.arange(200) % 3])
    data = bb.simulate(env, policy).data.squeeze()
    played = features[np.arange(200), data.arm]
    for now, offer in enumerate(features):
        weighted = played[:now].T * weight(np.arange(now), now)
        inverse = np.linalg.inv(2 * np.eye(3) + weighted @ played[:now])
        scores = offer @ inverse @ weighted @ data.reward.values[:now] + 0.7 * np.diag(offer @ inverse @ offer.T) ** 0.5
        assert scores[data.arm[now]] == scores.max()


@pytest.mark.parametrize(
    "policy",
    [bb.DiscountedLinUCB(), bb.SlidingWindowLinUCB(), bb.FGTS(bb.priors.Switching()), bb.FGTS(bb.priors.Drifting())],
)
def test_an_arm_unplayed_for_100_000_rounds_can_still_be_learnt(policy):
    rng = np.random.default_rng(0)
    agent = bb.Agent(policy, arms=[0, 1]).fit(None, [0] * 100_000, rng.normal(size=100_000))
    assert agent.choose().arm in (0, 1)
    agent.fit(None, [1] * 20, 5 + rng.normal(size=20))
    assert np.mean([agent.choose().arm for _ in range(20)]) > 0.8


def test_a_wrapper_tells_fgts_its_epochs_length():
    agent = bb.Agent(bb.Doubling(bb.FGTS(inverse_temperature=1), first=16), arms=[0, 1])
    agent.fit(None, [0] * 16, np.zeros(16))
    assert agent.posterior(draws=4, warmup=0).constant_data["feel_good"] == pytest.approx(32**-0.5)


def test_per_task_makes_room_for_new_tasks_and_arms():
    agent = bb.Agent(bb.PerTask(bb.Greedy()))
    for task in range(6):
        agent.fit([np.eye(2)], [task % 2], [1.0], task=f"task {task}")
    assert [agent.choose(np.eye(3, 2), task=f"task {task}").arm for task in range(6)] == [0, 1] * 3
