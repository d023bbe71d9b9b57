"""Copies of a row stay together. The files here were written by mlcli 0.1.0, which split them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlcli
from mlcli.data import from_memory
from mlcli.data.settings import DataSettings
from mlcli.data.splits import folds, nested, split
from mlcli.engine import open_backend
from mlcli.models.file import load_model
from mlcli.training.diagnostics import recorded_data


def parts_of(data, seed=0):
    return split(data, test_size=0.2, val_size=0.2, seed=seed)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    most=st.integers(2, 6),
    classes=st.sampled_from([0, 2, 6]),
    form=st.sampled_from(["table", "numbered", "named", "images"]),
)
def test_copies_share_a_part_and_a_fold(seed, most, classes, form):
    random = np.random.default_rng(seed)
    source = random.permutation(np.repeat(np.arange(150), random.integers(1, most + 1, 150)))
    y = (np.arange(150) % classes if classes else random.normal(size=150))[source]
    x = np.where(random.random((150, 8)) < 0.1, np.nan, random.normal(size=(150, 8)))[source]
    inputs = {f"x{i}": column for i, column in enumerate(x.T)}
    inputs["zero"] = random.choice([0.0, -0.0], len(y))
    if form == "images":
        inputs = random.integers(0, 256, (150, 3, 3), np.uint8)[source]
    elif form != "table":
        inputs["id"] = np.arange(len(y)) if form == "numbered" else [f"r{i}" for i in range(len(y))]
    data = from_memory(inputs, y, DataSettings())
    parts = parts_of(data, seed)
    each = folds(data, parts, 5, seed)
    for one in (parts, nested(data, each[0], 0.2, seed), *each):
        sources = [set(source[rows]) for rows in (one.train, one.val, one.test)]
        assert sum(map(len, sources)) == len(set.union(*sources))
    assert sorted([*parts.train, *parts.val, *parts.test]) == list(range(len(y)))
    assert sorted(np.concatenate([f.val for f in each])) == sorted([*parts.train, *parts.val])
    assert abs(len(parts.test) - 0.2 * len(y)) <= most
    if classes:
        assert np.abs(np.bincount(y[parts.test]) - 0.2 * np.bincount(y)).max() <= most + 1
        assert all(len(set(y[fold.val])) == classes for fold in each)


@pytest.mark.parametrize(("words", "are_copies"), [(3, True), (1, False)])
def test_the_only_input_repeats_as_a_phrase_but_not_as_a_category(words, are_copies):
    random = np.random.default_rng(0)
    cells = [" ".join(f"w{n}" for n in row) for row in random.integers(9999, size=(100, words))]
    source = random.permutation(np.arange(200) // 2)
    parts = parts_of(from_memory({"x": [cells[n] for n in source]}, source % 2, DataSettings()))
    assert set(source[parts.test]).isdisjoint(source[parts.train]) == are_copies


def test_an_oversampled_class_is_scored_on_rows_of_its_own():
    source = np.concatenate([np.arange(500), np.repeat(np.arange(500, 510), 50)])
    x = np.random.default_rng(0).normal(size=(510, 4))[source]
    parts = parts_of(from_memory(x, (source >= 500).astype(int), DataSettings()))
    assert not set(source[parts.test]) & set(source[parts.train])
    assert (source[parts.test] >= 500).sum() == 100


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.normal(size=(2000, 3)),
        lambda random: random.integers(0, 3, (2000, 4)),
        lambda random: random.integers(0, 100, (2000, 2)),
        lambda random: random.integers(0, 2, (2000, 18)),
        lambda random: random.random((2000, 30)) < 0.03,
        lambda random: random.normal(size=(20, 5))[random.integers(0, 20, 2000)],
        lambda random: np.hstack([np.eye(6)[random.integers(0, 6, 2000)] for _ in range(3)]),
    ],
)
def test_rows_alike_by_chance_are_split_as_usual(draw):
    x = draw(np.random.default_rng(0)).astype(float)
    data = from_memory(x, (x[:, 0] > x[:, 1]).astype(int), DataSettings())
    ours, usual = parts_of(data), parts_of(replace(data, split_version=1))
    assert ours.originals is None
    assert np.array_equal(ours.test, usual.test) and np.array_equal(ours.val, usual.val)


@pytest.fixture
def released(tmp_path, monkeypatch):
    """A run on a table with copies, rows of weight 0 and class weights."""
    shutil.copytree(Path(__file__).with_name("files"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("copies.json").read_text())


def test_a_released_checkpoint_keeps_its_split(released):
    options = released["options"] | {"checkpoint": "copies-checkpoint.safetensors", "resume": True}
    mlcli.train("copies.csv", epochs=3, **options)
    record = mlcli.train("copies.csv", epochs=4, **options).record
    assert [epoch["val_loss"] for epoch in record["history"]] == pytest.approx(
        released["losses"], 1e-5
    )
    assert record["split_version"] == 1


def test_a_released_model_predicts_as_before_and_finds_its_rows(released):
    shares = mlcli.load("copies-model.safetensors").predict_proba("copies.csv")
    assert shares[:5, 1] == pytest.approx(released["proba"], 1e-5)
    mlcli.train("copies.csv", epochs=2, out="new", **released["options"])
    for path, rows in (("copies-model.safetensors", 15), ("new", 12)):
        report_data = recorded_data(load_model(path, open_backend("c", 1)))
        assert (report_data.held_out.source, len(report_data.held_out.rows)) == (
            "the test rows",
            rows,
        )
