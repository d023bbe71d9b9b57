"""The auto recipe for tables and small sets of images. docs/recipe.md has the reasons.

Only patience depends on --epochs, so a run can be resumed with more of both."""

import math
from typing import Any

import numpy as np

from mlcli.data import Dataset
from mlcli.data.splits import DEFAULT_TEST_SIZE
from mlcli.features.fitting import has_long_rows
from mlcli.quick_dataclass import dataclass
from mlcli.training.settings import Settings
from mlcli.training.supervised import rule_recipe

Defaults = dict[str, Any]


@dataclass(frozen=True)
class Effort:
    width: int
    members: int
    epochs: float  # times the square root of the rows
    bins: int
    crosses: int
    # With text or a sparse matrix, a row has so many entries that they are most of the work.
    sparse_width: int
    sparse_members: int


EFFORTS = {
    "fast": Effort(64, 1, 1000, 16, 6, 16, 1),
    "normal": Effort(96, 2, 3200, 32, 40, 32, 2),
    "best": Effort(128, 8, 3600, 48, 60, 64, 5),
}
FEWEST_EPOCHS, MOST_EPOCHS = 2, 200
FEWEST_SPARSE_EPOCHS, FEWEST_SPARSE_STEPS = 3, 250
FEWEST_BINS, BINS_IN_ALL, DENSE_BIN_CELLS = 4, 2048, 2**25
FEWEST_VALIDATED_ROWS, MOST_VALIDATION_ROWS, FEWEST_GROUPS = 50, 10_000, 20
# Between these numbers of rows, the regularisation that a small table needs fades out.
SMALL, LARGE = 1000, 16_000
# On a small table, and on a large one.
DROPOUT, SMOOTHING, RATE = (0.2, 0.05), (0.1, 0.0), (0.008, 0.01)
SPARSITY = {"regression": 0.01, "classification": 0.2, "multilabel": 0.2}  # --l1 times the rows


def within(value: float, lowest: int, highest: int) -> int:
    return max(lowest, min(highest, int(value)))


def training_rows(given: Settings, dataset: Dataset) -> int:
    """Outside the test part."""
    default_share = DEFAULT_TEST_SIZE if dataset.test_usable is None else 0
    share = default_share if given.test_size is None else given.test_size
    return max(1, round(dataset.rows * (1 - share)))


def _smallness(rows: int) -> float:
    return float(np.clip(math.log(LARGE / rows) / math.log(LARGE / SMALL), 0, 1))


def _between(small: float, large: float, rows: int) -> float:
    return round(large + (small - large) * _smallness(rows), 4)


def _bins(given: Settings, dataset: Dataset, rows: int, most: int) -> int:
    if given.scale == "none" or dataset.main.pixels is not None:
        return 0
    kinds = [dataset.main.columns[name].format.kind for name in dataset.roles.inputs]
    if not (numbers := kinds.count("number") + kinds.count("date")):
        return 0
    room = min(BINS_IN_ALL, math.inf if given.sparse else DENSE_BIN_CELLS / rows) / numbers
    bins = int(min(most, math.sqrt(rows) / 4, room))
    return bins if bins >= FEWEST_BINS else 0


def can_bag(given: Settings, dataset: Dataset) -> bool:
    if given.val_size is not None or dataset.roles.time:
        return False
    if not (group := dataset.roles.group):
        return True
    return len(np.unique(dataset.main.columns[group].values[dataset.usable])) >= FEWEST_GROUPS


def _validation(given: Settings, dataset: Dataset, rows: int, members: int) -> Defaults:
    if rows < FEWEST_VALIDATED_ROWS:
        return {}
    if members > 1 and can_bag(given, dataset) if given.bagging is None else given.bagging:
        return {"bagging": True, "bagging_folds": 5 if rows < 5000 else 10}
    return {"val_size": min(_between(0.15, 0.1, rows), round(MOST_VALIDATION_ROWS / rows, 5))}


def probabilities(given: Settings, dataset: Dataset, validated: bool, smoothing: float) -> Defaults:
    """Smoothed labels teach better boundaries, but only calibration undoes their doubt."""
    if not (validated and str(given.loss).endswith("cross-entropy")) or given.calibrate is False:
        return {}
    if dataset.class_numbers is None:
        return {"calibrate": True}
    counts = np.bincount(dataset.class_numbers[dataset.usable])
    # More would drown a rare class in the share that every row gives it.
    share = round(smoothing * counts.min() / counts.mean(), 3)
    return {"calibrate": True, "label_smoothing": share}


def _shape(given: Settings, dataset: Dataset, rows: int, effort: Effort) -> Defaults:
    epochs = within(effort.epochs / math.sqrt(rows), FEWEST_EPOCHS, MOST_EPOCHS)
    batch = within(2 ** round(math.log2(rows / 64)), 32, 256)
    if given.sparse and has_long_rows(dataset):
        batch = min(batch, 64)
        enough_steps = min(epochs, FEWEST_SPARSE_STEPS * batch // rows)
        return {
            "hidden": (effort.sparse_width,) * 2,
            "ensemble": effort.sparse_members,
            "epochs": max(FEWEST_SPARSE_EPOCHS, epochs // 8, enough_steps),
            "batch_size": batch,
        }
    # More classes need more units, and a small table can afford more members.
    has_many_classes = dataset.task == "classification" and len(dataset.targets[0].classes) > 2
    members = effort.members
    return {
        "hidden": (effort.width * (3 if has_many_classes else 2) // 2,) * 2,
        "ensemble": max(members, 5) if members > 1 and rows < 5000 else members,
        "epochs": epochs,
        "batch_size": batch,
    }


def defaults(given: Settings, dataset: Dataset, rows: int) -> Defaults:
    effort = EFFORTS[given.effort or "normal"]
    optimizer = rule_recipe.optimizer_for(given, dataset)
    shape = rule_recipe.sized(optimizer, _shape(given, dataset, rows, effort))
    validation = _validation(given, dataset, rows, given.ensemble or shape["ensemble"])
    validated = bool(validation) if given.val_size is None else given.val_size > 0
    sparsity = SPARSITY[str(dataset.task)]
    sparse = {"target_means": effort.crosses, "entry_dropout": 0.1, "linear_path": True}
    return {
        "scale": "clipped" if dataset.main.pixels is None else "auto",
        "bins": _bins(given, dataset, rows, effort.bins),
        "schedule": "cosine",
        "dropout": _between(*DROPOUT, rows),
        "l1": float(f"{sparsity / max(rows, 400):.2g}"),
        "average": "auto",
        "init": "lecun",
        # Whoever names the epochs expects them all.
        "patience": max(shape["epochs"] // 5, 2) if validated and given.epochs is None else None,
        **shape,
        **(sparse if given.sparse else {}),
        **validation,
        **probabilities(given, dataset, validated, _between(*SMOOTHING, rows)),
    }


def adam_steps(rows: int) -> Defaults:
    return {
        "lr": _between(*RATE, rows),
        "opt_arg": {"beta2": 0.95},
        "decay": 0.1,
        "init": "zero-last",
        "layer_rates": "fan-in",
    }
