"""A good value for every option, and the small files that the commands run on."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import mlcli

# Not a number, a known word, a column, a file or a path that can be written.
BAD = "absent/nonsense"

# Each command with what it needs. A case's own options replace these.
COMMANDS = {
    "train": "--data table.csv --recipe plain --epochs 2 --threads 1 --json",
    "predict": "model --data table.csv --threads 1",
    "explain": "model --data table.csv --threads 1",
    "eval": "model --data table.csv",
    "sample": "mixture",
    "inspect": "model --data table.csv",
    "drift": "model --data table.csv",
    "export": "model --onnx model.onnx",
    "sweep": "--data table.csv --recipe plain --epochs 4 --jobs 1 --json --search lr=log:1e-3:1 "
    "--trials 3",
    "compare": "--data table.csv --epochs 1 --jobs 1 --json --opt adam --seeds 1",
    "report": "mixture --html page.html",
    "minimize": "quadratic --steps 9 --json",
    "bench": "--shape 3,2 --rows 16 --repeats 1 --threads 1 --only epochs --json",
    "datasets": "show --data table.csv",
    "optimizers": "",
}


@dataclass(frozen=True)
class Case:
    good: str = ""  # a switch has no value
    needs: str = ""  # given both with and without the option
    bad: str | None = BAD  # None if any text is valid
    # Why the walk does not look for an effect: where else it is tested, or that there is none.
    excuse: str = ""


_LOG = "--data log.csv --model fqi --hidden 2"
_NAMED = "--model fqi --hidden 2 --data log.csv --state s,t --next-state s2,t2"
_STEPS = "--data episodes.csv --model fqi --hidden 2 --state s --episode e"
_GMM = "--model gmm --clusters 2"
_TIMED = "Timings always differ, so `test_bench_plans_other_work` looks at the plan."
_BF16 = "It needs the instructions or their emulation: tests/training/test_precision.py"
_VAE = "--model vae --hidden 2"

# By the command that declares the option. Those that inherit it share the case.
# The options that shape a supervised model have theirs in tests/training/test_options.py.
CASES = {
    "train": {
        "help_all": Case(excuse="It trains nothing: tests/cli/test_first_run.py"),
        "precision": Case("bf16", excuse=_BF16),
        "data": Case("other.csv"),
        "labels": Case("labels.idx", "--data images.idx"),
        "sheet": Case("other", "--data book.xlsx"),
        "delimiter": Case("@", "--data marks.csv"),
        "decimal": Case(",", "--data thousands.csv"),
        "encoding": Case("cp1251", "--data cyrillic.csv"),
        "header": Case(needs="--data numbers.csv"),
        "skip_rows": Case("5", "--data numbers.csv"),
        "missing": Case("3", bad=None),
        "skip_bad_rows": Case(needs="--data ragged.csv"),
        "date_order": Case("dmy", "--data dates.csv"),
        "annotations": Case("notes.csv", "--data pictures/a"),
        "image_size": Case("2", "--data pictures"),
        "cifar_labels": Case("coarse", "--data cifar"),
        "target": Case("a"),
        "drop": Case("a"),
        "categorical": Case("b"),
        "text": Case("b"),
        "numeric": Case("id", "--data ids.csv"),
        "weights": Case("b"),
        "exposure": Case("b", "--loss poisson"),
        "group": Case("b"),
        "time": Case("a"),
        "task": Case("regression"),
        "test": Case("other.csv"),
        "test_labels": Case(
            "labels.idx", "--data images.idx --labels labels.idx --test images.idx"
        ),
        "test_size": Case("0.5"),
        "val_size": Case("0.5"),
        "scale": Case("none"),
        "augment": Case("shift,flip", "--data images.idx --labels labels.idx"),
        "threads": Case("2"),
        "backend": Case("numpy"),
        "device": Case("cpu", excuse="Its only value is the default."),
        "seed": Case("1"),
        "from_": Case("model"),
        "refit": Case(needs="--out saved"),
        "cv": Case("2"),
        "out": Case("saved"),
        "cost": Case("fn=9"),
        "optimize": Case("f1"),
        "positive": Case("0"),
        "time_limit": Case("1e-9"),
        "checkpoint": Case("saved"),
        "resume": Case(needs="--checkpoint state"),
        "components": Case("1", "--model pca --epochs OFF"),
        "clusters": Case("3", "--model kmeans"),
        "covariance": Case("diag", _GMM),
        "variance_floor": Case("0.5", _GMM),
        "restarts": Case("4", "--model kmeans"),
        "tolerance": Case("100", "--model kmeans --clusters 5 --epochs 9 --init random"),
        "binarise": Case(needs=f"{_VAE} --data images.idx --labels labels.idx"),
        "noise": Case("3", _VAE),
        "anomaly_rate": Case("0.4", f"{_GMM} --out saved"),
        "state": Case("s", f"{_LOG} --next-state s2"),
        "next_state": Case("t2", f"{_LOG} --state s"),
        "action": Case("u", _NAMED),
        "reward": Case("u", _NAMED),
        "terminal": Case("u", _NAMED),
        "timeout": Case("u", _STEPS),
        "episode": Case("e", _NAMED),
        "episode_limit": Case("5", _STEPS),
        "discount": Case("0.5", _NAMED),
        "conservative": Case("3", _NAMED),
        "logged_share": Case("0.9", _NAMED),
        "config": Case("seed.toml"),
        "json": Case(needs="--json OFF"),
        "quiet": Case(),
    },
    "predict": {
        "data": Case("other.csv"),
        "proba": Case(),
        "threshold": Case("1"),
        "interval": Case("0.5", "line"),
        "anomaly": Case(needs="mixture --data mixed.csv"),
        "keep": Case("a"),
        "out": Case("saved"),
        "raw": Case(needs="--data formulas.csv --keep note"),
    },
    "explain": {"top": Case("1"), "target": Case("b", "pair")},
    "inspect": {"effect": Case("a", "--data OFF")},
    "sample": {
        "count": Case("3"),
        "seed": Case("1"),
        "out": Case("saved"),
        "raw": Case(),
    },
    "drift": {"fail": Case(excuse="It changes only the exit status: tests/cli/test_drift.py")},
    "export": {"onnx": Case("other.onnx"), "c": Case("model.c", "--onnx OFF")},
    "sweep": {
        "grid": Case("hidden=2,3"),
        "search": Case("l2=log:1e-3:1"),
        "trials": Case("2"),
        "strategy": Case("grid"),
        "round_size": Case("1", "--strategy anneal --trials 8 --epochs 1"),
        "seeds": Case("2"),
        "metric": Case("accuracy"),
        "jobs": Case("2", excuse="It changes only the time taken."),
        "scheduler": Case(bad="tcp://", excuse="tests/search/test_cluster.py"),
        "out": Case("saved", bad="table.csv"),
        "threads": Case("2", excuse="It changes only the time taken."),
        "halving": Case(),
        "halving_factor": Case("2", "--halving"),
        "min_epochs": Case("2", "--halving --epochs 9 --trials 9"),
    },
    "compare": {
        "opt": Case("sgd"),
        "schedule": Case("cosine"),
        "tune": Case("lr", "--trials 2"),
        "recipe": Case("auto", "--hidden 2 --ensemble 1"),
    },
    "report": {"html": Case("other.html", excuse="tests/search/test_report.py")},
    "minimize": {
        "html": Case("page.html"),
        "start": Case("3,4"),
        "dimensions": Case("3"),
        "bounds": Case("1:2", "--opt random"),
        "opt": Case("sgd"),
        "steps": Case("3"),
        "epochs": Case("3", "--steps OFF"),
        "lr": Case("0.5"),
        "opt_arg": Case("beta1=0.1"),
        "schedule": Case("cosine"),
        "schedule_arg": Case("scale=9", "--schedule inverse"),
        "warmup": Case("3"),
        "clip_norm": Case("0.01", "--opt sgd"),
        "clip_value": Case("0.01", "--opt sgd"),
        "cautious": Case(needs="--lr 1"),
        "lookahead": Case("2"),
        "lookahead_share": Case("0.1", "--lookahead 2"),
        "average": Case("1"),
        "average_from": Case("0.5", "--average 1"),
        "seed": Case("1", "--opt random"),
    },
    "bench": {
        "only": Case("kernels", excuse="Timing the kernels takes seconds."),
        "workload": Case("table", excuse=_TIMED),
        "peers": Case(excuse="It needs the peers, which take seconds to load."),
        "shape": Case("4,2", excuse=_TIMED),
        "batch_size": Case("4", excuse=_TIMED),
        "rows": Case("8", excuse=_TIMED),
        "activation": Case("tanh", excuse=_TIMED),
        "precision": Case("bf16", excuse=_BF16),
        "repeats": Case("2", excuse="It changes only the timings."),
        "threads": Case("2", excuse="It changes only the timings."),
    },
    "optimizers": {
        "search": Case("sign", "--json", bad=None),
        "family": Case("classic", "--json"),
        "evidence": Case("oracle", "--json"),
        "available": Case(needs="--json"),
        "markdown": Case(needs="--family classic"),
    },
}


def _idx(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_files():
    """Into the working folder."""
    random, n = np.random.default_rng(0), np.arange(40)
    table = pd.DataFrame({"a": random.random(40), "b": n % 7 + 1, "y": n % 2})
    log = pd.DataFrame(random.random((40, 5)), columns=["s", "t", "s2", "t2", "reward"])
    log = log.assign(action=n % 2, u=(n % 3 == 2) * 1, e=n // 5, done=(n % 5 == 4) * 1)
    for name, frame in {
        "table": table,
        "other": table.assign(a=random.random(40)),
        "thousands": table.assign(a=[f"{i + 1},{i * 7 + 101}" for i in n]),
        "dates": table.assign(a=[f"{i % 12 + 1:02}/{i % 11 + 1:02}/2020" for i in n]),
        "ids": table.assign(id=n + 1)[["id", "a", "y"]],
        "formulas": table.assign(note="=A1+1"),
        "log": log,
        "episodes": log[["s", "action", "reward", "u", "e", "done"]],
        "notes": pd.DataFrame({"file": [f"{i}.png" for i in range(10)], "y": n[:10] % 2}),
    }.items():
        frame.to_csv(f"{name}.csv", index=False)
    with pd.ExcelWriter("book.xlsx") as book:
        table.to_excel(book, sheet_name="table", index=False)
        table[:30].to_excel(book, sheet_name="other", index=False)
    table.to_csv("marks.csv", index=False, sep="@")
    table.to_csv("numbers.csv", index=False, header=False)
    table.assign(y=["да", "нет"] * 20).to_csv("cyrillic.csv", index=False, encoding="cp1251")
    Path("ragged.csv").write_text(table.to_csv(index=False).replace(",3,", ",3,3,", 1))
    Path("seed.toml").write_text("seed = 1")

    Path("images.idx").write_bytes(_idx(random.integers(256, size=(40, 3, 3), dtype=np.uint8)))
    Path("labels.idx").write_bytes(_idx((n % 2).astype(np.uint8)))
    for label in "ab":
        Path("pictures", label).mkdir(parents=True)
        for i, pixels in enumerate(random.integers(256, size=(10, 4, 4), dtype=np.uint8)):
            Image.fromarray(pixels).save(f"pictures/{label}/{i}.png")
    records = random.integers(256, size=(12, 3074), dtype=np.uint8)
    records[:, 0], records[:, 1] = n[:12] % 2, n[:12] % 3
    Path("cifar").mkdir()
    for part in ("train", "test"):
        Path("cifar", f"{part}.bin").write_bytes(records.tobytes())

    mlcli.train("table.csv", recipe="plain", epochs=1, threads=1, out="model", checkpoint="state")
    mlcli.train("table.csv", model="linear", val_size=0.3, out="line")
    mlcli.train(table, target="y,b", model="linear", out="pair")
    mlcli.train(table.assign(c=["=A1+1", "x"] * 20), model="gmm", clusters=1, out="mixture")
    table.assign(c="x").to_csv("mixed.csv", index=False)
