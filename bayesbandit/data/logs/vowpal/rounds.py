"""From Vowpal Wabbit's examples to a log."""

import warnings
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayesbandit.core import checks, memory
from bayesbandit.core.checks import InputError
from bayesbandit.data.encoding.columns import FEW_VALUES
from bayesbandit.data.encoding.kinds import from_json
from bayesbandit.data.encoding.schema import MOST_FEATURES, Schema
from bayesbandit.data.encoding.vocabulary import Vocabulary
from bayesbandit.data.logs import ids, roles
from bayesbandit.data.logs.availability import Availability
from bayesbandit.data.logs.log import Log
from bayesbandit.data.logs.note import FINGERPRINT, NOTE, blaming_note, check_version
from bayesbandit.data.logs.sparse_offers import SparseOffers
from bayesbandit.data.logs.times import read_times
from bayesbandit.data.logs.vowpal import dsjson, text
from bayesbandit.data.logs.vowpal.example import Example, Feature
from bayesbandit.data.names import in_order, numbers_if_exact
from bayesbandit.data.tables.loading import LoadedFile, blaming
from bayesbandit.data.tables.skipped import Skipped

MOST_OWN_FEATURES = 500

# A damaged note must not ask for a mask that fills the memory.
_MOST_SAVED_WIDTH = 10**6
_NOTE_KEYS = ("schema", "width", "tasks", "factored")


class _FeatureRows:
    """A sparse matrix that grows a row at a time, with a column for each name that it meets."""

    def __init__(self) -> None:
        self._places: dict[str, int] = {}
        # The three parts of a CSR matrix, in arrays since lists would take far more memory.
        self._values = array("d")
        self._columns = array("q")
        self._row_ends = array("q", [0])

    def add(self, features: list[Feature]) -> None:
        for name, value in features:
            self._columns.append(self._places.setdefault(name, len(self._places)))
            self._values.append(value)
        self._row_ends.append(len(self._values))

    def counts(self) -> dict[str, int]:
        """How often each name occurs."""
        counts = np.bincount(np.array(self._columns, dtype=np.int64))
        return dict(zip(self._places, counts.tolist(), strict=True))

    def matrix(self, names: Sequence[str]) -> sparse.csr_array:
        """The columns of these names. One that never occurred is all zeros."""
        wanted = [self._places.setdefault(name, len(self._places)) for name in names]
        parts = (np.array(self._values), np.array(self._columns), np.array(self._row_ends))
        shape = (len(self._row_ends) - 1, len(self._places))
        matrix = sparse.csr_array(parts, shape=shape)[:, wanted]
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix


class _Rounds(NamedTuple):
    """The labelled examples of a file.

    Attributes:
        own: A row for each arm of each round.
        shared: A row for each round.
        info: By line, each round's `chosen` arm, its number of `arms`, and its `Example.info`.
    """

    own: _FeatureRows
    shared: _FeatureRows
    info: pd.DataFrame


def read_vowpal(file: LoadedFile) -> Log:
    """The labelled examples of a file in text or in dsjson."""
    with blaming(file.path):
        if file.format == "vw" and text.has_one_line_examples(file.content):
            return _log_of_named_arms(_collect(text.one_line_examples, file))
        rounds = _collect(text.examples if file.format == "vw" else dsjson.examples, file)
        notes = rounds.info[NOTE].dropna().tolist() if NOTE in rounds.info else []
        if not notes:
            return _foreign_log(rounds)
        with blaming_note():
            return _saved_log(rounds, _common_note(notes)).without_repeats()


def _common_note(notes: list[dict[str, Any]]) -> dict[str, Any]:
    """The note of saved logs that were joined, which different releases may have written."""
    newest = max(notes, key=lambda note: note["version"])
    if any(note[key] != newest[key] for note in notes for key in _NOTE_KEYS):
        raise InputError(
            "it joins saved logs that differ in their features or arms; read them one at a time"
        )
    return newest


def _collect(parse: Callable[[bytes, Skipped], Iterable[Example]], file: LoadedFile) -> _Rounds:
    skipped = Skipped()
    own = _FeatureRows()
    shared = _FeatureRows()
    records = []
    unlabelled = 0
    for example in parse(file.content, skipped):
        if example.chosen is None:
            unlabelled += 1
            continue
        shared.add(example.shared)
        for features in example.arms:
            own.add(features)
        record = {"line": example.line, "chosen": example.chosen, "arms": len(example.arms)}
        records.append(record | example.info)
    skipped.report(read=len(records) + unlabelled)
    if not records:
        hint = "; in a text log, a label that touches the | is a tag" if unlabelled else ""
        raise ValueError(f"it has no labelled examples{hint}")
    if unlabelled:
        total = unlabelled + len(records)
        message = f"{unlabelled:,} of {total:,} examples have no label and are left out"
        warnings.warn(message, stacklevel=2)
    info = pd.DataFrame(records, dtype=object).set_index("line")
    return _Rounds(own, shared, info)


