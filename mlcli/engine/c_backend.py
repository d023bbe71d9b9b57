"""Networks on the C engine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcli.engine import bf16
from mlcli.engine.c_optimizer import COptimizer
from mlcli.engine.factorisations import raise_any_failure
from mlcli.engine.interface import Arrays, Counters, UpdatePlan
from mlcli.engine.names import DENSE_ONLY
from mlcli.engine.native import allocated, ffi, lib, new_engine, pointer
from mlcli.errors import InputError
from mlcli.nn import ACTIVATIONS
from mlcli.nn.architecture import Architecture
from mlcli.rows import Floats, Rows


def _c_string(text: str) -> Any:
    return ffi.new("char[]", text.encode())


class CBackend:
    name = "c"

    def __init__(self, threads: int, isa: str | None = None, *, dense_only: bool = False) -> None:
        self.engine, self.isa = new_engine(threads, isa)
        self.threads = threads
        self.dense_only = dense_only

    def network(
        self, architecture: Architecture, seed: int = 0, precision: str = "float32"
    ) -> "CNetwork":
        if precision == "float32":
            return CNetwork(self, architecture, seed, precision)
        bf16.require_instructions(self.engine, self.isa)
        network = CNetwork(self, architecture, seed, precision)
        if not lib.mlcli_uses_bf16(network.handle):
            raise InputError(bf16.ONLY_NARROW_LAYERS)
        return network

    def multiply(self, a: Floats, b: Floats) -> Floats:
        if a.dtype != np.float32 or b.dtype != np.float32 or a.shape[1] != b.shape[0]:
            raise ValueError(f"cannot multiply {a.dtype}{a.shape} by {b.dtype}{b.shape}")
        c = np.empty((a.shape[0], b.shape[1]), np.float32)
        operands = [
            (ffi.cast("float *", x.ctypes.data), x.strides[0] // 4, x.strides[1] // 4)
            for x in (a, b)
        ]
        lib.mlcli_multiply(self.engine, *c.shape, a.shape[1], *operands, pointer(c), c.shape[1])
        return c

    def multiply_add_burst(self, rounds: int) -> float:
        """Run nothing but multiply-adds on every thread; return the operations done."""
        return float(lib.mlcli_multiply_add_burst(self.engine, rounds))


class CNetwork:
    def __init__(
        self, backend: CBackend, architecture: Architecture, seed: int, precision: str
    ) -> None:
        self.backend, self.precision = backend, precision
        self.architecture = architecture
        loss, inputs, layers = architecture.loss, architecture.inputs, []
        for layer in architecture.layers:
            common = {"outputs": layer.outputs, "dropout": layer.dropout}
            common["activation"] = ACTIVATIONS.index(layer.activation)
            own = layer.spec(inputs).items()
            arrays = {key: ffi.new("int[]", v) if isinstance(v, tuple) else v for key, v in own}
            layers.append({"kind": _c_string(layer.kind), **common, **arrays})
            inputs = layer.outputs
        fields = {
            "inputs": architecture.inputs,
            "layer_count": len(layers),
            "layers": ffi.new("mlcli_layer_spec[]", layers),
            "loss": _c_string(loss.kind),
            "parameter_count": len(loss.parameters),
            "loss_parameters": ffi.new("float[]", loss.parameters),
            "seed": seed,
            "dense_only": backend.dense_only,
            "bf16": precision == "bf16",
        }
        spec = ffi.new("mlcli_network_spec *", fields)
        made = allocated(lib.mlcli_network_new(backend.engine, spec))
        self.handle = ffi.gc(made, lib.mlcli_network_free)

    def pack(self, plain: Floats, packed: Any) -> None:
        if plain.shape != (self.architecture.size,):
            raise ValueError(f"expected {self.architecture.size} weights, not {plain.shape}")
        lib.mlcli_pack(self.handle, pointer(plain), packed)

    def unpack(self, packed: Any) -> Floats:
        plain = np.empty(self.architecture.size, np.float32)
        lib.mlcli_unpack(self.handle, packed, pointer(plain))
        # Skipping a zero term can change the sign of a zero, and nothing else.
        plain += 0.0
        return plain

    def weights(self) -> Floats:
        return self.unpack(lib.mlcli_packed_weights(self.handle))

    def set_weights(self, weights: Floats) -> None:
        self.pack(weights, lib.mlcli_packed_weights(self.handle))

    def predict(self, rows: Rows) -> Floats:
        order = rows.stored_numbers()
        outputs = np.empty((len(order), self.architecture.outputs), np.float32)
        native = self.native_rows(rows, order, with_targets=False)
        lib.mlcli_predict(self.handle, native, pointer(order), len(order), pointer(outputs))
        return outputs

    def mean_loss(self, rows: Rows) -> float:
        order = rows.stored_numbers()
        native = self.native_rows(rows, order, with_targets=True)
        return float(lib.mlcli_gradient(self.handle, native, pointer(order), len(order), ffi.NULL))

    def gradient(self, rows: Rows) -> tuple[float, Floats]:
        order = rows.stored_numbers()
        gradient = np.empty(self.architecture.size, np.float32)
        native = self.native_rows(rows, order, with_targets=True)
        loss = lib.mlcli_gradient(
            self.handle, native, pointer(order), len(order), pointer(gradient)
        )
        return loss, gradient

    def trainer(self, plan: UpdatePlan) -> "CBoundOptimizer":
        return CBoundOptimizer(self, plan)

    def native_rows(self, rows: Rows, order: NDArray[np.uint32], *, with_targets: bool) -> Any:
        """C trusts every shape and index, so they are checked here."""
        stored, inputs, outputs = (
            len(rows.inputs),
            self.architecture.inputs,
            self.architecture.outputs,
        )
        given: dict[str, tuple[NDArray[Any] | None, tuple[int, ...]]] = {}
        if rows.inputs.dtype == np.uint8:
            given["bytes"] = rows.inputs, (stored, inputs)
            given["byte_scale"] = rows.byte_scale, (inputs,)
            given["byte_offset"] = rows.byte_offset, (inputs,)
        else:
            given["floats"] = rows.inputs, (stored, inputs)
        if len(order) and order.max() >= stored:
            raise ValueError("a row number is out of range")
        if with_targets and rows.weights is not None:
            given["weights"] = rows.weights, (stored,)
        if with_targets:
            targets = rows.inputs[:0] if rows.targets is None else rows.targets.take(order, axis=0)
            self.architecture.loss.check_targets(targets, outputs)
        if with_targets and rows.targets is not None:
            name = "classes" if rows.targets.ndim == 1 else "values"
            given[name] = rows.targets, (stored, *rows.targets.shape[1:])
        for name, (array, shape) in given.items():
            if array is None or array.shape != shape:
                raise ValueError(f"the rows' {name} must have the shape {shape}")
        for layer in self.architecture.layers:
            layer.check_rows(rows)
        arrays = {name: array for name, (array, _) in given.items()} | {"positions": rows.positions}
        for name in ("starts", "indices", "values") if rows.entries is not None else ():
            arrays[f"entry_{name}"] = getattr(rows.entries, name)
        return ffi.new("mlcli_rows *", {name: pointer(array) for name, array in arrays.items()})


class CBoundOptimizer:
    def __init__(self, network: CNetwork, plan: UpdatePlan) -> None:
        loss = network.architecture.loss
        if "curved_loss" in plan.needs and not loss.is_curved:
            raise InputError(
                f"This optimizer divides by the loss's curvature, and {loss.name} "
                "has none. Choose another --opt, or a --loss such as huber or squared-hinge."
            )
        if not network.architecture.is_dense and DENSE_ONLY & set(plan.needs):
            raise InputError(
                "This optimizer looks inside dense layers, and the sparse first layer is not one. "
                "Choose another --opt, or add --no-sparse."
            )
        self.network = network
        tensors = network.architecture.tensors
        bounds = [lib.mlcli_packed_offset(network.handle, i) for i in range(len(tensors) + 1)]
        self.optimizer = COptimizer(plan, tensors, bounds)

    @property
    def steps(self) -> int:
        return int(self.optimizer.native.steps)

    def train(
        self,
        rows: Rows,
        order: NDArray[np.uint32],
        rates: Sequence[float] | NDArray[Any],
        counters: Counters,
    ) -> None:
        step_rates = np.ascontiguousarray(rates, np.float64)
        if len(step_rates) * self.optimizer.native.batch_rows < len(order):
            raise ValueError("every batch needs a rate")
        native = self.network.native_rows(rows, order, with_targets=True)
        if rows.augmentation:
            rows.augmentation.check(rows.inputs)
            for name, _ in ffi.typeof("mlcli_augmentation").fields:
                value = getattr(rows.augmentation, name)
                is_scalar = isinstance(value, int | float)
                setattr(native.augmentation, name, value if is_scalar else pointer(value))
        if "all_rows" in self.optimizer.plan.needs:
            training = rows.stored_numbers()
            if self.optimizer.plan.row_floats and len(training) != self.optimizer.plan.epoch_rows:
                raise ValueError("the optimizer keeps state for another number of rows")
            self.network.native_rows(rows, training, with_targets=True)  # checks them too
            native.training, native.training_count = pointer(training), len(training)
        sums = ffi.new("mlcli_counters *", vars(counters))
        lib.mlcli_train(
            self.network.handle,
            self.optimizer.native,
            native,
            pointer(order),
            len(order),
            pointer(step_rates),
            sums,
        )
        raise_any_failure()
        for name in vars(counters):
            setattr(counters, name, getattr(sums, name))

    def _plain(self, array: Floats) -> Floats:
        return self.network.unpack(pointer(array)) if self.optimizer.packed else array.copy()

    def evaluated_weights(self) -> Floats | None:
        evaluated = self.optimizer.evaluated()
        if evaluated is None:
            return None
        weights, tables = self._plain(evaluated), self.network.architecture.tables
        if tables and self.optimizer.fused and "average" in self.optimizer.arrays:
            # The fused update leaves tables out of the average.
            own = self.optimizer.evaluated(averaged=False)
            latest = self.network.weights() if own is None else self._plain(own)
            for table in tables:
                table.view(weights)[:] = table.view(latest)
        return weights

    def state(self) -> Arrays:
        shaped = {name: self._plain(array) for name, array in self.optimizer.arrays.items()}
        return {**shaped, **self.optimizer.other_state()}

    def load_state(self, state: Arrays) -> None:
        for name, array in self.optimizer.arrays.items():
            if self.optimizer.packed:
                self.network.pack(state[name], pointer(array))
            else:
                array[:] = state[name]
        self.optimizer.load_other_state(state)
