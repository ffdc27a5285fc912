"""Whether the draws that were played followed the posterior, in plain words."""

import enum
import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from bayesbandit.analysis import ranks
from bayesbandit.analysis.diagnosis import UNSOUGHT_MODES, Diagnosis
from bayesbandit.analysis.divergence import Divergence
from bayesbandit.analysis.ranks import Ranks
from bayesbandit.core.checks import InputError
from bayesbandit.core.component import Component
from bayesbandit.samplers import Auto

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPORTS = ["acceptance", "step_size"]
_INDEX = ["policy", "run", "first_round"]
_COLUMNS = [*_INDEX, "last_round", *REPORTS, *ranks.Measures._fields, "fault", "ok"]
_ROWS_SHOWN = 16


class Fault(enum.StrEnum):
    """What is wrong in a window."""

    ARMS = "arms"
    PLACE = "place"
    SPREAD = "spread"
    STALE = "stale"


class _SpreadRule(NamedTuple):
    """The ratios of variances that pass, in one window and in all together, and a cause."""

    alone: float
    together: float
    cause: str


_WITHOUT_TEST = _SpreadRule(
    alone=1.5,
    together=1.15,
    cause="A sampler without a Metropolis test is biased by its step.",
)
# Such a kernel has no bias, but may dwell for a while in a wide or a narrow part of the posterior.
_WITH_TEST = _SpreadRule(
    alone=2.0,
    together=1.5,
    cause="The chain mixes slowly, or lags behind the posterior.",
)
_HELD = "The chain may be held in one mode, or lag behind the posterior."
_OF_THE_REFERENCE = f"The reference misses what its own search misses. {UNSOUGHT_MODES}"
_OF_MINIBATCHES = (
    "Play on minibatches makes no jumps between modes, and on so large a model those of the "
    "reference are seldom accepted. Not checked: any mode but those that the chains are in."
)


class Evidence(NamedTuple):
    """What a replay has found.

    Attributes:
        rounds: The number of each choice.
        reports: What the sampler reported in each.
        windows: The ranks in each window, by its places among the choices.
        policy: What played.
    """

    rounds: np.ndarray
    reports: dict[str, np.ndarray]
    windows: dict[range, Ranks]
    policy: Any

    @property
    def has_test(self) -> bool:
        """Whether the sampler made Metropolis tests."""
        return bool(np.isfinite(self.reports.get("acceptance", np.nan)).any())

    @property
    def spread_rule(self) -> _SpreadRule:
        return _WITH_TEST if self.has_test else _WITHOUT_TEST

    @property
    def unchecked(self) -> list[str]:
        """Which modes the check cannot see. Exact draws report nothing, and miss none."""
        if not {"jumped", "step_size"} & self.reports.keys():
            return []
        # Of all that "auto" stands for, only `SGLD` has a step size and no test.
        is_untested = "step_size" in self.reports and not self.has_test
        on_minibatches = is_untested and isinstance(self.policy.sampler, Auto)
        return [_OF_MINIBATCHES if on_minibatches else _OF_THE_REFERENCE]


class Subject(NamedTuple):
    """One run of one policy, or an agent's latest decisions.

    Attributes:
        policy: Its name.
        run: Its number.
        arms: The arms' names, if they have any.
        evidence: None if it ended too soon to have any.
        divergence: How it ended, if by an error.
    """

    policy: str
    run: int
    arms: Sequence[Any] | None
    evidence: Evidence | None
    divergence: Divergence | None = None


