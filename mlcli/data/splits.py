"""Which rows train, which pick the epoch, and which are scored at the end."""

from dataclasses import field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcli.data.copies import find_originals
from mlcli.data.dataset import Dataset
from mlcli.data.storage import blocks, per_row
from mlcli.data.wording import counted, quoted, some
from mlcli.errors import InputError
from mlcli.quick_dataclass import dataclass

Numbers = NDArray[np.uint32]
Mask = NDArray[np.bool_]
DEFAULT_TEST_SIZE = 0.2
_RARE = 5
# Temporary arrays of this many rows stay in cache.
_PIECE_ROWS = 2**14


@dataclass(frozen=True)
class Split:
    """Ascending row numbers. A part that there is none of is empty."""

    train: Numbers
    val: Numbers
    test: Numbers
    # Whether `test` counts rows of the data set's own test part.
    own_test: bool = False
    notices: list[str] = field(default_factory=list)
    # Each row's first copy, or itself. None if the data has no copies to keep together.
    originals: Numbers | None = None


def _numbers(mask: Mask) -> Numbers:
    numbers = per_row((int(np.count_nonzero(mask)),), np.uint32)
    done = 0
    for rows in blocks(len(mask), _PIECE_ROWS):
        found = np.flatnonzero(mask[rows]) + rows.start
        numbers[done : done + len(found)] = found
        done += len(found)
    return numbers


def _by_class(dataset: Dataset, rows: Numbers) -> list[Numbers]:
    if dataset.class_numbers is None:
        return [rows]
    # 16-bit keys sort in linear time.
    classes = dataset.class_numbers.take(rows).astype(np.uint16)
    count = len(dataset.targets[0].classes)
    if count <= 4:
        return [rows.compress(classes == number) for number in range(count)]
    ends = np.cumsum(np.bincount(classes))
    return np.split(rows.take(np.argsort(classes, kind="stable")), ends[:-1])


def _quotas(dataset: Dataset, groups: list[Numbers], share: float) -> NDArray[Any]:
    """How many rows each class gives up."""
    sizes = np.array([len(group) for group in groups])
    # Every class keeps a training row, and a regression keeps two.
    most = np.maximum(sizes - (1 if dataset.class_numbers is not None else 2), 0)
    taken = np.minimum((sizes * share).astype(int), most)
    owed = np.where(taken < most, sizes * share - taken, -1)
    remainder = max(round(int(sizes.sum()) * share) - taken.sum(), 0)
    largest = np.argsort(-owed, kind="stable")[:remainder]
    taken[largest[owed[largest] >= 0]] += 1
    return np.asarray(taken)


def _stratified(
    dataset: Dataset, rows: Numbers, share: float, random: "np.random.Generator"
) -> Numbers:
    groups = _by_class(dataset, rows)
    pairs = zip(groups, _quotas(dataset, groups, share), strict=True)
    return np.concatenate(
        [random.choice(each, n, replace=False, shuffle=False) for each, n in pairs]
    )


def _stratified_with_copies(
    dataset: Dataset, rows: Numbers, originals: Numbers, share: float, random: "np.random.Generator"
) -> Numbers:
    """Each class gives up rows with all their copies, as near to its quota as that allows."""
    times = np.bincount(originals[rows], minlength=len(originals))
    groups, held, owed = _by_class(dataset, rows), np.zeros(len(originals), bool), 0
    for group, quota in zip(groups, _quotas(dataset, groups, share), strict=True):
        if not quota:
            continue
        drawn = random.permutation(group[times[group] > 0])
        # A row with more copies than the quota would be all that the class is scored on.
        fitting = drawn[times[drawn] <= max(quota, times[drawn].min())][: len(drawn) - 1]
        totals = np.append(0, np.cumsum(times[fitting]))
        count = np.abs(totals - (quota + owed)).argmin()
        held[fitting[:count]] = True
        # Rounding is made up for by the next class, but a shortfall that would skew it is not.
        most = times[drawn].min()
        owed = np.clip(owed + quota - totals[count], -most, most)
    return rows[held[originals[rows]]]


