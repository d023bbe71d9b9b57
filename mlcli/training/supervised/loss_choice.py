"""Which loss a supervised run gets, and whether the targets and the options suit it."""

from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np

from mlcli.data import Dataset
from mlcli.data.splits import Numbers
from mlcli.data.wording import quoted, some
from mlcli.errors import InputError
from mlcli.features.targets import usual_range
from mlcli.nn.losses import LOSSES, make_loss
from mlcli.nn.losses.base import Loss
from mlcli.optim.solvers import SOLVERS
from mlcli.rows import Array
from mlcli.training.networks import descent
from mlcli.training.settings import Settings

# Whether a model can have a loss.
Takes = Callable[[Loss], bool]

# The first of these that suits the task and the model is the default.
PREFERRED_LOSSES = ("cross-entropy", "binary-cross-entropy", "hinge", "squared-error")
# For counts and amounts. It is unbiased for the mean, and allows zeros.
MEAN_LOSS = "poisson"
LOSS_OPTIONS = ("label_smoothing", "tweedie_power", "quantiles")
IMPLIED_LOSSES = {"tweedie_power": "tweedie", "quantiles": "quantile", "exposure": MEAN_LOSS}
QUANTILES = (0.1, 0.5, 0.9)

# The least skewness of counts and of amounts, and the least standard deviation over the mean.
COUNT_SKEW, AMOUNT_SKEW, LEAST_VARIATION = 0.3, 1.5, 0.5
# Negative values count as a handful up to this share of the rows, and of the total.
NEGATIVE_ROWS, NEGATIVE_TOTAL = 0.02, 0.005
LEAST_GROWTH, GROWTH_SKEW = 0.3, 0.25
FEWEST_ROWS, JUDGED_ROWS = 50, 2**20


def check(settings: Settings, takes: Takes) -> Settings:
    """An option may settle the loss, and a model or a loss may settle the task."""
    implied = [loss for name, loss in IMPLIED_LOSSES.items() if getattr(settings, name)]
    if implied and not settings.loss:
        settings = replace(settings, loss=implied[0])
    if not (losses := _possible_losses(settings, takes)):
        names = [name for name in LOSSES if takes(make_loss(name))]
        raise InputError(
            f"--model {settings.model} takes --loss {' or '.join(names)}, not {settings.loss}."
        )
    if settings.exposure and not losses[0].has_log_link:
        names = [name for name in LOSSES if make_loss(name).has_log_link]
        raise InputError(f"--exposure needs --loss {' or '.join(names)}, not {settings.loss}.")
    tasks = {task for loss in losses for task in loss.tasks}
    if settings.task in (None, "auto"):
        if settings.model == "linear" or tasks == {"regression"}:
            return replace(settings, task="regression")
        if "regression" not in tasks and len(settings.target or ()) == 1:
            return replace(settings, task="classification")
    return settings


def _possible_losses(settings: Settings, takes: Takes) -> list[Loss]:
    return list(
        filter(takes, map(make_loss, [settings.loss] if settings.loss else PREFERRED_LOSSES))
    )


def adapts_to_targets(settings: Settings) -> bool:
    """A linear model stays least squares, since its coefficients are read as that."""
    is_linear = settings.model != "mlp" or settings.hidden == ()
    return settings.recipe == "auto" and not is_linear and settings.opt not in SOLVERS


def _lowest(dataset: Dataset, name: str) -> float:
    return float(np.min(dataset.main.columns[name].values, where=dataset.usable, initial=np.inf))


def _multiplies_over_time(dataset: Dataset, rows: Numbers, deviations: Array) -> bool:
    """Whether the means of successive periods are spread and skewed, as steady growth by a
    factor makes them and a straight line does not."""
    if not dataset.roles.time:
        return False
    order = np.argsort(dataset.main.columns[dataset.roles.time].values[rows], kind="stable")
    means = np.array([each.mean() for each in np.array_split(deviations[order], 4)])
    return bool(means.std() >= LEAST_GROWTH and np.mean(means**3) >= GROWTH_SKEW * means.std() ** 3)


