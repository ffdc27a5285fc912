"""Division that bears an empty denominator."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def ratio(above: Any, below: Any) -> Any:
    """above/below, and 0 where `below` is not above zero. It works in NumPy and in JAX alike."""
    xp: Any = jnp if isinstance(below, jax.Array) else np
    return xp.where(below > 0, above, 0) / xp.where(below > 0, below, 1)
