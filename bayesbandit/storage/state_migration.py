"""From the state in an agent of format 3 or older to that of format 4.

Like `agent_migration`, it works on names and arrays alone, and a part may be one of a stack. A file
does not say which model made a state, so that is judged by the fresh state that is to be filled.
"""

from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from bayesbandit.storage import sums_migration
from bayesbandit.storage.agent_migration import Arrays, parts_with, prefixed, under, without

_WINDOW = 4096  # the rows that a logistic regression keeps
_WEAK_RIDGE = 1 / (0.3 * 3**2)  # a prior of 3 in log odds, over the ridge that format 2 held


def migrated(saved: Arrays, fresh: Arrays) -> tuple[Arrays, bool]:
    """The arrays under today's names, and whether a regression among them must be fitted again."""
    saved = sums_migration.migrated(saved)
    for prefix in parts_with((".belief.unexplained", ".belief.rows"), saved):
        if under(f"{prefix}.belief.fit.window", fresh):
            saved = _replaced(saved, f"{prefix}.belief", _logistic_from_all_rows)

    rules: list[tuple[tuple[str, ...], Callable[[Arrays], Arrays]]] = [
        ((".rows.blocks", ".rows.played", ".statistics.gram"), _window),
        ((".first.seen", ".first.arms"), _nonlinear),
        ((".filters.reliance", ".sets.weights"), _changing),
        ((".rows.chosen", ".whitening.centre", ".sets.weights"), _numpyro_model),
    ]
    for marks, migrate in rules:
        for prefix in parts_with(marks, saved):
            saved = _replaced(saved, prefix, migrate)

    as_traffic = parts_with((".belief.fit.timeline.rounds",), fresh)
    for prefix in as_traffic:
        saved = _as_traffic(saved, fresh, prefix)
    with_clicks = parts_with((".belief.clicks.anchor",), saved)
    for prefix in with_clicks:
        saved = _replaced(saved, f"{prefix}.belief", _clicks)
        saved = _with_fresh_priors_and_chains(saved, fresh, prefix)
    needs_refit = bool(with_clicks or as_traffic)
    if needs_refit:
        saved = {name: values for name, values in saved.items() if not name.startswith("cache")}
    return saved, needs_refit


def _replaced(arrays: Arrays, prefix: str, migrate: Callable[[Arrays], Arrays]) -> Arrays:
    return without(prefix, arrays) | prefixed(prefix, migrate(under(prefix, arrays)))


def _buffer(
    rows: Arrays, rewards: np.ndarray, added: np.ndarray, weight: str = ".weight"
) -> Arrays:
    """A buffer of these rows. Each slot that has been written gets the weight 1."""
    weights = np.arange(rewards.shape[-1]) < added[..., None]
    return prefixed(".rows", rows | {weight: weights.astype(float)}) | {".added": added.astype(int)}


def _buffer_of_rows(old: Arrays, rewards: np.ndarray, added: np.ndarray) -> Arrays:
    rows = {".block": old[".blocks"], ".played": old[".played"], ".reward": rewards}
    return _buffer(rows, rewards, added)


def _buffer_of_observations(old: Arrays, added: np.ndarray) -> Arrays:
    rows = prefixed(".offer", under(".offers", old)) | {".arm": old[".arms"]}
    return _buffer(rows | {".reward": old[".rewards"]}, old[".rewards"], added)


def _window(old: Arrays) -> Arrays:
    rows = _buffer_of_rows(under(".rows", old), old[".rows.rewards"], old[".rounds"])
    return prefixed(".statistics", under(".statistics", old)) | prefixed(".rows", rows)


def _nonlinear(old: Arrays) -> Arrays:
    first = _buffer_of_observations(under(".first", old), old[".first.seen"])
    return without(".first", old) | prefixed(".first", first)


