"""Stretches of time with a bounded number, into which rounds may come in any order."""

from bisect import bisect_right
from dataclasses import dataclass, field

import numpy as np

from bayesbandit.linear.traffic.timeline import first_to_merge

_SHORTEST = 64  # rounds
_AGE_PER_PERIOD = 256  # a period is full once it has one part in so many of all rounds


@dataclass
class Periods:
    """Rounds of one time always share a period. A period only ever grows or joins its neighbour.

    Attributes:
        starts: The time of each one's first round, in order.
        ends: The time of its last.
        sizes: The weight of its rounds.
    """

    starts: list[float] = field(default_factory=list)
    ends: list[float] = field(default_factory=list)
    sizes: list[float] = field(default_factory=list)
    total: float = 0.0

    def __len__(self) -> int:
        return len(self.starts)

    def places(self, times: np.ndarray | list[float]) -> np.ndarray:
        """The period of each of some times that have been noted."""
        return np.searchsorted(self.starts, times, "right") - 1

    def note(self, time: float, weight: float, most: int) -> None:
        """Make room for rounds at this time, among at most so many periods."""
        before = bisect_right(self.starts, time) - 1
        after, full = before + 1, max(_SHORTEST, self.total / _AGE_PER_PERIOD)
        self.total += weight
        if before >= 0 and (time <= self.ends[before] or self.sizes[before] < full):
            self.ends[before] = max(self.ends[before], time)
            self.sizes[before] += weight
        elif after < len(self) and self.sizes[after] < full:
            self.starts[after] = time
            self.sizes[after] += weight
        else:
            for values, value in (self.starts, time), (self.ends, time), (self.sizes, weight):
                values.insert(after, value)
            self.merge_to(most)

    def merge_to(self, most: int, least: float = 0.0) -> None:
        """Until there are at most so many, and each has at least so many rounds."""
        while len(self) > most:
            self._merge(int(first_to_merge(np.array(self.sizes))))
        while len(self) > 1 and min(self.sizes) < least:
            smallest = int(np.argmin(self.sizes))
            before, _, after = [np.inf, *self.sizes, np.inf][smallest : smallest + 3]
            self._merge(smallest - (before < after))

    def _merge(self, first: int) -> None:
        self.sizes[first] += self.sizes.pop(first + 1)
        del self.starts[first + 1], self.ends[first]
