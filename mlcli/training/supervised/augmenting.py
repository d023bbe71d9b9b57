"""`--augment` for a supervised network: checking it, and choosing it by short trials."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from mlcli.augmentation import Augmentation
from mlcli.data import Dataset
from mlcli.errors import DivergedError, InputError
from mlcli.features.columns.pixels import PixelColumn
from mlcli.models.supervised.heads import Head
from mlcli.nn.architecture import Architecture
from mlcli.optim.solvers import SOLVERS
from mlcli.rows import Array, Rows
from mlcli.training.augment_option import Moves
from mlcli.training.job import Job
from mlcli.training.networks import descent
from mlcli.training.networks.config import NetworkConfig, TrainingConfig
from mlcli.training.networks.trainer import NetworkSpec, NetworkTrainer
from mlcli.training.settings import Settings
from mlcli.training.stopping import Deadline, abandon_if_interrupted
from mlcli.training.supervised import validation
from mlcli.training.supervised.calibration import best_factor
from mlcli.training.supervised.members import initial_weights
from mlcli.training.supervised.regression import first_bias

USUAL_SHIFT = 1 / 14  # of the shorter side, for a `shift` without a size
SHIFT_STEP, SHIFT_STEPS, LARGEST_SHIFT = 1 / 28, 4, 1 / 4  # the sizes that `auto` tries
UNTIL = 0.8  # `auto` ends on unmoved images, which are what the model will be given
TRIAL_WORK = 0.0175  # of the run's weights × rows × epochs
TIME_SHARE = 0.25  # of --time-limit, for all trials
NARROWING, NARROWEST, MOST_EPOCHS = 3, 32, 30
FEWEST_ROWS, FEWEST_TRIAL_ROWS, MOST_SCORED_ROWS = 50, 500, 12_000
TRIAL_SETTINGS = {"schedule": "cosine", "warmup": 1.0, "lr": 0.004, "decay": 0.05}


def _image_shape(dataset: Dataset) -> tuple[int, int, int] | None:
    """Height, width and channels, if the rows are images that have them."""
    pixels = dataset.main.pixels
    if pixels is None or pixels.ndim not in (3, 4):
        return None
    height, width, *channels = pixels.shape[1:]
    return height, width, math.prod(channels)


def resolve(given: Settings, dataset: Dataset) -> Settings:
    """Afterwards `augment` is None where it cannot apply, and any shift has its size."""
    if (shape := _image_shape(dataset)) is None:
        descent.refuse(given, ("augment",), "on rows that are not images with a height and width")
        return given
    if given.opt in SOLVERS:
        descent.refuse(given, ("augment",), f"on {given.opt}, which takes no batches")
        return given
    if given.model != "mlp" or given.augment == "auto":
        return given
    if given.augment is None:
        searches = given.recipe == "auto" and given.hidden != () and dataset.split_version > 1
        return replace(given, augment="auto" if searches else "none")
    moves, side = Moves.parse(given.augment), min(shape[:2])
    shift = max(1, round(USUAL_SHIFT * side)) if moves.shift is None else moves.shift
    if shift >= side:
        raise InputError(
            f"--augment shift={shift} can move all of a {shape[1]}×{shape[0]} image out of its "
            "frame. Choose a smaller shift."
        )
    return replace(given, augment=str(replace(moves, shift=shift)))


def _augmented(job: Job, rows: Rows, moves: Moves) -> Rows:
    shape, pixels = _image_shape(job.dataset), job.dataset.main.pixels
    if shape is None or pixels is None or not moves:
        return rows
    column = cast(PixelColumn, job.prepared.encoding.columns[0])
    augmentation = Augmentation(
        *shape,
        shift=moves.shift or 0,
        flip=moves.flip,
        # Other types have no fixed black: it is -1 in images from -1 to 1.
        black=0.0 if pixels.dtype == np.uint8 else column.range[0],
        center=column.center.astype(np.float32),
        factor=(1 / column.scale).astype(np.float32),
        spread=np.where(np.isinf(column.scale), 0, column.scale).astype(np.float32),
        clipped=column.clip,
        until=moves.until,
    )
    return replace(rows, augmentation=augmentation)


class _OutOfTimeError(Exception):
    pass


def _trial_rows(job: Job, train: Rows, most: int) -> tuple[Rows, Rows]:
    """Rows to train on, and rows to score: a fold of the training part, with groups kept whole."""
    training_part = replace(job.split, val=job.split.val[:0])
    job = replace(job, split=training_part, settings=replace(job.settings, bagging_folds=None))
    taught, scored = validation.bagged_rows(job, train, 1)[0]
    random = np.random.default_rng([job.settings.seed, 5])

    def sample(rows: Rows, count: int) -> Rows:
        return rows.select(np.sort(random.permutation(len(rows))[:count]))

    return sample(taught, most), sample(scored, MOST_SCORED_ROWS)


def _trials(
    job: Job, head: Head, architecture: Architecture, train: Rows, deadline: Deadline
) -> Callable[[Moves], Array]:
    """A function from moves to each held-out row's loss after a trial with them.

    Augmentation pays only once a network overfits, which a few steps on all rows never show. So a
    trial is a small copy of the run: a narrower network, on fewer rows, for many epochs."""
    run, network = job.settings, job.settings.pick(NetworkConfig)
    hidden = tuple(max(width // NARROWING, min(width, NARROWEST)) for width in network.hidden)
    narrow = replace(network, hidden=hidden, dropout=network.dropout / NARROWING).architecture(
        architecture.inputs, architecture.outputs, architecture.loss
    )
    epochs = min(run.epochs or 0, MOST_EPOCHS)
    work = TRIAL_WORK * architecture.work * len(train) * (run.epochs or 0) * (run.ensemble or 1)
    most_rows = max(FEWEST_TRIAL_ROWS, int(work / (narrow.work * epochs)))
    taught, scored = _trial_rows(job, train, most_rows)
    batch_size = min(max(len(taught) // 32, 16), 128)
    settings = descent.resolve(Settings(epochs=epochs, batch_size=batch_size), TRIAL_SETTINGS)
    config, bias = TrainingConfig.of(settings), first_bias(narrow, taught)
    spec = NetworkSpec(narrow, partial(initial_weights, settings, narrow, bias))

    def trial(moves: Moves) -> Array:
        rows = _augmented(job, taught, moves)
        trainer = NetworkTrainer(config, job.backend, spec, run.seed, rows, None)
        try:
            while trainer.progress.epoch < epochs:
                abandon_if_interrupted()
                if deadline.has_passed:
                    raise _OutOfTimeError
                trainer.advance()
                if trainer.epoch_share == 1:
                    trainer.finish_epoch({})
        except DivergedError:
            return np.full(len(scored), np.inf)
        made = validation.Predictions.of([trainer.network], scored)
        # Calibrated, or any moves would win just by making the network less sure.
        calibrates = architecture.loss.gives_probabilities
        factor = best_factor(lambda f: made.loss(head, f))[0] if calibrates else 1.0
        return np.asarray(head.losses(made.outputs * factor, made.targets) * made.weights)

    return trial


def _is_better(losses: Array, before: Array) -> bool:
    """By more than a standard error, since few rows often favour one side by chance."""
    with np.errstate(all="ignore"):
        gains = before - losses
        return bool(gains.mean() > gains.std() / math.sqrt(len(gains)))


def _search(job: Job, head: Head, architecture: Architecture, train: Rows) -> Moves:
    """Larger and larger shifts while they help, and then flips."""
    shape, best = _image_shape(job.dataset), Moves(until=UNTIL)
    if shape is None or not job.settings.epochs or len(train) < FEWEST_ROWS:
        return best
    try:
        trial = _trials(job, head, architecture, train, job.deadline.share(TIME_SHARE))
    except InputError:  # too few groups to hold any out
        return best
    side = min(shape[:2])
    step = max(1, round(SHIFT_STEP * side))
    try:
        lowest = losses = trial(best)
        for shift in range(step, min(SHIFT_STEPS * step, int(LARGEST_SHIFT * side)) + 1, step):
            shifted = trial(replace(best, shift=shift))
            # Once shifts help, a tie goes to the larger: the run's network has room to learn more.
            ties = best.shift and np.isfinite(shifted).all() and not _is_better(lowest, shifted)
            if not (ties or _is_better(shifted, lowest)):
                break
            best, losses = replace(best, shift=shift), shifted
            lowest = min(lowest, shifted, key=lambda each: each.mean())
        if _is_better(trial(replace(best, flip=True)), losses):
            best = replace(best, flip=True)
    except _OutOfTimeError:
        job.observer.notice(f"--time-limit ended the trials of shifts and flips: --augment {best}.")
    else:
        job.observer.notice(f"Chose --augment {best}, by short trials of shifts and flips.")
    return best


def decide(job: Job, head: Head, architecture: Architecture, train: Rows) -> tuple[Job, Rows]:
    """The job with `auto` replaced by its choice, and the training rows with that choice."""
    if (augment := job.settings.augment) is None:
        return job, train
    moves = _search(job, head, architecture, train) if augment == "auto" else Moves.parse(augment)
    decided = replace(job, settings=replace(job.settings, augment=str(moves)))
    return decided, _augmented(job, train, moves)
