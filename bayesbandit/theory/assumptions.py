"""Each theorem's assumptions. A function yields those that a run breaks, in words."""

import math
from collections.abc import Iterator
from typing import Any, TypeGuard

from bayesbandit.policies import DSOFUL, FGTS
from bayesbandit.priors import Finite
from bayesbandit.samplers import Auto, Exact
from bayesbandit.theory import arguments, nets, rates, tuning
from bayesbandit.theory.arguments import ROUNDED_ONE, Oful
from bayesbandit.theory.summary import WorldSummary

_SAME_ORDER = 2  # a setting within this factor of a theorem's is of the same order
_SAME_VALUE = 1e-6  # a setting this close to a theorem's, relative to its size, is the theorem's
_HEAVY_TAILS = "the noise is not sub-Gaussian"


def fgts(world: WorldSummary, policy: FGTS) -> Iterator[str]:
    """Assumptions 3.1 and 3.2 of the feel-good paper, and those of its Lemma D.4."""
    prior = policy.prior
    if type(prior) is not Finite:
        yield "the prior is not a finite net"
    yield from _bounded_world(world)
    yield from _loss_of_algorithm_1(policy)
    if type(prior) is Finite:
        net = nets.net(world, policy, prior)
        if type(policy.sampler) not in (Auto, Exact):
            yield "draws are not exact"
        if net.norm > ROUNDED_ONE:
            yield "the net leaves the unit ball"
        if net.epsilon > 1:
            yield "the net does not cover θ"
        if prior.most_switches and world.rounds > (policy.horizon or 0):
            yield "the run is longer than the horizon"


def _bounded_world(world: WorldSummary) -> Iterator[str]:
    if world.largest_reward > ROUNDED_ONE:
        yield "rewards are not within ±1"
    if world.theta_norm > ROUNDED_ONE:
        yield f"‖θ‖ reaches {world.theta_norm:.3g}, above 1"
    if world.feature_norm > ROUNDED_ONE:
        yield f"‖a‖ reaches {world.feature_norm:.3g}, above 1"
    if world.misspecification > 1:
        yield "ζ is above 1"


def _loss_of_algorithm_1(policy: FGTS) -> Iterator[str]:
    beta = policy.inverse_temperature
    if not isinstance(beta, float) or beta > tuning.INVERSE_TEMPERATURE:
        yield "β is not fixed at 0.01 or less"
    if not allows_feel_good(policy.feel_good):
        yield "λ is not fixed above 0 and at most 1"
    if policy.smooth is not None:
        yield "the maximum is smoothed"
    # No a·θ is above 1 here, so a higher clip never binds.
    clip_binds = not isinstance(policy.clip, str | None) and policy.clip < 1
    if clip_binds or policy.smooth_clip is not None:
        yield "the feel-good term is clipped"


def allows_feel_good(feel_good: Any) -> TypeGuard[float]:
    """Whether the proof in Appendix D of the feel-good paper covers this λ."""
    return isinstance(feel_good, float) and 0 < feel_good <= 1


def fgts_rate(world: WorldSummary, policy: Any) -> Iterator[str]:
    """The rate also needs a net as fine and as small as the paper's, and a λ of the tuned order."""
    broken = list(fgts(world, policy))
    if broken:
        yield from broken
        return
    net = nets.net(world, policy, policy.prior)
    if policy.inverse_temperature < tuning.INVERSE_TEMPERATURE / _SAME_ORDER:
        yield "β is not of the order of the proof's 0.01"
    papers = arguments.papers_net(world)
    coarsest = max(papers.epsilon, math.sqrt(world.dim / world.rounds)) + world.misspecification
    if net.epsilon > coarsest:
        yield "the net is too coarse"
    if net.entropy > _SAME_ORDER * papers.entropy:
        yield "the class of policies is larger than this setting needs"

    sizes: dict[str, Any] = {
        "dim": world.dim,
        "rounds": world.rounds,
        "entropy": net.entropy,
        "epsilon": net.epsilon,
        "misspecification": world.misspecification,
    }
    least = tuning.feel_good(**sizes) / _SAME_ORDER
    most = tuning.best_feel_good(**sizes) * _SAME_ORDER
    if not least <= policy.feel_good <= most:
        yield f"λ is not of the tuned order, {least:.2g} to {most:.2g}"


