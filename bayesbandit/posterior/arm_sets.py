"""The past arm sets that the feel-good term sums over: each distinct set once, with a weight.

When there are more distinct sets than slots, a new set joins the lightest slot and takes it over
with probability 1/weight (Ting, "Data Sketches for Disaggregated Subset Sum and Frequent Item
Estimation"). The weighted sum stays unbiased: if no set repeats, each slot holds a uniform draw
from the rounds that it stands for, and a set that comes often keeps a slot of its own.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt64

from bayesbandit.core import compiled
from bayesbandit.core.growth import embed
from bayesbandit.core.observations import Observation, Weight
from bayesbandit.core.protocols import Offer, Problem, Scalar
from bayesbandit.posterior.fingerprint import fingerprint, uniform_at
from bayesbandit.posterior.slots import Features, Slots

T = TypeVar("T")

Memory = int | Literal["auto"] | None


AUTOMATIC_SETS = 4096
_AUTOMATIC_BYTES = 2**30
_LARGE_SET = 2**20  # bytes; such sets are mostly one catalogue, and a pass reads empty slots too


class WeightedSets(NamedTuple):
    """One segment's sets, with the weight and the task of each."""

    features: Features
    mask: Bool[Array, "arms slots"]
    weights: Float[Array, " slots"]
    tasks: Int[Array, " slots"]

    @property
    def offers(self) -> Offer:
        """The arm sets, with the slot as their first axis."""
        return Offer(self.features.T.astype(float), self.mask.T, self.tasks)


class Page(NamedTuple):
    """The sets that a pass reads at once. `product` applies a function to their features."""

    product: Callable[[Callable[[Features], Array]], Array]
    mask: Bool[Array, "arms slots"]
    weights: Float[Array, " slots"]
    tasks: Int[Array, " slots"]


class SavedSets(NamedTuple):
    """One set a row, in arrays on the host. Rows of weight zero are padding."""

    features: Any
    masks: Any
    weights: Any
    tasks: Any
    varied: Any
    latest: Offer
    key: PRNGKeyArray

    def thinned(self, slots: int) -> "SavedSets":
        """At most this many sets, drawn by weight, whose weights still add up to the rounds."""
        if len(self.weights) <= slots:
            return self
        rounds = self.weights.sum()
        points = (np.arange(slots) + float(jax.random.uniform(self.key))) * rounds / slots
        picks = np.searchsorted(self.weights.cumsum(), points, "right")
        kept, counts = np.unique(picks, return_counts=True)
        weights = np.diff(np.round(counts.cumsum() * rounds / slots), prepend=0)
        return self.only(kept)._replace(weights=weights)

    def merged(self) -> "SavedSets":
        """Each distinct set of named arms once, with the weights of all its copies."""
        rows = np.column_stack([self.features, self.masks, self.tasks])
        _, firsts, places = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        return self.only(firsts)._replace(weights=np.bincount(places, self.weights))

    def only(self, rows: Any) -> "SavedSets":
        return self._replace(
            features=self.features[rows],
            masks=self.masks[rows],
            weights=self.weights[rows],
            tasks=self.tasks[rows],
        )


