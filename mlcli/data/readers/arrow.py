"""Arrow arrays as cells. Their buffers are read directly, since `to_numpy` imports pandas."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from mlcli.data.readers.table import Text
from mlcli.data.types.typed import Typed
from mlcli.data.types.zones import parse_zone
from mlcli.data.wording import quoted
from mlcli.engine.cells import PackedCells
from mlcli.errors import InputError

# A pandas period is a count of these since 1970.
_PERIOD_UNITS = {"Q-DEC": "3M", "M": "M", "D": "D", "h": "h", "H": "h"}


def _bits(array: Any, buffer: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(array.buffers()[buffer] or b"", np.uint8)
    bits = np.unpackbits(packed, count=array.offset + len(array), bitorder="little")
    return bits[array.offset :].view(np.bool_)


def _nulls(array: Any) -> NDArray[np.bool_] | None:
    return ~_bits(array, 0) if array.null_count else None


def _values(array: Any, dtype: DTypeLike, null: float | None = None) -> NDArray[Any]:
    """With `null` in the place of each null, if it is given."""
    if not len(array):
        return np.empty(0, dtype)
    values: NDArray[Any] = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))
    values = values[array.offset :]
    return (
        values if null is None or not array.null_count else np.where(_bits(array, 0), values, null)
    )


def numbers(array: Any) -> NDArray[np.float64]:
    """From a float64 array."""
    return _values(array, np.float64, np.nan)


def strings(array: Any) -> Text:
    """From a large_string array without nulls."""
    ends = np.frombuffer(array.buffers()[1] or bytes(8), np.int64)[array.offset :][: len(array) + 1]
    return Text.of_bytes(PackedCells(array.buffers()[2] or b"", ends[:-1], ends[1:]))


def _spelled(kind: str, array: Any) -> Typed:
    array = array.cast(pa.large_string()).dictionary_encode()
    cells = array.dictionary.to_pylist()
    codes = _values(array.indices, np.int32, len(cells))
    return Typed(kind, codes, cells=cells + [""] * bool(array.null_count))


def _temporal(array: Any) -> Typed:
    kind, types = array.type, pa.types
    counts = _values(array, f"i{kind.bit_width // 8}", 0).astype(np.int64, copy=False)
    if types.is_date(kind):
        unit = "D" if types.is_date32(kind) else "ms"
        return Typed("date", counts.view(f"M8[{unit}]"), _nulls(array))
    if types.is_timestamp(kind):
        zone = parse_zone(kind.tz or "") or kind.tz or ""
        return Typed("date", counts.view(f"M8[{kind.unit}]"), _nulls(array), zone=zone)
    name = "time" if types.is_time(kind) else "duration"
    return Typed(name, counts.view(f"m8[{kind.unit}]"), _nulls(array))


def _extension(array: Any, metadata: dict[bytes, bytes]) -> tuple[str, bytes, Any]:
    """An extension type's name, its settings and its plain values. A type that no imported
    library has registered is named in its field's metadata."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        settings = kind.__arrow_ext_serialize__() if isinstance(kind, pa.ExtensionType) else b""
        return kind.extension_name, settings, array.storage
    name = metadata.get(b"ARROW:extension:name", b"").decode(errors="replace")
    return name, metadata.get(b"ARROW:extension:metadata", b""), array


def typed(source: str, name: str, array: Any, metadata: dict[bytes, bytes] | None = None) -> Typed:
    """Any flat Arrow column, with the `metadata` of its field."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    extension, settings, array = _extension(array, metadata or {})
    kind, types = array.type, pa.types
    if types.is_dictionary(kind):
        values = array.dictionary
        # Arrow cannot take from string views, which Polars gives.
        values = values.cast(pa.large_string()) if types.is_string_view(values.type) else values
        return replace(typed(source, name, values.take(array.indices)), categorical=True)
    if extension == "pandas.period" and (unit := _PERIOD_UNITS.get(json.loads(settings)["freq"])):
        periods = _values(array, np.int64, 0).view(f"M8[{unit}]")
        return Typed("date", periods, _nulls(array), once_counted=True)
    if extension == "arrow.uuid":
        from uuid import UUID

        found = Text.of([str(UUID(bytes=each)) if each else "" for each in array.to_pylist()])
        return Typed("text", found.codes, cells=found.cells)
    if types.is_null(kind):
        return Typed.of(np.full(len(array), np.nan))
    if types.is_boolean(kind):
        return Typed.of(_bits(array, 1), _nulls(array))
    if types.is_integer(kind) or types.is_floating(kind):
        letter = "f" if types.is_floating(kind) else "i" if types.is_signed_integer(kind) else "u"
        return Typed.of(_values(array, f"{letter}{kind.bit_width // 8}"), _nulls(array))
    if types.is_temporal(kind) and not types.is_interval(kind):
        return _temporal(array)
    try:
        return _spelled("decimal" if types.is_decimal(kind) else "text", array)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        holds = f"several values in each row ({kind})" if types.is_nested(kind) else str(kind)
        holds = "binary data that is not UTF-8 text" if "binary" in holds[:17] else holds
        raise InputError(
            f"{source}, column {quoted(name)} holds {holds}. Leave it out with --drop."
        ) from None
