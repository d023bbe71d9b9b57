"""Reading a training table, in which a column's role decides how its cells are read."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from mlcli.data.readers.table import Progress, RawTable
from mlcli.data.roles import Roles
from mlcli.data.settings import DataSettings
from mlcli.data.storage import blocks
from mlcli.data.task import guess_task
from mlcli.data.types.cells import MISSING_WORDS, TRUTH
from mlcli.data.types.columns import Column, ColumnReader, Values
from mlcli.data.types.conversion import read_columns
from mlcli.data.types.format import VERSION, Format
from mlcli.data.types.inference import is_boolean
from mlcli.data.types.labels import (
    EXACT_INTEGERS,
    FEW_LABELS,
    label_type,
    label_values,
    recode,
    with_one_spelling,
)
from mlcli.data.types.typed import Typed

_NUMBER_TYPES = ("int", "float", "float32", "decimal")


def read_training_columns(
    table: RawTable,
    roles: Roles,
    settings: DataSettings,
    task: str | None,
    progress: Progress | None,
    version: int = VERSION,
    *,
    given_apart: bool = False,
) -> dict[str, Column]:
    """The columns that have a role, and a column of units for each input that has several.
    `task` is None if it is yet to be guessed. A resumed run keeps the `version` it began with.
    Classes that were `given_apart` from the table, as an array or as folders, stay as they are."""
    target = roles.targets[0] if len(roles.targets) == 1 else None
    numeric = {*roles.numeric, roles.weights, roles.time, *roles.targets * (task == "regression")}
    numeric.add(roles.exposure)
    group = roles.group if version > 1 else None
    notices = len(table.notices)
    as_labels = {*roles.categorical, *roles.text}
    # Integers are read many times faster as numbers. In a text file, a class needs its spelling.
    if group and not _starts_with_integers(table, group):
        as_labels.add(group)
    classified = target if task == "classification" and version > 1 else None
    if classified and (table.dialect or not _starts_with_integers(table, classified)):
        as_labels.add(classified)
    category = Format("category", version=version)

    def read(with_units: Collection[str]) -> dict[str, Column]:
        del table.notices[notices:]
        readers = {
            name: ColumnReader(
                table,
                index,
                settings,
                known=category if name in as_labels else None,
                numeric=name in numeric,
                exact=name in roles.targets or (name == roles.group and name in as_labels),
                version=version,
            )
            for index, name in enumerate(table.names)
            if name in roles.read
        }
        for name in with_units:
            units = replace(category, unit_of=name)
            reader = ColumnReader(table, readers[name].index, settings, known=units)
            readers[_unit_name(name, table.names)] = reader
        found = read_columns(table, list(readers.values()), progress)
        return {name: replace(each, name=name) for name, each in zip(readers, found, strict=True)}

    columns = read(())
    with_units = [name for name in roles.inputs if columns[name].format.units]
    classes = target if target and _holds_classes(columns[target], task) else None
    lost = {classes} if classes and _lost_labels(columns[classes]) else set()
    if group and group not in as_labels and not _are_integers(columns[group].values):
        lost.add(group)
    if lost or with_units:
        # Both are rare, and show only once the whole column has been seen.
        as_labels |= lost
        columns.clear()
        columns = read(with_units)
    for name, column in columns.items():
        role_fits = name in roles.inputs or (name == classes and not given_apart)
        exact = name in roles.categorical or column.format.unit_of or version < 2
        if role_fits and not exact and len(column.labels) <= FEW_LABELS:
            columns[name] = with_one_spelling(column, table.notices)
    for name in filter(None, {classes, group if group in as_labels else None}):
        columns[name] = _as_labels(columns[name], as_typed=name in roles.categorical)
    return columns


def _unit_name(name: str, taken: Collection[str]) -> str:
    name += " (unit)"
    return _unit_name(name, taken) if name in taken else name


def _are_integers(values: Values) -> bool:
    """Whether all are whole, and small enough for a float to keep them apart."""
    pieces = (np.abs(values[rows]) for rows in blocks(len(values)))
    return not any(((each > np.floor(each)) | (each >= EXACT_INTEGERS)).any() for each in pieces)


def _starts_with_integers(table: RawTable, name: str) -> bool:
    index = table.names.index(name)
    cells = next(table.batches([index], (), stream=True), {}).get(index)
    if isinstance(cells, Typed):
        return cells.kind == "number" and not cells.categorical and _are_integers(cells.numbers())
    return isinstance(cells, np.ndarray) and _are_integers(cells)


def _holds_classes(column: Column, task: str | None) -> bool:
    if column.format.kind in ("empty", "date"):
        return False
    return (task or guess_task(column)[0]) == "classification"


def _lost_labels(column: Column) -> bool:
    """Whether reading a column as numbers may have merged or changed its labels."""
    if column.format.kind != "number":
        return False
    if column.source_type in ("int", "float", "float32"):
        return not _are_integers(column.values)
    # A run of version 0.1 keeps codes such as 01 as numbers, unless that made two classes one.
    if column.format.version < 2 and 0 < len(column.cells) == len(column.spellings):
        return False
    return not column.cells or label_values(column.cells) is None


def _label_type(column: Column, labels: list[str]) -> str | None:
    """None leaves it to the classes' values, as for truth values and for `+1`."""
    if column.source_type in _NUMBER_TYPES:
        return column.source_type
    kind = label_type(labels)
    if column.source_type == "text":
        return kind if kind == "text" else "code"
    return None if is_boolean(labels) or (kind == "code" and label_values(labels)) else kind


def _as_labels(column: Column, *, as_typed: bool) -> Column:
    """A target of classes or a group, with the type of its labels. Unless they are to stay
    `as_typed`, plain numbers and truth values become such, and `NA` among them is missing."""
    cells = column.labels or column.cells
    labels = [label for label in cells if label.lower() not in MISSING_WORDS]
    kind = _label_type(column, labels)
    if as_typed and kind and (column.source_type is None or len(labels) < len(column.labels)):
        kind = "text"
    known = replace(column.format, label_type=kind)
    if column.format.kind != "category" or as_typed:
        return replace(column, format=known)
    if not labels:
        return replace(column, format=known if column.labels else Format("empty"))
    if is_boolean(labels):
        values = [TRUTH[each.lower()] if each.isalpha() else float(each) for each in labels]
        known = replace(known, kind="boolean")
    elif kind == "text":
        return replace(column, format=known)
    elif numbers := label_values(labels):
        values, known = numbers, replace(known, kind="number")
    else:
        values = list(map(float, range(len(labels))))
    by_label = dict(zip(labels, values, strict=True))
    recode(column.values, np.array([*(by_label.get(c, np.nan) for c in column.labels), np.nan]))
    if known.kind == "category":
        return replace(column, format=known, labels=labels)
    spellings = {value: label for label, value in reversed(by_label.items())}
    return replace(column, format=known, labels=(), spellings=spellings)