def _groups(dataset: Dataset, rows: Numbers) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row's group number, and each group's size."""
    column = dataset.main.columns[str(dataset.roles.group)]
    _, groups, sizes = np.unique(column.values[rows], return_inverse=True, return_counts=True)
    return groups, sizes


def _times(dataset: Dataset, rows: Numbers) -> NDArray[np.float64]:
    return dataset.main.columns[str(dataset.roles.time)].values[rows]


def _hold_out(
    dataset: Dataset,
    pool: Mask,
    share: float,
    random: "np.random.Generator",
    originals: Numbers | None,
) -> Mask:
    """About `share` of the pool's rows, which leave it."""
    held = np.zeros(len(pool), bool)
    if share == 0:
        return held
    if dataset.roles.time:
        rows = _numbers(pool)
        times = _times(dataset, rows)
        # Rows with the same time stay on one side.
        first = np.sort(times)[min(round(len(rows) * (1 - share)), len(rows) - 1)]
        held[rows[(times >= first) & (times > times.min())]] = True
    elif dataset.roles.group:
        rows = _numbers(pool)
        groups, sizes = _groups(dataset, rows)
        order = random.permutation(len(sizes))
        count = np.abs(np.cumsum(sizes[order]) - share * len(rows)).argmin() + 1
        held[rows[np.isin(groups, order[: min(count, len(sizes) - 1)])]] = True
    elif originals is not None:
        held[_stratified_with_copies(dataset, _numbers(pool), originals, share, random)] = True
    else:
        for span in blocks(len(pool)):
            if len(rows := _numbers(pool[span]) + np.uint32(span.start)):
                held[_stratified(dataset, rows, share, random)] = True
    pool &= ~held
    return held


def _class_notices(dataset: Dataset, train: Mask, has_test: bool) -> list[str]:
    if dataset.class_numbers is None:
        return []
    classes = dataset.targets[0].classes

    trained, total = np.zeros((2, len(classes)), int)
    for rows in blocks(len(train), _PIECE_ROWS):
        for counts, mask in ((trained, train), (total, dataset.usable)):
            counts += np.bincount(dataset.class_numbers[rows][mask[rows]], minlength=len(classes))
        if trained.min() >= _RARE:
            return []
    notices = []
    if absent := [classes[i] for i in np.flatnonzero(trained == 0)]:
        notices.append(f"The split leaves no training rows of {some(absent)}.")
    if has_test and (
        rare := [classes[i] for i in np.flatnonzero((trained == total) & (total < _RARE))]
    ):
        notices.append(f"Classes too rare to score stay in training: {some(rare)}.")
    return notices


def _originals(dataset: Dataset) -> Numbers | None:
    """Groups and times decide for themselves which rows stay together."""
    if dataset.roles.group or dataset.roles.time:
        return None
    return find_originals(dataset, _numbers(dataset.usable))


def split(dataset: Dataset, *, test_size: float | None, val_size: float, seed: int) -> Split:
    """Stratified by class, or by group or time. The test rows do not depend on `val_size`."""
    if dataset.rows < 2:
        raise InputError(f"{dataset.name} has only one usable row. Training needs at least two.")
    random = np.random.default_rng([seed, 0])
    own_test = test_size is None and dataset.test_usable is not None
    share = 0 if own_test else DEFAULT_TEST_SIZE if test_size is None else test_size
    train = dataset.usable.copy()
    found = _originals(dataset)
    originals = found if dataset.split_version > 1 else None
    test = _hold_out(dataset, train, share, random, originals)
    val = _hold_out(dataset, train, val_size, random, originals)
    notices = _class_notices(dataset, train, bool(test.any()))
    if found is not None:
        copies = counted(int(np.count_nonzero(found != np.arange(len(found)))), "repeated row")
        notices.append(
            f"Found {copies}. Copies stay in one part of a split."
            if originals is not None
            else f"Found {copies}. This run keeps the split of version 0.1, which parts copies, "
            "so its scores are too good. For true scores, start anew."
        )
    key = dataset.roles.group or dataset.roles.time
    too_few = (
        f"{quoted(key)} has too few values"
        if key
        else f"{counted(dataset.rows, 'row')} are too few"
    )
    for name, asked, held in (("test", share, test), ("validation", val_size, val)):
        if asked and not held.any():
            notices.append(f"There is no {name} part: {too_few}.")
    if own_test and dataset.test_usable is not None:
        test = dataset.test_usable
    return Split(_numbers(train), _numbers(val), _numbers(test), own_test, notices, originals)


