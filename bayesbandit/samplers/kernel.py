"""The base of samplers whose local move is a NumPyro kernel."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray
from numpyro.infer.mcmc import MCMCKernel

from bayesbandit.core import checks, compiled
from bayesbandit.core.protocols import Info, Scalar
from bayesbandit.posterior.target import Position, Potential, Target
from bayesbandit.samplers.chain import Chain, Move
from bayesbandit.samplers.kernel_state import first_kept, kept_of, reports_acceptance, with_kept
from bayesbandit.samplers.markov import Markov, Shaped


@dataclass(frozen=True, eq=False)
class TargetPotential:
    """A target's potential in a kernel's coordinates, which can also be estimated on a minibatch.

    Attributes:
        target: The posterior.
        whiten: The map from the kernel's coordinates to the target's.
    """

    target: Target
    whiten: Callable[[Position], Position] = lambda z: z

    def __call__(self, position: Position) -> Scalar:
        return self.target.potential(self.whiten(position))

    def estimate(self, position: Position, key: PRNGKeyArray, rows: int) -> Scalar:
        """An unbiased estimate from so many past rounds, where the target has minibatches."""
        return self.target.estimate(self.whiten(position), key, rows)


class Kernel(Markov):
    """The base of samplers whose local move is a NumPyro kernel. A subclass gives `kernel`.

    The kernel is built and initialised on each move's potential, so even one that binds its data
    at `init`, as BarkerMH does, always samples the current posterior. What `init` makes without
    the position or the potential, such as a momentum, is then put back as the last move left it.
    If its state has no `accept_prob`, its acceptance is NaN and its step size is not adapted.

    Args:
        steps: The kernel's steps for each round, and for each draw of `posterior()`.
        step_size: In the kernel's coordinates. Left out, it is adapted.
        precondition: True runs the kernel in whitened coordinates, where a unit is about one
            posterior standard deviation in every direction. False runs it on θ itself.
        jump: Whether to try a jump between modes after those steps.
        chains: How many take turns in play. They step together, on a long past once in that many
            rounds.

    Examples:
        >>> import numpyro.infer
        >>> import bayesbandit as bb
        >>> class ShallowNUTS(bb.samplers.Kernel):
        ...     def kernel(self, potential, step_size, key):
        ...         return numpyro.infer.NUTS(
        ...             potential_fn=potential, step_size=step_size, max_tree_depth=2
        ...         )
        >>> bb.FGTS(sampler=ShallowNUTS(jump=True)).sampler
        ShallowNUTS(jump=True)
    """

    # False spares a kernel that has no state of its own the search for one.
    keeps_state: ClassVar[bool] = True

    steps: int = eqx.field(static=True)
    precondition: bool = eqx.field(static=True)

    def __init__(
        self,
        *,
        steps: int = 1,
        step_size: float | None = None,
        precondition: bool = True,
        jump: bool = False,
        chains: int = 1,
    ) -> None:
        self.steps = checks.integer("steps", steps)
        super().__init__(step_size=step_size, jump=jump, chains=chains)
        self.precondition = checks.flag("precondition", precondition)

    @abc.abstractmethod
    def kernel(self, potential: Potential, step_size: Scalar, key: PRNGKeyArray) -> MCMCKernel:
        """The NumPyro kernel for this potential."""

    @property
    def vectors(self) -> dict[str, int]:
        """The length of each setting that is an array, by its name."""
        return {}

    def laid_out(self, z: Position) -> Position:
        """The position in the shape in which the kernel gets it."""
        return z

    def chain_at(self, z: Position, target: Shaped, key: PRNGKeyArray) -> Chain:
        for name, length in self.vectors.items():
            # An array need not run over the coordinates, so a trial decides. One entry would pass.
            if length != z.size and (length == 1 or isinstance(self._trial(z.shape), Exception)):
                raise checks.InputError(
                    f"{name} is for {length} coordinates, but this posterior has {z.size}; give "
                    "it that size, or leave it out, since the coordinates are whitened"
                )
        chain = super().chain_at(z, target, key)
        if not self.keeps_state:
            return chain
        start = self.laid_out(z)
        kept = first_kept(self.kernel, start, chain.step_size, key, may_adapt=self.adapts)
        return chain._replace(kept=kept)

    def move(self, chain: Chain, target: Target, key: PRNGKeyArray) -> Move:
        if self.precondition:
            return self.run(TargetPotential(target), chain, key)

        whitening = target.whitening
        # Counted in the narrowest coordinate's width, a step ignores the rewards' units.
        unit = whitening.narrowest if self.step_size is None else 1.0
        potential = TargetPotential(target, lambda position: whitening.whiten(unit * position))
        start = whitening.raw(chain.z) / unit
        move = self.run(potential, chain._replace(z=start), key)
        # The way there and back rounds, which must not pass for a move.
        stayed = (move.z == start).all()
        return move._replace(z=jnp.where(stayed, chain.z, whitening.whiten(unit * move.z)))

    def run(self, potential: Potential, chain: Chain, key: PRNGKeyArray) -> Move:
        """The kernel's steps on any potential, from the chain's `z`."""
        kernel_key, state_key = jax.random.split(key)
        start = self.laid_out(chain.z)
        in_layout = potential if start is chain.z else _reshaping(potential, chain.z.shape)
        kernel = self.kernel(in_layout, chain.step_size, kernel_key)

        def step(state: Any, _: None) -> tuple[Any, Info]:
            state = kernel.sample(state, (), {})
            return state, _step_info(state)

        state = with_kept(kernel.init(state_key, 0, start, (), {}), chain.kept)
        state, each_step = jax.lax.scan(step, state, length=self.steps)
        info = {
            "acceptance": each_step["acceptance"].mean(),
            "diverging": each_step["diverging"].any(),
            "n_steps": each_step["n_steps"].sum(),
        }
        if _field(state, "energy", None) is not None:
            info["energy"] = state.energy
        end = getattr(state, kernel.sample_field).reshape(chain.z.shape)
        end_potential = _field(state, "potential_energy", None)
        if end_potential is None:
            end_potential = potential(end)
        return Move(end, end_potential, info, kept_of(state, like=chain.kept))

    @compiled.entry_point
    def trial_run(self, name: str) -> bool:
        """Refuse a kernel that cannot run on a potential. Returns whether it reports acceptance.

        The posterior's size is not known yet, so the length of each array setting is tried too.
        """
        for size in (*self.vectors.values(), 2):
            outcome = self._trial((1, size))
            if not isinstance(outcome, Exception):
                return reports_acceptance(outcome)
        lengths = "".join(f" ({key} has length {each})" for key, each in self.vectors.items())
        message = f"{name} cannot run on a potential function{lengths}: {outcome}"
        raise checks.InputError(message) from outcome

    def _trial(self, shape: tuple[int, ...]) -> Any:
        """The shapes of the kernel's state at a position of this shape, or what a move raises."""

        def first_state(z: Position) -> Any:
            key = jax.random.key(0)
            step_size = jnp.ones(())
            self.run(jnp.sum, Chain.at(z, step_size), key)
            return self.kernel(jnp.sum, step_size, key).init(key, 0, self.laid_out(z), (), {})

        try:
            return jax.eval_shape(first_state, jnp.zeros(shape))
        except (
            TypeError,
            ValueError,
            AttributeError,
            AssertionError,
            NotImplementedError,
        ) as error:
            return error


def _reshaping(potential: Potential, shape: tuple[int, ...]) -> Potential:
    return lambda position: potential(position.reshape(shape))


def _step_info(state: Any) -> Info:
    """From NumPyro's usual fields of a state. A proposal that overflowed counts as rejected."""
    acceptance = jnp.nan_to_num(state.accept_prob) if reports_acceptance(state) else jnp.nan
    return {
        "acceptance": jnp.asarray(acceptance, float),
        "diverging": jnp.asarray(_field(state, "diverging", False)),
        "n_steps": jnp.asarray(_field(state, "num_steps", 1)),
    }


def _field(state: Any, name: str, default: Any) -> Any:
    value = getattr(state, name, None)
    return default if value is None else value
