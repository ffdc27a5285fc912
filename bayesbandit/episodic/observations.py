"""From a user's observation to the number of a state, or to the features of its actions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesbandit.core import checks
from bayesbandit.core.checks import InputError

FeatureFunction = Callable[[Any], Any]


def number_of(observation: Any, states: int) -> int:
    try:
        return checks.integer("observation", checks.scalar(observation), least=0, most=states - 1)
    except InputError as error:
        raise InputError(f"{error}. For other observations, give the agent features=") from None


def features_of(
    function: FeatureFunction, observation: Any, actions: int, dim: int | None
) -> np.ndarray:
    """(actions, dim). For a lone vector, each action gets weights of its own."""
    values: np.ndarray = checks.array(
        "what features= gives", function(observation), ("dim",), ("actions", "dim")
    )
    if values.ndim == 1:
        values = np.kron(np.eye(actions), values)
    if len(values) != actions or values.shape[1] != (dim or values.shape[1]):
        raise InputError(
            f"features= must give one vector, or one for each of {actions} actions, and always of "
            f"one length; it gave {values.shape} in all, where earlier states had {(actions, dim)}"
        )
    return values
