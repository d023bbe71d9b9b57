import json
import random
import re

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import mlcli
from mlcli.models import file
from tests.models.examples import mutated, repack, shop, unpacked, with_target
from tests.released.cases import FOLDER

SAMPLE, DATA = FOLDER / "model-1.safetensors", FOLDER / "shop.csv"
# The run of checkpoint-1.
RUN = {"recipe": "plain", "hidden": 4, "lr": 0.01, "val_size": 0.2, "scale": "robust", "bins": 3}


@pytest.mark.parametrize("target", ["kind", "price", "price,cost", "sold,late"])
@pytest.mark.parametrize("options", [{}, {"ensemble": 2, "hidden": [5, 3], "scale": "robust"}])
def test_a_reloaded_model_gives_the_same_bits(tmp_path, target, options):
    frame = with_target(shop(), target)
    model = mlcli.train(frame, target=target, epochs=2, **options)
    model.save(tmp_path / "model")
    again = mlcli.load(tmp_path / "model", threads=1)
    assert (again.predict(frame) == model.predict(frame)).all()
    assert again.evaluate(frame) == model.evaluate(frame)
    assert again.record == json.loads(json.dumps(model.record))
    assert again.inspect()["weights_sha256"] == model.record["weights_sha256"]


def test_plain_tensors_can_be_used_without_mlcli(tmp_path):
    inputs = np.random.default_rng(0).normal(size=(50, 3))
    options = {"recipe": "plain", "hidden": 4, "scale": "none", "epochs": 2}
    model = mlcli.train(inputs, inputs.sum(axis=1), out=tmp_path / "model", **options)
    t = load_file(tmp_path / "model")
    hidden = np.maximum(inputs @ t["layers.0.weight"].T + t["layers.0.bias"], 0)
    outputs = hidden @ t["layers.1.weight"].T + t["layers.1.bias"]
    np.testing.assert_allclose(outputs[:, 0], model.predict(inputs), atol=1e-5)


def test_a_very_long_history_is_thinned(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "MOST_STORED_EPOCHS", 4)
    mlcli.train("iris", recipe="plain", hidden=2, epochs=10, out=tmp_path / "model")
    assert [e["epoch"] for e in mlcli.load(tmp_path / "model").record["history"]] == [1, 4, 7, 10]


def test_cut_or_altered_bytes_are_refused(tmp_path):
    whole, path, draws = SAMPLE.read_bytes(), tmp_path / "model", random.Random(0)
    for _ in range(150):
        place = draws.randrange(len(whole))
        flipped = bytearray(whole)
        flipped[place] ^= 1 << draws.randrange(8)
        for content in (whole[:place], flipped):
            path.write_bytes(content)
            with pytest.raises(mlcli.InputError, match=re.escape(str(path))):
                mlcli.load(path)


def test_foreign_and_newer_files_are_named_as_such(cli, tmp_path):
    save_file({"weight": np.ones(2)}, tmp_path / "foreign")
    metadata, arrays = unpacked(SAMPLE)
    repack(tmp_path / "newer", metadata | {"format_version": "99"}, arrays)
    for path, words in {
        tmp_path / "foreign": "another program's",
        tmp_path / "newer": "Upgrade mlcli",
        tmp_path / "absent": "no model file",
        tmp_path: "no model file",
        DATA: "not an mlcli model",
        FOLDER / "checkpoint-1.safetensors": "is an mlcli checkpoint",
    }.items():
        outcome = cli("predict", path, "--data", DATA)
        assert outcome.status == 2 and words in outcome.stderr


@pytest.mark.parametrize(
    "change",
    [np.transpose, np.ravel, lambda a: a[:-1], lambda a: a.astype(float), lambda a: a * np.nan],
)
def test_tensors_are_checked_before_the_engine_sees_them(tmp_path, change):
    metadata, arrays = unpacked(SAMPLE)
    arrays["layers.0.weight"] = np.ascontiguousarray(change(arrays["layers.0.weight"]))
    with pytest.raises(mlcli.InputError, match=r"layers\.0\.weight"):
        file.load_model(repack(tmp_path / "model", metadata, arrays), backend=None)


@pytest.mark.parametrize("seed", range(2))
def test_fuzzed_metadata_never_crashes(cli, tmp_path, seed):
    metadata, arrays = unpacked(SAMPLE)
    metadata["record"] |= {"config": {"data": "x", "hidden": [4]}, "history": []}
    draws, path, statuses = random.Random(seed), tmp_path / "model", set()
    commands = [("predict --proba --data", DATA), ("eval --json --data", DATA), ("inspect",)]
    commands += [("inspect --json --data", DATA), ("export --onnx", tmp_path / "model.onnx")]
    for _ in range(150):
        repack(path, mutated(metadata, draws), arrays)
        try:
            mlcli.load(path)
        except mlcli.InputError:
            statuses.add(2)
        else:
            statuses.add(cli(*draws.choice(commands), path).status)
    assert statuses == {0, 2}


def test_fuzzed_checkpoints_never_crash(tmp_path):
    metadata, arrays = unpacked(FOLDER / "checkpoint-1.safetensors")
    draws, path, refused = random.Random(0), tmp_path / "state", 0
    for _ in range(120):
        name = draws.choice(sorted(name for name in arrays if arrays[name].size))
        cut = {name: arrays[name][:-1]} if draws.random() < 0.2 else {}
        changed = metadata | mutated({k: metadata[k] for k in ("members", "history")}, draws)
        repack(path, metadata if cut else changed, arrays | cut)
        try:
            mlcli.train(DATA, epochs=5, checkpoint=path, resume=True, **RUN)
        except (mlcli.InputError, mlcli.DivergedError):
            refused += 1
        else:
            assert not cut
    assert 60 < refused < 120
