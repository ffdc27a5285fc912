"""`compare_samplers`: samplers side by side, in play or on one posterior."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesbandit.analysis import comparison, play_error
from bayesbandit.analysis.comparison import SamplerComparison
from bayesbandit.analysis.play_diagnosis import judged
from bayesbandit.core import compiled
from bayesbandit.core.checks import InputError
from bayesbandit.core.policy import as_policy
from bayesbandit.core.protocols import Environment, follows
from bayesbandit.mdp.protocol import is_episodic
from bayesbandit.policies import FGLSVI, FGTS
from bayesbandit.samplers.from_blackjax import Blackjax, is_from_blackjax
from bayesbandit.simulation import replay
from bayesbandit.simulation.reference import require_enough
from bayesbandit.simulation.result import Result
from bayesbandit.simulation.simulator import first_run, play
from bayesbandit.simulation.sweep import Setup

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class PlayComparison(SamplerComparison):
    """A table with one row for each sampler that played a world, and its plot.

    Each played draw is measured against fresh draws from its own round's posterior, in the windows
    of about 128 rounds that `diagnose` checks. All the numbers but `followed` are NaN if a run
    diverged.

    Columns:
        regret, regret_se, seconds: As in `Result.summary`.
        ess: The effective draws in a run, for the worst coordinate of θ; at most one a round.
        ess_per_second: `ess` over `seconds`.
        mean_error: The error of a window's mean, in posterior standard deviations: its root mean
            square over θ, windows and runs, with the Monte Carlo variance taken out. Chance alone
            can leave 0.05 to exact draws, and 0.2 to a chain with an effective draw in ten rounds.
        variance_error: The mean over θ of variance/reference − 1, within windows. A chain that is
            too slow to cross the posterior in a window shows in both errors.
        followed: The share of runs whose draws followed the posterior.
        ok: Whether all did.
        problem: The first thing that went wrong, with what to try.
    """

    def plot(self, ax: "Axes | None" = None) -> "Axes":  # type: ignore[override]
        """Regret, error and cost against each other in four panels, of which it returns the first.

        Args:
            ax: Where to draw the first panel alone, which has regret against seconds.
        """
        from bayesbandit.analysis import play_plot  # seaborn takes a second to import

        return play_plot.trade_offs(self.table, ax)


def compare_samplers(
    agent: Any,
    samplers: Sequence[Any] | Mapping[str, Any] = ("auto", "mala", "hmc", "nuts", "barker", "ula"),
    *,
    draws: int | None = None,
    chains: int | None = None,
    policy: Any = None,
    rounds: int | None = None,
    runs: int | None = None,
    seed: int | None = None,
) -> SamplerComparison:
    """Compare samplers in a world, or on an agent's posterior.

    Each sampler gets the errors of its mean and variance, and its effective draws a second. In a
    world all play the same runs, and also get their regret and the verdict of `diagnose`. On a
    posterior the errors are against exact draws where they exist, and otherwise against a long run
    of "auto".

    Args:
        agent: A world, or a `bb.Agent` that has seen some rounds.
        samplers: What `FGTS` takes as `sampler=`, in a list or by name.
        draws: For an agent, the draws to keep from each chain; 2,000 if left out.
        chains: For an agent, the number of chains; 4 if left out.
        policy: For a world, the policy whose sampler is swapped; `bb.FGTS()` if left out, or in
            an MDP `bb.FGLSVI()`.
        rounds: For a world, as in `simulate`.
        runs: For a world, as in `simulate`; 4 if left out.
        seed: For a world, as in `simulate`; 0 if left out.

    Returns:
        A table with a row for each sampler, and a `plot` method.

    Examples:
        LinTS has only exact draws. With `bb.FGTS()`, try the default list.

        >>> import numpy as np
        >>> import bayesbandit as bb
        >>> features = np.random.default_rng(0).normal(size=(20, 4, 3))
        >>> agent = bb.Agent(bb.LinTS()).fit(features, [0] * 20, features[:, 0, 0])
        >>> comparison = bb.compare_samplers(agent, ["exact"], draws=1000)
        >>> comparison.attrs["reference"]
        'exact draws'
        >>> bool(comparison.loc["exact", "mean_error"] < 0.1)
        True
    """
    if follows(agent, comparison.FittedAgent):
        if any(each is not None for each in (policy, rounds, runs, seed)):
            raise InputError("policy, rounds, runs and seed are for a world; an agent has its own")
        draws, chains = 2000 if draws is None else draws, 4 if chains is None else chains
        return comparison.on_posterior(agent, _by_name(samplers), draws, chains)
    if not follows(agent, Environment):
        raise InputError(f"compare_samplers takes a bb.Agent or a world; got {agent!r:.60}")
    if draws is not None or chains is not None:
        raise InputError(
            "draws and chains are for an agent's posterior; in a world, give chains to a sampler, "
            "as in bb.samplers.MALA(chains=8)"
        )
    by_default = FGLSVI() if is_episodic(agent) else FGTS()
    policy = as_policy("policy", by_default if policy is None else policy)
    policies = {name: policy.with_sampler(sampler) for name, sampler in _by_name(samplers).items()}
    runs, seed = 4 if runs is None else runs, 0 if seed is None else seed
    return _in_play(Setup(agent, policies, rounds), runs, seed)


@compiled.entry_point
def _in_play(setup: Setup, runs: int, seed: int) -> PlayComparison:
    require_enough(first_run(setup, next(iter(setup.policies)), seed).rounds)
    result = play(setup, {}, runs=runs, seed=seed, progress=None, keep_going=True)
    rows = {name: _row(result, name) for name in setup.policies}
    summary = result.summary()[["regret", "regret_se", "seconds"]]
    table = summary.join(pd.DataFrame.from_dict(rows, orient="index"))
    table.insert(4, "ess_per_second", table["ess"] / table["seconds"])
    return PlayComparison(table.rename_axis("sampler"))


def _row(result: Result, name: str) -> dict[str, Any]:
    """A sampler's quality and verdict, from one replay of its runs."""
    subjects = replay.subjects(result, [name])
    diagnosis = judged(subjects, notes=[])
    quality = play_error.Quality()
    if not diagnosis.divergences:
        runs = [list(each.evidence.windows.values()) for each in subjects if each.evidence]
        quality = play_error.quality(runs, result.rounds)
    return quality._asdict() | {
        "followed": diagnosis.followed.mean(),
        "ok": diagnosis.ok,
        "problem": next(iter(diagnosis.problems), ""),
    }


def _by_name(samplers: Any) -> Mapping[str, Any]:
    if not isinstance(samplers, Mapping | list | tuple) or not samplers:
        raise InputError(
            f"samplers must be a list or dict of at least one sampler; got {samplers!r:.60}"
        )
    if isinstance(samplers, Mapping):
        return samplers
    return {_name_of(sampler): sampler for sampler in samplers}


def _name_of(sampler: Any) -> str:
    if is_from_blackjax(sampler):
        kernel = Blackjax(sampler)
        return repr(kernel) if isinstance(sampler, partial) else f"blackjax.{kernel.algorithm}"
    return sampler if isinstance(sampler, str) else getattr(sampler, "__name__", repr(sampler))
