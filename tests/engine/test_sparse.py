"""The embedding and bins layers: their gradients, lazy updates, and threads."""

from dataclasses import replace

import autograd.numpy as anp
import numpy as np
import pytest
from autograd import value_and_grad
from hypothesis import given, settings
from hypothesis import strategies as st

from mlcli.engine.c_backend import CBackend
from mlcli.engine.interface import Counters
from mlcli.engine.native import supported_isas
from mlcli.engine.numpy_backend import NumpyBackend
from mlcli.entries import Entries, side_by_side, stacked
from mlcli.errors import InputError
from mlcli.nn.architecture import mlp, with_addends
from mlcli.nn.layers.bins import Bins
from mlcli.nn.layers.embedding import Embedding
from mlcli.optim import catalogue
from mlcli.optim.plan import plan_for
from tests.engine import autograd_twin as twin
from tests.engine.samples import random_rows, random_weights
from tests.optim.harness import oracle_module

pytestmark = pytest.mark.sanitized
BINS, ORIGINS = (3, 1, 9, 4), (0, 1, 4, 4)
# Below, at and above a vector, a strip, and the width from which rows are updated in place.
WIDTHS = st.sampled_from([1, 3, 8, 17, 63, 64, 65, 130])


def example(width=20, size=50, count=40, longest=6, dropout=0.0):
    table = Embedding(0, size=size, entry_dropout=dropout)
    dense = with_addends(mlp((5, width, 3), ("tanh",), "cross-entropy", dropout), 1, [table])
    architecture = with_addends(dense, 0, [Bins(0, bins=BINS, origins=ORIGINS), table])
    random = np.random.default_rng(0)
    counts = random.integers(longest + 1, size=count)
    values = random.normal(size=counts.sum()) / longest**0.5
    entries = Entries.of(counts, random.integers(size, size=counts.sum()), values, size)
    positions = (random.uniform(-0.2, 1.2, (count, 4)).clip(0, 1) * BINS).astype(np.float32)
    rows = random_rows(architecture, count, weighted=True)
    return architecture, replace(rows, entries=entries, positions=positions)


def loaded(backend, architecture):
    network = backend.network(architecture, seed=5)
    network.set_weights(random_weights(architecture) / 4)
    return network


def trained(backend, architecture, rows, name="adam", batch_rows=16, **additions):
    network = loaded(backend, architecture)
    trainer = network.trainer(
        plan_for(catalogue.find(name), {}, batch_rows=batch_rows, **additions)
    )
    for _ in range(3):
        trainer.train(rows, rows.stored_numbers(), [0.01] * len(rows), Counters())
    evaluated = trainer.evaluated_weights()
    return network.weights() if evaluated is None else evaluated


@pytest.mark.parametrize("isa", [*supported_isas(), "numpy"])
@settings(max_examples=15)
@given(width=WIDTHS, count=st.sampled_from([1, 9, 530]), longest=st.sampled_from([1, 6, 300]))
def test_gradients_match_autograd(isa, width, count, longest):
    architecture, rows = example(width, count=count, longest=longest if count < 99 else 6)
    network = loaded(NumpyBackend(1) if isa == "numpy" else CBackend(2, isa), architecture)
    ramps = [
        (rows.positions[:, [j]] - np.arange(n)).clip(0, 1) - (np.arange(n) < origin)
        for j, (n, origin) in enumerate(zip(BINS, ORIGINS, strict=True))
    ]

    def loss(flat):
        w0, b0, rises, table, w1, b1, path = (t.view(flat) for t in architecture.tensors)
        sparse = rows.entries.dense()
        first = anp.dot(rows.inputs, w0.T) + b0 + anp.dot(np.hstack(ramps), rises)
        hidden = anp.tanh(first + anp.dot(sparse, table))
        return twin.loss_of(architecture, anp.dot(hidden, w1.T) + b1 + anp.dot(sparse, path), rows)

    expected, gradient = value_and_grad(loss)(network.weights().astype(float))
    found, ours = network.gradient(rows)
    assert found == pytest.approx(expected, rel=2e-5)
    np.testing.assert_allclose(ours, gradient, atol=2e-5 * np.abs(gradient).max())


