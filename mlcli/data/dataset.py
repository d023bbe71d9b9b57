"""A source with its columns typed, their roles fixed and the task chosen."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mlcli.data.readers.locate import locate, refuse_unused
from mlcli.data.readers.source import Parts, Request, Source
from mlcli.data.readers.table import Expected, Progress, RawTable
from mlcli.data.roles import Roles, assign_roles
from mlcli.data.schema import Part, Schema
from mlcli.data.settings import CELL_OPTIONS, DataSettings, ReadSettings
from mlcli.data.storage import blocks
from mlcli.data.task import Target, choose_task, describe_target, spelling_notices
from mlcli.data.training_columns import read_training_columns
from mlcli.data.types.cells import is_number
from mlcli.data.types.columns import Column
from mlcli.data.types.conversion import read_columns
from mlcli.data.types.format import VERSION
from mlcli.data.types.labels import KnownLabels
from mlcli.data.weights import without_zero_weights, zero_weights
from mlcli.data.wording import counted, quoted, some
from mlcli.errors import InputError
from mlcli.quick_dataclass import dataclass

if TYPE_CHECKING:
    from mlcli.data.continued import KnownColumns

Mask = NDArray[np.bool_]
# Inputs, and their targets or None.
InMemory = tuple[Any, Any]
# Runs store it, so that their parts can be made again. Version 1 split every row on its own.
# Version 2 drops rows of weight 0, and keeps copies of a row together.
SPLIT_VERSION = 2
SMALLEST_EXPOSURE = 1e-30
_IMAGE_DEPTHS = {"uint8": 8, "uint16": 16}


@dataclass
class Dataset:
    """Row numbers count every row of a part, also those that `usable` leaves out."""

    name: str
    main: Part
    usable: Mask
    schema: Schema
    roles: Roles
    task: str | None
    targets: tuple[Target, ...]
    # Each row's class number, for classification.
    class_numbers: NDArray[np.int32] | None
    # The value of a white byte in images.
    brightest: int
    dialect: dict[str, Any]
    notices: list[str]
    paths: list[Path] = field(default_factory=list)
    test: Part | None = None
    test_usable: Mask | None = None
    # Whether a model is to predict the targets from the inputs.
    supervised: bool = True
    # Whether a column may keep 16 times the usual number of categories.
    extra_categories: bool = False
    split_version: int = SPLIT_VERSION

    @property
    def kind(self) -> str:
        return "table" if self.main.pixels is None else "images"

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        """(height, width), or (height, width, colours). IDX files and arrays may have others."""
        return self.schema.image_shape

    @property
    def rows(self) -> int:
        return int(np.count_nonzero(self.usable))

    def notices_with(self, texts: Collection[str]) -> list[str]:
        """Which columns are `texts`, and not categories, is settled only when they are encoded."""
        before, after = (_column_types(self.main.columns.values(), each) for each in ((), texts))
        return [notice.replace(before, after) for notice in self.notices]


def load(
    settings: DataSettings,
    *,
    supervised: bool = True,
    progress: Progress | None = None,
    split_version: int = SPLIT_VERSION,
    test: InMemory | None = None,
    known: "KnownColumns | None" = None,
) -> Dataset:
    """Read --data, and the rows to `test` on, else --test, else the data's own test part."""
    asked_for = (*(settings.target or ()), *(settings.drop or ()))
    expected = known.expected if known else Expected(asked_for, version=split_version)
    asked = known.schema.names if known else settings.named_columns
    parts = locate(Request(settings, progress, expected, asked=asked))
    if settings.test is None:
        refuse_unused(settings, parts)
    name, source = settings.data_name, parts.main()
    if known:
        dataset = known.build(name, source, settings, progress)
    else:
        dataset = _build(name, source, settings, supervised, progress, split_version)
    del source  # its cells may be large, and are all read
    dataset.paths = list(parts.paths)
    if tests := _given_test(dataset, settings, progress, test):
        refuse_unused(settings, parts, tests)
        _add_test(dataset, (tests.test or tests.main)(), settings, progress)
    elif parts.test and settings.test_size is None:
        _add_test(dataset, parts.test(), settings, progress)
    return dataset


