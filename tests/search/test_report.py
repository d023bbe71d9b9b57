import csv
import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import mlcli
from mlcli.engine import open_backend
from mlcli.models.file import load_model
from mlcli.search.overview import read_overview
from mlcli.training import diagnostics

SCRIPT, BREAKOUT = "<script>alert(1)</script>", "</svg><img src=x>$a_$"
SMALL = "--recipe plain --hidden 8 --epochs 3"


class Page(HTMLParser):
    """Reading one also checks that it runs nothing and fetches nothing."""

    def __init__(self, path):
        super().__init__()
        self.texts, self.tag = {}, None
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tag = tag
        assert tag not in ("script", "img", "link", "iframe", "object", "a")
        for name, value in attributes:
            assert not name.startswith("on")
            assert not name.endswith(("href", "src")) or value.startswith(("#", "data:"))

    def handle_data(self, data):
        if data.strip():
            self.texts.setdefault(self.tag, []).append(data.strip())

    def __getitem__(self, tag):
        """The texts that open elements of this kind. Those in charts are `text`."""
        return self.texts.get(tag, [])


@pytest.fixture
def page_of(cli, tmp_path):
    def write(*command):
        outcome = cli(*command, "--html", tmp_path / "page.html")
        assert outcome.status == 0, outcome.stderr
        return Page(tmp_path / "page.html")

    return write


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "rows.csv"
    with path.open("w", newline="") as file:
        rows = np.random.default_rng(0).normal(size=(120, 2))
        csv.writer(file).writerows(
            [[SCRIPT, "b", "y", "label"]]
            + [[a, b, 2 * a + b, SCRIPT if a > 0 else BREAKOUT] for a, b in rows]
        )
    return path


def test_a_sweep_has_every_section_and_names_stay_text(cli, tmp_path, table, page_of):
    grid = "--opt sgd --grid lr=0.01,0.1,1e9 --seeds 2 --json --out"
    summary = cli("sweep", SMALL, "--data", table, grid, tmp_path / "s").json
    page = page_of("report", tmp_path / "s")
    sections = {"Ranking", "Learning curves of the leaders", "Sensitivity", "Confusion matrix"}
    assert sections | {"Importances", "Loss landscape"} <= set(page["h2"])
    assert "Not on this page" not in page["h2"]
    assert page["text"].count(SCRIPT) == 4 and page["text"].count(BREAKOUT) == 2
    assert SCRIPT in page["td"] and "diverged" in page["td"]
    assert any(cell.startswith(f"{summary['best']['score']:#.4g} ±") for cell in page["td"])


def test_bands_span_the_seeds(cli, tmp_path, runs_in):
    assert cli("sweep --data iris", SMALL, "--grid lr=0.1,1e-4 --seeds 3 --out", tmp_path).stdout
    band = read_overview(tmp_path).bands["val_loss"][0]
    own = [run for run in runs_in(tmp_path) if run["params"] == band.params == {"lr": 0.1}]
    curves = np.array([[entry["val_loss"] for entry in run["history"]] for run in own])
    expected = curves.min(axis=0), curves.mean(axis=0), curves.max(axis=0)
    np.testing.assert_allclose((band.low, band.mean, band.high), expected)


def test_a_comparison_shows_each_optimizers_rates_even_unfinished(cli, tmp_path, page_of):
    out, options = tmp_path / "c", "--opt adam,lion --trials 3 --seeds 2 --out"
    assert cli("compare --data iris", SMALL, options, out).status == 0
    (out / "best.safetensors").unlink()
    log = out / "runs.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:7])[:-9])
    page = page_of("report", out)
    assert {"adam", "lion", "lr"} <= set(page["text"]) and "Ranking" not in page["h2"]
    assert "It is not complete: up to 10 runs are planned." in page["p"]


