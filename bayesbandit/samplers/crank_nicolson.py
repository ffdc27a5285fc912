"""Crank–Nicolson Langevin: MALA for a posterior that is nearly a unit Gaussian."""

from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtr
from jaxtyping import Array, Float, PRNGKeyArray
from numpyro.infer.mcmc import MCMCKernel

from bayesbandit.core import compiled
from bayesbandit.core.protocols import Scalar
from bayesbandit.posterior.target import LinearTarget, Position, Potential, Target
from bayesbandit.samplers import jump
from bayesbandit.samplers.base import Draw
from bayesbandit.samplers.chain import Chain, Move
from bayesbandit.samplers.kernel import Kernel
from bayesbandit.samplers.markov import Shaped
from bayesbandit.samplers.modes import Modes, find_modes
from bayesbandit.samplers.planes import Planes, followed
from bayesbandit.samplers.starts import dispersed

_COSTLY = 2**17  # from this work of a pass on, chains in a lone mode share its gradient
_WIDEST = 2**0.5


class State(NamedTuple):
    """The kernel's state, with NumPyro's names."""

    z: Position
    potential_energy: Scalar
    z_grad: Position
    accept_prob: Scalar
    rng_key: Any


class CrankNicolsonStep(MCMCKernel):
    """The step of `CrankNicolson`, as a NumPyro kernel."""

    sample_field = "z"

    def __init__(self, potential_fn: Potential, step_size: Array | float) -> None:
        self._value_and_gradient = jax.value_and_grad(potential_fn)
        self._drift = step_size**2 / 2
        self._variance = self._drift * (2 - self._drift)

    def init(
        self, rng_key: PRNGKeyArray, num_warmup: int, init_params: Position, *_: Any, **__: Any
    ) -> State:
        potential, gradient = self._value_and_gradient(init_params)
        return State(init_params, potential, gradient, jnp.zeros(()), rng_key)

    def sample(self, state: State, model_args: Any, model_kwargs: Any) -> State:
        key, noise_key, test_key = jax.random.split(state.rng_key, 3)
        noise = jax.random.normal(noise_key, state.z.shape)
        return self.step(state, noise, jax.random.uniform(test_key))._replace(rng_key=key)

    def step(self, state: State, noise: Position, uniform: Scalar) -> State:
        """The proposal and the test, given their random numbers."""
        z = state.z - self._drift * state.z_grad + jnp.sqrt(self._variance) * noise
        potential, gradient = self._value_and_gradient(z)

        way_back = state.z - z + self._drift * gradient
        log_proposal_ratio = (noise**2 - way_back**2 / self._variance).sum() / 2
        log_ratio = state.potential_energy - potential + log_proposal_ratio
        chance = jnp.minimum(jnp.exp(log_ratio), 1)
        accept = uniform < chance
        return State(
            z=jnp.where(accept, z, state.z),
            potential_energy=jnp.where(accept, potential, state.potential_energy),
            z_grad=jnp.where(accept, gradient, state.z_grad),
            accept_prob=chance,
            rng_key=state.rng_key,
        )


