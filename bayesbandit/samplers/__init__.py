"""Samplers for `FGTS(sampler=...)`, each with its settings."""

from bayesbandit.samplers.auto import Auto
from bayesbandit.samplers.hmc import HMC
from bayesbandit.samplers.mala import MALA
from bayesbandit.samplers.nuts import NUTS

__all__ = ["HMC", "MALA", "NUTS", "Auto"]
