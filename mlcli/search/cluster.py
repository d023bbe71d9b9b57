"""Runs on the workers of a Dask scheduler. The driver only connects out, and listens nowhere."""

import hashlib
import logging
import os
import queue
import socket
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker
from distributed.comm.addressing import get_address_host_port

from mlcli.errors import InputError, MlcliError
from mlcli.search.trial_runner import RunRequest, RunResult, TrialRunner
from mlcli.training.observer import Observer

CONNECT_SECONDS, CENSUS_SECONDS = 10, 2.0
TASKS_PER_THREAD = 2  # so that a worker has its next run ready
_DASK_LOG = logging.getLogger("distributed")  # its handlers serve all of Dask's modules


class _Data(WorkerPlugin):
    """The data, as a Dask plugin: each worker receives it once, even if it joins later."""

    def __init__(self, trial_runner: TrialRunner) -> None:
        self.trial_runner = trial_runner


def _perform(plugin: str, request: RunRequest) -> RunResult:
    data: Any = get_worker().plugins[plugin]
    result: RunResult = data.trial_runner.perform(request)
    return result


def _has_no_traceback(record: logging.LogRecord) -> bool:
    """A log filter. Dask logs a traceback if it loses the scheduler; we report that plainly."""
    return not record.exc_info


def check_address(address: str) -> None:
    """Refuse an address without a host, since Dask would guess one."""
    try:
        host, port = get_address_host_port(address)
    except (ValueError, NotImplementedError):
        host, port = "", 0
    if not host or not 0 < port < 2**16:
        raise InputError(f"--scheduler must be of the form tcp://HOST:PORT, not {address!r}.")


class DaskExecutor:
    def __init__(
        self,
        trial_runner: TrialRunner,
        address: str,
        jobs: int | None,
        folder: Path,
        observer: Observer,
    ) -> None:
        self._trial_runner, self._address, self._jobs = trial_runner, address, jobs
        self._observer = observer
        self._running: dict[Any, RunRequest] = {}
        self._ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._threads, self._next_census = -1, 0.0
        # Named for the folder, so that a resumed sweep replaces what a killed driver left behind.
        home = os.fsencode(f"{socket.gethostname()}:{folder.resolve()}")
        self._plugin = f"mlcli-{hashlib.sha256(home).hexdigest()[:16]}"
        connect: Any = Client
        try:
            self._client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, RuntimeError, TypeError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}: {error}. Start one, or check the address."
            ) from None
        for handler in _DASK_LOG.handlers:
            handler.addFilter(_has_no_traceback)
        try:
            with self._explained():
                self._client.register_plugin(_Data(trial_runner), name=self._plugin)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (Exception, CancelledError) as error:
            raise MlcliError(
                f"The cluster at {self._address} failed: {error!r}. Check that the scheduler is "
                "up and that it and its workers have this version of mlcli, then run the same "
                "command again."
            ) from None

    @property
    def capacity(self) -> int:
        if time.monotonic() >= self._next_census:
            with self._explained():
                threads = sum(self._client.nthreads().values())
            if not threads and self._threads:
                self._observer.notice(f"Waiting for workers to join {self._address}.")
            self._threads, self._next_census = threads, time.monotonic() + CENSUS_SECONDS
        return self._jobs or TASKS_PER_THREAD * max(self._threads, 1)

    def submit(self, request: RunRequest) -> None:
        with self._explained():
            future = self._client.submit(_perform, self._plugin, request, key=f"run-{uuid.uuid4()}")
        self._running[future] = request
        future.add_done_callback(self._ended.put)

    def collect(self, seconds: float) -> list[RunResult]:
        try:
            future = self._ended.get(timeout=seconds)
        except queue.Empty:
            return []
        with self._explained():
            try:
                result = future.result(timeout=CENSUS_SECONDS)
            except TimeoutError:
                # The worker died before sending the result, and Dask is repeating the run.
                future.add_done_callback(self._ended.put)
                return []
            except KilledWorker:
                message = "Each worker that tried the run died."
                result = self._trial_runner.failure(self._running[future], message)
        del self._running[future]
        future.release()
        return [result]

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may be gone
            if self._client.status == "running":
                self._client.cancel(list(self._running))
                self._client.unregister_worker_plugin(self._plugin)
        with suppress(Exception):
            self._client.close(timeout=CENSUS_SECONDS)
        for handler in _DASK_LOG.handlers:
            handler.removeFilter(_has_no_traceback)
