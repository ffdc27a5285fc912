"""A linear policy on other features than it is offered."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from bayesbandit.core import checks, compiled
from bayesbandit.core.blocks import in_blocks, take
from bayesbandit.core.buffer import Buffer, FirstRows
from bayesbandit.core.checks import InputError
from bayesbandit.core.draws import Draws, DrawSettings
from bayesbandit.core.frozen import Frozen
from bayesbandit.core.growth import shapes
from bayesbandit.core.observations import Correction, Observation, Weight
from bayesbandit.core.policy import SupportCheck, Traits, learn
from bayesbandit.core.predictor import Predictor
from bayesbandit.core.protocols import Arm, Info, Offer, Policy, Problem, Scalar, Scores
from bayesbandit.linear import kernel_features
from bayesbandit.linear.kernel_features import KernelFeatures, Sample
from bayesbandit.linear.ridge import Ridge
from bayesbandit.model.laplace import Laplace
from bayesbandit.policies.wrapper import Enclosing

REFITS = (16, 64, 256, 1024)  # the rounds after which kernel features are learnt


class FirstRounds(FirstRows):
    """The observations up to the last refit."""

    __slots__ = ()

    def sample(self) -> Sample:
        """The contexts, or all the arms that were on offer."""
        offers = self.rows.offer
        is_real = offers.mask.any(1) if offers.per_arm else offers.mask.ravel()
        return Sample(offers.features.reshape(is_real.size, -1), is_real)

    def played(self) -> Buffer:
        return Buffer(jax.vmap(lambda observation: observation.row)(self.rows), self.added)

    def saved(self) -> "FirstRounds":
        """After the last refit no row is needed any more."""
        saved = super().saved()
        return (
            saved._replace(rows=take(saved.rows, slice(0))) if self.added >= REFITS[-1] else saved
        )


class State(NamedTuple):
    """The policy's state and, unless the features are the user's, what learns them.

    Attributes:
        inner: The policy's state.
        problem: The sizes to start it with again.
        features: The kernel features.
        first: The rounds that those are learnt from.
        key: For the policy's fresh starts.
    """

    inner: Any
    problem: Problem | None
    features: KernelFeatures | None
    first: FirstRounds | None
    key: PRNGKeyArray


class Nonlinear(Enclosing):
    """Any linear policy, on kernel features that are learnt from the rounds so far.

    With x a context or an arm's features, standardised, and L the centres of k-means:

        φ(x) = K^(−1/2)·exp(−‖x − L‖/h),   joined with x and a constant

    They are learnt after 16, 64, 256 and 1,024 rounds, and then stay. Each time the policy starts
    afresh and learns the past again.

    Source: Williams and Seeger, "Using the Nyström Method to Speed Up Kernel Machines".

    Args:
        policy: Any bandit policy.
        size: The number of centres.
        features: Your own function from one vector to another, which JAX can trace. It takes the
            place of the kernel features.

    Examples:
        >>> import bayesbandit as bb
        >>> policy = bb.Nonlinear(bb.LinUCB(), size=16)
        >>> regret = bb.simulate(bb.envs.Wheel(delta=0.5), policy, rounds=300).data["regret"]
        >>> bool(regret[..., 200:].mean() < 10)  # uniform play loses about 30
        True
    """

    size: int = eqx.field(static=True)
    features: Callable[[Array], Array] | None = eqx.field(static=True)

    def __init__(
        self, policy: Policy, *, size: int = 256, features: Callable[[Array], Array] | None = None
    ) -> None:
        super().__init__(policy)
        self.size = checks.integer("size", size)
        if features is not None and not callable(features):
            raise InputError(f"features must be a function of one vector; got {features!r:.60}")
        self.features = features

    @property
    def traits(self) -> Traits:
        return super().traits._replace(plays_ball=False)

    def is_scale_free(self) -> bool:
        return self.features is None

    def init(self, problem: Problem, key: PRNGKeyArray) -> State:
        seen = self._sizes_inside(problem)
        inner = self.policy.init(seen, key)
        if self.features is not None:
            return State(inner, None, None, None, key)
        # An agent compiles again when a state's sizes change, so hold none that make no difference.
        early = replace(seen, rounds=min(seen.rounds or REFITS[-1], REFITS[-1]))
        if early != seen and shapes(jax.eval_shape(self.policy.init, early, key)) == shapes(inner):
            seen = early
        features = KernelFeatures.empty(self.size, problem.dim)
        capacity = min(problem.rounds or REFITS[-1], REFITS[-1])
        return State(
            inner, seen, features, FirstRounds.empty(Observation.blank(problem), capacity), key
        )

    def choose(self, state: State, offer: Offer, key: PRNGKeyArray) -> tuple[State, Scores, Info]:
        inner, scores, info = self.policy.choose(state.inner, self._mapped(state, offer), key)
        return state._replace(inner=inner), scores, info

    def update(
        self, state: State, offer: Offer, arm: Arm, reward: Scalar, weight: Weight = 1
    ) -> tuple[State, Info]:
        latest = Observation(offer, arm, reward, weight)
        if state.first is None or state.problem is None:
            inner, info = learn(self.policy, state.inner, self._observed(state, latest))
            return state._replace(inner=inner), info

        latest = latest if state.problem.tasks else latest.without_task()
        first = state.first.add(latest)
        is_due = jnp.isin(first.added, jnp.array(REFITS))
        state = compiled.update_if(is_due, self._afresh, state._replace(first=first))

        @jax.jit  # so that it is traced once, for its shapes and for the loop alike
        def learn_one(inner: Any, observation: Observation) -> tuple[Any, Info]:
            return learn(self.policy, inner, self._observed(state, observation))

        def observation_in(row: Int[Array, ""]) -> Observation:
            return jax.tree.map(partial(jnp.where, row == first.added - 1), latest, first.row(row))

        # One loop learns the past again, if it must, and this round. Two would compile twice.
        def learn_row(row: Int[Array, ""], carry: tuple[Any, Info]) -> tuple[Any, Info]:
            observation = observation_in(row)
            due = jnp.where(row == first.added - 1, 0, jnp.inf)
            carry = _rebuilding_at(due, is_due, carry[0]), carry[1]

            def step(carry: tuple[Any, Info]) -> tuple[Any, Info]:
                return learn_one(carry[0], observation)  # type: ignore[no-any-return]

            if self.policy.traits.takes_weights:
                return step(carry)
            return compiled.update_if(observation.weight > 0, step, carry)  # not a forgotten arm

        _, reports = learn_one.eval_shape(state.inner, observation_in(first.added - 1))
        start = state.inner, jax.tree.map(jnp.zeros_like, reports)
        first_row = jnp.where(is_due, 0, first.added - 1)
        inner, info = jax.lax.fori_loop(first_row, first.added, learn_row, start)
        return state._replace(inner=inner), info

    def corrected(self, state: State, correction: Correction) -> State:
        inner = self.policy.corrected(state.inner, correction.map(partial(self._observed, state)))
        _, _, reward, weight = correction.new
        first = state.first and state.first.revised(correction.age, reward=reward, weight=weight)
        return state._replace(inner=inner, first=first)

    def mapped_problem(self, problem: Problem) -> Problem:
        seen = self._sizes_inside(problem)
        return self.policy.mapped_problem(seen) or seen

    def widenings(self, problem: Problem, is_old: np.ndarray) -> list[np.ndarray]:
        """The features lie after the kernel's values, and before one or two constants."""
        if self.features is not None:
            raise InputError("the function of Nonlinear(features=...) takes a fixed number of them")
        parts = np.pad(is_old, (self.size, 1), constant_values=True)
        inside = self.policy.widenings(self._sizes_inside(problem), np.append(parts, True))
        return [is_old, parts, *inside]

    def support_check(self, problem: Problem) -> SupportCheck:
        return super().support_check(self._sizes_inside(problem))

    def posterior(self, state: State, request: DrawSettings, key: PRNGKeyArray) -> Draws:
        if (past := request.past) is not None and len(past.played):
            mapped = in_blocks(partial(_mapped_rows, self, state), past.played)
            request = request._replace(past=past._replace(played=mapped))
        return super().posterior(state, request, key)

    def predictor(self, state: State, problem: Problem, draws: int, key: PRNGKeyArray) -> Predictor:
        inner = super().predictor(state, self._sizes_inside(problem), draws, key)
        mapped = jax.vmap(partial(self._mapped, state))
        return lambda offers: inner(jax.device_get(mapped(offers)))

    def frozen(self, state: State, problem: Problem, draws: int, key: PRNGKeyArray) -> Frozen:
        if state.features is None:
            raise InputError(
                "a snapshot cannot serve Nonlinear(features=...): a worker runs without JAX, and "
                "so without your function. Apply it yourself before choose"
            )
        inner = super().frozen(state, self._sizes_inside(problem), draws, key)
        return state.features.frozen(inner)

    def _afresh(self, state: State) -> State:
        """Learn new features, and start the policy again."""
        first = state.first
        assert first is not None
        assert state.problem is not None
        features = kernel_features.fit(
            self.size, first.sample(), first.played(), state.problem.blocks
        )
        return state._replace(features=features, inner=self.policy.init(state.problem, state.key))

    def _observed(self, state: State, observation: Observation) -> Observation:
        return observation._replace(offer=self._mapped(state, observation.offer))

    def _mapped(self, state: State, offer: Offer) -> Offer:
        features: Any = state.features if self.features is None else jax.vmap(self.features)
        if offer.per_arm:
            return offer._replace(features=features(offer.features[None])[0].astype(float))
        # An arm that is not on offer may be padding, which a user's function need not bear.
        shown = offer.mask[:, None]
        rows = jnp.where(shown, offer.features, offer.features[offer.mask.argmax()][None])
        return offer._replace(features=jnp.where(shown, features(rows), 0).astype(float))

    def _sizes_inside(self, problem: Problem) -> Problem:
        if self.features is None:
            return replace(
                problem, dim=kernel_features.count_for(self.size, problem.dim), is_mapped=True
            )
        return replace(problem, dim=_length_of(self.features, problem.dim))


@compiled.jit
def _mapped_rows(policy: Nonlinear, state: State, rows: Array) -> Array:
    return policy._mapped(state, Offer(rows, jnp.ones(len(rows), bool))).features


def _rebuilding_at(due: Scalar, needed: Bool[Array, ""], state: Any) -> Any:
    """Set the next rebuild of each ridge regression in a state, if that is `needed`.

    No choice is made while the past is learnt again, so one rebuild at the end does for dozens.
    A Laplace approximation keeps its own times, since it expands each row about the fit so far.
    """

    def changed(node: Any) -> Any:
        is_ridge = isinstance(node, Ridge)
        return node._replace(due=jnp.where(needed, due, node.due)) if is_ridge else node

    return jax.tree.map(changed, state, is_leaf=lambda node: isinstance(node, Ridge | Laplace))


@lru_cache(maxsize=64)
def _length_of(features: Callable[[Array], Array], dim: int) -> int:
    result = jax.eval_shape(features, jnp.ones(dim))
    shape = getattr(result, "shape", None)
    if shape is None or len(shape) != 1 or shape == (0,):
        raise InputError(f"features must give one vector for a vector of {dim}; it gave {result}")
    return int(shape[0])
