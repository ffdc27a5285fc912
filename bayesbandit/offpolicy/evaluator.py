"""The work on one log that all its targets share, and each target's estimates."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from bayesbandit.core import checks, compiled
from bayesbandit.core.checks import InputError
from bayesbandit.data.logs.log import Log
from bayesbandit.offpolicy import (
    adaptivity,
    crossfit,
    estimators,
    propensity_model,
    reward_model,
    targets,
)
from bayesbandit.offpolicy.crossfit import LinearScores, Scale
from bayesbandit.offpolicy.intervals import Bounds, Estimate, Intervals, effective_size
from bayesbandit.offpolicy.targets import EvaluatedPolicy

_THREADS = ThreadpoolController()  # finding the libraries takes longer than evaluating a small log

Advance = Callable[[float], object]
"""Is told of each further share of a target's play that is done."""


class Outcome(NamedTuple):
    """What a log says of one target.

    Attributes:
        estimates: By estimator, less those that have no rows to go on.
        ess: The weights' effective sample size.
        replayed: The rows that replay kept in an average run, rounded up.
        runs: How often the target was played.
        poor_overlap: What is wrong, if the log has too little of what the target would do.
        no_replay: Why replay kept no row, if so.
    """

    estimates: dict[str, Estimate]
    ess: float
    replayed: int
    runs: int = 1
    poor_overlap: str | None = None
    no_replay: str | None = None


class _Models(NamedTuple):
    """What is fitted to a log: each logged arm's chance, and a model of rewards with its units."""

    propensities: np.ndarray
    scale: Scale
    rewards: LinearScores


class _Run(NamedTuple):
    """A target's chance of each row's logged arm, and the rest as in `estimators.Terms`."""

    chances: np.ndarray
    predicted: np.ndarray
    expected: np.ndarray
    unlogged: np.ndarray


