"""Means over more rows than should be held at once."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from mlcli.rows import Array

BLOCK_OUTPUTS = 2**18


def even_blocks(batches: Iterable[tuple[Array, Array]]) -> Iterator[tuple[Array, Array]]:
    """Outputs and targets in blocks of one size, so that sums round alike however they came."""
    held: list[tuple[Array, Array]] = []
    count = 0

    def joined() -> tuple[Array, Array]:
        outputs, targets = map(np.concatenate, zip(*held, strict=True))
        held.clear()
        return outputs, targets

    for outputs, targets in batches:
        size, first = max(1, BLOCK_OUTPUTS // outputs.shape[1]), 0
        while first < len(outputs):
            stop = min(first + size - count, len(outputs))
            held.append((outputs[first:stop], targets[first:stop]))
            count, first = (count + stop - first) % size, stop
            if not count:
                yield joined()
    if held:
        yield joined()


class RunningMeans(dict[str, Any]):
    """The means of all rows, from those of each block. One that any block lacks is None."""

    rows = 0

    def add(self, means: Mapping[str, Any], rows: int) -> None:
        self.rows += rows
        for name, mean in means.items():
            if name not in self or mean is None:
                self[name] = mean
            elif self[name] is not None:
                self[name] = self[name] + (mean - self[name]) * (rows / self.rows)