def test_sensitivity_names_the_schedules_and_the_length_of_halved_runs(cli, tmp_path, page_of):
    grid = "--grid lr=0.1,0.01 --grid schedule=constant,cosine --halving --out"
    assert cli("sweep --data iris", SMALL, grid, tmp_path / "s").status == 0
    page = page_of("report", tmp_path / "s")
    assert page["text"].count("cosine") == 2  # the rate's legend, and the schedule's own axis
    assert any(line.endswith("end at epoch 1.") for line in page["p"])


def test_residuals_and_the_landscape_agree_with_the_models_scores(tmp_path, table):
    options = {"recipe": "plain", "hidden": 8, "target": "y", "out": str(tmp_path / "m")}
    metrics = mlcli.train(table, **options).record["metrics"]
    backend = open_backend("c", 1)
    model = load_model(tmp_path / "m", backend)
    report_data = diagnostics.recorded_data(model)
    _, errors = diagnostics.residuals(model, report_data.held_out.rows)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(metrics["test"]["rmse"], rel=1e-5)
    losses = diagnostics.loss_landscape(model, report_data, backend).losses
    assert losses[10, 10] == pytest.approx(metrics["train"]["loss"], rel=1e-5)
    assert losses.max() > 2 * losses[10, 10]


def test_changed_data_is_not_passed_off_as_the_runs(cli, tmp_path, table, page_of):
    model, kept = tmp_path / "m", shutil.copy(table, tmp_path / "kept.csv")
    assert cli("train", SMALL, "--target y --data", table, "--out", model).status == 0
    table.write_text(table.read_text().replace("-", ""))
    page = page_of("report", model)
    assert not {"Residuals", "Loss landscape"} & set(page["h2"])
    assert any("does not give its run's scores now" in line for line in page["p"])
    assert {"Residuals", "Loss landscape"} <= set(page_of("report", model, "--data", kept)["h2"])


def test_a_model_without_labels_shows_its_own_figures(cli, tmp_path, page_of):
    assert cli("train --model pca --components 2 --out", tmp_path / "m").status == 0
    assert "What it has learned" in page_of("report", tmp_path / "m")["h2"]


@pytest.mark.parametrize("function", ["quadratic", "rosenbrock", "valley --dimensions 4"])
def test_paths_stay_in_view_beside_a_divergence(page_of, function):
    page = page_of("minimize", function, "--opt adam,sgd,anneal --lr 0.1,1e4 --steps 20")
    assert {"adam", "anneal", "sgd (diverged)"} <= set(page["text"])
    ticks = page["text"][: page["text"].index("adam")]
    numbers = [float(t.replace("−", "-")) for t in ticks if t[-1].isdigit() and t[0] not in "xd"]
    assert 0 < max(map(abs, numbers)) < 1e4


def test_contours_leave_out_where_ones_own_function_is_undefined(tmp_path, page_of):
    # Windows allows no angle brackets in a file's name.
    name = "&lt;svg&gt;$a_$" if sys.platform == "win32" else BREAKOUT.replace("/", "")
    code = tmp_path / f"{name}.py"
    code.write_text("import math\nf = lambda x: x[0] - math.log(x[0]) + x[1] ** 2")
    page = page_of("minimize", Path(f"{code}:f"), "--start 0.5,1 --steps 5")
    assert page["h1"] == [f"{code}:f in 2 dimensions"] and "x2" in page["text"]


def test_mistakes_are_refused_and_no_input_is_replaced(cli, tmp_path, table, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("sweep", SMALL, "--data rows.csv --seeds 1 --out s").status == 0
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for options, said in (
        ("s", "--html is missing"),
        (". --html p", "holds no sweep"),
        ("rows.csv --html p", "rows.csv"),
        ("s --html s/runs.jsonl", "would replace"),
        ("s --html rows.csv", "would replace"),
        ("s/best.safetensors --html s/best.safetensors", "would replace"),
        ("s --html p --delimiter ;", "no effect"),
    ):
        outcome = cli("report", options)
        assert outcome.status == 2 and said in outcome.stderr, options
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
