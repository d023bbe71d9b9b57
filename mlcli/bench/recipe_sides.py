"""The default recipe's step: an ensemble with bins, dropout, L1, decay and averaged weights.

The peers get the bins as a dense matrix, made outside the timing. For them that is faster than to
read two knots a number, as the engine does. Their dropout masks differ from ours.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcli.bench.case import EPS, BenchCase
from mlcli.engine import open_backend
from mlcli.engine.interface import Counters, UpdatePlan
from mlcli.optim import catalogue
from mlcli.optim.plan import plan_for
from mlcli.rows import Floats
from mlcli.training.supervised.members import fan_in_rates

# What `mlcli train` chooses for the workload's table. tests/bench compares them with a real run's.
RATE, BETAS, L1, DECAY, AVERAGE_DECAY = 0.01, (0.9, 0.95), 8.3e-6, 0.1, 1 - 1 / 85


@dataclass(frozen=True)
class Ensemble:
    """An `Epoch`."""

    # From each member's order of the rows to the sum of their mean losses.
    train: Callable[[list[NDArray[np.uint32]]], float]
    first_average: Callable[[], Any]  # of the first member's last bias, to check the averaging
    members: int

    def __call__(self, order: NDArray[np.uint32]) -> float:
        shifts = (member * len(order) // self.members for member in range(self.members))
        return self.train([np.roll(order, shift) for shift in shifts]) / self.members


def plan_of(case: BenchCase) -> UpdatePlan:
    return plan_for(
        catalogue.find("adam"),
        {"beta2": BETAS[1]},
        batch_rows=case.workload.batch_size,
        l1=L1,
        decay=DECAY,
        average_decay=AVERAGE_DECAY,
        rate_scales=fan_in_rates(case.architecture, has_text=False),
    )


def _first_weights(case: BenchCase) -> list[Floats]:
    return [case.architecture.initial_weights(seed) for seed in range(case.workload.members)]


def _rates_and_penalties(case: BenchCase) -> list[tuple[float, float, float]]:
    """Each tensor's rate, L1 and decay."""
    plan = plan_of(case)
    return [
        (RATE * plan.rate_scales.get(tensor.name, 1.0), *plan.penalties(tensor)[::2])
        for tensor in case.architecture.tensors
    ]


def _fillings(case: BenchCase) -> Floats:
    """(rows, all bins): what multiplies the bins' weights."""
    assert case.rows.positions is not None
    lower_knots = np.arange(case.workload.bins, dtype=np.float32)
    filled = (case.rows.positions[..., None] - lower_knots).clip(0, 1)
    filled -= lower_knots < case.workload.bins // 2
    return filled.reshape(len(filled), -1)


def _side_by_side(at_once: int) -> Callable[..., Any]:
    return map if at_once == 1 else ThreadPoolExecutor(at_once).map


