"""The known modes of a feel-good posterior, and when they are sought again.

The feel-good term is convex, so there is a mode for each arm that could be best. A search climbs
from each promising arm's optimistic point, and never looks at a chain. What it finds is kept as
`Planes` where those place the modes in every later round, and otherwise as `Peaks`.
"""

from typing import Any

from jaxtyping import Array

from bayesbandit.core import compiled
from bayesbandit.posterior.target import Target
from bayesbandit.samplers.peaks import Peaks
from bayesbandit.samplers.planes import Planes

Modes = Planes | Peaks


def no_modes(target: Target) -> Modes:
    """What stands for the modes before the first search."""
    return _kind(target).none(target)


def find_modes(target: Target, patience: Array | int = 1) -> Modes:
    """Search for the modes. The next search waits `patience` times as long as usual."""
    return _kind(target).find(target, patience)


def renew_if_due(modes: Modes, target: Target, patience: Array | int = 1) -> Modes:
    """The modes, sought again if they are old."""
    due = target.rounds >= modes.due
    return compiled.update_if(due, lambda _: find_modes(target, patience), modes)


def _kind(target: Target) -> Any:
    return Planes if target.planar else Peaks
