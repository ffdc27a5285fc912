"""The posterior of a regression:

prior · exp(β Σ log p(r | x) + βλ Σ min(clip, max E[r | a]))
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from bayesbandit.adapter.regression_function import Function, Units
from bayesbandit.adapter.regression_survey import dims, outline, survey
from bayesbandit.core.blocks import take
from bayesbandit.core.buffer import FirstRows
from bayesbandit.core.draws import LabelledSites
from bayesbandit.core.observations import Rows
from bayesbandit.core.protocols import Offer, Scalar, Scores
from bayesbandit.posterior.arm_sets import ArmSets, Page
from bayesbandit.posterior.loss import clipped
from bayesbandit.posterior.target import Position, Promises, Sites, Target, Whitening

_PAGE = 128  # rows

Term = Callable[[Sites], Scalar]
"""What some past rounds add to a sum, given the latent values."""


class RegressionTarget(Target):
    """The posterior of all latent sites, unconstrained and whitened.

    The function sees none but real rows and arms that were on offer. Where it has a copy for each
    arm, every site has the arm as its first axis.
    """

    function: Function = eqx.field(static=True)
    rows: FirstRows
    units: Units
    sets: ArmSets
    approximation: Whitening
    inverse_temperature: Scalar
    feel_good: Scalar
    clip: Array | float | None
    smooth: Array | float | None
    smooth_clip: Array | float | None

    @property
    def whitening(self) -> Whitening:
        return self.approximation

    @property
    def rounds(self) -> Int[Array, ""]:
        return self.rows.added

    def potential(self, z: Position) -> Scalar:
        raw = self.whitening.raw(z)
        optimism = _total(RegressionTarget._over_sets, self, self._values(raw))
        return self.untilted(raw) - self.inverse_temperature * self.feel_good * optimism

    def untilted(self, raw: Position) -> Scalar:
        """The potential of raw coordinates, without the feel-good term."""
        log_likelihood = _total(RegressionTarget._over_rows, self, self._values(raw))
        return self._prior_potential(raw) - self.inverse_temperature * log_likelihood

    def estimate(self, z: Position, key: PRNGKeyArray, rows: int) -> Scalar:
        """An estimate from so many random played rounds, and as many arms of past sets."""
        raw = self.whitening.raw(z)
        rows_key, sets_key = jax.random.split(key)
        played = take(self.rows.rows, jax.random.randint(rows_key, (rows,), 0, self.rounds))
        offers = self.sets.drawn(max(rows // self.sets.arms, 1), sets_key)

        def from_the_past(values: Sites) -> Scalar:
            log_likelihood = self._log_likelihoods(values, played).mean()
            optimism = self._best(values, offers).mean()
            return self.rounds * log_likelihood + self.feel_good * self.sets.rounds * optimism

        past = jax.lax.cond(self.rounds > 0, from_the_past, lambda _: 0.0, self._values(raw))
        return self._prior_potential(raw) - self.inverse_temperature * past

    def scores(self, z: Position, offer: Offer) -> Scores:
        offers = take(Offer(*offer), jnp.newaxis)
        return self._means(self._values(self.whitening.raw(z)), offers)[0]

    def promises(self) -> Promises:
        tilt = self.inverse_temperature * self.feel_good
        return Promises.of(
            self.scores, self.sets, tilt, self.clip, self.function.problem.tasks or 1
        )

    def sites(self, z: Position) -> Sites:
        constrained = partial(self.function.constrained, deterministic=True)
        sites = self._of_each_copy(constrained, self.whitening.raw(z))
        copies = ("arm",) if self.function.has_copies else ()
        names = survey(self.function).reported
        axes = {name: (*copies, *dims(self.function)[name]) for name in names}
        return LabelledSites({name: sites[name] for name in names}, axes)

    def _of_each_copy(self, method: Callable[[Sites, Units], Any], raw: Position) -> Any:
        def of_one(raw: Array) -> Any:
            return method(outline(self.function).latents.unflatten(raw), self.units)

        if not self.function.has_copies:
            return of_one(raw)
        return jax.vmap(of_one)(raw.reshape(self.sets.arms, -1))

    def _values(self, raw: Position) -> Sites:
        return dict(self._of_each_copy(self.function.constrained, raw))

    def _prior_potential(self, raw: Position) -> Scalar:
        return jnp.sum(self._of_each_copy(self.function.prior_potential, raw))

    def _log_likelihoods(self, values: Sites, rows: Rows) -> Float[Array, " rows"]:
        if not self.function.has_copies:
            return rows.weights * self.function.log_likelihoods(values, rows, self.units)

        def of_row(row: Rows) -> Scalar:
            own = take(values, row.chosen)
            return self.function.log_likelihoods(own, take(row, jnp.newaxis), self.units)[0]

        return rows.weights * jax.vmap(of_row)(rows)

    def _means(self, values: Sites, offers: Offer) -> Float[Array, "offers arms"]:
        """The coming round's expected rewards. An arm not on offer gets that of one that is."""
        count, arms = offers.mask.shape
        tasks = jnp.zeros(count, int) if offers.task is None else offers.task

        def rows_of(x: Array, arm: Array, tasks: Array) -> Rows:
            rounds = jnp.full(len(x), self.rounds)
            return Rows.of(x, arm, jnp.ones(len(x)))._replace(tasks=tasks, rounds=rounds)

        if self.function.has_copies:
            of_arm = jax.vmap(self.function.means, (0, None, None), out_axes=1)
            return of_arm(
                values, rows_of(offers.features, jnp.zeros(count, int), tasks), self.units
            )

        arm = jnp.where(offers.mask, jnp.arange(arms)[None], offers.mask.argmax(1)[:, None])
        if offers.per_arm:
            x = jnp.repeat(offers.features, arms, axis=0)
        else:
            x = jnp.take_along_axis(offers.features, arm[..., None], 1).reshape(count * arms, -1)
        rows = rows_of(x, arm.ravel(), jnp.repeat(tasks, arms))
        return self.function.means(values, rows, self.units).reshape(count, arms)

    def _best(self, values: Sites, offers: Offer) -> Float[Array, " offers"]:
        best = offers.maximum(offers.available(self._means(values, offers)), self.smooth, axis=-1)
        return clipped(best, self.clip, self.smooth_clip)

    def _over_rows(self, of_term: Callable[[Term], Any], zero: Any) -> Any:
        def add_page(page: Int[Array, ""], total: Any) -> Any:
            places = page * _PAGE + jnp.arange(_PAGE)
            is_real = places < self.rounds
            rows = take(self.rows.rows, jnp.where(is_real, places, 0))

            def term(values: Sites) -> Scalar:
                return jnp.where(is_real, self._log_likelihoods(values, rows), 0).sum()

            return jax.tree.map(jnp.add, total, of_term(term))

        return jax.lax.fori_loop(0, -(-self.rounds // _PAGE), add_page, zero)

    def _over_sets(self, of_term: Callable[[Term], Any], zero: Any) -> Any:
        def over(page: Page) -> Any:
            stored = Offer(page.product(lambda features: features).T.astype(float), page.mask.T)
            offers = jax.vmap(_or_else, (0, 0, None))(page.weights > 0, stored, self.sets.latest)
            offers = offers._replace(task=page.tasks)
            return of_term(lambda values: page.weights @ self._best(values, offers))

        return self.sets.total_by_page(over, zero, active=self.feel_good != 0)


def _or_else(is_real: Bool[Array, ""], offer: Offer, other: Offer) -> Offer:
    return jax.tree.map(partial(jnp.where, is_real), offer, other)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _total(over: Callable[..., Any], target: RegressionTarget, values: Sites) -> Scalar:
    """A sum over as many pages as are filled. JAX cannot go backwards through such a loop."""
    return over(target, lambda term: term(values), jnp.zeros(()))


@_total.defjvp
def _total_jvp(over: Callable[..., Any], primals: Any, tangents: Any) -> tuple[Scalar, Any]:
    (target, values), (_, direction) = primals, tangents
    zero = jnp.zeros(()), jax.tree.map(jnp.zeros_like, values)
    value, gradient = over(target, lambda term: jax.value_and_grad(term)(values), zero)
    return value, sum(jnp.vdot(gradient[name], direction[name]) for name in values)
