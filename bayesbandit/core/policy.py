"""The base of the library's policies, with a default for all that a policy may leave out."""

import abc
import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from bayesbandit.core.checks import LARGEST, InputError, SamplerError
from bayesbandit.core.component import Component, as_given, conforming
from bayesbandit.core.draws import Draws, DrawSettings
from bayesbandit.core.frozen import Frozen
from bayesbandit.core.lengths import is_of_library
from bayesbandit.core.observations import Correction, Observation
from bayesbandit.core.predictor import Predictor
from bayesbandit.core.protocols import Arm, Info, Offer, Policy, Problem, Scalar, Scores

SupportCheck = Callable[[np.ndarray], None]
"""A function that raises `InputError` for rewards that a policy could not learn from."""

_MOST_WEIGHT = 100_000

_REFUSALS = {
    "posterior": (
        "{policy} has no posterior to draw from; FGTS and LinTS have one, and in an MDP FGLSVI, "
        "ThompsonLSVI and PSRL"
    ),
    "predictor": (
        "{policy} has no posterior to predict from. One that has can learn from the same rounds: "
        "bb.Agent(bb.LinTS(), ...).fit(agent.to_log())"
    ),
    "frozen": (
        "a snapshot cannot serve {policy}: a worker runs without JAX, and the class that defines "
        "this policy's `choose` has no method `frozen` that gives the same scores in NumPy"
    ),
    "corrected": (
        "{policy} cannot correct a reward that it has learnt, so a late reward could not replace "
        "another. With a default_reward give the agent max_expired=0, or give the class that "
        "defines the policy's `update` a method `corrected`"
    ),
    "with_sampler": "{policy} has no sampler to replace; FGTS and FGLSVI have one",
    "last_draw": "{policy} has no sampler whose draws could be shown; FGTS and FGLSVI have one",
}

# These methods repeat what others do, so a subclass that changes those must repeat its change.
_REPEATS = {
    "frozen": {"choose"},
    "corrected": {"update", "learn"},
    "briefed": {"update", "learn"},
    "states_no_model": {"update", "learn", "predictor"},
    "fast_path_rule": {"choose", "update", "learn"},
}


class Traits(NamedTuple):
    """What a policy, or a part of one, needs and takes.

    A class states a trait as an attribute of the same name, as in `follows_time = True`.

    Attributes:
        reward_range: The least and the greatest reward that it can learn from.
        uses_tasks: Whether it reads `Offer.task`, so that every round must have one.
        tasks: The most tasks that it can tell apart, or None for any number.
        follows_time: Whether it forgets old rounds or expects the world to change. `fit` and
            `evaluate` then give it rows in their own order, and otherwise shuffled.
        plays_ball: Whether it can take the unit ball as its arms.
        takes_weights: Whether its `update` has a parameter `weight`. If not, it learns a round as
            many times as the weight says.
    """

    reward_range: tuple[float, float] = (-LARGEST, LARGEST)
    uses_tasks: bool = False
    tasks: int | None = None
    follows_time: bool = False
    plays_ball: bool = False
    takes_weights: bool = False

    @classmethod
    def of(cls, *parts: Any) -> Self:
        """The traits that these objects state."""
        stated = [(name, getattr(part, name, None)) for part in parts for name in cls._fields]
        return cls._make(
            (cls._field_defaults | {n: v for n, v in stated if v is not None}).values()
        )


