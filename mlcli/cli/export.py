"""`mlcli export`"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from mlcli.cli.options import Json, Quiet
from mlcli.cli.saved import ModelFile, open_model
from mlcli.errors import InputError
from mlcli.outputs import check_output
from mlcli.training.compute_settings import ComputeSettings
from mlcli.ui.console import print_json, say

if TYPE_CHECKING:
    from mlcli.models.base import Model

MOST_LISTED = 40


def _show(path: str, side: str, lines: list[str]) -> None:
    say(f"{side.capitalize()} of {path}", "bold")
    for line in lines[:MOST_LISTED]:
        say(f"  {line}")
    if len(lines) > MOST_LISTED:
        say(f"  and {len(lines) - MOST_LISTED:,} more in --json")


def _write_onnx(model: "Model", path: str, quiet: bool) -> dict[str, Any]:
    from mlcli.models.onnx.preprocessing import export_onnx

    signature = export_onnx(model, path)
    for side, tensors in () if quiet else signature.items():
        lines = [
            f"{t['name']}: {t['type']}[{', '.join(map(str, t['shape']))}], {t['meaning']}"
            for t in tensors
        ]
        _show(path, side, lines)
    return {"onnx": path, **signature}


def _write_c(model: "Model", path: str, quiet: bool) -> dict[str, Any]:
    from mlcli.models.c_export.export import export_c
    from mlcli.ui.columns import csv_cell

    signature = export_c(model, path, csv_cell)
    if not quiet:
        for side, names in signature.items():
            _show(path, side, names)
        say(f"The first lines of {path} say how to build it.", "dim")
    return {"c": path, **signature}


def command(
    model_file: ModelFile,
    onnx: Annotated[str | None, typer.Option(metavar="FILE", help="Write an ONNX file.")] = None,
    c: Annotated[
        str | None, typer.Option("--c", metavar="FILE", help="Write one C99 file for any device.")
    ] = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Write a saved model, with its preprocessing, for other runtimes."""
    if (onnx is None) == (c is None):
        raise InputError("Give one of --onnx FILE and --c FILE.")
    path, name, write = (onnx or "", "--onnx", _write_onnx) if c is None else (c, "--c", _write_c)
    model = open_model(model_file, ComputeSettings())
    check_output(path, name, [model_file], model.sources)
    result = write(model, path, quiet)
    if json:
        print_json(result)
