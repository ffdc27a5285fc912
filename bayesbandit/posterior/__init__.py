"""The loss, past arm sets, the feel-good term, and the target that a sampler sees."""

from bayesbandit.posterior.arm_sets import ArmSets
from bayesbandit.posterior.loss import Loss
from bayesbandit.posterior.optimism import Optimism, optimism_of
from bayesbandit.posterior.target import (
    ExactTarget,
    LinearTarget,
    Posterior,
    Promises,
    Target,
    Whitening,
)

__all__ = [
    "ArmSets",
    "ExactTarget",
    "LinearTarget",
    "Loss",
    "Optimism",
    "Posterior",
    "Promises",
    "Target",
    "Whitening",
    "optimism_of",
]
