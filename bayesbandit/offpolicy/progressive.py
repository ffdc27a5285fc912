"""A policy that learns as a log goes: each row is scored before its reward is seen."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from bayesbandit.core import compiled, memory, steps
from bayesbandit.core.blocks import block_length, padded_blocks, take
from bayesbandit.core.checks import InputError
from bayesbandit.core.keys import Purpose, key_for, round_keys
from bayesbandit.core.policy import as_policy, check_rewards, check_weights
from bayesbandit.core.protocols import Offer, Policy, Problem, Scores
from bayesbandit.core.recording import record_rounds
from bayesbandit.data.encoding import origins
from bayesbandit.data.encoding.items import Items
from bayesbandit.data.logs.log import Log
from bayesbandit.envs.tasks import numbered
from bayesbandit.mdp.protocol import refuse_episodic
from bayesbandit.offpolicy import drawing
from bayesbandit.offpolicy.crossfit import dim_of
from bayesbandit.offpolicy.fixed import slots

_LONGEST_BLOCK = 256  # compiled code cannot be interrupted
_ALWAYS = -1.0  # a threshold that every chance passes


class _Row(NamedTuple):
    """A row of the log, or a block of them.

    Attributes:
        number: Its place in the log.
        offer: What it showed.
        slot: The rank at which its arm was shown, or None in a log without ranks.
        arm: The logged arm.
        reward: That arm's reward.
        weight: How many rounds it counts for in learning, or None in a log without weights.
        draws: How many of the policy's choices are averaged, or None if it draws nothing.
        threshold: The policy learns from it only if its first choice gives the logged arm a chance
            above this.
    """

    number: Any
    offer: Offer
    slot: Any
    arm: Any
    reward: Any
    weight: Any
    draws: Any
    threshold: Any


class _Plan(NamedTuple):
    """How a pass treats the log: `_Row`'s fields of these names, for all the rows."""

    weight: np.ndarray | None
    draws: np.ndarray | None
    threshold: np.ndarray