def engine_recipe(backend: str, case: BenchCase) -> Ensemble:
    """As in training, members run side by side in C, and take turns in NumPy."""
    members, rows = case.workload.members, case.rows
    at_once = min(members, case.threads) if backend == "c" else 1
    shared, trainers = open_backend(backend, case.threads // at_once), []
    for seed, weights in enumerate(_first_weights(case)):
        own = shared if at_once == 1 else open_backend(backend, shared.threads)
        network = own.network(case.architecture, seed, case.workload.precision)
        network.set_weights(weights)
        trainers.append(network.trainer(plan_of(case)))
    rates, each = np.full(-(-len(rows) // case.workload.batch_size), RATE), _side_by_side(at_once)

    def epoch(trainer: Any, order: NDArray[np.uint32]) -> float:
        counters = Counters()
        trainer.train(rows, order, rates, counters)
        return counters.loss_sum / len(order)

    def average() -> Any:
        weights = trainers[0].evaluated_weights()
        assert weights is not None
        return case.architecture.last_bias.view(weights)

    return Ensemble(lambda orders: sum(each(epoch, trainers, orders)), average, members)


def pytorch_recipe(case: BenchCase) -> Ensemble:
    """The members are stacked, so that each operation serves all of them. AdamW is fused."""
    import torch
    from torch.nn import functional

    torch.set_flush_denormal(True)
    torch.set_num_threads(case.threads)
    workload, members = case.workload, case.workload.members
    inputs, classes = torch.from_numpy(case.rows.inputs), torch.tensor(case.rows.targets).long()
    fillings = torch.from_numpy(_fillings(case))
    starts, tensors = _first_weights(case), []
    for tensor in case.architecture.tensors:
        stacked = torch.tensor(np.stack([np.atleast_2d(tensor.view(start)) for start in starts]))
        is_weight = tensor.name.endswith(".weight")
        tensors.append((stacked.mT.contiguous() if is_weight else stacked).requires_grad_())
    own = list(zip(tensors, _rates_and_penalties(case), strict=True))
    groups = [
        {"params": [w for w, its in own if its == kind], "lr": kind[0], "weight_decay": kind[2]}
        for kind in dict.fromkeys(its for _, its in own)
    ]
    optimizer = torch.optim.AdamW(groups, RATE, BETAS, EPS, fused=True)
    averages, step = [w.detach().clone() for w in tensors], 0

    def loss_of(batch: Any) -> Any:
        weight, bias, rises, *later = tensors
        x, filled = (functional.embedding(batch, array) for array in (inputs, fillings))
        x = torch.baddbmm(torch.baddbmm(bias, x, weight), filled, rises)
        for weight, bias in zip(later[::2], later[1::2], strict=True):
            x = torch.baddbmm(bias, functional.dropout(x.relu(), workload.dropout), weight)
        return members * functional.cross_entropy(x.mT, classes[batch])

    def train(orders: list[NDArray[np.uint32]]) -> float:
        nonlocal step
        total, stacked = 0.0, torch.from_numpy(np.array(orders, np.int64))
        for batch in stacked.split(workload.batch_size, dim=1):
            with case.autocast():
                loss, step = loss_of(batch), step + 1
            optimizer.zero_grad()
            loss.backward()
            with torch.no_grad():
                for w, (_, l1, _) in own:
                    if l1 and w.grad is not None:
                        w.grad.add_(w.sign(), alpha=l1)
                optimizer.step()
                torch._foreach_lerp_(averages, tensors, max(1 / step, 1 - AVERAGE_DECAY))
            total += loss.item() * batch.shape[1]
        return total / len(orders[0])

    return Ensemble(train, lambda: averages[-1][0, 0].numpy(), members)


def jax_recipe(case: BenchCase) -> Ensemble:
    """Each member's epoch is one compiled scan, and the members run side by side."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_platforms", "cpu")
    workload, size = case.workload, case.workload.batch_size
    inputs = (case.narrowed(jnp.asarray(x)) for x in (case.rows.inputs, _fillings(case)))
    stored = *inputs, jnp.asarray(case.rows.targets)
    own = _rates_and_penalties(case)

    def dropped(x: Any, key: Any) -> Any:
        """With a hash like the engine's, which is much cheaper than `jax.random`."""
        bits = jnp.arange(x.size, dtype=jnp.uint32).reshape(x.shape) + key * np.uint32(0x9E3779B9)
        bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
        bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
        kept = bits >= np.uint32(workload.dropout * 2**32)
        return jnp.where(kept, x * (1 / (1 - workload.dropout)), 0)

    def loss_of(tensors: Any, key: Any, x: Any, filled: Any, classes: Any) -> Any:
        weight, bias, rises, *later = map(case.narrowed, tensors)
        x = x @ weight + bias + filled @ rises
        for i in range(0, len(later), 2):
            x = dropped(jax.nn.relu(x), key * len(later) + i) @ later[i] + later[i + 1]
        x = x.astype(jnp.float32)
        return -(jax.nn.log_softmax(x) * jax.nn.one_hot(classes, x.shape[1])).sum(axis=1).mean()

    def step(arrays: Any, state: Any, batch: Any) -> Any:
        tensors, t, key = state
        weights = [w for w, *_ in tensors]
        loss, gradients = jax.value_and_grad(loss_of)(weights, key, *(a[batch] for a in arrays))
        root, updated = jnp.sqrt(1 - BETAS[1] ** t), []
        for (w, m, v, average), g, (rate, l1, decay) in zip(tensors, gradients, own, strict=True):
            g = g + l1 * jnp.sign(w)
            m, v = BETAS[0] * m + (1 - BETAS[0]) * g, BETAS[1] * v + (1 - BETAS[1]) * g * g
            change = rate * root / (1 - BETAS[0] ** t) * m / (jnp.sqrt(v) + EPS * root)
            w = w * (1 - rate * decay) - change
            updated.append(
                (w, m, v, average + jnp.maximum(1 / t, 1 - AVERAGE_DECAY) * (w - average))
            )
        return (updated, t + 1, key + workload.members), loss * len(batch)

    @partial(jax.jit, donate_argnums=0)
    def whole_epoch(state: Any, arrays: Any, order: Any) -> Any:
        whole = len(order) // size * size
        state, losses = jax.lax.scan(partial(step, arrays), state, order[:whole].reshape(-1, size))
        state, rest = step(arrays, state, order[whole:]) if whole < len(order) else (state, 0)
        return state, (losses.sum() + rest) / len(order)

    def first_state(seed: int, start: Floats) -> Any:
        tensors = case.architecture.tensors
        weights = [
            t.view(start).T if t.name.endswith(".weight") else t.view(start) for t in tensors
        ]
        arrays = [tuple(jnp.array(x) for x in (w, 0 * w, 0 * w, w)) for w in weights]
        return arrays, jnp.float32(1), jnp.uint32(seed)

    states = [first_state(*each) for each in enumerate(_first_weights(case))]
    each = _side_by_side(min(workload.members, case.threads))

    def epoch(member: int, order: NDArray[np.uint32]) -> float:
        states[member], loss = whole_epoch(states[member], stored, order.astype(np.int32))
        return float(loss)

    return Ensemble(
        lambda orders: sum(each(epoch, range(workload.members), orders)),
        lambda: np.asarray(states[0][0][-1][-1]),
        workload.members,
    )
