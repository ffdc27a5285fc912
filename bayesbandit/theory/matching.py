"""Which bounds fit a world and a policy."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from bayesbandit.envs import HardInstance
from bayesbandit.policies import (
    DSLSVI,
    DSOFUL,
    FGTS,
    DiscountedLinUCB,
    Doubling,
    LinTS,
    LinUCB,
    PerTask,
    Restart,
    SlidingWindowLinUCB,
)
from bayesbandit.priors import Auto, Drifting, Finite, Gaussian, LowRank, Switching
from bayesbandit.theory import arguments, assumptions, explicit, nets, rates, tuning
from bayesbandit.theory.arguments import Oful
from bayesbandit.theory.summary import WorldSummary

TRIVIAL = "trivial"
NONE = "none"
_LIKELY = f"with probability {1 - tuning.FAILURE:g} in each run"

Check = Callable[[WorldSummary, Any], Iterable[str]]
"""A function of `assumptions`."""


class Bound(NamedTuple):
    """A bound at each of a result's records.

    Attributes:
        broken: The assumptions that the run breaks, in words.
        remark: In which sense the bound holds if none is broken.
    """

    name: str
    kind: Literal["explicit", "rate"]
    side: Literal["upper", "lower"]
    values: np.ndarray
    broken: Sequence[str] = ()
    remark: str = ""


class Rate(NamedTuple):
    """An upper rate. Its `check` costs more than its values, and is left to whoever needs it."""

    name: str
    values: np.ndarray
    check: Check


class _Formula(NamedTuple):
    name: str
    function: Callable[..., np.ndarray]


class _Setting(NamedTuple):
    """A setting of the feel-good paper: its rates, and the priors under which FGTS fits it."""

    upper: _Formula
    lower: _Formula
    priors: tuple[type, ...]


_SETTINGS: dict[str | None, _Setting] = {
    "stationary": _Setting(
        upper=_Formula("d√T", rates.stationary_upper),
        lower=_Formula("d√T", rates.stationary_lower),
        priors=(Auto, Gaussian, Finite, Switching, Drifting, LowRank),
    ),
    "switching": _Setting(
        upper=_Formula("d√(ST)", rates.switching_upper),
        lower=_Formula("d√(ST)", rates.switching_lower),
        priors=(Finite, Switching, Drifting),
    ),
    "drifting": _Setting(
        upper=_Formula("d^(5/6) T^(2/3) P^(1/3) + d√T", rates.drifting_upper),
        lower=_Formula("(dT)^(2/3) P^(1/3) + d√T", rates.drifting_lower),
        priors=(Finite, Switching, Drifting),
    ),
    "lifelong": _Setting(
        upper=_Formula("d√(kT) + √(dkMT)", rates.lifelong_upper),
        lower=_Formula("d√(kT) + k√(MT)", rates.lifelong_lower),
        priors=(Finite, LowRank),
    ),
}
# Learning M tasks apart costs what M switches do.
_TASKS_APART = _Formula("d√(MT)", rates.switching_upper)
_FORGETTING = DiscountedLinUCB, SlidingWindowLinUCB


def bounds(world: WorldSummary, policy: Any) -> Iterator[Bound]:
    """Every bound that fits, whether or not the run meets its assumptions."""
    inner, wrappers = _unwrapped(policy)
    wrapped = [f"the policy is wrapped in {wrapper.__name__}" for wrapper in wrappers]
    if world.result.data.attrs.keys() & {"batch", "delay"}:
        wrapped.append("rewards come in batches or late")
    for bound in _explicit_bounds(world, inner):
        yield bound._replace(broken=[*wrapped, *bound.broken])

    rate = upper_rate(world, policy)
    if rate is not None:
        broken = [*wrapped, *(assumptions.lacking(rate.check, world) or rate.check(world, inner))]
        yield Bound(rate.name, "rate", "upper", rate.values, broken)

    if world.setting in _SETTINGS:
        yield lower_rate(world)
    if world.kind is HardInstance:
        values = rates.hard_lower(arms=world.env.arms, rounds=world.played, gap=world.env.gap)
        yield Bound("Theorem 5.4", "rate", "lower", values, list(assumptions.hard(world)))
        values = explicit.hard_regret(arms=world.env.arms, rounds=world.played, gap=world.env.gap)
        yield Bound("Appendix E", "explicit", "lower", values, list(assumptions.hard(world)))
    if world.setting == "mdp" and type(inner) is DSLSVI and inner.threshold == 0:
        yield _lsvi_bound(world)
    if world.setting is None and (world.facts or world.widest_gap is None):
        yield _without_values(NONE, world, [_why_none_fits(world)])
    if world.widest_gap is not None:
        values = explicit.trivial_regret(rounds=world.played, widest_gap=world.widest_gap)
        remark = "the widest gap, lost in every round"
        yield Bound(TRIVIAL, "explicit", "upper", values, remark=remark)


def upper_rate(world: WorldSummary, policy: Any, *, logarithm: bool = True) -> Rate | None:
    """The rate of this policy in this kind of world, if it has one."""
    inner, wrappers = _unwrapped(policy)
    if world.setting is None:
        return None
    if Restart in wrappers:  # restarts at a fixed period make regret linear
        return None
    if world.setting == "mdp":
        return _mdp_rate(world, inner, logarithm)
    if world.setting == "lifelong" and PerTask in wrappers:
        return _rate_of_tasks_apart(world, inner)
    if world.setting in ("switching", "drifting") and type(inner) in _FORGETTING:
        return _forgetting_rate(world)
    if world.setting == "stationary" and type(inner) is LinTS:
        return _lints_rate(world, "d^(3/2) √T", tasks=1)
    if world.setting == "stationary" and type(inner) is DSOFUL and world.gap is not None:
        values = rates.selection_upper(dim=world.dim, rounds=world.played, gap=world.gap)
        return Rate("d²/Δ", values, assumptions.selection)

    check = _check_of_optimal_rate(inner, world.setting)
    if check is None:
        return None
    return _optimal_rate(world, _SETTINGS[world.setting].upper, world.setting_sizes, check)


def _mdp_rate(world: WorldSummary, policy: Any, logarithm: bool) -> Rate | None:
    if type(policy) is not DSLSVI or world.gap is None:
        return None
    stages = world.env.problem.stages
    values = rates.mdp_upper(
        dim=world.dim, stages=stages, rounds=world.played, gap=world.gap, logarithm=logarithm
    )
    return Rate("H⁵d³ log K/Δ", values, assumptions.mdp)


def _rate_of_tasks_apart(world: WorldSummary, policy: Any) -> Rate | None:
    """The rate of one copy of the policy for each task, which meets a stationary world."""
    tasks = world.setting_sizes["tasks"]
    if type(policy) is LinTS:
        return _lints_rate(world, "d^(3/2) √(MT)", tasks)
    check = _check_of_optimal_rate(policy, "stationary")
    if check is None:
        return None
    return _optimal_rate(world, _TASKS_APART, {"switches": tasks}, check)


def _forgetting_rate(world: WorldSummary) -> Rate:
    """S switches of a θ in the unit ball make a path of length 2S at most."""
    ((size, length),) = world.setting_sizes.items()
    values = rates.forgetting_upper(dim=world.dim, rounds=world.played, path_length=length)
    symbol = "S" if size == "switches" else "P"
    return Rate(f"(dT)^(3/4) {symbol}^(1/4)", values, assumptions.forgetting)


def _lsvi_bound(world: WorldSummary) -> Bound:
    sizes: dict[str, Any] = {
        "dim": world.dim,
        "stages": world.env.problem.stages,
        "rounds": world.played,
    }
    values = rates.lsvi_upper(**sizes, misspecification=world.misspecification)
    broken = ["β cannot be checked, as the theorem gives only its order"]
    return Bound("√(d³H⁴K) + ζdH²K", "rate", "upper", values, broken)


def _lints_rate(world: WorldSummary, name: str, tasks: int) -> Rate:
    values = tasks**0.5 * rates.lints_upper(dim=world.dim, rounds=world.played)
    return Rate(name, values, assumptions.lints)


def _check_of_optimal_rate(policy: Any, setting: str) -> Check | None:
    """What the policy needs to reach the setting's upper rate, or None if it never does."""
    if type(policy) is FGTS and type(policy.prior) in _SETTINGS[setting].priors:
        return assumptions.fgts_rate
    if _is_oful(policy) and setting == "stationary":
        return assumptions.oful_rate
    return None


