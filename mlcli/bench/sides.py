"""The same training in each library (a side), written to be as fast as that library allows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcli.bench.case import BETAS, EPS, RATE, BenchCase, Epoch
from mlcli.bench.recipe_sides import engine_recipe, jax_recipe, pytorch_recipe
from mlcli.bench.settings import Workload
from mlcli.bench.sparse_sides import pytorch_sparse, scipy_sparse
from mlcli.engine import open_backend
from mlcli.engine.interface import Counters
from mlcli.engine.names import PRECISIONS
from mlcli.nn import ACTIVATIONS
from mlcli.optim import catalogue
from mlcli.optim.plan import plan_for


def _engine(backend: str, case: BenchCase) -> Epoch:
    rows = case.rows if backend == "c" else case.as_floats()
    network = open_backend(backend, case.threads).network(
        case.architecture, 0, case.workload.precision
    )
    network.set_weights(case.weights)
    size = case.workload.batch_size
    trainer = network.trainer(plan_for(catalogue.find("adam"), {}, batch_rows=size))
    rates = np.full(-(-len(rows) // size), RATE)

    def epoch(order: NDArray[np.uint32]) -> float:
        counters = Counters()
        trainer.train(rows, order, rates, counters)
        return counters.loss_sum / len(order)

    return epoch


def _own_float32(case: BenchCase) -> Epoch:
    start = engine_recipe if case.workload.bins else _engine
    return start("c", replace(case, workload=replace(case.workload, precision="float32")))


def _pytorch(case: BenchCase) -> Epoch:
    """Fused Adam, with denormals flushed and no module or loader in the way."""
    import torch
    from torch.nn import functional

    torch.set_flush_denormal(True)
    torch.set_num_threads(case.threads)
    rows = case.as_floats()
    inputs = torch.from_numpy(rows.inputs)
    classes = torch.from_numpy(rows.selected_targets()).long()
    tensors = [torch.tensor(tensor, requires_grad=True) for tensor in case.tensors()]
    optimizer = torch.optim.Adam(tensors, RATE, BETAS, EPS, fused=True)
    name = case.workload.activation.replace("-", "_").replace("logistic", "sigmoid")
    activation = (lambda x: x) if name == "identity" else getattr(functional, name)

    def epoch(order: NDArray[np.uint32]) -> float:
        total = 0.0
        for batch in torch.from_numpy(order.astype(np.int64)).split(case.workload.batch_size):
            x = inputs.index_select(0, batch)
            with case.autocast():
                for i in range(0, len(tensors), 2):
                    x = functional.linear(activation(x) if i else x, tensors[i], tensors[i + 1])
                loss = functional.cross_entropy(x, classes.index_select(0, batch))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item() * len(batch)
        return total / len(order)

    return epoch


def _jax(case: BenchCase) -> Epoch:
    """The whole epoch is one compiled scan, with its buffers donated."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_platforms", "cpu")
    name = case.workload.activation.replace("-", "_").replace("logistic", "sigmoid")
    exact_gelu = partial(jax.nn.gelu, approximate=False)
    activation = exact_gelu if name == "gelu" else getattr(jax.nn, name)
    rows, size = case.as_floats(), case.workload.batch_size
    stored = case.narrowed(jnp.asarray(rows.inputs)), jnp.asarray(rows.selected_targets())

    def loss_of(tensors: Any, x: Any, classes: Any) -> Any:
        tensors = jax.tree.map(case.narrowed, tensors)
        for i in range(0, len(tensors), 2):
            x = (activation(x) if i else x) @ tensors[i] + tensors[i + 1]
        x = x.astype(jnp.float32)
        return -(jax.nn.log_softmax(x) * jax.nn.one_hot(classes, x.shape[1])).sum(axis=1).mean()

    def step(arrays: Any, state: Any, batch: Any) -> Any:
        tensors, m, v, t = state
        loss, g = jax.value_and_grad(loss_of)(tensors, arrays[0][batch], arrays[1][batch])
        m = jax.tree.map(lambda m, g: BETAS[0] * m + (1 - BETAS[0]) * g, m, g)
        v = jax.tree.map(lambda v, g: BETAS[1] * v + (1 - BETAS[1]) * g * g, v, g)
        root = jnp.sqrt(1 - BETAS[1] ** t)
        rate = RATE * root / (1 - BETAS[0] ** t)
        tensors = jax.tree.map(
            lambda w, m, v: w - rate * m / (jnp.sqrt(v) + EPS * root), tensors, m, v
        )
        return (tensors, m, v, t + 1), loss * len(batch)

    def whole_epoch(state: Any, arrays: Any, order: Any) -> Any:
        whole = len(order) // size * size
        state, losses = jax.lax.scan(partial(step, arrays), state, order[:whole].reshape(-1, size))
        state, rest = step(arrays, state, order[whole:]) if whole < len(order) else (state, 0)
        return state, (losses.sum() + rest) / len(order)

    compiled = jax.jit(whole_epoch, donate_argnums=0)
    start = [jnp.array(tensor.T) for tensor in case.tensors()]
    state = start, *([jnp.zeros_like(w) for w in start] for _ in "mv"), jnp.float32(1)

    def epoch(order: NDArray[np.uint32]) -> float:
        nonlocal state
        state, loss = jax.block_until_ready(compiled(state, stored, order.astype(np.int32)))
        return float(loss)

    return epoch


