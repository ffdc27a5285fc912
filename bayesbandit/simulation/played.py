"""The records of a run, also of one that diverged in some round."""

from typing import NamedTuple

import numpy as np

from bayesbandit.analysis.divergence import Divergence
from bayesbandit.core.blocks import joined
from bayesbandit.core.checks import SamplerError
from bayesbandit.simulation.run import Records, Run


class Played(NamedTuple):
    """A run's records, for all its rounds, and how it diverged if it did."""

    records: Records
    divergence: Divergence | None = None


def ended_early(run: Run, slices: list[Records], error: SamplerError) -> Played:
    """A run that the error ended after these slices. From then on all is NaN, and the arm −1."""
    records = joined(slices)
    round_ = len(records["arm"])
    missing = run.rounds - round_
    rest = {name: _blank(values, missing) for name, values in records.items()}
    rest["arm"] = np.full(missing, -1, records["arm"].dtype)
    reason = str(error).removeprefix(run.place(round_))
    return Played(joined([records, rest]), Divergence(round_, reason))


def _blank(like: np.ndarray, rounds: int) -> np.ndarray:
    return np.full((rounds, *like.shape[1:]), np.nan, np.promote_types(like.dtype, np.float32))