class ArmSets(NamedTuple):
    """The store.

    Attributes:
        slots: The sets, which fill them in order.
        weights: The number of rounds that each slot stands for.
        fingerprints: A hash of each slot's set.
        tasks: Each slot's task, or zero. The same arms under another task are another set.
        filled: The number of slots in use.
        varied: Whether there has been more than one distinct set.
        rounds: The sum of the weights.
        latest: The last offer added.
        key: Decides which sets stay.
    """

    slots: Slots
    weights: Float[Array, " slots"]
    fingerprints: UInt64[Array, " slots"]
    tasks: Int[Array, " slots"]
    filled: Int[Array, ""]
    varied: Bool[Array, ""]
    rounds: Int[Array, ""]
    latest: Offer
    key: PRNGKeyArray

    @classmethod
    def empty(
        cls, problem: Problem, memory: Memory, key: PRNGKeyArray, automatic: int = AUTOMATIC_SETS
    ) -> Self:
        """A store for `memory` distinct sets, or for all of `problem.rounds` if that is None.

        "auto" stands for `automatic` sets, or for as many as fit in 1 GiB if that is fewer.
        """
        count = _slots_for(problem, memory, automatic)
        blank = Observation.blank(problem).offer._replace(
            mask=jnp.ones(problem.arms, bool), task=None
        )
        return cls(
            slots=Slots.empty(problem, count),
            weights=jnp.zeros(count),
            fingerprints=jnp.zeros(count, jnp.uint64),
            tasks=jnp.zeros(count, int),
            filled=jnp.zeros((), int),
            varied=jnp.array(False),
            rounds=jnp.zeros((), int),
            latest=blank,
            key=key,
        )

    @classmethod
    def holding(
        cls,
        features: Float[Array, "sets arms dim"],
        weights: Array,
        rounds: Array,
        key: PRNGKeyArray,
    ) -> Self:
        """A store of just these sets, for reading. The heaviest counts as the latest."""
        count, arms, dim = features.shape
        sets = cls.empty(Problem(arms=arms, dim=dim), count, key)
        unused = (0, sets.slots.mask.shape[1] - count)
        by_slot = jnp.pad(features.T.astype(jnp.float32), ((0, 0), (0, 0), unused))
        return sets._replace(
            slots=sets.slots._replace(
                segments=tuple(jnp.split(by_slot, len(sets.slots.segments), -1))
            ),
            weights=weights,
            filled=jnp.asarray(count, int),
            varied=jnp.count_nonzero(weights) > 1,
            rounds=rounds,
            latest=sets.latest._replace(features=features[weights.argmax()]),
        )

    @property
    def arms(self) -> int:
        return self.latest.mask.size

    @property
    def dim(self) -> int:
        return self.latest.features.shape[-1]

    def segments(self) -> Iterator[WeightedSets]:
        size = self.slots.segment_size
        weights = self._padded(self.weights)
        tasks = self._padded(self.tasks)
        for number, features in enumerate(self.slots.segments):
            own = slice(number * size, (number + 1) * size)
            yield WeightedSets(features, self.slots.mask[:, own], weights[own], tasks[own])

    def total(self, term: Callable[[WeightedSets], T], zero: T, active: Any = True) -> T:
        """The sum of `term` over the segments that are not empty, or `zero` if not `active`.

        JAX can differentiate it, but compiles `term` for each segment.
        """
        total = zero
        for number, sets in enumerate(self.segments()):
            has_sets = self.filled > number * self.slots.segment_size
            part = jax.lax.cond(active & has_sets, term, lambda _: zero, sets)
            total = jax.tree.map(jnp.add, total, part)
        return total

    def total_by_page(self, term: Callable[[Page], T], zero: T, active: Any = True) -> T:
        """Sum a term over pages in a loop, which is quick but cannot be differentiated."""
        slots = self.slots
        filled = jnp.where(active, self.filled, 0)
        # Among runs side by side, one that is not active goes through the others' pages too.
        weights = self._padded(jnp.where(active, self.weights, 0))
        tasks = self._padded(self.tasks)

        def has_sets(carry: tuple[Array, T]) -> Bool[Array, ""]:
            number, _ = carry
            return compiled.in_any_run(number * slots.page_size < filled)

        def add_page(carry: tuple[Array, T]) -> tuple[Array, T]:
            number, total = carry
            mask = slots.page_of(slots.mask, number)
            of_slots = slots.page_of(weights, number), slots.page_of(tasks, number)
            page = Page(partial(slots.on_page, number), mask, *of_slots)
            return number + 1, jax.tree.map(jnp.add, total, term(page))

        _, total = jax.lax.while_loop(has_sets, add_page, (jnp.zeros((), jnp.int32), zero))
        return total

    def varied_after(self, hashed: UInt64[Array, ""]) -> Bool[Array, ""]:
        """What `varied` would be once an offer with this fingerprint is added."""
        differs = (self.rounds > 0) & (self.fingerprints[0] != hashed)
        return self.varied | differs

    def add(self, offer: Offer, rounds: Int[Array, ""] | int = 1) -> "ArmSets":
        """Add the arm set of one more round, or of several."""
        hashed = fingerprint(offer)
        holds_it = (self.fingerprints == hashed) & (self.weights > 0)
        slot = _first_minimum(jnp.where(holds_it, 0, self.weights + 1))
        weights = self.weights.at[slot].add(rounds)

        chance = uniform_at(self.key, self.rounds)
        takes_over = chance * weights[slot] < rounds
        # A write to the slot past the last is dropped.
        written = jnp.where(takes_over, slot, self.weights.size)
        tasks = self.tasks
        if offer.task is not None:
            tasks = tasks.at[written].set(offer.task, mode="drop")

        return self._replace(
            slots=self.slots.put(slot, offer, takes_over),
            weights=weights,
            fingerprints=self.fingerprints.at[written].set(hashed, mode="drop"),
            tasks=tasks,
            filled=jnp.maximum(self.filled, slot + 1),
            varied=self.varied_after(hashed),
            rounds=self.rounds + rounds,
            latest=offer._replace(task=None),
        )

    def add_weighted(self, offer: Offer, weight: Weight, salt: Scalar) -> "ArmSets":
        """Sets are counted in whole rounds, so a weight is rounded up or down without bias.

        `salt` is a number that differs from one call to the next.
        """
        if isinstance(weight, int):
            return self.add(offer, weight)
        bits = jax.lax.bitcast_convert_type(salt, jnp.uint64)
        rounds = (weight + uniform_at(self.key, bits, stream=1)).astype(int)
        return compiled.update_if(rounds > 0, lambda sets: sets.add(offer, rounds), self)

    def sample(self, count: int) -> Offer:
        """This many stored sets with their tasks, drawn by weight, and anew as the rounds grow."""
        return self._spaced(count, uniform_at(self.key, self.rounds, stream=2))

    def drawn(self, count: int, key: PRNGKeyArray) -> Offer:
        """This many stored sets with their tasks, drawn by weight with this key."""
        return self._spaced(count, jax.random.uniform(key))

    def _spaced(self, count: int, uniform: Scalar) -> Offer:
        points = (jnp.arange(count) + uniform) * self.rounds / count
        slots = jnp.searchsorted(self.weights.cumsum(), points, "right", method="compare_all")
        slots = jnp.minimum(slots, self.weights.size - 1)
        return jax.lax.map(self.slots.offer, slots)._replace(task=self.tasks[slots])

    @property
    def stack_shape(self) -> tuple[int, ...]:
        return self.rounds.shape

    def saved(self) -> SavedSets:
        filled = int(self.filled)
        features, masks = self.slots.first_rows(filled)
        return SavedSets(
            features=features,
            masks=masks,
            weights=np.asarray(self.weights)[:filled],
            tasks=np.asarray(self.tasks)[:filled],
            varied=self.varied,
            latest=self.latest,
            key=self.key,
        )

    def restored(self, saved: SavedSets) -> "ArmSets":
        """This empty store may have more arms than the saved sets, and any number of slots."""
        filled = np.count_nonzero(saved.weights)
        saved = saved.only(slice(filled)).thinned(self.weights.size)
        unfilled = (0, self.weights.size - len(saved.weights))
        blank = jax.tree.map(jnp.zeros_like, self.latest)
        sets = self._replace(
            slots=self.slots.filled_with(saved.features, saved.masks),
            weights=jnp.asarray(np.pad(saved.weights, unfilled), float),
            tasks=jnp.asarray(np.pad(saved.tasks, unfilled), int),
            filled=jnp.asarray(len(saved.weights), int),
            varied=jnp.asarray(saved.varied),
            rounds=jnp.asarray(int(saved.weights.sum()), int),
            latest=jax.tree.map(embed, saved.latest, blank),
            key=saved.key,
        )
        return sets._replace(fingerprints=_fingerprints(sets))

    def moved_into(self, fresh: "ArmSets") -> "ArmSets":
        return fresh.restored(self.saved())

    def with_only_arms(self, kept: np.ndarray, fresh: "ArmSets") -> "ArmSets":
        """A set that offered none of them offers all, so that it still counts its rounds."""
        saved = self.saved()
        latest = saved.latest._replace(mask=_only_arms(saved.latest.mask, kept))
        saved = saved._replace(masks=_only_arms(saved.masks, kept), latest=latest).merged()
        return fresh.restored(saved._replace(varied=len(saved.weights) > 1))

    def _padded(self, by_slot: Array) -> Array:
        """Append zeros for the slots that only round the last page off."""
        return jnp.pad(by_slot, (0, self.slots.mask.shape[1] - by_slot.size))


