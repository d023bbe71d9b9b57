"""The data that all runs share, and doing one run on it. Every worker holds a copy."""

import hashlib
import json
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from mlcli.data import Dataset
from mlcli.data.settings import DataSettings
from mlcli.data.splits import Split
from mlcli.engine.machine import available_cores, memory_bytes
from mlcli.errors import DivergedError, InputError, MlcliError
from mlcli.features import Prepared
from mlcli.models.base import Model
from mlcli.models.file import save_model
from mlcli.search.ranking import validation_metrics
from mlcli.search.records import FORMAT_VERSION, MODEL, Record
from mlcli.training import run
from mlcli.training.observer import Observer
from mlcli.training.settings import Settings
from mlcli.training.unlabelled_settings import DecisionSettings

# Reads the data for some settings, with or without targets, and for a version of the split.
Reader = Callable[[Settings, bool, int], Dataset]

ENCODED_SHARE = 0.25  # share of memory for the encoded copies of all workers on a machine
MOST_ENCODINGS = 64
_AFTER_READING = ("test_size", "val_size", "scale")
_AFTER_ENCODING = ("discount", "conservative", "logged_share")
_READING = tuple(name for name in DataSettings.declared() if name not in _AFTER_READING)


@dataclass(frozen=True)
class RunRequest:
    # The fields that place the run in its sweep: run, trial, stage, params, seed and repeats.
    place: Record
    options: dict[str, Any]
    metric: str
    wants_model: bool = False


@dataclass(frozen=True)
class RunResult:
    line: bytes  # the record, as strict JSON
    model: bytes | None = None


class Executor(Protocol):
    @property
    def capacity(self) -> int:
        """How many requests to keep submitted."""

    def submit(self, request: RunRequest) -> None: ...

    def collect(self, seconds: float) -> list[RunResult]:
        """The results of the runs that have ended, after waiting up to this long for one."""

    def close(self) -> None:
        """Abandon what is still running."""


class _History(Observer):
    """A diverged run keeps the epochs that it finished."""

    def __init__(self) -> None:
        self.entries: list[dict[str, Any]] = []

    def finished_epoch(self, entry: dict[str, Any]) -> None:
        self.entries.append(entry)


def _reading(settings: Settings, supervised: bool) -> Hashable:
    """A key that is equal for settings that read the same data. It notes whether --test-size
    is given, since that replaces a data set's own test part."""
    return supervised, settings.test_size is None, *(getattr(settings, name) for name in _READING)


def _line(
    request: RunRequest, status: str, error: str | None, score: float | None, rest: Record
) -> bytes:
    own = {"status": status, "error": error, "score": score}
    record = {"format_version": FORMAT_VERSION, **request.place, **own, **rest}
    return json.dumps(record, allow_nan=False).encode() + b"\n"


class TrialRunner:
    def __init__(self, datasets: dict[Hashable, Dataset] | None = None) -> None:
        self.datasets = datasets or {}
        self._encoded: dict[Hashable, tuple[Split, Prepared]] = {}
        self._byte_limit = ENCODED_SHARE * memory_bytes() / available_cores()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return TrialRunner, (self.datasets,)

    def read(self, options: dict[str, Any], reader: Reader, split_version: int) -> None:
        if options.get("from_"):
            raise InputError("--from goes on with one run. Use `mlcli train`.")
        learner, settings = run.checked(Settings(**options))
        if (key := _reading(settings, learner.supervised)) not in self.datasets:
            self.datasets[key] = reader(settings, learner.supervised, split_version)

    def plan(self, options: dict[str, Any]) -> run.Plan:
        given = Settings(**options)
        learner, settings = run.checked(given)
        dataset = self.datasets[_reading(settings, learner.supervised)]
        return run.plan_run(given, Observer(), dataset)

    def encode(self, plan: run.Plan, observer: Observer) -> tuple[Split, Prepared]:
        """Runs with the same seed and scaling share one split and its encoding."""
        names: tuple[str, ...] = (*_AFTER_READING, "seed")
        names += tuple(name for name in DecisionSettings.declared() if name not in _AFTER_ENCODING)
        read = _reading(plan.settings, plan.learner.supervised)
        values = tuple(getattr(plan.settings, name) for name in names)
        key = read, plan.dataset.task, plan.encoding, values
        with self._lock:
            if key not in self._encoded:
                while self._encoded and self.is_full:
                    self._encoded.popitem()  # the newest: seeds cycle, so it is needed last
                parts = plan.split()
                self._encoded[key] = parts, run.prepare_split(plan, parts, observer)
            return self._encoded[key]

    @property
    def is_full(self) -> bool:
        rows = [prepared.train for _, prepared in self._encoded.values()]
        used = sum(each.float_bytes for each in rows)
        return used > self._byte_limit or len(rows) >= MOST_ENCODINGS

    def checksum(self) -> str:
        digest = hashlib.sha256()
        for dataset in self.datasets.values():
            for part in filter(None, (dataset.main, dataset.test)):
                if part.pixels is not None:
                    digest.update(np.ascontiguousarray(part.pixels).data)
                for column in part.columns.values():
                    digest.update(json.dumps([column.name, *column.labels]).encode())
                    digest.update(np.ascontiguousarray(column.values).data)
                    if column.matrix:
                        entries = column.matrix.entries
                        for array in (entries.starts, entries.indices, entries.values):
                            digest.update(array.data)
        return digest.hexdigest()

    def perform(self, request: RunRequest) -> RunResult:
        """Do one run. An error becomes a result with the status diverged or failed."""
        history, began = _History(), time.perf_counter()
        try:
            plan = replace(self.plan(request.options), keeps_model=request.wants_model)
            parts, prepared = self.encode(plan, Observer())
            if request.wants_model:
                model = run.fit_to_keep(plan, parts, history, prepared, began, importance=True)
            else:
                model = run.fit_split(plan, parts, history, prepared)
            record = dict(model.record)
            score = validation_metrics(record).get(request.metric)
            saved = _saved(model) if request.wants_model else None
            return RunResult(_line(request, "ok", None, score, record), saved)
        except Exception as error:
            status = "diverged" if isinstance(error, DivergedError) else "failed"
            message = str(error) if isinstance(error, MlcliError) else repr(error)
            seconds = time.perf_counter() - began
            return self.failure(request, message, status, history.entries, seconds)

    def failure(
        self,
        request: RunRequest,
        message: str,
        status: str = "failed",
        history: list[dict[str, Any]] | None = None,
        seconds: float | None = None,
    ) -> RunResult:
        try:
            settings = self.plan(request.options).settings
            config = {name: getattr(settings, name) for name in Settings.declared()}
        except MlcliError:
            config = request.options
        rest: Record = {
            "config": config,
            "history": [
                e for e in history or () if np.isfinite(np.array([*e.values()], float)).all()
            ],
            "metrics": {"train": {}, "val": {}, "test": {}},
            "runtime": {"seconds": seconds},
            "weights_sha256": None,
        }
        return RunResult(_line(request, status, message, None, rest))


def _saved(model: Model) -> bytes:
    """The model's file. A worker may share no disk with the driver."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        save_model(model, Path(folder, MODEL))
        return Path(folder, MODEL).read_bytes()
