"""The distribution of each past reward under draws of a model's sites, for ArviZ's checks.

All of it runs on the host, in NumPy.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from bayesbandit.core.blocks import take
from bayesbandit.core.observations import Rows

SiteDraws = dict[str, np.ndarray]
"""The values of a target's sites, with a first axis over draws."""

ByDrawAndRound = Float[np.ndarray, "draws rounds"]
Places = Int[np.ndarray, " rounds"]


class Outcomes(NamedTuple):
    """Two functions of some draws and of the places of some rounds among the past ones.

    Attributes:
        log_likelihood: The log probability of each round's reward, times the round's weight.
        rewards: New rewards for those rounds, given a generator too. None if they cannot be drawn.
        are_whole: Whether those are whole numbers.
    """

    log_likelihood: Callable[[SiteDraws, Places], ByDrawAndRound]
    rewards: Callable[[SiteDraws, Places, np.random.Generator], ByDrawAndRound] | None
    are_whole: bool = False

    @classmethod
    def by_task(cls, tasks: "Sequence[Outcomes | None]", of_round: Any) -> "Outcomes | None":
        """Join those of tasks that each know only their own rounds. Sites have a task axis."""
        played = [tasks[task] for task in np.unique(of_round)]
        known = [each for each in played if each is not None]
        if len(known) < len(played):
            return None
        own_places = np.zeros_like(of_round)
        for task in range(len(tasks)):
            own_places[of_round == task] = np.arange(np.sum(of_round == task))

        def joined(field: str) -> Callable[..., ByDrawAndRound]:
            def evaluate(sites: SiteDraws, places: Places, *generator: Any) -> ByDrawAndRound:
                values = np.zeros((len(next(iter(sites.values()))), len(places)))
                for task in np.unique(of_round[places]):
                    is_own = of_round[places] == task
                    own = take(sites, (slice(None), task)), own_places[places[is_own]]
                    values[:, is_own] = getattr(tasks[task], field)(*own, *generator)
                return values

            return evaluate

        rewards = joined("rewards") if all(each.rewards for each in known) else None
        return cls(joined("log_likelihood"), rewards, all(each.are_whole for each in known))


def linear_scores(weights: np.ndarray, rows: Rows) -> ByDrawAndRound:
    """a·θ for each row, under weights that are shaped (draws, [tasks,] blocks, dim)."""
    draws, *_, blocks, dim = weights.shape
    vectors = weights.reshape(draws, -1, dim)
    of_row = np.asarray(rows.chosen * (blocks > 1) + rows.tasks * blocks * (weights.ndim == 4))
    scores = np.zeros((draws, len(of_row)))
    for vector in np.unique(of_row):
        scores[:, of_row == vector] = vectors[:, vector] @ rows.played[of_row == vector].T
    return scores
