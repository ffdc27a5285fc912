"""What becomes of an agent's decisions. The arguments are those of its methods.

Each function here checks a request, and says what the records are to be. `teaching` does the rest.
"""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.policy import check_rewards, check_weights
from bayesbandit.live.learner import receiving, silence, teaching
from bayesbandit.live.learner.agent_state import AgentState
from bayesbandit.live.ledger.ledger import IS_PENDING
from bayesbandit.live.ledger.records import (
    DROPPED,
    EXPIRED,
    NEW,
    PENDING,
    RETRACTED,
    REWARDED,
    Change,
    Record,
)
from bayesbandit.live.rounds import decisions
from bayesbandit.live.rounds.decisions import Entry, Id
from bayesbandit.live.rounds.layout import Layout

_NO_DEFAULT = (
    "if no news means no click, give the agent default_reward=0, or it will learn from clicks alone"
)
_WHY_NOT = {
    REWARDED: "it has had one, or has been taken before; `correct` replaces a reward",
    RETRACTED: "it was retracted",
    DROPPED: "it has expired, and without a default_reward it was dropped",
}


def update(agent: AgentState, decision: Any, reward: Any, weight: Any, time: Any) -> None:
    reward = agent.checked_reward("reward", reward)
    if type(weight) is not float or weight != 1:
        weight = checks.number("weight", weight, least=0)
        check_weights(agent.policy, np.array([weight]))
    seconds = decisions.seconds_of(time)
    layout, (record,) = receiving.records_for(agent, [decision])
    _require_open(agent, record)
    _reward(agent, layout, [Change(record, record.with_reward(reward, weight, seconds))], time)


def update_batch(agent: AgentState, given: Any, rewards: Any, weights: Any, time: Any) -> None:
    given = decisions.listed("decisions", given)
    rewards = decisions.numbers_for("rewards", rewards, len(given))
    weights = decisions.checked_weights(weights, len(given))
    check_rewards(agent.policy, rewards)
    check_weights(agent.policy, weights)
    outcomes = zip(
        rewards.tolist(), weights.tolist(), decisions.seconds_for(time, len(given)), strict=True
    )

    layout, records = receiving.records_for(agent, given)
    changes = []
    for record, outcome in zip(records, outcomes, strict=True):
        _require_open(agent, record)
        changes.append(Change(record, record.with_reward(*outcome)))
    _reward(agent, layout, changes, time)


def correct(agent: AgentState, decision: Any, reward: Any, time: Any) -> None:
    reward, seconds = agent.checked_reward("reward", reward), decisions.seconds_of(time)
    layout, (record,) = receiving.records_for(agent, [decision])
    if record.state in (RETRACTED, DROPPED):
        raise InputError(f"decision {record.entry.id!r} has no reward: {_WHY_NOT[record.state]}")
    require_round(agent, record)
    change = Change(record, record.with_reward(reward, record.weight, seconds))
    _reward(agent, layout, [change], time)


def retract(agent: AgentState, given: Any) -> None:
    is_one = isinstance(given, decisions.Decision | str | int | np.integer)
    given = [given] if is_one else list(given) if isinstance(given, set) else given
    layout, records = receiving.records_for(agent, decisions.listed("decisions", given))
    changes = []
    for record in records:
        require_round(agent, record)
        changes.append(Change(record, record._replace(state=RETRACTED, weight=0.0)))
    teaching.apply(agent, layout, changes)
    silence.catch_up(agent)


def expect(agent: AgentState, given: Any) -> None:
    given = (
        [given] if isinstance(given, decisions.Decision) else decisions.listed("decisions", given)
    )
    for decision in given:
        sent = decisions.carried_by(decision)
        if sent is None or not sent.served:
            raise InputError(f"expect takes the decisions of a snapshot; got {decision!r:.80}")
    layout, records = receiving.records_for(agent, given)
    for record in records:
        if record.state != NEW:
            raise InputError(f"the worker's decision {record.entry.id!r} has been taken before")
    aliases_for(agent, [record.entry.id for record in records])
    agent.keep(layout)
    await_rewards(agent, [record.entry for record in records])


