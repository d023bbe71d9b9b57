"""What a newcomer sees: the help, and the last lines of a run."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mlcli import __version__
from mlcli.cli import COMMANDS
from mlcli.cli.train_help import EXAMPLES
from mlcli.options import flag
from mlcli.training.settings import Settings
from mlcli.ui.ending import verdict


def test_the_help_is_short_and_help_all_is_whole(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    short = cli("train --help").stdout
    assert len(short.splitlines()) < 70
    assert all(line in short for line in EXAMPLES.values())
    assert "--help-all" in short
    assert "--lookahead" not in short
    whole = cli("train --help-all").stdout
    assert [name for name in Settings.declared() if flag(name)[:12] not in whole] == []


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize("name", ["rents.csv", "it's $(a) `b` *.csv", "-a\x1b[2J\n.csv"])
def test_each_next_command_works_as_a_shell_reads_it(cli, tmp_path, monkeypatch, name):
    def follow(outcome):
        assert outcome.status == 0, outcome.stderr
        assert "\x1b" not in outcome.stderr
        line = f"printf '%s\\0' {outcome.stderr.splitlines()[-1]}"
        words = subprocess.check_output(["bash", "-c", line], text=True).split("\0")[1:-1]
        return cli(shlex.join(words))

    monkeypatch.chdir(tmp_path)
    Path(name).write_text("area@rent\n" + "".join(f"{a}@{9 * a + a % 3}\n" for a in range(40)))
    Path("rents.safetensors").write_text("an earlier model")
    first = cli("train --model linear --delimiter @ --", Path(name))
    assert "for always guessing the mean.\nThe model was not saved." in first.stderr
    second = follow(first)
    assert "Saved the model to" in second.stderr
    assert Path("rents.safetensors").read_text() == "an earlier model"
    assert len(follow(second).stdout.splitlines()) == 41


@pytest.mark.parametrize(
    ("task", "test", "details", "expected"),
    [
        ("regression", {"rmse": 3}, {"baseline": {"rmse": 2}}, "no better than that."),
        ("regression", {"rmse": 1}, {"baseline": {"rmse": 2}}, "guessing the mean."),
        (
            "classification",
            {"accuracy": 0.99, "roc_auc": 0.8},
            {"baseline": {"accuracy": 0.99, "roc_auc": 0.5}, "unbalanced": True},
            "ROC AUC 0.8000, against 0.5000 for guessing at random.",
        ),
    ],
)
def test_the_verdict(task, test, details, expected):
    record = {"data": {"task": task}, "metrics": {"test": test}, "test_details": details}
    assert verdict(record).endswith(expected)


def test_the_first_help_lists_every_command(cli):
    asked, bare = cli("--help"), cli()
    assert all(f"\n  {name} " in asked.stdout for name in COMMANDS)
    assert (bare.stdout, bare.status) == (asked.stdout, 2)


def test_the_version_is_shown_without_loading_typer(cli):
    command = sys.executable, "-X", "importtime", "-m", "mlcli", "--version"
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == cli("--version").stdout == f"mlcli {__version__}\n"
    assert "typer" not in done.stderr
