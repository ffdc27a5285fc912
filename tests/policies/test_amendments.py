"""Weights, corrections and forgotten arms, against the plain rounds that they stand for."""

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.core.blocks import take
from bayesbandit.core.policy import check_weights
from bayesbandit.live.engine.player import Player
from bayesbandit.live.rounds.decisions import Clock

pytestmark = pytest.mark.usefixtures("x64")

ROUNDS, ARMS = 200, 4
GIVEN = {"radius": 1.0, "ridge": 1.0}


def clicks(policy):
    """Named arms, with one feature and an intercept."""
    rng = np.random.default_rng(0)
    features = np.column_stack([rng.normal(size=ROUNDS), np.ones(ROUNDS)])
    arms = rng.integers(ARMS, size=ROUNDS)
    rewards = (rng.random(ROUNDS) < 0.2 + 0.15 * arms + 0.1 * features[:, 0]).astype(float)
    tasks = np.arange(ROUNDS) % 2 if policy.traits.uses_tasks else None
    return bb.Offer(features, np.ones((ROUNDS, ARMS), bool), tasks), arms, rewards


def player_after(policy, offers, arms, rewards, weights=None):
    tasks = None if offers.task is None else 2
    problem = bb.Problem(arms=offers.mask.shape[1], dim=2, per_arm=True, rounds=1024, tasks=tasks)
    player = Player(policy, 0, problem)
    player.absorb(offers, arms, rewards, weights)
    return player


def scores(player, arms=ARMS):
    """The mean and the spread of each arm's score in one context."""
    found = player.frozen(draws=1024, salt=0).scores(np.array([0.7, 1.0]), arms, 0)
    return found.mean(0), found.std(0)


def assert_alike(one, other, tolerance):
    np.testing.assert_allclose(one, other, atol=tolerance, rtol=0)


# With nothing left to the data the results are the same to rounding. Otherwise the ridge was set at
# other times, and the draws of chains differ.
EXACT = [
    (bb.LinUCB(ridge=1.0), 1e-9),
    (bb.BetaTS(), 1e-9),
    (bb.UCB(), 1e-9),
    (bb.LSW(ridge=1.0), 1e-9),
]
CLOSE = [
    (bb.FGTS(), 0.015),
    (bb.FGTS(model=bb.recipes.logistic), 0.06),
]
FORGETTING = [
    (bb.DiscountedLinUCB(discount=0.99, ridge=1.0), 1e-9),
    (bb.SlidingWindowLinUCB(window=150, ridge=1.0), 1e-9),
    (bb.Restart(bb.LinUCB(ridge=1.0), every=120), 1e-9),
    (bb.PerTask(bb.DiscountedLinUCB(discount=0.9, ridge=1.0)), 1e-9),
]


@pytest.mark.parametrize(("policy", "tolerance"), EXACT + CLOSE + FORGETTING, ids=repr)
def test_a_weight_counts_as_so_many_rounds(policy, tolerance):
    rounds = clicks(policy)
    weights = np.where(rounds[2] == 0, np.arange(ROUNDS) % 4, 1).astype(float)
    weights[-1] = 3
    weighted = player_after(policy, *take(rounds, slice(-1)), weights[:-1])
    weighted.update(*take(rounds, -1), weight=3.0)
    repeated = player_after(policy, *take(rounds, np.arange(ROUNDS).repeat(weights.astype(int))))
    assert_alike(scores(weighted), scores(repeated), tolerance)


@pytest.mark.parametrize(("policy", "tolerance"), [EXACT[0], EXACT[1], CLOSE[0]], ids=repr)
def test_parts_of_a_round_add_up(policy, tolerance):
    rounds = clicks(policy)
    twice = take(rounds, np.arange(ROUNDS).repeat(2))
    in_parts = player_after(policy, *twice, np.tile([0.25, 0.75], ROUNDS))
    assert_alike(scores(in_parts), scores(player_after(policy, *rounds)), tolerance)


@pytest.mark.parametrize(
    ("policy", "weight", "reason"),
    [(bb.UCB(), 0.5, "whole number; got 0.5"), (bb.LinTS(), -1, "from 0 to 100,000; got -1")],
)
def test_weights_that_cannot_be_learnt_are_refused(policy, weight, reason):
    with pytest.raises(bb.InputError, match=reason):
        check_weights(policy, np.array([1 / (1 - 0.9), weight]))


def correct(player, offers, arms, row):
    """Give a row that was learnt without a click its click."""
    of_task = row + 1 if offers.task is None else (offers.task[: row + 1] == offers.task[row]).sum()
    player.correct(take(offers, row), arms[row], (0, 1), (1, 1), Clock(row + 1, int(of_task)))


@pytest.mark.parametrize(("policy", "tolerance"), EXACT[:3] + CLOSE, ids=repr)
def test_a_round_that_is_taken_back_leaves_no_trace(policy, tolerance):
    offers, arms, rewards = rounds = clicks(policy)
    player = player_after(policy, *rounds)
    gone = np.flatnonzero(rewards * (arms == 3))[::2]
    for row in gone:
        player.correct(take(offers, row), arms[row], (1, 1), (1, 0), Clock(row + 1, row + 1))
    without = player_after(policy, *take(rounds, np.delete(np.arange(ROUNDS), gone)))
    assert_alike(scores(player), scores(without), tolerance)


