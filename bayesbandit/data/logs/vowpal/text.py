"""Vowpal Wabbit's text formats.

Under --cb_adf an example is a block of lines between empty ones. The first may hold shared
features. Each other is an arm, and the chosen one starts with the label
`action:cost:probability`:

    shared |User name=Tom age:2
    |Item art price:1.5
    0:-1:0.25 |Item news

Under --cb each line is an example, whose label names the arm. If the label lists several actions,
only those were available:

    2:-1:0.25 | age:2
    1 3:0:0.5 | age:7
"""

import itertools
import re
import warnings
from collections.abc import Iterator

from bayesbandit.data.encoding.vocabulary import qualified
from bayesbandit.data.logs.vowpal.example import Example, Feature
from bayesbandit.data.tables.loading import open_text
from bayesbandit.data.tables.skipped import Skipped
from bayesbandit.data.values import as_number

_BLOCKS_TO_JUDGE_BY = 100
_LINES_TO_JUDGE_BY = 1000

_GAPS = " \t\n"  # a no-break space is part of a word
_WORD = re.compile(f"[^{_GAPS}]+")
_NUMBER = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf$|nan$)", re.IGNORECASE)


def has_one_line_examples(content: bytes) -> bool:
    """Whether a file is for --cb. A block of --cb_adf has one label, as a rule for action 0."""
    with_several_labels = with_other_lines = 0
    names_arms = False
    for block in itertools.islice(_blocks(content), _BLOCKS_TO_JUDGE_BY):
        lines = [line for _, line in itertools.islice(block, _LINES_TO_JUDGE_BY)]
        if lines[0].split()[0].partition("|")[0] == "shared":
            return False
        labels = [word for line in lines for word in _label_words(line) if ":" in word]
        names_arms |= any(not label.startswith("0:") for label in labels)
        with_several_labels += len(labels) > 1
        with_other_lines += len(labels) == 1 and len(lines) > 1
    return names_arms and with_several_labels >= with_other_lines


def one_line_examples(content: bytes, skipped: Skipped) -> Iterator[Example]:
    """Every example of a --cb file that can be read. Its `info` names the arm."""
    for number, line in itertools.chain.from_iterable(_blocks(content)):
        try:
            example = Example(shared=_features_of(line))
            words = _label_words(line)
            labels = [word for word in words if ":" in word]
            if len(labels) > 1:
                raise ValueError("there is a cost for more than one action")
            if labels:
                example.label(number, 0, **label_fields(labels[0]))
                example.info["arm"] = labels[0].partition(":")[0]
                example.info["actions"] = [word.partition(":")[0] for word in words]
            yield example
        except ValueError as error:
            skipped.add(number, error)


def examples(content: bytes, skipped: Skipped) -> Iterator[Example]:
    """Every example of a --cb_adf file that can be read, with a label or without."""
    for block in _blocks(content):
        example = Example()
        for position, (number, line) in enumerate(block):
            try:
                _add_line(example, number, line, is_first=position == 0)
            except ValueError as error:
                skipped.add(number, error)
                break
        else:
            yield example


def _blocks(content: bytes) -> Iterator[Iterator[tuple[int, str]]]:
    """The numbered lines between empty ones."""
    groups = itertools.groupby(enumerate(open_text(content), 1), lambda pair: pair[1].isspace())
    return (block for is_empty, block in groups if not is_empty)


def _add_line(example: Example, number: int, line: str, *, is_first: bool) -> None:
    """Add an arm. Its place tells which it is, whatever its label says."""
    features = _features_of(line)
    if _WORD.findall(line.partition("|")[0])[:1] == ["shared"]:
        if not is_first:
            raise ValueError("'shared' is inside an example; an empty line must end each example")
        example.shared = features
        return
    words = _label_words(line)
    if words and ":" in words[0]:
        if example.chosen is not None:
            raise ValueError("an example has a second label; an empty line must end each example")
        example.label(number, len(example.arms), **label_fields(words[0]))
    example.arms.append(features)


def _label_words(line: str) -> list[str]:
    """The words before the first bar. The last is a tag if it touches that, or starts with '."""
    head = line.partition("|")[0]
    words = _WORD.findall(head)
    has_tag = words and (head[-1] not in _GAPS or words[-1].startswith("'"))
    return words[:-1] if has_tag else words


def _features_of(line: str) -> list[Feature]:
    _, *namespaces = line.split("|")
    if not namespaces:
        raise ValueError("there is no | before the features")
    return [feature for namespace in namespaces for feature in _features(namespace)]


def label_fields(label: str) -> dict[str, str]:
    """The cost and any probability, as they are written."""
    _action, *parts = label.split(":")
    if len(parts) not in (1, 2):
        raise ValueError(f"the label {label!r:.60} is not action:cost:probability")
    return dict(zip(("cost", "probability"), parts, strict=False))


def _features(text: str) -> Iterator[Feature]:
    """What follows a bar: `Namespace:scale name name:value name:text :value`."""
    words = _WORD.findall(text)
    # Only a word that touches the bar is a namespace.
    heading = words.pop(0) if words and text[0] not in _GAPS else ""
    namespace, _, written_scale = heading.partition(":")
    scale = as_number(f"the scale of {namespace}", written_scale) if written_scale else 1.0
    anonymous = itertools.count()
    for word in words:
        name, _, written = word.partition(":")
        number = _NUMBER.match(written or "1")
        if number is None:  # text is an indicator, which the scale leaves at 1
            yield qualified(namespace, f"{name}={written}"), 1.0
            continue
        if number.end() < len(written):
            warnings.warn(
                "a value that only starts as a number, such as 10_20, counts as that number, as in "
                "Vowpal Wabbit; write name=value for text",
                stacklevel=2,
            )
        name = name or str(next(anonymous))
        yield qualified(namespace, name), as_number(name, scale * float(number[0]))
