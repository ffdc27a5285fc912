"""Episodic MDPs whose transitions and rewards are nearly linear in known features."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError
from bayesbandit.core.seeds import instance_key, optional_seed
from bayesbandit.mdp import finite_mdp
from bayesbandit.mdp import linear_dynamics as dynamics
from bayesbandit.mdp.finite_mdp import FiniteMDP
from bayesbandit.mdp.linear_dynamics import Dynamics
from bayesbandit.mdp.protocol import EpisodicProblem
from bayesbandit.mdp.world import EpisodicWorld

_SUM_TOLERANCE = 1e-6  # probabilities may have been through float32

_FEATURE_AXES = ("states", "actions", "dim")
_TRANSITION_AXES = ("states", "actions", "states")
_REWARD_AXES = ("states", "actions")


class LinearMDP(EpisodicWorld):
    """Episodes of H steps in a finite MDP that is nearly linear in its features.

    Action a in state s leads on and pays by

        P(s′|s, a) = φ(s, a)·μ(s′) + η(s, a, s′)/S
        r(s, a)    = φ(s, a)·θ + Uniform(−ζ, ζ)

    φ, μ and θ are uniform on the unit cube, and φ is then scaled so that each φ·μ sums to 1. Each
    η sums to 0 over s′, lies within ±0.4ζ, and is shrunk where it would make a probability
    negative. All stages share P and r.

    The setting is Section 7.1 (Definition 7.1) of "On the Interplay Between Misspecification and
    Sub-optimality Gap: From Linear Contextual Bandits to Linear MDPs". The generator follows that
    paper's Appendix B.4, which has 6 states, 4 actions, H = 2, d = 3, ζ = 0.005, and an η that
    depends on s′ alone.

    Args:
        states: S.
        actions: The number of actions in every state.
        stages: H, the steps in an episode.
        dim: The number of features.
        misspecification: ζ, at most 1. It is None for your own arrays, whose ζ `truth()` measures.
        noise: The standard deviation of a reward about its mean.
        seed: Fixes one MDP for all runs. None draws a new one for each.
        start: The probabilities of an episode's first state. Left out, they are equal.
        features: With `transitions` and `rewards`, your own MDP; see `from_arrays`.
        transitions: See `from_arrays`.
        rewards: See `from_arrays`.

    Examples:
        >>> import bayesbandit as bb
        >>> sizes = {"states": 6, "actions": 4, "stages": 2, "dim": 3}
        >>> truth = bb.envs.LinearMDP(**sizes, misspecification=0.005, seed=0).truth()
        >>> truth["optimal_q"].shape
        (2, 6, 4)
        >>> 0 < float(truth["misspecification"]) <= 0.005
        True
    """

    states: int = eqx.field(static=True)
    actions: int = eqx.field(static=True)
    stages: int = eqx.field(static=True)
    dim: int = eqx.field(static=True)
    misspecification: float | None
    noise: float
    seed: int | None = eqx.field(static=True)
    start: np.ndarray | None
    features: np.ndarray | None
    transitions: np.ndarray | None
    rewards: np.ndarray | None
    lengths: np.ndarray | None  # of the features, if each pair has one of its own

    def __init__(
        self,
        *,
        states: int | None = None,
        actions: int | None = None,
        stages: int | None = None,
        dim: int | None = None,
        misspecification: float | None = 0.0,
        noise: float = 0.0,
        seed: int | None = None,
        start: Any = None,
        features: Any = None,
        transitions: Any = None,
        rewards: Any = None,
    ) -> None:
        sizes = _Sizes(states=states, actions=actions, stages=stages, dim=dim)
        if features is None and transitions is None and rewards is None:
            self.misspecification = checks.number(
                "misspecification", misspecification, least=0, most=1
            )
            self.features = self.transitions = self.rewards = None
        else:
            _refuse_generator_settings(misspecification, seed)
            self.misspecification = None
            self.features = sizes.array("features", features, _FEATURE_AXES)
            self.transitions = sizes.staged_array("transitions", transitions, _TRANSITION_AXES)
            _check_probabilities("transitions", self.transitions)
            self.rewards = sizes.staged_array("rewards", rewards, _REWARD_AXES)

        self.states = sizes.length("states")
        self.actions = sizes.length("actions")
        self.stages = sizes.length("stages")
        self.dim = sizes.length("dim")
        self.start = None
        if start is not None:
            self.start = sizes.array("start", start, ("states",))
            _check_probabilities("start", self.start)
        self.noise = checks.number("noise", noise, least=0, most=checks.LARGEST)
        self.seed = optional_seed(seed)
        self.lengths = None if self.features is None else _lengths_if_table(self.features)

    @classmethod
    def from_arrays(
        cls,
        features: Any,
        transitions: Any,
        rewards: Any,
        *,
        stages: int | None = None,
        start: Any = None,
        noise: float = 0.0,
    ) -> "LinearMDP":
        """Your own MDP, which need not be linear in its features.

        Args:
            features: (states, actions, dim).
            transitions: The probabilities of the next state, (states, actions, states), or that
                for each stage.
            rewards: The mean rewards, (states, actions), or that for each stage.
            stages: The steps in an episode. It may be left out if an array has a stage axis.
            start: The probabilities of an episode's first state. Left out, they are equal.
            noise: The standard deviation of a reward about its mean.
        """
        return cls(
            features=features,
            transitions=transitions,
            rewards=rewards,
            stages=stages,
            start=start,
            noise=noise,
        )

    @property
    def problem(self) -> EpisodicProblem:
        return EpisodicProblem(
            states=self.states,
            arms=self.actions,
            stages=self.stages,
            dim=self.dim,
            tabular=self.lengths is not None,
        )

    @property
    def is_random(self) -> bool:
        return self.features is None and self.seed is None

    def init(self, key: PRNGKeyArray, rounds: int) -> FiniteMDP:
        mdp = self._dynamics(key)
        start = jnp.ones(self.states) if self.start is None else jnp.asarray(self.start)
        return finite_mdp.solve(
            features=mdp.features if self.lengths is None else jnp.asarray(self.lengths),
            transitions=mdp.transitions,
            rewards=mdp.rewards,
            start=start / start.sum(),
            noises=self.noise,
            misspecification=mdp.misspecification(),
            stages=self.stages,
        )

    def describe(self, truth: FiniteMDP, rounds: int) -> xr.Dataset:
        described = super().describe(truth, rounds)
        if self.lengths is None:
            return described
        return described.assign(
            features=(("state", "action", "feature"), np.asarray(self.features))
        )

    def _dynamics(self, key: PRNGKeyArray) -> Dynamics:
        if self.misspecification is None:  # the user's own arrays
            arrays = (self.features, self.transitions, self.rewards)
            return dynamics.fit(*map(jnp.asarray, arrays))
        key = instance_key(key, self.seed)
        return dynamics.generate(key, self.states, self.actions, self.dim, self.misspecification)


class _Sizes:
    """The length of each axis: as given, or else as in the first array that has the axis."""

    def __init__(self, **given: int | None) -> None:
        self._lengths = given

    def length(self, axis: str) -> int:
        return checks.integer(axis, self._lengths[axis])

    def array(self, name: str, value: Any, *shapes: tuple[str, ...]) -> np.ndarray:
        """`checks.array`, for an array that must agree with the lengths known so far."""
        values = checks.array(name, value, *shapes)
        axes = next(axes for axes in shapes if len(axes) == values.ndim)
        for axis, length in zip(axes, values.shape, strict=True):
            if self._lengths[axis] is None:
                self._lengths[axis] = length
            if self.length(axis) != length:
                raise InputError(
                    f"{name} must be shaped ({', '.join(axes)}) with {self.length(axis)} {axis}; "
                    f"got {values.shape}"
                )
        return values

    def staged_array(self, name: str, value: Any, axes: tuple[str, ...]) -> np.ndarray:
        """An array with these axes, or one of them for each stage."""
        return self.array(name, value, axes, ("stages", *axes))


def _lengths_if_table(features: np.ndarray) -> np.ndarray | None:
    """The length of each φ(s, a), if each has one coordinate to itself and no other."""
    is_used = features != 0
    is_table = (is_used.sum(2) == 1).all() and (is_used.sum((0, 1)) <= 1).all()
    return np.abs(features).max(2) if is_table else None


def _refuse_generator_settings(misspecification: float | None, seed: int | None) -> None:
    misspecification = checks.optional_number("misspecification", misspecification)
    if misspecification not in (None, 0) or seed is not None:
        raise InputError(
            "misspecification and seed shape a generated MDP; leave them out with your own arrays"
        )


def _check_probabilities(name: str, values: np.ndarray) -> None:
    """They must be at least 0, and sum to 1 along the last axis."""
    if values.min() < 0:
        where = np.argwhere(values < 0)[0].tolist()
        raise InputError(
            f"{name} must be probabilities, at least 0; got {values[tuple(where)]:g} at {where}"
        )
    sums = values.sum(-1)
    wrong = np.abs(sums - 1) > _SUM_TOLERANCE
    if wrong.any():
        where = np.argwhere(wrong)[0].tolist()
        row = f"{name}{where}" if where else name
        raise InputError(
            f"{name} must be probabilities that sum to 1 over the last axis; "
            f"{row} sums to {sums[tuple(where)]:.8g}"
        )