class Evaluator:
    """Evaluates targets on one log. They share its models, which are fitted on first use.

    Attributes:
        log: The given log in its `learning_order`, so that no sorting of a file changes a result.
        counted: The rows that the estimates are of: those with a weight and, if any row has one, a
            propensity. Models and learning policies learn from the others too.
    """

    def __init__(
        self,
        log: Log,
        *,
        seed: int,
        level: float,
        runs: int | None = None,
        draws: int | None = None,
    ) -> None:
        if not isinstance(log, Log):
            raise InputError(f"log must come from bb.read_log; got {type(log).__name__}")
        if len(log) < 2:
            raise InputError(f"an interval needs a log of at least 2 rows; got {len(log)}")
        self._given = log
        self._order = log.learning_order()
        self.log = log = log[self._order]
        self.seed = checks.seed(seed)
        self.level = checks.number("level", level)
        if not 0 < self.level < 1:
            raise InputError(f"level must be above 0 and below 1, such as 0.95; got {level!r}")
        self.runs = checks.optional_integer("runs", runs, least=2) or _usual_runs(len(log))
        self.draws = checks.optional_integer("draws", draws)

        self._row_weights = _row_weights(log)
        self.counted = np.flatnonzero(self._row_weights)
        with _THREADS.limit(limits=1, user_api="blas"):
            adaptive = adaptivity.is_adaptive(log, self.counted, np.random.default_rng(self.seed))
        clusters = _clusters(log, self.counted)
        self.intervals = Intervals(self.level, Bounds.of(log.rewards), clusters, adaptive)

    @compiled.entry_point
    def prepare(self, target: Any) -> EvaluatedPolicy:
        """The target, once it is known to suit the log."""
        return targets.prepare(self._given, self._order, self.log, target, self.seed, self.draws)

    @compiled.entry_point
    def estimate(self, target: EvaluatedPolicy, advance: Advance = lambda _: None) -> Outcome:
        """Play the target, and apply each estimator."""
        # The fits are many and small, and more threads would only wait for each other.
        with _THREADS.limit(limits=1, user_api="blas"):
            terms = self._terms(target, advance)
        propensities_known = self.log.propensities is not None
        return Outcome(
            estimates=estimators.estimates(terms, self.intervals.bounds, propensities_known),
            ess=effective_size(terms.total_weights),
            replayed=int(np.ceil(terms.accepted.sum(1).mean())),
            runs=len(terms.weights),
            poor_overlap=estimators.poor_overlap(terms),
            no_replay=None if terms.accepted.any() else self._why_no_replay(terms),
        )

    def logged(self) -> Outcome:
        """The policy that wrote the log, of which every estimator gives the mean reward."""
        row_weights = self._row_weights[self.counted]
        mean = estimators.logged(self.log.rewards[self.counted], row_weights, self.intervals.bounds)
        return Outcome(dict.fromkeys(estimators.NAMES, mean), mean.size, len(self.counted))

    @cached_property
    def _models(self) -> _Models:
        propensity_rng, reward_rng, _ = np.random.default_rng(self.seed).spawn(3)
        if self.log.propensities is None:
            propensities = propensity_model.estimate(self.log, propensity_rng)
        else:
            propensities = np.where(self.log.has_propensity, self.log.propensities, 1.0)
        return _Models(propensities, *reward_model.fit(self.log, reward_rng))

    def _terms(self, target: EvaluatedPolicy, advance: Advance) -> estimators.Terms:
        *_, replay_rng = np.random.default_rng(self.seed).spawn(3)
        propensities = self._models.propensities
        count = self.runs if target.is_random else 1
        runs = [
            self._play(target, run, lambda share: advance(share / count)) for run in range(count)
        ]
        chances = np.stack([run.chances for run in runs])
        uniform = replay_rng.random((self.runs, len(self.log)))
        accepted = target.accepted(chances, self._row_weights / propensities, uniform)

        rows = self.counted
        return estimators.Terms(
            rewards=self.log.rewards[rows],
            row_weights=self._row_weights[rows],
            predicted=runs[0].predicted[rows],
            weights=chances[:, rows] / propensities[rows],
            expected=np.stack([run.expected[rows] for run in runs]),
            accepted=accepted[:, rows],
            unlogged=np.mean([run.unlogged[rows] @ self._row_weights[rows] for run in runs])
            / len(rows),
        )

    def _play(self, target: EvaluatedPolicy, number: int, advance: Advance) -> _Run:
        """Walk the log a slice at a time, and keep a few numbers for each row."""
        log = self.log
        propensities, scale, model = self._models
        of_logged_arm, predicted, expected, unlogged = np.empty((4, len(log)))
        never_logged = np.bincount(log.chosen[self.counted], minlength=log.width) == 0
        for rows, chances in target.chances(number):
            features = scale(crossfit.with_slots(log, rows, log.features(rows)))
            scores = np.clip(model.scores(rows, features), *self.intervals.bounds)
            logged = np.arange(len(rows)), log.chosen[rows]
            of_logged_arm[rows] = chances[logged]
            predicted[rows] = scores[logged]
            expected[rows] = np.einsum("ra,ra->r", chances, scores)
            was_certain = propensities[rows] == 1
            unlogged[rows] = np.where(was_certain, 1 - chances[logged], chances @ never_logged)
            advance(len(rows) / len(log))
        return _Run(of_logged_arm, predicted, expected, unlogged)

    def _why_no_replay(self, terms: estimators.Terms) -> str:
        if not terms.weights.any():
            return "replay and snips are NaN, since the target never picks the logged arm"
        worth = terms.row_weights / self._models.propensities[self.counted]
        return (
            "replay is NaN, since it kept no row: of a learning policy it keeps about one in "
            f"{worth.max():,.0f}, which the least propensity sets, and there are {len(worth):,}"
        )


def _usual_runs(rows: int) -> int:
    """On a longer log a run costs more, and more of a target's luck averages out within it."""
    if rows <= 5_000:
        return 4
    return 3 if rows <= 100_000 else 2


def _row_weights(log: Log) -> np.ndarray:
    """What each row counts for: 1 on average in those that count, and 0 in the others."""
    weights = np.ones(len(log)) if log.weights is None else log.weights
    if log.propensities is not None:
        weights = weights * log.has_propensity
    counted = np.count_nonzero(weights)
    if counted < 2:
        raise InputError(
            "an interval needs at least 2 rows with a propensity and a weight above 0; "
            f"got {counted} of {len(log):,}"
        )
    return weights / (weights.sum() / counted)


def _clusters(log: Log, rows: np.ndarray) -> np.ndarray | None:
    """Rows with one id, such as those of a ranking, are one decision."""
    if log.ids is None:
        return None
    codes, different = pd.factorize(log.ids[rows])
    return None if len(different) == len(rows) else codes