def late_and_on_time(policy):
    offers, arms, rewards = clicks(policy)
    late = np.flatnonzero(rewards)[10::3]
    learnt = rewards.copy()
    learnt[late] = 0
    player = player_after(policy, offers, arms, learnt)
    for row in late:
        correct(player, offers, arms, row)
    return player, player_after(policy, offers, arms, rewards)


@pytest.mark.parametrize(("policy", "tolerance"), EXACT + CLOSE + FORGETTING, ids=repr)
def test_a_correction_gives_what_the_true_reward_would_have(policy, tolerance):
    corrected, on_time = late_and_on_time(policy)
    assert corrected.rounds == ROUNDS
    assert_alike(scores(corrected), scores(on_time), tolerance)


@pytest.mark.parametrize(
    ("policy", "part"),
    [
        (bb.Nonlinear(bb.LinUCB(), size=4), lambda state: state.first.rows.reward),
        (
            bb.FGTS(model=bb.recipes.revenue),
            lambda state: state.belief.further_fits[0].statistics.gram,
        ),
    ],
)
def test_a_correction_reaches_the_rounds_that_a_policy_keeps(policy, part):
    corrected, on_time = late_and_on_time(policy)
    assert_alike(part(corrected.state), part(on_time.state), 1e-9)


def test_late_clicks_for_a_flat_start_leave_a_click_rate_within_1():
    policy = bb.LinUCB()
    offers, arms, _ = clicks(policy)
    arms = np.zeros_like(arms)
    offers = offers._replace(features=np.tile([0.0, 1.0], (ROUNDS, 1)))
    player = player_after(policy, offers, arms, np.append(np.zeros(ROUNDS - 1), 1))
    for row in range(30):
        correct(player, offers, arms, row)
    assert 0 < player.state.mean[0, 1] <= 1
    assert player.state.residual >= 0


@pytest.mark.parametrize(
    ("policy", "tolerance"),
    [
        (bb.LinUCB(**GIVEN), 1e-9),
        (bb.LSW(misspecification=0.1, **GIVEN), 1e-9),
        (bb.PerTask(bb.LinUCB(**GIVEN)), 1e-9),
        (bb.SlidingWindowLinUCB(window=ROUNDS, **GIVEN), 1e-9),
        (bb.DiscountedLinUCB(discount=1.0, **GIVEN), 1e-9),
        (bb.Doubling(bb.LinUCB(**GIVEN), first=1000), 1e-9),
        (bb.RobustLinear(**GIVEN), 1e-9),
        (bb.DSOFUL(threshold=0.0, **GIVEN), 1e-9),
        (bb.BetaTS(), 0.01),
        (bb.UCB(), 0.02),
        (bb.FGTS(), 0.07),  # its spreads are learnt at other times
    ],
    ids=repr,
)
def test_forgotten_arms_leave_what_the_others_alone_would_have(policy, tolerance):
    offers, arms, rewards = clicks(policy)
    kept = np.array([3, 0, 2])
    player = player_after(policy, offers, arms, rewards)
    player.keep_arms(kept)

    numbers = np.array([1, -1, 2, 0])[arms]
    alone = player_after(policy, *take((offers, numbers, rewards), numbers >= 0))
    assert_alike(scores(player, 3), scores(alone, 3), tolerance)
    offer = take(offers, 0)._replace(mask=np.ones(3, bool))
    player.update(offer, 2, 1.0)
    assert player.choose(offer, turn=0)[0] in range(3)


def test_low_rank_corrects_and_forgets_in_every_task():
    corrected, on_time = late_and_on_time(bb.FGTS(bb.priors.LowRank(rank=1, tasks=2)))
    by_arm = on_time.state.belief.fit.statistics.moment.reshape(ARMS, 2, 2)
    corrected.keep_arms(np.array([3, 1]))
    left = corrected.state.belief.fit.statistics.moment.reshape(2, 2, 2)
    assert_alike(left, by_arm[np.array([3, 1])], 1e-9)


def test_forgetting_gives_the_room_back_and_keeps_the_noise():
    offers, arms, _ = clicks(bb.LinUCB())
    rewards = 10.0 * arms + np.random.default_rng(1).normal(size=ROUNDS)
    player = player_after(bb.LinUCB(ridge=1.0), offers, arms, rewards)
    noise = player.state.noise_variance
    player.keep_arms(np.array([0, 1]))
    assert player.problem.arms == 2
    assert player.state.noise_variance == pytest.approx(noise)


def test_a_model_cannot_forget_an_arm():
    policy = bb.FGTS(model=bb.recipes.robust)
    player = player_after(policy, *clicks(policy))
    with pytest.raises(bb.InputError, match="cannot forget an arm"):
        player.keep_arms(np.array([0, 1]))
    assert player.problem.arms == ARMS
