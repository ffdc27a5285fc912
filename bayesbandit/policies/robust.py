"""The robust linear bandit: test whether rewards are linear, and then commit to the answer."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from bayesbandit.core import checks, compiled
from bayesbandit.core.frozen import Favouring, Frozen
from bayesbandit.core.observations import Correction, Observation
from bayesbandit.core.predictor import Predictor, generator_of
from bayesbandit.core.protocols import Arm, Info, Offer, Problem, Scalar, Scores
from bayesbandit.linear import ridge
from bayesbandit.linear.pooling.rewards import pooled
from bayesbandit.linear.ridge import Ridge
from bayesbandit.linear.statistics import Statistics
from bayesbandit.policies.linucb import frozen_bounds, upper_bounds
from bayesbandit.policies.regression import Penalised
from bayesbandit.policies.ucb import Tally


class LinearityTest(NamedTuple):
    """The test's arms, its data and its verdict.

    Attributes:
        sampled: Marks the d + 1 arms that it plays.
        probe: The one of them whose mean the others must predict.
        features: The sum of the probe's features over its plays.
        others: The statistics of the other arms' plays.
        over: Whether it has been decided.
        linear: Whether linearity stands.
    """

    sampled: Bool[Array, " arms"]
    probe: Arm
    features: Float[Array, " dim"]
    others: Statistics
    over: Bool[Array, ""]
    linear: Bool[Array, ""]

    def add(self, offer: Offer, arm: Arm, reward: Scalar) -> "LinearityTest":
        """Add one round. The probe's rewards are in the tally, so it needs only features."""
        _, played = offer.played(arm)
        return jax.lax.cond(
            arm == self.probe,
            lambda: self._replace(features=self.features + played),
            lambda: self._replace(others=self.others.add(Observation(offer, arm, reward))),
        )

    def without_hidden_arm(self, tally: Tally, offer: Offer) -> "LinearityTest":
        """Swap a hidden test arm that was never played for the next unplayed arm on offer."""
        unplayed = tally.counts == 0
        hidden = self.sampled & unplayed & ~offer.mask
        spare = ~self.sampled & unplayed & offer.mask
        old = hidden.argmax()
        following = (old + jnp.roll(spare, -old).argmax()) % spare.size
        new = jnp.where(hidden.any() & spare.any(), following, old)
        sampled = self.sampled.at[old].set(False).at[new].set(self.sampled[old])
        return self._replace(sampled=sampled, probe=jnp.where(self.probe == old, new, self.probe))

    def with_only_arms(self, kept: np.ndarray, fresh: "LinearityTest") -> "LinearityTest":
        """Named arms have no test."""
        return fresh


class State(NamedTuple):
    """LinUCB's regression and UCB's tally, both of all rounds, and the test that picks one."""

    fit: Ridge
    tally: Tally
    test: LinearityTest