@partial(compiled.jit, donate_argnames="state")
def _score_and_learn(
    policy: Policy, state: Any, block: _Row, key: PRNGKeyArray, size: int
) -> tuple[Any, Float[Array, "rows arms"]]:
    """The chances in the first `size` rows. It stops after a row whose scores are NaN."""

    @jax.jit  # so that it is traced once
    def choose(state: Any, row: _Row, key: PRNGKeyArray) -> tuple[Any, Array]:
        state, scores, _ = policy.choose(state, row.offer, key)
        return state, _shares_of_slot(row.offer, scores, row.slot)

    def play_row(state: Any, row: _Row) -> tuple[Any, Array]:
        def learn(state: Any) -> Any:
            return steps.learn_round(policy, state, row.offer, row.arm, row.reward, row.weight)

        def draw_again(index: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
            copy, total = carry
            copy, shares = choose(copy, row, jax.random.fold_in(row_key, index))
            return copy, total + shares

        row_key = round_keys(key, row.number).policy
        state, chances = choose(state, row, row_key)
        learns = chances[row.arm] > row.threshold
        if row.draws is not None:
            # A copy makes the further choices, so the policy goes on as after a single one.
            _, total = jax.lax.fori_loop(1, row.draws, draw_again, (state, chances))
            chances = total / row.draws
        return compiled.update_if(learns, learn, state), chances

    return record_rounds(play_row, state, block, 0, size, failed=_are_nan)


def _shares_of_slot(offer: Offer, scores: Scores, slot: Any) -> Float[Array, " arms"]:
    """Each arm's chance of this rank, if arms are shown by their scores and ties broken evenly."""
    shares = offer.shares(scores)
    if slot is None:
        return shares

    def is_lower(left: Offer) -> Array:
        """Whether the slot lies below the best of the arms that are left."""
        above = offer.mask.sum() - left.mask.sum()
        return above + (left.shares(scores) > 0).sum() < slot

    def without_best(left: Offer) -> Offer:
        return left._replace(mask=left.mask & (left.shares(scores) == 0))

    valid = ~_are_nan(shares)
    left = jax.lax.while_loop(lambda left: valid & is_lower(left), without_best, offer)
    return left.shares(scores)


def _are_nan(chances: Float[Array, " arms"]) -> Array:
    """`Offer.shares` gives NaN for all arms or for none."""
    return jnp.isnan(chances[0])


class Learner:
    """A policy as a `targets.EvaluatedPolicy`. Use it with 64-bit floats on.

    Attributes:
        sequence: The log's rows in the order in which the policy meets them.
    """

    def __init__(
        self, log: Log, sequence: np.ndarray, policy: Any, seed: int, draws: int | None
    ) -> None:
        self.log = log
        self.sequence = sequence
        self.seed = seed
        refuse_episodic(policy, "evaluate")
        self.policy = policy = as_policy("target", policy)
        check_rewards(policy, log.rewards)
        if log.weights is not None:
            check_weights(policy, log.weights)
        self.tasks, most_tasks = _tasks(log, policy)
        intercepts = 1 if log.per_arm else 0
        self.problem = Problem(
            arms=log.width,
            dim=dim_of(log) + intercepts,
            per_arm=log.per_arm,
            rounds=len(log),
            tasks=most_tasks,
        )
        policy.support_check(self.problem)(log.rewards)
        size = steps.state_bytes(self.policy, self.problem)
        memory.require(size, "this policy", "lower the features or memory=")

        self._origin = _origin(log, policy)
        first_offer = take(self._offers(np.arange(1)), 0)
        randomness = drawing.randomness_of(self.policy, self.problem, first_offer)
        self.is_random = any(randomness)
        self.draws = drawing.draws_by_row(log, draws) if randomness.in_choices else None

    def chances(self, run: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Rows, and each arm's chance in them, learning from every row."""
        plan = _Plan(self.log.weights, self.draws, np.full(len(self.log), _ALWAYS))
        return self._play(self.sequence, plan, run)

    def accepted(self, chances: np.ndarray, worth: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        # Its chances are not known before it is played, but none is above 1.
        thresholds = np.full(uniform.shape, np.inf)
        np.divide(uniform * worth.max(), worth, out=thresholds, where=worth > 0)
        # Even a policy that draws nothing takes another course if other rows are kept.
        runs = len(uniform) if self.is_random or np.ptp(worth[worth > 0]) else 1
        return np.stack([self.replay(thresholds[run], run) for run in range(runs)])

    def replay(self, thresholds: np.ndarray, run: int = 0) -> np.ndarray:
        """Whether the logged arm's chance is above each row's threshold.

        The policy starts afresh, and learns from those rows alone.
        """
        accepted = np.zeros(len(self.log), bool)
        possible = self.sequence[thresholds[self.sequence] < 1]
        # As in a live run, each row has one choice. Its weight is already in its threshold.
        weight, draws = jax.tree.map(np.ones_like, (self.log.weights, self.draws))
        for rows, chances in self._play(possible, _Plan(weight, draws, thresholds), run):
            of_logged_arm = chances[np.arange(len(rows)), self.log.chosen[rows]]
            accepted[rows] = of_logged_arm > thresholds[rows]
        return accepted

    def _play(
        self, rows: np.ndarray, plan: _Plan, run: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """One pass over these rows, from a fresh state."""
        policy = jax.device_put(self.policy)
        key = key_for(self.seed, run, Purpose.CHOOSE)
        state = steps.start(policy, self.problem, key_for(self.seed, run, Purpose.INIT))
        length = min(block_length(self.problem), _LONGEST_BLOCK)
        for places, size in padded_blocks(len(rows), length):
            padded = rows[places]
            block = self._block(padded, plan)
            state, padded_chances = _score_and_learn(policy, state, block, key, size)
            chances = np.asarray(padded_chances)[:size]
            broken = np.isnan(chances).any(1)
            if broken.any():
                error = policy.fault(state)
                raise type(error)(f"after {places[broken.argmax()]:,} rows of the log, {error}")
            yield padded[:size], chances

    def _block(self, rows: np.ndarray, plan: _Plan) -> _Row:
        log = self.log
        return _Row(
            number=rows,
            offer=self._offers(rows),
            slot=None if log.position is None else slots(log, rows),
            arm=log.chosen[rows].astype(np.int64),
            reward=log.rewards[rows],
            **take(plan, rows)._asdict(),
        )

    def _offers(self, rows: np.ndarray) -> Offer:
        log = self.log
        features: Any = np.asarray(log.features(rows), float)
        if self._origin.any():
            features = features - self._origin
        if log.per_arm:
            features = np.column_stack([features, np.ones(len(rows))])
        mask: Any = log.mask(rows)
        task: Any = None if self.tasks is None else self.tasks[rows]
        return Offer(features, mask, task)


def _origin(log: Log, policy: Any) -> np.ndarray:
    """What to take from the features, as an agent would. A schema from a table has done that."""
    rows = np.arange(0, len(log), len(log) // origins.MOST_ROUNDS + 1)
    if not policy.is_scale_free() or (log.arms is not None and log.context is None):
        return np.zeros(())
    if log.context is None:
        played = [log.features([row])[0, log.chosen[row]] for row in rows[:: len(rows) // 64 + 1]]
        return origins.origin_of(np.array(played), has_intercept=False)
    sample = log.context.iloc[rows]
    if not isinstance(log.schema, Items):
        return origins.origin_of(log.schema.encode(sample))
    origin = origins.origin_of(log.schema.context_schema.encode(sample))
    return log.schema.products(origin) - log.schema.products(0 * origin)


def _tasks(log: Log, policy: Any) -> tuple[np.ndarray | None, int | None]:
    """Each row's task as a number, and the most that there can be; None if they go unused."""
    if not policy.traits.uses_tasks:
        return None, None
    if log.task is None:
        raise InputError(
            "this policy needs each row's task; name its column when reading the log, with task="
        )
    numbers, labels = numbered(log.task, len(log), "rows")
    capacity = policy.traits.tasks or len(labels)
    if capacity < len(labels):
        raise InputError(f"the log has {len(labels)} tasks, and the policy has room for {capacity}")
    return numbers, capacity
