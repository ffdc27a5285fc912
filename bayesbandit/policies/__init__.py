"""One file an algorithm, each with pure `init`, `choose` and `update`."""

from bayesbandit.mdp.dslsvi import DSLSVI
from bayesbandit.mdp.fglsvi import FGLSVI
from bayesbandit.mdp.psrl import PSRL
from bayesbandit.mdp.thompson_lsvi import ThompsonLSVI
from bayesbandit.policies.beta_ts import BetaTS
from bayesbandit.policies.discounted import DiscountedLinUCB
from bayesbandit.policies.dsoful import DSOFUL
from bayesbandit.policies.fgts import FGTS
from bayesbandit.policies.greedy import Greedy
from bayesbandit.policies.lints import LinTS
from bayesbandit.policies.linucb import LinUCB
from bayesbandit.policies.lsw import LSW
from bayesbandit.policies.nonlinear import Nonlinear
from bayesbandit.policies.pertask import PerTask
from bayesbandit.policies.restart import Doubling, Restart
from bayesbandit.policies.robust import RobustLinear
from bayesbandit.policies.ucb import UCB
from bayesbandit.policies.uniform import Uniform
from bayesbandit.policies.windowed import SlidingWindowLinUCB

__all__ = [
    "DSLSVI",
    "DSOFUL",
    "FGLSVI",
    "FGTS",
    "LSW",
    "PSRL",
    "UCB",
    "BetaTS",
    "DiscountedLinUCB",
    "Doubling",
    "Greedy",
    "LinTS",
    "LinUCB",
    "Nonlinear",
    "PerTask",
    "Restart",
    "RobustLinear",
    "SlidingWindowLinUCB",
    "ThompsonLSVI",
    "Uniform",
]
