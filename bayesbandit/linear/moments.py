"""The running mean and spread of columns, to take their units out."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from bayesbandit.core.observations import Correction, Weight
from bayesbandit.core.protocols import Scalar

Values = Float[Array, "*columns"]


class Moments(NamedTuple):
    """What the values so far show of each column.

    Attributes:
        number: How many there were.
        mean: Their mean.
        squares: Their squared distances from it, summed.
        low: The least.
        high: The greatest.
        binary: Whether they were all one of those two, as an indicator's are.
    """

    number: Scalar
    mean: Values
    squares: Values
    low: Values
    high: Values
    binary: Bool[Array, "*columns"]

    @classmethod
    def empty(cls, *shape: int) -> Self:
        zeros = jnp.zeros(shape)
        return cls(jnp.zeros(()), zeros, zeros, zeros, zeros, jnp.ones(shape, bool))

    @classmethod
    def of(cls, rows: Float[Array, "rows columns"], is_real: Bool[Array, " rows"]) -> Self:
        """The moments of the rows that are not padding."""
        where = is_real[:, None]
        mean = rows.mean(0, where=where)
        squares = ((rows - mean[None]) ** 2).sum(0, where=where)
        low, high = (
            rows.min(0, initial=jnp.inf, where=where),
            rows.max(0, initial=-jnp.inf, where=where),
        )
        binary = ((rows == low[None]) | (rows == high[None])).all(0, where=where)
        return cls(is_real.sum(dtype=float), mean, squares, low, high, binary)

    def add(self, values: Values, weight: Weight = 1) -> "Moments":
        """Welford's update, which keeps its digits far from zero."""
        number = self.number + weight
        mean = self.mean + weight * (values - self.mean) / jnp.where(number > 0, number, 1)
        fits_two = (values == self.low) | (values == self.high) | (self.low == self.high)
        return Moments(
            number=number,
            mean=mean,
            squares=self.squares + weight * (values - self.mean) * (values - mean),
            low=jnp.where(self.number > 0, jnp.minimum(self.low, values), values),
            high=jnp.where(self.number > 0, jnp.maximum(self.high, values), values),
            binary=self.binary & fits_two,
        )

    def corrected(self, correction: Correction) -> "Moments":
        """Put a round's new reward in the place of its old one. The extremes can only widen."""
        old, new = correction.old, correction.new
        moments = self.add(new.reward, new.weight).add(old.reward, -old.weight)
        return moments._replace(squares=jnp.maximum(moments.squares, 0))

    @property
    def deviation(self) -> Values:
        """The standard deviation. While a column has had one value, the size of that, or else 1."""
        deviation = jnp.sqrt(self.squares / jnp.maximum(self.number, 1))
        size = jnp.where(self.low != 0, jnp.abs(self.low), 1)
        return jnp.where(self.low < self.high, deviation, size)

    def standardised(self, rows: Float[Array, "rows columns"]) -> Float[Array, "rows columns"]:
        """Centred and scaled. A column that has had one value counts as an indicator of others."""
        scaled = (rows - self.mean[None]) / self.units[None]
        return jnp.where((self.low < self.high)[None], scaled, jnp.sign(rows - self.low[None]))

    @property
    def units(self) -> Values:
        """An indicator's unit is its step. Its deviation would make a rare category huge."""
        return jnp.where(self.binary & (self.low < self.high), self.high - self.low, self.deviation)
