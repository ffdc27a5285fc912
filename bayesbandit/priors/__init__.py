"""Priors for `FGTS`. The prior says how θ may vary, and so which kind of problem is being solved."""

from bayesbandit.priors.drifting import Drifting
from bayesbandit.priors.finite import Finite
from bayesbandit.priors.gaussian import Gaussian
from bayesbandit.priors.lowrank import LowRank
from bayesbandit.priors.switching import Switching

__all__ = ["Drifting", "Finite", "Gaussian", "LowRank", "Switching"]
