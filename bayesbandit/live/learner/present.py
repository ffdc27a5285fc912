"""What an agent's traffic says of the present, for `predict` and for a policy that follows it."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from bayesbandit.core.blocks import take
from bayesbandit.core.checks import InputError
from bayesbandit.core.predictor import Predictor, generator_of
from bayesbandit.linear import kinds
from bayesbandit.linear.pooling.rewards import Rewards
from bayesbandit.linear.pooling.traffic import Present
from bayesbandit.linear.traffic import levels
from bayesbandit.linear.traffic.effects import Past, fewest_rounds
from bayesbandit.linear.traffic.timeline import Briefing, wait_in_play
from bayesbandit.live.learner.agent_state import AgentState
from bayesbandit.live.ledger.ledger import IS_PENDING
from bayesbandit.live.rounds.layout import Layout
from bayesbandit.live.traffic.periods import Periods
from bayesbandit.live.traffic.tally import Tally
from bayesbandit.live.traffic.traffic import Traffic

_PERIODS_FOR_PLAY = 32
_COMPLETE = 0.9  # a period's share of answered decisions, beside the best period's
_ROUNDS_PER_TOTAL = 10


def predictor(
    agent: AgentState, layout: Layout, own: Callable[[], Predictor], draws: int, key: PRNGKeyArray
) -> Predictor:
    """Draws of the present expected rewards. `own` gives the policy's, which knows no traffic."""
    agent.history.sum_up()
    traffic = agent.history.traffic
    if traffic is None or not traffic.has_rounds or not (agent.states_no_model or layout.per_arm):
        return own()
    present = _present(agent, traffic, layout, traffic.of_arms(layout))
    if not agent.states_no_model:
        return present.corrected(own(), generator_of(key))
    _require_noise(present.rewards, traffic.tally)
    return present.predictor(draws, generator_of(key))


def brief(agent: AgentState) -> None:
    """Now and then, tell a policy that follows traffic what it cannot see in its own rounds."""
    traffic, player = agent.history.traffic, agent.player
    if traffic is None or player is None or not agent.takes_briefings:
        return
    problem = player.problem
    if not (problem.has_items or (problem.per_arm and not traffic.is_plain)):
        return
    if traffic.news < wait_in_play(np.float64(player.rounds), problem):
        return
    agent.history.sum_up()
    if traffic.has_rounds:
        briefing = _briefing(agent, traffic, problem.arms)
        agent.needs_checkpoint = True
        player.brief(briefing)
        traffic.news = 0.0


def _briefing(agent: AgentState, traffic: Traffic, capacity: int) -> Briefing:
    """It is worked out for the arms that have been tried, and then spread over all."""
    tally = traffic.of_arms(agent.layout)
    tried = np.flatnonzero(tally.by_arm.rows > 0)
    keys: Any = list(tally.numbers)
    tally = tally.of_arms([keys[arm] for arm in tried]).merged_to(_PERIODS_FOR_PLAY)
    briefing = _present(agent, traffic, agent.layout, tally).briefing()

    def at(places: np.ndarray, values: Any) -> np.ndarray:
        """The first values in these places of an array for all the player's arms."""
        values = np.asarray(values, float)
        if not values.ndim:
            return values
        spread = np.zeros((capacity, *values.shape[1:]))
        spread[places] = values[: len(places)]
        return spread

    if agent.layout.items is None:
        return jax.tree.map(partial(at, tried), briefing)
    briefing = levels.for_one_weight_vector(briefing, np.array([v for _, v in keys]), tried)
    offered = np.arange(min(len(agent.layout.offered), capacity))  # former items come after those
    return briefing._replace(levels=jax.tree.map(partial(at, offered), briefing.levels))


def _present(agent: AgentState, traffic: Traffic, layout: Layout, tally: Tally) -> Present:
    keys: Any = list(tally.numbers)
    items = None if layout.items is None else np.array([values for _, values in keys])
    rewards = Rewards.of(tally.sums(), items)

    least = fewest_rounds(rewards.sums, rewards.left.variance)
    tally = tally.merged_to(len(tally.periods), float(least))
    slots = np.flatnonzero(tally.timeline.rounds.sum((0, 1)) > 0)
    timeline = take(tally.timeline, (slice(None), slice(None), slots))
    past = Past.of(rewards.sums, rewards.design.coordinates, timeline, rewards.left.variance)
    past = past._replace(open_periods=_unanswered(agent, tally.periods))
    names: list[Hashable] = keys if items is None else [name for name, _ in keys]
    rounds, decisions = timeline.rounds.sum(2), agent.ledger.tally["decisions"]
    late = traffic.delays.outstanding(names, tally.periods, rounds, decisions)
    if late is not None and agent.presumes:
        past = past._replace(open_periods=late.open_periods)
        is_late = late.shares.min() < _COMPLETE and kinds.are_never_negative(rewards.sums)
        if (past.multiplies or is_late) and agent.settings.default_reward == 0:
            known = np.log(late.shares)[..., None]
            past = past._replace(multiplies=np.True_, known=known, doubts=late.variances)
    return Present.of(rewards, past)


def _require_noise(rewards: Rewards, tally: Tally) -> None:
    """Refuse totals that say nothing of how much single rewards vary."""
    rows, sums = tally.by_arm.rows.sum(), rewards.sums
    if rewards.are_clicks or sums.rounds < _ROUNDS_PER_TOTAL * rows:
        return
    # Rows of one arm, period and slot could still differ by their features.
    ranks = np.linalg.matrix_rank(rewards.design.coordinates.of_gram(sums.gram))
    if rows <= np.count_nonzero(tally.timeline.rounds) * ranks.max():
        raise InputError(
            f"{rows:,.0f} rows with large weights look like totals, which do not tell how much "
            "single rewards vary. Totals will do for rates of clicks; give other rewards as rows "
            "of their own, or as each value with its count as the weight"
        )


def _unanswered(agent: AgentState, periods: Periods) -> tuple[int, ...]:
    """Without a default, the newest periods may have had only their quickest rewards yet."""
    ledger = agent.ledger
    if agent.presumes or not ledger.pending_count:
        return ()
    within = f"{IS_PENDING} AND time BETWEEN ? AND ?"
    spans = zip(periods.starts, periods.ends, strict=True)
    sizes = np.array(periods.sizes).clip(1)
    shares = sizes / (sizes + [ledger.count(within, *span) for span in spans])
    last_complete = np.flatnonzero(shares >= _COMPLETE * shares.max())[-1]
    return tuple(range(last_complete + 1, len(periods)))