def _changing(old: Arrays) -> Arrays:
    steps = old[".sets.weights"].sum(-1).astype(int)
    bank = without(".record", without(".sets", old)) | {".steps": steps}
    if record := under(".record", old):
        bank |= prefixed(".record", _buffer_of_observations(record, steps))
    return prefixed(".fit", bank) | prefixed(".sets", under(".sets", old))


def _numpyro_model(old: Arrays) -> Arrays:
    rows, chosen = under(".rows", old), old[".rows.chosen"]
    rows |= {".tasks": 0 * chosen, ".rounds": np.indices(chosen.shape)[-1]}
    buffer = _buffer(rows, chosen, old[".sets.weights"].sum(-1), weight=".weights")
    return without(".rows", old) | prefixed(".rows", buffer)


def _clicks(old: Arrays) -> Arrays:
    """The belief of the recipe `logistic` or `revenue`. Its sums held a row of its prior."""
    clicks = under(".clicks", old)
    sums = under(".fit.statistics", clicks)
    anchor = clicks[".anchor"] * np.sqrt(clicks[".fit.penalty.ridge"])
    level = np.vecdot(anchor, clicks[".fit.penalty.centre"])[..., None]
    sums[".gram"] = sums[".gram"] - (anchor[..., :, None] * anchor[..., None, :])[..., None, :, :]
    sums[".moment"] = sums[".moment"] - (level * anchor)[..., None, :]

    window = _buffer_of_rows(under(".window", clicks), clicks[".window.clicks"], sums[".rounds"])
    fit = prefixed(".fit.statistics", sums) | prefixed(".older", under(".older", clicks))
    fit |= prefixed(".window", window) | {".dispersion": np.ones_like(sums[".rounds"])}
    belief = prefixed(".fit", fit) | prefixed(".sets", under(".sets", old))
    if ".unit" not in old:
        return belief
    totals = prefixed(".rewards", under(".rewards", old))
    totals |= {".unit": old[".unit"], ".by_block": _revenue_by_block(old)}
    return (
        belief | prefixed(".further_fits[0]", under(".amounts", old)) | prefixed(".totals", totals)
    )


def _revenue_by_block(old: Arrays) -> np.ndarray:
    """What log-normal amounts would have added up to, scaled to the real total if that is known."""
    sums = under(".amounts.statistics", old)
    is_constant = (sums[".columns.low"] == sums[".columns.high"]) & (sums[".columns.low"] != 0)
    is_intercept = is_constant & (is_constant[..., ::-1].cumsum(-1)[..., ::-1] == 1)
    ones = np.divide(1, sums[".columns.low"], where=is_intercept, out=0.0 * is_intercept)
    counts = np.einsum("...bij,...i,...j->...b", sums[".gram"], ones, ones)
    means = np.matvec(sums[".moment"], ones) / np.maximum(counts, 1)
    scatter = (sums[".squares"] - np.vecdot(counts, means**2)) / np.maximum(counts.sum(-1), 1)
    revenue = old[".unit"][..., None] * counts * np.exp(means + scatter[..., None] / 2)

    # The total also holds the amounts of any arms that were forgotten.
    is_theirs = np.isclose(sums[".rounds"], old[".clicks.fit.statistics.total"]) & revenue.any(-1)
    total = old[".rewards.mean"] * old[".rewards.number"]
    factor = np.divide(total, revenue.sum(-1), where=is_theirs, out=np.ones_like(total))
    return revenue * factor[..., None]


def _as_traffic(saved: Arrays, fresh: Arrays, prefix: str) -> Arrays:
    """For `policy=FGTS()`, whose prior was `Gaussian`. The old rounds become one period.

    An intercept tells their sums by arm. Without one they belong to no period.
    """
    fit = f"{prefix}.belief.fit"
    sums = under(f"{fit}.statistics", saved)
    for part in fit, f"{prefix}.chains":
        saved = without(part, saved) | prefixed(part, under(part, fresh))
    saved |= prefixed(f"{fit}.fit.statistics", sums)

    low, high = sums[".columns.low"][..., -1], sums[".columns.high"][..., -1]
    features = sums[".gram"][..., -1, :] * ((low == 1) & (high == 1))[..., None, None]
    totals = sums[".moment"][..., -1] * (features[..., -1] > 0)
    cells = {
        name: saved[f"{fit}.timeline{name}"].copy() for name in under(f"{fit}.timeline", saved)
    }
    cells[".rounds"][..., -1, 0], cells[".totals"][..., -1, 0] = features[..., -1], totals
    cells[".features"][..., -1, 0, :] = features
    return saved | prefixed(f"{fit}.timeline", cells)


