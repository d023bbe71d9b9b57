"""What to measure."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from mlcli.engine.names import MAX_THREADS, PRECISION_ALIASES, PRECISIONS
from mlcli.errors import InputError
from mlcli.nn import ACTIVATIONS
from mlcli.options import Options, choice, flag, integer, listed, option, switch
from mlcli.quick_dataclass import dataclass


@dataclass(frozen=True)
class Workload:
    """Cross-entropy and Adam on this network."""

    name: str
    widths: tuple[int, ...]
    batch_size: int
    rows: int
    images: str | None = None  # a data set's name; else the inputs are Gaussian
    activation: str = "relu"
    # A sparse first layer: the possible entries, and how many of them each row names.
    table_rows: int = 0
    entries_per_row: int = 0
    # With bins for each input, it is the default recipe's step, which recipe_sides.py describes.
    bins: int = 0
    members: int = 1
    dropout: float = 0.0
    precision: str = "float32"

    @property
    def flops_per_row(self) -> int:
        """Three products for each layer, but two for the first, whose inputs need no gradient."""
        products = [inputs * outputs for inputs, outputs in pairwise(self.widths)]
        entries = 2 * self.widths[0] if self.bins else self.entries_per_row
        sparse = 2 * entries * self.widths[1]
        return 2 * self.members * (3 * sum(products) - products[0] + sparse)


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("table", (32, 64, 64, 2), 32, 16384),
        # A table of 30,000 rows, less the test part and a member's validation fold.
        Workload("recipe", (24, 96, 96, 2), 256, 21600, bins=32, members=2, dropout=0.05),
        Workload("softmax", (784, 10), 128, 60000, "fashion-mnist"),
        Workload("fashion", (784, 256, 128, 10), 128, 60000, "fashion-mnist"),
        Workload("mnist", (784, 256, 128, 10), 128, 60000, "mnist"),
        Workload("wide", (3072, 1024, 1024, 10), 512, 8192),
        Workload("sparse", (1, 64, 2), 256, 32768, table_rows=1_000_000, entries_per_row=40),
    )
}
# Their only large layers are narrow or sparse, and those stay in float32.
FLOAT32_ONLY = "softmax", "sparse"


def _shape(value: Any) -> tuple[int, ...]:
    widths = listed(integer(1))(value.replace("-", ",") if isinstance(value, str) else value)
    if len(widths) < 2 or widths[-1] < 2:
        raise ValueError("the inputs, any hidden widths and 2 or more classes, such as 100,64,10")
    return widths


@dataclass(frozen=True, kw_only=True)
class BenchSettings(Options):
    only: str | None = option(
        choice("part", ("kernels", "epochs")), "Time only one part.", metavar="kernels|epochs"
    )
    workload: tuple[str, ...] | None = option(
        listed(choice("workload", tuple(WORKLOADS))), f"Of {', '.join(WORKLOADS)}.", metavar="NAMES"
    )
    peers: bool = option(
        switch, "Add whichever of PyTorch, JAX and scikit-learn are installed.", default=False
    )
    shape: tuple[int, ...] | None = option(
        _shape, "A network of your own, such as 100,64,10.", metavar="WIDTHS"
    )
    batch_size: int | None = option(integer(1), "With --shape. Default: 128.", metavar="N")
    rows: int | None = option(integer(1), "With --shape. Default: 8192.", metavar="N")
    activation: str | None = option(
        choice("activation", ACTIVATIONS), "With --shape. Default: relu.", metavar="NAME"
    )
    precision: str = option(
        choice("precision", PRECISIONS, PRECISION_ALIASES),
        "bf16 times epochs beside our own float32. Default: float32.",
        default="float32",
        metavar="float32|bf16",
    )
    repeats: int = option(integer(1, 1000), "Timed rounds. Default: 5.", default=5, metavar="N")
    threads: int | None = option(
        integer(1, MAX_THREADS), "For every side. Default: the cores that are allowed.", metavar="N"
    )

    def workloads(self) -> list[Workload]:
        unused = () if self.shape else ("batch_size", "rows", "activation")
        for name in self.given():
            if name in unused:
                raise InputError(f"{flag(name)} goes with --shape.")
            if name in ("peers", "rows") and self.only == "kernels":
                raise InputError(f"{flag(name)} has no effect with --only kernels.")
        chosen = [WORKLOADS[name] for name in self.workload or (() if self.shape else WORKLOADS)]
        if self.shape:
            name, rows = "-".join(map(str, self.shape)), self.rows or 8192
            batch_size, activation = min(self.batch_size or 128, rows), self.activation or "relu"
            chosen.append(Workload(name, self.shape, batch_size, rows, None, activation))
        return chosen if self.precision == "float32" else self._in_bf16(chosen)

    def _in_bf16(self, chosen: list[Workload]) -> list[Workload]:
        if self.only == "kernels":
            raise InputError("--precision bf16 has no effect with --only kernels.")
        for name in self.workload or ():
            if name in FLOAT32_ONLY:
                raise InputError(
                    f"--precision bf16 has no effect on {name}, since narrow and sparse layers "
                    "stay in float32. Choose another --workload, such as wide."
                )
        return [replace(w, precision=self.precision) for w in chosen if w.name not in FLOAT32_ONLY]
