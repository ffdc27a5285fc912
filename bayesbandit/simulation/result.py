"""What `simulate` returns."""

import dataclasses
import html
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from bayesbandit.analysis.play_diagnosis import PlayDiagnosis
from bayesbandit.core import checks, compiled
from bayesbandit.core.draws import DrawSettings
from bayesbandit.core.protocols import Environment, Policy
from bayesbandit.simulation import datasets, replay, saved_setups, summaries
from bayesbandit.simulation.record import PICKED, Record
from bayesbandit.simulation.sweep import Point, Setup, combinations, split_key
from bayesbandit.storage import result_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FOUR_DIGITS = "{:.4g}".format


@dataclass(frozen=True, repr=False, eq=False)
class Result(Record):
    """The record of a simulation.

    Attributes:
        data: `regret` (expected, for each round), `reward` and `arm` over (policy, run, round),
            with whatever else the policies report, and each policy's `seconds`. A sweep's
            dimensions come after the policy, and those of a reported array after the round.
            A diverged run's records are NaN from that round on, which xarray's sums skip.
        env: The world. After loading, None if it held a user's own data or code and was not
            handed back.
        policies: The policies by name, None in the same case.
        setups: The world and the policies at each point of a sweep.
    """

    def best(self, over: Sequence[str]) -> "Result":
        """Each policy at the values of these keys where its mean regret was least.

        The same runs choose the values and judge them, which flatters a policy a little.
        Values at which a run diverged are passed over. If that leaves none, the first are taken,
        and the total stays NaN.
        """
        return self._picked(over, xr.DataArray.idxmin)

    def worst(self, over: Sequence[str]) -> "Result":
        """Each policy at the values of these keys where its mean regret was greatest.

        Over a world's settings, that is the worst case of which the theory's rates speak. Values
        at which a run diverged count as the worst. `data["picked env.norm"]` then has each
        policy's value of that key, and `env` is the first policy's world.
        """
        return self._picked(over, xr.DataArray.idxmax)

    def thinned(self, every: int) -> "Result":
        """One record for `every` rounds, under the last one's number.

        Regret, reward and kept add up, and the rest is averaged. The arms are dropped, so
        posteriors cannot be rebuilt from it.
        """
        if checks.integer("every", every) == 1:
            return self
        return dataclasses.replace(self, data=datasets.thinned(self.data, every))

    def summary(self) -> pd.DataFrame:
        """Each policy's mean total regret, its standard error, and the seconds of a run.

        The seconds leave out compiling. Where a run diverged all three are NaN, and a further
        column, `diverged`, counts such runs.
        """
        return summaries.summary(self)

    def late_regret(self, last: int | None = None) -> xr.DataArray:
        """The regret a round over the `last` rounds of each run, or else over its last tenth.

        Unlike the total, it shows whether a run has settled. A thinned record counts whole.
        """
        return summaries.late_regret(self, checks.optional_integer("last", last))

    def exponents(self, over: str | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """Each policy's α in regret ∝ x^α, with a jackknife interval over runs, and the theory's.

        `theory` is that of the policy's upper rate, and `theory_lower` that of the lower rate.

        Args:
            over: The swept key that is x, or "round" for the growth over the last nine tenths of
                the runs. Left out, the first key, or "round" if there is none.
            level: The interval's coverage.
        """
        return summaries.exponents(self, over, _checked_level(level))

    def differences(self, baseline: str | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """Each policy's total regret less another's, paired by run, with Student's interval.

        Args:
            baseline: The policy to subtract. Left out, every pair is compared.
            level: The interval's coverage.
        """
        if baseline is not None:
            checks.one_of("policy", baseline, self.policies)
        return summaries.differences(self, baseline, _checked_level(level))

    def plot(
        self,
        *,
        ax: "Axes | None" = None,
        theory: bool = False,
        over: str | None = None,
        order: Sequence[str] = (),
    ) -> "Axes":
        """Mean cumulative regret, or a sweep's totals against one key, with one standard error.

        Args:
            ax: Where to draw.
            theory: Whether to add fitted rates and, without a sweep, a panel of bounds below.
            over: The swept key on the horizontal axis; the first if left out.
            order: Names of policies, whose places decide their colours. Pass the same to several
                plots.
        """
        return summaries.plot(self, ax, theory, over, order)

    def heatmap(
        self,
        x: str,
        y: str,
        *,
        regret: str = "total",
        last: int | None = None,
        figure: "Figure | None" = None,
    ) -> "Figure":
        """Mean regret over two swept keys, with a panel for each policy, all on one colour scale.

        Any other swept key gives a panel for each of its values.

        Args:
            x: The key across.
            y: The key upwards.
            regret: "total", or "late" for `late_regret`.
            last: The rounds that count as late.
            figure: An empty one to draw in.
        """
        return summaries.heatmap(self, x, y, regret, last, figure)

    @compiled.entry_point
    def posterior(
        self,
        policy: str,
        *,
        run: int = 0,
        round: int | None = None,
        bayes: bool = False,
        draws: int = 1000,
        chains: int = 4,
        warmup: int = 300,
        sampler: Any = None,
        seed: int | None = None,
    ) -> Any:
        """The policy's posterior before a round, as ArviZ data. It is rebuilt by replaying the run.

        Rounds count from 0, and None is after the last. It has only the rewards that `batch` and
        `delay` had let through by then. The other arguments are those of `Agent.posterior`.
        """
        given = DrawSettings(draws, chains, warmup, sampler, bayes)
        return replay.posterior(self, policy, given, number=run, until=round, seed=seed)

    @compiled.entry_point
    def trace(self, policy: str, *, run: int = 0) -> Any:
        """The draw that each round was played on, as ArviZ data. It is found by replaying the run.

        `posterior["theta"]` is (chain=1, draw=round, …), and `sample_stats["chain_number"]` says
        which of the sampler's chains gave each.

        Raises:
            InputError: If the replay does not make the recorded choices, as after a change of
                sampler between releases.
        """
        return replay.trace(self, policy, run)

    @compiled.entry_point
    def diagnose(self, policy: str | None = None, *, run: int | None = None) -> PlayDiagnosis:
        """Whether the played draws followed the posterior, where they did not, and what to try.

        In up to 8 windows of about 128 rounds, each played draw is ranked among fresh draws from
        its own round's posterior.

        Args:
            policy: Its name. Left out, every policy that has a sampler.
            run: Its number. Left out, every run.
        """
        return replay.diagnosis(self, policy, run)

    @compiled.entry_point
    def truth(self, *, run: int = 0) -> xr.Dataset:
        """A synthetic world's θ in this run.

        For a world that changes: θ by round, with its real switches and path length. For an MDP:
        its arrays, optimal values, `gap` and `misspecification`.
        """
        return replay.truth(self, run)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one NetCDF file, atomically. Your own tables, large arrays and code stay out."""
        setup = saved_setups.describe(Setup(self.env, self.policies))
        points = saved_setups.describe_points(self.setups)
        result_file.write(path, result_file.Contents(self.data, setup, self.swept, points))

    def __repr__(self) -> str:
        table = self.summary().to_string(float_format=_FOUR_DIGITS, index_names=bool(self.swept))
        return f"{self._title}\n{table}"

    def _repr_html_(self) -> str:
        table = self.summary().to_html(float_format=_FOUR_DIGITS, border=0)
        return f"<p>{html.escape(self._title)}</p>{table}"

    @property
    def _title(self) -> str:
        size = f"{self.data.sizes['run']} × {self.rounds} rounds"
        feedback = "".join(f", {name}={value}" for name, value in self.feedback.given().items())
        return f"Result: {size} of {_name_of(self.env)}{feedback}"

    def _picked(self, over: Sequence[str], pick: Callable[[xr.DataArray], Any]) -> "Result":
        keys = [over] if isinstance(over, str) else over
        tuned = [checks.one_of("swept key", key, self.swept) for key in keys]
        if not tuned:
            return self
        kept = [key for key in self.swept if key not in tuned]
        means = summaries.totals(self).mean("run").fillna(math.inf)
        results = {}
        for point in combinations(datasets.labels_of(self.data, kept)):
            parts = []
            for name in self.policies:
                candidates = means.sel(point).sel(policy=name).stack(tuning=tuned)
                picked = dict(zip(tuned, pick(candidates).item(), strict=True))
                part = self.at(point | picked)._only([name])
                of_world = {
                    f"{PICKED}{key}": ("policy", [label])
                    for key, label in picked.items()
                    if split_key(key, self.policies)[0] == "env"
                }
                parts.append(dataclasses.replace(part, data=part.data.assign(of_world)))
            results[tuple(point.values())] = side_by_side(parts)
        return gathered(kept, results)


def side_by_side(results: Sequence[Result]) -> Result:
    """Results of different policies in the same runs, as one."""
    data = datasets.stack_policies([result.data for result in results])
    policies = {name: policy for result in results for name, policy in result.policies.items()}
    return Result(data, results[0].env, policies)


def gathered(keys: Sequence[str], results: Mapping[Point, Result]) -> Result:
    """The results at all points of a grid, as one."""
    data = datasets.stack_points(keys, {point: result.data for point, result in results.items()})
    setups = {point: Setup(result.env, result.policies) for point, result in results.items()}
    first = next(iter(setups.values()))
    return Result(data, first.env, first.policies, setups if keys else {})


def load_result(
    path: str | os.PathLike[str],
    *,
    env: Environment | None = None,
    policies: dict[str, Policy] | None = None,
) -> Result:
    """Open a file written by `Result.save`.

    The records always load. To rebuild posteriors too, hand back whatever held your own data or
    code.

    Args:
        path: The file.
        env: The world, in place of the saved one.
        policies: Policies by name, in place of the saved ones.
    """
    contents = result_file.read(path)
    given = saved_setups.handed_back(contents, env, policies or {})
    setups = saved_setups.build_points(contents, given)
    base = saved_setups.build(contents.setup, given)
    return Result(contents.data, base.env, base.policies, setups)


def _checked_level(level: float) -> float:
    return checks.number("level", level, above=0, most=1)


def _name_of(env: Any) -> str:
    if env is None:
        return "a world not handed back"
    has_own_repr = type(env).__repr__ is not object.__repr__
    return repr(env) if has_own_repr else type(env).__name__
