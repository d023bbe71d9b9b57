"""What `auto` makes of counts, amounts, ratings, codes and far-off targets."""

import numpy as np
import pytest

import mlcli
from mlcli.data import dataset
from mlcli.training.observer import Observer
from mlcli.training.run import plan_run
from mlcli.training.settings import Settings

RANDOM = np.random.default_rng(0)
ROWS = 2000
X = RANDOM.normal(size=ROWS)
NOISE = RANDOM.normal(size=ROWS)
AMOUNTS = np.exp(5 + X + NOISE / 3)
SMALL = {"hidden": 16, "epochs": 10, "ensemble": 1, "threads": 1}


def repeated(counts, first=1):
    values = np.repeat(np.arange(len(counts)) + first, counts)
    return RANDOM.permutation(np.resize(values, ROWS))


def planned(name, values, **options):
    settings = Settings(**options)
    return plan_run(
        settings, Observer(), dataset.from_memory({"x": X, name: values}, None, settings)
    )


@pytest.mark.parametrize(
    ("name", "values", "loss"),
    [
        ("y", RANDOM.poisson(0.15, ROWS), "poisson"),
        ("y", RANDOM.poisson(2, ROWS), "poisson"),
        ("y", RANDOM.poisson(3, ROWS) * (X > 0.5), "poisson"),
        ("ClaimNb", repeated([90, 9, 1], 0), "poisson"),
        ("y", AMOUNTS, "poisson"),
        ("y", AMOUNTS * (NOISE > 1), "poisson"),
        ("y", np.where(np.arange(ROWS) < 5, -20, AMOUNTS), "poisson"),
        ("y", AMOUNTS - 100, "squared-error"),
        ("y", AMOUNTS + 1e5, "squared-error"),
        ("y", np.where(np.arange(ROWS) < 3, 1e9, 50 + NOISE), "squared-error"),
        ("y", repeated([4, 7, 12, 22, 55]), "squared-error"),
        ("Star Rating", repeated([30, 10, 10, 20, 30]), "squared-error"),
        ("y", repeated([95, 5], 0), "cross-entropy"),
        ("claims", repeated([95, 5], 0), "cross-entropy"),
        ("y", repeated([70, 20, 10], 0), "cross-entropy"),
        ("y", RANDOM.integers(1, 8, ROWS), "cross-entropy"),
        ("y", repeated([36, 48, 6, 1, 2, 3, 4]), "cross-entropy"),
        ("y", repeated([80, 5, 5, 5, 5], 0), "cross-entropy"),
        ("label", RANDOM.poisson(0.5, ROWS), "cross-entropy"),
        ("CoverType", repeated([4, 7, 12, 22, 55]), "cross-entropy"),
    ],
)
def test_the_loss_follows_the_target(name, values, loss):
    plan = planned(name, values)
    assert plan.settings.loss == loss
    assert any(n.startswith("Loss: poisson, since") for n in plan.notices) == (loss == "poisson")


def test_only_the_auto_recipe_of_a_network_leaves_the_squared_error():
    assert planned("y", AMOUNTS, task="regression").settings.loss == "poisson"
    for options in ({"recipe": "plain"}, {"model": "linear"}, {"loss": "mse"}, {"scale": "none"}):
        assert planned("y", AMOUNTS, **options).settings.loss == "squared-error"


def test_amounts_with_a_few_refunds_are_predicted_positive_and_unbiased():
    model = mlcli.train(X[:, None], np.where(np.arange(ROWS) < 9, -20, AMOUNTS), **SMALL)
    predicted = model.predict(X[:, None])
    assert predicted.min() > 0 and predicted.mean() == pytest.approx(AMOUNTS.mean(), rel=0.03)
    assert any("below 0 as 0" in notice for notice in model.record["notices"])


def test_a_target_that_was_never_negative_is_not_predicted_so():
    inputs = RANDOM.random((ROWS, 2))
    model = mlcli.train(inputs, inputs.sum(axis=1), **SMALL)
    assert model.record["config"]["loss"] == "squared-error"
    with pytest.warns(UserWarning, match="far outside"):
        assert model.predict([[-3, -3]]) == 0


@pytest.mark.parametrize("usual", [10 * X, np.exp(X)])
def test_a_few_huge_values_do_not_spoil_the_other_rows(usual):
    model = mlcli.train(X[:, None], np.where(np.arange(ROWS) < 8, 1e8, usual), **SMALL)
    assert np.median(np.abs(model.predict(X[:, None]) - usual)) < 0.1 * usual.std()
    assert model.record["metrics"]["train"]["rmse"] > 1e6


def test_huge_values_that_an_input_explains_are_learned():
    is_firm = np.arange(ROWS) < 16
    table = {"x": X, "firm": is_firm, "y": np.where(is_firm, 5000, 10) + NOISE}
    model = mlcli.train(table, **SMALL | {"epochs": 30})
    assert model.predict(table)[is_firm].min() > 2500


@pytest.mark.parametrize("options", [{}, {"quantiles": "0.2,0.8"}, {"tweedie_power": 1.2}])
def test_a_checkpoint_resumes_to_the_same_weights(options, tmp_path):
    data, path = (X[:300, None], np.append(AMOUNTS[:299], 1e9)), tmp_path / "state"
    options = SMALL | options | {"schedule": "constant", "average": 0}
    whole = mlcli.train(*data, **options)
    mlcli.train(*data, **options | {"epochs": 4}, checkpoint=path)
    resumed = mlcli.train(*data, **options, checkpoint=path, resume=True)
    assert resumed.record["weights_sha256"] == whole.record["weights_sha256"]
