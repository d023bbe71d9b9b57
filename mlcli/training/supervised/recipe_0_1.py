"""The auto recipe of version 0.1, for the remaining runs of a sweep that it began.

A sweep's folder holds the settings of its finished runs only. The others must get the same recipe,
or the ranking would compare recipes."""

import math

import numpy as np

from mlcli.data import Dataset
from mlcli.training.settings import Settings
from mlcli.training.supervised.table_recipe import Defaults, can_bag, probabilities, within

WIDTH, MANY_IMAGES = 256, 10_000
_IMAGES: Defaults = {
    "hidden": (512, 256),
    "batch_size": 128,
    "epochs": 20,
    "schedule": "cosine",
    "warmup": 1.0,
    "dropout": 0.15,
}
_IMAGE_STEPS: Defaults = {"lr": 0.002, "decay": 0.05}
_TABLE_STEPS: Defaults = {
    "lr": 0.008,
    "opt_arg": {"beta2": 0.95},
    "decay": 0.1,
    "init": "zero-last",
    "layer_rates": "fan-in",
}


def _table(given: Settings, dataset: Dataset, rows: int) -> Defaults:
    kinds = [dataset.main.columns[name].format.kind for name in dataset.roles.inputs]
    numbers = kinds.count("number") + kinds.count("date")
    features = int(np.prod(dataset.image_shape or len(kinds)))
    bins = int(min(48, math.sqrt(rows) / 4, min(2048, 2**25 / rows) / numbers)) if numbers else 0
    bins = bins if bins >= 4 and given.scale != "none" else 0
    batch = within(2 ** round(math.log2(rows / 32)), 32, 256)
    epochs = within(2500 / math.ceil(0.8 * rows / batch), within(10**7 / rows, 2, 10), 200)
    work = WIDTH * (features + bins * numbers + WIDTH) * epochs * rows * (1 + 32 / batch)
    members = within(1e12 / work, 1, 5)

    bags = given.bagging
    if bags is None:
        bags = (given.ensemble or members) > 1 and can_bag(given, dataset)
    validation = {"bagging": True} if bags else {"val_size": min(0.15, round(20_000 / rows, 5))}
    validated = rows >= 50 if given.val_size is None else given.val_size > 0
    sparsity = 0.01 if dataset.task == "regression" else 0.2
    return {
        "scale": "auto" if dataset.image_shape else "robust",
        "bins": bins,
        "hidden": (WIDTH, WIDTH),
        "ensemble": members,
        "batch_size": batch,
        "epochs": epochs,
        "schedule": "cosine",
        "dropout": 0.2,
        "l1": float(f"{sparsity / max(rows, 400):.2g}"),
        "average": "auto",
        "init": "lecun",
        "patience": max(epochs // 4, 5) if validated and given.epochs is None else None,
        **(validation if rows >= 50 else {}),
        **probabilities(given, dataset, validated, 0.1),
    }


def defaults(given: Settings, dataset: Dataset, rows: int) -> Defaults:
    """For a network with hidden layers. `rows` are those outside the test part."""
    if dataset.image_shape and rows >= MANY_IMAGES:
        recipe, steps = _IMAGES, _IMAGE_STEPS
    else:
        recipe, steps = _table(given, dataset, rows), _TABLE_STEPS
    return recipe | (steps if given.opt in (None, "adam", "adamw") else {"lr": "auto"})
