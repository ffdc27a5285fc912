"""Feel-good Thompson sampling for MDPs."""

from typing import Any, Literal, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from bayesbandit.core import checks, steps
from bayesbandit.core.blocks import take
from bayesbandit.core.checks import InputError
from bayesbandit.core.draws import Draws, DrawSettings
from bayesbandit.core.protocols import Info
from bayesbandit.mdp import lsvi
from bayesbandit.mdp.drawing import Drawing, State
from bayesbandit.mdp.lsvi import Past
from bayesbandit.mdp.protocol import Plan, Values
from bayesbandit.mdp.stages import Fit, Stage
from bayesbandit.mdp.targets import AllStages, Tilted
from bayesbandit.model.targets import TiltedGaussian
from bayesbandit.samplers import Auto, Exact
from bayesbandit.samplers.auto import SamplerChoice, has_several_chains, sampler_for
from bayesbandit.samplers.base import Sampler
from bayesbandit.samplers.registry import resolve

_COLDNESS = 4.0  # β·σ̂², where Bayes' rule has 1/2
_OPTIMISM = 0.7  # λ·√n/σ̂
# While no step has varied, σ̂ is this share of the upside over the fourth root of the episodes.
_DOUBT = 0.25


class FGLSVI(Drawing):
    """Value iteration in which each stage's weights are drawn from a feel-good posterior.

    Before each episode it goes back through the stages. With V the greatest Q of the stage after,
    it draws from

        p(w) ∝ N(w; 0, scale²) · exp(−β Σ (r + V(s′) − φ(s, a)·w)² + β Σ λ max φ(s, ·)·w)

    The sums run over that stage's past steps, and Q = φ·w. V is held within ±2RH, where R is the
    largest |reward| so far. With λ = 0 this is randomised least-squares value iteration.

    The feel-good term in every stage is this library's own, and no theorem covers it.

    Args:
        sampler: As for `FGTS`, with one chain for each stage. On a table "auto" draws exactly.
        inverse_temperature: β. Left out, 4/σ̂², where σ̂² is the estimated variance of r + V(s′) in
            that stage, or on a table in that stage and state.
        feel_good: λ. Left out, 0.7σ̂/√n, where n is the visits of the state, or under features the
            visits that its actions' widths amount to.
        scale: The prior's standard deviation. Left out, that under which Q has one of about RH.
        tilt: "every" stage, or as in the published forms the "first" alone. That can steer the
            later stages only if all are drawn together, so one chain then moves all their weights.

    References:
        The tilt of the first stage is from Dann, Mohri, Zhang and Zimmert (2021), "A Provably
        Efficient Model-Free Posterior Sampling Method for Episodic Reinforcement Learning".

    Examples:
        >>> import bayesbandit as bb
        >>> regret = bb.simulate(bb.envs.DeepSea(size=3), bb.FGLSVI(), rounds=200).data["regret"]
        >>> bool(regret[..., 100:].mean() < 0.1)
        True
    """

    sampler: SamplerChoice
    inverse_temperature: float | None
    feel_good: float | None
    scale: float | None
    tilt: str = eqx.field(static=True)

    def __init__(
        self,
        *,
        sampler: Any = "auto",
        inverse_temperature: float | None = None,
        feel_good: float | None = None,
        scale: float | None = None,
        tilt: Literal["every", "first"] = "every",
    ) -> None:
        self.sampler = resolve(sampler)
        if has_several_chains(self.sampler):
            raise InputError(
                "under FGLSVI a sampler has one chain for each stage; leave chains out"
            )
        self.inverse_temperature = checks.optional_number(
            "inverse_temperature", inverse_temperature, above=0
        )
        self.feel_good = checks.optional_number("feel_good", feel_good, least=0)
        self.scale = checks.optional_number("scale", scale, above=0)
        self.tilt = checks.one_of("tilt", tilt, ("every", "first"))

    def choose(self, state: State, key: PRNGKeyArray) -> tuple[State, Plan, Info]:
        """Draw each stage's weights in turn, from the last stage back."""
        past, sampler = state.past, self._sampler(state.past)
        if self.tilt == "first":
            target = self._all_stages(past)
            redraw_key, key = jax.random.split(key)
            chain = state.chains._replace(z=target.redrawn(state.chains.z, redraw_key))
            chain, info = sampler.advance(chain, target, key)
            plan = target.plan(chain.z)
            return State(past, chain), _unless(~sampler.healthy(chain), plan), info

        def step(stage: Stage, later: Values, own: tuple[Any, PRNGKeyArray]) -> tuple[Plan, Any]:
            chains, key = own
            posterior = self._posterior(past, stage, later)
            if chains is None:
                return lsvi.plan_of(past, posterior.exact_draw(key)), (None, {})
            targets = _targets(past, posterior, key)
            chains, info = _each(
                sampler.advance, chains, targets, jax.random.split(key, len(targets.mean))
            )
            weights = _each(TiltedGaussian.theta, targets, chains.z).reshape(past.weights_shape)
            failed = ~_each(sampler.healthy, chains).all()
            return _unless(failed, lsvi.plan_of(past, weights)), (chains, info)

        keys = jax.random.split(key, past.problem.stages)
        plan, (chains, info) = lsvi.backwards(past, step, (state.chains, keys), past.reach)
        summary = {
            name: each.any() if each.dtype == bool else each.mean() for name, each in info.items()
        }
        return State(past, chains), plan, summary

    def _posterior(self, past: Past, stage: Stage, later: Values) -> Tilted:
        """One stage's posterior, given the values of the next."""
        noise = _noise(past, stage, later)
        beta = _COLDNESS / noise if self.inverse_temperature is None else self.inverse_temperature
        precision = (
            past.unit_ridge * (2 / past.reach) ** 2
            if self.scale is None
            else past.ridge(self.scale**-2)
        )
        mean, root = stage.fit(later, precision / (2 * beta))

        lambda_: Any = self.feel_good
        if lambda_ is None:
            widths = stage.widths(past.features, root)
            known = jnp.where(widths > 0, widths**-2, 0).sum(1, keepdims=True)
            lambda_ = _OPTIMISM * jnp.sqrt(noise / known.clip(1))
        tilts = beta * lambda_ * stage.visits.sum(1, keepdims=True)
        return Tilted(Fit(mean, root / jnp.sqrt(2 * beta)), tilts[:, 0])

    def _all_stages(self, past: Past) -> AllStages:
        """The target of the published form. The first stage's β and λ are those at z = 0."""
        shape = past.problem.stages, *past.weights_shape

        def step(stage: Stage, later: Values, z: Array) -> tuple[Plan, Array]:
            gaussian, tilts = self._posterior(past, stage, later)
            return lsvi.plan_of(past, stage.moved(gaussian, z)), tilts

        def plan_and_tilts(z: Array) -> tuple[Plan, Array]:
            return lsvi.backwards(past, step, z.reshape(shape), past.reach)

        _, tilts = plan_and_tilts(origin := jnp.zeros(shape))
        return AllStages(lambda z: plan_and_tilts(z)[0], origin.size, tilts[0], past.episodes)

    def _sampler(self, past: Past) -> Sampler:
        kind = AllStages if self.tilt == "first" else TiltedGaussian
        return sampler_for(self.sampler, kind, online=True, population=1)

    def with_new_chain(self, state: State, key: PRNGKeyArray) -> State:
        past, sampler = state.past, self._sampler(state.past)
        if self.tilt == "first":
            return State(past, sampler.init(self._all_stages(past), key))
        if past.problem.tabular and isinstance(self.sampler, Auto | Exact):
            return State(past)
        posterior = self._posterior(past, past.stage(0), jnp.zeros(past.problem.states))
        targets = _targets(past, posterior, key)
        keys = jax.random.split(key, (past.problem.stages, len(targets.mean)))
        return State(past, jax.vmap(lambda own: _each(sampler.init, targets, own))(keys))

    def posterior(self, state: State, request: DrawSettings, key: PRNGKeyArray) -> Draws:
        if request.sampler is not None:
            policy = self.with_sampler(request.sampler)
            state = steps.with_new_chain(policy, state, key)
            return policy.posterior(state, request._replace(sampler=None), key)
        draws = super().posterior(state, request, key)
        if state.chains is None:
            return draws
        sampler = self._sampler(state.past)
        if not np.isfinite(draws.sites["q"]).all():
            raise self.fault(state)
        return draws._replace(
            sampler=repr(sampler), adjusted=sampler.adjusted, mode_search=sampler.mode_search
        )

    def with_sampler(self, sampler: Any) -> Self:
        return type(self)(**self.all_arguments() | {"sampler": sampler})

    @property
    def reference_sampler(self) -> SamplerChoice:
        """The sampler whose draws `diagnose` holds the played ones against."""
        return Auto(steps=3)

    def fault(self, state: State) -> Exception:
        if isinstance(self.sampler, Exact):
            return InputError(
                "sampler='exact' has no independent draws here. In an MDP they exist for a table, "
                "or with feel_good=0. Use sampler='auto'"
            )
        return checks.SamplerError(
            f"a chain of {self.sampler!r} has stalled or diverged; "
            "give it another step_size, or leave that out"
        )


