"""Worlds to play in, one a file. Each follows `Environment`, except the MDPs.

A saved result is replayed from its seed. So the way in which a world splits its keys, and the
shape and type of each draw, are part of the file format and never change.
"""

from bayesbandit.envs.arrays import Arrays
from bayesbandit.envs.ball.epochs import DriftingBall, SwitchingBall
from bayesbandit.envs.ball.lifelong import LifelongBall
from bayesbandit.envs.ball.stationary import Ball
from bayesbandit.envs.drifting import Drifting
from bayesbandit.envs.fixed_arms import FixedArms
from bayesbandit.envs.hard_instance import HardInstance
from bayesbandit.envs.lifelong import Lifelong
from bayesbandit.envs.linear import Linear
from bayesbandit.envs.logistic import Logistic
from bayesbandit.envs.mean_shift import MeanShift
from bayesbandit.envs.multiarmed import MultiArmed
from bayesbandit.envs.pool import Pool
from bayesbandit.envs.random_arms import RandomArms
from bayesbandit.envs.shop import Shop
from bayesbandit.envs.switching import Switching
from bayesbandit.envs.table import Table
from bayesbandit.envs.traffic import Traffic
from bayesbandit.envs.wheel import Wheel
from bayesbandit.mdp.chains import NChain, RiverSwim
from bayesbandit.mdp.deep_sea import DeepSea
from bayesbandit.mdp.linear_mdp import LinearMDP

__all__ = [
    "Arrays",
    "Ball",
    "DeepSea",
    "Drifting",
    "DriftingBall",
    "FixedArms",
    "HardInstance",
    "Lifelong",
    "LifelongBall",
    "Linear",
    "LinearMDP",
    "Logistic",
    "MeanShift",
    "MultiArmed",
    "NChain",
    "Pool",
    "RandomArms",
    "RiverSwim",
    "Shop",
    "Switching",
    "SwitchingBall",
    "Table",
    "Traffic",
    "Wheel",
]
