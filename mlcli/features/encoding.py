"""Everything fitted to the training rows that stands between a file and the network."""

import json
import math
from collections import Counter
from dataclasses import asdict, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from mlcli.data import limits, storage
from mlcli.data.readers.table import Progress
from mlcli.data.schema import Part, Schema, slices
from mlcli.data.task import Target
from mlcli.data.threads import in_parallel
from mlcli.data.types.columns import Values
from mlcli.data.types.format import Format
from mlcli.data.types.labels import fit_label_type
from mlcli.data.wording import counted, quoted
from mlcli.entries import Entries, side_by_side, stacked
from mlcli.errors import InputError
from mlcli.features.columns import KINDS
from mlcli.features.columns.base import InputColumn
from mlcli.features.columns.pixels import PixelColumn
from mlcli.features.scaling import scaled
from mlcli.features.stored import distinct, require, typed
from mlcli.features.target_means import TargetMeans, combined_keys
from mlcli.features.trend import Trend
from mlcli.quick_dataclass import dataclass
from mlcli.rows import Array, Floats, Rows

VERSION = 2
# Rows are encoded in pieces of about this many features, and transposed in smaller ones.
_PIECE_VALUES = 2**22
_TRANSPOSED_ROWS = 256
# Not a power of two, which would put every feature of a row in one cache set.
_PIECE_ROWS = 20_016
# Rows on disk are shuffled in runs of about this many bytes.
_RUN_BYTES = 2**16


