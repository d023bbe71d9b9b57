"""Rows that repeat another row. A model that trained on one would be scored on its memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcli.data.dataset import Dataset
from mlcli.data.storage import blocks, per_row
from mlcli.data.types.columns import Column, Values
from mlcli.entries import Entries

Numbers = NDArray[np.uint32]
Hashes = NDArray[np.uint64]

# A row is improbable if independent columns would give it fewer twins than this.
_IMPROBABLE = 0.1
# Related columns make twins likelier than independent ones do. This allows for that.
_MARGIN = 10
# Few different rows, each of which comes many times, are all the rows that there can be.
_FEWEST_DIFFERENT, _FEW_DIFFERENT, _MANY_TIMES = 10, 100, 16
_FIRST_COLUMNS, _PIECE_ROWS, _PIECE_BYTES = 6, 2**14, 2**20
_SAMPLE_ROWS, _BUCKET_BITS, _ENTRY_BITS = 2**13, 16, 20
# Free text of this length does not come twice by chance.
_SENTENCE_BYTES = 40
# Where text is the only input, no other column can show a copy, so this many words are enough.
_PHRASE_WORDS = 3
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def mix(hashes: Hashes, values: Values) -> None:
    """Take one more column into `hashes`."""
    bits = values + 0.0  # turns -0 into 0
    bits[np.isnan(bits)] = np.nan  # which has many bit patterns
    hashes ^= bits.view(np.uint64)
    hashes ^= hashes >> np.uint64(32)
    hashes *= _MULTIPLIER


def _hash_entries(entries: Entries) -> Hashes:
    """Of each index with its value."""
    hashes: Hashes = entries.indices.astype(np.uint64) << np.uint64(32) | entries.values.view(
        np.uint32
    )
    for _ in range(3):
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MULTIPLIER
    return hashes


def _comparable(column: Column, index: Any) -> Values:
    """Values that are equal for equal cells."""
    if column.matrix is None:
        return np.asarray(column.values[index])
    entries = column.matrix.entries.take(column.values[index].astype(np.intp))
    sums = np.append(np.uint64(0), np.cumsum(_hash_entries(entries)))
    return (np.diff(sums[entries.starts]) >> np.uint64(11)).astype(np.float64)


def _chance_of_entries(entries: Entries, sampled: int) -> Values:
    """For each row after the first `sampled`: the product of its entries' shares of those rows."""
    buckets = (_hash_entries(entries) >> np.uint64(64 - _ENTRY_BITS)).view(np.int64)
    counts = np.bincount(buckets[: entries.starts[sampled]], minlength=2**_ENTRY_BITS)
    logs = np.log(counts[buckets].clip(1, sampled) / sampled)
    return np.exp(np.bincount(entries.row_numbers, logs, len(entries))[sampled:])


def _hash_columns(columns: Sequence[Column], rows: Numbers, hashes: Hashes) -> None:
    for span in blocks(len(rows), _PIECE_ROWS):
        piece = rows[span]
        unbroken = piece[-1] - piece[0] == len(piece) - 1
        index = slice(piece[0], piece[-1] + 1) if unbroken else piece.astype(np.intp)
        for column in columns:
            mix(hashes[span], _comparable(column, index))


