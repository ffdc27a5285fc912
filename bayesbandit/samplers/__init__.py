"""Samplers for `FGTS(sampler=...)`, each with its settings."""

from bayesbandit.samplers.auto import Auto
from bayesbandit.samplers.barker import Barker
from bayesbandit.samplers.custom import Custom
from bayesbandit.samplers.exact import Exact
from bayesbandit.samplers.hmc import HMC
from bayesbandit.samplers.lmc import LMC
from bayesbandit.samplers.mala import MALA
from bayesbandit.samplers.nuts import NUTS
from bayesbandit.samplers.ula import ULA

__all__ = ["HMC", "LMC", "MALA", "NUTS", "ULA", "Auto", "Barker", "Custom", "Exact"]
