"""Thompson sampling for clicks, on arms without features."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from bayesbandit.core import checks
from bayesbandit.core.blocks import take
from bayesbandit.core.frozen import ByArm, Frozen
from bayesbandit.core.observations import Correction, Weight
from bayesbandit.core.policy import BasePolicy
from bayesbandit.core.predictor import Predictor, generator_of
from bayesbandit.core.protocols import Arm, Info, Offer, Problem, Scalar, Scores
from bayesbandit.linear.pooling.arms import by_arm, pooled_arms


class Outcomes(NamedTuple):
    """Each arm's sum of r, and its sum of 1 − r."""

    successes: Float[Array, " arms"]
    failures: Float[Array, " arms"]

    def add(self, arm: Arm, reward: Scalar, weight: Weight) -> "Outcomes":
        successes = self.successes.at[arm].add(weight * reward)
        return Outcomes(successes, self.failures.at[arm].add(weight * (1 - reward)))

    def with_only_arms(self, kept: np.ndarray, fresh: "Outcomes") -> "Outcomes":
        return take(self, kept)


class BetaTS(BasePolicy):
    """Draw each arm's click rate from its Beta posterior, and play the highest.

    An arm with s clicks in n plays has the score

        p ~ Beta(successes + s, failures + n − s)

    An arm is a name or a row. Features and contexts are ignored. A reward between 0 and 1 counts
    as that part of a click.

    Args:
        successes: The prior's first parameter.
        failures: Its second.

    References:
        Thompson (1933), "On the Likelihood that One Unknown Probability Exceeds Another in View of
        the Evidence of Two Samples".

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.MultiArmed([0.2, 0.8])
        >>> result = bb.simulate(env, bb.BetaTS(), rounds=200)
        >>> (result.data.arm == 1).mean().item() > 0.8  # the better arm's share
        True
    """

    reward_range: ClassVar[tuple[float, float]] = (0.0, 1.0)

    successes: float
    failures: float

    def __init__(self, *, successes: float = 1.0, failures: float = 1.0) -> None:
        self.successes = checks.number("successes", successes, above=0)
        self.failures = checks.number("failures", failures, above=0)

    def init(self, problem: Problem, key: PRNGKeyArray) -> Outcomes:
        return Outcomes(jnp.zeros(problem.arms), jnp.zeros(problem.arms))

    def choose(
        self, seen: Outcomes, offer: Offer, key: PRNGKeyArray
    ) -> tuple[Outcomes, Scores, Info]:
        rates = jax.random.beta(key, self.successes + seen.successes, self.failures + seen.failures)
        return seen, rates, {}

    def update(
        self, seen: Outcomes, offer: Offer, arm: Arm, reward: Scalar, weight: Weight = 1
    ) -> tuple[Outcomes, Info]:
        return seen.add(arm, reward, weight), {}

    def corrected(self, seen: Outcomes, correction: Correction) -> Outcomes:
        _, arm, reward, weight = correction.new
        return seen.add(arm, reward, weight).add(arm, correction.old.reward, -correction.old.weight)

    def is_scale_free(self) -> bool:
        return True

    def predictor(
        self, seen: Outcomes, problem: Problem, draws: int, key: PRNGKeyArray
    ) -> Predictor:
        """From the first reward on, the arms' own spread takes the place of the given prior."""
        generator = generator_of(key)
        plays = seen.successes + seen.failures
        if plays.any():
            return pooled_arms(plays, seen.successes, seen.successes.sum(), draws, generator)
        rates = generator.beta(self.successes, self.failures, (problem.arms + 1, draws))
        return by_arm(rates)

    def frozen(self, seen: Outcomes, problem: Problem, draws: int, key: PRNGKeyArray) -> Frozen:
        # One more arm, which was never played, stands for any that come later.
        successes = self.successes + jnp.pad(seen.successes, (0, 1))
        failures = self.failures + jnp.pad(seen.failures, (0, 1))
        rates = jax.random.beta(key, successes[None], failures[None], (draws, successes.size))
        return ByArm(np.array(rates))
