"""Which record a reward is for: one in the ledger, or that of a decision which is new to it."""

from dataclasses import replace
from typing import Any

import pandas as pd

from bayesbandit.core.checks import InputError
from bayesbandit.data.values import plain
from bayesbandit.live.learner.agent_state import AgentState
from bayesbandit.live.ledger.ledger import Ledger
from bayesbandit.live.ledger.records import NEW, Record
from bayesbandit.live.rounds import reading
from bayesbandit.live.rounds.decisions import Decision, Entry, Id, carried_by
from bayesbandit.live.rounds.encoded import at_full_width, with_task
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.storage.ledger_migration import old_hash


def records_for(agent: AgentState, given: list[Any]) -> tuple[Layout, list[Record]]:
    """The record of each decision or id, and the layout after reading them. Nothing changes."""
    layout, new = agent.layout, []
    records: list[Record] = []
    for decision in given:
        sent = carried_by(decision)
        record = _by_id(agent, decision) if sent is None else _known(agent.ledger, sent)
        if record is None:
            assert sent is not None
            layout, entry = _adopted(agent, layout, sent)
            new.append((entry.time, len(records)))
            record = Record(0, entry, NEW)
        records.append(record)
    for number, (_, place) in (
        enumerate(sorted(new), agent.ledger.next_number(len(new))) if new else ()
    ):
        records[place] = records[place]._replace(number=number)
    if len(records) > 1:
        _require_distinct(records)
    return layout, records


def alias_of(id_: Id, seconds: float) -> str:
    """What stands in a log for a decision from elsewhere, whose id one of the agent's own has."""
    return f"{id_}@{seconds!r}"


def was_taken_long_ago(ledger: Ledger, id_: Id, position: int) -> bool:
    """Whether it is a worker's decision of which an older file kept only a hash."""
    return bool(ledger.tally["old_ids"]) and ledger.has_hash(old_hash(id_, position))


def _by_id(agent: AgentState, decision: Any) -> Record:
    id_ = plain(decision.id if isinstance(decision, Decision) else decision)
    record = agent.ledger.newest(id_) if isinstance(id_, str | int) else None
    if record is None:
        raise InputError(
            f"no decision {id_!r:.80} awaits a reward, or has had one. A decision of a worker, or "
            "from after the save that was loaded, must be passed itself, and not its id"
        )
    return record


def _known(ledger: Ledger, sent: Entry) -> Record | None:
    """The record of a decision that was passed itself, if the ledger has it."""
    record = ledger.just_added(sent)
    if record is not None:
        return record
    namesakes = ledger.with_key(sent.key)
    if namesakes and all(record.entry.time != sent.time for record in namesakes):
        namesakes += ledger.with_key(alias_of(sent.id, sent.time))
    for record in namesakes:
        # A log's rows count as served, and may have other times than their decisions had.
        is_same_round = record.entry.time == sent.time or record.entry.served
        if is_same_round and record.entry.name == sent.name:
            return record
    is_taken = any(record.entry.served for record in namesakes)
    if sent.served and (is_taken or was_taken_long_ago(ledger, sent.id, sent.position)):
        raise InputError(
            f"a worker's decision with the id {sent.id!r} has been taken before; each counts once"
        )
    return None


def _adopted(agent: AgentState, layout: Layout, sent: Entry) -> tuple[Layout, Entry]:
    """An entry in the agent's encoding, which may differ from that of its maker."""
    if not sent.served and sent.lineage != agent.lineage:
        raise InputError(f"no decision {sent.id!r} awaits a reward here; another agent made it")
    if (sent.arms is None) != (layout.arms is None):
        raise InputError(
            "the arms of one of the decision and the agent have names, and the other's do not; "
            "it comes from another agent's snapshot"
        )
    if sent.arms is not None and not (sent.name in layout.numbers or sent.name in layout.forgotten):
        raise InputError(
            f"the decision has the arm {sent.name!r}, which the agent lacks; call add_arm first"
        )
    if (
        layout.items is not None
        and getattr(sent.item, "shape", ()) != layout.items.values.shape[1:]
    ):
        raise InputError("the decision's item has other features than this agent's items")

    features = sent.context
    if features is None:
        features = sent.encoded.features
        features = features if layout.labelled is None else at_full_width(layout, features)
        features = features[:-1] if layout.per_arm and layout.intercept else features
    try:
        layout, encoded = reading.read_features(layout, features, rounds=None)
    except InputError:
        if not isinstance(features, dict):
            raise
        frame = reading.without_misfits(layout, pd.DataFrame([features], dtype=object))
        sent = replace(sent, context=reading.one_round(layout, frame))
        layout, encoded = reading.read_features(layout, sent.context, rounds=None)
    layout, encoded = with_task(layout, encoded._replace(mask=sent.encoded.mask), sent.task)

    entry = replace(sent, encoded=agent.repeats.to_keep(encoded))
    if sent.arms is not None:
        entry.arms = layout.arms if sent.arms == layout.arms else agent.repeats.names(sent.arms)
    if agent.ledger.with_key(sent.key):
        entry.alias = alias_of(sent.id, sent.time)
    return layout, entry


def _require_distinct(records: list[Record]) -> None:
    seen = set()
    for record in records:
        identity = record.entry.key if record.state == NEW else (record.number,)
        if identity in seen:
            raise InputError(f"the id {record.entry.id!r} comes twice")
        seen.add(identity)
