"""One run, from settings to a model and its record."""

import importlib
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mlcli import data
from mlcli.data import Dataset
from mlcli.data.dataset import SPLIT_VERSION
from mlcli.data.settings import DataSettings
from mlcli.data.splits import DEFAULT_TEST_SIZE, Split, split
from mlcli.data.threads import using_threads
from mlcli.engine import open_backend
from mlcli.errors import DivergedError, InputError, StoppedError
from mlcli.features import Prepared, prepare
from mlcli.features.columns.base import EncodingConfig
from mlcli.features.columns.text import TextColumn
from mlcli.features.fitting import spread_sample
from mlcli.models.analysis.importance import held_out_importance
from mlcli.models.base import Model, Scores
from mlcli.models.explaining.background import Background
from mlcli.models.file import save_model
from mlcli.models.metrics import validation_metrics
from mlcli.models.record import DataFacts, Record
from mlcli.nn.losses import make_loss
from mlcli.options import flag
from mlcli.outputs import STDIN, check_output, path_digests
from mlcli.quick_dataclass import dataclass
from mlcli.rows import Rows
from mlcli.training import cross_validation
from mlcli.training.interrupted import spare_path
from mlcli.training.job import FitResult, Job, Learner
from mlcli.training.networks.resuming import stored_run
from mlcli.training.observer import Observer
from mlcli.training.settings import MODELS, RunSettings, Settings
from mlcli.training.stopping import (
    Abandoned,
    Deadline,
    holding_signals,
    interrupted,
    watched_pieces,
)

if TYPE_CHECKING:
    from mlcli.training.supervised.continuing import Origin

MOST_SCORED_TRAINING_ROWS = 20_000
# Importances get this many multiply-adds, or this share of a longer run's.
IMPORTANCE_WORK, IMPORTANCE_SHARE = 1e9, 0.02
# Under --effort fast, they take fewer rows and repeats than that would allow.
FAST_IMPORTANCE_SHARE = 0.4
COMMON = {*DataSettings.declared(), *RunSettings.declared()}


@dataclass(frozen=True)
class Plan:
    """A run whose data is read and whose settings are resolved."""

    learner: Learner
    settings: Settings
    dataset: Dataset
    notices: tuple[str, ...] = ()
    # Whether the model will be used, and not only scored.
    keeps_model: bool = False
    origin: "Origin | None" = None

    @property
    def encoding(self) -> EncodingConfig:
        loss = self.settings.loss
        has_log_link = loss is not None and make_loss(loss).has_log_link
        return replace(self.settings.pick(EncodingConfig), positive_targets=has_log_link)

    def split(self) -> Split:
        settings = self.settings
        return split(
            self.dataset,
            test_size=settings.test_size,
            val_size=settings.val_size or 0.0,
            seed=settings.seed,
        )

    def all_notices(self, parts: Split, prepared: Prepared) -> list[str]:
        texts = {each.name for each in prepared.encoding.columns if isinstance(each, TextColumn)}
        return [*self.dataset.notices_with(texts), *parts.notices, *prepared.notices, *self.notices]


def checked(settings: Settings) -> tuple[Learner, Settings]:
    """Refuse all that can be refused before any data is read."""
    module = importlib.import_module(f"mlcli.training.{MODELS[settings.model]}")
    learner: Learner = module.LEARNERS[settings.model]
    for name in settings.given():
        if name not in COMMON and name not in learner.takes:
            raise InputError(
                f"{flag(name)} has no effect on --model {settings.model}. Leave it out."
            )
    if settings.resume and not settings.checkpoint:
        raise InputError("--resume needs --checkpoint FILE, the file to go on from.")
    _check_outputs(settings, [])
    return learner, learner.check(settings)


def _check_outputs(settings: Settings, inputs: list[Any]) -> None:
    if settings.checkpoint is not None:
        check_output(settings.checkpoint, "--checkpoint", inputs)
        inputs = [*inputs, settings.checkpoint]
    if settings.out is not None:
        check_output(settings.out, "--out", inputs)


def origin_of(settings: Settings) -> tuple["Origin | None", Settings]:
    """The model of --from, and the settings with what it settles."""
    if settings.from_ is None:
        return None, settings
    from mlcli.training.supervised.continuing import Origin

    origin = Origin(settings)
    return origin, origin.inherit(settings)


def plan_run(settings: Settings, observer: Observer, dataset: Dataset | None = None) -> Plan:
    """`dataset` stands in for --data: it was read already, or came from memory."""
    origin, settings = origin_of(settings)
    stored = stored_run(settings)
    learner, settings = checked(stored.with_loss(settings) if stored else settings)
    if dataset is None:
        dataset = data.load(
            settings,
            supervised=learner.supervised,
            progress=observer.transfer,
            split_version=stored.split_version if stored else SPLIT_VERSION,
            known=origin.columns if origin else None,
        )
    _check_outputs(settings, dataset.paths)
    dataset = learner.arrange(settings, dataset)
    resolve = partial(origin.resolve, learner) if origin else learner.resolve
    resolved = resolve(settings, dataset)
    resolved = stored.adopt(settings, resolved) if stored else resolved
    notices = () if origin else tuple(learner.remarks(settings, dataset))
    return Plan(learner, resolved, dataset, notices, origin=origin)


