"""What is particular to regression: the targets as training sees them, and the last bias."""

from dataclasses import replace

import numpy as np

from mlcli.data.wording import counted, quoted
from mlcli.features.targets import usual_range
from mlcli.models.supervised.heads import Head, Values
from mlcli.models.supervised.network import NetworkModel
from mlcli.nn.architecture import Architecture
from mlcli.optim.solvers import SOLVERS
from mlcli.rows import Array, Rows
from mlcli.training.job import FitResult, Job
from mlcli.training.supervised.loss_choice import adapts_to_targets

SHIFT_ROWS = 2**20
# A linear model follows its formula up to this many times the largest target.
LINEAR_REACH = 100.0
# And a trend up to this many.
TREND_REACH = 3.0


def clipped(job: Job, head: Head, notices: list[str]) -> tuple[Rows, Rows | None]:
    """The training and validation rows, with outliers moved in under --clip-target."""
    train, val, encoding = job.prepared.train, job.prepared.val, head.encoding
    if not job.settings.clip_target or train.targets is None:
        return train, val
    rows, targets = np.concatenate([job.split.train, job.split.val]), train.targets
    for index, name in enumerate(encoding.target_names):
        low, high = usual_range(job.dataset, name, rows)
        low = max(low, 0.0) if head.loss.has_log_link else low
        values = job.dataset.main.columns[name].values[rows]
        sides = {"below": (low, (values < low).sum()), "above": (high, (values > high).sum())}
        for side, (limit, count) in sides.items():
            if count:
                notices.append(
                    f"Training counts {counted(int(count), 'value')} of {quoted(name)} {side} "
                    f"{limit:g} as {limit:g}, but the scores do not (or give --no-clip-target)."
                )
        if any(count for _, count in sides.values()):
            center, scale = encoding.target_center[index], encoding.target_scale[index]
            targets = targets.copy()
            targets[rows, index] = (values.clip(low, high) - center) / scale
    return replace(train, targets=targets), val and replace(val, targets=targets)


def first_bias(architecture: Architecture, train: Rows) -> Array | None:
    """The last layer's, if the loss knows a better start than 0."""
    if not architecture.loss.has_best_shift:
        return None
    zeros = np.zeros((len(train), architecture.outputs))
    return architecture.loss.best_shift(zeros, train.selected_targets(), train.double_weights())


def bounded(job: Job, head: Head, train: Rows) -> Head:
    """With the limits that the training targets give its predictions."""
    if not isinstance(head, Values):
        return head
    if head.loss.has_log_link:
        reach = 1.0 if job.settings.hidden else LINEAR_REACH
        reach *= TREND_REACH if head.encoding.trend else 1.0
        largest = head.per_exposure(train).selected_targets().max(axis=0).astype(np.float64)
        return replace(head, largest_logs=np.log(reach * np.where(largest > 0, largest, 1)))
    if not adapts_to_targets(job.settings) or job.dataset.split_version < 2:
        return head
    columns = (job.dataset.main.columns[name] for name in head.encoding.target_names)
    never_negative = np.array([column.values[job.split.train].min() >= 0 for column in columns])
    return replace(head, never_negative=never_negative) if never_negative.any() else head


def _shift(model: NetworkModel, train: Rows, val: Rows | None) -> Array:
    loss = model.head.loss
    scored = [(model, train)]
    if loss.shifts_on_held_out_rows and len(model.architecture.widths) > 2:
        scored = model.out_of_fold(train) or [(model, val or train)]
    every = slice(None, None, len(train) // SHIFT_ROWS + 1)
    samples = [(member, rows.select(every)) for member, rows in scored]
    parts = [(m.outputs(r), r.selected_targets(), r.double_weights()) for m, r in samples]
    return loss.best_shift(*map(np.concatenate, zip(*parts, strict=True)))


def held_out_shift(job: Job, model: NetworkModel) -> Array:
    """How much further validation rows moved the last bias than training rows would have."""
    settings, loss = job.settings, model.head.loss
    is_shifted = loss.has_best_shift and settings.recipe == "auto" and settings.opt not in SOLVERS
    if is_shifted and loss.shifts_on_held_out_rows:
        return -_shift(model, job.prepared.train, None)
    return np.zeros(model.architecture.outputs)


def finish(job: Job, model: NetworkModel, train: Rows, val: Rows | None, result: FitResult) -> None:
    """Refit the last bias, which dropout, averaging and an early stop all leave a little off."""
    settings = job.settings
    if model.encoding.task != "regression" or result.stopped == "interrupted":
        return
    is_changed = model.head.loss.has_best_shift
    if is_changed and settings.recipe == "auto" and settings.opt not in SOLVERS:
        model.shift_outputs(_shift(model, train, val))
    is_changed |= train.targets is not job.prepared.train.targets
    if is_changed and (folds := model.out_of_fold(job.prepared.train)):
        batches = ((member.outputs(rows), rows.selected_targets()) for member, rows in folds)
        result.metrics["val"] = model.head.score(batches, detailed=False).metrics
