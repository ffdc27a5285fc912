"""Measured regret beside the bounds that fit it."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesbandit.analysis import divergence
from bayesbandit.core import checks
from bayesbandit.theory import matching
from bayesbandit.theory.arguments import ROUNDED_ONE
from bayesbandit.theory.matching import Bound
from bayesbandit.theory.summary import ResultLike, WorldSummary


class Comparison(NamedTuple):
    """A bound or a rate beside one policy's regret.

    Attributes:
        policy: The policy's name.
        bound: The bound or the rate, with nothing fitted.
        regret: The policy's total, as a mean over the runs. NaN if one of them diverged.
        constant: The factor that brings an upper rate closest to the mean regret curve.
            NaN for an explicit bound or a lower rate.
        above_trivial: Whether an explicit bound ends above the trivial one. None for a rate, or if
            either bound is unknown.
    """

    policy: str
    bound: Bound
    regret: float
    constant: float
    above_trivial: bool | None


class _Row(NamedTuple):
    """The columns of `compare` that follow the policy and the point of the sweep."""

    bound: str
    kind: str
    side: str
    regret: float
    value: float
    rate: float
    constant: float
    above_trivial: bool | None
    assumptions_hold: bool
    note: str


def compare(result: ResultLike, **facts: Any) -> pd.DataFrame:
    """Tabulate measured regret beside each bound and rate that fits the world and the policy.

    The formulas are those of `explicit` and `rates`, which name their papers and theorems. Bounds,
    rates and fitted constants each have a column of their own, which is NaN in the other rows.

    Args:
        result: Of a simulation.
        **facts: What is true of a world of your own, which may also have them as a dict `facts`.
            Every bound but the trivial one needs `misspecification`, and one of `switches` (0 if
            θ never changes), `path_length` and `rank`. Some need `noise`, `theta`, `theta_norm`,
            `feature_norm`, `mean_range`, `largest_reward`, `gap` or `widest_gap`, and without them
            have a note that says so. A `theta` from the world's `describe` serves too.

    Returns:
        A row for each policy, point of the sweep and formula. The columns are `policy`, one for
        each swept key, and

            - `bound`: the name of the formula.
            - `kind`: "explicit" for a bound with all its constants, or "rate" for one without.
            - `side`: "upper" or "lower".
            - `regret`: the policy's total, as a mean over the runs.
            - `value`: an explicit bound in the last round. Nothing in it is fitted.
            - `rate`: a rate in the last round, without any constant, so it does not bound `regret`.
            - `constant`: the factor that brings an upper rate closest to the mean regret
              curve, by least squares. It describes the measurement and proves nothing. A lower
              rate has none, since it does not predict a given policy's curve.
            - `above_trivial`: whether `value` is above T times the widest gap.
            - `assumptions_hold`: whether the theorem applies to the run.
            - `note`: the broken assumptions, or else in which sense the bound holds.
            - `diverged`, only if a run did: how many. Their regret, and any fit to it, is NaN.

    Examples:
        >>> import bayesbandit as bb
        >>> radius = bb.theory.tuning.oful_radius(dim=2, rounds=100, noise=0.5)
        >>> policy = bb.LinUCB(radius=radius, ridge=1)
        >>> result = bb.simulate(bb.envs.MultiArmed([0.25, 0.75]), policy, rounds=100)
        >>> bb.theory.compare(result)[["bound", "side", "value", "rate"]].round()
             bound   side  value  rate
        0     OFUL  upper  227.0   NaN
        1      d√T  upper    NaN  20.0
        2      d√T  lower    NaN  20.0
        3  trivial  upper   50.0   NaN
    """
    rows: list[tuple[Any, ...]] = []
    diverged = []
    for point, at_point in result.points():
        counts = divergence.counts(at_point.data)
        for comparison in comparisons(at_point, facts):
            rows.append((comparison.policy, *point.values(), *_row(comparison)))
            diverged.append(int(counts.sel(policy=comparison.policy)))
    table = pd.DataFrame(rows, columns=["policy", *result.swept, *_Row._fields])
    warn_of_lacking_facts(table["note"][table["bound"] == matching.NONE], stacklevel=3)
    return table.assign(diverged=diverged) if any(diverged) else table


def rate(result: ResultLike, policy: str) -> np.ndarray | None:
    """A policy's bare upper rate, from `rates`, at each record of a result.

    Args:
        result: One with no sweep.
        policy: The policy's name in it.

    Returns:
        The rate without constant or logarithm, or None if none fits the policy and the world.
    """
    name = checks.one_of("policy", policy, result.policies)
    found = matching.upper_rate(WorldSummary(result), result.policies[name], logarithm=False)
    return None if found is None else found.values


def lower_rate(result: ResultLike) -> np.ndarray | None:
    """The curve of the lower rate of the world's setting, which holds for every policy."""
    world = WorldSummary(result)
    return None if world.setting in (None, "mdp") else matching.lower_rate(world).values


def warn_of_lacking_facts(notes: Iterable[str], stacklevel: int) -> None:
    """Once, if there is any such note."""
    for note in notes:
        warnings.warn(f"no theorem fits, as {note}", stacklevel=stacklevel)
        return


def comparisons(result: ResultLike, facts: Mapping[str, Any]) -> Iterator[Comparison]:
    """Each policy of an unswept result beside each bound that fits it."""
    for part in result.by_world():
        yield from _in_one_world(WorldSummary(part, facts))


def _in_one_world(world: WorldSummary) -> Iterator[Comparison]:
    for name, policy in world.result.policies.items():
        by_round = world.result.data["regret"].sel(policy=name).mean("run", skipna=False)
        regret = by_round.values.cumsum(dtype=float)
        for bound in matching.bounds(world, policy):
            is_upper_rate = bound.kind == "rate" and bound.side == "upper"
            constant = _least_squares_factor(bound.values, regret) if is_upper_rate else np.nan
            above_trivial = _is_above_trivial(world, _explicit_value(bound))
            yield Comparison(name, bound, float(regret[-1]), constant, above_trivial)


def _explicit_value(bound: Bound) -> float:
    """An explicit bound in the last round, or NaN for a rate."""
    return bound.values[-1] if bound.kind == "explicit" else np.nan


def _least_squares_factor(curve: np.ndarray, target: np.ndarray) -> float:
    return float(curve @ target / (curve @ curve)) if curve.any() else np.nan


def _is_above_trivial(world: WorldSummary, value: float) -> bool | None:
    if world.widest_gap is None or np.isnan(value):
        return None
    return bool(value > world.widest_gap * world.rounds * ROUNDED_ONE)


def _row(comparison: Comparison) -> _Row:
    bound = comparison.bound
    return _Row(
        bound=bound.name,
        kind=bound.kind,
        side=bound.side,
        regret=comparison.regret,
        value=_explicit_value(bound),
        rate=bound.values[-1] if bound.kind == "rate" else np.nan,
        constant=comparison.constant,
        above_trivial=comparison.above_trivial,
        assumptions_hold=not bound.broken,
        note="; ".join(bound.broken) if bound.broken else bound.remark,
    )