def from_memory(
    inputs: Any,
    targets: Any,
    settings: DataSettings,
    supervised: bool = True,
    split_version: int = SPLIT_VERSION,
    test: InMemory | None = None,
    known: "KnownColumns | None" = None,
) -> Dataset:
    """The same for an array, a data frame or a mapping of columns, with or without `targets`."""
    from mlcli.data.readers.arrays import array_source

    unused = [name for name in ReadSettings.declared() if name not in CELL_OPTIONS]
    settings.refuse([*unused, *(["target"] if targets is not None else [])], "the given arrays")
    if known:
        images, asked = known.schema.image_shape is not None, known.schema.names
        source = array_source("the data", inputs, targets, images=images, asked=asked)
        dataset = known.build("arrays", source, settings, None)
    else:
        source = array_source("the data", inputs, targets, asked=settings.named_columns)
        dataset = _build(
            "arrays", source, settings, supervised, None, split_version, targets is not None
        )
    if tests := _given_test(dataset, settings, None, test):
        _add_test(dataset, (tests.test or tests.main)(), settings, None)
    return dataset


def _build(
    name: str,
    source: Source,
    settings: DataSettings,
    supervised: bool,
    progress: Progress | None,
    split_version: int,
    has_targets: bool = False,
) -> Dataset:
    table = source.table
    if not supervised:
        settings.refuse(["exposure"], "a model that predicts no target")
    roles, notices = assign_roles(source, settings, supervised=supervised or has_targets)
    asked = None if settings.task == "auto" else settings.task
    if roles.targets == source.targets:
        asked = asked or source.task
    version = VERSION if split_version > 1 else 1
    columns = read_training_columns(
        table, roles, settings, asked, progress, version, given_apart=bool(source.targets)
    )
    if source.pixels is None:
        units = [name for name, column in columns.items() if column.format.unit_of]
        roles = replace(roles, inputs=(*roles.inputs, *units))
    main = Part(table.name, columns, source.pixels)
    notices = [*_how_read(table, list(columns.values())), *table.notices, *notices]
    declared = {*roles.categorical, *roles.text}
    notices += _type_notices([columns[n] for n in roles.inputs if n not in declared])
    if not supervised and (unfit := _unfit_to_score([columns[name] for name in roles.targets])):
        notices.append(f"The target {unfit}, so it is held out and scores nothing.")
        roles = replace(roles, targets=())
    dropping = roles if split_version > 1 else replace(roles, weights=None)
    main = without_zero_weights(main, dropping, notices)
    columns = main.columns
    task, targets = None, []
    if roles.targets:
        task, reason = choose_task([columns[each] for each in roles.targets], asked)
        targets = [describe_target(columns[each], task) for each in roles.targets]
        notices += [reason] if reason else []
        notices += spelling_notices(targets[0].name, targets[0].classes, target=True)
    usable = usable_rows(main, dropping, notices)
    check_roles(table, main, roles, usable)
    numbers = None
    if task == "classification":
        numbers = targets[0].class_numbers(columns[targets[0].name], table.name)
    used = {*roles.inputs, *roles.targets, roles.exposure}
    schema = Schema(
        tuple(table.names),
        table.named,
        roles.targets,
        tuple(column for column in table.names if column not in used),
        settings.missing or (),
        None if source.pixels is None else source.pixels.shape[1:],
        8 if source.pixels is None else _IMAGE_DEPTHS.get(source.pixels.dtype.name, 32),
    )
    return Dataset(
        name, main, usable, schema, roles, task, tuple(targets), numbers,
        source.brightest, table.dialect, notices, supervised=supervised,
        split_version=split_version,
    )  # fmt: skip


