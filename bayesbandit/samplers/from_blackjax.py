"""The kernels of blackjax, which is the extra `blackjax`."""

import importlib
import math
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray
from numpyro.infer.mcmc import MCMCKernel

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.component import function_and_keywords
from bayesbandit.core.protocols import Scalar
from bayesbandit.posterior.target import Position, Potential, Target
from bayesbandit.samplers.blackjax_recipes import Recipe, Settings, recipe_for
from bayesbandit.samplers.chain import Chain
from bayesbandit.samplers.hmc import LONGEST_PATH
from bayesbandit.samplers.kernel import Kernel, TargetPotential
from bayesbandit.samplers.markov import Shaped
from bayesbandit.samplers.sgld import BATCH, check_batch

# The fields of blackjax's info, under the names that NumPyro has for them.
_REPORTS = {
    "accept_prob": "acceptance_rate",
    "diverging": "is_divergent",
    "num_steps": "num_integration_steps",
    "energy": "energy",
}


class State(NamedTuple):
    """A blackjax state, with NumPyro's names for what the driver reads.

    What the algorithm does not report is None.
    """

    z: Position
    potential_energy: Scalar | None
    inner: Any
    rng_key: PRNGKeyArray
    accept_prob: Array | None = None
    diverging: Array | None = None
    num_steps: Array | None = None
    energy: Array | None = None


class BlackjaxStep(MCMCKernel):
    """A blackjax algorithm that takes a log density, as a NumPyro kernel.

    The algorithm moves a flat position. An isokinetic one cannot turn on a line, so beside a lone
    coordinate it gets a second, which is N(0, 1) and is drawn afresh for each move.
    """

    sample_field = "z"

    def __init__(self, potential: Potential, sampler: "Blackjax", step_size: Scalar) -> None:
        self._potential = potential
        self._sampler = sampler
        self._step_size = step_size

    def init(
        self, rng_key: PRNGKeyArray, num_warmup: int, init_params: Position, *_: Any, **__: Any
    ) -> State:
        key, init_key = jax.random.split(rng_key)
        z = init_params
        spare = jax.random.normal(jax.random.fold_in(init_key, 1), (self._size(z) - z.size,))
        inner = self._algorithm(z).init(jnp.append(z, spare), init_key)
        state = self._state(inner, z, key)
        # A state keeps its structure from step to step, so it starts with room for the reports.
        stepped = jax.eval_shape(lambda: self.sample(state, (), {}))
        blanks = {name: jax.tree.map(jnp.zeros_like, getattr(stepped, name)) for name in _REPORTS}
        return state._replace(**blanks)

    def sample(self, state: State, model_args: Any, model_kwargs: Any) -> State:
        key, step_key = jax.random.split(state.rng_key)
        inner, info = self._algorithm(state.z).step(step_key, state.inner)
        reports = {name: getattr(info, theirs, None) for name, theirs in _REPORTS.items()}
        return self._state(inner, state.z, key)._replace(**jax.tree.map(jnp.asarray, reports))

    def _size(self, z: Position) -> int:
        return max(z.size, 2) if self._sampler.recipe.isokinetic else z.size

    def _added(self, flat: Array, z: Position) -> Scalar:
        """What the algorithm's log density has beyond the posterior's."""
        own, spare = jnp.split(flat, [z.size])
        return ((own @ own if self._sampler.recipe.gaussian_prior else 0) - spare @ spare) / 2

    def _algorithm(self, z: Position) -> Any:
        def logdensity(flat: Array) -> Scalar:
            return self._added(flat, z) - self._potential(flat[: z.size].reshape(z.shape))

        settings = self._sampler.settings(self._step_size, self._size(z))
        return _algorithms()[self._sampler.algorithm](logdensity, **settings)

    def _state(self, inner: Any, like: Position, key: PRNGKeyArray) -> State:
        z = inner.position[: like.size].reshape(like.shape)
        return State(z, self._added(inner.position, like) - inner.logdensity, inner, key)


