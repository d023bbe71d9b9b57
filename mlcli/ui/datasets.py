"""The registry of data sets, and how one will be read."""

from typing import Any

from mlcli.data.wording import counted_features, shortened
from mlcli.ui.console import console, printable, table

SHOWN_COLUMNS = 200
SHOWN_CLASSES = 30
BAR_WIDTH = 30


def _line(text: str = "", style: str = "") -> None:
    out = console(stderr=False)
    out.print(printable(text), style=style, soft_wrap=not out.is_terminal)


def print_paths(paths: list[str]) -> None:
    for path in paths:
        console(stderr=False).print(printable(path), soft_wrap=True)


def print_registry(entries: list[dict[str, Any]]) -> None:
    made = table("name", "task", "status", "what", "rows", left=4)
    for entry in entries:
        cells = (entry[key] for key in ("name", "task", "status", "description"))
        made.add_row(*cells, f"{entry['rows']:,}")
    for column in made.columns:
        column.no_wrap = column.header != "what"
    console(stderr=False).print(made)


def print_description(record: dict[str, Any]) -> None:
    _line(record["name"], "bold")
    if "credit" in record:
        _line(record["description"])
        _line(f"By {record['credit']}. Licence: {record['licence']}.")
    if "columns" not in record:
        _line(f"{record['rows']:,} rows, {record['task']}.")
        _line(
            record["instructions"] or f"Download it with `mlcli datasets fetch {record['name']}`."
        )
        return
    facts = [f"{record['rows']:,} rows"]
    facts += [f"{record['test_rows']:,} test rows"] * bool(record["test_rows"])
    if record["image_shape"]:
        facts.append(f"images of {'×'.join(map(str, record['image_shape']))}")
    facts.append(counted_features(record["features"], record["sparse_features"]) or "no features")
    _line(", ".join([*facts, record["task"] or "no target"]))
    _print_columns(record["columns"])
    if record["classes"]:
        _print_classes(record["classes"])
    if record["notices"]:
        _line()
    for notice in record["notices"]:
        _line(notice)


def _print_columns(columns: list[dict[str, Any]]) -> None:
    shown = [c for c in columns if c["position"] <= SHOWN_COLUMNS or c["role"] == "target"]
    made = table("#", "column", "type", "role", "values", "missing", left=5)
    for each in shown:
        missing = f"{each['missing']:,}" if each["missing"] else ""
        is_used = each["features"] or each["sparse_features"]
        made.add_row(
            str(each["position"]),
            printable(each["name"]),
            each["type"] or "",
            each["role"].replace("left out: ", "out: "),
            shortened(printable(each["values"]), 24),
            missing,
            style="bold" if each["role"] == "target" else "" if is_used else "dim",
        )
    for column in made.columns:
        column.no_wrap = column.header not in ("column", "values")
    if shown:
        _line()
        console(stderr=False).print(made)
    if len(shown) < len(columns):
        _line(f"and {len(columns) - len(shown):,} more columns, which --json lists")


def _print_classes(counts: dict[str, int]) -> None:
    made = table("class", "", "rows", "share", left=2)
    total, most = sum(counts.values()), max(counts.values())
    mark = "#" if console(stderr=False).options.ascii_only else "█"
    for label, count in list(counts.items())[:SHOWN_CLASSES]:
        bar = mark * round(BAR_WIDTH * count / most)
        made.add_row(printable(label), bar, f"{count:,}", f"{count / total:.1%}")
    _line()
    console(stderr=False).print(made)
    if len(counts) > SHOWN_CLASSES:
        _line(f"and {len(counts) - SHOWN_CLASSES:,} more classes, which --json lists")
