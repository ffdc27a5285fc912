"""What the theorems ask about the world of a result."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import xarray as xr
from scipy import special

from bayesbandit.core.checks import InputError
from bayesbandit.envs import (
    Arrays,
    Ball,
    DeepSea,
    Drifting,
    DriftingBall,
    FixedArms,
    HardInstance,
    Lifelong,
    LifelongBall,
    Linear,
    LinearMDP,
    MeanShift,
    MultiArmed,
    NChain,
    Pool,
    RiverSwim,
    Switching,
    SwitchingBall,
    Table,
)
from bayesbandit.envs.drifting import LONGEST_STEP
from bayesbandit.theory import facts as user_facts

_SETTING_OF: dict[type, str] = {
    Arrays: "stationary",
    Ball: "stationary",
    FixedArms: "stationary",
    HardInstance: "stationary",
    Linear: "stationary",
    MeanShift: "stationary",
    MultiArmed: "stationary",
    Switching: "switching",
    SwitchingBall: "switching",
    Drifting: "drifting",
    DriftingBall: "drifting",
    Lifelong: "lifelong",
    LifelongBall: "lifelong",
    LinearMDP: "mdp",
    DeepSea: "mdp",
    NChain: "mdp",
    RiverSwim: "mdp",
}
_HOW_THETA_VARIES = "switches (0 if θ never changes) or path_length or rank"
_BERNOULLI_NOISE = 0.5  # by Hoeffding's lemma, a reward from 0 to 1 is 1/2-sub-Gaussian
_ROUNDING = 1e-12  # a residual this small, relative to the means, is no misspecification


class ResultLike(Protocol):
    """The part of a `Result` that theory reads. `Result` itself is in a folder above this one."""

    @property
    def data(self) -> xr.Dataset: ...
    @property
    def env(self) -> Any: ...
    @property
    def policies(self) -> Mapping[str, Any]: ...
    @property
    def rounds(self) -> int: ...
    @property
    def swept(self) -> list[str]: ...
    def points(self) -> Iterator[tuple[Mapping[str, Any], "ResultLike"]]: ...
    def by_world(self) -> Sequence["ResultLike"]: ...
    def truth(self, *, run: int = 0) -> xr.Dataset: ...


class WorldSummary:
    """The numbers that describe an unswept result's world.

    Each is the worst over the runs, and is found only when it is asked for. A fact that the user
    gives takes the place of the attribute with its name.

    Attributes:
        kind: The world's class. Only the exact class counts, as a subclass may behave in any way.
        rounds: The length of a run.
        played: How many rounds had been played by each of the result's records.
        facts: What the user has told.
    """

    def __init__(self, result: ResultLike, facts: Mapping[str, Any] | None = None) -> None:
        if result.swept:
            raise InputError(
                f"this result is a sweep over {result.swept}; pick one point first, with result.at"
            )
        self.result = result
        self.env = result.env
        self.kind = type(result.env)
        self.rounds = result.rounds
        self.played = result.data["round"].values + 1.0
        self.facts = user_facts.gathered(result.env, facts or {})
        if self.facts and self.env is None:
            raise InputError("the world was not saved; pass it to load_result as env=")
        if "rank" in self.facts and self.env.problem.tasks is None:
            raise InputError("the fact rank is for a world with tasks, and this one has none")
        vars(self).update(self.facts)

    def lacking(self, *names: str) -> list[str]:
        """The facts among these that are neither given nor to be found."""
        if self._is_known:
            return []
        known = set(self.facts)
        if "theta" in known or self._describes_theta:
            known |= {"theta", "theta_norm"}
        return [name for name in names if name not in known]

    @property
    def lacking_for_rates(self) -> list[str]:
        """What every bound but the trivial one needs, and is lacking."""
        return self.lacking("misspecification") + [_HOW_THETA_VARIES] * (self._variation is None)

    @cached_property
    def setting(self) -> str | None:
        """How θ varies, "mdp", or None for a world with no theory."""
        return None if self.lacking_for_rates else self._variation

    @property
    def _given_variation(self) -> str | None:
        if self.facts.get("switches") == 0:
            return "stationary"
        settings = user_facts.SETTING_OF
        return next((settings[fact] for fact in settings if fact in self.facts), None)

    @cached_property
    def _variation(self) -> str | None:
        if self._given_variation is not None:
            return self._given_variation
        if self._is_known:
            return _SETTING_OF[self.kind]
        stays = not self.lacking("theta") and all((path == path[:1]).all() for path in self.thetas)
        return "stationary" if stays else None

    @property
    def dim(self) -> int:
        """The length of θ. Named arms are one linear bandit with a block of θ each."""
        return math.prod(self.env.problem.theta_shape)

    @cached_property
    def thetas(self) -> list[np.ndarray]:
        """For each instance, a row for each value of θ. `Arrays` has its least-squares fit."""
        if "theta" in self.facts:
            if self.facts["theta"].shape[-1] != self.dim:
                raise InputError(f"the fact theta needs {self.dim} weights in this world")
            return [np.atleast_2d(self.facts["theta"])]
        if self.kind is MultiArmed:
            return [self.env.means[None]]
        if self.kind is Arrays:
            theta, *_ = np.linalg.lstsq(*self._regression)
            return [theta.T.reshape(1, -1)]
        return [truth["theta"].values.reshape(-1, self.dim) for truth in self._truths]

    @cached_property
    def theta_norm(self) -> float:
        """B, the largest ‖θ‖."""
        return max(longest_row(thetas) for thetas in self.thetas)

    @cached_property
    def feature_norm(self) -> float:
        """L, the largest ‖a‖."""
        return longest_row(self.env.features) if self.kind in (Arrays, MeanShift) else 1.0

    @cached_property
    def misspecification(self) -> float:
        """ζ, as the world states it, or else as measured."""
        if self.kind in (MultiArmed, MeanShift, DeepSea, NChain, RiverSwim):
            return 0.0
        if self.kind is Arrays:
            return self._largest_residual()
        stated = self.env.misspecification
        if stated is None:
            return max(float(truth["misspecification"]) for truth in self._truths)
        return stated

    @cached_property
    def noise(self) -> float | None:
        """R, if the noise is R-sub-Gaussian."""
        if self.env.noise is None:
            return 1.0 if self.env.problem.ball else _BERNOULLI_NOISE
        is_student = self.kind is Linear and self.env.degrees_of_freedom is not None
        if is_student and self.env.noise > 0:
            return None
        return self.env.noise

    @cached_property
    def largest_reward(self) -> float:
        """The most that |r| can be."""
        if self.env.noise is None:
            return 1.0
        return math.inf if self.env.noise else max(map(abs, self.mean_range))

    @cached_property
    def mean_range(self) -> tuple[float, float]:
        """The least and the greatest mean reward that an arm can have."""
        if self._means is not None:
            least = min(means.min() for means in self._means)
            greatest = max(means.max() for means in self._means)
            return least, greatest
        # A fresh unit arm can point along θ, or along a named arm's own block of it.
        blocks = [thetas.reshape(-1, self.env.dim) for thetas in self.thetas]
        error = 0 if self.env.problem.ball else self.misspecification
        greatest = max(map(longest_row, blocks)) + error
        return -greatest, greatest

    @cached_property
    def gap(self) -> float | None:
        """Δ, or None if there is no least gap above 0."""
        if self.kind is HardInstance:
            return self.env.gap
        if self.kind is FixedArms and self.env.asked_gap is not None:
            return self.env.asked_gap
        if _SETTING_OF.get(self.kind) == "mdp":
            gaps = np.array([float(truth["gap"]) for truth in self._truths])
        elif self._means is not None:
            gaps = np.ravel([means.max(-1, keepdims=True) - means for means in self._means])
        else:
            return None
        gaps = gaps[(gaps > 0) & np.isfinite(gaps)]
        return float(gaps.min()) if gaps.size else None

    @cached_property
    def widest_gap(self) -> float | None:
        """The most that a round can lose, if that is known."""
        if self.kind is Table or self._has_clicks:
            return 1.0
        if self.kind is Pool:
            return float(np.ptp(self.env.rewards))
        if _SETTING_OF.get(self.kind) == "mdp":
            a_step = max(float(np.ptp(truth["rewards"].values)) for truth in self._truths)
            return self.env.problem.stages * a_step
        if self.lacking("mean_range"):
            return None
        if self._means is not None:
            return max(float(np.ptp(means, axis=-1).max()) for means in self._means)
        return float(np.ptp(self.mean_range))

    @property
    def setting_sizes(self) -> dict[str, Any]:
        """The setting's own arguments to its rates. S and P are those expected by each record."""
        if self.setting == "switching":
            return {"switches": self._stated("switches") * self._share_played}
        if self.setting == "drifting":
            return {"path_length": self._expected_path_length()}
        if self.setting == "lifelong":
            return {"rank": self._stated("rank"), "tasks": self.env.problem.tasks}
        return {}

    def _stated(self, name: str) -> Any:
        return self.facts[name] if name in self.facts else getattr(self.env, name)

    @property
    def _is_known(self) -> bool:
        """Whether it is one of the library's linear worlds, and θ varies as is usual there."""
        if self.kind not in _SETTING_OF or self._has_clicks:
            return False
        return self._given_variation in (None, _SETTING_OF[self.kind])

    @property
    def _describes_theta(self) -> bool:
        """A θ that the library describes for clicks, or for a subclass, need not give the means."""
        if not hasattr(self.result.env, "describe") or isinstance(self.env, tuple(_SETTING_OF)):
            return False
        theta = self._truths[0].get("theta")
        shape = self.env.problem.theta_shape
        return theta is not None and theta.shape[-len(shape) :] == shape

    @property
    def _has_clicks(self) -> bool:
        """Whether θ gives the log odds of clicks. `Arrays` gives the rates themselves."""
        return (
            self.kind in _SETTING_OF
            and self.kind is not Arrays
            and getattr(self.env, "clicks", False)
        )

    @property
    def _share_played(self) -> np.ndarray:
        """The share of the steps from one round to the next that each record has made."""
        return (self.played - 1) / max(self.rounds - 1, 1)

    @cached_property
    def _truths(self) -> list[xr.Dataset]:
        """Each run's instance, or just one if a seed fixes it."""
        is_fixed = self.kind in _SETTING_OF and getattr(self.env, "seed", 0) is not None
        runs = 1 if is_fixed else self.result.data.sizes["run"]
        return [self.result.truth(run=run) for run in range(runs)]

    @cached_property
    def _means(self) -> list[np.ndarray] | None:
        """For each instance the arms' means, along the last axis. None for fresh random arms."""
        if self.kind in (MultiArmed, Arrays):
            return [np.atleast_2d(self.env.means)[: self.rounds]]
        if self.kind in (FixedArms, HardInstance, MeanShift):
            return [truth["means"].values for truth in self._truths]
        return None

    @cached_property
    def _regression(self) -> tuple[np.ndarray, np.ndarray]:
        """The feature vectors that an `Arrays` offered, and their means under each block of θ."""
        problem = self.env.problem
        features = self.env.features.reshape(-1, *problem.features_shape)[: self.rounds]
        means = self.env.means.reshape(-1, problem.arms)[: self.rounds]
        rounds = max(len(features), len(means))
        features = np.broadcast_to(features, (rounds, *problem.features_shape))
        means = np.broadcast_to(means, (rounds, problem.arms))
        return features.reshape(-1, problem.dim), means.reshape(-1, problem.blocks)

    def _largest_residual(self) -> float:
        features, means = self._regression
        theta, *_ = np.linalg.lstsq(features, means)
        residual = float(np.abs(means - features @ theta).max())
        return residual if residual > _ROUNDING * np.abs(means).max() else 0.0

    def _expected_path_length(self) -> np.ndarray:
        if "path_length" in self.facts:
            return self.facts["path_length"] * self._share_played
        if self.env.path_length is not None:
            whole_path = min(self.env.path_length, LONGEST_STEP * (self.rounds - 1))
            return whole_path * self._share_played
        # A step's length is a χ variable, whose mean is √2·Γ((d + 1)/2)/Γ(d/2).
        mean_step = self.env.step * math.sqrt(2) * special.poch(self.env.dim / 2, 0.5)
        return mean_step * (self.played - 1)


def longest_row(vectors: np.ndarray) -> float:
    """The largest norm along the last axis."""
    return float(np.linalg.norm(vectors, axis=-1).max())
