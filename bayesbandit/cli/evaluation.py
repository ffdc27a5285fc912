"""Rank policies on one log, and write the files."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from tqdm import tqdm

from bayesbandit.cli import lineups, verdict
from bayesbandit.cli.output import Report, check_folder, json_numbers, write_png
from bayesbandit.cli.verdict import RANKED_BY
from bayesbandit.core.checks import InputError
from bayesbandit.core.files import writing
from bayesbandit.data.logs.reader import read_log
from bayesbandit.live.agent import Agent
from bayesbandit.offpolicy import interval_plot
from bayesbandit.offpolicy.evaluation import compare
from bayesbandit.offpolicy.evaluator import Evaluator
from bayesbandit.offpolicy.intervals import Interval
from bayesbandit.offpolicy.tables import LOGGED, of_one
from bayesbandit.storage.spreadsheet import write_csv

_PLOT_FILE = "intervals.png"
_TABLE_FILE = "estimates.csv"
_PAUSE_IN_A_FILE = 15.0  # seconds

Estimates = dict[str, pd.DataFrame]
"""Each policy's table from `evaluate`, best first."""


def rank(
    source: Path,
    options: dict[str, Any],
    names: list[str] | None,
    out: Path,
    save_best: Path | None,
    *,
    seed: int,
    level: float,
    baseline: str = LOGGED,
    runs: int | None = None,
) -> Report:
    """Evaluate each policy as it learns from the log.

    Args:
        source: The log's file.
        options: Arguments of `read_log`, with None for those that were not given.
        names: The policies to rank. Left out, the standard ones.
        out: The folder for the table and the plot.
        save_best: Where to save the best policy, as an agent that is fitted on the whole log.
            `verdict.on_saving` says when it is not saved.
        seed: For the policies and the intervals.
        level: The intervals' confidence.
        baseline: What lifts are measured from: a policy, which joins the others, or "logged".
        runs: How often a random policy is played.
    """
    _check_outputs(out, save_best, inputs=[source, options["items"]])
    policies = lineups.named(names or [])
    rival = {} if baseline.casefold() == LOGGED else _as_policy(baseline)
    baseline = next(iter(rival), LOGGED)
    given_options = {name: value for name, value in options.items() if value is not None}
    log = read_log(source, **given_options)
    policies = (policies or lineups.for_log(log, has_tasks=bool(options["task"]))) | rival

    evaluator = Evaluator(log, seed=seed, level=level, runs=runs)
    with _progress(len(policies)) as advance:
        outcomes = compare(evaluator, policies, baseline, advance)
    by_policy = {name: of_one(evaluator, outcomes[name], outcomes[baseline]) for name in policies}
    best_first = sorted(by_policy, key=lambda name: -by_policy[name]["value"][RANKED_BY])
    estimates = {name: by_policy[name] for name in best_first}
    best = best_first[0]
    logged = evaluator.logged()
    logged_mean = float(logged.estimates[RANKED_BY].value)
    # Of several policies, one may seem to win by luck. So claims share the error rate (Bonferroni).
    strict = replace(evaluator.intervals, level=1 - (1 - level) / len(policies))
    ranked = {name: one.estimates[RANKED_BY] for name, one in (outcomes | {LOGGED: logged}).items()}

    def lift(name: str, over: str) -> Interval:
        return strict.of_lift(ranked[name], ranked[over])

    with writing(out):
        _write(estimates, logged_mean, baseline, source.name, level, out)
    files = {"table": str(out / _TABLE_FILE), "plot": str(out / _PLOT_FILE)}
    if save_best is not None:
        rivals = [name for name in dict.fromkeys([baseline, LOGGED]) if name != best]
        saves, caution = verdict.on_saving(
            best,
            save_best,
            worse_than=[
                name
                for name in rivals
                if evaluator.intervals.of_lift(ranked[best], ranked[name]).high < 0
            ],
            unproven_against=[name for name in rivals if not lift(best, name).low > 0],
        )
        if saves:
            with writing(save_best):
                agent = Agent(policies[best], arms=log.arms, schema=log.schema, seed=seed)
                agent.fit(log).save(save_best)
            files["agent"] = str(save_best)
        if caution:
            warnings.warn(caution, stacklevel=2)

    return {
        "title": source.name,
        "rows": len(log),
        "arms": log.width,
        "seed": seed,
        "level": level,
        "logged_mean": logged_mean,
        "propensities_estimated": log.propensities is None,
        "adaptive": evaluator.intervals.adaptive,
        "ranked_by": RANKED_BY,
        "best": best,
        "tied_with_best": [name for name in best_first[1:] if not lift(best, name).low > 0],
        "baseline": baseline,
        "beat_baseline": [name for name in best_first if lift(name, baseline).low > 0],
        "policies": {name: _as_json(table) for name, table in estimates.items()},
        "files": files,
    }


