"""A fitted encoding with the categories and words of new data added to it.

All else stays, since the weights were learned for it: scales, bins, cycles and the trend."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from mlcli.data.dataset import Dataset
from mlcli.data.readers.table import Progress
from mlcli.data.splits import Split
from mlcli.data.wording import quoted
from mlcli.errors import InputError
from mlcli.features.columns.base import EncodingConfig, InputColumn, TrainingColumn
from mlcli.features.columns.category import CategoryColumn
from mlcli.features.columns.sparse_category import SparseCategoryColumn
from mlcli.features.columns.text import MOST_ENTRIES, TextColumn, Vocabulary, tokens_of
from mlcli.features.crosses import centred_targets, fold_numbers
from mlcli.features.encoding import Encoding
from mlcli.features.fitting import Prepared, encode_parts, training_column
from mlcli.features.row_hashes import hash_rows
from mlcli.features.target_means import TargetMeans, combined_keys
from mlcli.features.trend_fitting import without_trend
from mlcli.rows import Array, Floats


def _counts(data: TrainingColumn) -> Counter[str]:
    counts: Counter[str] = Counter()
    for code, count in zip(*np.unique(data.present, return_counts=True), strict=True):
        counts[data.column.label(float(code))] += int(count)
    return counts


def _with_categories(column: CategoryColumn, data: TrainingColumn) -> CategoryColumn:
    counts, known = _counts(data), set(column.categories)
    new = [label for label, _ in counts.most_common() if label not in known]
    if not isinstance(column, SparseCategoryColumn):
        new = [label for label in new if counts[label] > column.pools_rare]
        room = max(column.most_kept(data) - len(known), 0)
        return replace(column, categories=(*column.categories, *new[:room]))
    own, once = column.categories[: column.repeated], column.categories[column.repeated :]
    # One row is not enough for an entry, since new data may hold the earlier rows again.
    repeated = [label for label in (*once, *new) if counts[label] > 1]
    rest = [label for label in (*once, *new) if counts[label] <= 1]
    categories = (*own, *repeated, *(rest if data.config.target_means else ()))
    return replace(column, categories=categories, repeated=len(own) + len(repeated))


def _with_words(column: TextColumn, data: TrainingColumn) -> TextColumn:
    old, cells = column.vocabulary, data.present.astype(np.intp)
    assert old is not None
    trained = np.bincount(cells, minlength=len(data.column.labels)) > 0
    found = Vocabulary.fit(tokens_of(data.column, column.ngrams), trained)
    new = np.flatnonzero(old.places(found.hashes) < 0)[: max(2 * MOST_ENTRIES - len(old.words), 0)]
    hashes = np.append(old.hashes, found.hashes[new])
    weights = np.append(old.weights, found.weights[new])
    words = [*old.words, *(found.words[place] for place in new)]
    return replace(column, vocabulary=Vocabulary(hashes, weights, words))


def _extended(column: InputColumn, dataset: Dataset, train: Array, has_means: bool) -> InputColumn:
    is_labels = type(column) in (CategoryColumn, SparseCategoryColumn)
    if not (is_labels or isinstance(column, TextColumn)):
        return column
    config = EncodingConfig(target_means=int(has_means))
    data = training_column(dataset, column.name, train, len(train), config)
    if not len(data.present):
        return column
    if isinstance(column, CategoryColumn):
        return _with_categories(column, data)
    return _with_words(column, data) if isinstance(column, TextColumn) else column


def _earlier_levels(old: InputColumn, new: InputColumn) -> Array:
    """For each level of `new`, the one that its rows had in `old`."""
    if not isinstance(old, CategoryColumn):
        return np.arange(old.level_count)
    places, other = {label: n for n, label in enumerate(old.labels)}, len(old.labels)
    return np.array([*(places.get(label, other) for label in new.labels), other, other + 1])


def earlier_features(old: Encoding, new: Encoding) -> Array:
    """For each feature of `new`, the one that did its work in `old`, or -1."""
    found = []
    for before, after in zip(old.columns, new.columns, strict=True):
        own = np.arange(before.start, before.start + before.width)
        if added := after.width - before.width:
            assert isinstance(before, CategoryColumn)
            shared = own[len(before.labels)] if before.pools_rare else -1
            own = np.insert(own, len(before.labels), [shared] * added)
        found.append(own)
    return np.concatenate([*found, np.arange(old.column_features, old.features)])


def earlier_entries(old: Encoding, new: Encoding) -> Array:
    """The same for sparse entries."""
    found = []
    for before, after, span in zip(
        old.sparse_columns, new.sparse_columns, old.entry_spans, strict=True
    ):
        own, added = np.arange(span.start, span.stop), after.entry_count - before.entry_count
        if isinstance(before, SparseCategoryColumn):
            found.append(np.insert(own, before.repeated, np.full(added, own[before.repeated])))
        else:
            found.append(np.append(own, np.full(added, -1)))
    return np.concatenate(found)


def _renumbered(means: TargetMeans, old: Encoding, new: Encoding) -> TargetMeans:
    """The same means, under the new numbers of their levels."""
    sizes, levels = [old.level_counts[name] for name in means.sources], {}
    if math.prod(new.level_counts[name] for name in means.sources) >= 2**63:
        raise InputError(f"{means.name} has too many combinations. Train without --from.")
    for name, own in zip(means.sources, np.unravel_index(means.keys, sizes), strict=True):
        earlier = _earlier_levels(old.by_name[name], new.by_name[name])
        later = np.zeros(old.level_counts[name], np.int64)
        np.maximum.at(later, earlier, np.arange(len(earlier)))  # "other" follows all that it was
        levels[name] = later[own]
    keys = combined_keys(levels, new.level_counts, means.sources)
    order = np.argsort(keys)
    return TargetMeans(means.sources, keys[order], means.table[np.append(order, -1)])


def _updated_means(
    dataset: Dataset, split: Split, encoding: Encoding, config: EncodingConfig, shares: Array
) -> tuple[Encoding, list[Floats]]:
    """The encoding with updated target means, and the training rows' own features."""
    try:
        folds = fold_numbers(dataset, split)
    except InputError:  # with too few rows or groups, no row sees another's target either
        folds = np.zeros(len(split.train), np.intp)
    learned = without_trend(dataset, encoding, config.positive_targets)
    targets = centred_targets(learned, split.train, config.clip_target, shares)
    sources = {name for means in encoding.target_means for name in means.sources}
    levels = {name: encoding.by_name[name].levels(dataset.main) for name in sources}
    hashes = hash_rows(encoding.columns, dataset.main, split.train)
    earlier = hashes if encoding.row_hashes is None else encoding.row_hashes
    is_known, updated = np.isin(hashes, earlier), []
    for means in encoding.target_means:
        keys = combined_keys(levels, encoding.level_counts, means.sources)
        every = keys[dataset.usable]
        updated.append(means.updated(keys[split.train], targets, folds, every, is_known))
    tables, known = tuple(means for means, _ in updated), np.union1d(earlier, hashes)
    return replace(encoding, target_means=tables, row_hashes=known), [own for _, own in updated]