class RobustLinear(Penalised):
    """Test whether rewards are linear; then play as `LinUCB` if they are, and as `UCB` if not.

    The test plays d + 1 random arms `plays` times each, and fits θ̂ and V to the first d. Linearity
    stands if that fit predicts the mean reward r̄ of the last arm, a, so well that two confidence
    intervals meet:

        |a·θ̂ − r̄| ≤ (z + √ridge·‖θ̂‖)·‖a‖ + z/√plays,   where ‖a‖² = aᵀV⁻¹a, z = σ̂·√(2·log(2/δ))

    A test arm that is hidden before its first play gives its place to one on offer. The test waits
    for any other, and the verdict so far decides the play meanwhile. Each round reports that as
    `linear`. Named arms share no weights, so for them there is nothing to test and it is `LinUCB`.

    Args:
        plays: The plays of each arm in the test.
        failure: The chance δ with which each interval may miss.
        radius: That of `LinUCB`.
        ridge: That of `LinUCB`, and of the test's regression.

    References:
        The outline is that of Ghosh, Chowdhury and Gopalan (2017), "Misspecified Linear Bandits",
        and the intervals are ours. It is the baseline RLB in "On the Interplay Between
        Misspecification and Sub-optimality Gap: From Linear Contextual Bandits to Linear MDPs",
        Section 8.1.

    Examples:
        >>> import bayesbandit as bb
        >>> features = [[1, 0], [0, 1], [1, 1]]
        >>> means = [1, 1, 0]  # a linear model would give the last arm 2
        >>> env = bb.envs.Arrays(features, means, noise=0.1)
        >>> result = bb.simulate(env, bb.RobustLinear(ridge=0.01), rounds=200)
        >>> bool(result.data.linear.isel(round=-1))
        False
    """

    plays: int = eqx.field(static=True)
    failure: float
    radius: float | None

    def __init__(
        self,
        *,
        plays: int = 10,
        failure: float = 0.05,
        radius: float | None = None,
        ridge: float | None = None,
    ) -> None:
        super().__init__(ridge=ridge)
        self.plays = checks.integer("plays", plays)
        self.failure = checks.number("failure", failure, above=0, most=1)
        self.radius = checks.optional_number("radius", radius, least=0)

    def init(self, problem: Problem, key: PRNGKeyArray) -> State:
        shuffled = jax.random.permutation(key, problem.arms)
        tested_arms = shuffled[: problem.dim + 1]
        test = LinearityTest(
            sampled=jnp.zeros(problem.arms, bool).at[tested_arms].set(True),
            probe=tested_arms[-1],
            features=jnp.zeros(problem.dim),
            others=Statistics.empty(problem),
            over=jnp.array(problem.per_arm),
            linear=jnp.array(True),
        )
        return State(ridge.init(problem, self.penalty), Tally.empty(problem.arms), test)

    def choose(self, state: State, offer: Offer, key: PRNGKeyArray) -> tuple[State, Scores, Info]:
        linucb_scores = upper_bounds(state.fit, offer, self.radius)
        ucb_scores = state.tally.upper_bounds(radius=None)
        scores = jnp.where(state.test.linear, linucb_scores, ucb_scores)
        owed = self._owed(state.test, state.tally) & offer.mask
        testing = owed.any() & ~state.test.over
        # As scores, the marks make the arms that are owed a play tie for first place.
        return state, jnp.where(testing, owed, scores), {}

    def update(self, state: State, offer: Offer, arm: Arm, reward: Scalar) -> tuple[State, Info]:
        fit = self.learn(state.fit, Observation(offer, arm, reward))
        tally = state.tally.add(arm, reward)

        def advance(test: LinearityTest) -> LinearityTest:
            test = test.add(offer, arm, reward).without_hidden_arm(tally, offer)
            return self._decide_if_due(test, tally, offer)

        test = compiled.update_if(~state.test.over, advance, state.test)
        return State(fit, tally, test), {"linear": test.linear}

    def corrected(self, state: State, correction: Correction) -> State:
        """A verdict that is final stays."""
        fit, tally, test = state
        is_in_others = ~test.over & (correction.new.arm != test.probe)
        others = compiled.update_if(
            is_in_others, lambda sums: sums.corrected(correction), test.others
        )
        fit = ridge.corrected(fit, self.rule, correction)
        return State(fit, tally.corrected(correction), test._replace(others=others))

    def states_no_model(self) -> bool:
        """Its test may find that the features mislead."""
        return False

    def predictor(self, state: State, problem: Problem, draws: int, key: PRNGKeyArray) -> Predictor:
        if not state.test.linear:
            return state.tally.predictor(draws, key)
        return pooled(state.fit.statistics, draws, generator_of(key))

    def frozen(self, state: State, problem: Problem, draws: int, key: PRNGKeyArray) -> Frozen:
        fit, tally, test = state
        bounds = frozen_bounds(fit, self.radius) if test.linear else tally.frozen_bounds(None)
        if test.over:
            return bounds
        return Favouring(bounds, np.flatnonzero(self._owed(test, tally)))

    def _owed(self, test: LinearityTest, tally: Tally) -> Bool[Array, " arms"]:
        """Marks the arms that the test has yet to play enough."""
        return test.sampled & (tally.counts < self.plays)

    def _decide_if_due(self, test: LinearityTest, tally: Tally, offer: Offer) -> LinearityTest:
        """Give a verdict once no arm on offer is owed a play. It is final once no arm at all is."""
        owed = self._owed(test, tally)
        is_due = (tally.counts[test.probe] > 0) & ~(owed & offer.mask).any()
        linear = jax.lax.cond(
            is_due, lambda: self._intervals_meet(test, tally), lambda: test.linear
        )
        return test._replace(over=~owed.any(), linear=linear)

    def _intervals_meet(self, test: LinearityTest, tally: Tally) -> Bool[Array, ""]:
        """Whether the other arms predict the probe's mean reward within the errors of both."""
        fit = ridge.solve(test.others, self.penalty(test.others))
        theta = fit.mean[0]  # arms that are tested share one block of weights
        plays = tally.counts[test.probe]
        probe_features = test.features / plays
        error = jnp.abs(probe_features @ theta - tally.means[test.probe])

        # As in OFUL's ellipsoid, one term is for the noise and one for the ridge's pull on θ.
        noise = jnp.sqrt(2 * fit.noise_variance * jnp.log(2 / self.failure))
        pull = jnp.sqrt((fit.penalty.ridge * (theta - fit.penalty.centre) ** 2).sum())
        probe_width = jnp.linalg.norm(probe_features @ fit.root[0])
        prediction_margin = (noise + pull) * probe_width
        mean_margin = noise / jnp.sqrt(plays)
        return error <= prediction_margin + mean_margin
