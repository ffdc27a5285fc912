"""Priors for `FGTS`. The prior says how θ may vary, and so which kind of problem is solved."""

from bayesbandit.model.base import Sampling
from bayesbandit.model.targets import TiltedGaussian
from bayesbandit.priors.auto import Auto
from bayesbandit.priors.changing.drifting import Drifting
from bayesbandit.priors.changing.switching import Switching
from bayesbandit.priors.finite.prior import Finite
from bayesbandit.priors.gaussian import Gaussian
from bayesbandit.priors.lowrank.prior import LowRank
from bayesbandit.priors.pooled import Pooled

__all__ = [
    "Auto",
    "Drifting",
    "Finite",
    "Gaussian",
    "LowRank",
    "Pooled",
    "Sampling",
    "Switching",
    "TiltedGaussian",
]
