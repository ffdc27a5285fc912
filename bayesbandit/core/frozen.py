"""A policy that has stopped learning, as NumPy arrays that score arms.

Workers load these, so nothing here may import JAX.
"""

import abc
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesbandit.core.checks import InputError

Arrays = dict[str, np.ndarray]

_KIND = "kind"
_KINDS: dict[str, type["Frozen"]] = {}


class Frozen(abc.ABC):
    """A bank of equally likely draws, each of which gives every arm a score.

    A subclass is a dataclass whose fields are arrays or other `Frozen`s. Its methods take one
    round: the features as in `Offer`, the number of arms, and the number of the task or None.
    """

    def __init_subclass__(cls) -> None:
        """Let files find the class by its name. The library's own names cannot be taken over."""
        if _KINDS.get(cls.__name__, cls).__module__ != __name__ or cls.__module__ == __name__:
            _KINDS[cls.__name__] = cls

    @property
    @abc.abstractmethod
    def draws(self) -> int:
        """The size of the bank, which is 1 for a policy that draws nothing."""

    @abc.abstractmethod
    def scores_of(self, draw: Any, features: np.ndarray, arms: int, task: int | None) -> np.ndarray:
        """Each arm's score under one draw. A slice of draws gives an axis over them in front."""

    def scores(self, features: np.ndarray, arms: int, task: int | None) -> np.ndarray:
        """(draws, arms)."""
        return self.scores_of(slice(None), features, arms, task)

    def to_arrays(self) -> Arrays:
        """All of it, by dotted names."""
        kind = type(self).__name__
        if _KINDS[kind].__module__ == __name__ != type(self).__module__:
            raise InputError(f"a file names a Frozen by its class, and {kind} is taken; rename it")
        arrays = {_KIND: np.array(kind)}
        for name, part in self._parts().items():
            if isinstance(part, Frozen):
                arrays |= {f"{name}.{key}": value for key, value in part.to_arrays().items()}
            else:
                arrays[name] = np.asarray(part)
        return arrays

    @staticmethod
    def from_arrays(arrays: Mapping[str, np.ndarray]) -> "Frozen":
        """The inverse of `to_arrays`."""
        parts: dict[str, Any] = {}
        inner: dict[str, Arrays] = {}
        for dotted, values in arrays.items():
            name, _, rest = dotted.partition(".")
            if rest:
                inner.setdefault(name, {})[rest] = values
            else:
                parts[name] = values
        kind = str(parts.pop(_KIND))
        if kind not in _KINDS:
            raise InputError(
                f"this snapshot scores arms by your own class {kind}, and a file holds no code; "
                "import the module that defines that class before loading it"
            )
        parts |= {name: Frozen.from_arrays(own) for name, own in inner.items()}
        return _KINDS[kind]._of_parts(parts)

    def _parts(self) -> dict[str, Any]:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {field.name: getattr(self, field.name) for field in fields}

    @classmethod
    def _of_parts(cls, parts: dict[str, Any]) -> "Frozen":
        return cls(**parts)


@dataclass(frozen=True, eq=False)
class Weights(Frozen):
    """a·θ, with `theta` shaped (draws, blocks, dim)."""

    theta: np.ndarray

    @property
    def draws(self) -> int:
        return len(self.theta)

    def scores_of(self, draw: Any, features: np.ndarray, arms: int, task: int | None) -> np.ndarray:
        if features.ndim == 1:
            return self.theta[draw, :arms].dot(features)
        return self.theta[draw, 0] @ features.T

    def scores(self, features: np.ndarray, arms: int, task: int | None) -> np.ndarray:
        if features.ndim > 1:
            return super().scores(features, arms, task)
        # One product of a tall matrix is several times quicker than one for each draw.
        by_block = self.theta.reshape(-1, features.size).dot(features)
        return by_block.reshape(self.draws, -1)[:, :arms]


@dataclass(frozen=True, eq=False)
class ChanceTimesAmount(Frozen):
    """Expected revenue: σ(the chance's score)·exp(the amount's score + its block's offset)."""

    chance: Frozen
    amount: Frozen
    offsets: np.ndarray

    @property
    def draws(self) -> int:
        return self.chance.draws

    def scores_of(self, draw: Any, features: np.ndarray, arms: int, task: int | None) -> np.ndarray:
        log_chance = -np.logaddexp(0, -self.chance.scores_of(draw, features, arms, task))
        log_amount = self.amount.scores_of(draw, features, arms, task) + self.offsets[:arms]
        return np.exp(log_chance + log_amount)