def _unfit_to_score(targets: list[Column]) -> str | None:
    """A model that takes no target must lose no rows to one, nor be refused for it."""
    for column in targets:
        if np.isnan(column.values).any():
            return f"{quoted(column.name)} has missing values"
        if np.ptp(column.values) == 0:
            return f"{quoted(column.name)} has only one value"
    return None


def _how_read(table: RawTable, columns: list[Column]) -> list[str]:
    """The short form of `mlcli datasets show`."""
    if not (dialect := table.dialect):
        return []
    text = f"{dialect['delimiter']}-separated {dialect['encoding']}"
    form = [f"the sheet {quoted(dialect['sheet'])}" if "sheet" in dialect else text]
    form += ["decimal comma"] * (dialect["decimal"] == ",")
    form += ["a header" if dialect["header"] else "no header"]
    return [f"Read as {', '.join(form)}. {_column_types(columns)}"]


def _column_types(columns: Iterable[Column], texts: Collection[str] = ()) -> str:
    kinds = Counter("text" if each.name in texts else each.format.kind for each in columns)
    types = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    return f"Columns: {types or 'none'}."


def _type_notices(columns: list[Column]) -> list[str]:
    """Say where cells that look like numbers were not read as plain numbers."""
    notices, codes = [], []
    for column in columns:
        name, labels = quoted(column.name), column.labels[:100]
        words = [label for label in labels if not is_number(label)]
        if column.format.unit_of:
            notices.append(
                f"Column {quoted(column.format.unit_of)} has several units, so it gives a number "
                f"and the category {name}: {some(labels)}."
            )
        elif 0 < len(words) <= len(labels) / 2:
            notices.append(
                f"Column {name} mixes numbers with {some(words, 3)}, so it is read as categories. "
                "For numbers, correct those cells or name them in --missing."
            )
        elif labels and not words and column.source_type in (None, "text"):
            codes.append(column.name)
    if codes:
        notices.append(f"Read as codes, so as categories (--numeric makes numbers): {some(codes)}.")
    return notices


def usable_rows(part: Part, roles: Roles, notices: list[str]) -> Mask:
    """Rows that are not empty, and have every target and a weight other than 0."""
    filled = np.full(len(part), part.pixels is not None)
    for column in part.columns.values():
        if filled.all():
            break
        filled |= ~np.isnan(column.values)
    empty = len(part) - int(np.count_nonzero(filled))
    filled &= ~zero_weights(part, roles)
    usable = filled.copy()
    for name in roles.targets:
        usable &= ~np.isnan(part.columns[name].values)
    if empty:
        notices.append(f"Skipped {counted(empty, 'row')} with no values in {part.name}.")
    if unlabelled := int(np.count_nonzero(filled) - np.count_nonzero(usable)):
        notices.append(
            f"Dropped {counted(unlabelled, 'row')} of {part.name} with no value for the target "
            f"{some(roles.targets, 3)}."
        )
    if not usable.any():
        raise InputError(f"{part.name} has no row with {'a target' if roles.targets else 'data'}.")
    return usable


def check_roles(table: RawTable, part: Part, roles: Roles, usable: Mask) -> None:
    def require(column: Column, flag: str, expected: str, lowest: float = -np.inf) -> None:
        for rows in blocks(len(part)):
            if (wrong := usable[rows] & ~(column.values[rows] >= lowest)).any():
                raise InputError(
                    f"{table.place(rows.start + int(wrong.argmax()))}, column "
                    f"{quoted(column.name)}: {flag} needs {expected} in every row."
                )

    if roles.weights:
        if (known := part.columns[roles.weights].format).kind == "date" or known.units:
            raise InputError(
                f"--weights needs numbers in one unit, unlike {quoted(roles.weights)}."
            )
        require(part.columns[roles.weights], "--weights", "a number of at least 0", 0)
    if roles.exposure:
        if (known := part.columns[roles.exposure].format).kind == "date" or known.units:
            raise InputError(
                f"--exposure needs numbers in one unit, unlike {quoted(roles.exposure)}."
            )
        require(part.columns[roles.exposure], "--exposure", "a number above 0", SMALLEST_EXPOSURE)
    if roles.group:
        require(part.columns[roles.group], "--group", "a value")
    if roles.time:
        if part.columns[roles.time].format.kind not in ("number", "date"):
            raise InputError(f"--time needs dates or numbers, and {quoted(roles.time)} has none.")
        require(part.columns[roles.time], "--time", "a date or a number")


