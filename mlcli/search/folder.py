"""Writing a sweep's folder, so that a crash at any moment loses no finished run."""

import errno
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from mlcli.errors import InputError, MlcliError
from mlcli.outputs import expanded, replacing
from mlcli.search.migration import NEXT_STEP, is_from_0_1
from mlcli.search.records import (
    DESCRIPTION,
    MODEL,
    RUNS,
    SUMMARY,
    Record,
    placed_runs,
    read_description,
)
from mlcli.system import sync_folder

LOCK_SECONDS = 1.0  # a process that was just killed may still hold the lock
_NO_FLOCK = errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS
# These may change on resuming: data is compared by checksum, and threads change no result.
_MAY_DIFFER = {"data", "labels", "test", "test_labels", "annotations", "threads"}
_CHECKSUM = "the data's checksum"


def _flattened(settings: Record) -> Record:
    flat: Record = {}
    for name, value in settings.items():
        is_group = isinstance(value, dict)
        flat |= {f"{name}.{k}": v for k, v in value.items()} if is_group else {name: value}
    return flat


def _differences(saved: Record, asked: Record) -> Iterator[tuple[str, Any, Any]]:
    def compared(old: Record, new: Record, names: Any) -> Iterator[tuple[str, Any, Any]]:
        return ((n, old.get(n), new.get(n)) for n in names if old.get(n) != new.get(n))

    # The keys' order matters, since it decides which setting gets which trial number.
    keys = ({"what varies": list(each["space"])} for each in (saved, asked))
    # So that a sweep in bf16 can go on where the CPU lacks it.
    free = _MAY_DIFFER | (
        {"precision"} if asked["settings"].get("precision") == "float32" else set()
    )
    given = {*saved["settings"], *asked["settings"]} - free
    plain = [name for name in asked if name not in ("data", "space", "settings", "resolved")]
    yield from compared(saved, asked, ["command"])
    yield from compared(next(keys), next(keys), ["what varies"])
    yield from compared(saved["space"], asked["space"], asked["space"])
    yield from compared(saved["settings"], asked["settings"], sorted(given))
    # After the options, since one such as --drop changes the checksum too.
    if saved["data"]["sha256"] != asked["data"]["sha256"]:
        yield _CHECKSUM, saved["data"]["sha256"][:8], asked["data"]["sha256"][:8]
    yield from compared(saved, asked, plain)
    # Another release may have other defaults, and more options.
    old, new = _flattened(saved["resolved"]), _flattened(asked["resolved"])
    yield from compared(old, new, sorted((old.keys() & new.keys()) - free))


def _refuse_another(path: Path, description: Record) -> None:
    fix = "Give --out another folder"
    if not (path / DESCRIPTION).exists():
        for name in (RUNS, SUMMARY, MODEL):
            if (path / name).exists() and (path / name).stat().st_size:
                raise InputError(f"{path} holds a {name} that is not from this sweep. {fix}.")
        return
    saved = read_description(path)
    for name, old, new in _differences(saved, description):
        if name == _CHECKSUM and is_from_0_1(saved):
            raise InputError(
                f"{path} holds a sweep of version 0.1 on other values: the data has changed, or "
                f"mlcli now reads it differently, as the changelog lists. {NEXT_STEP}"
            )
        there, here = ("not set" if v is None else json.dumps(v)[:120] for v in (old, new))
        raise InputError(
            f"{path} holds another sweep: {name} is {there} there, and {here} here. "
            f"{fix}, or repeat that sweep's command to resume it."
        )


def _lock(path: Path, stack: ExitStack) -> None:
    """Some cluster file systems have no `flock`. There, a file names the process that holds it."""
    from filelock import FileLock, SoftFileLock, Timeout

    try:
        try:
            stack.enter_context(FileLock(path / ".lock", LOCK_SECONDS))
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
            stack.enter_context(SoftFileLock(path / ".lock-holder", LOCK_SECONDS))
    except Timeout:
        raise InputError(
            f"Another mlcli is running in {path}. Wait for it, or use another folder. "
            "If none is, delete the files there whose names start with .lock."
        ) from None


class Folder:
    """`is_kept` is false for the scratch folder of a sweep without --out."""

    def __init__(self, path: Path, log: BinaryIO, is_kept: bool) -> None:
        self.path, self.is_kept = path, is_kept
        self._log = log
        # The byte offset in the log of each run that was finished before this start.
        self._earlier: dict[str, int] = {}
        end = 0
        with self._reading() as file:
            for start, end, record in placed_runs(file, path / RUNS):  # noqa: B007
                self._earlier[record["run"]] = start
            file.seek(max(end - 1, 0))
            lacks_line_end = end > 0 and file.read(1) != b"\n"
        if os.fstat(log.fileno()).st_size > end:
            log.truncate(end)
        if lacks_line_end:
            self.append([b"\n"])
        self.found = len(self._earlier)

    def _reading(self) -> BinaryIO:
        return (self.path / RUNS).open("rb")

    def take_earlier(self, run: str) -> Record | None:
        if (start := self._earlier.pop(run, None)) is None:
            return None
        with self._reading() as file:
            file.seek(start)
            record: Record = json.loads(file.readline())
        return record

    def find(self, run: str) -> Record:
        with self._reading() as file:
            likely = (line for line in file if f'"{run}"'.encode() in line)
            found: Record = next(each for each in map(json.loads, likely) if each["run"] == run)
        return found

    def append(self, lines: Sequence[bytes]) -> None:
        rest = memoryview(b"".join(lines))
        try:
            while rest:
                rest = rest[self._log.write(rest) :]
            if self.is_kept:
                os.fsync(self._log.fileno())
        except OSError as error:
            raise MlcliError(
                f"Could not write {self.path / RUNS}: {error.strerror}. The earlier runs are "
                "safe, and the same command goes on from them."
            ) from None

    def write(self, name: str, content: bytes | Record) -> None:
        if not isinstance(content, bytes):
            content = json.dumps(content, allow_nan=False, indent=2).encode() + b"\n"
        with replacing(self.path / name) as file:
            file.write(content)


@contextmanager
def open_folder(out: str | None, description: Record) -> Iterator[Folder]:
    """Lock the folder. One that holds a different sweep is refused."""
    with ExitStack() as stack:
        if out is None:
            from tempfile import TemporaryDirectory

            path = Path(stack.enter_context(TemporaryDirectory(prefix="mlcli-")))
        elif not out.strip() or ((path := expanded(out)).exists() and not path.is_dir()):
            raise InputError(f"--out {out!r} is not a folder. Give a folder's name.")
        try:
            _refuse_another(path, description)
            path.mkdir(parents=True, exist_ok=True)
            if out is not None:
                _lock(path, stack)
            log = stack.enter_context((path / RUNS).open("ab", buffering=0))
        except OSError as error:
            raise InputError(f"--out {out} cannot be written: {error.strerror}.") from None
        _refuse_another(path, description)  # another sweep may have started before the lock
        folder = Folder(path, log, is_kept=out is not None)
        if folder.is_kept and not (path / DESCRIPTION).exists():
            folder.write(DESCRIPTION, description)
            sync_folder(path)
            sync_folder(path.resolve().parent)
        yield folder