@dataclass(frozen=True, repr=False, eq=False)
class PlayDiagnosis(Diagnosis):
    """A verdict on the draws that were played. Print it to read it.

    Attributes:
        table: A row for each window of rounds that was checked, by policy, run and first round.
        divergences: How many runs diverged.
        problems: For each run that went wrong: in which rounds, how, and what to try.
        notes: What these checks cannot show.
        followed: Whether each policy and run passes.
        reports: The sampler's acceptance and step size by policy, run and round.
    """

    followed: pd.Series
    reports: pd.DataFrame

    def plot(self) -> "Figure":
        """Acceptance, step size, R-hat and the distance from the reference, over the rounds."""
        from bayesbandit.analysis import play_plot  # seaborn takes a second to import

        return play_plot.over_rounds(self.reports, self.table)

    def __repr__(self) -> str:
        table = self.table
        verdict = "The played draws followed the posterior."
        if not self.ok:
            verdict = "The played draws did not follow the posterior."
        checked = (
            f"{table['ok'].sum()} of {len(table)} windows pass. The worst has R-hat "
            f"{table['r_hat'].max():.2f}, and a distance of {table['distance'].max():.2f} from the "
            "reference, where 1 is beyond all its draws."
        )
        problems = [f"- {problem}" for problem in self.problems]
        notes = [f"Note: {note}" for note in self.notes]
        return "\n".join([verdict, *([checked] if len(table) else []), *problems, *notes])

    def _repr_html_(self) -> str:
        verdict, *lines = map(html.escape, repr(self).split("\n"))
        shown = self.table.sort_values("ok", kind="stable").head(_ROWS_SHOWN)
        table = shown.to_html(float_format="{:.3g}".format, border=0)
        return f"<p><b>{verdict}</b><br>{'<br>'.join(lines)}</p>{table}"


def judged(subjects: Sequence[Subject], notes: list[str]) -> PlayDiagnosis:
    """The verdict on all of them."""
    rows = []
    reports = {}
    problems: list[str] = []
    followed = {}
    notes = list(notes)
    for subject in subjects:
        known = len(problems)
        who = f"{subject.policy!r}, run {subject.run}: " if len(subjects) > 1 else ""
        evidence = subject.evidence
        reports[subject.policy, subject.run] = _reports(evidence)
        if evidence is not None:
            faults = _faults(evidence.windows, evidence.spread_rule)
            rows += [_row(subject, evidence, span, fault) for span, fault in faults.items()]
            problems += [who + text for text in _problems(subject, evidence, faults)]
            notes += [note for note in evidence.unchecked if note not in notes]
        if subject.divergence is not None:
            round_, reason = subject.divergence
            problems.append(f"{who}It ended in round {round_}, since {reason}.")
        followed[subject.policy, subject.run] = len(problems) == known
    return PlayDiagnosis(
        table=pd.DataFrame(rows, columns=_COLUMNS).set_index(_INDEX),
        divergences=sum(subject.divergence is not None for subject in subjects),
        problems=problems,
        notes=notes,
        followed=pd.Series(followed, name="followed").rename_axis(["policy", "run"]),
        reports=pd.concat(reports, names=["policy", "run", "round"]),
    )


def _faults(windows: Mapping[range, Ranks], rule: _SpreadRule) -> dict[range, Fault | None]:
    """A spread that is a little off may show only in the windows together."""
    faults = {span: _fault(window, len(windows), rule) for span, window in windows.items()}
    others = [span for span, fault in faults.items() if fault in (None, Fault.SPREAD)]
    if others and ranks.is_misshapen(_pooled(windows, others), 1, rule.together):
        for span in others:
            if ranks.is_off(ranks.measures(windows[span]).variance_ratio, rule.together):
                faults[span] = Fault.SPREAD
    return faults


def _fault(window: Ranks, windows: int, rule: _SpreadRule) -> Fault | None:
    if ranks.misplays_arms(window, windows):
        return Fault.ARMS
    if ranks.measures(window).freshness < ranks.LEAST_FRESHNESS:
        return Fault.STALE
    if ranks.is_misplaced(window, windows):
        return Fault.PLACE
    if ranks.is_misshapen(window, windows, rule.alone):
        return Fault.SPREAD
    return None


def _pooled(windows: Mapping[range, Ranks], spans: Sequence[range]) -> Ranks:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *(windows[span] for span in spans))


