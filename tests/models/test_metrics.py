import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

import mlcli
from mlcli.features.streaming import encode_memory
from mlcli.models import metrics, running


@given(st.lists(st.tuples(st.booleans(), st.integers(-3, 3)), min_size=1))
def test_roc_auc_with_ties(pairs):
    positive, scores = map(np.array, zip(*pairs, strict=True))
    both = positive.any() and not positive.all()
    expected = pytest.approx(reference.roc_auc_score(positive, scores)) if both else None
    assert metrics.roc_auc(positive, scores) == expected


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_classes_that_are_absent_or_never_predicted(pairs):
    true, predicted = np.array(pairs).T
    assert metrics.class_metrics(true, predicted, 5) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(true, predicted),
            "balanced_accuracy": reference.balanced_accuracy_score(true, predicted),
            "f1": reference.f1_score(true, predicted, average="macro"),
        }
    )


def test_r2_of_a_constant_target_is_undefined():
    errors = metrics.Errors()
    errors.add(np.full((3, 1), 0.1), np.zeros((3, 1)))
    assert errors.metrics()["r2"] is None


@given(st.integers(0, 99), st.integers(1, 30))
def test_errors_in_blocks_are_those_of_scikit_learn(seed, size):
    true, predicted = 1e7 + np.random.default_rng(seed).normal(size=(2, 30, 2)).cumsum(axis=1)
    errors = metrics.Errors()
    for first in range(0, 30, size):
        errors.add(true[first : first + size], predicted[first : first + size])
    assert errors.metrics() == pytest.approx(
        {
            "rmse": reference.root_mean_squared_error(true, predicted),
            "mae": reference.mean_absolute_error(true, predicted),
            "r2": reference.r2_score(true, predicted),
        }
    )


TARGETS = {
    "two classes": (lambda x: x[:, 0] > 0, {}),
    "300 classes": (lambda x: np.arange(len(x)) % 300, {"task": "classification"}),
    "labels": (lambda x: (x > 0).astype(int), {}),
    "values": (lambda x: 3 * x, {}),
    "counts": (lambda x: np.exp(x[:, 0]), {"loss": "poisson"}),
}


def trained_on(kind, count):
    inputs, (target_of, options) = np.random.default_rng(0).normal(size=(count, 3)), TARGETS[kind]
    data, options = (inputs, target_of(inputs)), {"recipe": "plain", "threads": 1, **options}
    model = mlcli.train(*(each[:3000] for each in data), hidden=4, epochs=1, **options)._model
    return model, encode_memory(model.encoding, *data).rows


@pytest.mark.parametrize("kind", TARGETS)
def test_scores_in_blocks_are_those_of_all_rows_at_once(kind, monkeypatch):
    model, rows = trained_on(kind, 3000)
    monkeypatch.setattr(running, "BLOCK_OUTPUTS", 2**30)
    whole = model.score([rows])
    monkeypatch.setattr(running, "BLOCK_OUTPUTS", 700 * model.architecture.outputs)
    blocked = model.score([rows])
    assert blocked.metrics == pytest.approx(whole.metrics, rel=1e-12)
    assert blocked.details["baseline"] == pytest.approx(whole.details["baseline"], abs=1e-9)
    assert model.score(rows.pieces(450)) == blocked


def test_a_regression_is_scored_without_holding_its_outputs(monkeypatch):
    model, rows = trained_on("values", 100_000)
    monkeypatch.setattr(running, "BLOCK_OUTPUTS", 3000)
    pieces = list(rows.pieces(1000))
    tracemalloc.start()
    model.score(pieces)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(rows)
