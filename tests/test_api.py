import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import mlcli
from tests.models.examples import ROOT, saved, shop, with_target

QUICK = {"recipe": "plain", "hidden": [8], "epochs": 20, "lr": 0.02}
INPUTS = np.random.default_rng(0).normal(size=(200, 3))


def test_importing_loads_nothing_else():
    code = "import sys; old = set(sys.modules); import mlcli; print(set(sys.modules) - old)"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert printed == "{'mlcli'}\n"


def test_every_form_of_data_gives_the_commands_model(cli, tmp_path, capsys):
    frame = with_target(shop(), "kind")
    path = saved(frame, tmp_path / "shop.csv")
    record = cli("train --recipe plain --hidden 8 --epochs 20 --lr 0.02 --json --data", path).json
    apart = frame.drop(columns="kind"), frame.kind
    for data in [(path,), (str(path),), (frame,), apart, (dict(frame),), (pa.table(frame),)]:
        model = mlcli.train(*data, **QUICK)
        assert model.record["weights_sha256"] == record["weights_sha256"]
        assert model.evaluate(*data) == model.evaluate(path)
        assert (model.predict(data[0]) == model.predict(path)).all()
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("labels", [[-1, 10], [False, True], ["b", "a"], [0.5, 2.5]])
def test_labels_keep_their_type(labels):
    targets = np.array(labels)[(INPUTS[:, 0] > 0).astype(int)]
    model = mlcli.train(INPUTS, targets, task="classification", **QUICK)
    predicted = model.predict(INPUTS)
    assert (predicted == targets).mean() > 0.9
    assert type(predicted.tolist()[0]) is type(labels[0])
    assert (model.classes[model.predict_proba(INPUTS).argmax(axis=1)] == predicted).all()


def test_several_targets_give_a_matrix():
    model = mlcli.train(INPUTS, INPUTS[:, :2] * 100, **QUICK)
    assert np.abs(model.predict(INPUTS) - INPUTS[:, :2] * 100).mean() < 10
    assert model.predict(INPUTS[:1].tolist()).shape == (1, 2)


def test_mistakes_are_named(tmp_path):
    path = saved(with_target(shop(), "kind"), tmp_path / "shop.csv")
    model = mlcli.train(path, **QUICK)
    for call, words in [
        (lambda: mlcli.train(path, epoch=3), "'epochs'"),
        (lambda: mlcli.train(path, [1, 2]), "target="),
        (lambda: mlcli.train(INPUTS, [1, 2]), "200 rows"),
        (lambda: model.predict(shop(), delimiter=";"), "no effect"),
        (lambda: model.predict(shop().drop(columns="size")), "'size'"),
        (lambda: model.save(path), "would replace"),
    ]:
        with pytest.raises(mlcli.InputError, match=words):
            call()
    with pytest.warns(UserWarning, match="'region': 2 cells"):
        model.predict(shop(2).assign(region="Mars"))


def test_threads_may_train_and_share_a_model():
    handler = signal.getsignal(signal.SIGINT)
    model = mlcli.train(INPUTS, INPUTS[:, 0], **QUICK)
    assert signal.getsignal(signal.SIGINT) is handler
    parts = [np.tile(INPUTS[n:], (20, 1)) for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        other = pool.submit(mlcli.train, INPUTS, INPUTS[:, 0], **QUICK).result()
        for part, found in zip(parts, pool.map(model.predict, parts), strict=True):
            assert (found == other.predict(part)).all()


def threaded_run():
    options = {"recipe": "plain", "hidden": [512, 256], "batch_size": 256, "epochs": 1}
    return mlcli.train("digits", threads=2, **options)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_trains_and_predicts_after_its_parent():
    model = threaded_run()
    expected = model.predict("digits")

    def work():
        assert threaded_run().record["weights_sha256"] == model.record["weights_sha256"]
        assert (model.predict("digits") == expected).all()

    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    worker.join(60)
    assert worker.exitcode == 0
