"""The policies that the commands try. None is tuned."""

from collections.abc import Callable, Iterable
from typing import Any

from bayesbandit import policies, priors
from bayesbandit.core import checks
from bayesbandit.core.protocols import Environment
from bayesbandit.data.logs.log import Log
from bayesbandit.linear import kernel_features
from bayesbandit.offpolicy.crossfit import dim_of
from bayesbandit.policies import FGTS, LinUCB, Nonlinear, PerTask

STANDARD = ("FGTS", "LinUCB", "LinTS", "Greedy", "Uniform")

_FORGETFUL = ("DiscountedLinUCB", "SlidingWindowLinUCB")
_CLASSES = (*STANDARD, "UCB", *_FORGETFUL, "DSOFUL", "LSW", "RobustLinear")

# What --policy may name.
_BUILDERS: dict[str, Callable[[], Any]] = {
    **{name: getattr(policies, name) for name in _CLASSES},
    "FGTS-switching": lambda: FGTS(priors.Switching()),
    "FGTS-drifting": lambda: FGTS(priors.Drifting()),
    "FGTS-nonlinear": lambda: Nonlinear(FGTS()),
    "LinUCB-nonlinear": lambda: Nonlinear(LinUCB()),
    "LinUCB-per-task": lambda: PerTask(LinUCB()),
}

_RANK = 3
_MOST_WORK = 1e10  # multiplications in a run on kernel features, for about a quarter of a minute


def named(names: Iterable[str]) -> dict[str, Any]:
    """The policies of these names, which may be in any letter case, under their proper names."""
    proper_names = {name.casefold(): name for name in _BUILDERS}
    found = {}
    for name in names:
        proper_name = proper_names.get(name.casefold(), name)
        checks.one_of("policy", proper_name, _BUILDERS)
        found[proper_name] = _BUILDERS[proper_name]()
    return found


def for_world(env: Environment, rounds: int, ordered: bool = False) -> dict[str, Any]:
    """The standard ones, and those that fit rows in time order or a world with tasks."""
    problem = env.problem
    found = _standard(problem.arms, problem.dim, rounds, ["FGTS-nonlinear", "LinUCB-nonlinear"])
    if ordered:
        found["FGTS switching"] = FGTS(priors.Switching())
        found["FGTS drifting"] = FGTS(priors.Drifting())
        found |= named(_FORGETFUL)
    if problem.tasks:
        rank = min(_RANK, problem.tasks, problem.blocks * problem.dim)
        found[f"FGTS rank {rank}"] = FGTS(priors.LowRank(rank=rank, tasks=problem.tasks))
        found["LinUCB per task"] = PerTask(LinUCB())
    return found


def for_log(log: Log, has_tasks: bool) -> dict[str, Any]:
    """The standard ones, and one more if the log has tasks."""
    found = _standard(log.width, dim_of(log) + log.per_arm, len(log), ["LinUCB-nonlinear"])
    return found | named(["LinUCB-per-task"] if has_tasks else [])


def _standard(arms: int, dim: int, rounds: int, nonlinear: list[str]) -> dict[str, Any]:
    """The usual policies, and the `nonlinear` ones if there is a context and time for them."""
    features = kernel_features.count_for(Nonlinear(LinUCB()).size, dim)
    is_worthwhile = dim > 1 and rounds * arms * features**2 <= _MOST_WORK
    return named([*STANDARD, *(nonlinear if is_worthwhile else [])])
