"""Files that release 0.1.0 stored give the numbers that it gave. Never make them anew to pass."""

import json
import shutil
from pathlib import Path

import pytest

from mlcli.models.file import FAMILIES
from tests.models.examples import unpacked
from tests.released import cases
from tests.released.cases import FOLDER

EXPECTED = json.loads((FOLDER / "expected.json").read_text())
# Instruction sets round differently, and training carries the differences on.
PREDICTED, TRAINED = 1e-4, 1e-3


@pytest.fixture(autouse=True)
def in_a_copy(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "copy"))
    if "pictures" in request.node.name:
        cases.write_pictures(".")


@pytest.fixture
def run(cli):
    def run(line):
        done = cli(line, "--json --threads 1")
        is_optional = line.endswith(("--proba", "--anomaly"))
        return None if is_optional and done.status == 2 else done.json

    return run


def assert_as_released(found, name, tolerance):
    assert EXPECTED[name]
    for column, values in EXPECTED[name].items():
        near = [pytest.approx(v, tolerance, 1e-5) if isinstance(v, float) else v for v in values]
        assert found[column] == near, column


def test_every_released_family_has_a_file():
    stored = {unpacked(f"{name}.safetensors")[0]["model"]["family"] for name in cases.MODELS}
    assert len(stored) == 8 and stored <= set(FAMILIES)


@pytest.mark.parametrize("name", cases.MODELS)
def test_a_model_predicts_the_same(run, name):
    assert_as_released(cases.predictions(run, name), name, PREDICTED)
    digest = unpacked(f"{name}.safetensors")[0]["record"]["weights_sha256"]
    assert run(f"inspect {name}.safetensors")["weights_sha256"] == digest


@pytest.mark.parametrize("name", cases.CHECKPOINTS)
def test_a_checkpoint_resumes_to_the_same_losses(run, name):
    earlier = unpacked(f"{name}.safetensors")[1]["history.train_seconds"].tolist()
    record = run(f"train {cases.CHECKPOINTS[name]} --resume --checkpoint {name}.safetensors")
    assert_as_released(cases.losses(record), name, TRAINED)
    # A run that started afresh would have the same losses, but times of its own.
    seconds = [entry["train_seconds"] for entry in record["history"]]
    assert 0 < len(earlier) < len(seconds) and seconds[: len(earlier)] == earlier


@pytest.mark.parametrize("name", cases.CORRECTED_RULES)
def test_a_checkpoint_of_a_corrected_rule_resumes_under_the_new_rule(run, name):
    earlier = unpacked(f"{name}.safetensors")[1]["history.train_loss"].tolist()
    record = run(f"train {cases.CORRECTED_RULES[name]} --resume --checkpoint {name}.safetensors")
    losses, released = cases.losses(record)["train_loss"], EXPECTED[name]["train_loss"]
    assert 0 < len(earlier) < len(losses) == len(released) and losses[: len(earlier)] == earlier
    assert losses[-1] < 1.25 * released[-1]


@pytest.mark.parametrize("name", cases.SWEEPS)
def test_a_sweep_resumes_to_the_same_ranking(run, name):
    earlier = Path(name, "runs.jsonl").read_text()
    summary = run(f"sweep {cases.SWEEPS[name]} --jobs 1 --out {name}")
    assert summary["resumed"] == 2 and Path(name, "runs.jsonl").read_text().startswith(earlier)
    assert_as_released(cases.ranking(summary), name, TRAINED)
    assert Path(summary["model"]).is_file()


def test_a_resumed_sweep_keeps_its_recipe(run):
    run(f"sweep {cases.SWEEPS['sweep-unfinished']} --jobs 1 --out sweep-unfinished")
    lines = Path("sweep-unfinished/runs.jsonl").read_text().splitlines()
    first, last = (json.loads(lines[place])["config"] for place in (0, -1))
    assert [name for name in first if first[name] != last[name]] == ["lr"]
    assert not last["sparse"]


def test_a_sweep_that_parts_copies_says_so(cli):
    done = cli(f"sweep {cases.SWEEPS['sweep-copies']} --jobs 1 --threads 1 --out sweep-copies")
    assert "scores are too good" in " ".join(done.stderr.split())


def test_accuracy_has_one_meaning_in_a_ranking(run):
    summary = run(f"sweep {cases.SWEEPS['sweep-multilabel']} --jobs 1 --out sweep-multilabel")
    for scores in (entry[part] for entry in summary["ranking"] for part in ("val", "test")):
        assert scores["accuracy"] == scores["exact_match"]


def test_a_sweep_whose_measure_changed_opens_but_takes_no_new_run(cli, run):
    line = f"sweep {cases.CLASS_WEIGHTS} --jobs 1 --out sweep-class-weights"
    stored = json.loads(Path("sweep-class-weights/summary.json").read_text())
    assert run(line)["ranking"] == stored["ranking"]
    assert len(run("predict sweep-class-weights/best.safetensors --data new.csv")) == 12

    log = Path("sweep-class-weights/runs.jsonl")
    log.write_text(first := log.read_text().splitlines(keepends=True)[0])
    done = cli(line)
    assert done.status == 2 and "--class-weight is now" in done.stderr
    assert "another folder" in done.stderr and log.read_text() == first


@pytest.mark.parametrize(
    "line",
    [
        f"sweep {cases.SWEEPS['sweep-copies']} --out sweep-copies",
        f"train {cases.CHECKPOINTS['checkpoint-codes']} --resume "
        "--checkpoint checkpoint-codes.safetensors",
    ],
    ids=["sweep", "checkpoint"],
)
def test_other_data_is_refused(cli, line):
    path = Path("codes.csv")
    path.write_text(path.read_text().replace("90210", "90211"))
    done = cli(line)
    assert done.status == 2 and "has changed, or mlcli now reads it differently" in done.stderr


@pytest.mark.parametrize(
    ("name", "headings"),
    [
        ("sweep-1", ["Ranking"]),
        ("sweep-unfinished", ["Ranking"]),
        ("sweep-class-weights", ["Ranking"]),
        ("sweep-finished", ["Ranking", "Residuals"]),
    ],
)
def test_a_sweep_has_a_report(run, name, headings):
    run(f"report {name} --html page.html")
    page = Path("page.html").read_text("utf-8")
    assert all(f">{heading}</h" in page for heading in headings)


def test_a_model_protects_its_training_file(cli):
    done = cli("predict auto.safetensors --data new.csv --out orders.csv")
    assert done.status == 2 and "trained" in done.stderr
