"""What kind of prediction the targets ask for, and their classes."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mlcli.data import limits
from mlcli.data.storage import blocks, per_row
from mlcli.data.types.cells import MISSING_WORDS, folded, label_of, sort_labels
from mlcli.data.types.columns import Column, Values
from mlcli.data.types.format import VERSION, Format
from mlcli.data.types.labels import EXACT_INTEGERS
from mlcli.data.wording import counted, quoted, some
from mlcli.errors import InputError
from mlcli.quick_dataclass import dataclass

_CLASS_NAME = re.compile(r"(.*[ _])?(class|label|category|type|digit)(es|s|[ _]?id)?", re.I)
# The last word of a name can speak for codes, or for quantities.
_CODE_WORDS = re.compile(
    r"(class|label|category|categorie|type|digit|kind|code|id|group|cluster|segment|region|state"
    r"|status|species|topic|zone)(es|s)?"
)
_COUNTING_WORDS = ("n", "nb", "num", "number", "count")  # first words, as in n_visits
_QUANTITY_WORDS = re.compile(
    r"(rating|star|score|quality|grade|count|cnt|nb|quantity|qty|total|age|year)s?"
    r"|n?claims|visits|children|days|goals|orders|purchases|(bed)?rooms|sales|units"
)


@dataclass(frozen=True)
class Target:
    """One target column."""

    name: str
    format: Format
    # Sorted. For one of several yes/no targets: the label for no, then the one for yes.
    classes: tuple[str, ...] = ()
    # The number behind each class, if cells are matched by value, as truth values are.
    class_values: tuple[float, ...] = ()

    def class_numbers(self, column: Column, source: str) -> NDArray[np.int32]:
        """Each row's place in `classes`, or -1 for a missing value."""
        if column.format.kind != "category":
            known = np.array(self.class_values or [float(label) for label in self.classes])
            order = np.argsort(known)
            keys, numbers = known[order], order
        else:
            places = {label_of(label): number for number, label in enumerate(self.classes)}
            labels = enumerate(map(label_of, column.labels))
            pairs = [(code, places[label]) for code, label in labels if label in places]
            keys, numbers = np.array(pairs or [(-1, -1)]).T
        found = per_row((len(column.values),), np.int32)
        for rows in blocks(len(found), 2**14):
            values = column.values[rows]
            if len(keys) > 16:
                nearest = np.minimum(np.searchsorted(keys, values), len(keys) - 1)
            else:
                # Several times faster than a search, whose branches cannot be predicted.
                nearest = (values > keys[:-1, None]).sum(axis=0, dtype=np.uint8)
            missing = np.isnan(values)
            if (unseen := (keys.take(nearest) != values) & ~missing).any():
                raise self._unseen([column.label(v) for v in np.unique(values[unseen])], source)
            found[rows] = np.where(missing, -1, numbers.take(nearest))
        return found

    def _unseen(self, labels: list[str], source: str) -> InputError:
        alike = {folded(label) for label in self.classes}
        fix = "Remove those rows, or train with such rows too."
        if any(folded(label) in alike for label in labels):
            fix = "They differ only by a final full stop or letter case: spell them alike in both."
        return InputError(
            f"{source}, column {quoted(self.name)} has labels never seen in training: "
            f"{some(labels)}. The training labels are {some(self.classes)}. {fix}"
        )


def _value_counts(column: Column, most: int) -> tuple[Values, NDArray[np.int64]] | None:
    """The distinct values and their counts, or None if there are more than `most`."""
    totals: dict[float, int] = defaultdict(int)
    for rows in blocks(len(column.values), 2**16):
        block = column.values[rows]
        values, counts = np.unique(block[~np.isnan(block)], return_counts=True)
        if max(len(values), len(totals)) > most:
            return None
        for value, count in zip(values.tolist(), counts.tolist(), strict=True):
            totals[value] += count
    ordered = sorted(totals)
    return np.array(ordered), np.array([totals[value] for value in ordered])


def _rises_and_falls(counts: NDArray[np.int64]) -> bool:
    """Whether frequencies fall away from one peak, up to chance, to a rare value at an end.
    Those of arbitrary codes seldom do."""
    peak = int(counts.argmax())
    for side in (counts[peak:], counts[peak::-1]):
        lowest = np.minimum.accumulate(side)
        if (side - lowest > 2 * np.sqrt(side + lowest)).any():
            return False
    rarest, middle = min(counts[0], counts[-1]), np.median(counts[counts > 0])
    return bool(rarest <= 0.6 * middle and counts[peak] - rarest > 5 * np.sqrt(counts[peak]))


