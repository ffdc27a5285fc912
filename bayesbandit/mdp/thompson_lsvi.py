"""Posterior-sampling value iteration: exploring by a random draw of each stage's weights."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.protocols import Info
from bayesbandit.mdp import lsvi
from bayesbandit.mdp.drawing import Drawing, State
from bayesbandit.mdp.protocol import Plan, Values
from bayesbandit.mdp.stages import Stage


class ThompsonLSVI(Drawing):
    """Before each episode draw every stage's weights, and play the actions that are best for them.

    At each of the H stages, from the last back, with U = ridge + Σφφᵀ:

        w ~ N(U⁻¹Σφ(r + V(s′)), σ²U⁻¹),   Q = φ·w,   V = max Q, held within ±2RH

    That is w's posterior under the prior N(0, σ²/ridge) and noise σ. R is the largest |reward| so
    far. If σ is given, V is held as `DSLSVI` holds it.

    Args:
        scale: σ. Left out, R·√m/2 with m stages to go.
        ridge: Left out, it is 1 if `scale` is given, and otherwise a weak one that follows the
            features' second moments.

    References:
        It is a form of the randomised LSVI of Osband, Van Roy and Wen (2016), "Generalization and
        Exploration via Randomized Value Functions". The limit on V and the default σ are ours.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.LinearMDP(states=3, actions=2, stages=2, dim=2, seed=0)
        >>> regret = bb.simulate(env, bb.ThompsonLSVI(), rounds=2000).data.regret.squeeze()
        >>> bool(regret[1000:].sum() < regret[:1000].sum())
        True
    """

    scale: float | None
    ridge: float | None

    def __init__(self, *, scale: float | None = None, ridge: float | None = None) -> None:
        self.scale = checks.optional_number("scale", scale, least=0, most=checks.LARGEST)
        self.ridge = checks.optional_number("ridge", ridge, above=0)

    def choose(self, state: State, key: PRNGKeyArray) -> tuple[State, Plan, Info]:
        past, left = state.past, lsvi.stages_left(state.past)
        ridge = past.ridge_beside(self.ridge, self.scale)
        scales = (
            past.unit * jnp.sqrt(left) / 2
            if self.scale is None
            else jnp.full_like(left, self.scale)
        )
        # Single precision is ample for exploring, and quicker to draw.
        normals = jax.random.normal(key, (len(left), *past.weights_shape), jnp.float32)

        def step(stage: Stage, later: Values, own: tuple[Array, Array]) -> tuple[Plan, None]:
            scale, z = own
            return lsvi.plan_of(past, stage.moved(stage.fit(later, ridge), scale * z)), None

        plan, _ = lsvi.backwards(past, step, (scales, normals), past.cap(self.scale is not None))
        return state, plan, {}