@dataclass(frozen=True, eq=False)
class WithWidths(Frozen):
    """Adds the bonus ‖Sᵀa‖, with S in `root`, which is shaped (blocks, dim, dim)."""

    inner: Frozen
    root: np.ndarray

    @property
    def draws(self) -> int:
        return self.inner.draws

    def scores_of(self, draw: Any, features: np.ndarray, arms: int, task: int | None) -> np.ndarray:
        whitened = features @ (self.root[:arms] if features.ndim == 1 else self.root[0])
        widths = np.sqrt(np.vecdot(whitened, whitened))
        return self.inner.scores_of(draw, features, arms, task) + widths


@dataclass(frozen=True, eq=False)
class WithLeverage(Frozen):
    """Adds the bonus Σ|a·u| over the rows u of `directions` that belong to the arm's block."""

    inner: Frozen
    directions: np.ndarray
    blocks: np.ndarray

    @property
    def draws(self) -> int:
        return self.inner.draws

    def scores_of(self, draw: Any, features: np.ndarray, arms: int, task: int | None) -> np.ndarray:
        terms = np.abs(features @ self.directions.T)
        if features.ndim == 1:
            bonuses = np.bincount(self.blocks, terms, minlength=arms)[:arms]
        else:
            bonuses = terms.sum(1)
        return self.inner.scores_of(draw, features, arms, task) + bonuses


@dataclass(frozen=True, eq=False)
class WithLevels(Frozen):
    """Adds means[arm] + spreads[arm]·normals[draw + arm]."""

    inner: Frozen
    means: np.ndarray
    spreads: np.ndarray
    normals: np.ndarray

    @property
    def draws(self) -> int:
        return self.inner.draws

    def scores_of(self, draw: Any, features: np.ndarray, arms: int, task: int | None) -> np.ndarray:
        normals = self.normals[np.add.outer(np.arange(self.draws)[draw], np.arange(arms))]
        levels = self.means[:arms] + self.spreads[:arms] * normals
        return self.inner.scores_of(draw, features, arms, task) + levels


@dataclass(frozen=True, eq=False)
class ByArm(Frozen):
    """Scores that ignore features, shaped (draws, arms + 1). The last is for any further arm."""

    table: np.ndarray

    @property
    def draws(self) -> int:
        return len(self.table)

    def scores_of(self, draw: Any, features: np.ndarray, arms: int, task: int | None) -> np.ndarray:
        return self.table[draw].take(np.arange(arms), axis=-1, mode="clip")


@dataclass(frozen=True, eq=False)
class Favouring(Frozen):
    """The arms whose numbers are in `favoured` tie for first place."""

    inner: Frozen
    favoured: np.ndarray

    @property
    def draws(self) -> int:
        return self.inner.draws

    def scores_of(self, draw: Any, features: np.ndarray, arms: int, task: int | None) -> np.ndarray:
        is_favoured = np.isin(np.arange(arms), self.favoured)
        return np.where(is_favoured, np.inf, self.inner.scores_of(draw, features, arms, task))


@dataclass(frozen=True, eq=False)
class OnKernelFeatures(Frozen):
    """Scores on the features of `linear.kernel_features.KernelFeatures`, whose fields these are.

    Attributes:
        origin: What is taken from each column.
        units: What it is then divided by; 0 for one that had one value, and keeps only its sign.
    """

    inner: Frozen
    origin: np.ndarray
    units: np.ndarray
    centres: np.ndarray
    bandwidth: np.ndarray
    projection: np.ndarray

    @property
    def draws(self) -> int:
        return self.inner.draws

    def scores_of(self, draw: Any, features: np.ndarray, arms: int, task: int | None) -> np.ndarray:
        offsets = features - self.origin
        x = np.divide(offsets, self.units, out=np.sign(offsets), where=self.units > 0)
        lengths = np.vecdot(x, x)[..., None] + np.vecdot(self.centres, self.centres)
        distances = np.sqrt(np.maximum(lengths - 2 * x @ self.centres.T, 0))
        ones = np.ones_like(x[..., :1])
        parts = np.concatenate([np.exp(-distances / self.bandwidth), x, ones], axis=-1)
        mapped = np.concatenate([parts @ self.projection, ones], axis=-1)
        return self.inner.scores_of(draw, mapped, arms, task)


@dataclass(frozen=True, eq=False)
class ByTask(Frozen):
    """A bank for each task, all of one size. The last is for any further task."""

    banks: tuple[Frozen, ...]

    @property
    def draws(self) -> int:
        return self.banks[0].draws

    def scores_of(self, draw: Any, features: np.ndarray, arms: int, task: int | None) -> np.ndarray:
        assert task is not None
        return self.banks[min(task, len(self.banks) - 1)].scores_of(draw, features, arms, None)

    def _parts(self) -> dict[str, Any]:
        return {str(task): bank for task, bank in enumerate(self.banks)}

    @classmethod
    def _of_parts(cls, parts: dict[str, Any]) -> "ByTask":
        return cls(tuple(parts[str(task)] for task in range(len(parts))))
