"""`evaluate`: what targets would have earned, from a log of another policy's decisions."""

import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import pandas as pd

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError, SamplerError
from bayesbandit.data.logs.log import Log
from bayesbandit.offpolicy import fixed, tables
from bayesbandit.offpolicy.evaluator import Evaluator, Outcome
from bayesbandit.offpolicy.tables import LOGGED


def evaluate(
    log: Log,
    target: Any,
    *,
    baseline: Hashable = None,
    seed: int = 0,
    level: float = 0.95,
    runs: int | None = None,
    draws: int | None = None,
) -> pd.DataFrame:
    """Estimate the mean reward that one target or several would earn on the rows of a log.

    It warns if the log overlaps poorly with a target, if replay keeps no row, and if propensities
    are missing. The intervals are wider if the logging policy learnt as it went.

    Args:
        log: From `bb.read_log`.
        target: One of these, or a dict of them by name.

            - Probabilities in the order of `log.arms`, (rows, arms) or (arms,).
            - An arm, or an arm for each row.
            - A function from a row's context, as a dict, to an arm or to the arms' probabilities.
            - A `bb.Agent`, or anything with its `probabilities(log)`. It is held fixed, and must
              not have learnt from these rows.
            - A policy, which learns as the log goes: for replay from the accepted rows alone, and
              for the other estimators from every row, once that has been scored. Rows without
              a time come in a shuffled order, unless the policy follows change.
        baseline: What lifts are measured from: "logged", the policy that wrote the log, or one of
            the dict's names. Left out, it is "logged" for a dict, and one target gets no lifts.
        seed: Decides the folds, the rows that replay accepts, and a target's randomness.
        level: The intervals' confidence.
        runs: How often a random target is played. Left out, from 4 on a short log down to 2.
        draws: How many choices of a random policy are averaged in a row of a run, on average.
            Left out, from 32 on a short log down to 2 on a long one.

    Returns:
        The rows ips, snips, direct, dr and replay, with the columns value, low, high, and ess, the
        weights' effective sample size. A baseline adds lift, lift_low and lift_high. An estimator
        with no rows to go on is NaN. So are the ends of an interval that could not be trusted:
        that of direct, and all of them if the propensities are missing or plainly wrong. `attrs`
        has rows, level, propensities_estimated and adaptive, and of the target ess, replayed, runs,
        poor_overlap and no_replay.

        For a dict the index is (target, estimator), and includes the baseline. What `attrs` says
        of each target is under "targets".

    Examples:
        The log played two arms evenly, and only "b" pays. The target plays "b" nine times in ten.

        >>> import pandas as pd
        >>> import bayesbandit as bb
        >>> frame = pd.DataFrame({"arm": ["a", "b"] * 50, "click": [0, 1] * 50, "p": 0.5})
        >>> log = bb.read_log(frame, arm="arm", reward="click", propensity="p")
        >>> table = bb.evaluate(log, [0.1, 0.9])
        >>> table["value"][["ips", "dr"]].round(2).to_dict()
        {'ips': 0.9, 'dr': 0.9}
        >>> table = bb.evaluate(log, {"mostly b": [0.1, 0.9], "always a": "a"}, baseline="logged")
        >>> table.xs("dr", level="estimator")["lift"].round(2).to_dict()
        {'mostly b': 0.4, 'always a': -0.5, 'logged': 0.0}
    """
    evaluator = Evaluator(log, seed=seed, level=level, runs=runs, draws=draws)
    if isinstance(target, Mapping) and not fixed.are_chances_by_arm(log, target):
        baseline = LOGGED if baseline is None else baseline
        return tables.of_many(evaluator, compare(evaluator, target, baseline), baseline)

    if baseline is not None and not (isinstance(baseline, str) and baseline == LOGGED):
        raise InputError(
            f"the baseline of one target can only be {LOGGED!r}; got {baseline!r:.60}. To compare "
            'two, name them: evaluate(log, {"new": new, "old": old}, baseline="old")'
        )
    outcome = evaluator.estimate(evaluator.prepare(target))
    for caution in tables.cautions_about_log(evaluator) + tables.cautions_about(outcome):
        warnings.warn(caution, stacklevel=2)
    return tables.of_one(evaluator, outcome, None if baseline is None else evaluator.logged())


def compare(
    evaluator: Evaluator,
    targets: Mapping[Any, Any],
    baseline: Hashable,
    advance: Callable[[Any, float], object] = lambda *_: None,
) -> dict[Any, Outcome]:
    """Each target's outcome, and the logging policy's if that is the baseline.

    Args:
        evaluator: Of the log.
        targets: By name. All are checked before the first is played.
        baseline: One of those names, or "logged".
        advance: Is told of a target's name, and of each further share of its play that is done.
    """
    if not targets:
        raise InputError("the dict of targets is empty")
    checks.one_of("baseline", baseline, dict.fromkeys([LOGGED, *targets]))
    prepared = {}
    for name, target in targets.items():
        with _blaming(name):
            prepared[name] = evaluator.prepare(target)

    outcomes = {}
    for name, target in prepared.items():
        with _blaming(name):
            outcomes[name] = evaluator.estimate(target, partial(advance, name))
    if baseline not in outcomes:
        outcomes[baseline] = evaluator.logged()

    cautions = tables.cautions_about_log(evaluator)
    for name, outcome in outcomes.items():
        cautions += tables.cautions_about(outcome, name)
    for caution in cautions:
        warnings.warn(caution, stacklevel=3)
    return outcomes


@contextmanager
def _blaming(name: Hashable) -> Iterator[None]:
    try:
        yield
    except (InputError, SamplerError) as error:
        raise type(error)(f"policy {name!r}: {error}") from None
