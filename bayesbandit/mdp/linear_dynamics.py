"""The transitions and rewards of a `LinearMDP`, drawn or given, and how nearly linear they are."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from bayesbandit.mdp.protocol import Features

_TRANSITION_SHARE = 0.4  # the paper's errors are within 0.002 for transitions and 0.005 for rewards


class Dynamics(NamedTuple):
    """An MDP's arrays, and what is left of them once their linear part is taken away."""

    features: Features
    transitions: Float[Array, "*stages states actions states"]
    rewards: Float[Array, "*stages states actions"]
    transition_errors: Float[Array, "... states"]
    reward_errors: Array

    def misspecification(self) -> Float[Array, ""]:
        """ζ: the largest error of a reward, or of a row of transitions in total variation."""
        total_variation = jnp.abs(self.transition_errors).sum(-1).max() / 2
        return jnp.maximum(total_variation, jnp.abs(self.reward_errors).max())


def generate(
    key: PRNGKeyArray, states: int, actions: int, dim: int, misspecification: float
) -> Dynamics:
    """A random MDP, by the formulas in the docstring of `LinearMDP`."""
    shapes: list[tuple[int, ...]] = [
        (states, actions, dim),
        (dim, states),
        (dim,),
        (states, actions, states),
        (states, actions),
    ]
    features, measures, theta, transition_draws, reward_draws = _uniform_arrays(key, shapes)

    row_sums = features @ measures.sum(1)
    features /= row_sums[..., None]
    linear_transitions = features @ measures
    # With very few states φ can be long. Moving a factor from φ to μ keeps ‖φ‖ and the rewards
    # within 1.
    features /= jnp.maximum(1, features.sum(-1).max())

    centred = transition_draws - transition_draws.mean(-1, keepdims=True)
    transition_errors = _TRANSITION_SHARE * misspecification * centred / states
    # A row of errors that would make a probability negative is shrunk until it does not.
    overshoot = (-transition_errors / linear_transitions).max(-1, keepdims=True)
    transition_errors /= jnp.maximum(1, overshoot)
    transitions = jnp.maximum(linear_transitions + transition_errors, 0)

    reward_errors = misspecification * (2 * reward_draws - 1)
    rewards = features @ theta + reward_errors
    return Dynamics(features, transitions, rewards, transition_errors, reward_errors)


def fit(features: Features, transitions: Array, rewards: Array) -> Dynamics:
    """A user's arrays, with the errors that least squares leaves at each stage."""
    states, actions, dim = features.shape
    transitions /= transitions.sum(-1, keepdims=True)
    design = features.reshape(states * actions, dim)
    inverse = jnp.linalg.pinv(design)

    def residuals(values: Array, columns: int) -> Array:
        by_stage = values.reshape(-1, len(design), columns)
        return by_stage - design @ (inverse @ by_stage)

    transition_errors = residuals(transitions, columns=states)
    reward_errors = residuals(rewards, columns=1)
    return Dynamics(features, transitions, rewards, transition_errors, reward_errors)


def _uniform_arrays(key: PRNGKeyArray, shapes: list[tuple[int, ...]]) -> list[Array]:
    """One draw, cut in pieces, which compiles several times faster than a draw for each."""
    sizes = [math.prod(shape) for shape in shapes]
    numbers = jax.random.uniform(key, (sum(sizes),))
    pieces = jnp.split(numbers, np.cumsum(sizes)[:-1])
    return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]
