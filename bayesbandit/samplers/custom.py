"""Any NumPyro kernel class."""

import inspect
import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import equinox as eqx
import numpy as np
import numpyro.infer
from jaxtyping import PRNGKeyArray
from numpyro.infer.ensemble import EnsembleSampler
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.sa import SA

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.component import function_and_keywords
from bayesbandit.core.protocols import Scalar
from bayesbandit.posterior.target import Position, Potential
from bayesbandit.samplers.chain import FARTHEST
from bayesbandit.samplers.hmc import LONGEST_PATH
from bayesbandit.samplers.kernel import Kernel
from bayesbandit.samplers.markov import Shaped

# With their own adaptation off, these carry nothing from one step to the next.
_STATELESS = (numpyro.infer.HMC, numpyro.infer.NUTS, numpyro.infer.BarkerMH)

# NumPyro's settings that act only in its own warm-up or with its own model, and what serves here.
_MASS = "the coordinates are whitened instead, which precondition=False turns off"
_NOT_IN_FORCE = {
    "adapt_mass_matrix": _MASS,
    "dense_mass": _MASS,
    "regularize_mass_matrix": _MASS,
    "find_heuristic_step_size": "the step size is adapted from a fixed start",
    "init_strategy": "chains start from the whitened posterior",
    "model": "give a model to FGTS(model=...)",
    "potential_fn": "give a model to FGTS(model=...)",
}


class Custom(Kernel):
    """Any NumPyro kernel that takes `potential_fn` and moves one point.

    Each move builds the kernel as follows, with NumPyro's own adaptation off:

        factory(potential_fn=U, step_size=ε)

    Source: the interface is NumPyro's `MCMCKernel`, and the algorithm is the kernel's own.

    Args:
        factory: The kernel's class, or a `functools.partial` of it. A `step_size` in the partial
            is used as it is, and a `target_accept_prob` is what adaptation aims for. A setting that
            would have no effect is refused. The other arguments are those of `Kernel`.

    Examples:
        >>> from functools import partial
        >>> import numpyro.infer
        >>> import bayesbandit as bb
        >>> sampler = bb.samplers.Custom(partial(numpyro.infer.HMC, step_size=0.5), jump=True)
        >>> bb.FGTS(sampler=sampler).sampler.step_size
        0.5
    """

    factory: Callable[..., MCMCKernel] = eqx.field(static=True)
    has_metropolis_test: bool = eqx.field(static=True)

    def __init__(
        self,
        factory: Callable[..., MCMCKernel],
        *,
        steps: int = 1,
        step_size: float | None = None,
        precondition: bool = True,
        jump: bool = False,
        chains: int = 1,
    ) -> None:
        cls, given = function_and_keywords(factory)
        _check_class(cls, factory)
        if step_size is not None and "step_size" in given:
            raise InputError("step_size is given twice, here and in the partial")
        step_size = given.get("step_size", step_size)
        super().__init__(
            steps=steps, step_size=step_size, precondition=precondition, jump=jump, chains=chains
        )
        self.factory = factory
        _check_settings(cls, given, has_fixed_step=self.step_size is not None)
        self.has_metropolis_test = self.trial_run(cls.__name__)
        if not self.has_metropolis_test and _asks_for_adaptation(given):
            raise InputError(
                f"{cls.__name__} reports no accept_prob, so its step size cannot be adapted; leave "
                "target_accept_prob and adapt_step_size out"
            )

    @property
    def acceptance(self) -> float:  # type: ignore[override]
        _, given = function_and_keywords(self.factory)
        return float(given.get("target_accept_prob", Kernel.acceptance))

    @property
    def adapts(self) -> bool:
        _, given = function_and_keywords(self.factory)
        return super().adapts and bool(given.get("adapt_step_size", True))

    @property
    def vectors(self) -> dict[str, int]:
        _, given = function_and_keywords(self.factory)
        return {name: len(value) for name, value in given.items() if getattr(value, "ndim", 0)}

    def laid_out(self, z: Position) -> Position:
        """The kernel gets a flat position if a setting has an entry for each coordinate."""
        return z.ravel() if z.size in self.vectors.values() else z

    @property
    def adjusted(self) -> bool:  # type: ignore[override]
        return self.has_metropolis_test

    @property
    def keeps_state(self) -> bool:  # type: ignore[override]
        cls, _ = function_and_keywords(self.factory)
        return cls not in _STATELESS

    def first_step_size(self, target: Shaped) -> float:
        """A step size that cannot be adapted is the class's own default, if it has one."""
        cls, _ = function_and_keywords(self.factory)
        parameter = inspect.signature(cls).parameters.get("step_size")
        if not self.adapts and parameter is not None and isinstance(parameter.default, Real):
            return float(parameter.default)
        return super().first_step_size(target)

    def argument(self, name: str) -> Any:
        _, given = function_and_keywords(self.factory)
        came_with_factory = name == "step_size" and name in given
        return None if came_with_factory else super().argument(name)

    @property
    def longest_step(self) -> float:
        _, given = function_and_keywords(self.factory)
        if "target_accept_prob" in given:
            return FARTHEST  # a low target may need a step beyond the usual limit
        leapfrogs = given.get("num_steps") or 1
        return min(super().longest_step, LONGEST_PATH / leapfrogs)

    def kernel(self, potential: Potential, step_size: Scalar, key: PRNGKeyArray) -> MCMCKernel:
        cls, given = function_and_keywords(self.factory)
        parameters = inspect.signature(cls).parameters
        settings: dict[str, Any] = {
            "step_size": step_size,
            "adapt_step_size": False,
            "adapt_mass_matrix": False,
            "dense_mass": _has_dense_mass(given),  # or else NumPyro keeps only the diagonal
        }
        if "num_steps" in parameters and "trajectory_length" not in given:
            # HMC's default of 2π overrides the step size, and on N(0, I) leads back to the start.
            settings["trajectory_length"] = None if "num_steps" in given else math.pi / 2
        taken = {name: value for name, value in settings.items() if name in parameters}
        return self.factory(potential_fn=potential, **taken)


