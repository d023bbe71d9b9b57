import os
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from mlcli.cli import COMMANDS
from mlcli.options import flag
from mlcli.training.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MANUAL = "".join(page.read_text("utf-8") for page in PAGES)


def test_every_command_and_training_option_is_documented():
    names = [f"mlcli {command}" for command in COMMANDS]
    names += [flag(option.name) for option in fields(Settings)]
    assert [name for name in names if not re.search(rf"{name}(?![\w-])", MANUAL)] == []


def test_the_readme_lists_every_page():
    assert [
        page for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text("utf-8")
    ] == []


def test_links_lead_to_pages_and_headings():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            headings = re.findall(
                r"^#+ (.*)", (page.parent / (name or page)).read_text("utf-8"), re.M
            )
            anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert not anchor or anchor in anchors, (page, name, anchor)


@pytest.mark.parametrize(
    ("page", "output"), [("unsupervised", "anomaly_score,anomaly"), ("offline-rl", "\nright,0.5")]
)
def test_the_first_example_runs(page, output, tmp_path):
    example = (ROOT / "docs" / f"{page}.md").read_text("utf-8").split("```sh")[1].split("```")[0]
    commands = 'python() { "$0" "$@"; }; mlcli() { python -m mlcli "$@"; }'
    done = subprocess.run(
        ["bash", "-ec", commands + example, sys.executable],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT), "MLCLI_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert output in done.stdout
