"""Made-up data, on which the library's form of a model is held against NumPyro's."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from bayesbandit.adapter.latents import Latents
from bayesbandit.core import compiled
from bayesbandit.core.checks import InputError
from bayesbandit.core.observations import Rows
from bayesbandit.core.protocols import Problem
from bayesbandit.posterior.target import Sites

_TOLERANCE = 1e-4  # relative; a model may compute in 32 bits
_COMPILE_QUICKLY: dict[str, Any] = {"xla_backend_optimization_level": 0}


class Probe(NamedTuple):
    """Some rows, and unconstrained values for a model's latent sites."""

    raw: Sites
    rows: Rows


def probes_for(
    latents: Latents, problem: Problem, count: int, kinds_of_x: int | None = None
) -> Probe:
    """Stacked probes of `count` rows: each kind of features with each kind of rewards.

    A model's density is finite on only some of them, and a clip or a threshold shows on only some.
    """
    rng = np.random.default_rng(0)
    shape = count, problem.dim
    features = [
        rng.uniform(size=shape),
        rng.normal(size=shape),
        rng.integers(5, size=shape),
        rng.uniform(1, 200, shape).round(),
    ]
    rewards = [
        rng.integers(2, size=count),
        rng.integers(-2, 12, count),
        rng.uniform(size=count),
        rng.lognormal(2, size=count),
        np.resize([1, 10, 1000], count) ** 3,
        np.resize([1, -1], count) * rng.permutation(np.geomspace(1e-9, 1e9, count)),
    ]
    pairs = list(itertools.product(features[:kinds_of_x], rewards))
    x, y = (np.array(each, float) for each in zip(*pairs, strict=True))
    raw = {name: rng.uniform(-2, 2, (len(x), *shape)) for name, shape in latents.shapes}
    arms = rng.integers(problem.blocks, size=y.shape)
    tasks, rounds = rng.integers(problem.tasks or 1, size=y.shape), np.indices(y.shape)[1]
    return Probe(raw, Rows.of(x, arms, y)._replace(tasks=tasks, rounds=rounds))  # type: ignore[arg-type]


def evaluated(function: Callable[[Probe], Any], probes: Probe) -> Any:
    """The function's results on each probe, on the host even while another function is traced."""
    run = compiled.jit(jax.vmap(function)).lower(probes)
    return jax.device_get(run.compile(_COMPILE_QUICKLY)(probes))


def agree(one: Any, other: Any) -> bool:
    """Whether two results for each probe differ by no more than rounding at that probe's size."""
    one, other = (
        np.reshape(each, (len(each), np.size(each[0]))).astype(float) for each in (one, other)
    )
    sizes = np.abs(one).max(1, keepdims=True, where=np.isfinite(one), initial=0)
    with np.errstate(all="ignore"):
        return bool(np.isclose(one, other, 0, _TOLERANCE * sizes, equal_nan=True).all())


def are_rewards(observed: np.ndarray, rewards: np.ndarray) -> bool:
    """Whether each observed value is its row's reward, however small or large that is."""
    return bool(np.allclose(observed, rewards, rtol=1e-6, atol=0))


def require_repeatable(first: Any, second: Any) -> None:
    """Refuse a model whose log densities differ between two runs with different random keys."""
    if not jax.tree.all(jax.tree.map(agree, first, second)):
        raise InputError(
            "the model gives another density each time that it runs, as it would with np.random "
            "or numpyro.prng_key; draw random values with numpyro.sample, or once outside it"
        )


def changed_rewards(name: str) -> InputError:
    return InputError(
        f"the site {name!r} does not observe the rewards as they are, so its mean is no mean "
        "reward. Observe them unchanged, and change the distribution instead: LogNormal in place "
        "of a logarithm, or a shifted and scaled mean in place of standardised rewards"
    )