def _check_class(cls: Any, factory: Any) -> None:
    if not (isinstance(cls, type) and issubclass(cls, MCMCKernel)):
        raise InputError(
            f"a NumPyro kernel must be passed as its class, or a partial of it; got {factory!r:.80}"
        )
    if issubclass(cls, EnsembleSampler | SA):
        raise InputError(
            f"{cls.__name__} moves a whole ensemble of points, which would not be a sample of the "
            "posterior once a reward has changed it; use a kernel that moves one point, such as "
            "NUTS or BarkerMH"
        )
    if "potential_fn" not in inspect.signature(cls).parameters:
        raise InputError(
            f"{cls.__name__} takes no potential_fn, so it cannot be given each round's posterior"
        )


def _has_dense_mass(given: dict[str, Any]) -> bool:
    return np.ndim(given.get("inverse_mass_matrix", 0)) == 2


def _asks_for_adaptation(given: dict[str, Any]) -> bool:
    return "target_accept_prob" in given or bool(given.get("adapt_step_size"))


def _check_settings(cls: type, given: dict[str, Any], has_fixed_step: bool) -> None:
    """Refuse a setting in the partial that would have no effect."""
    for name, instead in _NOT_IN_FORCE.items():
        if given.get(name) and not (name == "dense_mass" and _has_dense_mass(given)):
            raise InputError(f"{cls.__name__}'s {name} would have no effect here: {instead}")
    if "target_accept_prob" in given:
        checks.number("target_accept_prob", given["target_accept_prob"], above=0, most=1)
    has_length = given.get("trajectory_length") is not None
    if has_length and (issubclass(cls, numpyro.infer.NUTS) or given.get("num_steps")):
        raise InputError(
            "trajectory_length goes with neither NUTS nor num_steps, which set a path's length "
            "themselves; leave it out"
        )
    if _asks_for_adaptation(given) and (has_fixed_step or not given.get("adapt_step_size", True)):
        raise InputError(
            "target_accept_prob and adapt_step_size=True adapt the step size, which a step_size or "
            "adapt_step_size=False fixes; leave one of them out"
        )
