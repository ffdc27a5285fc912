"""A policy's state outside `simulate`, and the compiled steps that move it on.

A choice goes `Player.choose` → `Player._round` → `CompiledSteps._round` → the policy's `choose`.
"""

import weakref
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import starmap
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayesbandit.core import checks, compiled, growth, memory, steps
from bayesbandit.core.blocks import block_length, padded_blocks, take
from bayesbandit.core.checks import InputError, SamplerError
from bayesbandit.core.frozen import Frozen
from bayesbandit.core.keys import Purpose, key_for, round_keys
from bayesbandit.core.observations import Correction, Observation
from bayesbandit.core.policy import BasePolicy, require
from bayesbandit.core.protocols import Offer, Problem
from bayesbandit.linear.traffic.timeline import Briefing
from bayesbandit.live.engine import capacity, messages, sharing, widening
from bayesbandit.live.engine.fast_path import FastPath, Pacing, Plan, backlog_length
from bayesbandit.live.engine.packing import Buffers, Packing
from bayesbandit.live.engine.recent_play import Event, RecentPlay
from bayesbandit.live.engine.state_buffers import StateBuffers
from bayesbandit.live.rounds.decisions import Clock

_BYTES_PER_WEIGHT = 32  # of a snapshot's draw, with the copies that are made on the way
_CALLED: weakref.WeakSet[Any] = weakref.WeakSet()


