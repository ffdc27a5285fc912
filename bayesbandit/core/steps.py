"""The compiled steps that `simulate`, `Agent` and `evaluate` share."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayesbandit.core import compiled, memory
from bayesbandit.core.blocks import take
from bayesbandit.core.component import as_given
from bayesbandit.core.keys import Purpose, key_for
from bayesbandit.core.lengths import Length, is_of_library
from bayesbandit.core.observations import Correction
from bayesbandit.core.policy import BasePolicy
from bayesbandit.core.protocols import Arm, Environment, Offer, Policy, Problem, Scalar

_WORKING_COPIES = 4  # a rebuild holds a few matrices beside the state


@compiled.jit_unoptimised
def start(policy: Policy, problem: Problem, key: PRNGKeyArray) -> Any:
    """The policy's state before any round."""
    return strongly_typed(policy.init(problem, key))


def draw_truth(env: Any, key: PRNGKeyArray, rounds: int) -> Any:
    """The hidden truth of one run of a world."""
    if hasattr(env, "require_length"):
        env.require_length(rounds)
    is_traced = is_of_library(getattr(type(as_given(env)), "init", None))
    draw, length = (_truth, Length.of(rounds)) if is_traced else (_truth_for_one_length, rounds)
    compiled.within_memory(draw.trace(env, key, length), "this world", "lower rounds or its sizes")
    return draw(env, key, length)


def _init_world(env: Environment, key: PRNGKeyArray, rounds: Any) -> Any:
    return env.init(key, rounds)


_truth = compiled.jit_unoptimised(_init_world)
_truth_for_one_length = compiled.jit(_init_world, static_argnames="rounds")


def strongly_typed(state: Any) -> Any:
    """A weakly typed leaf would change its type in the first update, and compile that twice."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), state)


def _absorb(
    policy: Policy,
    state: Any,
    offers: Offer,
    arms: Array,
    rewards: Array,
    count: int,
    weights: Array | None = None,
) -> Any:
    """Update on the first `count` of these rounds, without choosing."""

    def learn(index: Int[Array, ""], state: Any) -> Any:
        return learn_round(policy, state, *take((offers, arms, rewards, weights), index))

    return jax.lax.fori_loop(0, count, learn, state)


absorb = compiled.jit(_absorb, donate_argnames="state")
absorb_few = compiled.jit_unoptimised(_absorb, donate_argnames="state")
"""The same in half the time to compile, for rounds that are too few to repay optimising."""


def learn_round(
    policy: Any, state: Any, offer: Offer, arm: Arm, reward: Scalar, weight: Scalar | None
) -> Any:
    """The state after a round that counts as `weight` rounds, or without one as one."""

    def once(state: Any) -> Any:
        state, _ = policy.update(state, offer, arm, reward)
        return state

    def weighted(state: Any) -> Any:
        return policy.update(state, offer, arm, reward, weight=weight)[0]

    if weight is None:
        return once(state)
    if policy.traits.takes_weights:
        return compiled.update_if(weight > 0, weighted, state)
    return jax.lax.fori_loop(0, weight.round().astype(int), lambda _, state: once(state), state)


@compiled.jit
def with_new_chain(policy: Any, state: Any, key: PRNGKeyArray) -> Any:
    """A state that was learnt under any sampler, with a fresh chain of this policy's."""
    return strongly_typed(policy.with_new_chain(state, key))


@compiled.jit_unoptimised
def with_features(policy: Any, state: Any, features: Array) -> Any:
    """An episodic policy's first state, once it knows the features of the states."""
    return policy.with_past(state, state.past.with_features(features))


def with_new_arms(policy: BasePolicy, state: Any, known: int, key: PRNGKeyArray) -> Any:
    """A state whose arms have just changed, with those from number `known` on set up."""
    return strongly_typed(policy.with_new_arms(state, known, key))


def with_new_features(policy: BasePolicy, state: Any, key: PRNGKeyArray) -> Any:
    """A state that has just gained features, fitted again."""
    return strongly_typed(policy.with_new_features(state, key))


def correct_round(
    policy: BasePolicy, state: Any, correction: Correction, updates: Int[Array, ""]
) -> Any:
    """The state after a correction to a round that took so many calls of `update`."""
    if policy.traits.takes_weights:
        return policy.corrected(state, correction)
    once = correction.map(lambda round_: round_._replace(weight=jnp.sign(round_.weight)))

    def correct(earlier: Int[Array, ""], state: Any) -> Any:
        older = once._replace(age=once.age + earlier, task_age=once.task_age + earlier)
        return policy.corrected(state, older)

    return jax.lax.fori_loop(0, updates, correct, state)


def many_scores(
    policy: Policy, state: Any, offer: Offer, key: PRNGKeyArray, draws: int
) -> Float[Array, "draws arms"]:
    """The scores of successive choices by a copy of the state."""

    def choose(state: Any, key: PRNGKeyArray) -> tuple[Any, Array]:
        state, scores, _ = policy.choose(state, offer, key)
        return state, scores

    _, scores = jax.lax.scan(choose, state, jax.random.split(key, draws))
    return scores


def state_bytes(policy: Policy, problem: Problem) -> int:
    """About how much memory one running copy of the policy takes."""
    return working_bytes(start.eval_shape(policy, problem, key_for(0, 0, Purpose.INIT)))


def working_bytes(state: Any) -> int:
    """The memory that play needs, judged from a state or its shapes."""
    return _WORKING_COPIES * memory.size_of(jax.tree.leaves(state))
