"""What the commands that use a saved model share."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from mlcli.data.settings import ReadSettings, Sources, sources
from mlcli.errors import InputError
from mlcli.options import option
from mlcli.quick_dataclass import dataclass
from mlcli.training.compute_settings import ComputeSettings
from mlcli.training.threshold_settings import DecisionOptions
from mlcli.ui.console import say
from mlcli.ui.progress import LoggedProgress

if TYPE_CHECKING:
    from mlcli.features import Chunk
    from mlcli.models.base import Model

ModelFile = Annotated[
    str,
    typer.Argument(metavar="MODEL", help="A file from `mlcli train --out`.", show_default=False),
]


@dataclass(frozen=True, kw_only=True)
class UseSettings(ComputeSettings, ReadSettings):
    """The rows to run a saved model on."""

    data: Sources | None = option(
        sources,
        "A table (- is stdin), a pattern such as '*.csv', a folder, or a data set's name. "
        "Several tables are joined.",
        repeatable=True,
        metavar="NAME|PATH",
        panel="Data",
        overrides=True,
    )


@dataclass(frozen=True, kw_only=True)
class DecideSettings(DecisionOptions, UseSettings):
    """The rows, and what to make of the model's outputs on them."""


def open_model(path: str, settings: ComputeSettings) -> "Model":
    from mlcli.engine import open_backend
    from mlcli.models.file import load_model

    model = load_model(path, open_backend(settings.backend, settings.threads))
    if isinstance(settings, DecideSettings) and settings.threshold is not None:
        return model.with_threshold(settings.threshold)
    return model


def read_chunks(
    model: "Model",
    settings: UseSettings,
    *,
    with_targets: bool,
    quiet: bool,
    keep: tuple[str, ...] = (),
) -> Iterator["Chunk"]:
    """The rows of --data. Notices about them are shown after the last chunk."""
    from mlcli.features import encode_source

    if settings.data is None:
        raise InputError("--data is missing. Name the rows to run the model on; - is stdin.")
    progress = None if quiet else LoggedProgress().transfer
    for chunk in encode_source(
        model.encoding, settings, with_targets=with_targets, keep=keep, progress=progress
    ):
        yield chunk
        for notice in () if quiet else chunk.notices:
            say(notice, "dim")
