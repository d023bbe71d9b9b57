"""What `inspect` shows."""

from collections import Counter
from typing import Any

from mlcli.data.wording import shortened, signed
from mlcli.ui.console import console, figure, printable, table
from mlcli.ui.scores import metrics_table

MOST_ROWS, MOST_OUTPUTS, MOST_ITEMS = 40, 6, 12
BAR_WIDTH, LONGEST_NAME = 16, 40


def _value(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name}={given}" for name, given in value.items()]
    if isinstance(value, list):
        more = [f"and {len(value) - MOST_ITEMS:,} more"] * (len(value) > MOST_ITEMS)
        return printable(", ".join([*map(str, value[:MOST_ITEMS]), *more]))
    return f"{value:,}" if type(value) is int and value > 9999 else printable(value)


def _facts(facts: dict[str, Any]) -> Any:
    shown = table("", "", left=2)
    shown.show_header, shown.box = False, None
    for name, value in facts.items():
        if value not in (None, [], {}):
            shown.add_row(printable(name), _value(value))
    return shown


def _note_rest(shown: Any, rows: int) -> Any:
    if rows > MOST_ROWS:
        shown.caption = f"and {rows - MOST_ROWS:,} more in --json"
    return shown


def _bar(value: float, top: float) -> str:
    block = "#" if console(stderr=False).options.ascii_only else "█"
    return block * round(BAR_WIDTH * max(value, 0) / top) if top > 0 else ""


def _spreads(columns: list[dict[str, Any]]) -> Any:
    shown = table("column", "standard deviation")
    shown.add_column("")
    for column in columns[:MOST_ROWS]:
        bar = _bar(column["spread"], columns[0]["spread"])
        shown.add_row(printable(column["column"]), figure(column["spread"]), bar)
    return _note_rest(shown, len(columns))


def _importance(columns: list[dict[str, Any]]) -> Any:
    changes = [name for name in columns[0] if name.endswith("_change")]
    # The spread is over repeated shuffles, and a short run stores only one.
    spread = ["spread"] * (columns[0].get("spread") is not None)
    headings = ["loss rise", *["±"] * len(spread), *(name.replace("_", " ") for name in changes)]
    shown = table("column", *headings)
    shown.add_column("")
    top = max(column["importance"] for column in columns)
    for column in columns[:MOST_ROWS]:
        figures = (figure(column.get(name)) for name in ("importance", *spread, *changes))
        shown.add_row(printable(column["column"]), *figures, _bar(column["importance"], top))
    return _note_rest(shown, len(columns))


def _strongest(found: dict[str, Any]) -> Any:
    sides: dict[bool, list[str]] = {True: [], False: []}
    for name, effect in sorted(found["effects"].items(), key=lambda item: -abs(item[1])):
        sides[effect > 0].append(f"{shortened(name, LONGEST_NAME)} ({signed(effect)})")
    return _facts({"raised by": sides[True], "lowered by": sides[False]})


def _coefficients(formulas: list[dict[str, Any]]) -> Any:
    first = formulas[:MOST_OUTPUTS]
    shown = table("", *(formula["output"] for formula in first))
    shown.add_row("(intercept)", *(f"{formula['intercept']:.6g}" for formula in first))
    names = list(first[0]["weights"])
    for name in names[:MOST_ROWS]:
        shown.add_row(printable(name), *(f"{formula['weights'][name]:.6g}" for formula in first))
    if len(formulas) > len(first):
        shown.caption = "--json has every output and feature"
        return shown
    return _note_rest(shown, len(names))


def show_inspection(found: dict[str, Any]) -> None:
    screen = console(stderr=False)

    sections = []
    if importance := found["importance"]:
        rows = f"{importance['rows']:,} rows of {importance['measured_on']}"
        title = f"What matters most: permutation importance, on {rows}"
        sections.append((title, _importance(importance["columns"])))
    if found["spreads"]:
        title = "What matters most: how far each number or category moves a prediction"
        sections.append((title, _spreads(found["spreads"])))
    # Every column's first output comes before any column's second.
    outputs = list(dict.fromkeys(each["output"] for each in found["strongest"]))
    strongest = sorted(found["strongest"], key=lambda each: outputs.index(each["output"]))
    for each in strongest[:MOST_OUTPUTS]:
        sections.append((f"What moves {each['output']} most in {each['column']}", _strongest(each)))
    kinds = Counter(column["type"] for column in found["columns"])
    about = {name: found[name] for name in ("task", "targets", "classes")}
    about["inputs"] = [column["name"] for column in found["columns"]]
    about["input types"] = [f"{count:,} {kind}" for kind, count in kinds.items()]
    sections.append(("Model", _facts(found["architecture"] | about)))
    sections.append(("Settings", _facts(found["config"])))
    if any(found["metrics"].values()):
        sections.append(("Scores at training", metrics_table(found["metrics"], {})))
    if found["coefficients"]:
        sections.append(("Coefficients, in the data's units", _coefficients(found["coefficients"])))
    for number, (title, content) in enumerate(sections):
        screen.print("\n" * bool(number) + printable(title), style="bold")
        screen.print(content)
    for notice in found["notices"]:
        screen.print(notice, style="dim")