def _folds_with_copies(
    dataset: Dataset, rows: Numbers, originals: Numbers, k: int, random: "np.random.Generator"
) -> NDArray[np.int32]:
    """Each row's fold. Within a class, the rows with most copies are dealt out first."""
    times = np.bincount(originals[rows], minlength=len(originals))
    fold, dealt = np.full(len(originals), -1, np.int32), 0
    for group in _by_class(dataset, rows[times[rows] > 0]):
        if len(group) > 1:
            drawn = random.permutation(group)
            turns = dealt + np.arange(len(group))
            fold[drawn[np.argsort(-times[drawn], kind="stable")]] = turns % k
            dealt += len(group)
    return fold[originals[rows]]


def fold_numbers(
    dataset: Dataset, split: Split, k: int, seed: int
) -> tuple[Numbers, NDArray[np.int32]]:
    """The rows outside the test part, and the fold that holds each out, or -1 for none."""
    rows = np.sort(np.concatenate([split.train, split.val]))
    if k > len(rows):
        raise InputError(f"{dataset.name} has too few rows for {k} folds. Use fewer folds.")
    random = np.random.default_rng([seed, 1])
    fold = np.full(len(rows), -1, np.int32)
    if dataset.roles.time:
        times = _times(dataset, rows)
        starts = np.sort(times)[np.arange(1, k + 1) * len(rows) // (k + 1)]
        fold[:] = np.searchsorted(starts, times, side="right") - 1
    elif dataset.roles.group:
        groups, sizes = _groups(dataset, rows)
        order = random.permutation(len(sizes))
        totals, fold_of = np.zeros(min(k, len(sizes)), int), np.empty(len(sizes), np.int32)
        for group in order[np.argsort(-sizes[order], kind="stable")]:
            fold_of[group] = totals.argmin()
            totals[fold_of[group]] += sizes[group]
        fold = fold_of[groups]
    elif split.originals is not None:
        fold = _folds_with_copies(dataset, rows, split.originals, k, random)
    elif shared := [each for each in _by_class(dataset, rows) if len(each) > 1]:
        # A class with one row trains in every fold.
        dealt = np.concatenate([random.permutation(each) for each in shared])
        by_row = np.full(len(dataset.usable), -1, np.int32)
        for number in range(k):
            by_row[dealt[number::k]] = number
        fold = by_row[rows]
    counts = np.bincount(fold + 1, minlength=k + 1)
    if not counts[1:].all() or counts.max() == len(rows) or (dataset.roles.time and not counts[0]):
        what = "groups" if dataset.roles.group else "times" if dataset.roles.time else "rows"
        raise InputError(f"{dataset.name} has too few {what} for {k} folds. Use fewer folds.")
    return rows, fold


def folds(dataset: Dataset, split: Split, k: int, seed: int) -> list[Split]:
    """k splits of the rows outside the test part. By time, each trains on all that is earlier."""
    rows, fold = fold_numbers(dataset, split, k, seed)
    return [
        replace(
            split,
            train=rows[fold < number if dataset.roles.time else fold != number],
            val=rows[fold == number],
            notices=[],
        )
        for number in range(k)
    ]


def nested(dataset: Dataset, fold: Split, val_size: float, seed: int) -> Split:
    """A fold as a run of its own: its held-out rows are only scored, and others pick the epoch."""
    train = np.zeros(len(dataset.usable), bool)
    train[fold.train] = True
    val = _hold_out(dataset, train, val_size, np.random.default_rng([seed, 2]), fold.originals)
    return Split(_numbers(train), _numbers(val), fold.val, originals=fold.originals)