class CrankNicolson(Kernel):
    """A Crank–Nicolson Langevin step and then a mode jump: what "auto" means for a Gaussian prior.

    With U the potential, it proposes the following, and accepts by Metropolis:

        z′ = z − ε²∇U(z)/2 + ε·√(1 − ε²/4)·N(0, I)

    That is MALA's drift with a little less noise, which makes it reversible under any N(m, I).
    Only the curvature of the feel-good term then costs acceptance, not the dimension, and at
    ε = √2 a draw from N(m, I) is independent.

    Source: Cotter, Roberts, Stuart and White, "MCMC Methods for Functions: Modifying Old Algorithms
    to Make Them Faster", where it is the preconditioned Crank–Nicolson Langevin (pCNL) proposal.

    Args:
        steps: The Langevin steps before each jump.
        chains: As in `Kernel`.

    Examples:
        >>> import bayesbandit as bb
        >>> policy = bb.FGTS(sampler=bb.samplers.CrankNicolson())
        >>> env = bb.envs.MultiArmed([0.1, 0.9])
        >>> arms = bb.simulate(env, policy, rounds=200).data["arm"]
        >>> bool(arms.mean() > 0.7)  # mostly the better arm
        True
    """

    acceptance: ClassVar[float] = 0.6
    keeps_state: ClassVar[bool] = False

    def __init__(self, *, steps: int = 1, chains: int = 1) -> None:
        super().__init__(steps=steps, step_size=None, precondition=True, jump=True, chains=chains)

    def kernel(self, potential: Potential, step_size: Scalar, key: PRNGKeyArray) -> MCMCKernel:
        return CrankNicolsonStep(potential, step_size)

    def first_step_size(self, target: Shaped) -> float:
        return 1.0

    def move_all(
        self, chains: Chain, target: Target, modes: Modes | None, key: PRNGKeyArray
    ) -> tuple[Move, Modes | None]:
        """On a long past with one mode, the gradient at that mode serves all the chains.

        That halves their passes. They drift as under N(mode, width²·I), and the Metropolis test is
        still against the posterior itself.
        """
        if not (isinstance(modes, Planes) and isinstance(target, LinearTarget)):
            return super().move_all(chains, target, modes, key)
        linear = target
        optimism = linear.optimism
        shared: Any = False
        if linear.gaussian and optimism.clip is None and optimism.most_work >= _COSTLY:
            shared = (optimism.work() >= _COSTLY) & ~modes.several
            modes = compiled.update_if(shared, partial(followed, target=linear), modes)
            cheaper: Any = optimism._replace(sloped=~shared)
            linear = linear.with_optimism(cheaper)
        mode = linear.tilt * linear.rounds * linear.slope(modes.gradients[0])
        centre = jnp.where(shared, mode, 0)
        widths = jnp.where(shared, _widths_of_others(chains.z - centre[None]), 1)

        def move(chain: Chain, width: Scalar, normals: Array) -> Move:
            def potential(narrow: Position) -> Scalar:
                exact = linear.potential(centre + width * narrow)
                gaussian = (narrow**2).sum() / 2
                return jnp.where(shared, gaussian + jax.lax.stop_gradient(exact - gaussian), exact)

            kernel = CrankNicolsonStep(potential, chain.step_size)
            state, acceptance = _steps_from(kernel, _unknown((chain.z - centre) / width), normals)
            return Move(
                centre + width * state.z, state.potential_energy, {"acceptance": acceptance}
            )

        normals = jax.random.normal(key, (self.chains, self.steps, 1 + centre.size))
        return jax.vmap(move)(chains, widths, normals), modes

    def first_states(self, target: Target, keys: PRNGKeyArray) -> "_LongRun":
        modes = find_modes(target)
        scatter, directions = jax.random.normal(keys[0], (2, len(keys), *target.shape))
        starts = dispersed(modes, target, scatter)
        chains = jax.vmap(lambda z: Chain.at(z, self.starting_step_size(target)))(starts)
        width = _width(target, starts, directions)
        return _LongRun(chains, jax.vmap(_unknown)(starts / width), modes, width)

    def next_draws(
        self, run: "_LongRun", target: Target, keys: PRNGKeyArray, adapting: Array
    ) -> tuple["_LongRun", Draw]:
        """The target stands still, so gradients are kept, and the chains share each pass."""
        chains, states, modes, width = run
        is_known = jnp.isfinite(states.potential_energy).all()

        @jax.vmap
        def local_moves(chain: Chain, state: State, normals: Array) -> tuple[State, Move]:
            kernel = CrankNicolsonStep(lambda z: target.potential(width * z), chain.step_size)
            state, acceptance = _steps_from(kernel, state, normals, is_known)
            info = {"acceptance": acceptance, "n_steps": jnp.asarray(self.steps)}
            return state, Move(width * state.z, state.potential_energy, info)

        shape = len(keys), self.steps, 1 + chains.z[0].size
        states, local = local_moves(
            chains, states, jax.random.normal(jax.random.fold_in(keys[0], 2), shape)
        )
        # One by one, since under `vmap` even a jump that is skipped would cost a pass.
        moves = jax.lax.map(lambda each: jump.attempt(modes, target, *each), (local, keys))
        after_jump = jax.vmap(_unknown)(moves.z / width)
        is_stale = (moves.z != local.z).any() | ~jnp.isfinite(moves.potential).all()
        states = jax.tree.map(partial(jnp.where, is_stale), after_jump, states)
        chains, info = jax.vmap(partial(self.record, adapting=adapting))(chains, moves)
        return _LongRun(chains, states, modes, width), (moves.z, info)


class _LongRun(NamedTuple):
    """All chains. The kernel moves z/width, in which the posterior is closer to a unit Gaussian."""

    chains: Chain
    states: State
    modes: Modes
    width: Scalar


def _unknown(z: Position) -> State:
    """A state whose potential and gradient are yet to be found."""
    return State(z, jnp.array(jnp.inf), jnp.zeros_like(z), jnp.zeros(()), rng_key=None)


def _steps_from(
    kernel: CrankNicolsonStep, state: State, normals: Array, is_known: Any = False
) -> tuple[State, Scalar]:
    """A step for each row of normal numbers, of which the first decides the test.

    Each use of the potential or of a key is compiled apart, so there is one of each. From an
    `_unknown` state, a first step without noise stays where it is and does the work of `init`.
    """
    rows = jnp.pad(normals, ((1, 0), (0, 0)))

    def step(number: Array, carry: tuple[State, Scalar]) -> tuple[State, Scalar]:
        state, total = carry
        state = kernel.step(state, rows[number, 1:].reshape(state.z.shape), ndtr(rows[number, 0]))
        return state, jnp.where(number > 0, total + state.accept_prob, 0)

    state, total = jax.lax.fori_loop(
        jnp.int32(is_known), jnp.int32(len(rows)), step, (state, jnp.zeros(()))
    )
    return state, jnp.nan_to_num(total / len(normals))


def _widths_of_others(offsets: Position) -> Float[Array, " chains"]:
    """For each chain, the spread of the others about the mode. Its own would bias its proposal."""
    squares = (offsets**2).mean((1, 2))
    of_others = (squares.sum() - squares) / (len(squares) - 1)
    return jnp.clip(jnp.sqrt(of_others), 1, _WIDEST)


def _width(target: Target, points: Position, steps: Position) -> Scalar:
    """About how much the feel-good term widens the posterior, by curvature along random steps."""
    gradients_at = jax.vmap(jax.vmap(jax.grad(target.potential)))
    ahead, behind = gradients_at(jnp.stack([points + steps, points - steps]))
    curvature = jnp.vdot(steps, ahead - behind) / (2 * jnp.vdot(steps, steps))
    return jnp.clip(jnp.nan_to_num(curvature, nan=1), 0.5, 1) ** -0.5
