"""From a `sampler=` argument to a sampler."""

from typing import Any

from bayesbandit.core import checks
from bayesbandit.samplers import HMC, LMC, MALA, NUTS, ULA, Auto, Barker, Custom, Exact
from bayesbandit.samplers.base import Sampler

BY_NAME: dict[str, Any] = {cls.__name__.lower(): cls for cls in (Auto, MALA, HMC, NUTS, Barker, ULA, LMC, Exact)}


def resolve(sampler: Any) -> Sampler:
    """Accept a sampler, its class or its name, or a NumPyro kernel class."""
    if isinstance(sampler, Sampler):
        return sampler
    if any(sampler is cls for cls in BY_NAME.values()):
        return sampler()
    if callable(sampler) or hasattr(sampler, "sample"):
        return Custom(sampler)
    return BY_NAME[checks.one_of("sampler", sampler, BY_NAME)]()
