"""How data will be read and encoded, as the record that `mlcli datasets show` prints."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from mlcli.data import load, registry
from mlcli.data.dataset import Dataset
from mlcli.data.readers.table import Progress
from mlcli.data.settings import DataSettings
from mlcli.data.splits import split
from mlcli.data.storage import blocks
from mlcli.data.types.columns import Column
from mlcli.errors import InputError
from mlcli.features.columns import KINDS
from mlcli.features.columns.base import EncodingConfig
from mlcli.features.columns.text import TextColumn
from mlcli.features.fitting import fit_inputs, needs_sparse


def describe_entry(entry: registry.Entry) -> dict[str, Any]:
    facts = asdict(entry)
    shown = ("name", "description", "credit", "licence", "task", "rows", "urls", "instructions")
    return {key: facts[key] for key in shown} | {"status": entry.status}


def describe(settings: DataSettings, progress: Progress | None = None) -> dict[str, Any]:
    """A registered data set is not downloaded just to be described, unless options ask for more."""
    name = settings.data_name
    entry = registry.named_by(settings.data)
    record = describe_entry(entry) if entry else {"name": name}
    if entry and entry.status in ("download", "manual") and set(settings.given()) <= {"data"}:
        return record
    try:
        dataset = load(settings, progress=progress)
    except InputError as error:
        if settings.target or settings.test or name == "-":
            raise
        # The columns are worth seeing most when the default target is the wrong one.
        dataset = load(replace(settings, task=None), supervised=False, progress=progress)
        dataset.notices.append(str(error))
    return record | _describe_dataset(dataset, settings)


def _describe_dataset(dataset: Dataset, settings: DataSettings) -> dict[str, Any]:
    train = np.array([dataset.usable.argmax()], np.uint32)
    notices = []
    if dataset.rows > 1:
        parts = split(
            dataset, test_size=settings.test_size, val_size=settings.val_size or 0, seed=0
        )
        train = parts.train
        notices += parts.notices
    sparse = needs_sparse(dataset)
    inputs = fit_inputs(dataset, train, replace(settings.pick(EncodingConfig), sparse=sparse))
    texts = {column.name for column in inputs.columns if isinstance(column, TextColumn)}
    widths = {column.name: column.width for column in inputs.columns}
    entries = {column.name: column.entry_count for column in inputs.columns}
    for unit in (column for column in inputs.columns if column.name not in dataset.schema.names):
        if source := next((f.unit_of for f in unit.formats().values()), None):
            widths[source] = widths.get(source, 0) + widths.pop(unit.name)
    columns = [
        {"position": position, "name": name, "role": _role(dataset, name, inputs.left_out)}
        | {"features": widths.get(name, 0) if dataset.kind == "table" else 0}
        | {"sparse_features": entries.get(name, 0)}
        | _describe_column(dataset.main.columns.get(name))
        | ({"type": "text"} if name in texts else {})
        for position, name in enumerate(dataset.schema.names, 1)
    ]
    classes = None
    if dataset.class_numbers is not None:
        labels = dataset.targets[0].classes
        counts = np.bincount(dataset.class_numbers[dataset.usable], minlength=len(labels))
        classes = dict(zip(labels, counts.tolist(), strict=True))
    return {
        "kind": dataset.kind,
        "task": dataset.task,
        "rows": dataset.rows,
        "test_rows": 0 if dataset.test_usable is None else int(dataset.test_usable.sum()),
        "features": sum(widths.values()),
        "sparse_features": sum(entries.values()),
        "image_shape": dataset.image_shape and list(dataset.image_shape),
        "dialect": dataset.dialect or None,
        "columns": columns,
        "classes": classes,
        "notices": [*dataset.notices_with(texts), *notices, *inputs.notices],
    }


def _role(dataset: Dataset, name: str, left_out: dict[str, str]) -> str:
    roles = dataset.roles
    if name in roles.targets:
        return "target"
    special = {roles.weights: "weights", roles.group: "group", roles.time: "time"}
    special[roles.exposure] = "exposure"
    if name in special:
        return special[name]
    if name in left_out:
        return f"left out: {left_out[name]}"
    return "input" if name in roles.inputs else "dropped"


def _describe_column(column: Column | None) -> dict[str, Any]:
    """Dropped columns are not read, so nothing is known of them."""
    if column is None:
        return {"type": None, "missing": None, "values": ""}
    kind, values = column.format.kind, column.values
    missing = sum(int(np.isnan(values[rows]).sum()) for rows in blocks(len(values)))
    shown = KINDS[kind].summarise(column) if missing < len(values) else ""
    return {"type": kind, "missing": missing, "values": shown}
