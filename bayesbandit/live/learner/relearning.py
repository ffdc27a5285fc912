"""A fresh policy learns all the ledger's rounds, where that beats amending what one has learnt."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesbandit.core.checks import InputError
from bayesbandit.core.policy import own_policy
from bayesbandit.core.saveable import zero_padded
from bayesbandit.data.encoding import origins
from bayesbandit.live.engine.player import Player
from bayesbandit.live.learner import history, lessons, saving
from bayesbandit.live.learner.agent_state import AgentState
from bayesbandit.live.learner.history import LearntHistory
from bayesbandit.live.learner.recent_rounds import stacked
from bayesbandit.live.ledger.records import PRESUMED, Change
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.traffic.traffic import Traffic

_IS_LEARNT = "rounds IS NOT NULL"
_ROUNDS_PER_RETRACTION = 10  # that can be learnt in the time that it takes to retract one
_FAR = 2.0
_SWALLOWS = 1e7


def is_worthwhile(agent: AgentState, corrections: Sequence[Change]) -> bool:
    """Whether many rounds are taken back, or a reward goes that lay far above the rest.

    Subtracting that reward would leave its rounding in the sums, and its size in the scales.
    """
    assert agent.player is not None
    retractions = sum(new.weight == 0 for _, new in corrections)
    if retractions and retractions * _ROUNDS_PER_RETRACTION >= agent.player.rounds:
        return True
    sizes = [
        (abs(old.reward or 0), abs(new.reward or 0) * (new.weight > 0)) for old, new in corrections
    ]
    bar = max(old for old, _ in sizes) / _FAR
    if max(new for _, new in sizes) >= bar:
        return False
    going = sum(old >= bar for old, _ in sizes)
    return agent.ledger.count(f"{_IS_LEARNT} AND abs(reward) >= ?", bar, most=going + 1) <= going


def require_precision(agent: AgentState, corrections: Sequence[Change]) -> None:
    """Refuse to subtract a reward whose square has swallowed those of all the others."""
    going = max(abs(old.reward or 0) for old, _ in corrections)
    if going > _SWALLOWS * max(abs(new.reward or 0) * (new.weight > 0) for _, new in corrections):
        _, rewards = agent.history.recent.arms_and_rewards()
        others = [abs(reward) for reward in rewards if abs(reward) != going]
        if going > _SWALLOWS * max(others, default=0) > 0:
            raise InputError(
                f"a reward of {going:g} is too large beside the others to be taken out of the "
                "policy's sums, and this agent cannot learn all its rounds anew. Mend it in the "
                "log, and fit a new agent on that"
            )


def keep_base(agent: AgentState) -> None:
    """Before the policy's first round from the ledger, keep what it has learnt in other ways."""
    if not agent.has_all_rounds and not agent.ledger.tally["taught"]:
        saving.store(agent, "base")
        agent.has_all_rounds, agent.needs_checkpoint = True, True
    agent.ledger.tally["taught"] = 1


def relearn(agent: AgentState, layout: Layout, corrections: Sequence[Change] = ()) -> None:
    """Go on under this layout with a new player, which has learnt the rounds as corrected."""
    assert agent.player is not None
    player, past = _start(agent, layout)
    if past.traffic is not None and agent.history.traffic is not None:
        past.traffic.delays = agent.history.traffic.delays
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
    contexts = stacked([*past, *coming[:: len(coming) // origins.MOST_ROUNDS + 1]])
    contexts = zero_padded(contexts, (len(contexts), layout.dim))

    origin = origins.origin_of(contexts, has_intercept=layout.constant_dim > 0)
    origin *= agent.policy.is_scale_free()
    labelled = layout.labelled and layout.labelled.with_typical(contexts.mean(0))
    layout = replace(layout, origin=tuple(np.trim_zeros(origin, "b").tolist()), labelled=labelled)
    if has_learnt and origin.any():
        relearn(agent, layout)
    agent.layout = layout


def _start(agent: AgentState, layout: Layout) -> tuple[Player, LearntHistory]:
    """The player and the history as they were before the ledger's first round."""
    assert agent.player is not None
    contents = saving.stored(agent.ledger, "base")
    if contents is None:
        player = Player(agent.policy, agent.settings.seed, agent.player.problem)
        return player, LearntHistory(agent.history.traffic and Traffic())
    base = saving.state_of(
        contents, agent.ledger, None, None, own_policy(agent.policy), agent.settings.seed
    )
    base.keep(layout)
    assert base.player is not None
    base.player.grow(arms=agent.player.problem.arms, tasks=agent.player.problem.tasks)
    return base.player, base.history