def _reports(evidence: Evidence | None) -> pd.DataFrame:
    """NaN stands for what a sampler does not report."""
    if evidence is None:
        return pd.DataFrame(columns=REPORTS, dtype=float)
    columns = {name: evidence.reports.get(name, np.nan) for name in REPORTS}
    return pd.DataFrame(columns, index=evidence.rounds)


def _row(subject: Subject, evidence: Evidence, span: range, fault: Fault | None) -> list[Any]:
    first, last = evidence.rounds[[span[0], span[-1]]]
    reports = _reports(evidence).iloc[span.start : span.stop].mean()
    measures = ranks.measures(evidence.windows[span])
    verdict = str(fault or ""), fault is None
    return [subject.policy, subject.run, first, last, *reports, *measures, *verdict]


def _problems(
    subject: Subject, evidence: Evidence, faults: Mapping[range, Fault | None]
) -> list[str]:
    problems = []
    for fault in Fault:
        spans = [span for span, own in faults.items() if own is fault]
        if spans:
            found = _pooled(evidence.windows, spans)
            what = _described(fault, found, subject.arms, evidence.spread_rule)
            problems.append(
                f"In rounds {_listed(spans, evidence)} {what} {_advice(fault, evidence)}"
            )
    return problems


def _listed(spans: Sequence[range], evidence: Evidence) -> str:
    """Windows that were checked one after the other read as one stretch."""
    checked = list(evidence.windows)
    stretches: list[list[range]] = []
    for span in spans:
        if stretches and checked.index(span) == checked.index(stretches[-1][-1]) + 1:
            stretches[-1].append(span)
        else:
            stretches.append([span])
    rounds = evidence.rounds
    texts = [f"{rounds[each[0][0]]:,} to {rounds[each[-1][-1]]:,}" for each in stretches]
    return " and ".join(texts)


def _described(fault: Fault, found: Ranks, arms: Sequence[Any] | None, rule: _SpreadRule) -> str:
    measures = ranks.measures(found)
    if fault is Fault.ARMS:
        arm = int(np.abs((found.chosen - found.shares).mean(0)).argmax())
        name = arms[arm] if arms is not None else arm
        return (
            f"arm {name!r} had {found.chosen[:, arm].mean():.0%} of the choices, where the "
            f"posterior gives it {found.shares[:, arm].mean():.0%}. {_HELD}"
        )
    if fault is Fault.PLACE:
        return f"a weight's draws kept to one side of its posterior. {_HELD}"
    if fault is Fault.STALE:
        return f"the draws hardly moved in {ranks.FRESHNESS_LAG} rounds."
    ratio = measures.variance_ratio
    return f"the draws had about {ratio:.2g} times the posterior's variance. {rule.cause}"


def _advice(fault: Fault, evidence: Evidence) -> str:
    """The changes that the policy accepts and does not have yet. The last is the reference's."""
    policy = evidence.policy
    settings = policy.sampler.all_arguments() if isinstance(policy.sampler, Component) else {}
    changes: dict[str, Any] = {"precondition": True}
    if fault in (Fault.ARMS, Fault.PLACE):
        changes["jump"] = True
    if evidence.has_test or fault is not Fault.SPREAD:
        changes["step_size"] = None
    elif "step_size" in evidence.reports:
        changes["step_size"] = float(f"{np.median(evidence.reports['step_size']) / 2:.2g}")
    if settings.get("steps"):
        changes["steps"] = 4 * settings["steps"]
    options = [
        f"{name}={value}"
        for name, value in changes.items()
        if settings.get(name, value) != value and _accepts(policy, settings | {name: value})
    ]
    options = [f"giving the sampler {' or '.join(options)}"] if options else []
    if repr(policy.sampler) != repr(policy.reference_sampler):
        options.append(f"sampler=bb.samplers.{policy.reference_sampler!r}")
    return f"Try {', or '.join(options) or 'another sampler'}."


def _accepts(policy: Any, settings: dict[str, Any]) -> bool:
    try:
        policy.with_sampler(type(policy.sampler)(**settings))
    except InputError:
        return False
    return True
