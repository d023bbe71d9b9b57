"""The same training in NumPy: the readable reference, and the benchmark's opponent."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from mlcli.engine.bf16 import NOT_IN_NUMPY
from mlcli.engine.interface import Arrays, Counters, UpdatePlan
from mlcli.engine.numpy_augmentation import augment
from mlcli.engine.numpy_optimizer import NumpyOptimizer
from mlcli.errors import InputError
from mlcli.nn.activations import activate
from mlcli.nn.architecture import Architecture
from mlcli.nn.layers.base import Batch, LayerArrays
from mlcli.nn.streams import AUGMENT, DROPOUT, dropout_factors, random_at
from mlcli.rows import Array, Floats, Rows

PREDICTION_ROWS = 1024


class NumpyBackend:
    name = "numpy"

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.blas = ThreadpoolController().select(user_api="blas")
        kernels = [f"{b['internal_api']} {b.get('architecture') or ''}" for b in self.blas.info()]
        self.isa = kernels[0].strip() if kernels else "unknown BLAS"

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Divergence is reported by the loss, not by warnings."""
        with self.blas.limit(limits=self.threads), np.errstate(all="ignore"):
            yield

    def network(
        self, architecture: Architecture, seed: int = 0, precision: str = "float32"
    ) -> "NumpyNetwork":
        if precision != "float32":
            raise InputError(NOT_IN_NUMPY)
        return NumpyNetwork(self, architecture, seed)

    def multiply(self, a: Floats, b: Floats) -> Floats:
        with self.computing():
            return a @ b


class Buffers:
    """The arrays for batches of one size: first the inputs', then each layer's outputs'."""

    def __init__(self, network: "NumpyNetwork", rows: int) -> None:
        shape = network.architecture
        widths = shape.inputs, *(layer.outputs for layer in shape.layers)
        self.values, self.derivatives, self.deltas = (
            [np.empty((rows, width), np.float32) for width in widths] for _ in range(3)
        )
        deltas = [None, *self.deltas[1:]], self.deltas[1:]
        tensors = shape.by_layer(network.flat), shape.by_layer(network.flat_gradient)
        self.layers = list(map(LayerArrays, self.values, self.values[1:], *deltas, *tensors))


