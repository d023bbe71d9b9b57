"""A kind of column is one class and one line in KINDS."""

from dataclasses import dataclass

import numpy as np
import onnxruntime
import pytest

import mlcli
from mlcli.features.columns import KINDS, category
from mlcli.features.columns.base import TableColumn


@dataclass(frozen=True, kw_only=True)
class SquareColumn(TableColumn):
    stored_type = "square"
    cell_kinds = ("number",)
    onnx_input = ("double", "a number")

    @classmethod
    def accepts(cls, data):
        return data.column.name == "side"

    @classmethod
    def fit(cls, data):
        return cls(name=data.column.name, format=data.column.format)

    @property
    def feature_names(self):
        return [f"{self.name} squared"]

    def encode(self, part, out):
        out[0] = part.columns[self.name].values ** 2

    def sample(self, draws):
        return {self.name: np.sqrt(draws.drawn[:, 0])}

    def describe(self):
        return {"type": "square"}

    def is_valid(self):
        return True

    def export(self, graph, cells, markers):
        return [graph.op("Mul", cells, cells)]


def test_a_new_kind_trains_saves_and_exports(tmp_path, monkeypatch):
    # The order of the kinds matters, and undoing changes to single items would not restore it.
    for module in ("encoding", "fitting"):
        monkeypatch.setattr(f"mlcli.features.{module}.KINDS", {"square": SquareColumn, **KINDS})
    side, other = np.random.default_rng(0).normal(size=(2, 200))
    table, area = {"side": side, "other": other}, 3 * side**2 + other
    mlcli.train(table, area, model="linear", recipe="plain", threads=1).save(tmp_path / "m")
    model = mlcli.load(tmp_path / "m")
    np.testing.assert_allclose(model.predict(table), area, atol=1e-3)
    model.export_onnx(tmp_path / "m.onnx")
    (exported,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, table)
    np.testing.assert_allclose(exported.ravel(), area, atol=1e-3)


@pytest.fixture
def levels(monkeypatch):
    """One column of 60 categories, where there is room for 32."""
    monkeypatch.setattr(category, "_ONE_HOT_CELLS", 2**12)
    return {"state": [f"s{number % 60}" for number in range(600)]}


def test_only_fqi_gets_extra_categories(levels):
    assert mlcli.train(levels, model="pca", threads=1).record["data"]["features"] == 33
    log = levels | {"action": [0, 1] * 300, "reward": [0.0, 1.0, 1.0] * 200}
    log["episode"] = np.arange(600) // 20
    assert mlcli.train(log, model="fqi", epochs=1, threads=1).record["data"]["features"] == 60


def test_a_checkpoint_with_extra_categories_resumes(levels, tmp_path, monkeypatch):
    options = {"model": "autoencoder", "recipe": "plain", "hidden": 4, "threads": 1}
    options["checkpoint"] = str(tmp_path / "run")
    with monkeypatch.context() as older:
        older.setattr("mlcli.api.training.SPLIT_VERSION", 1)
        mlcli.train(levels, epochs=1, **options)
    assert mlcli.train(levels, epochs=2, resume=True, **options).record["data"]["features"] == 60
