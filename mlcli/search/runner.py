"""Running a sweep's trials and writing its summary. Finished runs are read from the folder."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec

from mlcli.engine.machine import default_threads
from mlcli.errors import DivergedError, InputError, MlcliError, StoppedError
from mlcli.search.folder import Folder, open_folder
from mlcli.search.local import LocalExecutor
from mlcli.search.migration import require_comparable
from mlcli.search.ranking import Candidate, Leaderboard, label
from mlcli.search.records import FORMAT_VERSION, MODEL, SUMMARY, Record, read_summary
from mlcli.search.study import Study, plain
from mlcli.search.trial_runner import Executor, RunRequest, RunResult
from mlcli.search.variation import Values

TICK_SECONDS = 0.2

# A setting: its number, and its values.
Numbered = tuple[int, Values]


def _open_executor(study: Study, folder: Folder) -> Executor:
    settings, trials = study.settings, study.trial_runner
    if settings.scheduler:
        from mlcli.search.cluster import DaskExecutor

        return DaskExecutor(trials, settings.scheduler, settings.jobs, folder.path, study.observer)
    jobs = settings.jobs or max(1, default_threads() // (settings.threads or 1))
    return LocalExecutor(trials, jobs)


class Runner:
    def __init__(
        self, study: Study, description: Record, folder: Folder, cleanup: ExitStack
    ) -> None:
        self.study, self.description, self.folder = study, description, folder
        self.board = Leaderboard(description)
        self.total: int = description["runs"]
        self._cleanup = cleanup
        self._began = time.perf_counter()
        self._trained = 0
        self._has_unchecked_runs = folder.found > 0

    @cached_property
    def executor(self) -> Executor:
        """Opened only if there is something to do."""
        return self._cleanup.enter_context(closing(_open_executor(self.study, self.folder)))

    def _request(self, setting: Numbered, stage: int, seed: int, repeats: int) -> RunRequest:
        trial, params = setting
        place = {"run": f"{stage}-{trial}-{seed}", "trial": trial, "stage": stage}
        place |= {"params": params, "seed": seed, "repeats": repeats}
        options = self.study.options(params) | {"seed": seed}
        if stage < len(rungs := self.description.get("rungs", ())) - 1:
            options["epochs"] = rungs[stage]
        return RunRequest(place, options, self.description["metric"])

    def run(
        self, settings: Iterable[Numbered], stage: int, seeds: Sequence[int]
    ) -> Iterator[Candidate]:
        """Run every setting with every seed. Yields a setting's candidate once its runs end."""
        running = 0
        ended: list[RunResult] = []
        requests = (self._request(each, stage, s, len(seeds)) for each in settings for s in seeds)
        for request in requests:
            if record := self._earlier(request):
                yield from filter(None, [self.board.add(record)])
                continue
            if self._has_unchecked_runs:
                require_comparable(self.folder.path, self.description)
                self._has_unchecked_runs = False
            while running >= self.executor.capacity:
                yield from self._keep(ended)
                ended = self.executor.collect(TICK_SECONDS)
                running -= len(ended)
            # The next run starts before the last is written, so that no worker waits for the disk.
            self.executor.submit(request)
            running += 1
        yield from self._keep(ended)
        while running:
            ended = self.executor.collect(TICK_SECONDS)
            running -= len(ended)
            yield from self._keep(ended)

    def _earlier(self, request: RunRequest) -> Record | None:
        record = self.folder.take_earlier(request.place["run"])
        if record and record["params"] != plain(request.place["params"]):
            raise InputError(
                f"{self.folder.path} cannot be resumed: trial {record['trial']} was "
                f"{label(record['params'])} and is now {label(request.place['params'])}, as after "
                "a change of machine or of the search libraries. Give --out another folder."
            )
        return record

    def _keep(self, results: Sequence[RunResult]) -> Iterator[Candidate]:
        if results:
            self.folder.append([result.line for result in results])
            self._trained += len(results)
        for result in results:
            if candidate := self.board.add(json.loads(result.line)):
                self.study.observer.finished_setting(candidate)
                yield candidate
        self.study.observer.progressed(self.folder.found + self._trained, self.total)

    def conclude(self) -> Record:
        """The summary. With a kept folder, this and the winner's model are saved."""
        ranking = self.board.ranking()
        if (best := ranking[0])["mean"] is None:
            kind = DivergedError if best["status"] == "diverged" else MlcliError
            cause = best["error"] or f"Its {self.description['metric']} is undefined."
            raise kind(f"No setting has a score. With {label(best['params'])}: {cause}")
        request = self._request((best["trial"], best["params"]), best["stage"], best["seeds"][0], 1)
        record = self.folder.find(request.place["run"])
        kept = ("run", "params", "seed", "config", "metrics", "weights_sha256")
        told = ("command", "metric", "higher_is_better", "seeds", "rungs", "trials", "data")
        model_path = self.folder.path / MODEL
        summary = {
            "format_version": FORMAT_VERSION,
            **{name: self.description[name] for name in told if name in self.description},
            "runs": {name: self.board.statuses[name] for name in ("ok", "diverged", "failed")},
            "resumed": self.folder.found,
            "best": {"score": best["mean"], **{name: record[name] for name in kept}},
            "ranking": ranking,
            "model": str(model_path) if self.folder.is_kept else None,
        }
        if self.folder.is_kept:
            saved = read_summary(self.folder.path)
            if not (saved and saved["best"] == summary["best"] and model_path.is_file()):
                self._save_model(request, record)
            self.folder.write(SUMMARY, summary)
        return summary | {"seconds": time.perf_counter() - self._began}

    def _save_model(self, request: RunRequest, record: Record) -> None:
        """Runs are repeatable, so the winner is trained again and no other model is ever kept."""
        self.executor.submit(replace(request, wants_model=True))
        while not (ended := self.executor.collect(TICK_SECONDS)):
            self.study.observer.progressed(self.total, self.total)
        again = json.loads(ended[0].line)
        if ended[0].model is None:
            raise MlcliError(f"The runs are kept, but the best model is not: {again['error']}")
        scored = again["weights_sha256"]
        if refit := again.get("refit"):
            scored = refit["scored_weights_sha256"]
            self.study.observer.notice(again["notices"][-1])
        if scored != record["weights_sha256"]:
            self.study.observer.notice(
                "The saved model differs from its run, as under --time-limit or on another kind "
                "of processor. `mlcli inspect` shows its own scores."
            )
        self.folder.write(MODEL, ended[0].model)


@contextmanager
def running(study: Study, description: Record) -> Iterator[Runner]:
    out = study.settings.out
    if study.settings.scheduler is not None:
        if not find_spec("distributed"):
            raise InputError("--scheduler needs Dask: pip install 'mlcli[cluster]'")
        from mlcli.search.cluster import check_address

        check_address(study.settings.scheduler)
    with open_folder(out, description) as folder, ExitStack() as cleanup:
        runner = Runner(study, description, folder, cleanup)
        study.observer.opened(runner.board, runner.total, folder.found)
        try:
            yield runner
        except KeyboardInterrupt:
            kept = f"The finished runs are in {out}, and the same command goes on from them."
            raise StoppedError(
                f"Interrupted. {kept if out else 'With --out FOLDER, finished runs are kept.'}"
            ) from None