def _why_ordered(name: str, values: Values, counts: NDArray[np.int64]) -> str | None:
    """What shows that a few whole numbers are quantities and not codes."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)] or [""]
    if _CODE_WORDS.fullmatch(words[-1]):
        return None
    if _QUANTITY_WORDS.fullmatch(words[-1]) or (words[1:] and words[0] in _COUNTING_WORDS):
        return "is named like a count or a rating, and holds whole numbers"
    if values[0] < 0 or values[-1] > 3 * len(values):
        return None
    every = np.bincount((values - values[0]).astype(np.intp), counts).astype(np.int64)
    if len(values) >= 5:
        # Counts often have more zeros than their other values lead one to expect.
        is_ordered = _rises_and_falls(every) or (
            values[0] == 0
            and len(values) > 5
            and every.argmax() == 0
            and _rises_and_falls(every[1:])
        )
    else:
        thins_out = (counts[:-1] > 2 * counts[1:]).all() and counts[-1] <= 0.02 * counts.sum()
        is_ordered = bool(values[0] == 0 and thins_out)
    return "holds whole numbers that get rarer away from the commonest" if is_ordered else None


def guess_task(column: Column) -> tuple[str, str]:
    """For a single target: the task, and what the column holds that speaks for it."""
    if column.format.kind != "number":
        return "classification", "holds labels"
    found = _value_counts(column, 1000)
    if found is None or (found[0] % 1).any():
        return (
            "regression",
            "holds many different numbers" if found is None else "holds fractions",
        )
    values, counts = found
    holds = f"holds {counted(len(values), 'different whole number')}"
    if len(values) <= 2:
        return "classification", holds
    if len(values) > counts.sum() / 2:
        return "regression", holds
    unbroken = values[-1] - values[0] == len(values) - 1
    if _CLASS_NAME.fullmatch(column.name) or np.abs(values).min() >= EXACT_INTEGERS:
        return "classification", holds
    if unbroken and len(values) >= 5 and values[0] not in (0, 1):
        return "regression", f"holds a scale from {values[0]:g} to {values[-1]:g}"
    if column.format.version > 1 and (reason := _why_ordered(column.name, values, counts)):
        return "regression", reason
    even_codes = unbroken and len(values) <= 50 and counts.min() >= max(5, counts.max() / 4)
    return ("classification" if len(values) <= 10 or even_codes else "regression"), holds


def _is_binary(column: Column) -> bool:
    found = _value_counts(column, 2)
    if column.format.kind == "category":
        return found is not None and len(found[0]) == 2
    return found is not None and (set(found[0]) <= {0, 1} or set(found[0]) <= {-1, 1})


def choose_task(columns: Sequence[Column], asked: str | None) -> tuple[str, str | None]:
    """The task, and a notice with the reason if it was a guess."""
    for column in columns:
        if column.format.kind in ("empty", "date"):
            holds = "has no values" if column.format.kind == "empty" else "holds dates"
            raise InputError(f"The target {quoted(column.name)} {holds}. Choose another --target.")
    names = some([column.name for column in columns], 3)
    if asked:
        task, notice = "multilabel" if asked == "classification" and columns[1:] else asked, None
    elif columns[1:]:
        task = "multilabel" if all(map(_is_binary, columns)) else "regression"
        reason = "each hold yes or no" if task == "multilabel" else "hold numbers"
        notice = f"Task: {task}, since {names} {reason}."
    else:
        task, reason = guess_task(columns[0])
        other = "regression" if task == "classification" else "classification"
        override = f" (or give --task {other})" if "whole" in reason or "scale" in reason else ""
        notice = f"Task: {task}, since {names} {reason}{override}."
    for column in columns:
        if task == "regression" and column.format.kind == "category":
            raise InputError(
                f"The target {quoted(column.name)} holds text ({some(column.labels, 3)}), but "
                "regression needs numbers. Classes are predicted one --target at a time."
            )
        if task == "multilabel" and not _is_binary(column):
            raise InputError(
                f"The target {quoted(column.name)} does not hold yes or no (0 and 1, -1 and 1, or "
                "two labels), as each multi-label target must. Give one --target, or "
                "--task regression."
            )
    return task, notice


def describe_target(column: Column, task: str) -> Target:
    if task == "regression":
        return Target(column.name, column.format)
    found = _value_counts(column, limits.CLASSES)
    if found is None or len(found[0]) > limits.CLASSES:
        raise InputError(
            f"The target {quoted(column.name)} has more than the limit of {limits.CLASSES:,} "
            "classes. Choose another --target, or --task regression for numbers."
        )
    values, counts = found[0].tolist(), found[1]
    if task == "multilabel" and len(values) == 1:
        values = [min(values[0], 0.0), 1.0]
    labels = [column.label(value) for value in values]
    if len(labels) < 2:
        raise InputError(
            f"The target {quoted(column.name)} has only one class, {some(labels)}, so there is "
            "nothing to learn. Choose another --target, or add rows of other classes."
        )
    if len(labels) > 50 and counts.max() == 1:
        raise InputError(
            f"The target {quoted(column.name)} differs in every row, so it holds no classes. "
            "Choose another --target, or --task regression for numbers."
        )
    if column.format.kind == "category":
        return Target(column.name, column.format, tuple(sort_labels(labels)))
    if column.format.kind == "number" and column.format.label_type and column.format.version > 1:
        # Later files are matched by label, so that 0250 is not taken for 250.
        as_labels = Format("category", version=VERSION, label_type=column.format.label_type)
        return Target(column.name, as_labels, tuple(labels))
    return Target(column.name, column.format, tuple(labels), tuple(values))


def spelling_notices(name: str, labels: Sequence[str], *, target: bool) -> list[str]:
    """Point out labels that look like slips of the pen."""
    spellings = defaultdict(list)
    for label in labels:
        spellings[folded(label)].append(label)
    alike = [group for key, group in spellings.items() if len(group) > 1 and (target or key[1:])]
    notices = [
        f"Column {quoted(name)} has {some(group)} as different labels. "
        "If they are one, spell them alike."
        for group in alike[:1]
    ]
    words = MISSING_WORDS - {"-", "none"}
    if target and (word := next((label for label in labels if label.lower() in words), None)):
        notices.append(
            f"{quoted(word)} counts as a class. If it marks a missing value, give --missing={word}."
        )
    return notices
