"""Priors for `FGTS`. The prior says how θ may vary, and so which kind of problem is being solved."""

from bayesbandit.priors.finite import Finite
from bayesbandit.priors.gaussian import Gaussian

__all__ = ["Finite", "Gaussian"]
