"""Named arms that come and go."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from bayesbandit.core import growth
from bayesbandit.core.checks import InputError
from bayesbandit.live.engine import capacity
from bayesbandit.live.engine.player import Player
from bayesbandit.live.learner.agent_state import AgentState
from bayesbandit.live.rounds import names, picks
from bayesbandit.live.rounds.layout import Layout

# Renumbering moves the whole state, so it waits until this share of the arms is forgotten.
_SHARE_TO_RENUMBER = 1 / 4


def add(agent: AgentState, name: Any, features: Any) -> None:
    layout = agent.layout.with_arm(name, features)
    (name,) = names.checked("an arm's name", [name])
    picks.uniform_share(agent.settings.floor, len(layout.positions))
    agent.needs_checkpoint = True
    if name in agent.layout.forgotten:
        _start_afresh(agent, name)
    elif _would_shrink(layout):
        _renumber(agent, agent.layout)
    if agent.layout.forgotten:  # the arms may have other numbers now
        layout = agent.layout.with_arm(name, features)
    if agent.player is not None:
        agent.player.grow(arms=layout.offered.size)
    agent.layout = layout


def remove(agent: AgentState, name: Any) -> None:
    agent.layout, agent.needs_checkpoint = agent.layout.without_arm(name), True


def forget(agent: AgentState, given: Any) -> None:
    layout = agent.layout.with_forgotten(given)
    is_first = not agent.layout.forgotten  # which shows whether the policy can forget at all
    if is_first or _would_shrink(layout):
        _renumber(agent, layout)
    else:
        agent.layout = layout
    agent.history.sum_up()
    if agent.history.traffic is not None:
        agent.history.traffic.keep_arms(agent.layout)
    agent.has_all_rounds &= agent.player is None
    agent.needs_checkpoint = True


def _would_shrink(layout: Layout) -> bool:
    """Capacity comes in powers of two."""
    arms, kept = len(layout.offered), len(layout.numbers)
    fits_in_less = (kept - 1).bit_length() < (arms - 1).bit_length()
    return fits_in_less and arms - kept >= _SHARE_TO_RENUMBER * arms


def _renumber(agent: AgentState, layout: Layout) -> None:
    """Give up the numbers of the forgotten arms, and what the policy has learnt of them."""
    kept = list(layout.numbers.values())
    lists = [] if layout.items is None else agent.ledger.lists_of_arms("features IS NOT NULL")
    renumbered = layout.renumbered(dict.fromkeys(name for _, arms in lists for name in arms))
    new_numbers = {old: new for new, old in enumerate(kept)}
    history = agent.history
    recent = history.recent.renumbered(new_numbers)
    # On a copy, and then in one statement, so that Ctrl-C cannot part the names from the weights.
    player = copy.copy(agent.player)
    if player is not None and layout.per_arm:
        player.keep_arms(np.array(kept))
    elif player is not None:
        _keep_items(player, len(kept))
    agent.layout, agent.player, history.recent = renumbered, player, recent


def _keep_items(player: Player, count: int) -> None:
    """Items share their weights, so all that was learnt stays."""
    smaller = capacity.enlarged(replace(player.problem, arms=1), count, player.rounds, tasks=None)
    smaller = min(player.problem, smaller, key=lambda problem: problem.arms)
    with_one_more = replace(player.problem, arms=player.problem.arms + 1)
    _, sizes = player.shapes_for(player.problem)
    _, sizes_with_one_more = player.shapes_for(with_one_more)
    if sizes_with_one_more == sizes:
        player.hold(growth.moved(player.state, player.fresh_state(smaller)), smaller)
    elif player.problem.has_items:  # their own levels go by their numbers
        player.refit()
    elif player.policy.can("posterior"):
        # It knows items by their features, and its past arm sets keep the capacity that they have.
        player.hold(player.state, player.problem)
    else:
        raise InputError(
            "this policy knows an item by its place in the table, and cannot forget one; "
            "remove_arm stops offering it"
        )


def _start_afresh(agent: AgentState, name: Any) -> None:
    """Before a forgotten name is used again."""
    if name in (agent.layout.arms or ()):
        _renumber(agent, agent.layout)
    if agent.layout.per_arm:
        agent.ledger.forget_clocks(name)