def _log_of_named_arms(rounds: _Rounds) -> Log:
    """A --cb log. Its arms are the actions that its labels name, and its features are context."""
    info = rounds.info
    texts = list({action for actions in info["actions"] for action in actions})
    arms = in_order(numbers_if_exact(texts))
    lists = [actions if len(actions) > 1 else texts for actions in info["actions"]]
    chosen = roles.saved_labels(info["arm"], arms, "an arm")
    offered = Availability.read(pd.Series(lists, info.index)).mask(arms, chosen)
    names = _commonest(rounds.shared, "shared", most=MOST_FEATURES, rounds=len(info))
    memory.require(8 * len(info) * len(names), f"{len(names):,} features", "use fewer examples")
    return Log(
        arms=arms,
        schema=Schema.plain(names),
        width=len(arms),
        chosen=chosen,
        context=pd.DataFrame(rounds.shared.matrix(names).toarray(), columns=names),
        offered=None if offered.all() else offered,
        **_outcomes(info),
    )


def _foreign_log(rounds: _Rounds) -> Log:
    """A log that another program wrote, whose vocabulary is learnt from its examples."""
    size = len(rounds.info)
    own = _commonest(rounds.own, "action", most=MOST_OWN_FEATURES, rounds=size)
    if not own:
        raise ValueError("its actions have no features")
    # The arm's own features count once alone, and once more for each shared feature.
    most_shared = MOST_FEATURES // len(own) - 1
    shared = _commonest(rounds.shared, "shared", most=most_shared, rounds=size)
    vocabulary = Vocabulary(own, shared)
    fields = _fields(rounds, vocabulary, width=rounds.info["arms"].max())
    return Log(schema=vocabulary, **fields).in_time_order()


def _commonest(rows: _FeatureRows, kind: str, *, most: int, rounds: int) -> tuple[str, ...]:
    """The sorted names that are worth a feature."""
    counts = rows.counts()
    repeated = [name for name, count in counts.items() if count > 1]
    many_occur_once = len(counts) - len(repeated) > max(FEW_VALUES, rounds / 2)
    # A log can do without shared features, but its arms must keep some.
    can_do_without = bool(repeated) or kind == "shared"
    drops_ids = many_occur_once and can_do_without
    candidates = repeated if drops_ids else list(counts)
    kept = sorted(candidates, key=lambda name: (-counts[name], name))[:most]
    if len(kept) < len(counts):
        cause = "most occur once, like ids" if drops_ids else "more would make too many features"
        found = f"only the {len(kept):,} commonest of {len(counts):,} {kind} features are kept"
        warnings.warn(f"{found}: {cause}", stacklevel=2)
    return tuple(sorted(kept))


def _saved_log(rounds: _Rounds, note: dict[str, Any]) -> Log:
    """A log that `Log.save` wrote, whose note leaves nothing to be guessed."""
    check_version(note)
    info = rounds.info
    schema = from_json(note["schema"])
    if not isinstance(schema, Vocabulary):
        raise TypeError("its encoding is not a vocabulary")
    width = checks.integer("width", note["width"], least=info["arms"].max(), most=_MOST_SAVED_WIDTH)
    # An agent's record is not factored: it holds the products themselves, and no shared features.
    as_written = schema if note["factored"] else Vocabulary(schema.names)
    fields = _fields(rounds, as_written, width)
    fields["fingerprints"] = roles.fingerprints(info[FINGERPRINT])
    if "position" in info:
        fields["position"] = roles.positions(info["position"].infer_objects())
    if "id" in info:
        fields["ids"] = ids.checked(info["id"])
    if "available" in info:
        for mask, available in zip(fields["offered"], info["available"], strict=True):
            if isinstance(available, list):
                mask &= np.isin(np.arange(width), available)
    if "task" in info:
        fields["task"] = roles.saved_tasks(info["task"], note["tasks"])
    return Log(schema=schema, **fields)


def _fields(rounds: _Rounds, vocabulary: Vocabulary, width: int) -> dict[str, Any]:
    """The fields of a log that are read in the same way whoever wrote it."""
    info = rounds.info
    own = rounds.own.matrix(vocabulary.own)
    shared = rounds.shared.matrix(vocabulary.shared)
    offers = SparseOffers.of(own, info["arms"].tolist(), shared)
    return _outcomes(info) | {
        "arms": None,
        "width": width,
        "chosen": info["chosen"].to_numpy(np.int64),
        "arm_sets": offers,
        "offered": offers.present(width),
    }


def _outcomes(info: pd.DataFrame) -> dict[str, Any]:
    """The fields of a log that depend neither on its arms nor on its features."""
    fields = {"rewards": 0.0 - info["cost"].to_numpy(np.float64)}  # negation would give -0.0
    if "probability" in info:
        fields["propensities"] = info["probability"].to_numpy(np.float64)
    if "weight" in info:
        fields["weights"] = roles.weights(info["weight"].infer_objects(), may_lack=True)
    if "time" in info and info["time"].notna().all():
        fields["time"] = read_times(info["time"].infer_objects())
    return fields
