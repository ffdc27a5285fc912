"""The table of `Agent.predict`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit.core import checks
from bayesbandit.core.blocks import take
from bayesbandit.core.checks import InputError
from bayesbandit.core.keys import Purpose, key_for
from bayesbandit.core.predictor import Predictor
from bayesbandit.core.protocols import Offer
from bayesbandit.data import containers
from bayesbandit.live.engine import capacity
from bayesbandit.live.learner import offers, present, silence
from bayesbandit.live.learner.agent_state import AgentState
from bayesbandit.live.ledger.records import DROPPED, REWARDED
from bayesbandit.live.rounds import reading
from bayesbandit.live.rounds.encoded import Encoded
from bayesbandit.live.rounds.layout import Layout

COLUMNS = ("mean", "low", "high", "p_best", "expected_loss")

_DRAWS = 2000
_FEWER_DRAWS = 400  # for a job that would otherwise take more values than the next
_MOST_VALUES = 10**8
_COST_OF_A_WEIGHT = 10  # in values
_VALUES_AT_ONCE = 2**21
_FEW_SUCCESSES = 20


def table(
    agent: AgentState, features: Any, level: Any, average: Any, available: Any, task: Any
) -> pd.DataFrame:
    """What `Agent.predict` gives."""
    level = checked_level(level)
    average = checks.flag("average", average)
    features = containers.plain(features)
    features = reading.one_round(agent.layout, features) if _axes(features) == 1 else features
    is_frame = _axes(features) > (2 if agent.layout.arms is None else 1)
    if is_frame and not len(features):
        raise InputError("predict needs the features of at least one round; got none")

    count = len(features) if is_frame else None
    prepare(agent)
    layout, batch = reading.read(agent.layout.as_it_is, features, available, task, count)
    batch = batch if is_frame else take(batch, np.newaxis)
    arms = pd.Index(layout.arms or range(batch.mask.shape[1]), name="arm", tupleize_cols=False)
    distinct, places = _distinct(batch)
    pieces = _draws(agent, layout, distinct)

    if average or not is_frame:
        on_offer = np.all(batch.mask, axis=0)
        if not on_offer.any():
            raise InputError("average=True needs an arm that is available in every row")
        shares = np.bincount(places) / len(places)
        mean = sum(np.tensordot(shares[rounds], draws, 1) for rounds, draws in pieces)
        return _frame(_summary(np.asarray(mean), on_offer, level)[on_offer], arms[on_offer], level)

    values = np.empty((*distinct.mask.shape, len(COLUMNS)))
    for rounds, draws in pieces:
        values[rounds] = _summary(draws, distinct.mask[rounds], level)
    rows = features.index if isinstance(features, pd.DataFrame) else pd.RangeIndex(len(places))
    row, arm = np.nonzero(batch.mask)
    index = pd.MultiIndex.from_arrays([rows.to_flat_index()[row], arms[arm]], names=["row", "arm"])
    return _frame(values[places[row], arm], index, level)


def checked_level(level: Any) -> float:
    level = checks.number("level", level, above=0, most=1)
    if level == 1:
        raise InputError("level must be below 1, such as 0.9; got 1")
    return level


def prepare(agent: AgentState) -> None:
    """Count the decisions that wait as the default, or refuse if their silence would mislead."""
    silence.presume(agent)
    tally = agent.ledger.tally
    silent, answered = agent.ledger.pending_count + tally[DROPPED], tally[REWARDED]
    # A few successes beside a long fitted past change little.
    weighs = answered >= min(_FEW_SUCCESSES, agent.rounds / _FEW_SUCCESSES)
    is_biased = agent.settings.default_reward is None and 0 < answered < silent and weighs
    enough_failures = -(-answered // _FEW_SUCCESSES)  # a refund or two do not mend it
    is_failure = "state = 'rewarded' AND reward <= 0"
    if is_biased and agent.ledger.count(is_failure, most=enough_failures) < enough_failures:
        raise InputError(
            f"{silent:,} of {silent + answered:,} decisions have had no reward, and nearly "
            "every reward so far is a success, so each arm would seem to succeed always. If no "
            "news means no success, give the agent default_reward=0; otherwise send the other "
            "rewards first"
        )


def predictor_for(agent: AgentState, layout: Layout, offer: Offer, rounds: int) -> Predictor:
    """Draws of the expected rewards in so many rounds like this one."""
    player = agent.player_for(layout, offer)
    problem, arms = player.problem, offer.mask.shape[-1]
    weights = max(problem.blocks * problem.dim, arms * (layout.dim or 0) * bool(layout.items))
    size = max(rounds * arms, _COST_OF_A_WEIGHT * weights)
    draws = _DRAWS if size * _DRAWS <= _MOST_VALUES else _FEWER_DRAWS
    key = key_for(player.seed, 0, Purpose.POSTERIOR)

    def of_policy() -> Predictor:
        predictor = player.policy.predictor(player.state, problem, draws, key)
        return lambda some: predictor(capacity.padded(some, max(arms, problem.arms)))[:, :arms]

    return present.predictor(agent, layout, of_policy, draws, key)


def _axes(features: Any) -> int:
    """How deeply the values lie: 1 in a dict or a vector, 2 in a list of those, and so on."""
    if isinstance(features, Mapping):
        return 1
    if isinstance(features, list | tuple):
        return 1 + (_axes(features[0]) if features else 0)
    return int(getattr(features, "ndim", 0))


def _distinct(batch: Encoded) -> tuple[Encoded, np.ndarray]:
    """Each round once, and every round's place among those."""
    fields = [field.reshape(len(field), field[0].size) for field in batch if field is not None]
    rows = np.ascontiguousarray(np.hstack(fields))
    as_bytes = rows.view(f"V{rows[0].nbytes}").ravel()
    _, firsts, places = np.unique(as_bytes, return_index=True, return_inverse=True)
    return batch.rows(firsts), places


def _draws(
    agent: AgentState, layout: Layout, batch: Encoded
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some of the rounds at a time, each with its (rounds, arms, draws) of expected rewards."""
    count, arms = batch.mask.shape
    predictor = predictor_for(agent, layout, offers.of(layout, batch.rows(slice(1))), count)
    at_once = max(_VALUES_AT_ONCE // (arms * max(_DRAWS, layout.offered_dim)), 1)
    tasks = np.zeros(count) if batch.task is None else batch.task
    for task in np.unique(tasks):
        of_task = np.flatnonzero(tasks == task)
        for rounds in np.split(of_task, range(at_once, len(of_task), at_once)):
            yield rounds, predictor(offers.of(layout, batch.rows(rounds)))


def _summary(draws: np.ndarray, on_offer: np.ndarray, level: float) -> np.ndarray:
    """The `COLUMNS`, along a last axis in place of that of the draws."""
    rivals = np.where(on_offer[..., None], draws, -np.inf)
    best = rivals.max(-2, keepdims=True)
    winners = rivals == best
    p_best = np.mean(winners / winners.sum(-2, keepdims=True), axis=-1)
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=-1)
    return np.stack([draws.mean(-1), low, high, p_best, (best - draws).mean(-1)], axis=-1)


def _frame(values: np.ndarray, index: pd.Index, level: float) -> pd.DataFrame:
    frame = pd.DataFrame(values, index, list(COLUMNS))
    frame.attrs["level"] = level
    return frame
