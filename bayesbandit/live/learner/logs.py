"""An agent's logs with ids: those that it writes, and those whose decisions it takes."""

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from bayesbandit.core.checks import InputError
from bayesbandit.core.files import PathLike
from bayesbandit.data.logs import fingerprints
from bayesbandit.data.logs.log import Log
from bayesbandit.live.learner import learning, receiving, silence, teaching
from bayesbandit.live.learner.agent_state import AgentState
from bayesbandit.live.ledger import logbook
from bayesbandit.live.ledger.ledger import Ledger
from bayesbandit.live.ledger.records import (
    EXPIRED,
    NEW,
    PENDING,
    RETRACTED,
    REWARDED,
    Change,
    Record,
)
from bayesbandit.live.rounds import log_making, log_rows, reading
from bayesbandit.live.rounds.decisions import Id
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.rounds.learnt_rows import MOST_KEPT
from bayesbandit.live.rounds.log_making import Outcome

Identity = tuple[Id, int, Hashable, float | None]
"""A row's id, position, arm and time."""


def to_log(agent: AgentState, path: PathLike | None, clear: bool) -> Log:
    records, lacking = logbook.records(agent.ledger, agent.settings.max_log)
    if not records:
        raise InputError(
            "no decision has had its reward since the agent was made or its log was cleared"
        )
    if lacking:
        advice = "raise max_log, or call to_log(clear=True) more often"
        agent.notes.append(f"the log lacks the {lacking:,} oldest decisions; {advice}")
    outcomes = (Outcome(each.entry, each.reward or 0.0, each.weight) for each in records)
    log = log_making.as_log(agent.layout, outcomes)
    if path is not None:
        log.save(path)
    _remember(agent, log, digest(log))
    if clear:
        logbook.clear(agent.ledger)
    return log


def take(agent: AgentState, log: Log) -> None:
    """Learn the rows that are new to the ledger, and correct those whose rewards differ."""
    rows, log_hash = log.without_repeats(), digest(log)
    # Given again, as after a crash, a log must not undo the corrections that have come since.
    may_correct = not agent.ledger.has_hash(log_hash)
    new_rows, changes = [], []
    for row, identity in enumerate(_identities(agent.layout, rows)):
        record = _record_of(agent.ledger, identity)
        if record is not None:
            weight = (record.weight or 1.0) if rows.weights is None else rows.weights[row]
            change = _change(agent, record, rows.rewards[row], weight, may_correct)
            if change and record.state == REWARDED and rows.context is not None:
                _require_same_time(record, identity)
            changes += change
        elif not receiving.was_taken_long_ago(agent.ledger, *identity[:2]):
            new_rows.append(row)
    agent.ledger.next_number(len(new_rows))
    # A correction needs no context, so only the new rows must suit the agent's encoding.
    new = _checked(agent, rows[new_rows]) if new_rows else None

    teaching.apply(agent, agent.layout, changes, log.rewards)
    silence.note_arrivals(agent, changes, are_timed=False)
    if new is not None:
        _take_new(agent, new, log.rewards)
    silence.catch_up(agent)
    _remember(agent, log, log_hash)
    skipped = len(log) - len(new_rows) - len(changes)
    if skipped:
        agent.notes.append(
            f"skipped {skipped:,} of the log's {len(log):,} rows, since decisions with their ids "
            "had been taken before"
        )


def rows_taken(agent: AgentState, log: Log) -> int:
    """How many of a log's rows the ledger knows as decisions that the policy has learnt."""
    ledger = agent.ledger
    if log.ids is None or not (ledger.tally["decisions"] or ledger.tally["old_ids"]):
        return 0

    def is_learnt(record: Record, arm: Hashable, seconds: float | None) -> bool:
        entry = record.entry
        is_same = entry.name == arm and (entry.time == seconds or entry.served)
        return is_same and record.clock is not None

    return sum(
        receiving.was_taken_long_ago(ledger, id_, position)
        or any(is_learnt(record, arm, seconds) for record in ledger.with_key(id_))
        for id_, position, arm, seconds in _identities(agent.layout, log)
    )


def _identities(layout: Layout, log: Log) -> list[Identity]:
    assert log.ids is not None
    names = range(log.width) if log.arms is None else log_rows.known_names(layout, log)
    positions = [0] * len(log) if log.position is None else log.position.tolist()
    times = [None] * len(log) if log.time is None else log_rows.seconds_of(log)
    arms = [names[arm] for arm in log.chosen.tolist()]
    return list(zip(log.ids, positions, arms, times, strict=True))