class Player:
    """Holds the state, and moves it into a larger one when it runs out of capacity.

    A reward waits to be learnt together with the next choice, which makes a round one call. On the
    fast path many rounds wait. Use it with 64-bit floats on, and with checked input: each step
    gives its buffers away.

    Attributes:
        rounds: The number of rewards learnt, or waiting to be.
        task_rounds: The same number for each task.
        corrections: The number of corrections since it was made.
        recent: What `trace` and `diagnose` replay. It stays empty for a policy without a sampler.
        check_support: Refuses rewards that the policy could not learn from.
    """

    _held: StateBuffers

    def __init__(self, policy: BasePolicy, seed: int, problem: Problem, rounds: int = 0) -> None:
        self.policy = jax.device_put(policy)
        self.seed = seed
        self.rounds = rounds
        self.task_rounds: Counter[int] = Counter()
        self.corrections = 0
        self.traits = policy.traits
        self.recent = RecentPlay()
        self._pacing = Pacing()
        self._shows_draws = policy.can("last_draw")
        self._settings, self._structure = jax.tree.flatten(self.policy)
        self.hold(self.fresh_state(problem), problem)
        self.check_support = policy.support_check(problem)

    @property
    def problem(self) -> Problem:
        """The capacity of the state."""
        return self._held.problem

    def choose(self, offer: Offer, turn: int) -> tuple[int, np.ndarray]:
        """The arm, and the scores behind it."""
        self._grow_for(offer)
        self._copy_if_due()
        held = self._held
        fast_path = held.fast_path
        if fast_path is not None and fast_path.can_choose(turn):
            fast_path, arm, scores = fast_path.choose(offer, turn)
            held.ahead = held.buffers, fast_path
            self.recent.add(Event(offer, arm, turn))
            return arm, scores

        vectors = self._messages()
        messages.write(vectors[1], messages.CHOICE, self.problem, offer, turn)
        answer = np.asarray(self._round(vectors))
        arm, scores = int(answer[0]), answer[1:]
        self.recent.add(Event(offer, arm, turn))
        if arm < 0:
            raise self._fault()
        self._fast_path_if_due(turn + 1, last=fast_path)
        return arm, scores

    def update(self, offer: Offer, arm: int, reward: float, weight: float = 1.0) -> None:
        if weight != 1:
            self._update_weighted(offer, arm, reward, float(weight))
            return
        self._grow_for(offer, more_rounds=1)
        held = self._held
        fast_path = held.fast_path
        if fast_path is not None and fast_path.has_room:
            fast_path = fast_path.update(offer, arm, reward)
            held.ahead, self.rounds = (held.buffers, fast_path), self.rounds + 1
        else:
            self._catch_up()
            vectors = self._messages()
            messages.write(vectors[0], messages.UPDATE, self.problem, offer, arm, reward)
            held.left, self.rounds = (held.buffers, vectors), self.rounds + 1
        self._count_task(offer, 1)
        self.recent.add(Event(offer, arm, turn=None, reward=reward))

    def clock(self, task: Any) -> Clock:
        """How many rounds it has learnt, in all and of this task."""
        return Clock(self.rounds, self.rounds if task is None else self.task_rounds[int(task)])

    def correct(
        self,
        offer: Offer,
        arm: int,
        old: tuple[float, float],
        new: tuple[float, float],
        learnt_at: Clock,
    ) -> None:
        """Put a new reward and weight in place of the old, which took its clock to `learnt_at`.

        The new weight is the old one, or 0.
        """
        require(self.policy, "corrected")
        self._catch_up()
        now, fitted = self.clock(offer.task), self._fitted(offer)
        rounds: Any = [Observation(fitted, int(arm), *map(float, each)) for each in (old, new)]  # type: ignore[arg-type]
        ages: Any = now.rounds - learnt_at.rounds, now.task_rounds - learnt_at.task_rounds
        updates, before = int(self.updates_for(np.array(old[1]))), self._held.buffers
        try:
            self._amend(self._held.steps.correct, Correction(*rounds, *ages), updates)
        finally:  # after Ctrl-C too, the count must say whether it was made
            self.corrections += self._held.buffers is not before

    def choose_many(self, offers: Offer, first_turn: int) -> np.ndarray:
        """An arm for each offer, as one `choose` after another would give."""
        self._catch_up()
        offers = self._fitted(offers)
        self._copy_if_due()
        chosen = []
        for rows, size in padded_blocks(len(offers.mask), block_length(self.problem)):
            turn = first_turn + int(rows[0])
            step = self._held.steps.choices
            arms = self._advance(step, take(offers, rows), turn, size)
            chosen.append(np.asarray(arms)[:size])
            self.recent.add(Event(take(offers, slice(rows[0], rows[0] + size)), chosen[-1], turn))
            if chosen[-1].min() < 0:
                raise self._fault()
        return np.concatenate(chosen)

    def shares(self, offers: Offer, salt: int, draws: int) -> np.ndarray:
        """(offers, arms): how often each arm is chosen in `draws` choices. The state stays."""
        self._catch_up()
        count, arms = offers.mask.shape
        offers = self._fitted(offers)
        held = self._held
        length = 1 if count == 1 else block_length(self.problem)
        tasks = np.zeros(count) if offers.task is None else offers.task
        shares = np.empty(offers.mask.shape)
        for task in np.unique(tasks):
            of_task = np.flatnonzero(tasks == task)
            for rows, size in padded_blocks(len(of_task), length):
                block = take(offers, of_task[rows])
                block = block._replace(task=None if offers.task is None else task)
                block_salt = (salt + int(rows[0])) % 2**32
                found = held.steps.shares(self._settings, held.buffers, block, block_salt, draws)
                shares[of_task[rows[:size]]] = np.asarray(found)[:size]
        if np.isnan(shares).any():
            raise self._fault()
        return shares[:, :arms]

    def many_scores(self, offer: Offer, salt: int, draws: int) -> np.ndarray:
        """(draws, arms): the scores of successive choices. The state stays."""
        _, own_key = jax.random.split(self._key(Purpose.CHOOSE))
        key = jax.random.fold_in(own_key, salt % 2**32)
        offer = capacity.padded(offer, self.problem.arms)
        many_scores = self._held.steps.on_states.many_scores
        return np.asarray(many_scores(self.policy, self.state, offer, key, draws))

    def frozen(self, draws: int, salt: int) -> Frozen:
        """How it would choose now, for workers. The state stays."""
        problem = self.policy.mapped_problem(self.problem) or self.problem
        require(self.policy, "frozen")
        numbers = draws * problem.blocks * problem.dim * (problem.tasks or 1)
        memory.require(_BYTES_PER_WEIGHT * numbers, "this snapshot", "lower draws=")
        key = jax.random.fold_in(self._key(Purpose.POSTERIOR), salt % 2**32)
        return self.policy.frozen(self.state, self.problem, draws, key)

    def absorb(
        self, offers: Offer, arms: np.ndarray, rewards: np.ndarray, weights: Any = None
    ) -> None:
        """Learn from many past rounds, or if it is interrupted from none."""
        updates = np.ones(len(arms), int) if weights is None else self.updates_for(weights)
        count = int(updates.sum())
        rounds = self._fitted(offers, more_rounds=count), arms, rewards
        state = jax.device_put(self.state, may_alias=False)
        absorb = self._held.steps.on_states.absorb
        for rows, size in padded_blocks(len(arms), block_length(self.problem)):
            state = absorb(self.policy, state, *take(rounds, rows), size, take(weights, rows))
        self.hold(state, self.problem)
        self.rounds += count
        if offers.task is not None:
            self.task_rounds.update(np.repeat(offers.task, updates).tolist())

    @property
    @compiled.entry_point
    def state(self) -> Any:
        """The state with every reward learnt. It is good until the next step."""
        self._catch_up()
        _, state = self._held.steps.unpack(self._held.buffers)
        return state

    def hold(self, state: Any, problem: Problem) -> None:
        """Go on from this state, which has this capacity."""
        self.recent.clear()
        self._hold(state, problem)

    def _hold(self, state: Any, problem: Problem) -> None:
        held = self._key(Purpose.CHOOSE), state
        sizes = replace(problem, rounds=None)
        kind = self._structure, Packing.of(held), sizes, self.policy.can("fast_path_rule")
        own_steps = sharing.shared(CompiledSteps, *kind)
        self._held = StateBuffers(own_steps, problem, own_steps.pack(held))

    def hold_with_new_chain(self, state: Any) -> None:
        """Go on from a state that was learnt under another sampler."""
        with_new_chain = self._held.steps.on_states.with_new_chain
        self.hold(with_new_chain(self.policy, state, self._key(Purpose.INIT)), self.problem)

    def grow(self, *, arms: int, more_rounds: int = 0, tasks: int | None = None) -> None:
        """Make room for so many arms and tasks, and so many more rounds."""
        old = self.problem
        new = capacity.enlarged(old, arms, self.rounds + more_rounds, tasks)
        if new is old:
            return
        only_rounds = replace(old, rounds=new.rounds) == new
        is_same = self.shapes_for(new) == self.shapes_for(old)
        if only_rounds and is_same:  # the state keeps no row for each round
            self._held.problem = new
            return
        state = self.state if is_same else growth.moved(self.state, self.fresh_state(new))
        if new.blocks > old.blocks:
            state = self._with_new_arms(state, old.blocks, new)
        if not only_rounds:  # more capacity for rounds changes no choice
            self.recent.clear()
        self._hold(state, new)

    def widen(self, is_old: np.ndarray) -> None:
        """Take more features. Those that are not marked as old were zero in all past rounds."""
        old, new = self.problem, replace(self.problem, dim=len(is_old))
        try:
            fresh = self.fresh_state(old), self.fresh_state(new)
            state = widening.widened(self.state, *fresh, self.policy.widenings(new, is_old))
        except InputError as error:
            raise InputError(
                f"a new key, category or gap needs more features, and {self.policy!r} cannot take "
                f"them: {error}. Give the agent a schema="
            ) from None
        with_new_features = _state_steps(self._structure, new).with_new_features
        self.check_support = self.policy.support_check(new)
        self.hold(with_new_features(self.policy, state, self._key(Purpose.INIT)), new)

    def keep_arms(self, kept: np.ndarray) -> None:
        """Forget all named arms but these, which get the numbers 0, 1, 2, … and less capacity."""
        exact = replace(self.problem, arms=len(kept))
        state = growth.with_only_arms(self.state, kept, self.fresh_state(exact))
        problem = capacity.enlarged(replace(exact, arms=1), len(kept), self.rounds, exact.tasks)
        state = growth.moved(state, self.fresh_state(problem))
        state = self._with_new_arms(state, len(kept), problem)
        self.hold(state, problem)

    def brief(self, briefing: Briefing) -> None:
        """Let the policy go on from what the agent knows of the present, in its own sizes."""
        self._catch_up()
        self._amend(self._held.steps.brief, briefing)

    def refit(self) -> None:
        """Let the policy bring its fit and its chain up to date, as it does when arms change."""
        self.hold(self._with_new_arms(self.state, self.problem.blocks, self.problem), self.problem)

    def fresh_state(self, problem: Problem) -> Any:
        """The state before any round, with this capacity."""
        start = _state_steps(self._structure, problem).start
        size = steps.working_bytes(start.eval_shape(self.policy, problem, self._key(Purpose.INIT)))
        memory.require(size, "this agent", "lower the features, arms or memory=")
        return start(self.policy, problem, self._key(Purpose.INIT))

    def shapes_for(self, problem: Problem) -> Any:
        """The shapes in that state."""
        start = _state_steps(self._structure, problem).start
        return growth.shapes(start.eval_shape(self.policy, problem, self._key(Purpose.INIT)))

    def before_recent(self) -> Any:
        """A copy of the state before the `recent` events, at the present capacity."""
        return growth.moved(self.recent.start(), self.fresh_state(self.problem))

    def _copy_if_due(self) -> None:
        if self._shows_draws and self.recent.needs_copy:
            self._catch_up()
            self.recent.begin(self._held.buffers, self._held.steps.unpack)

    def _messages(self) -> np.ndarray:
        """Any reward that is waiting, and no choice. A step may still be reading earlier ones."""
        vectors = self._held.waiting
        if vectors is None:
            return np.zeros((2, messages.length(self.problem)))
        vectors[1] = 0  # an interrupted choice may have been written here
        return vectors

    def _round(self, vectors: np.ndarray) -> Array:
        steps, fast_path = self._held.steps, self._held.fast_path
        if fast_path is None or not fast_path.queued:
            return self._advance(steps.round, steps.no_backlog, vectors)
        messages.end_at(fast_path.queued, fast_path.plan.backlog)
        return self._advance(steps.round, jax.device_put(fast_path.plan.backlog), vectors)

    def _fast_path_if_due(self, turn: int, last: FastPath | None) -> None:
        held = self._held
        if not held.steps.backlog_length or not self._pacing.is_due(last):
            return
        rule, ties = jax.device_get(held.steps.fast_path_rule(self._settings, held.buffers, turn))
        if self._pacing.is_worthwhile(rule):
            rule = jax.tree.map(checks.scalar, rule)
            backlog = checks.aligned_empty(held.steps.no_backlog.shape)
            plan = Plan(rule, ties, turn, held.problem, backlog, self._shows_draws)
            held.ahead = held.buffers, FastPath.of(plan)

    def _advance(self, step: Any, *arguments: Any) -> Any:
        """Give the buffers to a step, go on with those that it returns, and return its answer.

        Ctrl-C could fall between a call's return and the storing of its result, when the old
        buffers are gone. So both are done from within one built-in function, where it cannot.
        """
        buffers = self._held.buffers
        is_first = step not in _CALLED
        if is_first:  # JAX makes a first call through Python, so that one gets a copy
            buffers = jax.device_put(buffers, may_alias=False)
        self._held.latest.extend(starmap(step, [(self._settings, buffers, *arguments)]))
        if is_first:
            _CALLED.add(step)
        _, answer = self._held.latest[0]
        return answer

    def _update_weighted(self, offer: Offer, arm: int, reward: float, weight: float) -> None:
        self._catch_up()
        rounds = int(self.updates_for(np.array(weight)))
        offer = self._fitted(offer, more_rounds=rounds)
        before = self._held.buffers
        try:
            self._amend(self._held.steps.weighted, offer, arm, reward, weight)
        finally:  # after Ctrl-C too, the count must say whether the reward was learnt
            self.rounds += rounds if self._held.buffers is not before else 0
        self._count_task(offer, rounds)

    def _amend(self, step: Any, *arguments: Any) -> None:
        """A step that is no plain round, and so cannot be replayed."""
        try:
            self._advance(step, *arguments)
        finally:
            self.recent.clear()

    def updates_for(self, weights: np.ndarray) -> np.ndarray:
        """How often a round with each of these weights calls the policy's `update`."""
        return (weights > 0 if self.traits.takes_weights else weights.round()).astype(int)

    def _count_task(self, offer: Offer, rounds: int) -> None:
        if offer.task is not None:
            self.task_rounds[int(offer.task)] += rounds

    def _catch_up(self) -> None:
        fast_path = self._held.fast_path
        if self._held.waiting is not None or (fast_path is not None and fast_path.queued):
            self._round(self._messages())

    def _grow_for(self, offer: Offer, more_rounds: int = 0) -> None:
        arms, problem = offer.mask.shape[-1], self._held.problem
        fits = arms <= problem.arms and self.rounds + more_rounds <= (problem.rounds or 0)
        if not fits or offer.task is not None:
            self.grow(
                arms=arms, more_rounds=more_rounds, tasks=capacity.tasks_for(self.traits, offer)
            )

    def _fitted(self, offers: Offer, more_rounds: int = 0) -> Offer:
        """The offers padded to the state's size, once that has room for them."""
        self._grow_for(offers, more_rounds)
        return capacity.padded(offers, self.problem.arms)

    def _with_new_arms(self, state: Any, known: int, problem: Problem) -> Any:
        with_new_arms = _state_steps(self._structure, problem).with_new_arms
        return with_new_arms(self.policy, state, known, self._key(Purpose.INIT))

    def _key(self, purpose: Purpose) -> PRNGKeyArray:
        return key_for(self.seed, 0, purpose)

    def _fault(self) -> Exception:
        error = self.policy.fault(self.state)
        if isinstance(error, SamplerError) and self.policy.can("with_sampler"):
            return SamplerError(f"{error}; agent.use_sampler(...) keeps all that was learnt")
        return error


