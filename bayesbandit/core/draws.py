"""What a policy's `posterior` is asked for and what it answers, and the draws of its choices."""

import enum
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array

from bayesbandit.core.observations import Rows
from bayesbandit.core.outcomes import Outcomes
from bayesbandit.core.protocols import Info

REFERENCE_DRAWS = 16
"""How many fresh draws of each round a played one is ranked among, in each of two sets."""


Dims = tuple[str | None, ...]
"""The name of each axis of a site, such as "arm" or "feature", or None where it has no name."""


@jax.tree_util.register_pytree_node_class
class LabelledSites(dict[str, Any]):
    """Sites' values by name, which carry the names of their axes through compiled code.

    Attributes:
        dims: The axes of one draw of each site. A site that is left out is labelled like one in a
            plain dict.
    """

    def __init__(self, values: Mapping[str, Any], dims: Mapping[str, Dims]) -> None:
        super().__init__(sorted(values.items()))
        self.dims = dict(dims)

    def tree_flatten(self) -> tuple[list[Any], Any]:
        return list(self.values()), (tuple(self), tuple(self.dims.items()))

    @classmethod
    def tree_unflatten(cls, layout: Any, values: Iterable[Any]) -> Self:
        names, dims = layout
        return cls(dict(zip(names, values, strict=True)), dict(dims))


class DrawSettings(NamedTuple):
    """The arguments of `posterior()`, checked.

    Attributes:
        draws: The draws to keep from each chain.
        chains: The number of chains.
        warmup: The draws that each chain makes before those.
        sampler: What the user gave as `sampler=`; None for the policy's own.
        bayes: Whether to draw from the plain posterior, which is neither tempered nor tilted.
        past: The played rounds, on the host, if the prior and the `Outcomes` are wanted too.
    """

    draws: int
    chains: int
    warmup: int
    sampler: Any
    bayes: bool = False
    past: Rows | None = None


class ModeSearch(enum.StrEnum):
    """What a sampler does about a posterior's modes."""

    EXACT = "exact"  # its draws are independent
    JUMPS = "jumps"  # it seeks them, and jumps between them
    STARTS = "starts"  # it starts chains in several, and could jump if asked to
    OFF = "off"  # it seeks none, and could jump if asked to
    NONE = "none"  # it seeks none, and cannot jump


class Draws(NamedTuple):
    """Posterior draws, before they have labels.

    Attributes:
        sites: Each site's values by chain and draw. Weights that score by a·θ are "theta", shaped
            (chains, draws, blocks, dim).
        info: The sampler's report for each chain and draw.
        sampler: Its name and settings.
        adjusted: Whether it is unbiased in the long run.
        inverse_temperature: The β in force.
        feel_good: The λ in force.
        seconds: The time that sampling took, without compilation.
        mode_search: What it did about the posterior's modes.
        prior: Draws from the prior, as one chain, if they were asked for and the model has them.
        outcomes: Likewise, the distribution of the past rewards.
    """

    sites: dict[str, Array]
    info: Info
    sampler: str
    adjusted: bool
    inverse_temperature: float
    feel_good: float
    seconds: float
    mode_search: ModeSearch = ModeSearch.EXACT
    prior: dict[str, Array] | None = None
    outcomes: Outcomes | None = None

    @classmethod
    def by_task(cls, tasks: "Sequence[Draws]", past: Rows | None) -> "Draws":
        """Join independent draws for each task. The reports, β and λ are means over tasks."""
        first = tasks[0]

        def joined(name: str) -> Any:
            values = np.stack([each.info[name] for each in tasks])
            if values.dtype == bool:
                return values.any(0)
            return values.sum(0) if name in ("lp", "energy") else values.mean(0)

        return cls(
            sites=_stacked_by_task([each.sites for each in tasks]),
            info={name: joined(name) for name in first.info if all(name in t.info for t in tasks)},
            sampler=first.sampler,
            adjusted=all(each.adjusted for each in tasks),
            inverse_temperature=float(np.mean([each.inverse_temperature for each in tasks])),
            feel_good=float(np.mean([each.feel_good for each in tasks])),
            seconds=sum(each.seconds for each in tasks),
            mode_search=first.mode_search,
            prior=first.prior and _stacked_by_task([each.prior for each in tasks]),
            outcomes=past and Outcomes.by_task([each.outcomes for each in tasks], past.tasks),
        )


def _stacked_by_task(tasks: Sequence[Any]) -> LabelledSites:
    first = tasks[0]
    sites = {name: np.stack([each[name] for each in tasks], 2) for name in first}
    dims = {name: ("task", *axes) for name, axes in getattr(first, "dims", {}).items()}
    dims |= {name: ("task",) for name in sites if np.ndim(first[name]) == 2}
    return LabelledSites(sites, dims)


class Choices(NamedTuple):
    """Choices that were made again, by round.

    Attributes:
        arms: The arm that each picked.
        sites: The draw behind it.
        info: The sampler's report.
        scores: Each arm's score, or −∞ if it was not on offer.
    """

    arms: Any
    sites: dict[str, Any]
    info: dict[str, Any]
    scores: Any = None