def train(
    settings: Settings,
    observer: Observer | None = None,
    dataset: Dataset | None = None,
    *,
    keeps_model: bool = True,
) -> Model:
    """The model's `record` describes the run. An interrupted run saves, then raises."""
    observer = observer or Observer()
    began = time.perf_counter()
    with using_threads(settings.threads):
        plan = replace(plan_run(settings, observer, dataset), keeps_model=keeps_model)
        parts = plan.split()
        prepared = prepare_split(plan, parts, observer)
    with using_threads(settings.threads), holding_signals():
        model = fit_to_keep(plan, parts, observer, prepared, began, importance=bool(settings.out))
        if out := settings.out:
            is_origin = plan.origin is not None and plan.origin.is_in(out)
            if interrupted():
                out = spare_path(out, resumed=bool(settings.resume) and not is_origin)
            elif is_origin and model.record["training"]["stopped"] == "time-limit":
                out = model.record["config"]["out"] = spare_path(out, resumed=False)
                observer.notice(f"--time-limit ended the run, so {settings.out} is untouched.")
            save_model(model, out)
        stopped = interrupted()
    if stopped:
        kept = [f" The model so far is in {out}."] if out else []
        kept += [f" The earlier {settings.out} is untouched."] if out != settings.out else []
        kept += [f" --resume goes on from {settings.checkpoint}."] if settings.checkpoint else []
        raise StoppedError(
            f"Interrupted after {len(model.record['history'])} epochs.{''.join(kept)}"
        )
    return model


def fit_to_keep(
    plan: Plan,
    parts: Split,
    observer: Observer,
    prepared: Prepared,
    began: float,
    *,
    importance: bool,
) -> Model:
    """Fit and score, refit if that is asked for, and add what a kept model needs."""
    settings, whole = plan.settings, None
    first = deadline = Deadline.after(settings.time_limit)
    if settings.refit and plan.keeps_model:
        from mlcli.training.supervised import refitting

        if whole := refitting.all_rows(parts):
            first = deadline.share(refitting.share_of_time(parts, whole, settings.cv or 0))
    model = fit_split(plan, parts, observer, prepared, first)
    model.record["runtime"]["seconds"] = time.perf_counter() - began
    if importance:
        note_importance(model, prepared)
    if whole and not interrupted():
        backend = open_backend(settings.backend, settings.threads)
        job = Job(settings, plan.dataset, parts, prepared, backend, observer, deadline, plan.origin)
        encode = partial(prepare_split, plan, observer=observer)
        model, prepared = refitting.refit(job, model, whole, encode, plan.learner.fit)
        model.record["runtime"]["seconds"] = time.perf_counter() - began
    add_background(model, plan.dataset, prepared)
    return model


def add_background(model: Model, dataset: Dataset, prepared: Prepared) -> None:
    if model.supervised and not model.encoding.image_shape:
        model.background = Background.fit(model.encoding, dataset.main, prepared.train)


def note_importance(model: Model, prepared: Prepared) -> None:
    """For `inspect`, where it takes only a moment."""
    if interrupted() or model.encoding.image_shape:
        return
    trained = 3 * model.work * len(prepared.train) * len(model.record["history"])
    work = max(IMPORTANCE_WORK, IMPORTANCE_SHARE * trained)
    share = FAST_IMPORTANCE_SHARE if model.record["config"].get("effort") == "fast" else 1.0
    with np.errstate(all="ignore"):
        model.record["importance"] = held_out_importance(model, prepared, work, share)


def prepare_split(plan: Plan, parts: Split, observer: Observer) -> Prepared:
    dataset = plan.dataset
    if plan.origin:
        epochs = plan.settings.epochs or 0
        return plan.origin.prepare(dataset, parts, plan.encoding, epochs, observer.transfer)
    # Version 0.1 gave extra categories to any unsupervised table of one column.
    if dataset.split_version < 2 and not dataset.supervised and len(dataset.roles.inputs) == 1:
        dataset = replace(dataset, extra_categories=True)
    return prepare(dataset, parts, plan.encoding, observer.transfer)


