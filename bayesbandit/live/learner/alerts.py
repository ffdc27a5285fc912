"""An agent's warning of a reward or a feature that lies far from the rest."""

import warnings

import numpy as np

from bayesbandit.linear.outliers import Outliers, warning
from bayesbandit.live.rounds.layout import Layout

_MOST_AT_ONCE = 3


class Alerts:
    """Gathers warnings during a call, so that none can interrupt a change half way."""

    def __init__(self) -> None:
        self._features, self._width = Outliers(), 0
        self._rewards = Outliers()
        self._waiting: list[str] = []

    def see_features(self, features: np.ndarray, layout: Layout) -> None:
        """Encoded rounds, as an `Encoded` holds them."""
        width = features.shape[-1]
        if width != self._width:
            self._features, self._width = Outliers(), width
        for column, value in self._features.add(features) if width else ():
            names = layout.input_names if width == layout.dim else layout.feature_names
            is_raw = layout.schema is None and (
                not layout.labelled or layout.labelled.takes_columns
            )
            place = f"feature {names[column]!r}" + ("" if is_raw else ", as encoded,")
            self._waiting.append(warning(value, place))

    def see_reward(self, reward: float) -> None:
        for _, value in self._rewards.add_number(reward):
            self._waiting.append(warning(value))

    def see_rewards(self, rewards: np.ndarray) -> None:
        self._waiting += [warning(value) for _, value in self._rewards.add(rewards[:, None])]

    def dismiss(self) -> None:
        """For rounds of which the agent has told already."""
        self._waiting = []

    def warn(self, stacklevel: int) -> None:
        if self._waiting:
            waiting, self._waiting = self._waiting, []
            for message in waiting[:_MOST_AT_ONCE]:
                warnings.warn(message, stacklevel=stacklevel + 1)
