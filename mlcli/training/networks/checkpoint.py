"""The whole state of a run in one file, from which it goes on to the same bits."""

import hashlib
import json
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlcli.data.settings import DataSettings
from mlcli.errors import InputError
from mlcli.models.container import Container
from mlcli.optim.schedules import SHAPES
from mlcli.options import flag
from mlcli.outputs import expanded
from mlcli.rows import Rows
from mlcli.training.job import Job
from mlcli.training.networks import descent
from mlcli.training.networks.trainer import NetworkTrainer
from mlcli.training.settings import WEIGHT_INITS
from mlcli.training.stopping import abandon_if_interrupted

CHECKPOINT_FILE = Container("checkpoint", version=2, flag="--checkpoint")
COST_SHARE = 0.015  # of the run's time, which leaves room below 2% for a slow save
# Guesses, until the first save has been timed.
FIXED_SECONDS, SECONDS_PER_WEIGHT = 0.002, 4e-8
HASHED_VALUES = 2**22
# These may differ on resuming. How the data is named and read shows in its checksum.
FREE = {"epochs", "patience", "threads", "out", "checkpoint", "resume", "time_limit", "cv"}
FREE |= {"refit", "from_"} | set(DataSettings.declared()) - {"test_size", "val_size", "scale"}

History = list[dict[str, Any]]


