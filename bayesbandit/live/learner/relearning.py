"""A fresh policy learns all the ledger's rounds, where that beats amending what one has learnt."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesbandit.core.saveable import zero_padded
from bayesbandit.data.encoding import origins
from bayesbandit.live.engine.player import Player
from bayesbandit.live.learner import history, lessons
from bayesbandit.live.learner.agent_state import AgentState
from bayesbandit.live.learner.history import History
from bayesbandit.live.ledger.records import PRESUMED, Change
from bayesbandit.live.rounds.layout import Layout

_IS_LEARNT = "rounds IS NOT NULL"
_ROUNDS_PER_RETRACTION = 10  # that can be learnt in the time that it takes to retract one
_FAR = 2.0


def is_worthwhile(agent: AgentState, corrections: Sequence[Change]) -> bool:
    """Whether many rounds are taken back, or a reward goes that lay far above the rest.

    Subtracting that reward would leave its rounding in the sums, and its size in the scales.
    """
    retractions = sum(new.weight == 0 for _, new in corrections)
    if retractions and retractions * _ROUNDS_PER_RETRACTION >= agent.rounds:
        return True
    sizes = [
        (abs(old.reward or 0), abs(new.reward or 0) * (new.weight > 0)) for old, new in corrections
    ]
    bar = max(old for old, _ in sizes) / _FAR
    if max(new for _, new in sizes) >= bar:
        return False
    going = sum(old >= bar for old, _ in sizes)
    return agent.ledger.count(f"{_IS_LEARNT} AND abs(reward) >= ?", bar, most=going + 1) <= going


def relearn(agent: AgentState, layout: Layout, corrections: Sequence[Change] = ()) -> None:
    """Go on under this layout with a new player, which has learnt the rounds as corrected."""
    assert agent.player is not None
    player, past = Player(agent.policy, agent.settings.seed, agent.player.problem), History()
    corrections = [
        Change(old, new if new.weight else new.with_clock(None)) for old, new in corrections
    ]
    corrected = {new.number: new for _, new in corrections}

    clocks: list[tuple[int, Any]] = []
    presumed = 0
    for page in agent.ledger.pages(_IS_LEARNT):
        changes = [Change(record, corrected.get(record.number, record)) for record in page]
        for group in lessons.groups(layout, [each for each in changes if each.new.weight]):
            clocks += [(new.number, new.clock) for _, new in lessons.with_clocks(player, group)]
            presumed += sum(new.state == PRESUMED for _, new in group)
            lessons.learn(layout, player, past, group)

    agent.ledger.put(corrections)
    agent.ledger.set_clocks(clocks, uncounted=presumed)
    agent.layout, agent.player, agent.history, agent.needs_checkpoint = layout, player, past, True


def settle_origin(agent: AgentState, coming: np.ndarray) -> None:
    """Decide for good where to measure each feature from, given the contexts that come next."""
    layout, has_learnt = agent.layout, agent.player is not None and agent.player.rounds > 0
    agent.needs_checkpoint = True
    if not layout.dim or (has_learnt and not agent.has_all_rounds):
        agent.layout = replace(layout, origin=())
        return
    past = [history.played_in(layout, each.entry) for each in agent.ledger.records(_IS_LEARNT)]
    contexts = history.stacked([*past, *coming[:: len(coming) // origins.MOST_ROUNDS + 1]])
    contexts = zero_padded(contexts, (len(contexts), layout.dim))

    origin = origins.origin_of(contexts, has_intercept=layout.constant_dim > 0)
    origin *= agent.policy.is_scale_free()
    labelled = layout.labelled and layout.labelled.with_typical(contexts.mean(0))
    layout = replace(layout, origin=tuple(np.trim_zeros(origin, "b").tolist()), labelled=labelled)
    if has_learnt and origin.any():
        relearn(agent, layout)
    agent.layout = layout
