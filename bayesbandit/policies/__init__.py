"""One file an algorithm, each with pure `init`, `choose` and `update`."""

from bayesbandit.policies.fgts import FGTS
from bayesbandit.policies.greedy import Greedy
from bayesbandit.policies.lints import LinTS
from bayesbandit.policies.linucb import LinUCB
from bayesbandit.policies.uniform import Uniform

__all__ = ["FGTS", "Greedy", "LinTS", "LinUCB", "Uniform"]
