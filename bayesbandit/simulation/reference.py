"""Fresh chains beside the played ones, on the posterior of each round in some windows.

A cold posterior moves by a standard deviation in a few dozen rounds, and one reward can change the
mode that matters. So no single round's posterior can judge a window, and the reference learns each
reward in turn, as the policy did.
"""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from bayesbandit.analysis import ranks
from bayesbandit.analysis.play_diagnosis import Evidence
from bayesbandit.core import steps
from bayesbandit.core.blocks import joined, take
from bayesbandit.core.checks import InputError
from bayesbandit.core.draws import REFERENCE_DRAWS, Choices
from bayesbandit.simulation.retrace import Play, Script, follow

FEWEST_ROUNDS = 32
_WINDOW = 128  # rounds
_MOST_WINDOWS = 8
_WARMUP = 24  # rounds' worth of draws, after the catching up of a new chain


class _Reference:
    """One set of fresh chains, with a copy of what the policy has learnt."""

    def __init__(self, play: Play, state: Any, first: Script, key: PRNGKeyArray) -> None:
        self._policy = play.policy.with_sampler(play.policy.reference_sampler)
        self._problem = play.problem
        start_key, warmup_key, choices_key = jax.random.split(key, 3)
        self._keys = jax.random.split(choices_key, REFERENCE_DRAWS)

        state = steps.with_new_chain(self._policy, jax.tree.map(jnp.copy, state), start_key)
        warmup = take(first, np.zeros(_WARMUP, int))
        warmup = warmup._replace(turns=np.arange(_WARMUP), learns=np.zeros(_WARMUP, bool))
        warmup_keys = jax.random.split(warmup_key, REFERENCE_DRAWS)
        self._state, _ = follow(self._policy, self._problem, state, warmup, warmup_keys)

    def choices(self, piece: Script) -> Choices:
        self._state, choices = follow(self._policy, self._problem, self._state, piece, self._keys)
        return choices


def windows(rounds: int) -> list[range]:
    """All the rounds of a short play; of a long one, evenly spaced windows from first to last."""
    if rounds <= _MOST_WINDOWS * _WINDOW:
        parts = np.array_split(np.arange(rounds), max(rounds // _WINDOW, 1))
        return [range(part[0], part[-1] + 1) for part in parts]
    starts = np.linspace(0, rounds - _WINDOW, _MOST_WINDOWS).astype(int)
    return [range(start, start + _WINDOW) for start in starts]


def require_enough(rounds: int) -> None:
    if rounds < FEWEST_ROUNDS:
        raise InputError(f"a check of play needs at least {FEWEST_ROUNDS} rounds; got {rounds}")


def evidence(play: Play) -> Evidence | None:
    """What its sampler reported in all rounds, and its ranks in each window; None if too short."""
    if len(play.turns) < FEWEST_ROUNDS:
        return None
    spans = windows(len(play.turns))
    reports = []
    ranked: dict[range, list[ranks.Ranks]] = {span: [] for span in spans}
    for span, choices, references in _side_by_side(play, spans):
        reports.append(choices.info)
        if span is not None:
            first, second = references
            ranked[span].append(ranks.among(choices, first, second, play.problem.arms))
    by_window = {span: joined(parts) for span, parts in ranked.items()}
    return Evidence(play.turns, joined(reports), by_window, play.policy)


def _side_by_side(
    play: Play, spans: list[range]
) -> Iterator[tuple[range | None, Choices, list[Choices]]]:
    """For each piece its window, if it has one, the played choices and those of two references."""
    state = play.start()
    cuts = [place for span in spans for place in (span.start, span.stop)]
    references: list[_Reference] = []
    for place, piece in play.pieces(cuts):
        span = next((span for span in spans if place in span), None)
        if span is None:
            references = []
        elif place == span.start and piece.chooses[0]:
            # No choice has this key, since turns are not negative.
            keys = jax.random.split(jax.random.fold_in(play.key, np.int32(-1 - place)))
            references = [_Reference(play, state, piece, key) for key in keys]
        theirs = [reference.choices(piece) for reference in references]
        state, choices = play.again(state, place, piece)
        if len(choices.arms):
            yield span, choices, theirs
