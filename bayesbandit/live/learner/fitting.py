"""An agent's learning from past rounds: arrays, and logs."""

from typing import Any, NamedTuple

import numpy as np

from bayesbandit.core import checks
from bayesbandit.core.blocks import take
from bayesbandit.core.checks import InputError
from bayesbandit.core.policy import check_rewards, check_weights
from bayesbandit.data import containers
from bayesbandit.data.logs import fingerprints, order
from bayesbandit.data.logs.log import Log
from bayesbandit.live.learner import logs, offers, relearning
from bayesbandit.live.learner.agent_state import AgentState
from bayesbandit.live.learner.recent_rounds import MOST_ROUNDS, Round
from bayesbandit.live.rounds import decisions, learnt_rows, log_rows, reading
from bayesbandit.live.rounds.encoded import Encoded
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.traffic.tally import Rows
from bayesbandit.live.traffic.traffic import keys_of


class _Outcomes(NamedTuple):
    """All that is known of some rounds besides their features."""

    arms: np.ndarray
    rewards: np.ndarray
    weights: np.ndarray
    times: np.ndarray
    positions: np.ndarray


def fit(
    agent: AgentState, features: Any, chosen: Any, rewards: Any, task: Any, weights: Any
) -> None:
    rewards = checks.array("rewards", rewards, ("rounds",))
    weights = decisions.checked_weights(weights, len(rewards))
    check_rewards(agent.policy, rewards)
    check_weights(agent.policy, weights)
    layout, batch = reading.read(agent.layout, containers.plain(features), None, task, len(rewards))
    arms = layout.indices("chosen", chosen, batch.mask.shape[-1])
    if len(arms) != len(rewards):
        raise InputError(f"chosen has {len(arms)} rounds, and rewards has {len(rewards)}")
    rows = _learning_order(agent, layout, batch, arms, rewards, weights)
    times, positions = np.full(len(arms), _next_time(agent)), np.zeros(len(arms))
    outcomes = _Outcomes(arms, rewards, weights, times, positions)
    _absorb(agent, layout, batch.rows(rows), take(outcomes, rows), rewards)
    _note_recent(agent, batch, arms, rewards, weights)


def fit_log(agent: AgentState, log: Log) -> None:
    check_rewards(agent.policy, log.rewards)
    check_weights(agent.policy, _weights(log))
    if log.ids is not None:
        logs.take(agent, log)
        return
    # Without times, a log that looks like an earlier one may well be of other rounds.
    digest = None if log.time is None or not len(log) else logs.digest(log)
    if digest is not None and agent.ledger.has_hash(digest):
        agent.notes.append(f"skipped all {len(log):,} rows, since this log has been fitted before")
        return
    layout = log_rows.adopted(agent.layout, log)
    arms = log_rows.checked_arms(layout, log)
    rows = np.arange(len(log)) if agent.traits.follows_time else log.learning_order()
    _fit_rows(agent, layout, log[rows], arms[rows])
    latest = np.flatnonzero(arms >= 0)[-MOST_ROUNDS:]
    for part, _, batch in log_rows.slices(agent.layout.as_it_is, log[latest]):
        own = latest[part]
        _note_recent(agent, batch, arms[own], log.rewards[own], _weights(log)[own])
    agent.seen = np.union1d(agent.seen, log.fingerprints)
    if digest is not None:
        agent.ledger.add_hash(digest)


def rows_seen(agent: AgentState, log: Log) -> int:
    by_content = agent.history.learnt.count_in(agent.layout, log, agent.seen)
    return max(logs.rows_taken(agent, log), by_content)


def _learning_order(
    agent: AgentState,
    layout: Layout,
    batch: Encoded,
    arms: np.ndarray,
    rewards: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Arrays have no times, so their order counts only for a policy that follows time."""
    if agent.traits.follows_time:
        return np.arange(len(arms))
    played = learnt_rows.played_in(layout, batch.features, arms)
    cells = learnt_rows.cells_of(played, learnt_rows.names_of(arms, layout.arms))
    return order.shuffled(cells + fingerprints.of_vectors(np.stack([rewards, weights], axis=1)))


def _fit_rows(agent: AgentState, first_layout: Layout, log: Log, arms: np.ndarray) -> None:
    """All but those of forgotten arms, whose number is −1."""
    times = [_next_time(agent)] * len(log) if log.time is None else log_rows.seconds_of(log)
    positions = np.zeros(len(log)) if log.position is None else log.position
    outcomes = _Outcomes(arms, log.rewards, _weights(log), np.array(times), positions)
    for rows, layout, batch in log_rows.slices(first_layout, log):
        kept = np.flatnonzero(arms[rows] >= 0)
        if len(kept):
            _absorb(agent, layout, batch.rows(kept), take(outcomes, rows.start + kept), log.rewards)


def _absorb(
    agent: AgentState, layout: Layout, batch: Encoded, outcomes: _Outcomes, to_check: np.ndarray
) -> None:
    """`to_check` holds all the rewards of the call, so that none is refused half way."""
    arms, rewards, weights, *_ = outcomes
    layout = layout.with_origin_of(agent.layout)
    player = agent.player_for(layout, offers.of(layout, batch.rows(slice(1))))
    player.check_support(to_check)
    agent.keep(layout, player)
    played = learnt_rows.played_in(layout, batch.features, arms)
    if layout.origin is None:
        relearning.settle_origin(agent, played)
    agent.has_all_rounds, agent.needs_checkpoint = False, True

    assert agent.player is not None
    for rows, some in offers.slices(agent.layout, batch):
        agent.turns += rows.stop - rows.start
        counts = decisions.unless_ones(weights[rows])
        agent.player.absorb(some, arms[rows].astype(np.int64), rewards[rows], counts)
    agent.alerts.see_features(batch.features, layout)
    agent.alerts.see_rewards(rewards)
    learnt = Rows(keys_of(layout, arms), played, *outcomes[1:])
    agent.history.add_many(agent.layout, learnt_rows.names_of(arms, layout.arms), learnt)


def _next_time(agent: AgentState) -> float:
    """The rows of one call that have no times are one period, after all the earlier ones."""
    agent.history.sum_up()
    return 0.0 if agent.history.traffic is None else agent.history.traffic.tally.next_time()


def _note_recent(
    agent: AgentState, batch: Encoded, arms: np.ndarray, rewards: np.ndarray, weights: np.ndarray
) -> None:
    """`posterior` reports the rounds in the order in which they were given."""
    latest = np.flatnonzero(weights)[-MOST_ROUNDS:]
    batch, arms = batch.rows(latest), arms[latest]
    played = map(np.copy, learnt_rows.played_in(agent.layout, batch.features, arms))
    tasks = np.zeros_like(arms) if batch.task is None else batch.task
    columns = (values.tolist() for values in (arms, rewards[latest], weights[latest], tasks))
    for fields in zip(*columns, played, strict=True):
        agent.history.recent.add(Round(*fields))


def _weights(log: Log) -> np.ndarray:
    return np.ones(len(log)) if log.weights is None else log.weights