class CompiledSteps:
    """The steps for one kind of policy and one size of state.

    Each takes the policy's settings, which are the leaves of its pytree, and the buffers that hold
    the key for choices and the state.
    """

    def __init__(
        self, structure: Any, packing: Packing, problem: Problem, has_fast_path: bool
    ) -> None:
        self._structure = structure
        self._packing = packing
        self._problem = problem
        self.backlog_length = backlog_length(problem) if has_fast_path else 0
        no_backlog = np.zeros((max(self.backlog_length, 1), messages.length(problem)))
        self.no_backlog = jax.device_put(no_backlog)
        self.on_states = _state_steps(structure, problem)
        self.fast_path_rule = compiled.jit(self._fast_path_rule)
        self.pack = compiled.jit(packing.pack)
        self.unpack = compiled.jit(packing.unpack)
        self.round = compiled.jit(self._round, donate_argnames="buffers")
        self.choices = compiled.jit(self._choices, donate_argnames="buffers")
        self.weighted = compiled.jit(self._weighted, donate_argnames="buffers")
        self.correct = compiled.jit(self._correct, donate_argnames="buffers")
        self.brief = compiled.jit(self._brief, donate_argnames="buffers")
        self.shares = compiled.jit(self._shares)

    def _round(
        self, settings: Any, buffers: Buffers, backlog: Array, vectors: Array
    ) -> tuple[Buffers, Array]:
        """Follow a backlog's messages, and then two more. The answer is the last arm and scores."""
        policy, key, state = self._open(settings, buffers)
        queued = messages.count(backlog)

        def follow(index: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
            state, answer = carry
            vector = jnp.where(index < queued, backlog[index], vectors[index - queued])
            message = messages.read(vector, self._problem)

            def learn(state: Any) -> Any:
                state, _ = policy.update(state, message.offer, message.number, message.reward)
                return state

            def choose(carry: tuple[Any, Array]) -> tuple[Any, Array]:
                state, _ = carry
                state, arm, scores = _choose(policy, state, message.offer, key, message.number)
                return state, jnp.append(arm, scores).astype(float)

            state = compiled.update_if(message.kind == messages.UPDATE, learn, state)
            return compiled.update_if(message.kind == messages.CHOICE, choose, (state, answer))

        no_answer = jnp.zeros(1 + self._problem.arms)
        state, answer = jax.lax.fori_loop(0, queued + len(vectors), follow, (state, no_answer))
        return self._packing.pack((key, state)), answer

    def _fast_path_rule(self, settings: Any, buffers: Buffers, turn: int) -> tuple[Any, Array]:
        """The policy's rule from this turn on, and each choice's number for breaking ties."""
        policy, key, state = self._open(settings, buffers)
        keys = jax.vmap(partial(round_keys, key))(turn + jnp.arange(self.backlog_length))
        return policy.fast_path_rule(state, self._problem, keys.policy), keys.tie

    def _weighted(self, settings: Any, buffers: Buffers, *round_: Any) -> tuple[Buffers, None]:
        """Learn from an offer, its arm, its reward and a weight."""
        policy, key, state = self._open(settings, buffers)
        return self._packing.pack((key, steps.learn_round(policy, state, *round_))), None

    def _correct(
        self, settings: Any, buffers: Buffers, correction: Correction, updates: Array
    ) -> tuple[Buffers, None]:
        policy, key, state = self._open(settings, buffers)
        state = steps.correct_round(policy, state, correction, updates)
        return self._packing.pack((key, state)), None

    def _brief(self, settings: Any, buffers: Buffers, briefing: Briefing) -> tuple[Buffers, None]:
        policy, key, state = self._open(settings, buffers)
        return self._packing.pack((key, policy.briefed(state, briefing))), None

    def _choices(
        self, settings: Any, buffers: Buffers, offers: Offer, first_turn: int, count: int
    ) -> tuple[Buffers, Int[Array, " offers"]]:
        """An arm for each of the first `count` offers."""
        policy, key, state = self._open(settings, buffers)

        def choose(index: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
            state, arms = carry
            state, arm, _ = _choose(policy, state, take(offers, index), key, first_turn + index)
            return state, arms.at[index].set(arm)

        state, arms = jax.lax.fori_loop(0, count, choose, (state, jnp.zeros(len(offers.mask), int)))
        return self._packing.pack((key, state)), arms

    def _shares(
        self, settings: Any, buffers: Buffers, offers: Offer, salt: int, draws: int
    ) -> Float[Array, "offers arms"]:
        """Each arm's share of so many choices by a copy of the state. The offers share a task."""
        policy, key, state = self._open(settings, buffers)
        _, own_key = jax.random.split(key)
        key = jax.random.fold_in(own_key, salt)

        def draw(index: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
            state, totals = carry
            state, shares = _one_draw(policy, state, offers, jax.random.fold_in(key, index))
            return state, totals + shares

        _, totals = jax.lax.fori_loop(0, draws, draw, (state, jnp.zeros(offers.mask.shape)))
        return totals / draws

    def _open(self, settings: Any, buffers: Buffers) -> tuple[BasePolicy, PRNGKeyArray, Any]:
        key, state = self._packing.unpack(buffers)
        return jax.tree.unflatten(self._structure, settings), key, state


def _state_steps(structure: Any, problem: Problem) -> sharing.StateSteps:
    found: sharing.StateSteps
    found = sharing.shared(sharing.StateSteps, structure, replace(problem, rounds=None))
    return found


def _choose(
    policy: BasePolicy, state: Any, offer: Offer, key: PRNGKeyArray, turn: Any
) -> tuple[Any, Array, Array]:
    keys = round_keys(key, turn)
    state, scores, _ = policy.choose(state, offer, keys.policy)
    return state, offer.best_arm(scores, keys.tie), scores


def _one_draw(
    policy: BasePolicy, state: Any, offers: Offer, key: PRNGKeyArray
) -> tuple[Any, Array]:
    """The next state, and each offer's shares under one and the same random draw."""

    def choose(features: Array, mask: Array) -> tuple[Any, Array]:
        offer = Offer(features, mask, offers.task)
        new_state, scores, _ = policy.choose(state, offer, key)
        return new_state, offer.shares(scores)

    try:
        # What does not depend on the offer, such as a draw of θ, is worked out once for them all.
        return jax.vmap(choose, out_axes=(None, 0))(offers.features, offers.mask)
    except ValueError:  # this policy's state depends on what it is offered
        _, shares = jax.vmap(choose)(offers.features, offers.mask)
        return state, shares
