import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

# Stops any use of a socket beyond loopback before it happens, and notes it.
CONFINED = """
import runpy, sys
def confine(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto"):
        address = arguments[1]
        listens = event == "socket.bind" and module == "mlcli"
        if listens or (isinstance(address, tuple) and address[0] != "127.0.0.1"):
            with open(notes, "a") as file:
                print(module, event, address, file=file)
            raise PermissionError(address)
notes, module = sys.argv.pop(1), sys.argv.pop(1)
sys.addaudithook(confine)
runpy.run_module(module, run_name="__main__")
"""


class Processes:
    """Programs in their own sessions, confined to loopback, and ended with the test."""

    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.strays = folder / "strays.txt"

    def start(self, module, *words, cwd=None):
        root = str(Path(__file__).parents[2])
        log = self.folder / f"output-{len(self.started)}.txt"
        with log.open("w") as output:
            process = subprocess.Popen(
                [sys.executable, "-c", CONFINED, self.strays, module, *map(str, words)],
                stdout=output,
                stderr=output,
                cwd=cwd or self.folder,
                env=os.environ | {"PYTHONPATH": root, "DASK_TEMPORARY_DIRECTORY": str(self.folder)},
                start_new_session=True,
            )
        process.log = log
        self.started.append(process)
        return process

    def until(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, [each.log.read_text() for each in self.started]
            time.sleep(0.005)

    def end(self):
        for process in self.started:
            if sys.platform == "win32":
                process.kill()
            elif process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        assert not self.strays.exists(), self.strays.read_text()


@pytest.fixture
def processes(tmp_path):
    started = Processes(tmp_path)
    yield started
    started.end()


@pytest.fixture
def runs_in():
    """The whole lines of a folder's log, read without mlcli."""

    def read(folder):
        log = folder / "runs.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [json.loads(line, parse_constant=pytest.fail) for line in lines]

    return read


@pytest.fixture
def results_in(runs_in):
    """What must not depend on where or when the runs were done."""

    def read(folder):
        runs = runs_in(folder)
        results = {run["run"]: (run["params"], run["score"], run["weights_sha256"]) for run in runs}
        assert len(results) == len(runs), "a run is in the log twice"
        return results

    return read
