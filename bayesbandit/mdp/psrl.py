"""Posterior sampling for reinforcement learning, on a table."""

from dataclasses import replace

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.protocols import Info
from bayesbandit.mdp import lsvi
from bayesbandit.mdp.drawing import Drawing, State
from bayesbandit.mdp.lsvi import Past
from bayesbandit.mdp.protocol import EpisodicProblem, Plan, Values
from bayesbandit.mdp.stages import Table


class PSRL(Drawing):
    """Before each episode draw a whole MDP from its posterior, and play what is best in it.

    It ignores any features. Each stage, state and action has

        P(· | s, a) ~ Dirichlet(concentration/S + arrivals),    mean reward ~ N(0, scale²)

    The rewards' noise is estimated from all repeated steps, and starts at the largest |reward|.

    Args:
        scale: Left out, the textbook's 1, or the largest |reward| so far if that is more.
        concentration: The number of steps that the prior on the next state is worth.

    References:
        Osband, Russo and Van Roy (2013), "(More) Efficient Reinforcement Learning via Posterior
        Sampling".

    Examples:
        >>> import bayesbandit as bb
        >>> regret = bb.simulate(bb.envs.DeepSea(size=3), bb.PSRL(), rounds=200).data["regret"]
        >>> bool(regret[..., 100:].mean() < 0.1)
        True
    """

    scale: float | None
    concentration: float

    def __init__(self, *, scale: float | None = None, concentration: float = 1.0) -> None:
        self.scale = checks.optional_number("scale", scale, above=0)
        self.concentration = checks.number("concentration", concentration, above=0)

    def init(self, problem: EpisodicProblem, key: PRNGKeyArray) -> State:
        return super().init(replace(problem, tabular=True), key)

    def with_past(self, state: State, past: Past) -> State:
        return state

    def choose(self, state: State, key: PRNGKeyArray) -> tuple[State, Plan, Info]:
        """Stages that learn from each other also share their draw."""
        past, sums = state.past, state.past.sums
        assert isinstance(sums, Table)
        rewards_key, moves_key = jax.random.split(key)
        errors = (sums.squares - sums.paid**2 / sums.visits.clip(1)).sum().clip(0)
        noise = (errors + past.unit**2) / ((sums.visits - 1).clip(0).sum() + 1)
        scale = jnp.maximum(past.largest, 1) if self.scale is None else self.scale
        counts = sums.visits + noise / scale**2
        rewards = sums.paid / counts + (noise / counts) ** 0.5 * jax.random.normal(
            rewards_key, counts.shape
        )

        ended = (sums.visits - sums.arrivals.sum(-1))[..., None]
        arrivals = sums.arrivals + self.concentration / past.problem.states
        chances = jax.nn.softmax(_log_gammas(moves_key, jnp.concatenate([arrivals, ended], -1)))
        drawn = sums._replace(paid=rewards, arrivals=chances[..., :-1].astype(float))

        def step(stage: Table, later: Values, _: None) -> tuple[Plan, None]:
            return Plan(stage.paid + stage.arrivals @ later), None

        plan, _ = lsvi.backwards(past._replace(sums=drawn), step, None, cap=jnp.inf)  # type: ignore[arg-type]
        return state, plan, {}


def _log_gammas(key: PRNGKeyArray, shapes: Array) -> Array:
    """The logs of Gamma draws, by Marsaglia and Tsang's method; −∞ for a shape of 0.

    On a CPU, JAX's own sampler makes one draw at a time, which takes most of an episode.
    """
    shapes = shapes.astype(jnp.float32)
    mode = shapes + 2 / 3  # of shape + 1, less a third; a uniform number then takes the 1 back

    def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        number, found = carry
        shape = (3, *shapes.shape)
        uniforms = jax.random.uniform(jax.random.fold_in(key, number), shape, jnp.float32, 1e-30)
        normal = ndtri(uniforms[0])
        step = normal / jnp.sqrt(9 * mode)
        log_cube = 3 * jnp.log1p(step)
        accept = jnp.log(uniforms[1]) < normal**2 / 2 + mode * (log_cube - jnp.expm1(log_cube))
        draw = jnp.log(mode) + log_cube + jnp.log(uniforms[2]) / shapes
        return number + 1, jnp.where(jnp.isnan(found) & accept, draw, found)

    start = jnp.zeros((), int), jnp.full_like(shapes, jnp.nan)
    return jax.lax.while_loop(lambda carry: jnp.isnan(carry[1]).any(), attempt, start)[1]
