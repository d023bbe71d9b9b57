import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle

import mlcli
from mlcli.errors import InputError
from mlcli.models.metrics import ranking_metrics, ranking_scores
from mlcli.models.supervised.decision import Cost
from mlcli.training.supervised.held_out import carry_over
from mlcli.training.supervised.thresholds import best_cut

SMALL = {"hidden": "8", "ensemble": 2, "epochs": 12, "lr": 0.03, "threads": 1}
MODELS = [
    SMALL,
    {**SMALL, "class_weight": "balanced"},
    {"model": "logistic", "class_weight": "balanced"},
    {"model": "svm", "class_weight": "balanced"},
    {**SMALL, "loss": "squared-error", "task": "classification"},
]
SCORED_ROWS = st.lists(
    st.tuples(st.booleans(), st.integers(-5, 5)), min_size=2, max_size=40
).filter(lambda rows: len({label for label, _ in rows}) == 2)


def claims(rows, seed=0):
    """The rare class sorts first, so it is not the default positive one."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 2))
    chance = 1 / (1 + np.exp(3 - 2 * x[:, 0]))
    frame = pd.DataFrame(x, columns=["a", "b"])
    return frame.assign(y=np.where(random.random(rows) < chance, "fraud", "honest")), chance


@given(SCORED_ROWS)
def test_average_precision_is_scikit_learns(rows):
    true, scores = map(np.array, zip(*rows, strict=True))
    found = ranking_metrics([ranking_scores(true, scores)])
    assert found["average_precision"] == pytest.approx(oracle.average_precision_score(true, scores))


@given(SCORED_ROWS, st.sampled_from([Cost(1, 5), Cost(3, 1), "f1", "balanced-accuracy"]))
def test_no_other_cut_is_better(rows, goal):
    true, scores = map(np.array, zip(*rows, strict=True))
    weights = 1.0 + np.arange(len(rows)) % 3

    def merit(cut):
        flagged = scores >= cut
        if isinstance(goal, Cost):
            return -weights @ (goal.fp * (flagged & ~true) + goal.fn * (true & ~flagged))
        hits, positives = weights @ (flagged & true), weights @ true
        if goal == "f1":
            return 2 * hits / (positives + weights @ flagged)
        return hits / positives + weights @ (~flagged & ~true) / (weights @ ~true)

    best = max(map(merit, range(-5, 7)))
    assert merit(best_cut(true, scores, weights, goal)) == pytest.approx(best)


@pytest.mark.parametrize("options", MODELS)
def test_the_stored_threshold_is_cheap_and_everything_uses_it(options, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    (old, _), (new, chance) = claims(4000), claims(4000, seed=1)
    mlcli.train(old, cost="fn=10", positive="FRAUD", out=tmp_path / "m", **options)
    model = mlcli.load(tmp_path / "m")
    predicted, scores = model.predict(new), model.evaluate(new)
    true, flagged = (new.y == "fraud").to_numpy(), predicted == "fraud"
    (_, false_alarms), (misses, _) = oracle.confusion_matrix(true, flagged)
    assert scores["cost"] == pytest.approx((false_alarms + 10 * misses) / len(new))
    assert scores["f1"] == pytest.approx(oracle.f1_score(true, flagged))
    assert scores["cost"] < 1.2 * Cost(1, 10).per_row(true, chance > 1 / 11)
    if "log_loss" in scores:
        shares = model.predict_proba(new)[:, 0]
        assert (flagged == (shares >= model.record["training"]["threshold"])).all()
        assert ((model.predict(new, threshold=0.6) == "fraud") == (shares >= 0.6)).all()
        assert scores["log_loss"] == pytest.approx(oracle.log_loss(true, shares))
        expected = oracle.average_precision_score(true, shares)
        assert scores["average_precision"] == pytest.approx(expected)
    model.export_onnx(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    (labels,) = session.run(["prediction"], {name: new[name].to_numpy() for name in "ab"})
    assert (labels != predicted).sum() <= 1


def test_test_rows_have_no_say_in_the_threshold(tmp_path):
    found = []
    for seed in (1, 2):
        claims(300, seed)[0].to_csv(tmp_path / "test.csv", index=False)
        claims(600)[0].to_csv(tmp_path / "train.csv", index=False)
        options = {"test": tmp_path / "test.csv", "optimize": "f1", "model": "logistic"}
        found.append(mlcli.train(tmp_path / "train.csv", **options).record["training"]["threshold"])
    assert found[0] == found[1] != 0.5


def test_eval_lists_thresholds_and_leads_with_ranking(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (frame := claims(1500)[0]).to_csv("claims.csv", index=False)
    run = cli("train --data claims.csv --model logistic --positive fraud --out m")
    assert run.stdout.startswith("test roc auc 0.") and ", average precision 0." in run.stdout
    assert cli("train --data iris --model softmax").stdout.startswith("test loss")
    true, shares = frame.y == "fraud", mlcli.load("m").predict_proba(frame)[:, 0]
    table = cli("eval m --data claims.csv --threshold 0.25 --json").json["test_details"][
        "thresholds"
    ]
    assert 0.25 in [row["threshold"] for row in table] and len(table) >= 5
    for row in table:
        flagged = shares >= row["threshold"]
        precision, recall = (
            oracle.precision_score(true, flagged),
            oracle.recall_score(true, flagged),
        )
        expected = [flagged.mean(), precision, recall, precision / true.mean()]
        assert list(row.values())[1:] == pytest.approx(expected)
    assert "in use" in cli("eval m --data claims.csv").stdout
    assert "from 0 to 1" in cli("predict m --data claims.csv --threshold 30").stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cost": "fn=5", "optimize": "f1"}, "Leave one out"),
        ({"cost": "fn=5", "val_size": 0}, "--val-size cannot be 0"),
        ({"cost": "tn=5"}, "fp=COST,fn=COST"),
        ({"cost": "fn=0"}, "above 0"),
        ({"positive": "fruad"}, "Did you mean 'fraud'"),
        ({"optimize": "f1", "target": "a"}, "no effect on a regression"),
        ({"optimize": "f1", "model": "pca"}, "no effect on --model pca"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(InputError, match=cause):
        mlcli.train(claims(100)[0], **options)


def test_only_two_classes_have_a_threshold():
    with pytest.raises(InputError, match="3 classes"):
        mlcli.train("iris", cost="fn=2")
    with pytest.raises(InputError, match="two classes"):
        mlcli.train("iris", model="softmax").predict("iris", threshold=0.5)


@pytest.mark.parametrize("options", [{**SMALL, "bagging": True}, {"model": "logistic"}])
@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "log_loss", "cost"])
def test_a_sweep_ranks_by_any_metric_of_eval(options, metric):
    grid = {"l2": [1e-4, 1.0]}
    found = mlcli.sweep(claims(300)[0], grid=grid, metric=metric, cost="fp=4", jobs=1, **options)
    means = [entry["val"][metric] for entry in found["ranking"]]
    assert means == sorted(means, reverse=metric in ("roc_auc", "average_precision"))


def test_a_refitted_model_keeps_the_threshold():
    frame, _ = claims(1500)
    validated = mlcli.train(frame, model="logistic", cost="fn=10", positive="fraud")
    refitted = mlcli.train(frame, model="logistic", test_size=0)
    carry_over(validated._model, refitted._model)
    flagged = refitted.predict_proba(frame)[:, 0] >= validated.record["training"]["threshold"]
    assert ((refitted.predict(frame) == "fraud") == flagged).all()