@dataclass(frozen=True)
class Encoding:
    schema: Schema
    columns: tuple[InputColumn, ...]
    task: str | None
    targets: tuple[Target, ...]
    # For regression, the network learns (target - center) / scale.
    target_center: tuple[float, ...] = ()
    target_scale: tuple[float, ...] = ()
    # Their features follow the columns'.
    target_means: tuple[TargetMeans, ...] = ()
    # The column that multiplies a regression's predictions.
    exposure: Target | None = None
    trend: Trend | None = None
    # A hash of each row whose target went into the target means.
    row_hashes: Array | None = field(default=None, repr=False, compare=False)

    @cached_property
    def by_name(self) -> dict[str, InputColumn]:
        return {column.name: column for column in self.columns}

    @cached_property
    def column_features(self) -> int:
        return self.columns[-1].start + self.columns[-1].width

    @cached_property
    def features(self) -> int:
        """Rows that are all sparse have one feature, which is 0, for the first dense layer."""
        return max(self.column_features + sum(means.width for means in self.target_means), 1)

    @cached_property
    def sparse_columns(self) -> list[InputColumn]:
        """Those that give entries, in the order of their indices."""
        return [column for column in self.columns if column.entry_count]

    @cached_property
    def binned_columns(self) -> list[InputColumn]:
        """Those that give positions."""
        return [column for column in self.columns if column.bin_layout]

    @property
    def entry_count(self) -> int:
        return sum(column.entry_count for column in self.sparse_columns)

    @cached_property
    def entry_spans(self) -> list[slice]:
        """The indices of each sparse column's entries."""
        ends = accumulate((column.entry_count for column in self.sparse_columns), initial=0)
        return [slice(*span) for span in pairwise(ends)]

    @cached_property
    def mean_features(self) -> list[slice]:
        """The features of each of `target_means`."""
        ends = accumulate((m.width for m in self.target_means), initial=self.column_features)
        return [slice(*span) for span in pairwise(ends)]

    @cached_property
    def level_counts(self) -> dict[str, int]:
        return {column.name: column.level_count for column in self.columns if column.level_count}

    @property
    def bins(self) -> int:
        """How many of the features are bins of a number."""
        return sum(column.bins for column in self.columns)

    @property
    def _feature_groups(self) -> list[InputColumn | TargetMeans]:
        return [*self.columns, *self.target_means]

    @property
    def feature_names(self) -> list[str]:
        return [name for own in self._feature_groups for name in own.feature_names]

    @property
    def target_names(self) -> list[str]:
        return [target.name for target in self.targets]

    @property
    def classes(self) -> list[str] | None:
        return list(self.targets[0].classes) if self.task == "classification" else None

    @property
    def outputs(self) -> int:
        """The number of classes, else of targets."""
        return len(self.classes or self.targets)

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        return self.schema.image_shape

    def decode_values(self, outputs: Array) -> Values:
        """(rows, targets) regression outputs in the targets' own units."""
        values: Values = outputs.astype(np.float64) * self.target_scale + self.target_center
        return values

    def to_state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Strict JSON and arrays, for a model file."""
        columns = [column.to_state() for column in self.columns]
        means = [each.to_state() for each in self.target_means]
        state = {
            "version": VERSION,
            "schema": asdict(self.schema),
            "columns": [saved for saved, _ in columns],
            "target_means": [saved for saved, _ in means],
            "task": self.task,
            "targets": [asdict(target) for target in self.targets],
            "target_center": self.target_center,
            "target_scale": self.target_scale,
            **({"exposure": asdict(self.exposure)} if self.exposure else {}),
            **({"trend": asdict(self.trend)} if self.trend else {}),
        }
        arrays = {
            ("" if self.image_shape else f"{group}.{number}.") + name: array
            for group, states in (("columns", columns), ("target_means", means))
            for number, (_, own) in enumerate(states)
            for name, array in own.items()
        }
        arrays |= {} if self.row_hashes is None else {"row_hashes": self.row_hashes}
        return json.loads(json.dumps(state)), arrays

    @classmethod
    def from_state(cls, state: Any, arrays: dict[str, Array]) -> "Encoding":
        """The reverse of `to_state`. Any damage is an InputError."""
        require(isinstance(state, dict), "its record")
        if typed(int, state.get("version"), "version") > VERSION:
            raise InputError("The model's preprocessing comes from a newer mlcli. Upgrade mlcli.")
        require(state["version"] > 0, "version")
        require(isinstance(state.get("schema"), dict), "schema")
        schema = typed(Schema, {"image_depth": 8} | state["schema"], "schema")
        require(schema.image_depth in (8, 16, 32), "schema.image_depth")
        require(distinct(schema.names), "schema.names")
        task = typed(str | None, state.get("task"), "task")
        targets = typed(tuple[Target, ...], state.get("targets"), "targets")
        _check_targets(task, targets, schema)
        center = typed(tuple[float, ...], state.get("target_center"), "target_center")
        scale = typed(tuple[float, ...], state.get("target_scale"), "target_scale")
        count = len(targets) if task == "regression" else 0
        require(len(center) == len(scale) == count and all(s > 0 for s in scale), "target_scale")
        columns = _restore_columns(state.get("columns"), schema, arrays)
        saved = state.get("target_means", [])
        require(isinstance(saved, list) and all(type(m) is dict for m in saved), "target_means")
        means = tuple(
            TargetMeans.from_state(each, _under(arrays, f"target_means.{number}."), "target_means")
            for number, each in enumerate(saved)
        )
        exposure = typed(Target | None, state.get("exposure"), "exposure")
        require(not exposure or (count and exposure.name in schema.names), "exposure")
        trend = typed(Trend | None, state.get("trend"), "trend")
        known = arrays.get("row_hashes")
        require(known is None or (known.ndim == 1 and known.dtype == np.uint32), "row_hashes")
        encoding = cls(schema, columns, task, targets, center, scale, means, exposure, trend, known)
        require(not trend or trend.fits(encoding.by_name, count), "trend")
        sources = [each.sources for each in means]
        require(all(s and set(s) <= encoding.level_counts.keys() for s in sources), "target_means")
        possible = (math.prod(encoding.level_counts[name] for name in s) for s in sources)
        require(max(possible, default=0) < 2**63, "target_means")
        return encoding

    def formats(self, *, with_targets: bool) -> dict[str, Format]:
        """How to read each column that a file must have."""
        inputs = {name: own for column in self.columns for name, own in column.formats().items()}
        inputs |= {self.exposure.name: self.exposure.format} if self.exposure else {}
        return inputs | {target.name: target.format for target in self.targets if with_targets}

    def encode(self, part: Part, *, with_targets: bool, progress: Progress | None = None) -> Rows:
        """Every row of a part. A missing target is encoded as 0: leave such rows out."""
        targets = self._encode_targets(part) if with_targets and self.targets else None
        are_bytes = part.pixels is not None and part.pixels.dtype == np.uint8
        if are_bytes and (scaling := self.columns[0].byte_scaling()):
            pixels = np.ascontiguousarray(part.pixels).reshape(len(part), -1)
            return Rows(pixels, targets, byte_scale=scaling[0], byte_offset=scaling[1])
        inputs = storage.allocate((len(part), self.features), np.float32)
        large = inputs.nbytes > storage.MEMORY_BYTES
        shape = len(part), len(self.binned_columns)
        positions = storage.allocate(shape, np.float32) if self.binned_columns else None
        pieces = list(slices(part, min(_PIECE_VALUES // self.features, _PIECE_ROWS)))

        def encode_piece(span_and_piece: tuple[slice, Part]) -> Entries | None:
            span, piece = span_and_piece
            own = {column.name: column.positions(piece) for column in self.binned_columns}
            self._encode_inputs(piece, own, inputs[span])
            if positions is not None:
                positions[span] = np.array(list(own.values()), np.float32).T
            sparse = [column.entries(piece) for column in self.sparse_columns]
            return side_by_side(sparse) if sparse else None

        entries = []
        for (span, _), own in zip(pieces, in_parallel(encode_piece, pieces), strict=True):
            entries += [] if own is None else [own]
            if progress and large:
                progress("Encoding rows", span.stop, len(part))
        run = max(_RUN_BYTES // (4 * self.features), 1) if large else 0
        joined = stacked(entries) if entries else None
        rows = Rows(inputs, targets, block_rows=run, entries=joined, positions=positions)
        exposure = part.columns[self.exposure.name].values if self.exposure else None
        trend = self.trend.of(part, self.by_name) if self.trend else None
        return replace(rows, exposure=exposure, trend=trend)

    def _encode_inputs(self, part: Part, positions: dict[str, Array], out: Floats) -> None:
        if self.image_shape:  # Images are in row order already, and fill every feature.
            self.columns[0].encode(part, out.T)
            return
        by_feature, start = np.zeros(out.shape[::-1], np.float32), self.column_features
        for column in self.columns:
            column.encode(part, by_feature[column.features])
        sources = {name for means in self.target_means for name in means.sources}
        levels = {
            c.name: c.levels_at(part, positions[c.name]) if c.bin_layout else c.levels(part)
            for c in self.columns
            if c.name in sources
        }
        for means in self.target_means:
            keys = combined_keys(levels, self.level_counts, means.sources)
            by_feature[start : start + means.width] = means.features(keys).T
            start += means.width
        for rows in storage.blocks(len(out), _TRANSPOSED_ROWS):
            out[rows] = by_feature[:, rows].T

    def _encode_targets(self, part: Part) -> Array:
        if self.task == "classification":
            numbers = self.targets[0].class_numbers(part.columns[self.targets[0].name], part.name)
            return np.maximum(numbers, 0, out=numbers)
        encoded = storage.per_row((len(part), len(self.targets)), np.float32)
        for index, target in enumerate(self.targets):
            column = part.columns[target.name]
            if self.task == "multilabel":
                encoded[:, index] = target.class_numbers(column, part.name) == 1
                continue
            center, scale = self.target_center[index], self.target_scale[index]
            for rows in storage.blocks(len(part)):
                encoded[rows, index] = np.nan_to_num(
                    scaled(column.values[rows], center, scale, False)
                )
        return encoded

    def count_unusual(self, part: Part) -> Counter[tuple[str, str]]:
        """Cells that training did not prepare for, by their column and what is unusual."""
        counts: Counter[tuple[str, str]] = Counter()
        for _, piece in slices(part, storage.BLOCK_ROWS):
            for column in self.columns:
                for what, count in column.count_unusual(piece).items():
                    counts[column.name, what] += count
        return +counts


def unusual_notices(source: str, counts: Counter[tuple[str, str]]) -> list[str]:
    return [
        f"{source}, column {quoted(column)}: {counted(count, 'cell')} {what}."
        for (column, what), count in counts.items()
    ]


def _check_targets(task: str | None, targets: tuple[Target, ...], schema: Schema) -> None:
    require(task in (None, "classification", "regression", "multilabel"), "task")
    require(tuple(target.name for target in targets) == schema.targets, "targets")
    require(distinct(schema.targets) and set(schema.targets) <= set(schema.names), "targets")
    require(len(targets) == 1 if task == "classification" else bool(targets) == bool(task), "task")
    for target in targets:
        count, labelled = len(target.classes), target.format.kind == "category"
        expected = {"regression": count == 0 and not labelled, "multilabel": count == 2}
        require(expected.get(str(task), 2 <= count <= limits.CLASSES), "classes")
        require(len(target.class_values) == (0 if labelled else count), "class_values")
        require(fit_label_type(target.classes, target.format.label_type), "classes")
        require(distinct(target.classes) and distinct(target.class_values), "classes")


def _under(arrays: dict[str, Array], prefix: str) -> dict[str, Array]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _restore_columns(
    saved: Any, schema: Schema, arrays: dict[str, Array]
) -> tuple[InputColumn, ...]:
    require(isinstance(saved, list) and saved and all(type(c) is dict for c in saved), "columns")
    if schema.image_shape is not None:
        require(len(saved) == 1, "columns")
        return (PixelColumn.from_state(saved[0], arrays, schema.image_shape),)
    columns, start = [], 0
    available = set(schema.names) - {*schema.targets, *schema.unused}
    for number, each in enumerate(saved):
        what = f"columns[{number}]"
        cells = typed(Format, each.get("format"), f"{what}.format").kind
        kinds = [
            k for k in KINDS.values() if k.stored_type == each.get("type") and cells in k.cell_kinds
        ]
        require(kinds, what)
        column = kinds[0].from_state(each, _under(arrays, f"columns.{number}."), what)
        require(column.is_valid() and column.start == start, what)
        require(column.name in available or column.format.unit_of in schema.names, what)
        available.discard(column.name)
        start += column.width
        columns.append(column)
    return tuple(columns)
