"""Whether a posterior's draws can be trusted, in plain words."""

import html
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayesbandit.analysis import arviz
from bayesbandit.core.checks import InputError
from bayesbandit.core.draws import ModeSearch
from bayesbandit.core.protocols import follows
from bayesbandit.samplers.chain import KEEP_A_CLIP

# The limits of Vehtari et al., "Rank-normalization, folding, and localization: An improved R-hat
# for assessing convergence of MCMC".
MOST_R_HAT = 1.01
LEAST_ESS = 400

_SEPARATE_MODES = 1.1  # an R-hat from which more draws are unlikely to help
_LEAST_ACCEPTANCE = 0.05
_LEAST_CHAINS = 2
_LEAST_DRAWS = 4
_ROWS_SHOWN = 10
_UNADJUSTED = (
    "This sampler has no Metropolis test. Its bias passes these checks; see bb.compare_samplers."
)
UNSOUGHT_MODES = (
    "Modes were sought only from the optimistic points of the most promising arms, in a few past "
    "offers. Not checked: modes that need several arms or tasks to be optimistic at once, those of "
    "rare arms, and any that the model has without the feel-good term."
)
_NO_SEARCH = "Not checked: no search for other modes was made, and chains that share one agree."
_ADD_THE_JUMP = "Give the kernel jump=True, as in sampler=bb.samplers.HMC(jump=True)."
_NOTES_ON_MODES = {
    ModeSearch.EXACT: [],
    ModeSearch.JUMPS: [UNSOUGHT_MODES],
    ModeSearch.STARTS: [
        "The chains started in the highest modes that were found, and made no jumps. Not checked: "
        f"whether each mode has its share of the draws. {_ADD_THE_JUMP}",
        UNSOUGHT_MODES,
    ],
    ModeSearch.OFF: [f"{_NO_SEARCH} {_ADD_THE_JUMP}"],
    ModeSearch.NONE: [_NO_SEARCH],
}


class _Sampler(NamedTuple):
    """What a posterior's attributes say of its sampler. Data from elsewhere has none of them."""

    mode_search: ModeSearch
    adjusted: bool
    has_given_step: bool

    @classmethod
    def of(cls, attributes: Mapping[str, Any]) -> Self:
        return cls(
            mode_search=ModeSearch(attributes.get("mode_search", ModeSearch.NONE)),
            adjusted=bool(attributes.get("adjusted", True)),
            has_given_step="step_size=" in attributes.get("sampler", ""),
        )

    @property
    def on_step(self) -> str:
        """What to try if its step does not suit the posterior."""
        if not self.adjusted:
            return "Give the sampler a lower step_size."
        if self.has_given_step:
            return "Lower step_size, or leave it out so that it is adapted."
        return f"Ask for a longer warmup, and check the model's density; {KEEP_A_CLIP}."

    @property
    def on_modes(self) -> str:
        """What to try if its chains are held in different modes."""
        if self.mode_search in (ModeSearch.STARTS, ModeSearch.OFF):
            return _ADD_THE_JUMP
        return "Ask for a longer warmup and more draws, and trust only what all chains agree on."


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    """A verdict on a sampler. Print it to read it.

    Attributes:
        table: The mean, sd, MCSE, bulk and tail ESS and R-hat of each coordinate.
        divergences: How many draws ended in a divergence.
        problems: Each thing that is wrong, with what to try.
        notes: What these checks cannot show.
    """

    table: pd.DataFrame
    divergences: int
    problems: list[str]
    notes: list[str]

    @property
    def ok(self) -> bool:
        """Whether the draws pass every check."""
        return not self.problems

    def __repr__(self) -> str:
        table = self.table
        verdict = "The draws pass every check." if self.ok else "Do not trust these draws."
        relative_error = table["mcse_mean"] / table["sd"]
        worst = (
            f"Worst of {len(table)} coordinates: R-hat {table['r_hat'].max():.3f}, "
            f"ESS {table['ess_bulk'].min():,.0f} bulk and {table['ess_tail'].min():,.0f} tail, "
            f"MCSE {relative_error.max():.3f} sd. Divergences: {self.divergences}."
        )
        problems = [f"- {problem}" for problem in self.problems]
        notes = [f"Note: {note}" for note in self.notes]
        return "\n".join([verdict, worst, *problems, *notes])

    def _repr_html_(self) -> str:
        verdict, *lines = map(html.escape, repr(self).split("\n"))
        worst = self.table.sort_values("r_hat", ascending=False).head(_ROWS_SHOWN)
        table = worst.to_html(float_format="{:.4g}".format, border=0)
        return f"<p><b>{verdict}</b><br>{'<br>'.join(lines)}</p>{table}"


class _HasPlayed(Protocol):
    """A result or an agent."""

    def diagnose(self) -> Diagnosis: ...


