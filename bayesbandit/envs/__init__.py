"""Worlds to play in, one a file."""

from bayesbandit.envs.arrays import Arrays
from bayesbandit.envs.linear import Linear
from bayesbandit.envs.multiarmed import MultiArmed
from bayesbandit.envs.table import Table

__all__ = ["Arrays", "Linear", "MultiArmed", "Table"]