def prepare_extended(
    dataset: Dataset,
    split: Split,
    old: Encoding,
    config: EncodingConfig,
    class_shares: Array,
    progress: Progress | None = None,
    *,
    grows: bool = True,
) -> Prepared:
    """`class_shares` are those of the rows that `old` was first fitted to."""
    columns, notices, start = [], [], 0
    for column in old.columns:
        new = _extended(column, dataset, split.train, bool(old.target_means)) if grows else column
        columns.append(replace(new, start=start))
        start += new.width
        if added := new.width + new.entry_count - column.width - column.entry_count:
            what = "words and parts of text" if column.gives_many_entries else "categories"
            notices.append(f"New {what} in {quoted(column.name)}: {added:,}.")
    encoding = replace(old, columns=tuple(columns))
    if (trend := old.trend) and trend.by:
        earlier = _earlier_levels(old.by_name[trend.by], encoding.by_name[trend.by])
        trend = replace(trend, slopes=tuple(trend.slopes[level] for level in earlier))
    means = tuple(_renumbered(each, old, encoding) for each in old.target_means)
    encoding = replace(encoding, trend=trend, target_means=means)
    if not means:
        return encode_parts(dataset, split, encoding, notices, progress)
    encoding, own = _updated_means(dataset, split, encoding, config, class_shares)
    prepared = encode_parts(dataset, split, encoding, notices, progress)
    prepared.train.inputs[split.train, encoding.column_features :] = np.hstack(own)
    return prepared
