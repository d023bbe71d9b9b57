"""The settings that training shares with the commands that only run a model."""

from typing import Any

from mlcli.engine.names import BACKENDS, MAX_THREADS
from mlcli.options import Options, choice, integer, option
from mlcli.quick_dataclass import dataclass

_PANEL = "Run"


def _device(value: Any) -> str:
    if str(value).strip().lower() != "cpu":
        raise ValueError("cpu (mlcli has no GPU back end)")
    return "cpu"


@dataclass(frozen=True, kw_only=True)
class ComputeSettings(Options):
    """Where the work runs."""

    threads: int | None = option(
        integer(1, MAX_THREADS), "Default: the cores that are allowed.", metavar="N", panel=_PANEL
    )
    backend: str = option(
        choice("back end", BACKENDS),
        "c, or numpy for the slow reference.",
        default="c",
        metavar="c|numpy",
        panel=_PANEL,
    )
    device: str = option(_device, "Only cpu.", default="cpu", metavar="cpu", panel=_PANEL)
