"""Teaches a player the rounds of some records, and notes them in a history. No ledger changes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesbandit.core.checks import LARGEST
from bayesbandit.live.engine.player import Player
from bayesbandit.live.learner import offers
from bayesbandit.live.learner.history import LearntHistory
from bayesbandit.live.learner.recent_rounds import Round
from bayesbandit.live.ledger.records import Change
from bayesbandit.live.rounds import decisions
from bayesbandit.live.rounds.decisions import Clock
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.rounds.log_rows import SLICE_NUMBERS

_FEWEST_AT_ONCE = 16  # each batch copies the state, which fewer rounds do not repay


def groups(layout: Layout, changes: Sequence[Change]) -> Sequence[Sequence[Change]]:
    """A few megabytes of rounds at a time, or else each by itself."""
    length = 1
    if len(changes) >= _FEWEST_AT_ONCE:
        length = SLICE_NUMBERS // max(offers.size(layout, new.entry.encoded) for _, new in changes)
    if length < _FEWEST_AT_ONCE:
        return list(zip(changes))
    return [changes[start : start + length] for start in range(0, len(changes), length)]


def with_clocks(player: Player, group: Sequence[Change]) -> list[Change]:
    """The changes, each with the player's clock once it has learnt them in turn."""
    rounds, changes = player.rounds, []
    by_task: dict[int, int] = {}
    for old, new in group:
        updates = 1 if new.weight == 1 else int(player.updates_for(np.array(new.weight)))
        of_task = rounds = rounds + updates
        if new.entry.encoded.task is not None:
            task = int(new.entry.encoded.task)
            of_task = by_task[task] = by_task.get(task, player.task_rounds[task]) + updates
        changes.append(Change(old, new.with_clock(Clock(rounds, of_task))))
    return changes


def learn(layout: Layout, player: Player, history: LearntHistory, group: Sequence[Change]) -> None:
    """Teach one of the `groups`, whose rounds the player does not hold."""
    rounds: list[tuple[Any, Any]] = [(new, offers.arm_of(layout, new.entry)) for _, new in group]
    if len(rounds) == 1:
        record, arm = rounds[0]
        player.update(offers.of_entry(layout, record.entry), arm, record.reward, record.weight)
    else:
        shown = offers.stacked([offers.of_entry(layout, record.entry) for record, _ in rounds])
        arms = np.array([arm for _, arm in rounds], np.int64)
        rewards, weights = np.array([(record.reward, record.weight) for record, _ in rounds]).T
        player.absorb(shown, arms, rewards, decisions.unless_ones(weights))
    for record, arm in rounds:
        task, played = record.entry.encoded.task, history.add(layout, record)
        history.recent.add(Round(arm, record.reward, record.weight, int(task or 0), played))


def correct(
    layout: Layout, player: Player, history: LearntHistory, changes: Sequence[Change]
) -> None:
    """Give rounds that the player holds another reward, or no weight."""
    for old, new in changes:
        arm = offers.arm_of(layout, old.entry)
        assert arm is not None
        assert old.clock is not None
        was, now = old.reward or 0.0, (new.reward if new.weight else old.reward) or 0.0
        offer = offers.of_entry(layout, old.entry)
        player.correct(offer, arm, (was, old.weight), (now, new.weight), old.clock)

        age = player.rounds - old.clock.rounds
        history.recent.revise(age, arm, was, now if new.weight else None)
        history.add(layout, old, sign=-1)
        if new.weight:
            history.add(layout, new)
        elif history.traffic is not None:  # a briefed policy leaves this to its next briefing
            history.traffic.news = LARGEST
