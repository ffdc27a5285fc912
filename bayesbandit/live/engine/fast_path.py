"""Usual rounds played in NumPy, by a policy's `FastPathRule`.

A call into JAX hands its work from thread to thread, which takes far longer than the arithmetic of
a small round. So the fast path works out the choices that the policy would make, and keeps a
backlog of messages, from which the true state catches up in one call.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from bayesbandit.core.protocols import Offer, Problem
from bayesbandit.linear.ridge import RESIDUAL_FLOOR, changes_by_row
from bayesbandit.live.engine import messages
from bayesbandit.live.rounds import picks

FIRST_WAIT = 32  # choices; an agent that makes fewer is spared a compilation
_LONGEST_WAIT = 64
_FEWEST_ROUNDS = 3
_MOST_NUMBERS = 2**15  # in a regression's roots; beyond that the call is the lesser cost
_BACKLOG_NUMBERS = 2**17
_SHORTEST_BACKLOG, _LONGEST_BACKLOG = 16, 256


def backlog_length(problem: Problem) -> int:
    """The messages that the fast path can hold, or 0 if rounds of this size gain nothing."""
    length = min(_LONGEST_BACKLOG, _BACKLOG_NUMBERS // messages.length(problem))
    is_small = length >= _SHORTEST_BACKLOG and problem.blocks * problem.dim**2 <= _MOST_NUMBERS
    return length if is_small and problem.tasks is None else 0


class Pacing:
    """When to look ahead. That costs a call, so each time that it was in vain the wait doubles."""

    def __init__(self) -> None:
        self._wait: float = FIRST_WAIT
        self._next_wait = 1

    def is_due(self, last: "FastPath | None") -> bool:
        """Asked after each choice that JAX made, with any fast path that it ended."""
        if last is not None and last.choices < _FEWEST_ROUNDS:
            self._wait_longer()
        elif last is not None:
            self._next_wait = 1
        self._wait -= 1
        return self._wait < 0

    def is_worthwhile(self, rule: Any) -> bool:
        if rule is None:
            self._wait = math.inf
        elif min(rule.choices, rule.usual.rewards) < _FEWEST_ROUNDS:
            self._wait_longer()
        return self._wait < 0

    def _wait_longer(self) -> None:
        self._wait, self._next_wait = self._next_wait, min(2 * self._next_wait, _LONGEST_WAIT)


class _Fit(NamedTuple):
    """A `Ridge`, as far as choices need it."""

    mean: np.ndarray
    root: np.ndarray
    residual: float
    squares: float
    rounds: float

    @property
    def noise(self) -> float:
        """The root of `ridge.noise_variance`."""
        residual = max(self.residual, RESIDUAL_FLOOR * self.squares)
        return math.sqrt(residual / max(self.rounds, 1)) if residual > 0 else 1.0

    def with_row(self, block: int, played: np.ndarray, reward: float) -> "_Fit":
        means, roots = self.mean.copy(), self.root.copy()
        mean, root = means[block], roots[block]
        mean_change, root_change, residual_change = changes_by_row(mean, root, played, reward)
        mean += mean_change
        root += root_change
        residual = self.residual + float(residual_change)
        return _Fit(means, roots, residual, self.squares + reward**2, self.rounds + 1)


class Plan(NamedTuple):
    """What stays the same throughout a fast path.

    Attributes:
        rule: The policy's `FastPathRule`, in NumPy.
        ties: Each choice's uniform number, for breaking ties.
        first_turn: The turn of its first choice.
        problem: The capacity of the state.
        backlog: A row for each message.
        has_chains: Whether a choice changes the state, and so needs a message too.
    """

    rule: Any
    ties: np.ndarray
    first_turn: int
    problem: Problem
    backlog: np.ndarray
    has_chains: bool


class FastPath(NamedTuple):
    """Each step gives a new one, so an interruption leaves the old one good.

    Attributes:
        fit: The regression so far, or None after a round that was not usual.
        queued: The rows of the backlog that count.
    """

    plan: Plan
    fit: _Fit | None
    choices: int = 0
    rewards: int = 0
    queued: int = 0

    @classmethod
    def of(cls, plan: Plan) -> Self:
        mean, root, *sums = plan.rule[:5]
        return cls(plan, _Fit(mean, root, *map(float, sums)))

    @property
    def has_room(self) -> bool:
        return self.queued < len(self.plan.backlog)

    def can_choose(self, turn: int) -> bool:
        is_next = turn == self.plan.first_turn + self.choices
        is_planned = self.choices < self.plan.rule.choices
        return is_next and is_planned and self.fit is not None and self.has_room

    def choose(self, offer: Offer, turn: int) -> tuple["FastPath", int, np.ndarray]:
        """The fast path after a choice, the arm, and the scores behind it."""
        plan, fit, choices, rewards, queued = self
        scores = self._scores(offer)
        (on_offer,) = offer.mask.nonzero()
        arm = int(on_offer[picks.best(scores[on_offer], lambda: plan.ties[choices])])
        if plan.has_chains:
            messages.write(plan.backlog[queued], messages.CHOICE, plan.problem, offer, turn)
        return FastPath(plan, fit, choices + 1, rewards, queued + plan.has_chains), arm, scores

    def update(self, offer: Offer, arm: int, reward: float) -> "FastPath":
        plan, fit, choices, rewards, queued = self
        messages.write(plan.backlog[queued], messages.UPDATE, plan.problem, offer, arm, reward)
        features: Any = offer.features
        if plan.rule.levels is not None:
            reward -= plan.rule.levels[arm]
        if fit is None or not self._is_usual(features):
            fit = None
        elif plan.problem.per_arm:
            fit = fit.with_row(arm, features, reward)
        else:
            fit = fit.with_row(0, features[arm], reward)
        return FastPath(plan, fit, choices, rewards + 1, queued + 1)

    def _is_usual(self, features: np.ndarray) -> bool:
        usual = self.plan.rule.usual
        if self.rewards >= usual.rewards:
            return False
        return not np.count_nonzero(np.abs(features - usual.centre) > usual.radius)

    def _scores(self, offer: Offer) -> np.ndarray:
        fit, rule = self.fit, self.plan.rule
        assert fit is not None
        # Named arms have a block each, and others share the first.
        blocks = offer.mask.size if self.plan.problem.per_arm else 1
        theta: Any = fit.mean[:blocks]
        root: Any = fit.root[:blocks]
        if rule.whitened is not None:
            spread = rule.spread.fixed + rule.spread.per_noise * fit.noise
            theta = theta + spread * np.vecdot(root, rule.whitened[self.choices, :blocks, None])
        if rule.level_draws is not None:
            return np.asarray(
                offer.scores(theta) + rule.level_draws[self.choices, : offer.mask.size]
            )
        if rule.bonus is None:
            return np.asarray(offer.scores(theta))
        fixed, per_noise = rule.bonus
        radius = fixed[self.rewards] + per_noise[self.rewards] * fit.noise
        return np.asarray(offer.upper_bounds(theta, root, radius))