class MinibatchStep(MCMCKernel):
    """A stochastic-gradient algorithm of blackjax's, as a NumPyro kernel.

    What blackjax hands on as the minibatch is the key that draws it, a new one in each step.
    """

    sample_field = "z"

    def __init__(self, potential: Potential, sampler: "Blackjax", step_size: Scalar) -> None:
        self._potential = potential
        self._settings = sampler.settings(step_size, size=0)
        self._step_size = self._settings.pop("step_size")
        self._rows = self._settings.pop("batch", BATCH)
        self._build = _algorithms()[sampler.algorithm]

    def init(
        self, rng_key: PRNGKeyArray, num_warmup: int, init_params: Position, *_: Any, **__: Any
    ) -> State:
        key, init_key = jax.random.split(rng_key)
        inner = self._algorithm(init_params).init(init_params.ravel(), init_key)
        return State(init_params, None, inner, key)

    def sample(self, state: State, model_args: Any, model_kwargs: Any) -> State:
        key, step_key, batch_key = jax.random.split(state.rng_key, 3)
        inner = self._algorithm(state.z).step(step_key, state.inner, batch_key, self._step_size)
        return State(getattr(inner, "position", inner).reshape(state.z.shape), None, inner, key)

    def _algorithm(self, z: Position) -> Any:
        def logdensity(flat: Array, key: PRNGKeyArray) -> Scalar:
            if isinstance(self._potential, TargetPotential):
                return -self._potential.estimate(flat.reshape(z.shape), key, self._rows)
            return -self._potential(flat.reshape(z.shape))

        return self._build(jax.grad(logdensity), **self._settings)


class Blackjax(Kernel):
    """Any of blackjax's kernels that moves one point. It needs the extra `blackjax`.

    Each move builds the kernel as follows, with defaults that suit whitened coordinates:

        algorithm(logdensity_fn=−U, step_size=ε, **parameters)

    The step size is in blackjax's own terms: that of its MALA is ε²/2 in those of `MALA`. The
    microcanonical kernels move at unit speed, so a step size that is left out is counted and
    reported in units of √size. A momentum, slice or thermostat lasts from round to round,
    except that `ghmc` and `mclmc` draw theirs afresh within a Gibbs sweep, as under `LowRank`.

    `mclmc`, `sgld`, `sghmc` and `sgnht` make no Metropolis test, and are biased. The last three
    read minibatches of a `bb.regression`, of `batch=64` rounds, and any other target whole.

    Source: the interface is blackjax's `SamplingAlgorithm`, and the algorithm is the kernel's own.

    Args:
        algorithm: Such as `blackjax.mala`, or its name.
        **parameters: Further arguments of the algorithm. An array runs over the flattened
            coordinates. The others are those of `Kernel`.

    Examples:
        >>> import blackjax
        >>> import bayesbandit as bb
        >>> bb.samplers.Blackjax(blackjax.hmc, step_size=0.4, num_integration_steps=5)
        Blackjax(algorithm='hmc', step_size=0.4, num_integration_steps=5)
        >>> bb.FGTS(sampler=blackjax.mclmc).sampler.adjusted
        False
    """

    algorithm: str = eqx.field(static=True)
    parameters: tuple[tuple[str, Any], ...] = eqx.field(static=True)

    def __init__(
        self,
        algorithm: Any,
        *,
        steps: int = 1,
        step_size: float | None = None,
        precondition: bool = True,
        jump: bool = False,
        chains: int = 1,
        **parameters: Any,
    ) -> None:
        function, keywords = function_and_keywords(algorithm)
        if isinstance(algorithm, partial) and algorithm.args:
            raise InputError("give a blackjax algorithm's settings by name, as in step_size=0.1")
        parameters = keywords | parameters
        step_size = parameters.pop("step_size", None) if step_size is None else step_size
        super().__init__(
            steps=steps, step_size=step_size, precondition=precondition, jump=jump, chains=chains
        )
        self.algorithm = _name_of(function)
        self.parameters = tuple((name, _hashable(value)) for name, value in parameters.items())
        self._check_settings()
        self.trial_run(f"blackjax.{self.algorithm}")

    def _check_settings(self) -> None:
        """Refuse a setting that would have no effect, or would change the posterior."""
        name, recipe, given = f"blackjax.{self.algorithm}", self.recipe, dict(self.parameters)
        if self.step_size is not None and not self._takes_step:
            cause = f"{recipe.step_name} is given" if recipe.step_name else "it has none"
            raise InputError(f"step_size would have no effect on {name}, since {cause}")
        if recipe.gaussian_prior and given.keys() & {"mean", "cov", "covariance", "cov_svd"}:
            raise InputError(
                f"{name} takes the whitened N(0, I) as its prior; leave its mean and covariance out"
            )
        checks.integer("batch", given.get("batch", BATCH))

    @property
    def recipe(self) -> Recipe:
        return recipe_for(self.algorithm)

    @property
    def _takes_step(self) -> bool:
        return self.recipe.step_name not in (None, *dict(self.parameters))

    @property
    def vectors(self) -> dict[str, int]:
        return {name: len(value) for name, value in self.parameters if _is_array(name, value)}

    @property
    def adjusted(self) -> bool:  # type: ignore[override]
        return self.recipe.adjusted

    @property
    def acceptance(self) -> float:  # type: ignore[override]
        return self.recipe.acceptance

    @property
    def adapts(self) -> bool:
        return super().adapts and self._takes_step and self.recipe.fixed_step is None

    @property
    def longest_step(self) -> float:
        leapfrogs = self.settings(1.0, size=1).get("num_integration_steps")
        return min(self.recipe.longest_step, LONGEST_PATH / leapfrogs if leapfrogs else math.inf)

    def first_step_size(self, target: Shaped) -> float:
        return self.recipe.fixed_step or super().first_step_size(target)

    def chain_at(self, z: Position, target: Shaped, key: PRNGKeyArray) -> Chain:
        check_batch(dict(self.parameters).get("batch", BATCH), target)
        chain = super().chain_at(z, target, key)
        # Each step of a Gibbs sweep whitens its part anew, and an old momentum then pumps energy
        # into the chain. A stochastic-gradient step feels the gradient only through its momentum.
        is_whole = isinstance(target, Target)
        return chain if is_whole or self.recipe.minibatches else chain._replace(kept=None)

    def kernel(self, potential: Potential, step_size: Scalar, key: PRNGKeyArray) -> MCMCKernel:
        step = MinibatchStep if self.recipe.minibatches else BlackjaxStep
        return step(potential, self, step_size)

    def settings(self, step_size: Any, size: int) -> Settings:
        """The algorithm's keyword arguments, for a position with so many coordinates."""
        recipe, given = self.recipe, dict(self.parameters)
        if recipe.isokinetic and self.step_size is None:
            step_size = step_size * size**0.5
        settings = {recipe.step_name: step_size} if recipe.step_name else {}
        settings |= recipe.defaults(step_size, size)
        for name, value in given.items():
            settings[name] = jnp.asarray(value, float) if _is_array(name, value) else value
        if "integration_steps_params" in settings and "num_integration_steps" not in given:
            settings.pop("num_integration_steps", None)  # the one replaces the other
        return settings


