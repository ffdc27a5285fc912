"""Crank–Nicolson Langevin: MALA for a posterior that is nearly a unit Gaussian."""

from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtr
from jaxtyping import Array, Float, PRNGKeyArray
from numpyro.infer.mcmc import MCMCKernel

from bayesbandit.core import compiled
from bayesbandit.core.protocols import Info, Scalar
from bayesbandit.posterior.target import LinearTarget, Position, Potential, Target
from bayesbandit.samplers import jump
from bayesbandit.samplers.chain import Chain, Move
from bayesbandit.samplers.kernel import Kernel
from bayesbandit.samplers.long_runs import after_warmup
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
            state, acceptance = _steps_from(kernel, (chain.z - centre) / width, normals)
            return Move(
                centre + width * state.z, state.potential_energy, {"acceptance": acceptance}
            )

        normals = jax.random.normal(key, (self.chains, self.steps, 1 + centre.size))
        return jax.vmap(move)(chains, widths, normals), modes

    def sample(
        self, target: Target, key: PRNGKeyArray, chains: int, draws: int, warmup: int
    ) -> tuple[Position, Info]:
        """The target stands still, so gradients are kept, and the chains share each pass.

        The kernel moves z/width, in which the posterior is closer still to a unit Gaussian.
        """
        start_key, width_key, steps_key, jumps_key = jax.random.split(key, 4)
        modes = find_modes(target)
        starts = dispersed(modes, target, chains, start_key)
        width = _width(target, starts, width_key)
        kernel_for = partial(CrankNicolsonStep, lambda narrow: target.potential(width * narrow))

        @jax.vmap
        def states_at(z: Position, key: PRNGKeyArray) -> State:
            return kernel_for(1.0).init(key, 0, z / width)

        @jax.vmap
        def local_moves(chain: Chain, state: State) -> tuple[State, Move]:
            state, acceptance = _repeat(kernel_for(chain.step_size), state, self.steps)
            info = {"acceptance": acceptance, "n_steps": jnp.asarray(self.steps)}
            return state, Move(width * state.z, state.potential_energy, info)

        def step(carry: tuple[Chain, State], keys: PRNGKeyArray, adapting: Array) -> Any:
            population, states = carry
            states, local = local_moves(population, states)
            # One by one, since under `vmap` even a jump that is skipped would cost a pass.
            moves = jax.lax.map(lambda each: jump.attempt(modes, target, *each), (local, keys))
            any_jumped = (moves.z != local.z).any()
            states = jax.lax.cond(
                any_jumped, lambda: states_at(moves.z, states.rng_key), lambda: states
            )
            population, info = jax.vmap(partial(self.record, adapting=adapting))(population, moves)
            return (population, states), (moves.z, info)

        population = jax.vmap(lambda z: Chain.at(z, self.starting_step_size(target)))(starts)
        states = states_at(starts, jax.random.split(steps_key, chains))
        keys = jax.random.split(jumps_key, (warmup + draws, chains))
        by_draw = after_warmup(step, (population, states), keys, warmup)
        return jax.tree.map(lambda values: values.swapaxes(0, 1), by_draw)


def _repeat(kernel: CrankNicolsonStep, state: State, steps: int) -> tuple[State, Scalar]:
    """The state after so many steps, and their mean chance of acceptance."""

    def step(state: State, _: None) -> tuple[State, Scalar]:
        state = kernel.sample(state, (), {})
        return state, state.accept_prob

    state, chances = jax.lax.scan(step, state, length=steps)
    return state, jnp.nan_to_num(chances.mean())


def _steps_from(kernel: CrankNicolsonStep, z: Position, normals: Array) -> tuple[State, Scalar]:
    """A step for each row of normal numbers, of which the first decides the test.

    Each use of the potential or of a key is compiled apart, so there is one of each. A first step
    without noise, from an infinite potential, stays where it is and does the work of `init`.
    """

    def step(state: State, row: Array) -> tuple[State, Scalar]:
        state = kernel.step(state, row[1:].reshape(z.shape), ndtr(row[0]))
        return state, state.accept_prob

    unknown = State(z, jnp.array(jnp.inf), jnp.zeros_like(z), jnp.zeros(()), rng_key=None)
    state, chances = jax.lax.scan(step, unknown, jnp.pad(normals, ((1, 0), (0, 0))))
    return state, jnp.nan_to_num(chances[1:].mean())


def _widths_of_others(offsets: Position) -> Float[Array, " chains"]:
    """For each chain, the spread of the others about the mode. Its own would bias its proposal."""
    squares = (offsets**2).mean((1, 2))
    of_others = (squares.sum() - squares) / (len(squares) - 1)
    return jnp.clip(jnp.sqrt(of_others), 1, _WIDEST)


def _width(target: Target, points: Position, key: PRNGKeyArray) -> Scalar:
    """About how much the feel-good term widens the posterior, by curvature in random directions."""
    steps = jax.random.normal(key, points.shape)
    gradients_at = jax.vmap(jax.vmap(jax.grad(target.potential)))
    ahead, behind = gradients_at(jnp.stack([points + steps, points - steps]))
    curvature = jnp.vdot(steps, ahead - behind) / (2 * jnp.vdot(steps, steps))
    return jnp.clip(jnp.nan_to_num(curvature, nan=1), 0.5, 1) ** -0.5
