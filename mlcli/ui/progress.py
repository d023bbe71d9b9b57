"""A run's progress: a live table on a terminal, appended lines in a pipe or a log."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mlcli.data.wording import counted_features
from mlcli.training.observer import Observer
from mlcli.ui.console import console, figure, is_live, printable, say, table

SHOWN_EPOCHS = 8
MOST_LINES = 200  # a longer run logs only some of its epochs
FRAME_SECONDS, DRAWING_SHARE = 0.1, 0.01


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )


class LoggedProgress(Observer):
    def __init__(self) -> None:
        self.epochs: int | None = None
        self.rows = 0
        self._transferring = ""

    def notice(self, text: str) -> None:
        say(text, "dim")

    def transfer(self, description: str, done: int, total: int | None) -> None:
        if description != self._transferring:
            self._transferring = description
            say(f"{description} ...")

    def prepared(self, name: str, data: dict[str, Any]) -> None:
        what = [counted_features(data["features"], data["sparse_features"])]
        what += filter(None, [data["task"]])
        what += [f"{len(data['classes']):,} classes"] if data["classes"] else []
        parts = [
            f"{n:,} {part}" for part in ("train", "val", "test") if (n := data[f"{part}_rows"])
        ]
        say(f"Data   {name}: {', '.join(what)}")
        say(f"       rows: {', '.join(parts)}")

    def started(self, summary: str, epochs: int | None, rows: int) -> None:
        self.epochs, self.rows = epochs, rows
        for number, line in enumerate(summary.split("\n")):
            say(f"{'' if number else 'Model':7}{line}")

    def cells(self, entry: dict[str, Any]) -> dict[str, str]:
        hidden = ("epoch", "lr", "train_seconds")
        cells = {"epoch": f"{entry['epoch']}" + (f"/{self.epochs}" if self.epochs else "")}
        cells |= {
            name.replace("_", " "): figure(v) for name, v in entry.items() if name not in hidden
        }
        if seconds := entry.get("train_seconds"):
            cells["rows/s"] = f"{self.rows / seconds:,.0f}"
        return cells

    def finished_epoch(self, entry: dict[str, Any]) -> None:
        every = -(-(self.epochs or 1) // MOST_LINES)
        if entry["epoch"] % every == 0 or entry["epoch"] in (1, self.epochs):
            say("  ".join(f"{name} {cell}" for name, cell in self.cells(entry).items()))

    def close(self) -> None:
        pass


class LiveProgress(LoggedProgress):
    """Redraws between slices of training, at a rate that keeps drawing to 1% of the time."""

    def __init__(self) -> None:
        from rich.live import Live

        super().__init__()
        self._live = Live(
            console=console(stderr=True),
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._entries: deque[dict[str, Any]] = deque(maxlen=SHOWN_EPOCHS)
        self._next_frame = 0.0
        self._first: tuple[float, float] | None = None  # the time, and the epochs done by then

    def _draw(self, *parts: Any) -> None:
        from rich.console import Group

        began = time.monotonic()
        self._live.update(Group(*parts))
        self._live.start()
        self._live.refresh()
        self._next_frame = began + max(FRAME_SECONDS, (time.monotonic() - began) / DRAWING_SHARE)

    @staticmethod
    def _bar(done: float, total: float | None, text: str) -> Any:
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        line = Table.grid(padding=(0, 1))
        line.add_row(ProgressBar(total, done, width=36), printable(text))
        return line

    def transfer(self, description: str, done: int, total: int | None) -> None:
        if time.monotonic() >= self._next_frame:
            share = f" {done / total:.0%}" if total else ""
            self._draw(self._bar(done, total, description + share))

    def prepared(self, name: str, data: dict[str, Any]) -> None:
        self._live.update("")
        super().prepared(name, data)

    def finished_epoch(self, entry: dict[str, Any]) -> None:
        self._entries.append(entry)

    def _table(self) -> list[Any]:
        if not self._entries:
            return []
        rows = [self.cells(entry) for entry in self._entries]
        shown = table(*rows[0], left=0)
        for cells in rows:
            shown.add_row(*cells.values())
        return ["", shown]

    def advanced(self, epochs_done: float) -> None:
        now = time.monotonic()
        self._first = self._first or (now, epochs_done)
        if now < self._next_frame:
            return
        elapsed, gained = now - self._first[0], epochs_done - self._first[1]
        text = f"{epochs_done / self.epochs:.0%}" if self.epochs else ""
        if self.epochs and gained > 0:
            text += f"  {duration(elapsed / gained * (self.epochs - epochs_done))} left"
        self._draw(*self._table(), self._bar(epochs_done, self.epochs, text))

    def close(self) -> None:
        if self._entries or self._live.is_started:
            self._draw(*self._table())
            self._live.stop()


@contextmanager
def progress_display(quiet: bool) -> Iterator[Observer]:
    if quiet:
        yield Observer()
        return
    display = LiveProgress() if is_live() else LoggedProgress()
    try:
        yield display
    finally:
        display.close()