def _noise(past: Past, stage: Stage, later: Values) -> Array:
    """σ̂². On a table each state has its own, as a column, which starts from that of the stage."""
    errors, freedom = stage.errors(later, past.unit_ridge)
    doubt = (_DOUBT * past.upside) ** 2 / jnp.sqrt(1 + past.episodes)
    of_stage = errors.sum() / (freedom.sum() + 1) + doubt
    return ((errors + of_stage) / (freedom + 1))[:, None] if errors.ndim else of_stage


def _targets(past: Past, posterior: Tilted, key: PRNGKeyArray) -> TiltedGaussian:
    """A stage's independent targets, stacked: one for each state of a table, and otherwise one."""
    if past.problem.tabular:
        return posterior.by_state(past.episodes, key)
    return jax.tree.map(
        lambda leaf: jnp.asarray(leaf)[None],
        posterior.over_features(past.features, past.episodes, key),
    )


def _each(function: Any, *stacked: Any) -> Any:
    """`jax.vmap`, which for a lone member would make every `cond` take both of its branches."""
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return jax.vmap(function)(*stacked)
    return jax.tree.map(lambda leaf: leaf[None], function(*take(stacked, 0)))


def _unless(failed: Array, plan: Plan) -> Plan:
    """Values of NaN stop the play, and `fault` then says why."""
    return plan._replace(q=jnp.where(failed, jnp.nan, plan.q))
