"""The draws of an agent's latest decisions, and the verdict on them."""

import itertools
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayesbandit.analysis import posterior_data
from bayesbandit.analysis.play_diagnosis import PlayDiagnosis, Subject, judged
from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.draws import DrawSettings
from bayesbandit.core.keys import Purpose, key_for
from bayesbandit.core.policy import (
    own_policy,
)
from bayesbandit.live.engine.player import Player
from bayesbandit.live.engine.recent_play import Event, scripts
from bayesbandit.live.learner import offers, silence
from bayesbandit.live.learner.agent_state import AgentState
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.simulation.reference import FEWEST_ROUNDS, evidence
from bayesbandit.simulation.retrace import Play

NEXT_CHOICES = 512
_MOST_NUMBERS = 2**25  # in the different offers of those choices

_SINCE = (
    "since it was made, loaded or fitted, learnt a batch, a weight or a late reward, or got "
    "another sampler or room for other arms"
)
_OF_NEXT_CHOICES = (
    f"The agent can replay fewer than {FEWEST_ROUNDS} decisions: those {_SINCE}, as far as memory "
    f"allows. So this judges the next {NEXT_CHOICES} choices that a copy of it makes on its latest "
    "offers, without rewards."
)
_OF_PROPENSITIES = (
    "A decision with a propensity plays one of 256 further draws of the same chains, and a floor "
    "plays some at random. The draw shown and judged is the one before those."
)


def _shown(layout: Layout) -> list[Any]:
    """The arms' names. ArviZ would take a tuple for a row of several."""
    return [str(arm) if isinstance(arm, tuple) else arm for arm in layout.arms or ()]


def labels_of(layout: Layout) -> posterior_data.Labels:
    shown_arms = [
        name if on else None for name, on in zip(_shown(layout), layout.offered, strict=True)
    ]
    return posterior_data.Labels(layout.feature_names, shown_arms, layout.tasks)


def posterior(agent: AgentState, given: DrawSettings, seed: int | None) -> Any:
    silence.presume(agent)
    player = agent.player
    if player is None:
        raise InputError(
            "this agent has seen no features yet, so θ has no shape; call choose or fit first"
        )
    problem = player.problem
    request = posterior_data.request(agent.policy, problem, given)
    key = key_for(player.seed if seed is None else checks.seed(seed), 0, Purpose.POSTERIOR)

    recent = agent.history.recent
    rows = partial(recent.rows, agent.layout, player.rounds)
    past = posterior_data.Past(*recent.arms_and_rewards(), player.rounds, rows)
    labels = labels_of(agent.layout)
    return posterior_data.sample(agent.policy, player.state, problem, request, labels, past, key)


def trace(player: Player | None, layout: Layout) -> Any:
    if player is None or not _choices(player.recent.events):
        raise InputError(f"this agent has made no decision {_SINCE}")
    events = player.recent.events
    play = _play(player, events, is_past=True)
    choices = play.choices()

    made = _choices(events)
    sizes = [np.size(event.arms) for event in made]
    as_drawn = np.repeat([event.picked is None for event in made], sizes)
    played = [np.ravel(event.arms if event.picked is None else event.picked) for event in made]
    choices = choices._replace(
        arms=np.concatenate(played), info=choices.info | {"played": as_drawn}
    )
    # An arm that has since been removed may have been played.
    return play.trace(labels_of(layout)._replace(arms=layout.arms and _shown(layout)), choices)


def diagnosis(agent: AgentState) -> PlayDiagnosis:
    """The verdict on its recent choices or, if they are too few, on its next ones."""
    player, layout, turn = agent.player, agent.layout, agent.turns
    events = [] if player is None else player.recent.events
    is_past = len(_turns(events)) >= FEWEST_ROUNDS
    latest = [record.entry for record in agent.ledger.latest(NEXT_CHOICES)]
    latest = [entry for entry in latest if offers.arm_of(layout, entry) is not None]
    if player is None or not (is_past or latest):
        raise InputError(
            "this agent holds too few decisions, so there is no play to check; "
            "bb.diagnose(agent.posterior()) checks fresh draws"
        )
    notes = []
    if not is_past:
        fitting = _MOST_NUMBERS // offers.size(layout, latest[-1].encoded)
        count = min(max(fitting, 1), NEXT_CHOICES)
        past_offers = (offers.of_entry(layout, entry) for entry in latest[-count:])
        repeated = itertools.islice(itertools.cycle(past_offers), NEXT_CHOICES)
        events = [Event(offer, 0, turn + index) for index, offer in enumerate(repeated)]
        notes.append(_OF_NEXT_CHOICES)
    if any(event.picked is not None for event in events):
        notes.append(_OF_PROPENSITIES)
    found = evidence(_play(player, events, is_past))
    return judged([Subject(type(own_policy(player.policy)).__name__, 0, layout.arms, found)], notes)


def _choices(events: list[Event]) -> list[Event]:
    return [event for event in events if event.turn is not None]


def _turns(events: list[Event]) -> list[int]:
    return [
        event.turn + index
        for event in events
        if event.turn is not None
        for index in range(np.size(event.arms))
    ]


def _play(player: Player, events: list[Event], is_past: bool) -> Play:
    """Past events start from the copy of the state before them, and others from the present."""
    arms = np.concatenate([np.ravel(event.arms) for event in _choices(events)])

    def present() -> Any:
        return jax.tree.map(jnp.copy, player.state)

    return Play(
        name="this agent",
        policy=player.policy,
        problem=player.problem,
        start=player.before_recent if is_past else present,
        key=key_for(player.seed, 0, Purpose.CHOOSE),
        scripts=partial(scripts, events, player.problem.arms),
        turns=np.array(_turns(events)),
        recorded={"arm": arms} if is_past else {},
    )
