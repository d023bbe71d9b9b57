"""What every side of a benchmark starts from."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcli.bench.settings import Workload
from mlcli.nn.architecture import Architecture
from mlcli.rows import Floats, Rows

RATE, BETAS, EPS = 1e-3, (0.9, 0.999), 1e-8

# Takes the order of the rows, and returns the epoch's mean loss.
Epoch = Callable[[NDArray[np.uint32]], float]


@dataclass(frozen=True)
class BenchCase:
    workload: Workload
    architecture: Architecture
    weights: Floats
    rows: Rows
    threads: int

    def tensors(self) -> list[Floats]:
        return [tensor.view(self.weights) for tensor in self.architecture.tensors]

    def autocast(self) -> Any:
        """The context of PyTorch's forward pass."""
        import torch

        is_bf16 = self.workload.precision == "bf16"
        return torch.autocast("cpu", torch.bfloat16) if is_bf16 else nullcontext()

    def narrowed(self, array: Any) -> Any:
        """A JAX array in the precision of the products."""
        return array.astype("bfloat16") if self.workload.precision == "bf16" else array

    def as_floats(self) -> Rows:
        """The others get their bytes converted once, outside the timing."""
        return Rows(self.rows.float_inputs(), self.rows.selected_targets())