def oful(world: WorldSummary, policy: Oful) -> Iterator[str]:
    """The assumptions of `explicit.oful_regret`."""
    if world.noise is None:
        yield _HEAVY_TAILS
    least_radius = arguments.oful_radius(world, policy)
    if not _is_at_least(policy.radius, least_radius):
        yield f"the radius is not fixed at {least_radius:.4g} or more"
    if not _is_at_least(policy.ridge, world.feature_norm**2):
        yield "the ridge is not fixed at max ‖a‖² or more"
    if not _is_at_least(arguments.widened_for(policy), world.misspecification):
        yield f"the radius is not widened for ζ = {world.misspecification:.3g}"


def oful_rate(world: WorldSummary, policy: Oful) -> Iterator[str]:
    """The rate is in the world's ζ, so the policy's must be of that order."""
    yield from oful(world, policy)
    if arguments.widened_for(policy) > _SAME_ORDER * world.misspecification:
        yield "the radius is widened for more than twice the world's ζ"


def lints(world: WorldSummary, policy: Any) -> Iterator[str]:
    """The assumptions of `rates.lints_upper`, which no `LinTS` meets."""
    if world.noise is None:
        yield _HEAVY_TAILS
    if world.misspecification > 0:
        yield "the world is misspecified"
    yield "the proof lets the spread of the draws grow as √(d·log t)"


def forgetting(world: WorldSummary, policy: Any) -> Iterator[str]:
    """The assumptions of `rates.forgetting_upper`, which is known only up to its orders."""
    if world.misspecification > 0:
        yield "the world is misspecified"
    yield "the proof needs a window tuned to the path length, and a wider radius"


def selection(world: WorldSummary, policy: DSOFUL) -> Iterator[str]:
    """Section 3 and Theorem 5.1 of the gap paper."""
    theorem = tuning.selection_constants(**arguments.for_selection(world))
    if world.noise is None:
        yield _HEAVY_TAILS
    least, greatest = world.mean_range
    if least < 0 or greatest > ROUNDED_ONE:
        yield "mean rewards are not from 0 to 1"
    if world.misspecification > theorem.threshold:
        yield f"ζ = {world.misspecification:.3g} is above the {theorem.threshold:.3g} allowed"

    given = (policy.threshold, policy.radius, policy.ridge)
    wanted = (theorem.threshold, theorem.radius, theorem.ridge)
    if not all(map(_is_close, given, wanted)):
        yield (
            f"Γ, β and λ are not the theorem's {theorem.threshold:.3g}, {theorem.radius:.3g} "
            f"and {theorem.ridge:.3g}"
        )


def mdp(world: WorldSummary, policy: Any) -> Iterator[str]:
    """Theorem 7.4 of the gap paper. It gives only orders, so no run can be shown to meet it."""
    order = rates.mdp_misspecification(
        dim=world.dim, stages=world.env.problem.stages, gap=world.gap or 0
    )
    if world.misspecification > order:
        yield f"ζ = {world.misspecification:.3g} is above the order allowed, {order:.3g}"
    yield "Γ and β cannot be checked, as the theorem gives only their orders"


def hard(world: WorldSummary) -> Iterator[str]:
    """Theorem 5.4 of the gap paper, for a `HardInstance`."""
    if world.env.gap > 1:
        yield "Δ is above 1"
    if world.env.noise != 1:
        yield "the noise is not standard normal"
    if world.env.seed is not None:
        yield "a seed fixes one instance, and the bound is a mean over instances"
    if world.rounds > world.env.arms:
        yield "with more rounds than arms it speaks only of the worst instance"


_FOR_FGTS = "theta", "feature_norm", "largest_reward"
_FOR_OFUL = "noise", "theta_norm", "feature_norm"
_FACTS_NEEDED: dict[Any, tuple[str, ...]] = {
    fgts: _FOR_FGTS,
    fgts_rate: _FOR_FGTS,
    oful: _FOR_OFUL,
    oful_rate: _FOR_OFUL,
    lints: ("noise",),
    selection: (*_FOR_OFUL, "gap", "mean_range"),
}


def lacking(check: Any, world: WorldSummary) -> list[str]:
    """If one of the functions above cannot judge this world, a note of the facts that it lacks."""
    return note_of(world.lacking(*_FACTS_NEEDED.get(check, ())))


def note_of(lacking_facts: list[str]) -> list[str]:
    return [f"lacks the facts {', '.join(lacking_facts)}"] if lacking_facts else []


def _is_at_least(setting: float | None, least: float) -> bool:
    """Whether a setting is fixed, and up to rounding is large enough."""
    return setting is not None and setting * ROUNDED_ONE >= least


def _is_close(setting: float | None, wanted: float) -> bool:
    return setting is not None and math.isclose(setting, wanted, rel_tol=_SAME_VALUE)
