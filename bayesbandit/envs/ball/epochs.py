"""A new θ on the unit ball in each of some epochs of equal length."""

import abc
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import xarray as xr
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.lengths import Length
from bayesbandit.core.seeds import instance_key
from bayesbandit.envs.ball.base import BallWorld
from bayesbandit.envs.moving import described_path, in_each_round
from bayesbandit.envs.switching import require_room_for
from bayesbandit.envs.synthetic import unit_vectors

_ROUNDING = 1e-9  # so that a path of just so many jumps holds them all


class Epochs(NamedTuple):
    """The key from which each epoch's θ comes, their number, and the length of the run."""

    key: PRNGKeyArray
    number: Int[Array, ""]
    rounds: int


class BallInEpochs(BallWorld):
    """What one epoch teaches is of no use in the next. A subclass says how many there are."""

    @abc.abstractmethod
    def changes(self, rounds: int) -> Int[Array, ""]:
        """One fewer than the epochs in a run of this length."""

    def init(self, key: PRNGKeyArray, rounds: int | Length) -> Epochs:
        count = Length.of(rounds).rounds
        return Epochs(instance_key(key, self.seed), self.changes(count) + 1, count)

    def thetas(self, truth: Epochs, times: Int[Array, " rounds"]) -> Float[Array, "rounds dim"]:
        def theta_of(epoch: Int[Array, ""]) -> Array:
            return self.norm * unit_vectors(jax.random.fold_in(truth.key, epoch), self.dim)

        return jax.vmap(theta_of)(times * truth.number // truth.rounds)

    def describe(self, truth: Epochs, rounds: int) -> xr.Dataset:
        """θ in each round, and the number of switches and the path length that it really has."""
        return described_path(in_each_round(type(self).thetas, self, truth, rounds))


class SwitchingBall(BallInEpochs):
    """`Ball`, with θ drawn afresh at S evenly spaced times.

    It is the world of Lemma F.5 of "The Power of Feel-Good Thompson Sampling: A Unified Framework
    for Linear Bandits": each of the S + 1 epochs costs what a run of `Ball` does.

    Args:
        dim: As for `Ball`.
        switches: S, which must be less than the rounds of a run.
        noise: As for `Ball`.
        norm: ‖θ‖.
        misspecification: As for `Ball`.
        seed: Fixes one path of θ for all runs. None draws a new one for each.

    Examples:
        >>> import bayesbandit as bb
        >>> result = bb.simulate(bb.envs.SwitchingBall(dim=3, switches=2), bb.Uniform(), rounds=6)
        >>> (result.truth()["step"] > 0).values.tolist()
        [False, False, True, False, True, False]
    """

    switches: int = eqx.field(static=True)

    def __init__(
        self,
        *,
        dim: int,
        switches: int,
        noise: float | None = 0.5,
        norm: float = 1.0,
        misspecification: float = 0.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(dim, noise, norm, misspecification, seed)
        self.switches = checks.integer("switches", switches, least=0)

    def require_length(self, rounds: int) -> None:
        require_room_for(self.switches, rounds)

    def changes(self, rounds: int) -> Int[Array, ""]:
        return jnp.asarray(self.switches)


class DriftingBall(BallInEpochs):
    """`Ball`, with θ drawn afresh as often as a path of length P allows.

    A jump is at most 2‖θ‖ long, so there are ⌊P/(2‖θ‖)⌋ of them, evenly spaced. A shorter θ jumps
    more often and loses less in a round, and the worst `norm` balances the two.

    It is the world of Lemma F.2 of "The Power of Feel-Good Thompson Sampling: A Unified Framework
    for Linear Bandits".

    Args:
        dim: As for `Ball`.
        path_length: P, the most that Σ ‖θₜ − θₜ₋₁‖ can be.
        noise: As for `Ball`.
        norm: ‖θ‖.
        misspecification: As for `Ball`.
        seed: Fixes one path of θ for all runs. None draws a new one for each.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.DriftingBall(dim=3, path_length=2, norm=0.25)
        >>> truth = bb.simulate(env, bb.Uniform(), rounds=20).truth()
        >>> int(truth["switches"]), bool(truth["path_length"] <= 2)
        (4, True)
    """

    path_length: float

    def __init__(
        self,
        *,
        dim: int,
        path_length: float,
        noise: float | None = 0.5,
        norm: float = 1.0,
        misspecification: float = 0.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(dim, noise, norm, misspecification, seed)
        self.path_length = checks.number("path_length", path_length, least=0)

    def changes(self, rounds: int) -> Int[Array, ""]:
        jumps = jnp.nan_to_num(jnp.divide(self.path_length, 2 * self.norm))
        return jnp.minimum(jumps + _ROUNDING, rounds - 1).astype(int)
