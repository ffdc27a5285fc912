"""The default: a sampler that is picked once the kind of target is known."""

import equinox as eqx

from bayesbandit.core import checks
from bayesbandit.core.component import Component
from bayesbandit.posterior.target import LinearTarget, Target
from bayesbandit.samplers.base import Sampler
from bayesbandit.samplers.crank_nicolson import CrankNicolson
from bayesbandit.samplers.exact import Exact
from bayesbandit.samplers.hmc import HMC
from bayesbandit.samplers.markov import Markov
from bayesbandit.samplers.nuts import NUTS
from bayesbandit.samplers.population import Population

_CHAINS = 64
_ONLINE_LEAPFROGS = 6


class Auto(Component):
    """Leaves the choice of sampler to the prior. It is no sampler itself.

    A Gaussian posterior gets a population of `CrankNicolson` chains, which take turns. Any other
    with a gradient gets `HMC` in play and `NUTS` in `posterior()`, each with the mode jump. A
    finite one gets `Exact`, and so does a Gaussian one on the unit ball.
    Each of those gives its formula and its source.

    Args:
        steps: The kernel's steps in each move.
        spaced: Whether the chains wait for several rewards between steps. False steps them all for
            each reward.
        chains: How many take turns in play. Left out, a Gaussian posterior has 64 if `spaced`,
            16 if it has over 256 features, or 8 if its θ changes. Any other has one.

    Examples:
        >>> import bayesbandit as bb
        >>> policy = bb.FGTS(sampler=bb.samplers.Auto())
        >>> env = bb.envs.MultiArmed([0.1, 0.9])
        >>> arms = bb.simulate(env, policy, rounds=200).data["arm"]
        >>> bool(arms.mean() > 0.7)  # mostly the better arm
        True
    """

    steps: int = eqx.field(static=True)
    spaced: bool = eqx.field(static=True)
    chains: int | None = eqx.field(static=True)

    def __init__(self, *, steps: int = 1, spaced: bool = True, chains: int | None = None) -> None:
        self.steps = checks.integer("steps", steps)
        self.spaced = checks.flag("spaced", spaced)
        self.chains = checks.optional_integer("chains", chains)


SamplerChoice = Sampler | Auto
"""What the user gave as `sampler=`."""


def sampler_for(
    choice: SamplerChoice, kind: type, *, online: bool, population: int = _CHAINS
) -> Sampler:
    """The user's sampler, or the one that `Auto` stands for on this class of target.

    Its `population` of chains waits up to as many rounds between steps.
    """
    sampler = _stand_in(choice, kind, online, population) if isinstance(choice, Auto) else choice
    if not online or not has_several_chains(sampler):
        return sampler
    assert isinstance(sampler, Markov)
    return Population(sampler, spaced=not isinstance(choice, Auto) or choice.spaced)


def has_several_chains(choice: SamplerChoice) -> bool:
    """Whether `chains=` asks for more than one."""
    return isinstance(choice, Markov | Auto) and (choice.chains or 1) > 1


def _stand_in(auto: Auto, kind: type, online: bool, population: int) -> Sampler:
    if not issubclass(kind, Target):
        return Exact()
    if issubclass(kind, LinearTarget) and kind.gaussian:
        by_default = population if online and auto.spaced else 1
        return CrankNicolson(steps=auto.steps, chains=auto.chains or by_default)
    if online:
        chains = auto.chains or 1
        return HMC(leapfrogs=_ONLINE_LEAPFROGS, steps=auto.steps, jump=True, chains=chains)
    return NUTS(steps=auto.steps, step_size=None, precondition=True, jump=True, chains=1)