@contextmanager
def _progress(policies: int) -> Iterator[Callable[[str, float], None]]:
    """A bar on standard error. In a file or a pipe it comes only for long work."""
    pause = 0.1 if sys.stderr.isatty() else _PAUSE_IN_A_FILE
    layout = "{desc}{percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(
        total=policies + 1e-6,
        bar_format=layout,
        delay=pause,
        mininterval=pause,
        maxinterval=2 * pause,
        miniters=0,
        leave=False,
    ) as bar:

        def advance(name: str, share: float) -> None:
            bar.set_description(name, refresh=False)
            bar.update(share)

        yield advance


def _as_policy(baseline: str) -> dict[str, Any]:
    try:
        return lineups.named([baseline])
    except InputError as error:
        raise InputError(f"--baseline takes {LOGGED!r} or a policy: {error}") from None


def _check_outputs(out: Path, save_best: Path | None, inputs: list[Path | None]) -> None:
    """Refuse, before the work, a file that cannot be written or would replace another."""
    check_folder(out)
    outputs = [out / _TABLE_FILE, out / _PLOT_FILE]
    if save_best is not None:
        outputs.append(save_best)

    taken = {path.resolve() for path in inputs if path is not None}
    for path in outputs:
        if path.is_dir() or path.resolve() == out.resolve():
            raise InputError(f"cannot write {path}: it is a folder")
        if path.resolve() in taken:
            raise InputError(
                f"cannot write {path}: this command reads it, or writes something else there"
            )
        taken.add(path.resolve())

    # The command makes `out`, but no other folder.
    if save_best is not None and save_best.parent.resolve() != out.resolve():
        _check_agent_folder(save_best)


def _check_agent_folder(path: Path) -> None:
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    try:
        check_folder(path.parent)
    except InputError:
        raise InputError(
            f"cannot write {path}; give --save-best a file in another folder"
        ) from None


def _write(
    estimates: Estimates, logged_mean: float, baseline: str, title: str, level: float, out: Path
) -> None:
    margin_inches = 1.4
    inches_a_policy = 0.8
    height = margin_inches + inches_a_policy * len(estimates)
    figure = Figure(figsize=(10, height), dpi=150, layout="constrained")
    left, right = figure.subplots(ncols=2, sharey=True)
    interval_plot.intervals(estimates, logged_mean, level, left)
    interval_plot.lifts(estimates, baseline, level, right)
    figure.legend(
        *left.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False
    )
    figure.suptitle(title, parse_math=False)

    out.mkdir(parents=True, exist_ok=True)
    table = pd.concat(estimates, names=["policy"]).reset_index()
    write_csv(table, out / _TABLE_FILE)
    write_png(figure, out / _PLOT_FILE)


def _as_json(table: pd.DataFrame) -> Report:
    intervals = table.drop(columns="ess")
    by_estimator = {str(name): json_numbers(row) for name, row in intervals.iterrows()}
    facts = ("ess", "replayed", "runs", "poor_overlap", "no_replay")
    return by_estimator | {key: table.attrs[key] for key in facts}
