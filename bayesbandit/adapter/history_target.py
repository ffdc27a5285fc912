"""The posterior of a NumPyro model of a `History`."""

from collections.abc import Callable
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from numpyro.infer.util import constrain_fn, potential_energy

from bayesbandit.adapter.history import History
from bayesbandit.adapter.history_survey import ModelFunction, dims, no_optimism, survey
from bayesbandit.adapter.latents import Latents, runnable, seeded
from bayesbandit.core.draws import LabelledSites
from bayesbandit.core.observations import Rows
from bayesbandit.core.protocols import Problem, Scalar, Theta
from bayesbandit.linear.ridge import Ridge
from bayesbandit.posterior.target import TRACING, LinearTarget, Position, Sites, Whitening


class ModelTarget(LinearTarget):
    """The posterior of all its latent sites, unconstrained and whitened. Its site "theta" is θ."""

    planar: ClassVar[bool] = False

    function: ModelFunction = eqx.field(static=True)
    latents: Latents
    problem: Problem
    fit: Ridge
    rows: Rows | None
    approximation: Whitening
    noise_variance: Scalar

    @property
    def whitening(self) -> Whitening:
        return self.approximation

    @property
    def tilt(self) -> Scalar:
        """The weight that the model itself gives to `history.optimism`."""

        def potential_with(value: Scalar) -> Scalar:
            return self.with_optimism(lambda _: value).raw_potential(self.whitening.centre)

        return -jax.grad(potential_with)(0.0)

    def raw_potential(self, raw: Position) -> Scalar:
        values = self.latents.unflatten(raw)
        with TRACING, jax.numpy_rank_promotion("allow"):
            return potential_energy(self._model(), (), {}, values)

    def potential(self, z: Position) -> Scalar:
        return self.raw_potential(self.whitening.raw(z))

    def sites(self, z: Position) -> Sites:
        sites = self._constrained(z)
        reported = {name: sites[name] for name in survey(self.function, self.problem).reported}
        return LabelledSites(reported, dims(self.function, self.problem))

    def theta(self, z: Position) -> Theta:
        return self.with_optimism(no_optimism)._constrained(z)["theta"]

    def _constrained(self, z: Position) -> Sites:
        values = self.latents.unflatten(self.whitening.raw(z))
        with TRACING, jax.numpy_rank_promotion("allow"):
            sites = constrain_fn(self._model(), (), {}, values, return_deterministic=True)
        return sites | {"theta": jnp.atleast_2d(sites["theta"])}

    def _model(self) -> Callable[[], Any]:
        optimism: Any = self.optimism  # or what `with_optimism` has put in its place
        numbers = self.inverse_temperature, self.feel_good, self.noise_variance
        history = History(*numbers, self.problem, self.fit, optimism, self._rows)
        return seeded(runnable(self.function, history))

    def _rows(self) -> Rows:
        assert self.rows is not None, "the model did not read any rows when it was first run"
        return self.rows
