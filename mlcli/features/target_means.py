"""The target's mean in a row's category, or in a combination of its categories.

A training row gets the mean over the other folds, so it never sees its own target, as in CatBoost
(Prokhorenkova et al. 2018). New rows get the mean over all training rows.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from mlcli.engine.grouping import FoldSums, KeyTable
from mlcli.features.stored import require, typed
from mlcli.onnx_graph import OnnxGraph
from mlcli.quick_dataclass import dataclass
from mlcli.rows import Array, Floats

# A group's mean is shrunk as if it had this many more rows at the overall mean.
_LEAST_PRIOR_ROWS, _MOST_PRIOR_ROWS = 0.5, 300.0
_COUNT_SCALE, _FEWEST_SPREAD_ROWS = 0.5, 10


def combined_keys(
    levels: Mapping[str, Array], sizes: Mapping[str, int], names: tuple[str, ...]
) -> Array:
    """One number for each combination of levels."""
    keys = levels[names[0]].astype(np.int64, copy=False)
    for name in names[1:]:
        keys = keys * sizes[name] + levels[name]
    return keys


def prior_rows(counts: Array, sums: Array, squares: float) -> float:
    """The variance within groups over that between them, from centred targets' sums by group."""
    pairs = float(np.einsum("g,g", counts, counts) - counts.sum())
    between = (float(np.einsum("g,g", sums, sums)) - squares) / max(pairs, 1.0)
    within = squares / counts.sum() - between
    ratio = within / between if between > 0 else _MOST_PRIOR_ROWS
    return float(min(max(ratio, _LEAST_PRIOR_ROWS), _MOST_PRIOR_ROWS))


def out_of_fold_means(groups: Array, values: Array, folds: Array) -> tuple[Array, Array]:
    """Each row's shrunk mean over its group in the other folds, and each group's over all rows."""
    found = FoldSums(groups, folds, values)
    prior = prior_rows(found.counts, found.sums, float(np.einsum("r,r", values, values)))
    return found.other_folds_means(prior), found.sums / (found.counts + prior)


@dataclass(frozen=True, eq=False)
class TargetMeans:
    """Features: the shrunk mean of each target or class, then the logarithm of the group's rows."""

    sources: tuple[str, ...]  # names of category columns
    keys: Array  # sorted
    table: Floats  # a row for each key, then one for a group that training never saw

    @property
    def name(self) -> str:
        return " × ".join(self.sources)

    @property
    def width(self) -> int:
        return int(self.table.shape[1])

    @property
    def feature_names(self) -> list[str]:
        means = [f"{self.name} mean {number}" for number in range(1, self.width)]
        return [*means, f"{self.name} rows"]

    @cached_property
    def key_table(self) -> KeyTable:
        return KeyTable(self.keys)

    def features(self, keys: Array) -> Floats:
        return self.table.take(self.key_table.find(keys), axis=0)

    @classmethod
    def fit(
        cls, sources: tuple[str, ...], keys: Array, targets: Array, folds: Array
    ) -> tuple["TargetMeans", Floats]:
        """And the training rows' own features. `targets` are (rows, k), and centred."""
        numbered = KeyTable(keys)
        distinct, groups, counts = (
            numbered.distinct,
            numbered.numbers,
            np.bincount(numbered.numbers),
        )
        table = np.zeros((len(distinct) + 1, targets.shape[1] + 1), np.float32)
        own = np.empty((len(keys), table.shape[1]), np.float32)
        for j, values in enumerate(np.ascontiguousarray(targets.T)):
            means, overall = out_of_fold_means(groups, values, folds)
            # The floor keeps a mean that is nearly constant from being blown up into noise.
            spread = max(float(means.std()), 0.1 * float(values.std())) or 1.0
            own[:, j], table[:-1, j] = means / spread, overall / spread
        logs = np.log(counts)  # log(1 + the other rows)
        usual = np.average(logs, weights=counts)
        own[:, -1] = (_COUNT_SCALE * (logs - usual)).astype(np.float32).take(groups)
        table[:, -1] = _COUNT_SCALE * (np.log1p(np.append(counts, 0)) - usual)
        order = distinct.argsort()
        return cls(sources, distinct[order], table.take(np.append(order, -1), axis=0)), own

    def updated(
        self, keys: Array, targets: Array, folds: Array, all_keys: Array, is_known: Array
    ) -> tuple["TargetMeans", Floats]:
        """As `fit`, with new training rows. `all_keys` are those of all the new data.

        A group that has as many rows there as it had before gets a new mean, and the others keep
        theirs. A row that `is_known` may have its target in the kept mean, so like the rows of a
        renewed group it trains on an out-of-fold mean of the new rows."""
        own, unseen = self.features(keys), self.table[-1, -1]
        earlier_rows = np.rint(np.expm1((own[:, -1].astype(np.float64) - unseen) / _COUNT_SCALE))
        every, sizes = np.unique(all_keys, return_counts=True)
        is_renewed = sizes[np.searchsorted(every, keys)] >= earlier_rows
        is_new = is_renewed | is_known
        distinct, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
        table = np.empty((len(distinct), self.width), np.float32)
        for j, values in enumerate(targets.T):
            means, overall = out_of_fold_means(groups, values, folds)
            # The earlier means were divided by a spread. It is the targets' slope on them.
            kept = own[~is_new, j].astype(np.float64)
            earlier = min(kept @ values[~is_new] / (kept @ kept + _FEWEST_SPREAD_ROWS), 1.0)
            spread = max(float(means.std()), earlier, 0.1)
            own[is_new, j], table[:, j] = means[is_new] / spread, overall / spread
        own[is_new, -1] = unseen + _COUNT_SCALE * np.log(counts)[groups[is_new]]
        table[:, -1] = unseen + _COUNT_SCALE * np.log1p(counts)
        replaced = np.unique(groups[is_renewed])
        merged, firsts = np.unique(np.append(distinct[replaced], self.keys), return_index=True)
        table = np.vstack([table[replaced], self.table])[np.append(firsts, -1)]
        return TargetMeans(self.sources, merged, table), own

    def to_state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"sources": self.sources}, {"keys": self.keys, "table": self.table}

    @classmethod
    def from_state(cls, saved: Any, arrays: dict[str, Array], what: str) -> "TargetMeans":
        require({"keys", "table"} <= arrays.keys() and "sources" in saved, what)
        keys, table = arrays["keys"], arrays["table"]
        require(keys.ndim == 1 and len(keys) and keys.dtype == np.int64, what)
        require((keys[1:] > keys[:-1]).all() and table.dtype == np.float32 and table.size, what)
        require(table.ndim == 2 and len(table) == len(keys) + 1 and np.isfinite(table).all(), what)
        return cls(typed(tuple[str, ...], saved["sources"], what), keys, table)

    def export(self, graph: OnnxGraph, levels: Mapping[str, str], sizes: Mapping[str, int]) -> str:
        """The features as doubles, from each source's column of levels."""
        keys = levels[self.sources[0]]
        for name in self.sources[1:]:
            keys = graph.op("Add", graph.op("Mul", keys, sizes[name]), levels[name])
        rows = {key: row for row, key in enumerate(self.keys.tolist())}
        found = graph.op("Squeeze", graph.look_up_integers(keys, rows, len(rows)), [1])
        return graph.cast(graph.op("Gather", self.table, found), "double")