def fit_split(
    plan: Plan,
    parts: Split,
    observer: Observer,
    prepared: Prepared | None = None,
    deadline: Deadline | None = None,
) -> Model:
    """Fit and score on one split. `prepared` is its encoding, if that was made already.
    A fold is given its `deadline`; otherwise the time limit starts here."""
    settings, dataset = plan.settings, plan.dataset
    began = time.perf_counter()
    folds = cross_validation.folds_for(settings, dataset, parts)
    backend = open_backend(settings.backend, settings.threads)
    if prepared is None:
        prepared = prepare_split(plan, parts, observer)
    notices = plan.all_notices(parts, prepared)
    described = describe_data(prepared)
    unlearned = {} if plan.learner.supervised else {"task": None, "classes": None}
    observer.prepared(dataset.name, {**described, **unlearned})
    for notice in notices:
        observer.notice(notice)

    deadline = deadline or Deadline.after(settings.time_limit)
    job = Job(settings, dataset, parts, prepared, backend, observer, deadline, plan.origin)
    # Each fold needs as long as the model itself, or its score would describe a worse one.
    model, result = plan.learner.fit(replace(job, deadline=deadline.share(1 / (1 + len(folds)))))
    model.sources = path_digests([*dataset.paths, *[STDIN] * (settings.data == "-")])
    if plan.origin:
        model.sources = sorted({*model.sources, *plan.origin.model.sources})
        result.facts |= plan.origin.facts
    for notice in result.notices:
        observer.notice(notice)
    if plan.keeps_model:
        from mlcli.training.summaries import add_summaries

        add_summaries(job, model)
    metrics, details = _scores(model, prepared, result)
    model.record = {
        "config": _config(plan, job) | result.decided,
        "data": described,
        "split_version": dataset.split_version,
        "history": result.history,
        "metrics": metrics,
        "test_details": details,
        "training": {"stopped": result.stopped, **result.facts},
        "notices": notices + result.notices,
        "runtime": {
            "backend": backend.name,
            "isa": backend.isa,
            "threads": backend.threads,
            "seconds": time.perf_counter() - began,
        },
        "weights_sha256": model.weights_sha256(),
    }
    if folds and result.stopped != "interrupted":
        _cross_validate(plan, folds, job, model.record)
        model.record["runtime"]["seconds"] = time.perf_counter() - began
    return model


def _cross_validate(plan: Plan, folds: list[Split], job: Job, record: Record) -> None:
    def fit_fold(settings: Settings, fold: Split, deadline: Deadline) -> Record:
        own = replace(plan, settings=settings, keeps_model=False)
        return fit_split(own, fold, Observer(), None, deadline).record

    # The model is finished, and is kept without the folds' scores.
    with suppress(Abandoned):
        record["cv"] = cross_validation.cross_validate(job, folds, fit_fold)


def _config(plan: Plan, job: Job) -> dict[str, Any]:
    decided: dict[str, Any] = {
        "data": list(given)
        if isinstance(given := plan.settings.data, tuple)
        else plan.dataset.name,
        "task": plan.dataset.task,
        "threads": job.backend.threads,
    }
    if not job.split.own_test and plan.settings.test_size is None:
        decided["test_size"] = DEFAULT_TEST_SIZE
    if targets := job.prepared.encoding.target_names:
        decided["target"] = targets
    names = [name for name in Settings.declared() if name in COMMON or name in plan.learner.takes]
    values = {name: getattr(plan.settings, name) for name in names} | decided
    return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}


def describe_data(prepared: Prepared) -> DataFacts:
    encoding = prepared.encoding
    return {
        "task": encoding.task,
        "train_rows": len(prepared.train),
        "val_rows": len(prepared.val or ()),
        "test_rows": len(prepared.test or ()),
        "features": encoding.column_features - encoding.bins,
        "sparse_features": encoding.entry_count,
        "targets": encoding.target_names,
        "classes": encoding.classes,
    }


def _score(model: Model, rows: Rows, part: str) -> Scores:
    def score(chosen: slice, detailed: bool) -> Scores:
        return model.score(watched_pieces(rows.select(chosen), model.work), detailed=detailed)

    if part == "val" and model.supervised:
        return Scores(validation_metrics(score, len(rows) * model.encoding.outputs))
    return score(slice(None), part == "test")


def _scores(
    model: Model, prepared: Prepared, result: FitResult
) -> tuple[dict[str, Any], dict[str, Any]]:
    metrics: dict[str, Any] = {"train": {}, "val": {}, "test": {}} | result.metrics
    details: dict[str, Any] = {}
    sample = spread_sample(prepared.train.stored_numbers(), MOST_SCORED_TRAINING_ROWS)
    parts = {
        "train": replace(prepared.train, index=sample),
        "val": prepared.val,
        "test": prepared.test,
    }
    for name, rows in parts.items():
        if rows is None or result.stopped == "interrupted":
            continue
        try:
            with np.errstate(all="ignore"):
                scores = _score(model, rows, name)
        except Abandoned:
            return metrics, {}
        if not all(value is None or np.isfinite(value) for value in scores.metrics.values()):
            raise DivergedError(
                f"The model's outputs overflow on the {name} rows. Try a smaller --lr, or "
                "--scale robust if the data has extreme values."
            )
        metrics[name], details = result.metrics.get(name, {}) | scores.metrics, scores.details
    return metrics, details
