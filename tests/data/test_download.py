import hashlib
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import ClassVar

import pytest

from mlcli.data import download, load
from mlcli.data.download import fetch
from mlcli.data.registry import Entry, entries
from mlcli.data.settings import DataSettings
from mlcli.errors import InputError

CONTENT = bytes(range(256)) * 1000


class Handler(BaseHTTPRequestHandler):
    both_started = threading.Barrier(2)
    asked: ClassVar[list] = []

    def do_GET(self):
        behaviour = self.path.split("/")[1]
        self.asked.append(behaviour)
        if behaviour.endswith("-twice"):
            behaviour = behaviour.removesuffix("-twice") if len(self.asked) <= 2 else "good"
        if behaviour == "together":
            self.both_started.wait(10)
        self.send_response({"absent": 404, "busy": 503}.get(behaviour, 200))
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write({"cut": CONTENT[:999], "wrong": CONTENT[::-1]}.get(behaviour, CONTENT))

    def log_message(self, *_):
        pass


@pytest.fixture
def served(monkeypatch):
    """Makes an entry whose addresses, all on a local server, behave in the given ways."""
    monkeypatch.delenv("MLCLI_MIRROR")
    monkeypatch.setattr(download, "PAUSES", (0, 0))
    monkeypatch.setattr(Handler, "asked", [])
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()

        def entry(*behaviours):
            urls = [f"http://127.0.0.1:{server.server_port}/{each}/" for each in behaviours]
            files = {"toy.bin": hashlib.sha256(CONTENT).hexdigest()}
            return Entry("toy", "", "", "", "regression", 1, "table", urls=urls, files=files)

        yield entry
        server.shutdown()


@pytest.mark.parametrize(
    ("behaviour", "cause"), [("cut", "cut off"), ("wrong", "checksum"), ("absent", "404")]
)
def test_a_failed_download_leaves_nothing(served, behaviour, cause):
    entry = served(behaviour)
    place = re.escape(str(entry.folder / "toy.bin"))
    with pytest.raises(InputError, match=f"{cause}.*by hand.*{place}"):
        fetch(entry)
    assert not any(entry.folder.iterdir())
    (entry.folder / "toy.bin").write_bytes(CONTENT)
    assert fetch(entry) == [entry.folder / "toy.bin"]


def test_the_next_address_is_tried_and_a_damaged_cache_is_replaced(served):
    entry, reports = served("cut", "good"), []
    (path,) = fetch(entry, lambda *report: reports.append(report))
    assert reports[-1][1:] == (len(CONTENT), len(CONTENT))
    path.write_bytes(b"damaged")
    assert fetch(entry)[0].read_bytes() == CONTENT


@pytest.mark.parametrize("behaviour", ["busy-twice", "cut-twice", "wrong-twice"])
def test_a_failure_that_passes_is_tried_again(served, behaviour):
    assert fetch(served(behaviour))[0].read_bytes() == CONTENT
    assert len(Handler.asked) == 3


def test_a_missing_file_is_asked_for_once(served):
    with pytest.raises(InputError, match=r"404.*503"):
        fetch(served("absent", "busy"))
    assert Handler.asked == ["absent", "busy", "busy", "busy"]


@pytest.mark.parametrize("umask", [0o002, 0o077])
def test_a_download_follows_the_umask(served, umask):
    before = os.umask(umask)
    try:
        assert fetch(served("good"))[0].stat().st_mode & 0o777 == 0o666 & ~umask
    finally:
        os.umask(before)


def test_two_jobs_at_once(served):
    entry = served("together")
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(fetch, [entry, entry])
    assert first == second == list(entry.folder.iterdir())
    assert first[0].read_bytes() == CONTENT


def test_a_mirror_replaces_the_addresses(served, monkeypatch):
    monkeypatch.setenv("MLCLI_MIRROR", served("good").urls[0])
    assert fetch(served("absent"))[0].read_bytes() == CONTENT


@pytest.mark.parametrize("name", ["digits", "iris", "breast-cancer", "boston", "mnist"])
def test_registered_data_is_as_described(name, request, monkeypatch):
    entry = entries()[name]
    if not entry.bundled:
        monkeypatch.setenv("MLCLI_MIRROR", str(request.getfixturevalue("outside_data") / "mirror"))
    dataset = load(DataSettings(data=name))
    assert (dataset.rows + len(dataset.test or ()), dataset.task) == (entry.rows, entry.task)
