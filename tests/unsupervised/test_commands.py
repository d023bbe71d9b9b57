"""What every model without a target does in the shared commands."""

import io
from functools import cache

import numpy as np
import pandas as pd
import pytest

import mlcli
from mlcli.errors import InputError
from tests.unsupervised import worlds
from tests.unsupervised.fitted import DIGITS, MODELS, QUICK, blobs, trained

each_model = pytest.mark.parametrize("name", MODELS)
with_fqi = pytest.mark.parametrize("name", [*MODELS, "fqi"])
COLUMNS = {"pca": ["pc1", "pc2"], "kmeans": ["prediction"], "gmm": ["prediction"]}
COLUMNS |= {"autoencoder": ["code1", "code2"], "vae": ["code1", "code2", "code3", "code4"]}
COLUMNS |= {"fqi": ["prediction", "q_down", "q_left", "q_right", "q_up"]}
FIGURES = {"pca": "Share of the variance", "fqi": "Logged states by best action"}


def table(name):
    if name == "fqi":
        return worlds.grid_log(30)
    inputs, owners = blobs(120)
    return pd.DataFrame(inputs, columns=list("abcd")).assign(
        kind=np.array(["<b>", "y", "z"])[owners]
    )


@cache
def fitted(name):
    options = {"epochs": 5} if name == "fqi" else {"target": "kind", **QUICK[name]}
    return mlcli.train(table(name), model=name, threads=1, **options)


@pytest.fixture
def files(name, tmp_path):
    fitted(name).save(tmp_path / "model")
    table(name).to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "model", tmp_path / "data.csv"


def predicted(cli, model, data, options=""):
    return pd.read_csv(io.StringIO(cli("predict", model, "--data", data, options).stdout))


@with_fqi
def test_a_saved_model_predicts_the_same_from_reordered_columns(name, cli, files):
    model, data = files
    expected = pd.DataFrame(fitted(name).predict_columns(table(name)))
    table(name).iloc[:, ::-1].drop(columns=["kind", "action"], errors="ignore").to_csv(data)
    found = predicted(cli, model, data)
    assert list(found) == COLUMNS[name]
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-12)


@each_model
def test_a_row_s_anomaly_score_is_the_same_alone_and_after_saving(name, cli, files):
    found = predicted(cli, *files, "--anomaly")
    alone = fitted(name).predict_columns(table(name)[77:78], anomaly=True)
    assert list(found) == ["anomaly_score", "anomaly"]
    assert found["anomaly_score"][77] == pytest.approx(alone["anomaly_score"][0], rel=1e-6)
    threshold = fitted(name).record["training"]["anomaly_threshold"]
    np.testing.assert_array_equal(found["anomaly"], found["anomaly_score"] > threshold)


@with_fqi
def test_it_has_a_plot_a_report_and_scores(name, cli, files):
    model, data = files
    title, page = FIGURES.get(name, "Training rows by kind"), model.with_suffix(".html")
    assert title in cli("inspect", model).stdout
    assert cli("report", model, "--html", page).status == 0
    assert title in page.read_text("utf-8")
    assert "<b>" not in page.read_text("utf-8")
    scores = cli("eval --json", model, "--data", data).json["metrics"]["test"]
    assert scores == pytest.approx(fitted(name).evaluate(table(name)))


