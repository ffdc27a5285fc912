"""What `FGTS` asks of a sampler."""

import abc
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

from bayesbandit.core.component import Component
from bayesbandit.core.draws import ModeSearch
from bayesbandit.core.protocols import Info, Offer
from bayesbandit.samplers.long_runs import run_chains

Draw = tuple[Any, Info]
"""A position, and a report that holds its log density as "lp"."""


class Upcoming(NamedTuple):
    """The next choices' positions, which hold for so many more rewards and choices."""

    z: Array
    rewards: Array
    choices: Array


class BatchSampler(Component):
    """Draws at length from one target, for `posterior()`.

    A subclass gives `first_state` and `next_draw`, or their forms for all chains, or else `sample`.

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

    def sample(
        self, target: Any, key: PRNGKeyArray, chains: int, draws: int, warmup: int
    ) -> tuple[Any, Info]:
        """Positions and info by chain and draw. It runs on the host."""
        return run_chains(self, target, key, chains, draws, warmup)

    def first_state(self, target: Any, key: PRNGKeyArray) -> Any:
        """What one chain carries from draw to draw."""
        return None

    def next_draw(
        self, state: Any, target: Any, key: PRNGKeyArray, adapting: Bool[Array, ""]
    ) -> tuple[Any, Draw]:
        """The chain's next state, and its draw. It may be `adapting` only in the warm-up."""
        raise NotImplementedError

    def first_states(self, target: Any, keys: PRNGKeyArray) -> Any:
        """`first_state` for a chain with each key."""
        return jax.lax.map(partial(self.first_state, target), keys)

    def next_draws(
        self, states: Any, target: Any, keys: PRNGKeyArray, adapting: Bool[Array, ""]
    ) -> tuple[Any, Draw]:
        """`next_draw` for one chain after another."""
        return jax.lax.map(
            lambda own: self.next_draw(own[0], target, own[1], adapting), (states, keys)
        )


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