def _hash_pixels(pixels: NDArray[Any], rows: Numbers, hashes: Hashes) -> None:
    """A random linear function of each image's 32-bit words."""
    size = pixels[0].nbytes
    factors = np.random.default_rng(0).integers(2**64, size=-(-size // 4), dtype=np.uint64)
    for span in blocks(len(rows), _PIECE_BYTES // size):
        piece = np.ascontiguousarray(pixels[rows[span]]).reshape(len(rows[span]), -1)
        piece = piece.view(np.uint8)
        words = (np.pad(piece, ((0, 0), (0, -size % 4))) if size % 4 else piece).view(np.uint32)
        hashes[span] = np.einsum("rw,w->r", words, factors)


def _all_differ(values: NDArray[Any]) -> bool:
    ordered = per_row(values.shape, values.dtype)
    ordered[:] = values
    ordered.sort()
    return not (ordered[1:] == ordered[:-1]).any()


def _are_sentences(column: Column, codes: Values, *, alone: bool = False) -> NDArray[np.bool_]:
    def is_sentence(cell: str) -> bool:
        is_long = len(cell.encode(errors="replace")) >= _SENTENCE_BYTES
        is_phrase = alone and len(cell.split()) >= _PHRASE_WORDS
        return is_phrase or (is_long and (" " in cell or not cell.isascii()))

    return np.array([code == code and is_sentence(column.label(code)) for code in codes.tolist()])


def _numbers_rows(column: Column, rows: Numbers) -> bool:
    """Whether it is a name or a running number, which a copy of a row gets anew."""
    first = column.values[rows[:256]]
    if column.format.kind not in ("number", "category") or (first % 1).any():
        return False
    if not _all_differ(first):
        return False
    if column.format.kind == "category":
        names = column.values[rows[:_SAMPLE_ROWS]]
        return bool(_all_differ(names) and _are_sentences(column, names).mean() < 0.5)
    values = column.values[rows]
    counts = np.ptp(values) < 1.02 * len(column.values)
    return bool((values[1:] > values[:-1]).all() or (counts and _all_differ(values)))


def _chance_twins(columns: Sequence[Column], rows: Numbers, asked: Numbers) -> Values:
    """How many of `rows` would have each asked row's inputs if the columns were independent."""
    sample = rows
    if len(rows) > _SAMPLE_ROWS:
        sample = np.random.default_rng(0).choice(rows, _SAMPLE_ROWS, replace=False)
    both, twins = np.concatenate([sample, asked]), np.full(len(asked), float(len(rows)))
    for column in columns:
        if column.matrix:
            entries = column.matrix.entries.take(column.values[both].astype(np.intp))
            twins *= _chance_of_entries(entries, len(sample))
            continue
        if len(column.labels) > len(rows) / 4:
            twins[_are_sentences(column, column.values[asked], alone=len(columns) == 1)] = 0
        hashes = np.zeros(len(both), np.uint64)
        mix(hashes, column.values[both])
        buckets = (hashes >> np.uint64(64 - _BUCKET_BITS)).view(np.int64)
        counts = np.bincount(buckets[: len(sample)], minlength=2**_BUCKET_BITS)
        twins *= np.maximum(counts[buckets[len(sample) :]], 1) / len(sample)
        if twins.max() * len(rows) < 1e-3:
            break
    return twins


def _beyond_chance(
    columns: Sequence[Column], rows: Numbers, repeated: Numbers, times: NDArray[Any]
) -> NDArray[np.bool_]:
    """Which repeated rows are improbable ones. None is, if chance explains that many."""
    spread = rows[:: len(rows) // _SAMPLE_ROWS + 1]
    twins = _chance_twins(columns, rows, np.concatenate([spread, repeated]))
    usual, improbable = twins[: len(spread)], twins[len(spread) :] < _IMPROBABLE
    allowed = _MARGIN * len(rows) * np.mean(usual * (usual < _IMPROBABLE))
    return np.asarray(improbable & (times[improbable].sum() > allowed + 6 * np.sqrt(allowed)))


def find_originals(dataset: Dataset, rows: Numbers) -> Numbers | None:
    """For every row of the data, the first of `rows` that it is a copy of, or else itself.
    None if there are no copies. `rows` is ascending."""
    part, hashes = dataset.main, per_row((len(rows),), np.uint64)
    inputs = [] if part.pixels is not None else [part.columns[n] for n in dataset.roles.inputs]
    inputs = [column for column in inputs if not _numbers_rows(column, rows)]
    if part.pixels is not None:
        _hash_pixels(part.pixels, rows, hashes)
    elif not inputs:
        return None
    columns = inputs + [part.columns[name] for name in dataset.roles.targets if dataset.supervised]
    # A few columns are enough to tell the rows of most tables apart.
    for stage in (columns[:_FIRST_COLUMNS], columns[_FIRST_COLUMNS:]):
        _hash_columns(stage, rows, hashes)
        if _all_differ(hashes):
            return None
    order = np.argsort(hashes)
    hashes, ordered = hashes[order], rows[order]
    starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
    if len(starts) < max(_FEWEST_DIFFERENT, min(_FEW_DIFFERENT, len(rows) / _MANY_TIMES)):
        return None
    firsts, times = np.minimum.reduceat(ordered, starts), np.diff(starts, append=len(rows))
    copied = times > 1
    if inputs:
        copied[copied] = _beyond_chance(inputs, rows, firsts[copied], times[copied])
    if not copied.any():
        return None
    originals = np.arange(len(part), dtype=np.uint32)
    originals[ordered[np.repeat(copied, times)]] = np.repeat(firsts[copied], times[copied])
    return originals