def _scikit_learn(case: BenchCase) -> Epoch:
    """It draws its own weights and batches, so its loss is near ours but not equal."""
    import sklearn
    from sklearn.neural_network import MLPClassifier
    from threadpoolctl import threadpool_limits

    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    threadpool_limits(case.threads)
    warnings.simplefilter("ignore")
    rows, workload = case.as_floats(), case.workload
    classes = np.arange(workload.widths[-1])
    model = MLPClassifier(
        workload.widths[1:-1],
        workload.activation,
        alpha=0,
        batch_size=workload.batch_size,
        learning_rate_init=RATE,
        random_state=np.random.RandomState(0),
    )

    def epoch(_: NDArray[np.uint32]) -> float:
        return float(model.partial_fit(rows.inputs, rows.targets, classes=classes).loss_)

    return epoch


@dataclass(frozen=True)
class Side:
    package: str
    dense: Callable[[BenchCase], Epoch] | None
    sparse: Callable[[BenchCase], Epoch] | None = None
    recipe: Callable[[BenchCase], Epoch] | None = None
    # Whether it has our weights and batches, so that its loss must agree with ours.
    identical: bool = True
    activations: tuple[str, ...] = ACTIVATIONS
    precisions: tuple[str, ...] = ("float32",)

    def starter(self, workload: Workload) -> Callable[[BenchCase], Epoch] | None:
        """None where this side cannot run the workload."""
        if workload.activation not in self.activations or workload.precision not in self.precisions:
            return None
        if workload.bins:
            return self.recipe
        return self.sparse if workload.table_rows else self.dense


OWN_FLOAT32 = "mlcli-f32"
SIDES = {
    "mlcli": Side(
        "mlcli",
        partial(_engine, "c"),
        partial(_engine, "c"),
        partial(engine_recipe, "c"),
        precisions=PRECISIONS,
    ),
    OWN_FLOAT32: Side("mlcli", _own_float32, recipe=_own_float32, precisions=("bf16",)),
    "numpy": Side("numpy", partial(_engine, "numpy"), recipe=partial(engine_recipe, "numpy")),
    "scipy": Side("scipy", None, scipy_sparse),
    "pytorch": Side("torch", _pytorch, pytorch_sparse, pytorch_recipe, precisions=PRECISIONS),
    "jax": Side("jax", _jax, recipe=jax_recipe, precisions=PRECISIONS),
    "scikit-learn": Side(
        "sklearn",
        _scikit_learn,
        identical=False,
        activations=("identity", "logistic", "tanh", "relu"),
    ),
}