def _given_test(
    dataset: Dataset, settings: DataSettings, progress: Progress | None, test: InMemory | None
) -> Parts | None:
    if settings.test is None:
        settings.refuse(["test_labels"], "a run without a file as --test")
        if test is None:
            return None
    settings.refuse(["test_size"], "a run with --test")
    if test is not None:
        from mlcli.data.readers.arrays import array_source

        images, asked = dataset.kind == "images", dataset.schema.names
        return Parts(lambda: array_source("the test data", *test, images=images, asked=asked))
    if settings.test == "-" == settings.data:
        raise InputError("--data and --test cannot both read stdin. Give one as a file.")
    shared = {name: getattr(settings, name) for name in ReadSettings.declared()}
    reading = ReadSettings.from_mapping(
        shared | {"data": settings.test, "labels": settings.test_labels}
    )
    labels = {label for column in dataset.main.columns.values() for label in column.labels}
    expected = replace(dataset.schema.expected, categories=labels)
    parts = locate(Request(reading, progress, expected, asked=dataset.schema.names))
    if "labels" not in parts.options:
        settings.refuse(["test_labels"], reading.data_name)
    trained, tested = (
        {path.resolve() for path in (paths if dataset.kind == "table" else paths[:1])}
        for paths in (dataset.paths, parts.paths)
    )
    if trained & tested and trained != tested:
        raise InputError(
            f"{min(trained & tested).name} is in both --data and --test, so the test score would "
            "be too good. Leave it out of one."
        )
    if trained & tested and not parts.test:
        dataset.notices.append("--test is the training file, so the test score is too good.")
    dataset.paths += parts.paths
    return parts


def _add_test(
    dataset: Dataset, source: Source, settings: DataSettings, progress: Progress | None
) -> None:
    if dataset.kind == "images" and source.pixels is None:
        raise InputError(f"{source.table.name} is a table, but the training data holds images.")
    formats = {
        name: column.format
        for name, column in dataset.main.columns.items()
        if name in (*dataset.roles.inputs, *dataset.roles.targets) and column.format.kind != "empty"
    }
    if exposure := dataset.roles.exposure:
        formats[exposure] = dataset.main.columns[exposure].format
    weights = dataset.roles.weights
    if weights and dataset.split_version > 1 and source.table.named_column(weights) is not None:
        formats[weights] = dataset.main.columns[weights].format
    formats |= {target.name: target.format for target in dataset.targets}
    readers = dataset.schema.readers(dataset.schema.conform(source), formats, settings)
    columns = read_columns(source.table, list(readers.values()), progress)
    labels = {name: column.labels for name, column in dataset.main.columns.items()}
    labels |= {target.name: target.classes for target in dataset.targets}
    found = {
        name: KnownLabels(labels[name], VERSION).respell(column)
        for name, column in zip(readers, columns, strict=True)
    }
    test = Part(source.table.name, found, source.pixels)
    dataset.notices += [each for each in source.table.notices if each not in dataset.notices]
    test = without_zero_weights(test, dataset.roles, dataset.notices)
    dataset.test, dataset.test_usable = test, usable_rows(test, dataset.roles, dataset.notices)
    only_exposure = replace(dataset.roles, weights=None, group=None, time=None)
    check_roles(source.table, test, only_exposure, dataset.test_usable)
    for target in dataset.targets:
        if target.classes:
            # A label that training lacks is reported now, and not after the last epoch.
            target.class_numbers(test.columns[target.name], test.name)