def _data_checksum(parts: Sequence[Rows | None], labels: object) -> str:
    digest = hashlib.sha256(json.dumps(labels).encode())
    for rows in filter(None, parts):
        for piece in rows.pieces(max(1, HASHED_VALUES // rows.features)):
            abandon_if_interrupted()
            for stored in (piece.inputs, piece.targets, piece.weights, piece.positions):
                digest.update(b"" if stored is None else piece.selected(stored).data)
            if piece.entries is not None:
                entries = piece.selected_entries()
                digest.update(entries.starts.tobytes() + entries.indices.tobytes())
                digest.update(entries.values.data)
    return digest.hexdigest()


def _is_like(saved: Any, fresh: Any) -> bool:
    """Whether saved figures have the form of a fresh trainer's. Counts are never negative."""
    if isinstance(fresh, dict):
        return saved.keys() == fresh.keys() and all(_is_like(saved[k], fresh[k]) for k in fresh)
    if type(fresh) is int:
        return type(saved) is int and 0 <= saved < 2**62
    return isinstance(saved, type(fresh)) or (fresh is None and type(saved) is float)


def _require_fit(trainer: NetworkTrainer, progress: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Before any of it reaches the engine."""
    fresh_progress, fresh = trainer.state()
    if "best_weights" in arrays:
        fresh["best_weights"] = fresh["weights"]
    for name, array in fresh.items():
        saved = arrays[name]
        if (saved.shape, saved.dtype) != (array.shape, array.dtype) or (
            saved.dtype.kind == "i" and (saved < 0).any()
        ):
            raise ValueError(f"{name} does not fit the network")
    if not _is_like(progress, fresh_progress):
        raise ValueError("its counters are not valid")
    position, rows = progress["position"], len(trainer.train)
    if position > rows or (position < rows and position % trainer.plan.batch_rows):
        raise ValueError("its place in the epoch does not fit the data")


class Checkpoint:
    def __init__(
        self, path: str, job: Job, trainers: Sequence[NetworkTrainer], history: History
    ) -> None:
        self.path, self.job, self.trainers, self.history = path, job, trainers, history
        prepared = job.prepared
        self.settings = json.loads(json.dumps(job.settings.given()))
        self.data = {
            "training rows": len(prepared.train),
            "features": prepared.encoding.features,
            "sha256": _data_checksum([prepared.train, prepared.val], prepared.encoding.classes),
        }
        weights = sum(trainer.network.architecture.size for trainer in trainers)
        self.due = time.monotonic() + (FIXED_SECONDS + SECONDS_PER_WEIGHT * weights) / COST_SHARE

    def save_if_due(self) -> None:
        if time.monotonic() >= self.due:
            self.save()

    def save(self) -> None:
        began = time.monotonic()
        progresses = []
        arrays: dict[str, Any] = {}
        for number, trainer in enumerate(self.trainers):
            progress, own = trainer.state()
            progresses.append(progress)
            arrays |= {f"{number}.{name}": array for name, array in own.items()}
        columns = {
            name: [entry[name] for entry in self.history] for name in (self.history or [{}])[0]
        }
        # As arrays, because a long run's history would outgrow the header.
        arrays |= {f"history.{name}": np.array(values) for name, values in columns.items()}
        sections = {"settings": self.settings, "data": self.data, "members": progresses}
        CHECKPOINT_FILE.write(
            self.path,
            {**sections, "history": list(columns), "split_version": self.job.dataset.split_version},
            arrays,
        )
        self.due = began + (time.monotonic() - began) / COST_SHARE

    def begin(self) -> None:
        """Load the file if asked to. One that is there is never replaced by a fresh run."""
        if not expanded(self.path).exists():
            return
        if not self.job.settings.resume:
            raise InputError(
                f"--checkpoint {self.path} exists. Add --resume to go on from it, or delete it."
            )
        sections, arrays = CHECKPOINT_FILE.read(self.path)
        try:
            self._require_same_run(sections)
            self._load(sections, arrays)
        except KeyError as error:
            raise CHECKPOINT_FILE.damaged(self.path, f"it lacks {error}") from None
        except (ValueError, TypeError, AttributeError, OverflowError) as error:
            raise CHECKPOINT_FILE.damaged(self.path, error) from None
        self._announce(sections["settings"].get("epochs"))
        before, now = (s.get("precision", "float32") for s in (sections["settings"], self.settings))
        if before != now:
            self.job.observer.notice(f"The run was in {before}, and goes on in {now}.")

    def _require_same_run(self, sections: dict[str, Any]) -> None:
        saved, now = sections["settings"], self.settings
        # Version 0.1 ran any unknown --init as he, and took options that had no effect.
        if saved.get("init", "he") not in WEIGHT_INITS:
            saved["init"] = "he"
        if "augment" in now:
            saved.setdefault("augment", "none")
        # So that a run in bf16 can go on where the CPU lacks it.
        free = (
            {"precision"} | FREE | set(descent.find_optimizer(str(self.job.settings.opt)).ignores)
        )
        differences = [
            f"{flag(name)} was {saved.get(name, 'not set')} and is {now.get(name, 'not set')}"
            for name in {**saved, **now}
            if name not in free and saved.get(name) != now.get(name)
        ]
        if sections["data"] != self.data:
            sizes = [
                f"it had {sections['data'][name]} {name} and has {self.data[name]}"
                for name in ("training rows", "features")
                if sections["data"][name] != self.data[name]
            ]
            how = "; ".join(sizes) or "in its values, labels or order"
            if not differences and self.job.dataset.split_version < 2:
                raise InputError(
                    f"{self.path} is from version 0.1, and the training data differs ({how}): it "
                    "has changed, or mlcli now reads it differently, as the changelog lists. "
                    "Resume with the data that it had, or name another --checkpoint to start anew."
                )
            differences.append(f"the training data differs ({how})")
        if differences:
            raise InputError(
                f"{self.path} holds another run: {'; '.join(differences)}. "
                "Resume with what it had, or name another --checkpoint."
            )

    def _load(self, sections: dict[str, Any], arrays: dict[str, Any]) -> None:
        for number, (trainer, saved) in enumerate(
            zip(self.trainers, sections["members"], strict=True)
        ):
            prefix = f"{number}."
            own = {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}
            _require_fit(trainer, saved, own)
            trainer.load_state(saved, own)
        names = sections["history"]
        columns = [arrays[f"history.{name}"].tolist() for name in names]
        self.history[:] = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
        if max(trainer.progress.epoch for trainer in self.trainers) != len(self.history):
            raise ValueError("its history does not fit its epoch")

    def _announce(self, planned_before: int) -> None:
        settings, done = self.job.settings, len(self.history)
        begun = done + any(trainer.progress.position for trainer in self.trainers)
        if (settings.epochs or 0) < begun:
            raise InputError(
                f"{self.path} is in epoch {begun} already. Give --epochs {begun} or more."
            )
        self.job.observer.notice(f"Resuming from {self.path} after {done:,} epochs.")
        spanning = {
            f"--schedule {settings.schedule}": SHAPES[str(settings.schedule)].spans_run,
            f"--opt {settings.opt}": descent.find_optimizer(str(settings.opt)).spans_run,
            "--average auto": settings.average == "auto",
            "--average-from": settings.average_from,
            f"--augment {settings.augment}": "until" in (settings.augment or ""),
        }
        if planned_before != settings.epochs and (timed := [n for n in spanning if spanning[n]]):
            self.job.observer.notice(
                f"The run now has {settings.epochs} epochs, and {timed[0]} follows its length, so "
                "the result can differ from that of a run which had them from the start."
            )