def _only_arms(masks: Any, kept: np.ndarray) -> Any:
    left = np.asarray(masks)[..., kept]
    return left | ~left.any(-1, keepdims=True)


def _slots_for(problem: Problem, memory: Memory, automatic: int) -> int:
    limits = [] if problem.rounds is None else [problem.rounds]
    if problem.fixed_arms:
        limits.append(problem.tasks or 1)
    if memory == "auto":
        slot_bytes = 4 * math.prod(problem.features_shape) + problem.arms
        most_bytes = _AUTOMATIC_BYTES // 4 if slot_bytes > _LARGE_SET else _AUTOMATIC_BYTES
        limits += [automatic, max(most_bytes // slot_bytes, 1)]
    elif memory is not None:
        limits.append(memory)
    return min(limits)


def _first_minimum(ranks: Float[Array, " slots"]) -> Int[Array, ""]:
    """The `argmin` of whole numbers, as one plain minimum, which XLA finds much sooner.

    A minimum of floats would be handed to other threads, which takes longer than finding it.
    """
    rank_then_place = ranks.astype(int) * ranks.size + jnp.arange(ranks.size)
    return rank_then_place.min() % ranks.size


@compiled.jit
def _fingerprints(sets: ArmSets) -> UInt64[Array, " slots"]:
    hashes = [jax.lax.map(fingerprint, segment.offers) for segment in sets.segments()]
    return jnp.concatenate(hashes)[: sets.weights.size]