def _optimal_rate(
    world: WorldSummary, formula: _Formula, sizes: dict[str, Any], check: Check
) -> Rate:
    name = _name_in(world, formula, misspecified_term="T√d·ζ")
    return Rate(name, _values_in(world, formula, sizes), check)


def lower_rate(world: WorldSummary) -> Bound:
    """The lower rate for any policy in the worst world of one of the four settings."""
    formula = _SETTINGS[world.setting].lower
    name = _name_in(world, formula, misspecified_term="T√(d/log T)·ζ")
    values = _values_in(world, formula, world.setting_sizes)
    broken = ["it speaks of the worst world of this kind, not of this one"]
    return Bound(name, "rate", "lower", values, broken)


def _name_in(world: WorldSummary, formula: _Formula, *, misspecified_term: str) -> str:
    return f"{formula.name} + {misspecified_term}" if world.misspecification > 0 else formula.name


def _values_in(world: WorldSummary, formula: _Formula, sizes: dict[str, Any]) -> np.ndarray:
    zeta = world.misspecification
    return formula.function(dim=world.dim, rounds=world.played, misspecification=zeta, **sizes)


def _explicit_bounds(world: WorldSummary, policy: Any) -> Iterator[Bound]:
    fitting: list[tuple[str, Check, Callable[..., tuple[np.ndarray, str]]]] = []
    if world.setting in _SETTINGS and type(policy) is FGTS and type(policy.prior) is Finite:
        fitting.append(("Appendix D", assumptions.fgts, _fgts_bound))
    if world.setting == "stationary" and _is_oful(policy):
        fitting.append(("OFUL", assumptions.oful, _oful_bound))
    if world.setting == "stationary" and _selects_with_gap(world, policy):
        fitting.append(("Theorem 5.1", assumptions.selection, _selection_bound))

    for name, check, values_and_remark in fitting:
        lacking = assumptions.lacking(check, world)
        if lacking:
            yield _without_values(name, world, lacking)
        else:
            values, remark = values_and_remark(world, policy)
            yield Bound(name, "explicit", "upper", values, list(check(world, policy)), remark)


