"""Fitting an encoding to the training rows, and encoding every part with it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mlcli.data import storage
from mlcli.data.dataset import Dataset
from mlcli.data.readers.table import Progress
from mlcli.data.splits import Numbers, Split
from mlcli.data.task import Target
from mlcli.data.threads import in_parallel
from mlcli.data.types.columns import Column
from mlcli.data.wording import quoted, some
from mlcli.errors import InputError
from mlcli.features.columns import KINDS
from mlcli.features.columns.base import EncodingConfig, InputColumn, TableColumn, TrainingColumn
from mlcli.features.columns.pixels import PixelColumn
from mlcli.features.crosses import fit_target_means
from mlcli.features.encoding import Encoding, unusual_notices
from mlcli.features.row_hashes import hash_rows
from mlcli.features.scaling import is_constant
from mlcli.features.targets import center_and_scale
from mlcli.quick_dataclass import dataclass
from mlcli.rows import Array, Floats, Rows

# Statistics come from at most this many training rows, and the search for leaks from fewer.
FITTED_ROWS = 2**21
_SCREENED_ROWS = 2000
_THREADED_ROWS = 50_000


@dataclass(frozen=True)
class Inputs:
    columns: Sequence[InputColumn]
    # Why each unused input column was left out.
    left_out: dict[str, str]
    notices: list[str]


@dataclass(frozen=True)
class Prepared:
    train: Rows
    val: Rows | None
    test: Rows | None
    encoding: Encoding
    notices: list[str]


def spread_sample(rows: Numbers, most: int) -> Numbers:
    """Spread over all rows, at uneven steps so that no period in the file is followed."""
    if len(rows) <= most:
        return rows
    edges = np.arange(most + 1) * len(rows) // most
    return rows[np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def _leak_notices(dataset: Dataset, columns: list[TableColumn], train: Numbers) -> list[str]:
    if len(dataset.targets) != 1 or len(columns) < 2 or not dataset.supervised:
        return []
    rows, table = spread_sample(train, _SCREENED_ROWS), dataset.main.columns
    classes = dataset.class_numbers
    target = (table[dataset.targets[0].name].values if classes is None else classes)[rows]
    if len(rows) < 30 or is_constant(target.astype(float)):
        return []
    leaks = [
        column.name
        for column in columns
        if column.gives_away(table[column.name].values[rows], target, classes=classes is not None)
    ]
    fix = "If it is not known when you predict, leave it out with --drop."
    return [f"{some(leaks)} alone gives the target away. {fix}"] if leaks else []


def training_column(
    dataset: Dataset, name: str, rows: Array, total: int, config: EncodingConfig
) -> TrainingColumn:
    column = dataset.main.columns[name]
    values = column.values[rows]
    missing = np.isnan(values)
    has_missing = bool(missing.any())
    present = values[~missing] if has_missing else values
    return TrainingColumn(dataset, column, present, has_missing, total, config)


def _kind_of(data: TrainingColumn) -> type[TableColumn]:
    return next(kind for kind in KINDS.values() if kind.accepts(data))


def _sparse_candidates(dataset: Dataset) -> Iterator[tuple[type[TableColumn], TrainingColumn]]:
    """The columns that could give sparse entries, with the kind that each would then get."""
    rows = spread_sample(np.flatnonzero(dataset.usable).astype(np.uint32), FITTED_ROWS)
    for name in dataset.roles.inputs:
        if dataset.main.columns[name].format.kind in ("category", "sparse"):
            data = training_column(dataset, name, rows, len(rows), EncodingConfig(sparse=True))
            if len(data.present):
                yield _kind_of(data), data


def columns_needing_sparse(dataset: Dataset) -> Iterator[str]:
    """Those of which dense features would lose what a sparse first layer can use."""
    candidates = _sparse_candidates(dataset)
    return (data.column.name for kind, data in candidates if kind.needs_sparse(data))


def needs_sparse(dataset: Dataset) -> bool:
    return next(columns_needing_sparse(dataset), None) is not None


def has_long_rows(dataset: Dataset) -> bool:
    """Whether some column gives a row many sparse entries, as text does."""
    return any(kind.gives_many_entries for kind, _ in _sparse_candidates(dataset))


def kinds_of_inputs(dataset: Dataset, config: EncodingConfig) -> list[type[TableColumn]]:
    """The kinds that the input columns would get, without fitting them."""
    rows = spread_sample(np.flatnonzero(dataset.usable).astype(np.uint32), FITTED_ROWS)
    columns = (training_column(dataset, n, rows, len(rows), config) for n in dataset.roles.inputs)
    return [_kind_of(data) for data in columns if len(data.present)]


def fit_inputs(dataset: Dataset, train: Numbers, config: EncodingConfig) -> Inputs:
    if (pixels := dataset.main.pixels) is not None:
        if config.bins:
            raise InputError("--bins has no effect on images. Leave it out.")
        return Inputs([PixelColumn.fit(pixels, train, config.scale, dataset.brightest)], {}, [])
    rows, roles = spread_sample(train, FITTED_ROWS).astype(np.intp), dataset.roles

    def fit_column(name: str) -> TableColumn | tuple[str, str]:
        """The fitted column, or why it is left out and the options that would keep it."""
        data = training_column(dataset, name, rows, len(train), config)
        if not len(data.present) or (not data.has_missing and is_constant(data.present)):
            return "empty" if data.has_missing else "constant", ""
        kind = _kind_of(data)
        asked_for = name in (*roles.numeric, *roles.categorical, roles.time)
        return (None if asked_for else kind.reason_to_leave_out(data)) or kind.fit(data)

    outcomes = (in_parallel if len(rows) > _THREADED_ROWS else map)(fit_column, roles.inputs)
    columns: list[TableColumn] = []
    left_out, by_reason, start = {}, defaultdict(list), 0
    for name, outcome in zip(roles.inputs, outcomes, strict=True):
        if isinstance(outcome, tuple):
            left_out[name], options = outcome
            remark = f"({options} keeps a column)" if options else "in training"
            by_reason[f"{left_out[name]} {remark}"].append(name)
        else:
            columns.append(replace(outcome, start=start))
            start += outcome.width
    notices = [f"Left out as {why}: {some(names, 12)}." for why, names in by_reason.items()]
    if marked := [column.name for column in columns if column.marks_missing and column.width]:
        notices.append(f"Missing values get a feature of their own in {some(marked)}.")
    notices += [notice for column in columns for notice in column.notices()]
    return Inputs(columns, left_out, notices + _leak_notices(dataset, columns, train))


def fit_encoding(
    dataset: Dataset, train: Numbers, config: EncodingConfig
) -> tuple[Encoding, list[str]]:
    """An encoding that depends on the given rows alone, and notices."""
    inputs = fit_inputs(dataset, train, config)
    columns, notices = inputs.columns, inputs.notices
    if not columns:
        raise InputError(f"{dataset.name} has no column to learn from. {' '.join(notices)}")
    moments = []
    if dataset.task == "regression":
        rows = spread_sample(train, FITTED_ROWS)
        for target in dataset.targets:
            how = {"log_link": config.positive_targets, "clipped": config.clip_target}
            fitted = center_and_scale(dataset, target.name, rows, **how)
            moments.append((0.0, 1.0) if config.scale == "none" else fitted)
            if is_constant(dataset.main.columns[target.name].values[rows]):
                notices.append(f"The target {quoted(target.name)} is constant in training.")
    centers, scales = (tuple(each[side] for each in moments) for side in (0, 1))
    encoding = Encoding(
        dataset.schema, tuple(columns), dataset.task, dataset.targets, centers, scales
    )
    if name := dataset.roles.exposure:
        encoding = replace(encoding, exposure=Target(name, dataset.main.columns[name].format))
    return encoding, notices


def _row_weights(column: Column, train: Numbers) -> Floats:
    """Scaled to a mean of 1 in training, so that their unit does not change the step size."""
    mean = sum(column.values[train[span]].sum() for span in storage.blocks(len(train))) / len(train)
    if mean == 0:
        raise InputError(f"Every training row has the weight 0 in {quoted(column.name)}.")
    weights = storage.per_row((len(column.values),), np.float32)
    for span in storage.blocks(len(weights)):
        weights[span] = np.nan_to_num(column.values[span] / mean)
    return weights


def prepare(
    dataset: Dataset, split: Split, config: EncodingConfig, progress: Progress | None = None
) -> Prepared:
    if config.trend:
        from mlcli.features.over_time import fit_over_time

        encoding, notices, learned = fit_over_time(dataset, split, config)
    else:
        (encoding, notices), learned = fit_encoding(dataset, split.train, config), dataset
    if not config.target_means:
        return encode_parts(dataset, split, encoding, notices, progress)
    means, own = fit_target_means(learned, split, encoding, config.target_means, config.clip_target)
    known = hash_rows(encoding.columns, dataset.main, split.train) if means else None
    encoding = replace(encoding, target_means=tuple(means), row_hashes=known)
    prepared = encode_parts(dataset, split, encoding, notices, progress)
    if means:
        prepared.train.inputs[split.train, encoding.column_features :] = np.hstack(own)
    return prepared


def encode_parts(
    dataset: Dataset,
    split: Split,
    encoding: Encoding,
    notices: list[str],
    progress: Progress | None = None,
) -> Prepared:
    """The parts share one encoded array. Test rows carry no weights, as in a later `eval`."""
    scored = rows = encoding.encode(dataset.main, with_targets=True, progress=progress)
    if dataset.roles.weights:
        weights = _row_weights(dataset.main.columns[dataset.roles.weights], split.train)
        rows = replace(rows, weights=weights)
    if split.own_test and dataset.test is not None:
        scored = encoding.encode(dataset.test, with_targets=True, progress=progress)
        notices += unusual_notices(dataset.test.name, encoding.count_unusual(dataset.test))
    return Prepared(
        replace(rows, index=split.train),
        replace(rows, index=split.val) if len(split.val) else None,
        replace(scored, index=split.test) if len(split.test) else None,
        encoding,
        notices,
    )
