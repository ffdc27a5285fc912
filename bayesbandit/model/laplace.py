"""A regression under any likelihood, kept current at a cost that does not grow with the rounds.

About an estimate of a row's score, its log likelihood is nearly a parabola. So a `Ridge` on the
sums of those parabolas holds the Laplace approximation. The latest rows are kept, and now and then
expanded again about the present estimate. An older row keeps the parabola that it had when it was
dropped.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from bayesbandit.core import compiled
from bayesbandit.core.blocks import take
from bayesbandit.core.buffer import Buffer
from bayesbandit.core.observations import Correction, Observation, Row
from bayesbandit.core.protocols import Problem, Scalar, Theta
from bayesbandit.likelihoods import Likelihood
from bayesbandit.linear import ridge
from bayesbandit.linear.ridge import Matrices, Penalty, Ridge, Rule
from bayesbandit.linear.statistics import Expansion, Statistics, add_to_block, take_block

WINDOW = 4096  # the rows that are kept
_PAGE = 128
_REFIT_GROWTH = 0.1  # a refit comes when the rounds have grown by this share,
_LONGEST_WAIT = 512  # or by this many
_MOST_NEWTON_STEPS = 25
_TOLERANCE = 1e-3  # in units of the score
_FAR = 0.5


class Quadratic(NamedTuple):
    """The log likelihood θ·moment − θᵀ·gram·θ/2, block by block."""

    gram: Matrices
    moment: Theta

    def __call__(self, theta: Theta) -> Scalar:
        return jnp.vdot(theta, self.moment - jnp.matvec(self.gram, theta) / 2)

    def plus(self, likelihood: Likelihood, rows: Row, theta: Theta) -> "Quadratic":
        """Add the parabolas of several rows, expanded about θ."""
        expansion = likelihood.expand(_scores(rows, theta), rows.reward)
        precisions, shifts = (_weighted(rows, values) for values in expansion)
        weighted = precisions[:, None] * rows.played
        if len(theta) == 1:
            gram, moment = weighted.T @ rows.played, shifts @ rows.played
            return Quadratic(self.gram + gram[None], self.moment + moment[None])
        return Quadratic(
            self.gram.at[rows.block].add(weighted[:, :, None] * rows.played[:, None]),
            self.moment.at[rows.block].add(shifts[:, None] * rows.played),
        )


class Laplace(NamedTuple):
    """The regression.

    Attributes:
        fit: The Laplace approximation.
        window: The latest rows.
        older: The log likelihood of the rows before those.
        dispersion: The number by which the log likelihood is divided in `fit`.
    """

    fit: Ridge
    window: Buffer
    older: Quadratic
    dispersion: Scalar

    @classmethod
    def empty(cls, problem: Problem, rule: Rule) -> Self:
        fit = ridge.init(problem, rule)
        capacity = min(_PAGE * -(-(problem.rounds or WINDOW) // _PAGE), WINDOW)
        window = Buffer.empty(Row.blank(problem.dim), capacity)
        return cls(fit, window, Quadratic(fit.statistics.gram, fit.statistics.moment), jnp.ones(()))

    @property
    def statistics(self) -> Statistics:
        return self.fit.statistics

    def excess(self, likelihood: Likelihood, theta: Theta) -> Scalar:
        """The log likelihood less its approximation, up to a constant; exact in the window."""
        rows = self.window.rows
        of_window = _weighted(rows, likelihood.log_prob(_scores(rows, theta), rows.reward)).sum()
        approximation = Quadratic(self.statistics.gram, self.statistics.moment)
        return (self.older(theta) + of_window) / self.dispersion - approximation(theta)

    def add(self, likelihood: Likelihood, rule: Rule, observation: Observation) -> "Laplace":
        """Add one round, expanded about the score that it leaves itself."""
        fit = self.fit
        block, played, reward, weight = row = observation.row
        before, variance = self._score(row)
        after = likelihood.mode(before, variance, reward, weight / self.dispersion)
        precision, shift = expansion = self._expansion(likelihood, after, reward)
        root = (weight * precision) ** 0.5
        fit = ridge.rank_one(fit, block, root * played, root * shift / precision)
        grown = self._replace(
            fit=fit._replace(statistics=fit.statistics.add(observation, expansion)),
            window=self.window.add(row),
            older=self.older.plus(likelihood, take(self.window.oldest, None), self.fit.mean),
        )
        return grown._refitted_if_due(likelihood, rule)

    def corrected(self, likelihood: Likelihood, rule: Rule, correction: Correction) -> "Laplace":
        """Give a past row another reward. Its parabola keeps its curvature until the next refit.

        For clicks and counts the log likelihood is linear in the reward, so that is exact however
        old the row is. A row that is taken back after it has left the window leaves its curvature.
        """
        fit, old, new = self.fit, correction.old.row, correction.new.row
        score, variance = self._score(new)
        slopes = [row.weight * likelihood.slope(score, row.reward) for row in (old, new)]
        change = slopes[1] - slopes[0]
        older_change = jnp.where(self.window.holds(correction.age), 0, change) * new.played
        change /= self.dispersion

        sums = fit.statistics.corrected(correction, Expansion(0.0, 0.0))
        moment = add_to_block(sums.moment, new.block, change * new.played)
        root = take_block(fit.root, new.block)
        fit = fit._replace(
            statistics=sums._replace(moment=moment),
            mean=add_to_block(fit.mean, new.block, change * (root @ (new.played @ root))),
            # The refit comes sooner, the more the score moves, and at once if the row is gone.
            due=fit.due * (1 - jnp.abs(variance * change)) * (new.weight == old.weight),
        )
        older = self.older._replace(moment=add_to_block(self.older.moment, new.block, older_change))
        window = self.window.revised(correction.age, reward=new.reward, weight=new.weight)
        return Laplace(fit, window, older, self.dispersion)._refitted_if_due(likelihood, rule)

    def refitted(self, likelihood: Likelihood, rule: Rule) -> "Laplace":
        """Choose the prior again, and find the mode under it by Newton's method."""
        fit = self.fit
        refitting = self._replace(dispersion=self._estimated_dispersion(likelihood))

        def step(search: _Search) -> _Search:
            statistics = refitting._expanded(likelihood, search.theta)
            # A prior that was learnt far from the mode may be wrong, and would hold θ there.
            is_far = search.reach > _FAR
            penalty = compiled.update_if(is_far, lambda _: rule(statistics), search.penalty)
            move = ridge.solve(statistics, penalty).mean - search.theta
            reach = jnp.abs(_scores(self.window.rows, move)).max()
            # A long step is shortened, so that each surely gains.
            theta = search.theta + move * jnp.where(reach > _TOLERANCE, jnp.log1p(reach) / reach, 1)
            return _Search(theta, statistics, penalty, reach, search.steps + 1)

        far, no_steps = jnp.array(jnp.inf), jnp.zeros((), int)
        start = _Search(fit.mean, fit.statistics, fit.penalty, far, no_steps)
        _, statistics, penalty, _, _ = jax.lax.while_loop(_goes_on, step, start)
        fit = ridge.rebuild(fit._replace(statistics=statistics, penalty=penalty), None)
        due = statistics.rounds + jnp.minimum(_REFIT_GROWTH * statistics.rounds, _LONGEST_WAIT)
        return refitting._replace(fit=fit._replace(due=due))

    def skew(self, likelihood: Likelihood, draws: Float[Array, "draws blocks dim"]) -> Theta:
        """How far the posterior's mean lies from its mode, given Gaussian draws about that.

        With few events the log odds reach further down than up, so those draws would overstate
        every rate. This is one step of variational inference. The window stands for all rows.
        """
        rows, mode = self.window.rows, draws.mean(0)

        def slopes(theta: Theta) -> Float[Array, " rows"]:
            return _weighted(rows, likelihood.slope(_scores(rows, theta), rows.reward))

        excess = jax.lax.map(slopes, draws).mean(0) - slopes(mode)
        excess *= self.statistics.rounds / rows.weight.sum() / self.dispersion
        gradient = jnp.zeros_like(mode).at[rows.block].add(excess[:, None] * rows.played)
        deviations = draws - mode[None]
        step = jnp.tensordot(jnp.tensordot(deviations, gradient), deviations, 1) / len(draws)
        return jnp.nan_to_num(step / (1 + jnp.abs(_scores(rows, step)).max()))

    def with_only_arms(self, kept: np.ndarray, fresh: "Laplace") -> "Laplace":
        """The mean reward, which centres the prior, stays that of all rounds."""
        fit = ridge.solve(self.statistics.only_blocks(kept), self.fit.penalty.only_blocks(kept))
        window = self.window.with_only_arms(kept, fresh.window)
        return Laplace(fit, window, take(self.older, kept), self.dispersion)

    def _refitted_if_due(self, likelihood: Likelihood, rule: Rule) -> "Laplace":
        def refit(_: tuple[Ridge, Scalar]) -> tuple[Ridge, Scalar]:
            refitted = self.refitted(likelihood, rule)
            return refitted.fit, refitted.dispersion

        is_due = (self.statistics.rounds >= self.fit.due) | ridge.sizes_changed(self.fit)
        fit, dispersion = compiled.update_if(is_due, refit, (self.fit, self.dispersion))
        return self._replace(fit=fit, dispersion=dispersion)

    def _score(self, row: Row) -> tuple[Scalar, Scalar]:
        """The mean and the variance of a row's score."""
        whitened = row.played @ take_block(self.fit.root, row.block)
        return row.played @ take_block(self.fit.mean, row.block), whitened @ whitened

    def _expansion(self, likelihood: Likelihood, score: Scalar, reward: Scalar) -> Expansion:
        return Expansion(*(each / self.dispersion for each in likelihood.expand(score, reward)))

    def _expanded(self, likelihood: Likelihood, theta: Theta) -> Statistics:
        """The sums of all rows, with those of the window expanded about θ."""
        pages = jax.tree.map(
            lambda rows: rows.reshape(-1, _PAGE, *rows.shape[1:]), self.window.rows
        )
        filled = jnp.minimum(-(-self.window.added // _PAGE), len(pages.reward))

        def add_page(page: Int[Array, ""], total: Quadratic) -> Quadratic:
            return total.plus(likelihood, take(pages, page), theta)

        gram, moment = jax.lax.fori_loop(0, filled, add_page, self.older)
        return self.statistics._replace(
            gram=gram / self.dispersion, moment=moment / self.dispersion
        )

    def _estimated_dispersion(self, likelihood: Likelihood) -> Scalar:
        """Pearson's estimate over the window, and at least 1."""
        if not likelihood.overdispersed:
            return self.dispersion
        rows, fit = self.window.rows, self.fit
        scores = _scores(rows, fit.mean)
        precisions, _ = likelihood.expand(scores, rows.reward)
        squares = _weighted(rows, likelihood.slope(scores, rows.reward) ** 2 / precisions).sum()
        fitted_weights = jnp.vdot(fit.root, self.statistics.gram @ fit.root)
        freedom = rows.weight.sum() * (1 - jnp.nan_to_num(fitted_weights / self.statistics.rounds))
        return jnp.maximum((squares + 1) / (jnp.maximum(freedom, 0) + 1), 1)


class _Search(NamedTuple):
    theta: Theta
    statistics: Statistics
    penalty: Penalty
    reach: Scalar
    steps: Int[Array, ""]


def _goes_on(search: _Search) -> Bool[Array, ""]:
    return (search.reach > _TOLERANCE) & (search.steps < _MOST_NEWTON_STEPS)


def _scores(rows: Row, theta: Theta) -> Float[Array, " rows"]:
    """a·θ for each row, and zero for one without weight."""
    one_block = len(theta) == 1
    scores = rows.played @ theta[0] if one_block else jnp.vecdot(rows.played, theta[rows.block])
    return jnp.where(rows.weight > 0, scores, 0)


def _weighted(rows: Row, values: Array) -> Array:
    """The reward of an empty slot may be impossible, so its value is not even multiplied."""
    return jnp.where(rows.weight > 0, rows.weight * values, 0)
