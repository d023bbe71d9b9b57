"""The program's entry. It takes over Ctrl-C and SIGTERM before anything slow is imported."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import Any, TextIO

from mlcli import __version__, system

INTERRUPTED = 130
_interrupted = False


def _interrupt(*_: object) -> None:
    global _interrupted
    _interrupted = True
    # A second signal must not cut short the cleanup that the first one started.
    if not isinstance(sys.exception(), KeyboardInterrupt):
        raise KeyboardInterrupt


def _repeat_if_swallowed(unraisable: Any) -> None:
    """Python drops a KeyboardInterrupt that lands in a finaliser, so raise it again shortly."""
    if not isinstance(unraisable.exc_value, KeyboardInterrupt):
        sys.__unraisablehook__(unraisable)
        return
    system.interrupt_soon(_interrupt)


def _handle_signals(handler: Any) -> None:
    for number in system.STOP_SIGNALS:
        signal.signal(number, handler)


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, as by >&-
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_WRONLY), "w"))
        system.prepare_stream(getattr(sys, name))
    # Under `python -u`, a write may take only some of its bytes, and Python drops the rest.
    # A buffered writer goes on until all are written, or raises.
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        sys.stdout = os.fdopen(
            sys.stdout.fileno(), "w", 1, sys.stdout.encoding, sys.stdout.errors, closefd=False
        )


def _flush(stream: TextIO) -> OSError | None:
    """A stream that fails is sent to /dev/null, or Python would try again and exit with 120."""
    try:
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return error
    return None


def _finish_streams(stdout: TextIO, *, report: bool) -> bool:
    """Whether stdout took all of the result. A failure of stderr does not count."""
    error = _flush(stdout)
    if error and report and not system.is_broken_pipe(error):
        with suppress(OSError):
            sys.stderr.write(f"Error: Could not write to stdout: {error.strerror}.\n")
    _flush(sys.__stderr__ or sys.stderr)
    return error is None


def _main() -> None:
    if sys.argv[1:] == ["--version"]:  # Loading Typer would take most of the time.
        with suppress(OSError):  # The last flush fails too, and reports it.
            sys.stdout.write(f"mlcli {__version__}\n")
        return
    from mlcli.cli import main

    main()


def run() -> None:
    status: Any = 0
    _prepare_streams()
    stdout = sys.stdout  # after a broken pipe, Typer replaces it with one that hides errors
    # Imports make many objects and no garbage, so collecting often only slows start-up.
    gc.set_threshold(200_000)
    try:
        try:
            sys.unraisablehook = _repeat_if_swallowed
            _handle_signals(_interrupt)
            _main()
        finally:
            _handle_signals(signal.SIG_IGN)
    except SystemExit as ended:
        status = ended.code
    except BaseException as error:
        # A library that is interrupted as it loads may raise an error of its own instead.
        if not _interrupted and not isinstance(error, KeyboardInterrupt):
            raise
        status = INTERRUPTED
    # If an interrupt lands inside exec(), which dataclasses use, `python -m` later kills itself
    # with SIGINT instead of exiting with 130. Another exec() resets that flag.
    exec("")
    whole = _finish_streams(stdout, report=not status)
    gc.freeze()  # skips the garbage collection at exit, which is slow
    sys.exit(INTERRUPTED if _interrupted else status or int(not whole))


if __name__ == "__main__":
    run()
