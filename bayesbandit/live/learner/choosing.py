"""An agent's choices. The arguments are those of its methods."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesbandit.core import checks
from bayesbandit.core.blocks import take
from bayesbandit.core.checks import InputError
from bayesbandit.core.protocols import Offer
from bayesbandit.data import containers
from bayesbandit.data.logs.log import Log
from bayesbandit.live.engine.player import Player
from bayesbandit.live.learner import learning, offers, silence
from bayesbandit.live.learner.agent_state import AgentState
from bayesbandit.live.rounds import decisions, log_rows, picks, reading
from bayesbandit.live.rounds.decisions import Decision, Entry
from bayesbandit.live.rounds.encoded import Encoded
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.rounds.learnt_rows import MOST_KEPT
from bayesbandit.live.snapshot import Snapshot

_PROPENSITY_DRAWS = 256
_PROBABILITY_DRAWS = 1000
_MOST_DRAWS = 10**7
_LOG_DRAWS = 100  # for each block of a log's rows; the error averages out over the blocks


class Request(NamedTuple):
    """The arguments that `choose`, `rank` and `choose_batch` share."""

    features: Any
    available: Any
    task: Any
    ids: Any
    propensity: Any
    time: Any


def choose(agent: AgentState, request: Request) -> Decision:
    features = reading.one_round(agent.layout, request.features)
    id_, seconds = decisions.checked_id(request.ids), decisions.seconds_of(request.time)
    aliases = learning.aliases_for(agent, [id_], are_given=request.ids is not None)
    propensity = checks.flag("propensity", request.propensity)
    layout, encoded = _read(agent, features, request)
    encoded = agent.repeats.to_keep(encoded)
    offer = offers.of(layout, encoded)
    player = agent.player_for(layout, offer)

    arm, _ = player.choose(offer, agent.turns)
    chance = None
    if propensity:
        (arm,), (chance,) = _pick_by_shares(agent, player, take(offer, np.newaxis))
    elif agent.settings.floor:
        (arm,) = _with_floor(agent, player, [arm], encoded.mask[None])

    agent.keep(layout, player, turns=1)
    agent.alerts.see_features(encoded.features, layout)
    entry = Entry.of(id_, layout, encoded, features, arm, seconds, chance)
    return _awaited(agent, [entry], aliases, request)[0]


def rank(agent: AgentState, request: Request, n: Any) -> list[Decision]:
    features = reading.one_round(agent.layout, request.features)
    propensity = checks.flag("propensity", request.propensity)
    seconds = decisions.seconds_of(request.time)
    layout, encoded = _read(agent, features, request)
    on_offer = np.flatnonzero(encoded.mask)
    ids = decisions.ranking_ids(request.ids, n, len(on_offer))
    aliases = learning.aliases_for(agent, ids, are_given=request.ids is not None)
    encoded = agent.repeats.to_keep(encoded)
    offer = offers.of(layout, encoded)
    player = agent.player_for(layout, offer)

    first, scores = player.choose(offer, agent.turns)
    generator = _generator(agent)
    if propensity:
        many_scores = player.many_scores(offer, agent.turns, _PROPENSITY_DRAWS)[:, on_offer]
        drawn = many_scores[generator.integers(len(many_scores))]
    else:
        drawn = np.where(on_offer == first, np.inf, np.minimum(scores[on_offer], checks.LARGEST))
    if generator.random() < picks.uniform_share(agent.settings.floor, len(on_offer)):
        drawn = np.zeros(len(on_offer))
    ranked = picks.ranking(drawn, len(ids), generator.random)
    arms = on_offer[ranked]
    chances: Sequence[float | None] = [None] * len(ids)
    if propensity:
        chances = picks.ranking_chances(many_scores, ranked, agent.settings.floor)
    if propensity or arms[0] != first:
        player.recent.picked_instead(arms[:1])

    agent.keep(layout, player, turns=1)
    agent.alerts.see_features(encoded.features, layout)
    entries = [
        Entry.of(ids[place], layout, encoded, features, arm, seconds, chances[place], place + 1)
        for place, arm in enumerate(arms.tolist())
    ]
    return _awaited(agent, entries, aliases, request)


def choose_batch(agent: AgentState, request: Request) -> list[Decision]:
    features = containers.plain(request.features)
    rounds = reading.batch_length(features)
    ids, seconds = (
        decisions.checked_ids(request.ids, rounds),
        decisions.seconds_for(request.time, rounds),
    )
    aliases = learning.aliases_for(agent, ids, are_given=request.ids is not None)
    propensity = checks.flag("propensity", request.propensity)
    layout, batch = _read(agent, features, request, rounds)

    arms: list[int] = []
    chances: list[float | None] = []
    for rows, some in offers.slices(layout, batch):
        player = agent.player_for(layout, some)
        picked = player.choose_many(some, agent.turns).tolist()
        shares: Sequence[float | None] = [None] * len(picked)
        if propensity:
            picked, shares = _pick_by_shares(agent, player, some)
        elif agent.settings.floor:
            picked = _with_floor(agent, player, picked, batch.mask[rows])
        agent.keep(layout, player, turns=len(picked))
        arms += picked
        chances += shares

    agent.alerts.see_features(batch.features, layout)
    entries = []
    for row, own in enumerate(reading.rows_of(layout, features)):
        encoded = agent.repeats.row_to_keep(batch, row)
        entries.append(
            Entry.of(ids[row], layout, encoded, own, arms[row], seconds[row], chances[row])
        )
    return _awaited(agent, entries, aliases, request)


def probabilities(
    agent: AgentState, features: Any, available: Any, task: Any, draws: Any
) -> np.ndarray:
    features = reading.one_round(agent.layout, features)
    silence.presume(agent)
    draws = None if draws is None else checks.integer("draws", draws, most=_MOST_DRAWS)

    def chances_in(
        layout: Layout, batch: Encoded, salt: int, usual: int = _LOG_DRAWS
    ) -> np.ndarray:
        some = offers.of(layout, batch)
        shares = agent.player_for(layout, some).shares(some, salt, draws or usual)
        return picks.with_floor(shares, batch.mask, agent.settings.floor)

    if isinstance(features, Log):
        return log_rows.probabilities(agent.layout, features, chances_in)
    layout, encoded = reading.read(agent.layout.as_it_is, features, available, task)
    (shares,) = chances_in(layout, take(encoded, np.newaxis), agent.turns, _PROBABILITY_DRAWS)
    return shares if layout.arms is None else shares[layout.offered]


def snapshot(agent: AgentState, draws: Any, example: Any) -> Snapshot:
    draws = checks.integer("draws", draws, most=_MOST_DRAWS)
    silence.presume(agent)
    layout, player = agent.layout, agent.player
    if player is None:
        layout, offer = _first_offer(layout, reading.one_round(layout, example))
        player = agent.player_for(layout, offer)
    frozen = player.frozen(draws, agent.turns + player.rounds)
    agent.keep(layout, player)
    learnt = agent.history.learnt, agent.seen[:MOST_KEPT]
    return Snapshot(layout, frozen, repr(agent.policy), agent.rounds, *learnt, agent.settings.floor)


def _read(
    agent: AgentState, features: Any, request: Request, rounds: int | None = None
) -> tuple[Layout, Encoded]:
    """The rounds to choose in, once the policy has heard of all earlier ones."""
    silence.presume(agent)
    layout, encoded = reading.read(agent.layout, features, request.available, request.task, rounds)
    if agent.settings.floor:
        picks.uniform_share(agent.settings.floor, int(encoded.mask.sum(-1).max()))
    return layout, encoded


def _awaited(
    agent: AgentState, entries: list[Entry], aliases: list[str | None], request: Request
) -> list[Decision]:
    for entry, alias in zip(entries, aliases, strict=True):
        entry.alias, entry.lineage = alias, agent.lineage
    learning.await_rewards(agent, entries, are_timed=request.time is not None)
    return [entry.decision() for entry in entries]


def _first_offer(layout: Layout, example: Any) -> tuple[Layout, Offer]:
    """An offer that gives a new agent its sizes, and teaches it no task."""
    if example is None and layout.encoding is None and layout.dim is None:
        raise InputError(
            "this agent has seen no features yet, so θ has no shape; pass typical features as "
            "example=, which is {} for named arms without a context"
        )
    if example is None:
        dim = len(layout.input_names)
        example = np.zeros((1, dim) if layout.arms is None else dim)
    is_several = layout.arms is not None and reading.has_labelled_rows(example)
    layout, encoded = reading.read_features(layout, example, len(example) if is_several else None)
    encoded = encoded.rows(0) if is_several else encoded
    task = None if layout.tasks is None else np.array(0)
    return layout, offers.of(layout, encoded._replace(task=task))


def _generator(agent: AgentState, later: int = 0) -> np.random.Generator:
    """For what this turn, or one so much later, draws on the host."""
    return np.random.default_rng([agent.settings.seed, agent.turns + later])


def _pick_by_shares(
    agent: AgentState, player: Player, some: Offer
) -> tuple[list[int], list[float]]:
    """An arm for each offer, drawn by its share of many choices, and that share."""
    shares = player.shares(some, agent.turns, _PROPENSITY_DRAWS)
    shares = picks.with_floor(shares, np.asarray(some.mask), agent.settings.floor)
    arms = _generator(agent).multinomial(1, shares / shares.sum(1, keepdims=True)).argmax(1)
    chances = np.minimum(shares[np.arange(len(arms)), arms], 1)
    player.recent.picked_instead(arms)
    return arms.tolist(), chances.tolist()


def _with_floor(agent: AgentState, player: Player, arms: list[int], masks: np.ndarray) -> list[int]:
    """The policy's arms, but in the floor's share of the rounds any arm on offer."""
    picked = list(arms)
    for row, mask in enumerate(masks):
        generator, on_offer = _generator(agent, later=row), np.flatnonzero(mask)
        if generator.random() < picks.uniform_share(agent.settings.floor, len(on_offer)):
            picked[row] = int(generator.choice(on_offer))
    if picked != arms:
        player.recent.picked_instead(np.array(picked))
    return picked
