"""The error of played draws, and how many independent draws they are worth.

The posterior moves from round to round, so each played draw is measured from the mean of the fresh
draws of its own round, in their standard deviations. Under a sound sampler these offsets have mean
0 and variance 1, like standardised draws from one posterior. They do not saturate, as ranks do.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbandit.analysis.ranks import Ranks, effective_draws
from bayesbandit.core.draws import REFERENCE_DRAWS

_SMOOTHING = 17  # rounds
_LEAST_COVERAGE = 0.5  # of the posterior's variance


class Quality(NamedTuple):
    """How well a sampler drew in play. `PlayComparison` describes the fields."""

    ess: float = np.nan
    mean_error: float = np.nan
    variance_error: float = np.nan


class _Standardised(NamedTuple):
    """The fields of the same names in `Ranks`, in a unit that is chosen for each round."""

    offset: np.ndarray
    posterior_variance: np.ndarray
    centre_variance: np.ndarray
    chains: np.ndarray


class _Moments(NamedTuple):
    """For each coordinate, in the units of `_Standardised`.

    Attributes:
        squared_bias: The square of the played draws' mean offset, less its Monte Carlo variance.
        variance: The played draws' variance about that mean.
        reference: The posterior's variance, or NaN if the coordinate is certain.
        ess: The effective sample size of the offsets.
    """

    squared_bias: np.ndarray
    variance: np.ndarray
    reference: np.ndarray
    ess: np.ndarray


def quality(runs: Sequence[Sequence[Ranks]], rounds: int) -> Quality:
    """Pool the windows of several runs, each of which had so many rounds."""
    with np.errstate(all="ignore"):  # the means of pandas pass over what is NaN
        standardised = [[_standardised(window) for window in run] for run in runs]
        shares = pd.DataFrame([_effective_share(run) for run in standardised])
        by_window = [_moments(window) for run in standardised for window in run]
    squared_bias, variance, reference, _ = map(pd.DataFrame, zip(*by_window, strict=True))
    variance_ratios = variance.where(reference.notna()).mean() / reference.mean()
    return Quality(
        ess=rounds * shares.mean().min(),
        mean_error=np.maximum((squared_bias / reference).mean().mean(), 0) ** 0.5,
        variance_error=variance_ratios.mean() - 1,
    )


def _standardised(window: Ranks) -> _Standardised:
    """The unit is the spread of all draws, played or fresh, in nearby rounds.

    One draw from a rare and distant mode would outweigh a window, so it widens its own round's
    unit. A played draw does that just as a fresh one does, which leaves a sound sampler unbiased.
    """
    pooled = window.posterior_variance + window.offset**2 / (2 * REFERENCE_DRAWS)
    pooled = np.where(window.posterior_variance > 0, pooled, 0)
    nearby = pd.DataFrame(pooled).rolling(_SMOOTHING, min_periods=1, center=True).mean()
    variance = np.where(pooled > 0, np.maximum(nearby, pooled / 2), 0)
    precision = np.where(variance > 0, 1 / variance, 0)
    return _Standardised(
        window.offset * np.sqrt(precision),
        window.posterior_variance * precision,
        window.centre_variance * precision,
        window.chains,
    )


def _moments(draws: _Standardised) -> _Moments:
    """Chance adds to the squared mean what it takes from the variance, so that is moved back."""
    by_chain = draws.offset[np.argsort(draws.chains, kind="stable")]
    # Chains that take turns repeat themselves at lags too long for the estimate in order of play.
    ess = np.minimum(effective_draws(draws.offset), effective_draws(by_chain))
    variance = draws.offset.var(0)
    of_the_mean = variance / (ess - 1)
    reference = draws.posterior_variance.mean(0)
    return _Moments(
        squared_bias=draws.offset.mean(0) ** 2 - of_the_mean,
        variance=variance + of_the_mean - draws.centre_variance.mean(0),
        reference=np.where(reference > 0, reference, np.nan),
        ess=ess,
    )


def _effective_share(windows: Sequence[_Standardised]) -> np.ndarray:
    """Each coordinate's effective draws a round, in the windows of one run laid end to end.

    The offsets of a chain that stands still hold only the noise of the fresh draws, which is
    independent. So draws that cover little of the posterior's variance count for that much less.
    """
    draws = _Standardised(*map(np.concatenate, zip(*windows, strict=True)))
    moments = _moments(draws)
    coverage = np.minimum(moments.variance / moments.reference / _LEAST_COVERAGE, 1)
    return np.maximum(moments.ess * coverage, 1) / len(draws.offset)
