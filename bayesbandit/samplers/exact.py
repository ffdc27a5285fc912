"""Independent draws, where they exist."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PRNGKeyArray

from bayesbandit.core.checks import InputError
from bayesbandit.core.draws import ModeSearch
from bayesbandit.core.predictor import generator_of
from bayesbandit.core.protocols import Info, Offer, follows
from bayesbandit.posterior.target import ExactTarget, Target
from bayesbandit.samplers.base import BatchSampler, Draw, Sampler

NO_EXACT_DRAWS = (
    "sampler='exact' has no independent draws here. They exist for a finite prior, and for the "
    "Gaussian prior with feel_good=0 or with the same arms in every round and neither clip nor "
    "smooth. Use sampler='auto'"
)


class LatestDraw(NamedTuple):
    """A position, and whether the target could draw it exactly. The next draw needs neither."""

    z: Array
    exact: Bool[Array, ""]

    @property
    def cache_fields(self) -> tuple[str, ...]:
        return self._fields


class Exact(Sampler):
    """Asks the posterior for independent draws, and refuses one that has none.

        z ~ exp(−U(z)), afresh in each round

    A finite prior has them. So has the Gaussian prior with λ = 0, or with one arm set and the plain
    maximum; the unit ball counts as one set. An offer that would end them for good is refused
    before it is learnt.

    Source: "The Power of Feel-Good Thompson Sampling", Section 4.2, which assumes such draws.

    Examples:
        >>> import bayesbandit as bb
        >>> policy = bb.FGTS(sampler=bb.samplers.Exact())
        >>> env = bb.envs.MultiArmed([0.1, 0.9])
        >>> arms = bb.simulate(env, policy, rounds=200).data["arm"]
        >>> bool(arms.mean() > 0.7)  # mostly the better arm
        True
    """

    @property
    def mode_search(self) -> ModeSearch:
        return ModeSearch.EXACT

    def init(self, target: ExactTarget, key: PRNGKeyArray) -> LatestDraw:
        if not follows(target, ExactTarget):
            raise InputError(NO_EXACT_DRAWS)
        position = jax.eval_shape(lambda: target.draw(key))
        return LatestDraw(jnp.zeros_like(position), jnp.array(True))

    def advance(
        self, chain: LatestDraw, target: ExactTarget, key: PRNGKeyArray
    ) -> tuple[LatestDraw, Info]:
        return LatestDraw(target.draw(key), target.exact), {}

    def healthy(self, chain: LatestDraw) -> Bool[Array, ""]:
        return chain.exact

    def allows(self, target: ExactTarget, offer: Offer) -> Bool[Array, ""]:
        return target.exact_after(offer)

    def fault(self, chain: LatestDraw) -> Exception:
        return InputError(NO_EXACT_DRAWS)

    def check(self, target: Any) -> None:
        if not (follows(target, ExactTarget) and target.exact):
            raise InputError(NO_EXACT_DRAWS)

    def sample(
        self, target: ExactTarget, key: PRNGKeyArray, chains: int, draws: int, warmup: int
    ) -> tuple[Any, Info]:
        return super().sample(target, key, chains, draws, warmup=0)

    def next_draw(
        self, state: None, target: ExactTarget, key: PRNGKeyArray, adapting: Array
    ) -> tuple[None, Draw]:
        z = target.draw(key)
        return None, (z, {"lp": -target.potential(z)})


class Untilted(BatchSampler):
    """Standard normal draws, which are exact for a Gaussian target without a feel-good term.

    They come in opposite pairs, so that their mean is exact too.
    """

    def sample(
        self, target: Target, key: PRNGKeyArray, chains: int, draws: int, warmup: int
    ) -> tuple[Any, Info]:
        half = generator_of(key).normal(size=(chains, -(-draws // 2), *target.shape))
        z = np.concatenate([half, -half], axis=1)[:, :draws]
        return z, {"lp": -(z**2).sum((-2, -1)) / 2}
