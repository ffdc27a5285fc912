"""What a `sampler=` comes to under each prior, and the target that it is given."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple

from bayesbandit.core.checks import InputError
from bayesbandit.core.loss import Loss
from bayesbandit.priors import Finite, Gaussian
from bayesbandit.priors.base import Prior
from bayesbandit.priors.model import Model
from bayesbandit.samplers import Auto, Exact, exact
from bayesbandit.samplers.base import Sampler


class Scheme(NamedTuple):
    """A sampler, and the function from a belief and a loss to its target."""

    sampler: Any
    target: Callable[[Any, Loss], Any]


@singledispatch
def scheme(prior: Prior, sampler: Sampler, loss: Loss, past: Any = None) -> Scheme:
    """Refuses a pairing that cannot work. `past` is None online; for `posterior()` it is the belief, on the host."""
    raise InputError(f"no sampler is known for {prior!r}")


@scheme.register
def _(prior: Gaussian, sampler: Sampler, loss: Loss, past: Any = None) -> Scheme:
    return Scheme(sampler.stand_in(gaussian=True, online=past is None), prior.target)


@scheme.register
def _(prior: Model, sampler: Sampler, loss: Loss, past: Any = None) -> Scheme:
    if isinstance(sampler, Exact):
        raise InputError(exact.REFUSAL)
    return Scheme(sampler.stand_in(gaussian=False, online=past is None), prior.target)


@scheme.register
def _(prior: Finite, sampler: Sampler, loss: Loss, past: Any = None) -> Scheme:
    if not isinstance(sampler, Auto | Exact):
        raise InputError(f"a finite prior has no gradient for {sampler!r} to follow; its draws are exact")
    return Scheme(Exact(), prior.target)
