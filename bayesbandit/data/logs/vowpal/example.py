"""One round as Vowpal Wabbit logs it, in either format."""

from dataclasses import dataclass, field
from typing import Any

from bayesbandit.core import checks
from bayesbandit.data.values import as_number

Feature = tuple[str, float]  # its name and its value


@dataclass
class Example:
    """One round.

    Attributes:
        line: The line of the file that has its label.
        chosen: The place of the chosen arm among `arms`, or None if it has no label.
        shared: The features of the round.
        arms: The features of each arm.
        info: Its cost, probability, time and the like.
    """

    line: int = 0
    chosen: int | None = None
    shared: list[Feature] = field(default_factory=list)
    arms: list[list[Feature]] = field(default_factory=list)
    info: dict[str, Any] = field(default_factory=dict)

    def label(self, line: int, chosen: int, cost: Any, probability: Any = None) -> None:
        """Raise a `ValueError` for numbers that cannot be a label's."""
        self.line, self.chosen = line, chosen
        self.info["cost"] = as_number("cost", cost)
        if probability is not None:
            chance = as_number("probability", probability)
            self.info["probability"] = checks.number("a probability", chance, above=0, most=1)
