"""Draws of each arm's expected reward, from the sums of a linear regression."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesbandit.core.predictor import Predictor, no_rewards, within
from bayesbandit.core.protocols import Offer
from bayesbandit.linear import kinds
from bayesbandit.linear.coordinates import Coordinates
from bayesbandit.linear.pooling import noise, purchases
from bayesbandit.linear.pooling.blocks import Blocks, Items
from bayesbandit.linear.pooling.cells import Cells
from bayesbandit.linear.pooling.design import Design
from bayesbandit.linear.pooling.draws import Parabola, pooled_draws
from bayesbandit.linear.pooling.events import Events, Link, LogitLink
from bayesbandit.linear.pooling.sums import Sums
from bayesbandit.linear.ratios import ratio
from bayesbandit.linear.spreads import LOG_AMOUNTS, LOG_ODDS, TYPICAL_SHARE, Scale
from bayesbandit.linear.statistics import Statistics


class Rewards(NamedTuple):
    """The sums, and what they show at first sight.

    Attributes:
        blocks: How the blocks of the sums relate to each other and to an offer.
        left: What a regression leaves unexplained.
        are_clicks: As `kinds` decides.
        are_skewed: Likewise.
    """

    sums: Sums
    design: Design
    blocks: Blocks
    cells: Cells
    left: noise.Residuals
    are_clicks: bool
    are_skewed: bool

    @classmethod
    def of(cls, sums: Sums, items: np.ndarray | None = None) -> Self:
        """If the blocks are items, their sums are over the context and `items` has the features."""
        if sums.rounds <= 0:
            raise no_rewards()
        design = Design.of(sums)
        blocks = Blocks() if items is None else Items.of(items, is_tried=sums.sizes.any(1))
        cells = Cells.of(sums, design)
        left = noise.residuals(sums, design, cells)
        kind = bool(kinds.are_clicks(sums)), bool(kinds.are_skewed(sums, left.variance))
        return cls(sums, design, blocks, cells, left, *kind)

    def with_sums(self, sums: Sums) -> Self:
        """Rewards of the same kind and design, with other sums."""
        if sums is self.sums:
            return self
        cells = Cells.of(sums, self.design)
        return self._replace(sums=sums, cells=cells, left=noise.residuals(sums, self.design, cells))


@dataclass(frozen=True)
class Linked:
    """The mean rewards of `Events`: g(a·θ) at the centre of a's cell, and a line from there.

    Attributes:
        linear: a·θ.
        link: g.
        rewards: Those that θ was learnt from.
        at_centres: (blocks, cells, draws).
    """

    linear: Predictor
    link: Link
    rewards: Rewards
    at_centres: np.ndarray

    @classmethod
    def of(cls, theta: np.ndarray, events: Events, rewards: Rewards) -> Self:
        centres = events.cells.centres
        return cls(
            rewards.blocks.scores(theta), events.link, rewards, centres @ theta[: len(centres)]
        )

    def __call__(self, offers: Offer) -> np.ndarray:
        linear, seen = self.linear(offers), self.rewards.blocks.as_in_sums(offers)
        cell = np.argmax(np.asarray(seen.features) @ self.rewards.design.cells, axis=-1)
        if seen.per_arm:
            at_centre = self.at_centres[: linear.shape[1], cell].swapaxes(0, 1)
        else:
            at_centre = self.at_centres[0, cell]
        return self.link.mean(at_centre, linear - at_centre)


def pooled(statistics: Statistics, draws: int, generator: np.random.Generator) -> Predictor:
    """The expected rewards under Bayes' rule, for a linear policy that has these sums."""
    return predictor(Rewards.of(Sums.of(statistics)), draws, generator)


def predictor(rewards: Rewards, draws: int, generator: np.random.Generator) -> Predictor:
    """Each kind has a likelihood of its own, which needs a constant. Else a line is clipped."""
    if rewards.design.constant.any():
        if rewards.are_clicks:
            return _of_clicks(rewards, rewards.sums, draws, generator)
        if rewards.are_skewed:
            return _of_revenue(rewards, draws, generator)
    line = rewards.blocks.scores(_weights_of_any(rewards, draws, generator))
    if rewards.are_clicks or rewards.are_skewed:
        return within(line, 0, 1 if rewards.are_clicks else np.inf)
    return line


def _of_clicks(
    rewards: Rewards, sums: Sums, draws: int, generator: np.random.Generator
) -> Predictor:
    events = Events.of(LogitLink(), sums, Cells.of(sums, rewards.design))
    coordinates, traits = rewards.design.coordinates, rewards.blocks.traits
    theta = pooled_draws(events, coordinates, events.level, LOG_ODDS, draws, generator, traits)
    return Linked.of(theta, events, rewards)


def _of_revenue(rewards: Rewards, draws: int, generator: np.random.Generator) -> Predictor:
    sums, design = rewards.sums, rewards.design
    chances = _of_clicks(rewards, purchases.as_clicks(sums, design), draws, generator)
    events = purchases.per_revenue(sums, design)
    coordinates, traits = design.coordinates, rewards.blocks.traits
    theta = pooled_draws(events, coordinates, events.level, LOG_AMOUNTS, draws, generator, traits)
    amounts = Linked.of(-theta, events, rewards)
    return lambda offers: chances(offers) * amounts(offers)


def _weights_of_any(
    rewards: Rewards, draws: int, generator: np.random.Generator, scale: Scale | None = None
) -> np.ndarray:
    """Under Gaussian noise, whose variance differs by arm and segment."""
    sums, design, blocks, cells, left, *_ = rewards
    variances = noise.variances(sums, cells, left)
    # A cell's mean has the cell's weight, and the slopes within cells have the block's.
    usual = ratio(cells.rounds.sum(1), np.vecdot(cells.rounds, variances))
    usual = np.where(usual > 0, usual, 1 / variances[:, -1])[:, None]
    extra = 1 / variances - usual
    likelihood = Parabola(
        precision=usual[..., None] * sums.gram + cells.gram(extra * cells.rounds),
        shift=usual * sums.moment + cells.moment(extra * cells.totals),
    )
    level = float(sums.total / sums.rounds) if design.constant.any() else 0.0
    spread = max(sums.squares / sums.rounds - level**2, left.variance) ** 0.5
    scale = scale or Scale(TYPICAL_SHARE * spread)
    return pooled_draws(
        likelihood, design.coordinates, level, scale, draws, generator, blocks.traits
    )


def weights_of_numbers(
    statistics: Statistics, effect: float, draws: int, generator: np.random.Generator
) -> np.ndarray:
    """Draws of θ for one part of a likelihood that has the squared error, with such effects."""
    return _weights_of_any(Rewards.of(Sums.of(statistics)), draws, generator, Scale(effect))


def weights_at_noise(
    statistics: Statistics,
    noise: float,
    level: float,
    effect: float,
    draws: int,
    generator: np.random.Generator,
) -> np.ndarray:
    """Draws of the weights of a part whose sums, over this variance, are a log likelihood."""
    sums = Sums.of(statistics)
    weight = sums.rounds * float(statistics.mean_precision)
    coordinates = Coordinates.of(sums.gram.sum(0), np.asarray(statistics.columns.constant), weight)
    scale = LOG_ODDS._replace(typical=effect)
    return pooled_draws(
        Parabola(sums.gram / noise, sums.moment / noise),
        coordinates,
        level,
        scale,
        draws,
        generator,
    )