@with_fqi
def test_onnx_gives_the_same_numbers(name, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    fitted(name).export_onnx(tmp_path / "m.onnx")
    session, data = runtime.InferenceSession(tmp_path / "m.onnx"), table(name)
    feed = {each.name: data[each.name].to_numpy(float) for each in session.get_inputs()}
    found, expected = session.run(None, feed)[0], fitted(name).predict(data)
    assert found.tolist() == expected.tolist() or np.allclose(found, expected, atol=1e-4)


@each_model
def test_the_target_and_the_test_rows_teach_nothing(name, tmp_path):
    def learned(test, labels):
        table(name).assign(kind=labels).to_csv(tmp_path / "train.csv", index=False)
        test.to_csv(tmp_path / "test.csv", index=False)
        paths = {"data": tmp_path / "train.csv", "test": str(tmp_path / "test.csv")}
        model = mlcli.train(**paths, model=name, target="kind", val_size=0, **QUICK[name])
        return model.record["weights_sha256"]

    data = table(name)
    assert learned(data, data["kind"]) == learned(data.assign(a=50.0), sorted(data["kind"]))


@each_model
def test_the_bits_do_not_depend_on_the_threads(name):
    options = QUICK[name] | ({"epochs": 2} if name != "pca" else {})
    records = [trained(name, DIGITS, threads=n, scale="auto", **options).record for n in (1, 3)]
    assert len({(r["weights_sha256"], r["training"]["anomaly_threshold"]) for r in records}) == 1


@each_model
def test_units_and_offsets_change_nothing(name):
    inputs = blobs()[0]
    plain, odd = (
        trained(name, rows, scale="auto", **QUICK[name]).record["metrics"]["train"]["loss"]
        for rows in (inputs, inputs * [1e-9, 1e9, 1, 1] + [0, 0, 1e9, 0])
    )
    assert odd == pytest.approx(plain, rel=1e-3)


@each_model
@pytest.mark.parametrize("rows", [2, 3, 7])
def test_tiny_data(name, rows):
    options = {"clusters": 2} if name == "kmeans" else {} if name in MODELS[:3] else {"epochs": 2}
    inputs = blobs(rows)[0]
    found = mlcli.train(inputs, model=name, **options).predict_columns(inputs, anomaly=True)
    assert np.isfinite(found["anomaly_score"]).all()


OPTIONS = {
    "components": 3, "clusters": 5, "covariance": "diag", "variance_floor": 0.5, "init": "random",
    "restarts": 30, "tolerance": 10, "binarise": True, "noise": 2, "anomaly_rate": 0.3,
    "hidden": 5, "activation": "tanh", "loss": "huber", "dropout": 0.2, "opt": "sgd", "lr": 0.05,
    "epochs": 1, "batch_size": 7, "l2": 0.1, "l1": 0.1, "decay": 0.5, "schedule": "constant",
    "ensemble": 2, "label_smoothing": 0.1, "class_weight": "balanced", "basis": "poly",
    "clip_norm": 0.001, "average": 0.9, "discount": 0.5, "conservative": 1, "logged_share": 0.3,
    "episode_limit": 3, "scale": "none",
}  # fmt: skip


@with_fqi
def test_an_option_changes_the_model_or_is_refused(name):
    data = table(name) if name == "fqi" else np.random.default_rng(0).gamma(2, size=(150, 5))
    base = {"pca": {}, "kmeans": {"restarts": 1}, "gmm": {"restarts": 1, "clusters": 4}}

    def outcome(**options):
        options = base.get(name, {"epochs": 3}) | options
        try:
            record = mlcli.train(data, model=name, threads=1, **options).record
        except InputError:
            return None
        return record["weights_sha256"], record["training"].get("anomaly_threshold")

    unset = outcome()
    assert unset
    assert [key for key, value in OPTIONS.items() if outcome(**{key: value}) == unset] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model kmeans --clusters auto", "needs --model gmm"),
        ("--model kmeans --init kmeans+", "kmeans++"),
        ("--model pca --components 1.5", "a share of the variance"),
        ("--model pca --epochs 3", "no effect"),
        ("--model vae --components 0.5", "as a count"),
        ("--model vae --opt lbfgs", "solver for supervised"),
        ("--model vae --opt kfac", "needs only gradients"),
        ("--model vae --loss binary-cross-entropy", "features from 0 to 1"),
        ("--model mlp --clusters 3", "no effect"),
    ],
)
def test_bad_options_get_one_message(options, message, cli):
    outcome = cli("train --data iris --quiet", options)
    assert (outcome.status, outcome.stdout) == (2, "")
    assert message in " ".join(outcome.stderr.split())


@pytest.mark.parametrize(
    ("name", "options"),
    [("pca", "--proba"), ("fqi", "--proba"), ("fqi", "--anomaly"), ("gmm", "--anomaly --proba")],
)
def test_predict_refuses_what_a_model_cannot_give(name, options, cli, files):
    outcome = cli("predict", files[0], "--data", files[1], options)
    assert (outcome.status, outcome.stdout) == (2, "")
    assert options.split()[0] in outcome.stderr
