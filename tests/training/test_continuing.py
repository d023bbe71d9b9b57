"""--from: going on from a saved model with new data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlcli
from mlcli.errors import InputError
from mlcli.features.target_means import TargetMeans
from mlcli.training import run, stopping
from mlcli.training.observer import Observer
from mlcli.training.settings import Settings
from tests.training.fitted import stores

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"
pytestmark = pytest.mark.filterwarnings("ignore:.*cell")


def train(data, **options):
    return mlcli.train(data, **{"threads": 1} | options)


def this_month(rows=600):
    """A fifth of the rows are of a new store, and a fifth have a new kind of `a`."""
    table, n = stores(rows, seed=1), np.arange(rows)
    table.loc[n % 5 == 0, "store"], table.loc[n % 5 == 1, "a"] = "opened", "a new"
    return table.assign(y=table.y + 3 * (n % 5 == 0) - 3 * (n % 5 == 1))


KINDS = {
    "ensemble": {"ensemble": 2, "hidden": "16", "epochs": 12},
    "plain": {"recipe": "plain", "hidden": "16", "lr": 0.01},
    "linear": {"model": "linear"},
    "quantiles": {"effort": "fast", "quantiles": "0.2,0.8", "epochs": 12},
    "basis": {"model": "linear", "basis": "fourier", "basis_size": 32},
}


@pytest.fixture(scope="module", params=KINDS)
def saved(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("from") / request.param
    train(stores(1000), out=path, **KINDS[request.param])
    return path


def test_no_epochs_predict_as_the_original_and_so_does_the_start_of_training(saved):
    new = this_month()
    before = mlcli.load(saved).predict(new)
    np.testing.assert_array_equal(train(new, from_=saved, epochs=0).predict(new), before)
    # A new category gets its target means before any step, so those rows differ at once.
    few, known = new[:15], stores(300, seed=2)
    started = train(few, from_=saved, epochs=1, lr=1e-12, recipe="plain")
    if not started._model.encoding.target_means:
        known = new
    same = np.isclose(started.predict(known), mlcli.load(saved).predict(known), atol=1e-4)
    assert same.mean() > 0.9


def test_new_categories_are_learned_and_the_old_ones_kept(saved):
    if saved.name == "basis":
        pytest.skip("A basis takes no more features.")
    new, old = this_month(), stores(500, seed=3)
    before, after = mlcli.load(saved), train(new, from_=saved, out=saved.with_name("next"))
    assert after.evaluate(new)["rmse"] < 0.7 * before.evaluate(new)["rmse"]
    assert after.evaluate(old)["rmse"] < before.evaluate(old)["rmse"] + 0.25
    assert "New categories in 'a': 1." in after.record["notices"]
    np.testing.assert_array_equal(
        mlcli.load(saved.with_name("next")).predict(new), after.predict(new)
    )


def test_new_words_are_learned(tmp_path):
    def reviews(good, bad, rows=400):
        random = np.random.default_rng(0)
        y, filler = random.integers(2, size=rows), [f"w{a}{b}" for a in "abcde" for b in "abcde"]
        text = [" ".join([*random.choice(filler, 12), (bad, good)[own]]) for own in y]
        return pd.DataFrame({"review": text, "y": y})

    old, new = reviews("fine", "poor"), reviews("ace", "meh")
    train(old, out=tmp_path / "model")
    model = train(new, from_=tmp_path / "model", epochs=25)
    assert min(model.evaluate(each)["accuracy"] for each in (old, new)) > 0.95


NAMES = (
    "auto",
    "class-weights",
    "linear",
    "logistic",
    "multilabel",
    "polynomial",
    "regression",
    "svm",
    "two-targets",
)


@pytest.mark.parametrize("name", NAMES)
def test_a_released_model_goes_on(name):
    path, data = RELEASED / f"{name}.safetensors", RELEASED / "orders.csv"
    before = mlcli.load(path)
    same, moved = (train(data, from_=path, epochs=epochs) for epochs in (0, 1))
    np.testing.assert_array_equal(same.predict(data), before.predict(data))
    assert moved.record["weights_sha256"] != before.record["weights_sha256"]
    assert moved.evaluate(data)["loss"] < 1.3 * before.evaluate(data)["loss"] + 0.05


@pytest.fixture
def flags(tmp_path):
    table = stores(200).assign(y=lambda t: np.where(t.y > 0, "up", "down"))
    train(table, out=tmp_path / "model", hidden="4", ensemble=1, epochs=2, cost="fn=3")
    return table, tmp_path / "model"


def test_a_new_class_is_refused_by_name_and_an_absent_one_is_kept(flags):
    table, path = flags
    with pytest.raises(InputError, match=r"cannot add a class.*'maybe'"):
        train(table.replace({"down": "maybe"}), from_=path)
    model = train(table[table.y == "up"], from_=path, epochs=1)
    assert list(model.classes) == ["down", "up"]
    assert model._model.head.rule == mlcli.load(path)._model.head.rule


@pytest.mark.parametrize(
    "option", [{"hidden": "5"}, {"ensemble": 2}, {"drop": "x"}, {"bins": 9}, {"model": "svm"}]
)
def test_another_shape_is_refused(flags, option):
    with pytest.raises(InputError, match=f"--{next(iter(option))} cannot change with --from"):
        train(flags[0], from_=flags[1], **option)
    train(flags[0], from_=flags[1], hidden="4", target="y", epochs=0)


def test_only_a_finished_run_replaces_its_origin(flags, tmp_path):
    class Interrupting(Observer):
        def finished_epoch(self, entry):
            stopping._receive()

    (table, path), data = flags, tmp_path / "new.csv"
    before = path.read_bytes()
    table.to_csv(data, index=False)
    options = {"data": str(data), "from": str(path), "out": str(path)}
    with pytest.raises(mlcli.errors.StoppedError):
        run.train(Settings.from_mapping(options), Interrupting())
    train(data, from_=path, out=path, time_limit=1e-9)
    assert path.read_bytes() == before
    train(data, from_=path, out=path, epochs=1)
    assert path.read_bytes() != before


@pytest.mark.parametrize("again", [slice(None), slice(600), slice(None, None, -3)])
def test_a_row_that_comes_again_does_not_see_its_own_target(tmp_path, again):
    random = np.random.default_rng(0)
    ids = [f"c{n}" for n in random.integers(500, size=2400)]
    table = pd.DataFrame({"id": ids, "x": random.normal(size=2400), "y": random.normal(size=2400)})
    train(table[:2000], effort="fast", epochs=1, out=tmp_path / "first")
    train(table[2000:2200], from_=tmp_path / "first", epochs=1, out=tmp_path / "second")
    pd.concat([table[2200:], table[:2000][again]]).to_csv(tmp_path / "new.csv", index=False)
    settings = Settings(data=str(tmp_path / "new.csv"), from_=str(tmp_path / "second"))
    plan = run.plan_run(settings, Observer())
    prepared = run.prepare_split(plan, plan.split(), Observer())
    rows, place = prepared.train, prepared.encoding.column_features
    means = rows.selected(rows.inputs)[:, place]
    # The targets are noise, so a mean can foretell one only by holding it.
    assert np.corrcoef(means, rows.selected_targets()[:, 0])[0, 1] < 0.1


def test_a_new_row_trains_on_the_mean_of_the_earlier_rows():
    keys, folds = np.arange(2000) % 100, np.arange(2000) // 400
    y = np.random.default_rng(0).normal(size=100)[keys, None]
    earlier, _ = TargetMeans.fit(("id",), keys, y, folds)
    later, own = earlier.updated(keys[:100], y[:100], folds[:100], keys[:100], keys[:100] < 50)
    np.testing.assert_array_equal(own[50:], earlier.features(keys[50:100]))
    np.testing.assert_array_equal(later.table, earlier.table)
    assert not own[:50, 0].any()


def test_the_time_and_its_trend_are_inherited(tmp_path):
    day = np.arange(700)
    table = pd.DataFrame({"day": day, "y": 0.5 * day + np.random.default_rng(0).normal(size=700)})
    train(table[:500], time="day", effort="fast", out=tmp_path / "model")
    model = train(table[500:600], from_=tmp_path / "model")
    assert model.record["refit"]["rows"] == 100
    assert model.evaluate(table[600:])["rmse"] < 2