class NumpyNetwork:
    precision = "float32"

    def __init__(self, backend: NumpyBackend, architecture: Architecture, seed: int) -> None:
        self.backend = backend
        self.architecture = architecture
        self.seed = seed
        self.flat = np.zeros(architecture.size, np.float32)
        self.flat_gradient = np.zeros_like(self.flat)
        self.named_rows: Array | None = None  # of a table, in the last batch
        self._buffers: dict[int, Buffers] = {}

    def weights(self) -> Floats:
        return self.flat.copy()

    def set_weights(self, weights: Floats) -> None:
        self.flat[:] = weights

    def gather(self, rows: Rows, step: int = 0) -> Buffers:
        if step and rows.augmentation:
            key = random_at(self.seed, AUGMENT, step)
            moved = augment(rows.augmentation, rows.selected(rows.inputs), key)
            rows = replace(rows, inputs=moved, index=None)
        if len(rows) not in self._buffers:
            self._buffers[len(rows)] = Buffers(self, len(rows))
        buffers, stored = self._buffers[len(rows)], rows.stored_numbers()
        inputs = buffers.values[0]
        if rows.byte_scale is None or rows.byte_offset is None:
            rows.inputs.take(stored, axis=0, out=inputs, mode="clip")  # "raise" would buffer
        else:
            inputs[:] = rows.inputs.take(stored, axis=0)
            inputs *= rows.byte_scale
            if rows.byte_offset.any():
                inputs += rows.byte_offset
        return buffers

    def forward(self, buffers: Buffers, batch: Batch) -> Floats:
        for i, layer in enumerate(self.architecture.layers):
            layer.forward(buffers.layers[i], batch)
            values, derivatives = buffers.values[i + 1], buffers.derivatives[i + 1]
            if layer.activation != "identity" or layer.dropout:
                activate(layer.activation, values, derivatives)
            if layer.dropout and batch.step:
                factors = dropout_factors(
                    random_at(self.seed, DROPOUT, batch.step, i), values.size, layer.dropout
                ).reshape(values.shape)
                values *= factors
                derivatives *= factors
        return buffers.values[-1]

    def loss(self, buffers: Buffers, batch: Batch) -> float:
        """The sum over the batch. Leaves the mean's derivative in the last deltas."""
        rows = batch.rows
        targets = buffers.values[0] if rows.targets is None else rows.selected_targets()
        losses, derivatives = self.architecture.loss.evaluate(buffers.values[-1], targets)
        if batch.divergences is not None:
            losses += batch.divergences
        if rows.weights is not None:
            weights = rows.selected(rows.weights)
            losses *= weights
            derivatives *= weights[:, None]
        np.multiply(derivatives, 1 / len(rows), out=buffers.deltas[-1])
        return float(losses.sum(dtype=np.float64))

    def backward(self, buffers: Buffers, batch: Batch) -> Floats:
        for i, layer in reversed(list(enumerate(self.architecture.layers))):
            if layer.activation != "identity" or layer.dropout:
                buffers.deltas[i + 1] *= buffers.derivatives[i + 1]
            layer.backward(buffers.layers[i], batch)
        return self.flat_gradient

    def passes(self, rows: Rows, step: int = 0) -> float:
        """Fill `flat_gradient`, and return the sum of the rows' losses."""
        buffers, batch = self.gather(rows, step), Batch(rows, self.seed, step)
        self.forward(buffers, batch)
        loss = self.loss(buffers, batch)
        self.backward(buffers, batch)
        self.named_rows = batch.named_rows
        return loss

    def predict(self, rows: Rows) -> Floats:
        outputs = [np.empty((0, self.architecture.outputs), np.float32)]
        with self.backend.computing():
            for piece in rows.pieces(PREDICTION_ROWS):
                outputs.append(self.forward(self.gather(piece), Batch(piece, self.seed, 0)).copy())
        return np.concatenate(outputs)

    def mean_loss(self, rows: Rows) -> float:
        return self.gradient(rows)[0]

    def gradient(self, rows: Rows) -> tuple[float, Floats]:
        with self.backend.computing():
            return self.passes(rows) / len(rows), self.flat_gradient.copy()

    def trainer(self, plan: UpdatePlan) -> "NumpyBoundOptimizer":
        return NumpyBoundOptimizer(self, plan)


class NumpyBoundOptimizer:
    def __init__(self, network: NumpyNetwork, plan: UpdatePlan) -> None:
        self.network = network
        self.optimizer = NumpyOptimizer(
            plan, network.architecture.tensors, network.flat, network.flat_gradient
        )

    @property
    def steps(self) -> int:
        return self.optimizer.steps

    def train(
        self,
        rows: Rows,
        order: NDArray[np.uint32],
        rates: Sequence[float] | NDArray[Any],
        counters: Counters,
    ) -> None:
        size = self.optimizer.plan.batch_rows
        with self.network.backend.computing():
            for first, rate in zip(range(0, len(order), size), rates, strict=False):
                if not math.isfinite(counters.loss_sum):
                    return
                batch = replace(rows, index=order[first : first + size])
                counters.loss_sum += self.network.passes(batch, self.steps + 1)
                self.optimizer.step(float(rate), self.network.named_rows)
                counters.forward_passes += 1
                counters.backward_passes += 1

    def evaluated_weights(self) -> Floats | None:
        average = self.optimizer.arrays.get("average")
        if average is None or not self.steps:
            return None
        average = average.copy()
        for table in self.optimizer.lazy_tables:
            table.view(average)[:] = table.view(self.network.flat)
        return average

    def state(self) -> Arrays:
        arrays = {name: array.copy() for name, array in self.optimizer.arrays.items()}
        return {**arrays, "steps": np.array([self.steps])}

    def load_state(self, state: Arrays) -> None:
        self.optimizer.steps = int(state["steps"][0])
        for name, array in self.optimizer.arrays.items():
            array[:] = state[name]