def _why_none_fits(world: WorldSummary) -> str:
    if world.env is None:
        return "the world was not saved; pass it to load_result as env="
    (note,) = assumptions.note_of(world.lacking_for_rates)
    return f"the world {note}; give them to bb.theory.compare, or to the world as a dict `facts`"


def _without_values(name: str, world: WorldSummary, notes: list[str]) -> Bound:
    return Bound(name, "explicit", "upper", np.full_like(world.played, np.nan), notes)


def _fgts_bound(world: WorldSummary, policy: Any) -> tuple[np.ndarray, str]:
    """At the policy's β and λ. Where the proof does not allow them, at the proof's own."""
    net = nets.net(world, policy, policy.prior)
    beta = tuning.INVERSE_TEMPERATURE
    if isinstance(policy.inverse_temperature, float):
        beta = min(policy.inverse_temperature, beta)
    feel_good = policy.feel_good if assumptions.allows_feel_good(policy.feel_good) else None
    values = explicit.fgts_regret(
        dim=world.dim,
        rounds=world.played,
        entropy=net.entropy,
        epsilon=min(net.epsilon, 1),
        misspecification=world.misspecification,
        feel_good=feel_good,
        inverse_temperature=beta,
    )
    return values, f"in expectation, with θ within ε = {net.epsilon:.3g} of the net"


def _oful_bound(world: WorldSummary, policy: Oful) -> tuple[np.ndarray, str]:
    """At the policy's radius and ζ. Where the proof needs more, at the proof's own."""
    radius = max(policy.radius or 0, arguments.oful_radius(world, policy))
    zeta = max(arguments.widened_for(policy), world.misspecification)
    sizes = arguments.for_oful(world, policy)
    values = explicit.oful_regret(
        rounds=world.played, radius=radius, misspecification=zeta, **sizes
    )
    return values, _LIKELY


def _selection_bound(world: WorldSummary, policy: DSOFUL) -> tuple[np.ndarray, str]:
    sizes = arguments.for_selection(world)
    values = explicit.selection_regret(rounds=world.played, **sizes)
    return values, f"{_LIKELY}, keeping at most {explicit.selection_kept(**sizes):.3g} rounds"


def _is_oful(policy: Any) -> bool:
    return type(policy) is LinUCB or (type(policy) is DSOFUL and policy.threshold == 0)


def _selects_with_gap(world: WorldSummary, policy: Any) -> bool:
    return type(policy) is DSOFUL and (world.gap is not None or bool(world.lacking("gap")))


def _unwrapped(policy: Any) -> tuple[Any, list[type]]:
    """The innermost policy, and the classes around it from the outside in."""
    wrappers: list[type] = []
    while type(policy) in (PerTask, Restart, Doubling):
        wrappers.append(type(policy))
        policy = policy.policy
    return policy, wrappers
