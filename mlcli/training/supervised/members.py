"""Training a supervised network, or the members of an ensemble, by descent."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mlcli.features import Encoding
from mlcli.models.supervised.heads import Head
from mlcli.nn.architecture import Architecture, Tensor
from mlcli.optim.solvers import LMS
from mlcli.rows import Array, Floats, Rows
from mlcli.training.job import FitResult, Job
from mlcli.training.networks.fit import fit_network, member_seed
from mlcli.training.networks.trainer import NetworkSpec, NetworkTrainer
from mlcli.training.settings import Settings
from mlcli.training.supervised import linear, validation
from mlcli.training.supervised.calibration import scale_outputs
from mlcli.training.supervised.regression import first_bias

UNSCALED_FAN_IN, LARGEST_RATE_SCALE = 128, 2.0
# Multiples of the rate under --layer-rates fan-in. A word's value is a small share of its cell, so
# its row needs larger steps than a category's.
BIN_RATE, CATEGORY_RATE, TEXT_RATE = 0.5, 0.3, 2.0


def initial_weights(
    settings: Settings, architecture: Architecture, bias: Array | None, seed: int
) -> Floats:
    weights = architecture.initial_weights(seed)
    if settings.opt == LMS.name:
        return np.zeros_like(weights)
    if settings.init in ("lecun", "zero-last"):
        weights *= math.sqrt(0.5)
    if settings.init == "zero-last":
        scale_outputs(architecture, weights, 0)
    if settings.recipe == "auto" and settings.model != "mlp":
        weights *= linear.START_SCALE
    if bias is not None:
        architecture.last_bias.view(weights)[...] = bias
    return weights


def _rate_scales(
    settings: Settings, architecture: Architecture, encoding: Encoding
) -> dict[str, float]:
    if settings.opt == LMS.name:
        # LMS descends half the squared error of each output, and the engine's loss is their mean.
        return {tensor.name: architecture.outputs / 2 for tensor in architecture.tensors}
    if settings.layer_rates != "fan-in":
        return {}
    has_text = any(column.gives_many_entries for column in encoding.sparse_columns)
    return fan_in_rates(architecture, has_text=has_text)


def fan_in_rates(architecture: Architecture, *, has_text: bool) -> dict[str, float]:
    def scale(tensor: Tensor) -> float:
        if tensor.is_table:
            return TEXT_RATE if has_text else CATEGORY_RATE
        is_bins = tensor.name.endswith(".rises")
        inputs, factor = (tensor.rows, BIN_RATE) if is_bins else (tensor.columns, 1.0)
        return factor * min(math.sqrt(UNSCALED_FAN_IN / inputs), LARGEST_RATE_SCALE)

    return {tensor.name: scale(tensor) for tensor in architecture.tensors if not tensor.is_bias}


def _held_out(trainers: list[NetworkTrainer], members: list[Floats]) -> validation.HeldOut:
    """Members that share their validation rows are scored together."""
    by_rows: dict[int, tuple[list[Any], Rows]] = {}
    for trainer, weights in zip(trainers, members, strict=True):
        if trainer.val is not None:
            networks, _ = by_rows.setdefault(id(trainer.val), ([], trainer.val))
            networks.append(trainer.with_weights(weights))
    return list(by_rows.values())


def train_members(
    job: Job, head: Head, architecture: Architecture, train: Rows, val: Rows | None
) -> tuple[list[Floats], FitResult]:
    count = job.settings.ensemble or 1
    parts: list[tuple[Rows, Rows | None]] = [(train, val)] * count
    if job.settings.bagging:
        parts = [*validation.bagged_rows(job, train, count)]
    settings = job.settings
    start: Callable[[int], Floats]
    if job.origin:
        seeds = (member_seed(settings.seed, member) for member in range(count))
        saved = job.origin.members(architecture, head.encoding)
        start = dict(zip(seeds, saved, strict=True)).__getitem__
    else:
        start = partial(initial_weights, settings, architecture, first_bias(architecture, train))
    spec = NetworkSpec(
        architecture,
        start,
        partial(validation.validate, head, bool(settings.calibrate)),
        _rate_scales(settings, architecture, head.encoding),
        terms=len(head.encoding.targets),
    )
    trainers, result = fit_network(job, spec, parts)
    members = [trainer.final_weights() for trainer in trainers]
    if settings.bagging:
        result.left_out = [fold.stored_numbers() for _, fold in parts if fold is not None]
    if settings.calibrate or settings.bagging:
        _finish(job, head, _held_out(trainers, members), result)
    for weights in members if settings.calibrate else ():
        scale_outputs(architecture, weights, result.facts["logit_factor"])
    return members, result


def _finish(job: Job, head: Head, held_out: validation.HeldOut, result: FitResult) -> None:
    factor = 1.0
    if job.settings.calibrate:
        factor = result.facts["logit_factor"] = validation.calibration_factor(head, held_out)
    if job.settings.bagging and result.stopped != "interrupted":
        result.metrics["val"] = validation.held_out_metrics(head, held_out, factor)