def aliases_for(agent: AgentState, ids: Sequence[Id], are_given: bool = True) -> list[str | None]:
    """Refuse new decisions that could not all await their rewards, and return their `alias`."""
    most, ledger = agent.settings.max_pending, agent.ledger
    if most is not None and len(ids) > most:
        raise InputError(
            f"{len(ids):,} decisions would expire at once, since max_pending is {most:,}"
        )
    ledger.next_number(len(ids))
    aliases: list[str | None] = [None] * len(ids)
    for place, id_ in enumerate(ids if are_given else ()):
        if ledger.with_key(id_):
            earlier = ledger.newest(id_)
            if earlier is not None and earlier.state in PENDING:
                raise InputError(f"a decision with the id {id_!r} already awaits its reward")
            aliases[place] = f"{id_}@{os.urandom(8).hex()}"
    return aliases


def await_rewards(agent: AgentState, entries: Sequence[Entry], are_timed: bool = False) -> None:
    """Let these decisions wait, and the oldest expire if there are then too many."""
    most, ledger = agent.settings.max_pending, agent.ledger
    if entries:
        silence.note_decisions(agent, entries[0].time, are_timed)
    ledger.add(entries, agent.settings.default_reward)
    if most is not None and ledger.pending_count > most:
        _give_up(agent, np.inf, ledger.pending_count - most)
        if agent.settings.default_reward is None:
            agent.notes.append(
                f"over {most} decisions await a reward; dropped the oldest; {_NO_DEFAULT}"
            )


def expire(agent: AgentState, latest: float) -> int:
    count = _give_up(agent, latest, agent.ledger.pending_count)
    if count and agent.settings.default_reward is None:
        agent.notes.append(f"dropped {count} expired decisions; {_NO_DEFAULT}")
    return count


def require_round(agent: AgentState, record: Record) -> None:
    if not record.has_round:
        raise InputError(
            f"decision {record.entry.id!r} is older than the {agent.settings.max_log or 0:,} that "
            "max_log keeps, so it can no longer be changed"
        )


def _require_open(agent: AgentState, record: Record) -> None:
    """Refuse a first reward for a decision that can no longer take one."""
    most, reason = agent.settings.max_expired, _WHY_NOT.get(record.state)
    if record.state == EXPIRED:
        if most is not None and agent.ledger.tally["expiries"] - record.expiry >= most:
            reason = f"it expired before the latest {most:,} that did (max_expired)"
        else:
            require_round(agent, record)
    if reason is not None:
        raise InputError(f"no decision {record.entry.id!r} awaits a reward: {reason}")


def _reward(agent: AgentState, layout: Layout, changes: list[Change], time: Any) -> None:
    if len(changes) > 1:  # the caller may have sorted them by anything, such as the reward
        changes.sort(key=lambda change: (change.old.entry.time, change.old.number))
    teaching.apply(agent, layout, changes)
    silence.note_arrivals(agent, changes, are_timed=time is not None)
    if agent.learns_in_order:
        silence.note_delays(agent, [each for each in changes if each.old.state != REWARDED])
        silence.catch_up(agent)


def _give_up(agent: AgentState, latest: float, most: int) -> int:
    """Stop waiting for so many of the oldest decisions, up to this time; return their number."""
    ledger, default, count = agent.ledger, agent.settings.default_reward, 0
    oldest = f"{IS_PENDING} AND time <= ? ORDER BY time, number"
    while count < most and (page := ledger.page(oldest, latest, most=most - count)):
        changes = []
        for expiry, record in enumerate(page, ledger.tally["expiries"] + 1):
            if default is None:
                changes.append(Change(record, record._replace(state=DROPPED)))
            else:
                changes.append(
                    Change(record, record._replace(state=EXPIRED, reward=default, expiry=expiry))
                )
        teaching.apply(agent, agent.layout, changes)
        count += len(page)
    silence.catch_up(agent)
    return count
