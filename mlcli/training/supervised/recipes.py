"""The defaults that a recipe gives to whatever the user left out."""

import math

from mlcli.data import Dataset
from mlcli.training.settings import Settings
from mlcli.training.supervised import image_recipe, recipe_0_1, rule_recipe, table_recipe
from mlcli.training.supervised.table_recipe import Defaults, within

PLAIN_LAYERS = {
    "hidden": (256, 128),
    "activation": "relu",
    "dropout": 0.0,
    "bins": 0,
    "init": "he",
    "layer_rates": "equal",
    "bagging": False,
    "calibrate": False,
}
# The recipes' rate, decay and first weights were chosen for these. Any other searches for its rate.
TUNED_FOR = ("adam", "adamw")


def _linear(rows: int) -> Defaults:
    """A linear model should reach its optimum, and a search for its rate costs little."""
    epochs = within(4000 / math.ceil(rows / 64), 15, 500)
    return {"batch_size": 64, "epochs": epochs, "schedule": "cosine", "lr": "auto"}


def for_network(given: Settings, dataset: Dataset, has_hidden_layers: bool) -> Defaults:
    plain = {"scale": "auto", "ensemble": 1, **(PLAIN_LAYERS if has_hidden_layers else {})}
    if given.recipe == "plain":
        return plain
    rows, effort = table_recipe.training_rows(given, dataset), given.effort or "normal"
    if not has_hidden_layers or given.hidden == ():
        return plain | _linear(rows)
    if dataset.split_version < 2:
        return plain | recipe_0_1.defaults(given, dataset, rows)
    optimizer = rule_recipe.optimizer_for(given, dataset)
    if dataset.main.pixels is not None and rows >= image_recipe.MANY_IMAGES:
        recipe, steps = (
            rule_recipe.sized(optimizer, image_recipe.defaults(effort)),
            image_recipe.STEPS,
        )
    else:
        recipe, steps = table_recipe.defaults(given, dataset, rows), table_recipe.adam_steps(rows)
    recipe["effort"] = effort
    return plain | recipe | (steps if optimizer.name in TUNED_FOR else rule_recipe.steps(optimizer))
