"""The tables of a study's report."""

import numpy as np
import pandas as pd

from bayesbandit import theory
from bayesbandit.analysis import divergence
from bayesbandit.simulation.result import Result
from bayesbandit.studies.part import Part

CAPTIONS = {
    "summary": (
        "Total regret: the mean over runs, its standard error and the standard deviation. "
        "late_regret is the regret a round in the last tenth, or in the last late_rounds. "
        "Seconds are for one run. A blank setting does not touch that policy."
    ),
    "diverged": (
        "The runs that ended early, with the round and the reason. The other tables count them "
        "under diverged, and give no regret for a policy at a point where one did."
    ),
    "differences": (
        "Total regret less that of another policy in the same runs, with a 95% interval."
    ),
    "exponents": (
        "The α of regret ∝ x^α, with a 95% jackknife interval over runs, "
        "beside those of the theory's upper and lower rates."
    ),
    "theory": (
        "Measured regret beside the theory. A value is a bound with all its constants, which is "
        "proven for these runs if its assumptions hold. A rate has no constant and bounds nothing. "
        "A constant scales an upper rate to the measured curve, and proves nothing."
    ),
    "grid": (
        "Every setting that was tried. The other tables show the best of best_of and the worst "
        "of worst_of, picked on these same runs."
    ),
}


def of_part(part: Part, result: Result, tuned: Result) -> dict[str, pd.DataFrame]:
    """Each table that has rows, under its key in `CAPTIONS`.

    `tuned` is the result at the values that `best_of` and `worst_of` pick for each policy.
    """
    grid = _summary(result, part.late_rounds)
    tables = {"summary": grid}
    if part.picked_keys:
        tables = {"summary": _picked_rows(grid, part, tuned.swept), "grid": grid}
    tables["diverged"] = result.diverged()
    if len(tuned.policies) > 1:
        tables["differences"] = tuned.differences()

    for figure in part.figures:
        if not figure.theory:
            continue
        held = tuned.at(figure.at)
        if figure.kind == "totals":
            tables["exponents"] = held.exponents(figure.over)
        else:
            tables["theory"] = theory.compare(held)
    tables = {kind: _index_as_columns(table) for kind, table in tables.items() if len(table)}
    return {kind: _without_repeats(table, part) for kind, table in tables.items()}


def _picked_rows(grid: pd.DataFrame, part: Part, kept: list[str]) -> pd.DataFrame:
    """The rows that `Result.worst` and then `best` pick, for each policy and kept value."""
    regrets = grid["regret"].fillna(np.finfo(float).max)
    worst = regrets.groupby(["policy", *kept, *part.best_of], sort=False).idxmax()
    picked = grid.loc[regrets.loc[worst].groupby(["policy", *kept], sort=False).idxmin()]
    if "diverged" in picked and not picked["diverged"].any():
        return picked.drop(columns="diverged")
    return picked


def _without_repeats(table: pd.DataFrame, part: Part) -> pd.DataFrame:
    """Leave a key blank in the rows of policies that it does not touch, and give each once."""
    owners = table.filter(["policy", "against"])
    untouched = {name: part.untouched_keys(name) for name in np.unique(owners)}
    for key in table.columns.intersection(list(part.sweep)):
        is_blank = owners.isin([name for name in untouched if key in untouched[name]]).all(axis=1)
        if is_blank.any():
            table = table.assign(**{key: table[key].astype(object).mask(is_blank)})
    return table.drop_duplicates(ignore_index=True)


def _summary(result: Result, late_rounds: int | None) -> pd.DataFrame:
    """`Result.summary` with the spread of regret, late regret, and the number of rounds kept."""
    table = result.summary()
    deviation = table["regret_se"] * result.data.sizes["run"] ** 0.5
    table.insert(list(table).index("regret_se") + 1, "regret_sd", deviation)

    by_run = {"late_regret": result.late_regret(late_rounds)}
    if "kept" in result.data:
        kept = result.data["kept"].sum("round", min_count=1)
        by_run["kept"] = divergence.blanked(kept, result.data)
    index = ["policy", *result.swept]
    for name, values in by_run.items():
        means = values.mean("run").to_dataframe(name, index)[name]
        table.insert(list(table).index("seconds"), name, means)
    if late_rounds is not None:
        spread = by_run["late_regret"].to_series().groupby(index, sort=False).std()
        table.insert(list(table).index("late_regret") + 1, "late_regret_sd", spread)
    return table


def _index_as_columns(table: pd.DataFrame) -> pd.DataFrame:
    is_named = any(table.index.names)
    return table.reset_index(drop=not is_named)
