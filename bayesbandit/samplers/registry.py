"""From a `sampler=` argument to a sampler."""

from typing import Any

from bayesbandit.core import checks
from bayesbandit.samplers import HMC, MALA, NUTS, Auto
from bayesbandit.samplers.driver import Sampler

BY_NAME: dict[str, type[Sampler]] = {"auto": Auto, "mala": MALA, "hmc": HMC, "nuts": NUTS}


def resolve(sampler: Any) -> Sampler:
    """Accept a name or a sampler."""
    if isinstance(sampler, Sampler):
        return sampler
    return BY_NAME[checks.one_of("sampler", sampler, BY_NAME)]()