def is_from_blackjax(value: Any) -> bool:
    """Whether it is an object of blackjax's, or a partial of one. This does not import blackjax."""
    function, _ = function_and_keywords(value)
    return type(function).__module__ == "blackjax"


def _algorithms() -> dict[str, Any]:
    try:
        blackjax = importlib.import_module("blackjax")
    except ModuleNotFoundError:
        raise InputError(
            "Blackjax needs the package blackjax, which is the extra `blackjax`: "
            "pip install blackjax"
        ) from None
    public = vars(blackjax).items()
    return {name: each for name, each in public if isinstance(each, blackjax.GenerateSamplingAPI)}


def _name_of(algorithm: Any) -> str:
    """A name is what a file holds. An algorithm that has several goes by its first."""
    known = _algorithms()
    if isinstance(algorithm, str):
        algorithm = known[checks.one_of("blackjax algorithm", algorithm, known)]
    for name, each in known.items():
        if each is algorithm:
            return name
    raise InputError(
        "algorithm must be one of blackjax's Markov kernels, such as blackjax.mala, and no "
        f"variational method or adaptation; got {algorithm!r:.80}"
    )


def _hashable(value: Any) -> Any:
    """An array as nested tuples, since parameters are compiled in."""
    if hasattr(value, "_fields"):
        raise InputError(f"give a vector or a matrix in place of a {type(value).__name__}")
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else value


def _is_array(name: str, value: Any) -> bool:
    """Whether a stored parameter stands for an array, and not for a function's arguments."""
    return isinstance(value, tuple) and name != "integration_steps_params"