def _with_fresh_priors_and_chains(saved: Arrays, fresh: Arrays, prefix: str) -> Arrays:
    """The refit chooses the priors again, and starts the chains."""
    names = [".belief.fit.fit.penalty", ".chains"]
    of_amounts = ".belief.further_fits[0].penalty"
    ridge = f"{prefix}{of_amounts}.ridge"
    if ridge in saved and saved[ridge].shape != fresh[ridge].shape:
        names.append(of_amounts)
    for name in names:
        saved = without(prefix + name, saved) | prefixed(prefix + name, under(prefix + name, fresh))
    return saved


def _logistic_from_all_rows(old: Arrays) -> Arrays:
    """The belief of the recipe `logistic` in format 2, which kept every row, as format 3 had it."""
    stack = old[".unexplained"].shape
    members = [
        _logistic_regression({name: values[member] for name, values in old.items()})
        for member in np.ndindex(stack)
    ]
    clicks = {
        name: np.reshape([member[name] for member in members], (*stack, *np.shape(first)))
        for name, first in members[0].items()
    }
    return prefixed(".clicks", clicks) | prefixed(".sets", under(".sets", old))


def _logistic_regression(old: Arrays) -> Arrays:
    """The Laplace approximation to all the rows."""
    rounds = int(old[".fit.statistics.rounds"])
    blocks, dim = old[".fit.statistics.moment"].shape
    played, clicks = old[".rows.played"][:rounds], old[".rows.rewards"][:rounds]
    block = old[".rows.chosen"][:rounds] if blocks > 1 else np.zeros(rounds, int)
    ridge = _WEAK_RIDGE * old[".fit.penalty.ridge"]
    theta = np.array([_mode(played[block == k], clicks[block == k], ridge) for k in range(blocks)])

    log_odds = (played * theta[block]).sum(1)
    chances = special.expit(log_odds)
    precisions = chances * (1 - chances)
    shifts = precisions * log_odds + clicks - chances

    def sums_of(rows: np.ndarray) -> Arrays:
        of_block = [rows & (block == k) for k in range(blocks)]
        return {
            ".gram": np.array([played[own].T * precisions[own] @ played[own] for own in of_block]),
            ".moment": np.array([shifts[own] @ played[own] for own in of_block]),
        }

    is_kept = np.arange(rounds) >= rounds - _WINDOW
    window = {}
    for name, rows in {".played": played, ".blocks": block, ".clicks": clicks}.items():
        window[name] = np.zeros((_WINDOW, *rows.shape[1:]), rows.dtype)
        window[name][np.flatnonzero(is_kept) % _WINDOW] = rows[is_kept]
    return {
        **prefixed(".fit", under(".fit", old)),
        **prefixed(".fit.statistics", sums_of(np.ones(rounds, bool))),
        **prefixed(".window", window),
        **prefixed(".older", sums_of(~is_kept)),
        ".anchor": np.zeros(dim),
    }


def _mode(played: np.ndarray, clicks: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    scaled = played / np.sqrt(ridge)

    def potential(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = scaled @ weights
        value = np.logaddexp(0, log_odds).sum() - clicks @ log_odds + weights @ weights / 2
        return value, (special.expit(log_odds) - clicks) @ scaled + weights

    found = optimize.minimize(potential, np.zeros(len(ridge)), jac=True)
    return np.asarray(found.x / np.sqrt(ridge))
