"""What `FGTS` asks of a sampler."""

import abc
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

from bayesbandit.core.component import Component
from bayesbandit.core.draws import ModeSearch
from bayesbandit.core.protocols import Info, Offer


class Upcoming(NamedTuple):
    """The next choices' positions, which hold for so many more rewards and choices."""

    z: Array
    rewards: Array
    choices: Array


class BatchSampler(Component):
    """Draws at length from one target, for `posterior()`.

    Attributes:
        adjusted: Whether its draws are unbiased in the long run.
    """

    adjusted: ClassVar[bool] = True

    @property
    def mode_search(self) -> ModeSearch:
        """What `sample` does about the posterior's modes."""
        return ModeSearch.NONE

    def check(self, target: Any) -> None:
        """Refuse a target whose data it cannot draw from. It runs on the host."""

    @abc.abstractmethod
    def sample(
        self, target: Any, key: PRNGKeyArray, chains: int, draws: int, warmup: int
    ) -> tuple[Any, Info]:
        """Positions and info by chain and draw. The info holds the log density as "lp"."""


class Sampler(BatchSampler):
    """Also follows a target from round to round. The chain that it carries has a position `z`."""

    @abc.abstractmethod
    def init(self, target: Any, key: PRNGKeyArray) -> Any:
        """The chain before the first round."""

    @abc.abstractmethod
    def advance(self, chain: Any, target: Any, key: PRNGKeyArray) -> tuple[Any, Info]:
        """Move the chain to this round's draw."""

    @abc.abstractmethod
    def healthy(self, chain: Any) -> Bool[Array, ""]:
        """Whether that draw may be acted on."""

    def unspaced(self) -> "Sampler":
        """A sampler for the same chain that gives no draw twice."""
        return self

    def upcoming(self, chain: Any, target: Any, choices: int) -> Upcoming | None:
        """None unless it can know its draws before the rewards that come between them."""
        return None

    def allows(self, target: Any, offer: Offer) -> Bool[Array, ""]:
        """Whether it could still draw from the target after learning from this offer."""
        return jnp.array(True)

    @abc.abstractmethod
    def fault(self, chain: Any) -> Exception:
        """Why the chain is not healthy, or the offer not allowed. It runs on the host."""