class BasePolicy(Component):
    """A policy, with a default for everything but `init`, `choose` and `update`.

    Those three are described under `bb.Policy`, and are enough for `simulate`, `Agent` and
    `evaluate`. Each further method adds one ability. A class of your own gets the same defaults
    without inheriting from this one.
    """

    @abc.abstractmethod
    def init(self, problem: Problem, key: PRNGKeyArray) -> Any:
        """The state before any round."""

    @abc.abstractmethod
    def choose(self, state: Any, offer: Offer, key: PRNGKeyArray) -> tuple[Any, Scores, Info]:
        """Score the arms. The best one on offer is played, and ties are broken evenly."""

    @abc.abstractmethod
    def update(self, state: Any, offer: Offer, arm: Arm, reward: Scalar) -> tuple[Any, Info]:
        """Learn from a round. With a further parameter `weight=1`, it takes any weight."""

    def corrected(self, state: Any, correction: Correction) -> Any:
        """The state as it would be had a past round come with its true reward."""
        raise _refusal(self, "corrected")

    def predictor(self, state: Any, problem: Problem, draws: int, key: PRNGKeyArray) -> Predictor:
        """Draws of the expected rewards under Bayes' rule, for `predict`. It runs on the host."""
        raise _refusal(self, "predictor")

    def states_no_model(self) -> bool:
        """Whether it is only a regression for play, so that an agent may answer by its own."""
        return False

    def briefed(self, state: Any, briefing: Any) -> Any:
        """The state once a live agent has told it the present, which it can judge better."""
        return state

    def frozen(self, state: Any, problem: Problem, draws: int, key: PRNGKeyArray) -> Frozen:
        """How the policy would choose now, in NumPy, for a snapshot. It runs on the host."""
        raise _refusal(self, "frozen")

    def posterior(self, state: Any, request: DrawSettings, key: PRNGKeyArray) -> Draws:
        """Fresh draws from the posterior that the policy plays on. It runs on the host."""
        raise _refusal(self, "posterior")

    def last_draw(self, state: Any) -> dict[str, Array]:
        """The sites of the draw on which `choose` has just acted, for `trace` and `diagnose`.

        A policy that has this also has `with_sampler`, `with_new_chain`, and the attributes
        `sampler` and `reference_sampler`.
        """
        raise _refusal(self, "last_draw")

    def with_sampler(self, sampler: Any) -> Any:
        """A copy of the policy that has another sampler."""
        raise _refusal(self, "with_sampler")

    def with_new_chain(self, state: Any, key: PRNGKeyArray) -> Any:
        """A state that was learnt under any sampler, with a fresh chain of this policy's."""
        return state

    def with_new_arms(self, state: Any, known: int, key: PRNGKeyArray) -> Any:
        """Set up the named arms from number `known` on, after the arms have changed."""
        return state

    def widenings(self, problem: Problem, is_old: np.ndarray) -> list[np.ndarray]:
        """For each kind of axis in its state that grows with the features, which places are old.

        `problem` has the new sizes, and `is_old` marks the features that it had before.
        """
        return [is_old]

    def with_new_features(self, state: Any, key: PRNGKeyArray) -> Any:
        """Fit again, after the state has gained features that were zero in all past rounds."""
        return state

    def is_scale_free(self) -> bool:
        """Whether it is given no number in the features' units, so that any origin suits it."""
        return False

    def with_horizon(self, rounds: Int[Array, ""]) -> Any:
        """A copy of the policy, told the length of an epoch by `Restart` or `Doubling`."""
        return self

    def fast_path_rule(self, state: Any, problem: Problem, keys: PRNGKeyArray) -> Any:
        """A `FastPathRule` by which a live agent can make the choices with these keys in NumPy."""
        return None

    def mapped_problem(self, problem: Problem) -> Problem | None:
        """The sizes of the features that the weights belong to, if it makes features of its own."""
        return None

    def support_check(self, problem: Problem) -> SupportCheck:
        """A check of rewards that is finer than `reward_range`, once the sizes are known."""
        return lambda rewards: None

    def fault(self, state: Any) -> Exception:
        """The error that says why `choose` gave scores of NaN. It runs on the host."""
        return SamplerError("the policy's scores are NaN")

    @property
    def traits(self) -> Traits:
        return _traits_of(self)

    def can(self, method: str) -> bool:
        """Whether it has a method of its own for this, which agrees with how it plays."""
        return _implements(type(self), method)


