"""The command line. Each command is a module with a function `command`, and perhaps a
`COMMAND_CLASS` of its own."""

import importlib
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from mlcli import __version__
from mlcli.cli.options import StrictCommand
from mlcli.errors import MlcliError
from mlcli.system import is_broken_pipe
from mlcli.ui.console import report_error

COMMANDS = (
    "train",
    "predict",
    "explain",
    "eval",
    "sample",
    "inspect",
    "drift",
    "export",
    "sweep",
    "compare",
    "report",
    "minimize",
    "bench",
    "datasets",
    "optimizers",
)


class _Commands(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args and not ctx.resilient_parsing:
            typer.echo(ctx.get_help())
            raise typer.Exit(2)
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        """Plain, like `train --help`. Typer's boxes load Rich and Markdown, at twice the time."""
        formatter.write_usage(ctx.command_path, "COMMAND [ARGS]...")
        formatter.write_paragraph()
        formatter.write_text(self.help)
        with formatter.section("Commands"):
            formatter.write_dl([(name, each.help) for name, each in self.commands.items()])
        with formatter.section("Options"):
            formatter.write_dl([each.get_help_record(ctx) for each in self.get_params(ctx)])


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"mlcli {__version__}")
        raise typer.Exit


def _top_level(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Train dense networks on vectorised and threaded C."""


def build_app(first_argument: str = "") -> typer.Typer:
    """Given a command's name, import only that command, which keeps start-up short."""
    app = typer.Typer(
        cls=_Commands,
        callback=_top_level,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    needed: dict[str, list[str]] = {"--version": [], **{name: [name] for name in COMMANDS}}
    for name in needed.get(first_argument, COMMANDS):
        module = importlib.import_module(f"mlcli.cli.{name}")
        if first_argument in ("-h", "--help"):  # it lists the commands, and needs no options
            app.command(name, help=module.command.__doc__)(lambda: None)
        else:
            app.command(name, cls=getattr(module, "COMMAND_CLASS", StrictCommand))(module.command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Always ends in SystemExit."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        build_app(*arguments[:1])(arguments, prog_name="mlcli")
    except MlcliError as error:
        report_error(str(error))
        sys.exit(error.exit_status)
    except MemoryError:
        report_error("Memory ran out. Try fewer rows or a smaller model.")
        sys.exit(1)
    except OSError as error:
        if not is_broken_pipe(error):
            report_error(str(error))
        sys.exit(1)
