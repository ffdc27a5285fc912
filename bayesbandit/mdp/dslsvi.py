"""DS-LSVI: optimistic value iteration that learns only from episodes that were uncertain."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from bayesbandit.core import checks, compiled
from bayesbandit.core.protocols import Info, Scalar
from bayesbandit.mdp import lsvi
from bayesbandit.mdp.lsvi import Past
from bayesbandit.mdp.protocol import Episode, EpisodicPolicy, EpisodicProblem, Plan, Values
from bayesbandit.mdp.stages import Stage

Widths = Float[Array, "stages states actions"]


class State(NamedTuple):
    """The kept episodes, and what follows from them until another is kept.

    Attributes:
        past: The kept episodes.
        plan: The optimistic values.
        widths: ‖φ‖ in the norm of U⁻¹.
        stale: Whether `past` has changed since `plan` and `widths` were found.
        seen: The number of all episodes.
    """

    past: Past
    plan: Plan
    widths: Widths
    stale: Bool[Array, ""]
    seen: Int[Array, ""]

    @property
    def cache_fields(self) -> tuple[str, ...]:
        return "plan", "widths", "stale"


class DSLSVI(EpisodicPolicy):
    """LSVI-UCB with data selection, for MDPs that are only nearly linear.

    At each of the H stages, from the last back, with U = ridge + Σφφᵀ over the kept episodes:

        w = U⁻¹Σφ(r + V(s′)),   Q = φ·w + β‖φ‖,   V = min(max Q, H),   where ‖φ‖² = φᵀU⁻¹φ

    It plays the action with the highest Q, and keeps an episode only if some stage had ‖φ‖ ≥ Γ.
    Each episode reports `kept`. With R the largest |reward| so far, the cap is RH if R is
    above 1. If β is left out it is 2RH, and no choice depends on the units of rewards or features.

    Args:
        threshold: Γ. At 0 this is LSVI-UCB. Left out, 2/√k in episode k, and at most half the
            longest φ: what skipping can cost then grows as √k, like the worst case of LSVI-UCB,
            whatever the gap.
        radius: β. Left out, R·√(m·log(n + 2))/2 with m stages to go, after n kept episodes.
        ridge: Left out, it is the paper's 1 if `radius` is given, and otherwise a weak one that
            follows the features' second moments.

    References:
        "On the Interplay Between Misspecification and Sub-optimality Gap: From Linear Contextual
        Bandits to Linear MDPs", Section 7.2, Algorithm 2. LSVI-UCB is from Jin, Yang, Wang and
        Jordan (2020), "Provably Efficient Reinforcement Learning with Linear Function
        Approximation".

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.LinearMDP(states=3, actions=2, stages=2, dim=2, seed=0)
        >>> result = bb.simulate(env, bb.DSLSVI(threshold=0.2), rounds=200)
        >>> result.data.kept.sum().item() < 100  # it skips most episodes
        True
    """

    threshold: float | None
    radius: float | None
    ridge: float | None

    def __init__(
        self,
        *,
        threshold: float | None = None,
        radius: float | None = None,
        ridge: float | None = None,
    ) -> None:
        self.threshold = checks.optional_number("threshold", threshold, least=0)
        self.radius = checks.optional_number("radius", radius, least=0, most=checks.LARGEST)
        self.ridge = checks.optional_number("ridge", ridge, above=0)

    def init(self, problem: EpisodicProblem, key: PRNGKeyArray) -> State:
        past = Past.empty(problem)
        plan, widths = jax.tree.map(jnp.zeros_like, jax.eval_shape(self._plan_afresh, past))
        return State(past, plan, widths, stale=jnp.array(True), seen=jnp.zeros((), int))

    def choose(self, state: State, key: PRNGKeyArray) -> tuple[State, Plan, Info]:
        known = state.plan, state.widths
        plan, widths = compiled.update_if(
            state.stale, lambda _: self._plan_afresh(state.past), known
        )
        return state._replace(plan=plan, widths=widths, stale=jnp.array(False)), plan, {}

    def update(self, state: State, episode: Episode) -> tuple[State, Info]:
        seen = state.seen + 1
        widths = state.widths[jnp.arange(len(episode.states)), episode.states, episode.actions]
        kept = jnp.where(episode.taken, widths, 0).max() >= self._threshold(seen, state.past)
        # A reward beyond all earlier ones changes the default radius, so it is not skipped.
        kept |= (self.radius is None) & (jnp.abs(episode.rewards).max() > 2 * state.past.largest)
        past = compiled.update_if(kept, lambda past: past.add(episode), state.past)
        return state._replace(past=past, stale=kept, seen=seen), {"kept": kept}

    def with_past(self, state: State, past: Past) -> State:
        return state._replace(past=past, stale=jnp.array(True))

    def _plan_afresh(self, past: Past) -> tuple[Plan, Widths]:
        ridge, left = past.ridge_beside(self.ridge, self.radius), lsvi.stages_left(past)
        radii = past.unit * jnp.sqrt(left * jnp.log(past.episodes + 2)) / 2
        if self.radius is not None:
            radii = jnp.full_like(left, self.radius)

        def step(stage: Stage, later: Values, radius: Scalar) -> tuple[Plan, Array]:
            weights, root = stage.fit(later, ridge)
            plan, widths = lsvi.plan_of(past, weights), stage.widths(past.features, root)
            roots = None if plan.weights is None else radius * root
            return Plan(plan.q + radius * widths, plan.weights, roots), widths

        return lsvi.backwards(past, step, radii, past.cap(self.radius is not None))

    def _threshold(self, seen: Int[Array, ""], past: Past) -> Scalar | float:
        if self.threshold is not None:
            return self.threshold
        longest = past.sums.longest(past.features, past.ridge_beside(self.ridge, self.radius))
        return jnp.minimum(2 / jnp.sqrt(seen), longest / 2)
