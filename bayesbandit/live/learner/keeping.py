"""What happens to an agent's ledger around each call: in a temporary file, or in a durable one.

A durable file holds a checkpoint of the agent, and the lessons that its policy has had since. Each
call is one transaction. If one fails half way, the agent in memory is read again from the file.
"""

import itertools
import os
import weakref
from pathlib import Path
from typing import Any, Self

from bayesbandit.core.checks import InputError
from bayesbandit.core.policy import own_policy
from bayesbandit.live.learner import lessons, offers, saving, silence
from bayesbandit.live.learner.agent_state import AgentState
from bayesbandit.live.ledger import logbook
from bayesbandit.live.ledger.ledger import Ledger
from bayesbandit.live.ledger.records import Change
from bayesbandit.live.rounds import layout_saving
from bayesbandit.live.rounds.decisions import Clock
from bayesbandit.storage import ledger_file
from bayesbandit.storage.agent_file import Contents

LESSONS_PER_CHECKPOINT = 10_000

_FEWEST_BETWEEN_PRUNINGS = 10_000
_GROWTH_BETWEEN_PRUNINGS = 1.05  # each reads the whole table


class Keeper:
    """Holds an agent whose ledger is temporary."""

    path: Path | None = None
    is_stale = False  # whether a call has failed, and the agent must be read again

    def __init__(self, agent: AgentState) -> None:
        self.agent = agent
        self.is_closed = False

    def begin(self) -> AgentState:
        """The agent, ready for a call. A full disk stops the call here, before any change."""
        if self.is_closed:
            raise InputError("this agent has been closed")
        agent = self.agent
        agent.ledger.commit_if_due()
        if agent.settings.max_log is not None:
            _prune_if_due(agent, agent.settings.max_log)
        return agent

    def end(self, agent: AgentState) -> None:
        """After a call that has returned, or has been refused."""

    def close(self) -> None:
        self.is_closed = True
        self.agent.ledger.close()


class DurableKeeper(Keeper):
    """Holds an agent whose ledger is a file, and the lock on that file."""

    path: Path

    def __init__(self, agent: AgentState, path: Path, lock: Any) -> None:
        super().__init__(agent)
        self.path = path
        self._unlock = weakref.finalize(self, lock.close)
        self._process = os.getpid()
        self._written_layout = agent.layout

    @classmethod
    def created(cls, agent: AgentState, path: Path, lock: Any) -> Self:
        """Move an agent that nobody else holds into a new file."""
        _write_checkpoint(agent)
        agent.ledger.commit()
        ledger_file.create(path, agent.ledger.database)
        agent.ledger = Ledger(ledger_file.durable(path), is_durable=True)
        return cls(agent, path, lock)

    def begin(self) -> AgentState:
        if os.getpid() != self._process:
            raise InputError(
                f"the agent on {self.path} belongs to the process that opened it, and this one was "
                "forked from that; choose from a snapshot here"
            )
        if self.is_stale:
            ledger, policy = self.agent.ledger, own_policy(self.agent.policy)
            ledger.roll_back()
            self.agent = resumed(checkpoint_of(ledger), ledger, self.path, None, policy, None)
            self._written_layout = self.agent.layout
        self.is_stale = not self.is_closed  # until `end`
        return super().begin()

    def end(self, agent: AgentState) -> None:
        if agent is not self.agent:  # a signal's handler has made a call within this one
            self.is_stale = True
            raise InputError("this call was undone, since another on the same agent interrupted it")
        ledger = agent.ledger
        ledger.tally["turns"] = agent.turns
        ledger.tally["lessons"] += len(agent.lessons)
        if agent.needs_checkpoint or ledger.tally["lessons"] >= LESSONS_PER_CHECKPOINT:
            _write_checkpoint(agent)
        else:
            _write_lessons(agent)
            if layout_saving.has_grown(self._written_layout, agent.layout):
                ledger.set_fact("layout", layout_saving.growth_of(agent.layout))
        ledger.commit()
        self._written_layout, self.is_stale = agent.layout, False

    def close(self) -> None:
        super().close()
        self.is_stale = False
        self._unlock()


def checkpoint_of(ledger: Ledger) -> Contents:
    """The last checkpoint, with the encoding and the turn of the last call."""
    contents = saving.stored(ledger, "checkpoint")
    if contents is None:
        raise InputError("this ledger has no checkpoint of an agent")
    contents.header["layout"] |= ledger.fact("layout") or {}
    contents.header["turns"] = ledger.tally["turns"]
    return contents


def resumed(
    contents: Contents, ledger: Ledger, path: Path, model: Any, policy: Any, seed: int | None
) -> AgentState:
    """The agent of a checkpoint, once it has had the later lessons again."""
    agent = saving.state_of(contents, ledger, path, model, policy, seed)
    layout = agent.layout
    agent.keep(layout)
    changes = [_change_of(ledger, *row) for row in ledger.ask("SELECT * FROM lessons").fetchall()]
    silence.recall_arrivals(agent, changes)
    for is_first, run in itertools.groupby(changes, key=lambda change: change.old.clock is None):
        for group in lessons.groups(layout, list(run)):
            player = agent.player_for(layout, offers.of_entry(layout, group[0].old.entry))
            agent.keep(layout, player)
            (lessons.learn if is_first else lessons.correct)(layout, player, agent.history, group)
    return agent


def _write_checkpoint(agent: AgentState) -> None:
    ledger = agent.ledger
    saving.store(agent, "checkpoint")
    for table in "lessons", "facts WHERE name = 'layout'":
        ledger.execute(f"DELETE FROM {table}")
    ledger.tally["lessons"], ledger.tally["turns"] = 0, agent.turns
    agent.lessons, agent.needs_checkpoint = [], False


def _write_lessons(agent: AgentState) -> None:
    rows = [
        (old.number, old.reward, old.weight, *(old.clock or (None, None)), new.reward, new.weight)
        for old, new in agent.lessons
    ]
    agent.lessons = []
    if rows:
        agent.ledger.begin()
        agent.ledger.database.executemany("INSERT INTO lessons VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def _change_of(ledger: Ledger, number: int, *lesson: Any) -> Change:
    old_reward, old_weight, rounds, task_rounds, reward, weight = lesson
    (record,) = ledger.records("number = ?", number)
    clock = None if rounds is None else Clock(rounds, task_rounds)
    old = record._replace(reward=old_reward, weight=old_weight, clock=clock)
    return Change(old, record._replace(reward=reward, weight=weight))


def _prune_if_due(agent: AgentState, max_log: int) -> None:
    tally = agent.ledger.tally
    last = tally["pruned_at"]
    if tally["decisions"] >= max(last + _FEWEST_BETWEEN_PRUNINGS, last * _GROWTH_BETWEEN_PRUNINGS):
        tally["pruned_at"] = tally["decisions"]
        if logbook.prune(agent.ledger, max_log, agent.settings.max_expired):
            agent.has_all_rounds, agent.needs_checkpoint = False, True