def diagnose(data: Any) -> Diagnosis:
    """Check the draws that a result or an agent played, or those of a posterior.

    Play is checked as `Result.diagnose` and `Agent.diagnose` say. A posterior's draws get R-hat,
    bulk and tail ESS, MCSE and divergences, which say nothing of play.

    Args:
        data: A `Result`, an `Agent`, or ArviZ data such as that of their `posterior`.

    Returns:
        The verdict, with what to try for each problem.

    Examples:
        >>> import numpy as np
        >>> import bayesbandit as bb
        >>> features = np.random.default_rng(0).normal(size=(20, 4, 3))
        >>> agent = bb.Agent(bb.LinTS()).fit(features, [0] * 20, features[:, 0, 0])
        >>> diagnosis = bb.diagnose(agent.posterior())
        >>> diagnosis.ok
        True
        >>> list(diagnosis.table.index)
        ['theta[0]', 'theta[1]', 'theta[2]']
    """
    if follows(data, _HasPlayed):
        return data.diagnose()
    posterior = arviz.group(data, "posterior")
    stats = arviz.group(data, "sample_stats")
    if not set(arviz.BY_DRAW) <= set(posterior.dims):
        raise InputError(
            f"diagnose needs a result, an agent, or ArviZ data with a posterior; got {data!r:.60}"
        )
    if posterior.sizes["chain"] < _LEAST_CHAINS or posterior.sizes["draw"] < _LEAST_DRAWS:
        raise InputError(
            "diagnose compares chains, "
            f"so it needs at least {_LEAST_CHAINS} chains of {_LEAST_DRAWS} draws. "
            "To check a trace, pass the result or the agent that it came from"
        )
    table = arviz.convergence(data)
    divergences = int(stats["diverging"].sum()) if "diverging" in stats else 0
    sampler = _Sampler.of(posterior.attrs)
    notes = [posterior.attrs["note"]] if "note" in posterior.attrs else []
    notes += _NOTES_ON_MODES[sampler.mode_search] + ([] if sampler.adjusted else [_UNADJUSTED])
    return Diagnosis(table, divergences, _problems(table, divergences, stats, sampler), notes)


def _problems(
    table: pd.DataFrame, divergences: int, stats: xr.Dataset, sampler: _Sampler
) -> list[str]:
    if not np.isfinite(table["mean"]).all():
        return [f"Some draws are not finite, so a chain has blown up. {sampler.on_step}"]
    varying = table[arviz.varies(table["mean"], table["sd"])]
    found = [
        _rejections(stats, sampler) or _standstill(varying, sampler),
        _disagreement(varying, sampler),
        _few_effective_draws(varying),
        _divergences(divergences, stats, sampler),
    ]
    return [problem for problem in found if problem is not None]


def _rejections(stats: xr.Dataset, sampler: _Sampler) -> str | None:
    if "acceptance_rate" not in stats:
        return None
    by_chain = stats["acceptance_rate"].mean("draw")
    stuck = int((by_chain < _LEAST_ACCEPTANCE).sum())
    if not stuck:
        return None
    return (
        f"{stuck} chains accept under {_LEAST_ACCEPTANCE:.0%} of their proposals. {sampler.on_step}"
    )


def _standstill(varying: pd.DataFrame, sampler: _Sampler) -> str | None:
    """A coordinate with one value is certain, and not stuck, if others move or draws are exact."""
    if sampler.mode_search is ModeSearch.EXACT or not varying.empty:
        return None
    return f"No chain moves at all. {sampler.on_step}"


def _disagreement(varying: pd.DataFrame, sampler: _Sampler) -> str | None:
    r_hat = varying["r_hat"]
    apart = r_hat[r_hat.isna() | (r_hat >= MOST_R_HAT)]
    if apart.empty:
        return None
    worst = str(apart.fillna(np.inf).idxmax())
    if apart[worst] < _SEPARATE_MODES:
        advice = "Ask for more draws."
    else:
        advice = f"They may each be held in a mode of their own. {sampler.on_modes}"
    return (
        f"The chains disagree on {apart.size} coordinates "
        f"(R-hat {apart[worst]:.3f} for {worst}). {advice}"
    )


def _few_effective_draws(varying: pd.DataFrame) -> str | None:
    ess = varying[["ess_bulk", "ess_tail"]].min(axis=1)
    if not (ess < LEAST_ESS).any():
        return None
    return (
        f"{ess.idxmin()} has the worth of only {ess.min():.0f} independent draws, "
        f"where {LEAST_ESS} are needed. Ask for more draws."
    )


def _divergences(count: int, stats: xr.Dataset, sampler: _Sampler) -> str | None:
    if not count:
        return None
    advice = "Ask for a longer warmup."
    if sampler.has_given_step:
        advice = sampler.on_step
    elif sampler.mode_search is not ModeSearch.NONE and "step_size" in stats:
        lower = float(stats["step_size"].min()) / 2
        advice = f"Try sampler=bb.samplers.NUTS(step_size={lower:.2g}, jump=True)."
    return (
        f"{count} draws diverged, so part of the posterior is too sharply curved for the step "
        f"size. {advice} A hierarchical model of your own may need its non-centred form."
    )