@jax.tree_util.register_pytree_node_class
class _WithDefaults:
    """A policy of the user's own class, with the defaults of `BasePolicy` for what it lacks."""

    def __init__(self, own: Any) -> None:
        self.own = own

    def __getattr__(self, name: str) -> Any:
        # While it is being copied or unpickled there is no `own` yet to look in.
        own = object.__getattribute__(self, "own")
        if hasattr(own, name) or name not in vars(BasePolicy) or name.startswith("_"):
            return getattr(own, name)
        return functools.partial(getattr(BasePolicy, name), self)

    @property
    def traits(self) -> Traits:
        return _traits_of(as_given(self.own))

    def can(self, method: str) -> bool:
        own = as_given(self.own)
        cls: type = type(own)
        return _implements(cls, method) or method in getattr(own, "__dict__", ())

    def __repr__(self) -> str:
        return repr(self.own)

    def tree_flatten(self) -> tuple[tuple[Any], None]:
        return (self.own,), None

    @classmethod
    def tree_unflatten(cls, _: None, children: tuple[Any]) -> Self:
        return cls(*children)


def as_policy(name: str, value: Any) -> BasePolicy:
    """Check what a user gave as a policy, and return it as a pytree with every method."""
    if isinstance(value, _WithDefaults):
        return value  # type: ignore[return-value]
    policy = conforming(name, value, Policy, "bb.FGTS()")
    return policy if isinstance(policy, BasePolicy) else _WithDefaults(policy)  # type: ignore[return-value]


def own_policy(policy: Any) -> Any:
    """The inverse of `as_policy`: the user's own object."""
    return as_given(policy.own if isinstance(policy, _WithDefaults) else policy)


def learn(policy: Any, state: Any, observation: Observation) -> tuple[Any, Info]:
    """Call `update` once, with the observation's weight if the policy takes one."""
    offer, arm, reward, weight = observation
    if policy.traits.takes_weights:
        return policy.update(state, offer, arm, reward, weight=weight)
    return policy.update(state, offer, arm, reward)


def require(policy: BasePolicy, method: str) -> None:
    """Refuse a policy that cannot do what this method does."""
    if not policy.can(method):
        raise _refusal(policy, method)


def check_rewards(policy: BasePolicy, rewards: np.ndarray) -> np.ndarray:
    """Return the rewards, if they are finite and within the policy's range."""
    low, high = policy.traits.reward_range
    outside = ~((low <= rewards) & (rewards <= high))
    if outside.any():
        first = rewards[outside].flat[0]
        raise InputError(f"this policy needs rewards from {low:g} to {high:g}; got {first:g}")
    return rewards


def check_weights(policy: BasePolicy, weights: np.ndarray) -> np.ndarray:
    """Return the weights, if the policy can take them."""
    weights = np.asarray(weights)
    outside = ~((weights >= 0) & (weights <= _MOST_WEIGHT))
    if outside.any():
        first = weights[outside].flat[0]
        raise InputError(f"a weight must be from 0 to {_MOST_WEIGHT:,}; got {first:g}")
    is_fraction = ~np.isclose(weights, weights.round())
    if is_fraction.any() and not policy.traits.takes_weights:
        raise InputError(
            f"{policy!r} learns a round as many times as its weight says, so that must be a whole "
            f"number; got {weights[is_fraction].flat[0]:g}. FGTS(), LinTS and LinUCB take any"
        )
    return weights


def _refusal(policy: Any, method: str) -> InputError:
    return InputError(_REFUSALS[method].format(policy=repr(policy)))


def _traits_of(policy: Any) -> Traits:
    cls: type = type(policy)
    return Traits.of(policy)._replace(takes_weights=_update_takes_weight(cls))


@functools.lru_cache(maxsize=256)
def _update_takes_weight(cls: Any) -> bool:
    return hasattr(cls, "update") and "weight" in inspect.signature(cls.update).parameters


@functools.lru_cache(maxsize=1024)
def _implements(cls: type, method: str) -> bool:
    """Whether a class defines the method, and no subclass changes what the method repeats."""
    for base in cls.__mro__:
        if method in vars(base):
            return base is not BasePolicy
        is_users = not is_of_library(base)
        if is_users and _REPEATS.get(method, set()) & vars(base).keys():
            return False
    return False
