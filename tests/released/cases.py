"""The commands that made the files of release 0.1.0. They run inside `FOLDER`."""

from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "0.1.0"

_SMALL = "--data shop.csv --hidden 2 --epochs 2"
_PLAIN = (
    "--data shop.csv --recipe plain --hidden 4 --lr 0.01 --val-size 0.2 --scale robust --bins 3"
)
# orders.csv has numbers, categories, dates, yes/no cells and missing values, and five targets.
_KIND = "--data orders.csv --target kind --drop sold,price,cost,late"
_PRICE = "--data orders.csv --target price --drop kind,sold,cost,late"
_SOLD = "--data orders.csv --target sold --drop kind,price,cost,late"
# codes.csv has copies of rows, and columns that are now given other types.
_CODES = "--data codes.csv --time day"
_TINY = "--hidden 4 --ensemble 1 --epochs 3"
_AUTO = "--hidden 6,4 --bins 4 --ensemble 3 --epochs 6"

MODELS = {
    "model-1": f"{_PLAIN} --epochs 3",
    "ensemble-1": f"{_SMALL} --ensemble 2",
    "basis-1": "--data shop.csv --model softmax --basis gaussian --basis-size 3",
    "pca-1": "--data shop.csv --model pca --components 2",
    "kmeans-1": "--data shop.csv --model kmeans --clusters 2",
    "gmm-1": "--data shop.csv --model gmm --clusters 2 --covariance diag",
    "autoencoder-1": f"{_SMALL} --model autoencoder --components 2",
    "vae-1": f"{_SMALL} --model vae --components 2",
    "fqi-1": f"{_SMALL} --model fqi --action kind --reward noise --state size",
    "auto": f"{_KIND} {_AUTO}",
    "regression": f"{_PRICE} {_AUTO}",
    "two-targets": f"--data orders.csv --target price,cost --drop kind,sold,late {_AUTO}",
    "multilabel": f"--data orders.csv --target sold,late --drop kind,price,cost {_AUTO}",
    "class-weights": f"{_SOLD} {_AUTO} --class-weight no=4,yes=1",
    "linear": f"{_PRICE} --model linear",
    "polynomial": f"{_PRICE} --model linear --basis poly --l2 0.1",
    "logistic": f"{_SOLD} --model logistic --class-weight balanced",
    "svm": f"{_KIND} --model svm",
    "images": "--data digits --hidden 6 --ensemble 1 --epochs 3",
}

# All but the first were killed as they saved, in the middle of an epoch.
CHECKPOINTS = {
    "checkpoint-1": f"{_PLAIN} --epochs 5",
    "checkpoint-auto": f"{_KIND} {_AUTO} --bagging",
    "checkpoint-rate-search": f"{_PRICE} --hidden 6 --ensemble 1 --epochs 12 --opt sgd --lr auto",
    "checkpoint-plain": f"{_SOLD} --recipe plain --hidden 6 --epochs 12 --dropout 0.1",
    "checkpoint-vae": "--data shop.csv --model vae --components 2 --hidden 4 --epochs 12 "
    "--batch-size 8",
    "checkpoint-fqi": "--data shop.csv --model fqi --action kind --reward noise --state size "
    "--hidden 4 --epochs 12",
    "checkpoint-codes": f"{_CODES} --hidden 4 --ensemble 1 --epochs 12",
    "checkpoint-pictures": "--data pictures --hidden 4 --ensemble 1 --epochs 30",
}

# Rules that were corrected since, so their later losses are not the release's.
CORRECTED_RULES = {
    f"checkpoint-{name}": f"{_SOLD} --hidden 4 --ensemble 1 --bins 0 --epochs 12 --opt {name}"
    for name in ("vsgd-fd", "bpgrad", "kfac", "yellowfin")
}

SWEEPS = {
    "sweep-1": "--data iris --recipe plain --hidden 4 --opt sgd --epochs 2 --grid lr=0.1,1e9",
    "sweep-unfinished": f"{_KIND} --hidden 4 --ensemble 2 --epochs 3 "
    "--search lr=log:1e-3:0.1 --trials 4",
    "sweep-finished": f"{_PRICE} --hidden 4 --ensemble 1 --epochs 3 --grid lr=0.03,0.001",
    "sweep-copies": f"--data codes.csv {_TINY} --grid lr=0.03,0.01,0.001",
    "sweep-time": f"{_CODES} --target visits {_TINY} --grid lr=0.03,0.01,0.001",
    # Today the first would get the Poisson loss, and the second would be a regression.
    "sweep-amounts": f"--data counts.csv --drop claims {_TINY} --grid lr=0.03,0.01,0.001",
    "sweep-counts": f"--data counts.csv --drop amount {_TINY} --grid lr=0.03,0.01,0.001",
    "sweep-pictures": f"--data pictures {_TINY} --grid lr=0.03,0.01,0.001",
    "sweep-optimizers": f"{_SOLD} --epochs 2 --hidden 4 --grid opt=adam,adamw,sgd",
    "sweep-multilabel": "--data orders.csv --target sold,late --drop kind,price,cost "
    f"{_TINY} --grid lr=0.03,0.01,0.001",
}
# These have only their first two runs, and no summary, as after a kill.
UNFINISHED = SWEEPS.keys() - {"sweep-1", "sweep-finished"}
# Finished, by a measure that has changed since.
CLASS_WEIGHTS = f"{_SOLD} {_TINY} --class-weight no=4 --grid lr=0.03,0.001"


def write_pictures(folder):
    """Of 16 bits, and turned by their EXIF tag."""
    from PIL import Image

    exif = Image.Exif()
    exif[274] = 6
    for number in range(48):
        values = np.arange(1, 25).reshape(4, 6) * (number + 7) * 997 % 40_000 + number % 2 * 20_000
        path = Path(folder, "pictures", "ab"[number % 2], f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(values.astype(np.uint16)).save(path, exif=exif)


def predictions(run, name):
    """The columns of every kind of prediction that the model gives, for rows that it has not seen.
    `run` takes a command line, and returns its JSON, or None if it was refused."""
    data = "digits" if name == "images" else "new.csv"
    columns = {}
    for kind in ("", "--proba", "--anomaly"):
        rows = (run(f"predict {name}.safetensors --data {data} {kind}") or [])[:12]
        columns |= {column: [row[column] for row in rows] for column in (rows or [{}])[0]}
    return columns


def losses(record):
    """Of each epoch, and of the finished model."""
    found = (
        {"final": [record["metrics"]["test"]["loss"]]}
        if "loss" in record["metrics"]["test"]
        else {}
    )
    for name in {"train_loss", "val_loss"} & record["history"][0].keys():
        found[name] = [entry[name] for entry in record["history"]]
    return found


def ranking(summary):
    return {
        name: [entry["params"][name] for entry in summary["ranking"]]
        for name in summary["best"]["params"]
    } | {
        "score": [entry["mean"] for entry in summary["ranking"]],
    }