def _positive_kind(dataset: Dataset, name: str) -> str | None:
    """What a target holds, if its mean is best predicted on the log scale."""
    rows = np.flatnonzero(dataset.usable)[:: dataset.rows // JUDGED_ROWS + 1].astype(np.uint32)
    values = dataset.main.columns[name].values[rows].clip(*usual_range(dataset, name, rows))
    negative = values[values < 0]
    if len(values) < FEWEST_ROWS or len(negative) > NEGATIVE_ROWS * len(values):
        return None
    if values.sum() <= 0 or -negative.sum() > NEGATIVE_TOTAL * values.sum():
        return None
    deviations = values / values.mean() - 1
    if not (values % 1).any() and _multiplies_over_time(dataset, rows, deviations):
        return "counts"
    if (variation := deviations.std()) < LEAST_VARIATION:
        return None
    skewness = np.mean(deviations * deviations * deviations) / variation**3
    if values.min() == 0 and not (values % 1).any() and skewness >= COUNT_SKEW:
        return "counts"
    return "long-tailed amounts" if skewness >= AMOUNT_SKEW else None


def _positive_kinds(given: Settings, dataset: Dataset) -> list[str]:
    """Nothing, unless the choice is the recipe's and every target is a count or an amount."""
    if given.loss or dataset.task != "regression" or not adapts_to_targets(given):
        return []
    if dataset.split_version < 2:  # version 0.1 had no such loss
        return []
    if given.scale == "none":  # on inputs in the thousands, one step would overflow a log link
        return []
    names = [target.name for target in dataset.targets]
    if given.clip_target is False and min(_lowest(dataset, name) for name in names) < 0:
        return []
    kinds = [_positive_kind(dataset, name) for name in names]
    return sorted(set(map(str, kinds))) if all(kinds) else []


def remarks(given: Settings, dataset: Dataset) -> list[str]:
    if not (kinds := _positive_kinds(given, dataset)):
        return []
    names = [target.name for target in dataset.targets]
    return [
        f"Loss: {MEAN_LOSS}, since {some(names, 3)} {'hold' if names[1:] else 'holds'} "
        f"{' and '.join(kinds)}. It predicts their mean, which is never negative "
        "(or give --loss squared-error)."
    ]


def _suited_loss(given: Settings, dataset: Dataset, takes: Takes) -> Loss:
    if _positive_kinds(given, dataset):
        return make_loss(MEAN_LOSS)
    for loss in _possible_losses(given, takes):
        if dataset.task in loss.tasks:
            return make_loss(loss.name, vars(given) | {"quantiles": given.quantiles or QUANTILES})
    chosen = f"--loss {given.loss}" if given.loss else f"--model {given.model}"
    raise InputError(f"{chosen} does not suit this {dataset.task} task. Change it, or set --task.")


def resolve(given: Settings, dataset: Dataset, takes: Takes) -> Settings:
    """With the loss, its options and `clip_target` filled in."""
    loss = _suited_loss(given, dataset, takes)
    unused = [name for name in LOSS_OPTIONS if not hasattr(loss, name)]
    unused += [] if loss.gives_probabilities else ["calibrate"]
    descent.refuse(given, tuple(unused), f"on the {loss.name} loss")
    if dataset.task != "regression":
        descent.refuse(given, ("clip_target",), f"on a {dataset.task} task")
        return replace(given, loss=loss.name)
    if not given.loss and adapts_to_targets(given) and dataset.split_version > 1:
        given = given.with_defaults({"clip_target": True})
    for name in (target.name for target in dataset.targets):
        lowest = _lowest(dataset, name)
        if needed := loss.refusal(max(lowest, 0) if given.clip_target else lowest):
            raise InputError(
                f"--loss {loss.name} needs {needed}, and {quoted(name)} has {lowest:g}. "
                "Correct those rows, or choose another loss."
            )
    return replace(given, loss=loss.name, **asdict(loss))
