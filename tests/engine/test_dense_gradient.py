"""The ways in which a dense layer makes its gradient agree with autograd, and with each other."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mlcli.engine.c_backend import CBackend
from mlcli.engine.native import supported_isas
from mlcli.nn.architecture import mlp
from tests.engine import autograd_twin
from tests.engine.samples import random_rows, random_weights
from tests.engine.test_training import trained


@pytest.mark.parametrize("isa", supported_isas())
@settings(max_examples=10)
@given(
    inputs=st.sampled_from([17, 64, 129, 300]),
    hidden=st.sampled_from([16, 70, 128, 321]),
    count=st.sampled_from([9, 64, 130, 700]),
)
@example(inputs=2100, hidden=70, count=130)  # so large that it is prefetched
def test_with_few_active_units(isa, inputs, hidden, count):
    architecture = mlp((inputs, hidden, 3), ("relu",), "cross-entropy")
    rows, weights = random_rows(architecture, count), random_weights(architecture)
    architecture.tensors[1].view(weights)[:] -= 2
    found = []
    for backend in (CBackend(1, isa, dense_only=True), CBackend(1, isa), CBackend(3, isa)):
        network = backend.network(architecture)
        network.set_weights(weights)
        found.append(network.gradient(rows)[1])
    expected = autograd_twin.evaluate(architecture, weights.astype(float), rows)[2]
    np.testing.assert_allclose(found[0], expected, atol=1e-5)
    assert np.array_equal(found[0], found[1])
    assert np.array_equal(found[0], found[2])


def byte_rows(architecture, count, scaling):
    rng, inputs = np.random.default_rng(count), architecture.inputs
    scale, offset = np.full(inputs, 1 / 255, np.float32), np.zeros(inputs, np.float32)
    scale[-1] *= 2 if scaling == "uneven" else 1
    offset[-1] = -1 if scaling == "centred" else 0
    stored = rng.integers(256, size=(count, inputs), dtype=np.uint8)
    rows = random_rows(architecture, count)
    return replace(rows, inputs=stored, byte_scale=scale, byte_offset=offset)


@pytest.mark.sanitized
@pytest.mark.parametrize("isa", supported_isas())
@settings(max_examples=25)
@given(
    inputs=st.sampled_from([16, 19, 63, 64, 65, 128, 137, 784]),
    narrow=st.integers(2, 15),
    later=st.sampled_from([(), (20, 3)]),
    count=st.sampled_from([1, 2, 7, 128, 515]),
    scaling=st.sampled_from(["even", "even", "uneven", "centred"]),
)
@example(inputs=784, narrow=10, later=(), count=515, scaling="even")
def test_a_narrow_first_layer_on_bytes(isa, inputs, narrow, later, count, scaling):
    architecture = mlp((inputs, narrow, *later), ("tanh",) * len(later), "cross-entropy")
    rows = byte_rows(architecture, count, scaling)
    floats = replace(rows, inputs=rows.float_inputs(), byte_scale=None, byte_offset=None)
    alone, shared, expected = (
        trained(CBackend(threads, isa), architecture, each, "sgd", 2, 0.01, batch_rows=count)
        for threads, each in ((1, rows), (3, rows), (1, floats))
    )
    assert np.abs(expected - random_weights(architecture)).max() > 1e-5
    np.testing.assert_allclose(alone, expected, atol=2e-7, rtol=2e-7)
    assert np.array_equal(alone, shared)
