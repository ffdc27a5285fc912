"""How each of blackjax's algorithms is set up for a posterior that is nearly N(0, I)."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from bayesbandit.core.checks import InputError
from bayesbandit.core.protocols import Scalar

Settings = dict[str, Any]


class Recipe(NamedTuple):
    """What the driver of chains must know of an algorithm.

    Attributes:
        defaults: Its settings, from the step size and the number of coordinates.
        step_name: The setting that the step size decides, or None if there is none.
        acceptance: The rate that adaptation aims for.
        longest_step: Where adaptation stops.
        fixed_step: The default step size of an algorithm whose step size cannot be adapted.
        adjusted: Whether it is unbiased in the long run.
        isokinetic: Whether it moves at unit speed, for which it needs two coordinates.
        gaussian_prior: Whether it takes the log density relative to that of N(0, I).
        minibatches: Whether it takes estimates of the gradient in place of the log density.
    """

    defaults: Callable[[Scalar, int], Settings] = lambda step, size: {}
    step_name: str | None = "step_size"
    acceptance: float = 0.7
    longest_step: float = math.sqrt(2)
    fixed_step: float | None = None
    adjusted: bool = True
    isokinetic: bool = False
    gaussian_prior: bool = False
    minibatches: bool = False


def _unit_mass(step: Scalar, size: int) -> Settings:
    return {"inverse_mass_matrix": jnp.ones(size)}


def _hmc(step: Scalar, size: int) -> Settings:
    return _unit_mass(step, size) | {"num_integration_steps": 3}


def _rmhmc(step: Scalar, size: int) -> Settings:
    return {"mass_matrix": jnp.ones(size), "num_integration_steps": 3}


def _ghmc(step: Scalar, size: int) -> Settings:
    """A friction of 1, as `ULMC` has. The slice drifts half as fast as the momentum is renewed."""
    alpha = 1 - jnp.exp(-2 * step)
    return {"momentum_inverse_scale": jnp.ones(size), "alpha": alpha, "delta": alpha / 2}


def _additive_walk(step: Scalar, size: int) -> Settings:
    return {"random_step": lambda key, z: step * jax.random.normal(key, z.shape)}


def _walk(step: Scalar, size: int) -> Settings:
    return {"proposal_generator": lambda key, z: z + step * jax.random.normal(key, z.shape)}


_STOCHASTIC = Recipe(fixed_step=0.1, adjusted=False, minibatches=True)

RECIPES = {
    "mala": Recipe(),
    "barker": Recipe(_unit_mass),
    "hmc": Recipe(_hmc),
    "mhmc": Recipe(_hmc),
    "rmhmc": Recipe(_rmhmc),
    "dhmc": Recipe(_unit_mass),
    "dmhmc": Recipe(_unit_mass),
    "nuts": Recipe(_unit_mass),
    # A rejection turns the momentum round, so rejections must be rare.
    "ghmc": Recipe(_ghmc, acceptance=0.9),
    # These two reject for other reasons than the step size, which adaptation would shrink in vain.
    "gist_step_size": Recipe(_unit_mass, "initial_step_size", fixed_step=1.0),
    "gist_trajectory_length": Recipe(_unit_mass, fixed_step=0.5),
    "mclmc": Recipe(
        lambda step, size: {"L": size**0.5}, fixed_step=0.6, adjusted=False, isokinetic=True
    ),
    "adjusted_mclmc": Recipe(
        lambda step, size: {"num_integration_steps": 2}, acceptance=0.9, isokinetic=True
    ),
    "adjusted_mclmc_dynamic": Recipe(acceptance=0.9, isokinetic=True),
    "mgrad_gaussian": Recipe(
        lambda step, size: {"cov_svd": (jnp.eye(size), jnp.ones(size), jnp.eye(size))},
        longest_step=20.0,
        gaussian_prior=True,
    ),
    "sgld": _STOCHASTIC,
    "sghmc": _STOCHASTIC._replace(defaults=lambda step, size: {"alpha": 1.0}),
    "sgnht": _STOCHASTIC._replace(defaults=lambda step, size: {"alpha": 1.0}),
    "elliptical_slice": Recipe(
        lambda step, size: {"mean": jnp.zeros(size), "cov": jnp.ones(size)},
        step_name=None,
        gaussian_prior=True,
    ),
    "slice_sampling": Recipe(step_name="width", fixed_step=2.0),
    "coordinate_slice": Recipe(step_name="initial_widths", fixed_step=2.0),
    "additive_step_random_walk": Recipe(_additive_walk, "random_step", acceptance=0.3),
    "rmh": Recipe(_walk, "proposal_generator", acceptance=0.3),
    "irmh": Recipe(step_name=None),
}


def recipe_for(name: str) -> Recipe:
    """The recipe of the algorithm that has this name in blackjax, or an error that says why not."""
    if name in RECIPES:
        return RECIPES[name]
    cause = "it is not known to move one point on a log density"
    if name.startswith("laplace"):
        cause = "it needs a model with latent Gaussian variables to integrate out"
    elif name in ("orbital_hmc", "csgld"):
        cause = "its draws follow the posterior only once they are weighted"
    elif name.endswith(("smc", "tuning")) or name in ("svgd", "nss", "nsswig"):
        cause = "it moves a whole population of particles, and not one point"
    raise InputError(
        f"blackjax.{name} cannot serve, since {cause}; use one of {', '.join(RECIPES)}"
    )
