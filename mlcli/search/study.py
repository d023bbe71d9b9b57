"""All that is settled before the first run: the data, the metric, and the folder's description."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from mlcli import data
from mlcli.data import Dataset
from mlcli.errors import InputError, unknown_name
from mlcli.options import flag
from mlcli.search import migration
from mlcli.search.metrics import HIGHER_IS_BETTER, supervised_metrics
from mlcli.search.ranking import Candidate, Leaderboard, label
from mlcli.search.records import FORMAT_VERSION, Record
from mlcli.search.settings import MOST_RUNS, BatchSettings
from mlcli.search.trial_runner import Reader, TrialRunner
from mlcli.search.variation import Values, merged
from mlcli.training import run
from mlcli.training.networks.descent import VALIDATION_SHARE
from mlcli.training.observer import Observer
from mlcli.training.settings import Settings

# The settings that give each task's loss its meaning and its units.
_DEFINE_LOSS = {
    "classification": ("loss",),
    "multilabel": ("loss",),
    "regression": ("loss", "scale", "tweedie_power", "quantiles", "clip_target"),
}


class SweepObserver(Observer):
    def opened(self, board: Leaderboard, total: int, found: int) -> None:
        """There are `total` runs to do, of which the folder holds `found`."""

    def finished_setting(self, candidate: Candidate) -> None:
        """A setting's last run has ended. Not called for those read from the folder."""

    def progressed(self, done: int, total: int) -> None:
        """Called after each run, and several times a second."""


def plain(value: Any) -> Any:
    """The value after a round trip through JSON, so that it compares equal to a stored one."""
    return json.loads(json.dumps(value))


def _has_folds(options: Values) -> bool:
    return bool(options.get("cv") or options.get("bagging"))


class Study:
    """`shared` are the options of every run. `reader` stands in for --data."""

    def __init__(
        self,
        settings: BatchSettings,
        shared: Values,
        observer: SweepObserver,
        reader: Reader | None,
    ) -> None:
        self.settings, self.shared, self.observer = settings, shared, observer
        self.trial_runner = TrialRunner()
        self._reader = reader or self._read
        self._split_version = migration.split_version(settings.out)
        self._first: Values | None = None
        self._tasks: set[str] = set()
        self._metrics: list[tuple[str, ...]] = []
        self._seen: defaultdict[str, set[Any]] = defaultdict(set)

    def _read(self, settings: Settings, supervised: bool, version: int) -> Dataset:
        if self.trial_runner.datasets and "-" in (settings.data, settings.test):
            raise InputError(
                "These runs read the data in different ways, and stdin can be read only once. "
                "Save it to a file."
            )
        return data.load(
            settings, supervised=supervised, progress=self.observer.transfer, split_version=version
        )

    def options(self, params: Values) -> Values:
        """One run's options. Validation rows are added for ranking if it would have none."""
        options = {"threads": 1, **merged(self.shared, params)}
        return options if _has_folds(options) else {"val_size": VALIDATION_SHARE, **options}

    def read(self, params: Values) -> None:
        self.trial_runner.read(self.options(params), self._reader, self._split_version)

    def admit(self, params: Values) -> run.Plan:
        """Refuse a setting that `train` would refuse."""
        self.read(params)
        options = self.options(params)
        if not _has_folds(options) and not options["val_size"]:
            raise InputError(
                "Settings are ranked on validation rows, so --val-size cannot be 0. "
                "Leave it out, or rank by --cv."
            )
        plan = self.trial_runner.plan(options)
        self._first = self._first or params
        task, own = str(plan.dataset.task), plan.learner.ranking
        metrics = own.metrics(plan.dataset) if own else supervised_metrics(plan.settings, task)
        self._tasks.add("unsupervised" if own else task)
        self._metrics += [metrics] * (metrics not in self._metrics)
        for name in ("target", *(own.units if own else _DEFINE_LOSS[task])):
            self._seen[name].add(getattr(plan.settings, name))
        return plan

    def admit_all(self, settings: Iterable[Values]) -> None:
        for params in settings:
            try:
                self.admit(params)
            except InputError as error:
                if not self.trial_runner.datasets:
                    raise
                raise InputError(f"With {label(params)}: {error}") from None

    def first_plan(self, seed: int) -> run.Plan:
        return self.trial_runner.plan(self.options({**(self._first or {}), "seed": seed}))

    def _metric(self) -> str:
        known = tuple(m for m in self._metrics[0] if all(m in each for each in self._metrics))
        if len(self._tasks) > 1 or not known:
            tasks = " and ".join(sorted(self._tasks)) if len(self._tasks) > 1 else "These models'"
            raise InputError(f"{tasks} runs cannot be ranked together. Sweep them apart.")
        given = self.settings.metric or ""
        name = given.lower().replace("-", "_").removeprefix("val_")
        differing = [flag(key) for key, values in self._seen.items() if len(values) > 1]
        why = f"These runs differ in {' and '.join(differing)}, so their"
        if "--target" in differing or (differing and len(known) == 1):
            self.observer.notice(f"{why} scores measure different things. Ignore the ranks.")
        elif differing:
            own_units = ("loss", "deviance", "pinball_loss")
            if name in own_units:
                raise InputError(f"{why} losses are not comparable. Choose another --metric.")
            known = tuple(each for each in known if each not in own_units)
        if given and name not in known:
            raise unknown_name("validation metric", given, known)
        return name or known[0]

    def _encode(self, seeds: Sequence[int]) -> Record:
        """Encode the data once, for forked workers to inherit. Returns its description."""
        plan = self.first_plan(seeds[0])
        parts, prepared = self.trial_runner.encode(plan, self.observer)
        if prepared.val is None and not (plan.settings.cv or plan.settings.bagging):
            raise InputError(
                f"{plan.dataset.name} leaves no validation rows to rank on. "
                "Raise --val-size, or rank by --cv."
            )
        described = dict(run.describe_data(prepared))
        self.observer.prepared(plan.dataset.name, described)
        for notice in plan.all_notices(parts, prepared):
            self.observer.notice(notice)
        if len(seeds) > 1 and prepared.test and not parts.own_test and not plan.dataset.roles.time:
            self.observer.notice(
                "Each seed draws its own split, so one seed's test rows train and validate "
                "another. Give --test for rows that no run sees."
            )
        for seed in seeds[1:]:
            if not self.settings.scheduler and not self.trial_runner.is_full:
                self.trial_runner.encode(self.first_plan(seed), self.observer)
        return {"name": plan.dataset.name, **described, "sha256": self.trial_runner.checksum()}

    def describe(self, command: str, seeds: Sequence[int], runs: int, own: Record) -> Record:
        """The content of sweep.json. `seeds` are all those used; `own` is the command's part."""
        if runs > MOST_RUNS:
            raise InputError(f"That is {runs:,} runs, and the limit is {MOST_RUNS:,}. Try fewer.")
        metric = self._metric()
        given = {
            name: {k: str(v) for k, v in value.items()} if isinstance(value, dict) else value
            for name, value in self.shared.items()
        }
        resolved = self.first_plan(seeds[0]).settings
        description = {
            "format_version": FORMAT_VERSION,
            "command": command,
            "settings": given,
            **own,
            "runs": runs,
            "metric": metric,
            "higher_is_better": metric in HIGHER_IS_BETTER,
            "data": self._encode(seeds),
            "resolved": {name: getattr(resolved, name) for name in Settings.declared()},
        }
        return dict(plain(description))
