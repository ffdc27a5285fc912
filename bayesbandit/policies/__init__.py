"""One file an algorithm, each with pure `init`, `choose` and `update`."""

from bayesbandit.policies.discounted import DiscountedLinUCB
from bayesbandit.policies.fgts import FGTS
from bayesbandit.policies.greedy import Greedy
from bayesbandit.policies.lints import LinTS
from bayesbandit.policies.linucb import LinUCB
from bayesbandit.policies.pertask import PerTask
from bayesbandit.policies.restart import Doubling, Restart
from bayesbandit.policies.uniform import Uniform
from bayesbandit.policies.windowed import SlidingWindowLinUCB

__all__ = [
    "FGTS",
    "DiscountedLinUCB",
    "Doubling",
    "Greedy",
    "LinTS",
    "LinUCB",
    "PerTask",
    "Restart",
    "SlidingWindowLinUCB",
    "Uniform",
]
