"""Write the missing files of `cases.FOLDER`, and the numbers that they must give.

    python -m tests.released.make CHECKOUT

CHECKOUT is a built checkout of release 0.1.0, and does all the work. A file that exists is kept.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from tests.models.examples import saved, shop
from tests.released import cases
from tests.released.cases import FOLDER

# Saves after every step, and dies during the 24th save.
KILL = """
import itertools, os
from mlcli.training import checkpoint, loop, trainee
trainee.FIRST_SLICE_WORK = trainee.SLICE_SECONDS = loop.SLICE_SECONDS = 0
checkpoint.Checkpoint.save_if_due = checkpoint.Checkpoint.save
saves = itertools.count(1)
os.fsync = lambda _: next(saves) == 24 and os.kill(os.getpid(), 9)
"""


def run(line, before=""):
    code = f"{before}\nfrom mlcli.__main__ import run\nrun()"
    done = subprocess.run(
        [sys.executable, "-c", code, *shlex.split(line), "--json", "--threads=1"],
        env={**os.environ, "PYTHONPATH": sys.argv[1]},
        cwd=FOLDER,
        capture_output=True,
        text=True,
    )
    allowed = [-signal.SIGKILL] if before else [0, 2] if line.startswith("predict") else [0]
    assert done.returncode in allowed, (line, done.stderr)
    return None if done.returncode else json.loads(done.stdout)


def codes(rows=80):
    random = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(rows), "D")
    size = random.normal(size=rows).round(3)
    table = pd.DataFrame(
        {
            "size": size,
            "weight": random.normal(size=rows).round(3),
            "zip": random.choice(["00501", "01234", "90210"], rows),
            "day": days.strftime("%Y-%m-%d"),
            "due": random.choice(days[:4].strftime("%a, %d %b %Y"), rows),
            "visits": random.poisson(np.exp(size / 2)) + (size > 1) * size.round(1),
            "grade": np.where(size > 0, "01", "02"),
        }
    )
    return pd.concat([table, table[: rows // 2]])


def counts(rows=100):
    random = np.random.default_rng(0)
    size = random.normal(size=rows)
    amount, claims = np.exp(size + random.normal(size=rows)), random.poisson(np.exp(size / 2))
    return pd.DataFrame({"size": size, "amount": amount, "claims": claims.clip(0, 3)}).round(3)


def make(scratch):
    cases.write_pictures(FOLDER)
    for table in (codes, counts):
        if not (path := FOLDER / f"{table.__name__}.csv").exists():
            table().to_csv(path, index=False)
    if not (FOLDER / "sweep-class-weights").exists():
        run(f"sweep {cases.CLASS_WEIGHTS} --jobs 1 --out sweep-class-weights")
    if not (FOLDER / "orders.csv").exists():
        saved(shop(150, seed=1), FOLDER / "orders.csv")
        saved(shop(12, seed=2).replace({"region": {"AS": "Mars"}}), FOLDER / "new.csv")
    expected = {}
    for name, options in cases.MODELS.items():
        if not (FOLDER / f"{name}.safetensors").exists():
            run(f"train {options} --out {name}.safetensors")
        expected[name] = cases.predictions(run, name)
    for name, options in cases.CHECKPOINTS.items():
        if not (path := FOLDER / f"{name}.safetensors").exists():
            run(f"train {options} --checkpoint {path.name}", before=KILL)
        resumed = run(f"train {options} --resume --checkpoint {shutil.copy(path, scratch)}")
        expected[name] = cases.losses(resumed)
        unbroken = cases.losses(run(f"train {options}"))
        assert np.allclose(expected[name]["train_loss"], unbroken["train_loss"]), name
    for name, options in cases.CORRECTED_RULES.items():
        if not (path := FOLDER / f"{name}.safetensors").exists():
            run(f"train {options} --checkpoint {path.name}", before=KILL)
        resumed = run(f"train {options} --resume --checkpoint {shutil.copy(path, scratch)}")
        expected[name] = cases.losses(resumed)
    for name, options in cases.SWEEPS.items():
        if not (path := FOLDER / name).exists():
            run(f"sweep {options} --jobs 1 --out {name}")
            if name in cases.UNFINISHED:
                log = path / "runs.jsonl"
                log.write_text("".join(log.read_text().splitlines(keepends=True)[:2]))
                (path / "summary.json").unlink()
                next(path.glob("*.safetensors")).unlink()
        copy = shutil.copytree(path, Path(scratch, name))
        expected[name] = cases.ranking(run(f"sweep {options} --jobs 1 --out {copy}"))
    shutil.rmtree(FOLDER / "pictures")
    for partial in FOLDER.glob(".*.partial"):
        partial.unlink()
    lines = [f"{json.dumps(name)}: {json.dumps(v, sort_keys=True)}" for name, v in expected.items()]
    (FOLDER / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        make(folder)
