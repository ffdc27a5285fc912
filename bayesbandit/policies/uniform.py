"""No learning at all."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from bayesbandit.core.frozen import ByArm, Frozen
from bayesbandit.core.observations import Correction, Weight
from bayesbandit.core.policy import BasePolicy
from bayesbandit.core.protocols import Arm, Info, Offer, Problem, Scalar, Scores
from bayesbandit.mdp.uniform import RandomActions


class Uniform(BasePolicy):
    """Play each of the K arms on offer with the chance 1/K.

    Every arm's score is 0, so all of them tie. Its regret is what a policy that learns must beat.

    Examples:
        >>> import bayesbandit as bb
        >>> env = bb.envs.Linear(dim=2, arms=3, noise=0.1)
        >>> result = bb.simulate(env, bb.Uniform(), rounds=200)
        >>> round(result.summary().regret.item(), -2)  # to the nearest hundred
        100.0
    """

    plays_ball: ClassVar[bool] = True

    def init(self, problem: Problem, key: PRNGKeyArray) -> None:
        return None

    def choose(self, state: None, offer: Offer, key: PRNGKeyArray) -> tuple[None, Scores, Info]:
        return None, jnp.zeros(offer.mask.shape), {}

    def update(
        self, state: None, offer: Offer, arm: Arm, reward: Scalar, weight: Weight = 1
    ) -> tuple[None, Info]:
        return None, {}

    def corrected(self, state: None, correction: Correction) -> None:
        return None

    def in_episodes(self) -> RandomActions:
        """Its form for MDPs."""
        return RandomActions()

    def frozen(self, state: None, problem: Problem, draws: int, key: PRNGKeyArray) -> Frozen:
        return ByArm(np.zeros((1, 1)))