@pytest.mark.parametrize("width", [3, 64])
def test_lazy_adam_matches_pytorch_s_sparse_adam(width):
    torch = oracle_module("torch")
    architecture = with_addends(mlp((5, width), (), "cross-entropy"), 0, [Embedding(0, size=50)])
    rows = replace(random_rows(architecture, 40), entries=example()[1].entries)
    start = loaded(CBackend(1), architecture).weights()
    weight, bias, table = (
        torch.tensor(t.view(start), dtype=torch.float64, requires_grad=True)
        for t in architecture.tensors
    )
    optimizers = (
        torch.optim.Adam([weight, bias], 0.01),
        torch.optim.SparseAdam([table], 0.01, eps=1e-12),
    )
    for batch in [*rows.pieces(8)] * 3:
        own = batch.selected_entries()
        sums = torch.nn.functional.embedding_bag(
            *(torch.tensor(own.indices.astype(int)), table, torch.tensor(own.starts[:-1])),
            mode="sum",
            sparse=True,
            per_sample_weights=torch.tensor(own.values).double(),
        )
        outputs = torch.tensor(batch.float_inputs()).double() @ weight.T + bias + sums
        torch.nn.functional.cross_entropy(
            outputs, torch.tensor(batch.selected_targets()).long()
        ).backward()
        for optimizer in optimizers:
            optimizer.step(), optimizer.zero_grad()
    ours = architecture.tensors[2].view(trained(CBackend(1), architecture, rows, batch_rows=8))
    # SparseAdam adds its eps before the bias correction, which shows where a gradient is tiny.
    assert np.quantile(np.abs(ours - table.detach().numpy()), 0.99) < 2e-4


@pytest.mark.parametrize("name", ["sgd", "adam", "adagrad", "madgrad", "schedule-free-adamw"])
@pytest.mark.parametrize("width", [20, 70])
def test_lazy_and_dense_agree_when_every_row_is_named(name, width):
    architecture, rows = example(width, size=7, count=600, longest=9)
    options = {"batch_rows": 600, "decay": 0.1, "l2": 0.01}
    lazy = trained(CBackend(1), architecture, rows, name, **options)
    dense = trained(CBackend(1), architecture, rows, name, clip_norm=1e9, **options)
    np.testing.assert_allclose(lazy, dense, atol=1e-6)


@pytest.mark.parametrize(
    "additions", [{}, {"average_decay": 0.5, "decay": 0.5}, {"lookahead_steps": 2}]
)
def test_the_back_ends_take_the_same_steps(additions):
    architecture, rows = example(size=300, dropout=0.2)
    ours, theirs = (
        trained(backend, architecture, rows, "polyak", **additions)
        for backend in (CBackend(1), NumpyBackend(1))
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@settings(max_examples=15)
@given(
    width=WIDTHS,
    size=st.sampled_from([1, 17, 5000]),
    batch_rows=st.sampled_from([7, 300, 700]),
    name=st.sampled_from(["adam", "lamb", "sam", "adahessian"]),
)
def test_threads_change_no_bit(width, size, batch_rows, name):
    architecture, rows = example(width, size, count=batch_rows + 50, longest=20, dropout=0.1)
    results = [trained(CBackend(n), architecture, rows, name, batch_rows) for n in (1, 2, 5)]
    assert len({weights.tobytes() for weights in results}) == 1


@pytest.mark.parametrize("isa", supported_isas())
@pytest.mark.parametrize("width", [1, 70])
def test_more_knots_than_a_cache_holds(isa, width):
    counts = (40, 2, 1000, 33, 33, 33, 33)
    layer = Bins(0, bins=counts, origins=tuple(count // 3 for count in counts))
    architecture = with_addends(mlp((5, width, 3), ("tanh",), "cross-entropy"), 0, [layer])
    positions = np.random.default_rng(0).random((50, len(counts))) * counts
    rows = replace(random_rows(architecture, 50), positions=positions.astype(np.float32))
    ours, expected = (
        trained(backend, architecture, rows, "sgd")
        for backend in (CBackend(2, isa), NumpyBackend(1))
    )
    np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_a_rule_that_looks_inside_layers_is_refused():
    with pytest.raises(InputError, match="--no-sparse"):
        trained(CBackend(1), *example(), "kfac")


def test_rows_that_do_not_fit_never_reach_c():
    architecture, rows = example()
    for wrong in ({"entries": example(size=51)[1].entries}, {"entries": None}, {"positions": None}):
        with pytest.raises(ValueError, match="shape"):
            loaded(CBackend(1), architecture).predict(replace(rows, **wrong))
    with pytest.raises(ValueError, match="range"):
        Entries.of(np.array([1]), [3], [1.0], 3)


@given(sizes=st.lists(st.integers(1, 9), min_size=1, max_size=3), count=st.integers(1, 20))
def test_entries_join_and_select_as_their_matrices_do(sizes, count):
    parts = [example(size=size, count=count)[1].entries for size in sizes]
    joined, matrix = side_by_side(parts), np.hstack([part.dense() for part in parts])
    order = np.random.default_rng(0).integers(count, size=7)
    np.testing.assert_array_equal(joined.dense(), matrix)
    np.testing.assert_array_equal(
        stacked([joined.take(order), joined]).dense(), matrix[[*order, *range(count)]]
    )
    np.testing.assert_array_equal(joined.columns(0, sizes[0]).dense(), parts[0].dense())
