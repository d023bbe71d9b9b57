"""`mlcli sample`"""

from itertools import chain

from mlcli.cli.options import Json, Quiet, with_settings
from mlcli.cli.saved import ModelFile, open_model
from mlcli.errors import InputError
from mlcli.options import integer, option, switch, text
from mlcli.outputs import check_output
from mlcli.quick_dataclass import dataclass
from mlcli.training.compute_settings import ComputeSettings
from mlcli.ui.columns import destination, write_columns
from mlcli.ui.console import console, say


@dataclass(frozen=True, kw_only=True)
class SampleSettings(ComputeSettings):
    count: int = option(integer(1), "How many to draw. Default: 100.", default=100, metavar="N")
    seed: int = option(integer(0, 2**63 - 1), "Default: 0.", default=0, metavar="N")
    out: str | None = option(
        text, "Write here instead of to stdout: a .png is a grid of images.", metavar="FILE"
    )
    raw: bool | None = option(switch, "Put no apostrophe before cells that look like formulas.")


@with_settings(SampleSettings)
def command(
    model_file: ModelFile, settings: SampleSettings, json: Json = False, quiet: Quiet = False
) -> None:
    """Draw new rows or images from a saved gmm or vae."""
    from mlcli.models.analysis.pictures import is_pictured
    from mlcli.models.unsupervised.generation import sampled_grid, sampled_rows
    from mlcli.ui.figures import show_figures
    from mlcli.ui.png import encode_png

    out = None if settings.out == "-" else settings.out
    as_png = out is not None and out.lower().endswith(".png")
    if (as_png and json) or (settings.raw is not None and (as_png or json)):
        raise InputError("--json, --raw and a .png as --out exclude each other. Give one.")
    model, count, seed = open_model(model_file, settings), settings.count, settings.seed
    if out is not None:
        check_output(out, "--out", [model_file], model.sources)
    on_screen = settings.out is None and not json and console(stderr=False).is_terminal
    notices = [f"Wrote {count:,} samples to {out}."] * bool(out)
    if as_png:
        picture = encode_png(sampled_grid(model, count, seed).mosaic())
        with destination(out) as file:
            file.write(picture)
    elif on_screen and is_pictured(model.encoding):
        show_figures([sampled_grid(model, count, seed)], stderr=False)
        notices.append("--out FILE.png saves them all as a picture, and --out FILE.csv as rows.")
    else:
        batches = sampled_rows(model, count, seed)
        batches = chain([next(batches)], batches)  # so that an error comes before any output
        notices += write_columns(batches, out, as_json=json, raw=bool(settings.raw))
    for notice in () if quiet else notices:
        say(notice, "dim")
