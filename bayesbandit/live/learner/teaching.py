"""Brings the policy and the ledger, together, to what some decisions have become.

Every reward, expiry, correction and retraction goes through `apply`. A record's `clock` says
whether the policy holds its round, and so whether a change is a first lesson or a correction.

Ctrl-C may fall between the player's learning and the ledger's note of it. So where the player's
count has gone up, the note is made all the same.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayesbandit.core.checks import InputError
from bayesbandit.core.policy import require
from bayesbandit.data.encoding import origins
from bayesbandit.live.engine.player import Player
from bayesbandit.live.learner import history, lessons, offers, relearning
from bayesbandit.live.learner.agent_state import AgentState
from bayesbandit.live.learner.recent_rounds import stacked
from bayesbandit.live.ledger.records import DROPPED, EXPIRED, REWARDED, Change
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.storage.ledger_migration import UNKNOWN_ROUND


def apply(
    agent: AgentState,
    layout: Layout,
    changes: Sequence[Change],
    to_check: Any = None,
    is_their_turn: bool = False,
) -> None:
    """Make all these changes, or if any is refused none.

    `layout` has read their decisions. `to_check` holds all the rewards of a call that makes more.
    An agent that learns in order only notes a new reward, until `silence` says that it is its turn.
    """
    first: list[Change] = []
    corrections: list[Change] = []
    others: list[Change] = []
    for change in changes:
        old, new = change
        if offers.arm_of(layout, old.entry) is None:  # a forgotten arm's reward is only logged
            others.append(change)
        elif old.clock is None:
            (first if is_their_turn or _is_first_lesson(change) else others).append(change)
        else:
            is_same = new.reward == old.reward and new.weight == old.weight
            (others if is_same else corrections).append(change)

    relearns = bool(corrections) and _is_better_relearnt(agent, corrections)
    agent.keep(layout, _checked_player(agent, layout, first + corrections, to_check))
    if agent.learns_in_order and not is_their_turn:
        met = agent.ledger.tally["presumed_to"]
        others += [change for change in first if change.old.number > met]
        first = [change for change in first if change.old.number <= met]
    if others:
        agent.ledger.put(others)
    if relearns:
        relearning.relearn(agent, agent.layout, corrections)
    for change in () if relearns else corrections:
        first += _correct(agent, change)
    if first:
        _learn(agent, first)


def _is_first_lesson(change: Change) -> bool:
    """A settled round that the policy does not hold was learnt by an arm that it has forgotten."""
    old, new = change
    was_learnt = old.state in (REWARDED, EXPIRED) and old.weight > 0
    return new.weight > 0 and new.state != DROPPED and not was_learnt


def _is_better_relearnt(agent: AgentState, corrections: list[Change]) -> bool:
    """Whether to learn all rounds anew. It refuses corrections that cannot be made either way."""
    if agent.has_all_rounds:
        return not agent.corrects or relearning.is_worthwhile(agent, corrections)
    require(agent.policy, "corrected")
    relearning.require_precision(agent, corrections)
    for old, _ in corrections:
        if old.clock is not None and old.clock.rounds == UNKNOWN_ROUND:
            raise InputError(
                f"decision {old.entry.id!r} comes from an older file, which does not say where "
                "among the policy's rounds it lies, so it cannot be changed"
            )
    return False


def _checked_player(
    agent: AgentState, layout: Layout, changes: list[Change], to_check: Any
) -> Player | None:
    """The player for these lessons, if it can learn their rewards."""
    if not changes:
        return None
    player = agent.player
    if player is None or layout is not agent.layout:
        player = agent.player_for(layout, offers.of_entry(layout, changes[0].old.entry))
    rewards = [new.reward for _, new in changes if new.weight]
    player.check_support(np.array(rewards) if to_check is None else to_check)
    return player


def _learn(agent: AgentState, changes: list[Change]) -> None:
    assert agent.player is not None
    if agent.layout.origin is None and agent.player.rounds + len(changes) >= origins.FEWEST_ROUNDS:
        vectors = [history.played_in(agent.layout, new.entry) for _, new in changes]
        relearning.settle_origin(agent, stacked(vectors))
    relearning.keep_base(agent)
    layout, player = agent.layout, agent.player

    for group in lessons.groups(layout, changes):
        done = lessons.with_clocks(player, group)
        _teach(agent, lessons.learn, done)
        for _, new in done:
            agent.alerts.see_reward(new.reward or 0.0)
            if new.entry.served:
                agent.alerts.see_features(new.entry.encoded.features, layout)


def _correct(agent: AgentState, change: Change) -> list[Change]:
    """A round whose weight changes is taken back. Return what is then left to learn."""
    old, new = change
    assert agent.player is not None
    if new.weight == old.weight:
        _teach(agent, lessons.correct, [change])
        agent.alerts.see_reward(new.reward or 0.0)
        return []
    gone = new._replace(weight=0.0, clock=None)
    taken_back = int(agent.player.updates_for(np.array(old.weight)))
    _teach(agent, lessons.correct, [Change(old, gone)], taken_back)
    return [Change(gone, new)] if new.weight > 0 else []


def _teach(
    agent: AgentState, teach: Callable[..., Any], changes: list[Change], taken_back: int = 0
) -> None:
    player = agent.player
    assert player is not None
    before = player.rounds + player.corrections
    try:
        teach(agent.layout, player, agent.history, changes)
        agent.ledger.put(changes, taken_back)
    except BaseException:
        if player.rounds + player.corrections > before:
            agent.ledger.put(changes, taken_back)
        raise
    if agent.ledger.is_durable:
        agent.lessons += changes