def _record_of(ledger: Ledger, identity: Identity) -> Record | None:
    id_, position, arm, seconds = identity
    namesakes = ledger.with_key(id_)
    if namesakes and seconds is None and len(namesakes) == 1:
        namesakes = [ledger.newest(id_) or namesakes[0], *namesakes]  # the id may have been reused
    elif namesakes and seconds is not None and namesakes[0].entry.time != seconds:
        namesakes = ledger.with_key(receiving.alias_of(id_, seconds)) or namesakes
    in_its_place = [
        each for each in namesakes if not position or each.entry.position in (0, position)
    ]
    for record in in_its_place:
        if record.entry.name == arm:
            return record
    if in_its_place:
        raise InputError(
            f"the id {id_!r} stands for a decision for the arm {in_its_place[0].entry.name!r}, and "
            f"in this log for one for {arm!r}; give each decision an id of its own, or read the "
            "log without id="
        )
    return None


def _require_same_time(record: Record, identity: Identity) -> None:
    """Two workers that both count from 1 must not overwrite each other's rewards."""
    id_, *_, seconds = identity
    if record.entry.served and seconds is not None and abs(seconds - record.entry.time) > 1e-6:
        raise InputError(
            f"the id {id_!r} stands for a decision at another time than in this log; give each "
            "decision an id of its own, or to correct rewards read the log without its contexts"
        )


def _rewarded(agent: AgentState, record: Record, reward: float, weight: float) -> Record:
    """A log that has the default for an open decision may only have known of no click yet."""
    new = record.with_reward(float(reward), float(weight), None)
    if record.state in (NEW, *PENDING) and (reward, weight) == (agent.settings.default_reward, 1):
        return new._replace(state=EXPIRED, expiry=agent.ledger.tally["expiries"] + 1)
    return new


def _change(
    agent: AgentState, record: Record, reward: float, weight: float, may_correct: bool
) -> list[Change]:
    """What a log's row changes in the record of its decision, if anything."""
    if record.state == RETRACTED:
        return []
    if record.state in (REWARDED, EXPIRED):
        is_same = (
            math.isclose(reward, record.reward or 0, rel_tol=1e-12) and weight == record.weight
        )
        if is_same and may_correct and record.state == EXPIRED:
            return [Change(record, record)]  # it confirms the default, and is no repeat
        if is_same or not may_correct:
            return []
        learning.require_round(agent, record)
    return [Change(record, _rewarded(agent, record, reward, weight))]


def _checked(agent: AgentState, log: Log) -> Log:
    layout = log_rows.adopted(agent.layout, log)
    try:
        log_rows.checked_arms(layout, log)
    except InputError:
        if log.context is None or layout.labelled is None:
            raise
        log = replace(log, context=reading.without_misfits(layout, log.context))
        log_rows.checked_arms(layout, log)
    return log


def _take_new(agent: AgentState, log: Log, to_check: np.ndarray) -> None:
    layout = log_rows.adopted(agent.layout, log)
    agent.needs_checkpoint |= layout is not agent.layout
    if not agent.traits.follows_time:
        log = log[log.learning_order()]
    for part in log_rows.slices(layout, log):
        entries = log_rows.entries_of(log, part, agent.repeats)
        rewards = log.rewards[part.rows].tolist()
        weights = [1.0] * len(rewards) if log.weights is None else log.weights[part.rows].tolist()
        changes = []
        for place, entry in enumerate(entries):
            record = Record(agent.ledger.next_number(1) + place, entry, NEW)
            changes.append(Change(record, _rewarded(agent, record, rewards[place], weights[place])))
        read = part.layout.with_origin_of(agent.layout)
        teaching.apply(agent, read, changes, to_check if part.rows.start == 0 else None)
        agent.ledger.commit_if_due()


def _remember(agent: AgentState, log: Log, log_hash: int) -> None:
    """The ledger knows these rows by their ids. A snapshot gets a sample of their fingerprints."""
    agent.ledger.add_hash(log_hash)
    bound = agent.seen[MOST_KEPT - 1] if len(agent.seen) >= MOST_KEPT else np.iinfo(np.uint64).max
    agent.seen = np.union1d(
        agent.seen, np.sort(log.fingerprints[log.fingerprints < bound])[:MOST_KEPT]
    )


def digest(log: Log) -> int:
    """One number for all of a log's rows, in any order and any kind of file."""
    if log.ids is None:
        assert log.time is not None
        hashes = np.add(log.fingerprints, fingerprints.of_times(log.time))
    else:
        hashes = fingerprints.of_column("id", np.array([str(id_) for id_ in log.ids], object))
    for values in log.rewards, np.ones(len(log)) if log.weights is None else log.weights:
        hashes = fingerprints.mix(hashes + values.astype(float).view(np.uint64))
    return int(hashes.sum(keepdims=True).view(np.int64)[0])
