"""What a notebook shows of a model."""

from collections.abc import Sequence
from html import escape

from mlcli.data.wording import shortened
from mlcli.models.base import Model
from mlcli.ui.console import figure, printable

MOST_NAMES, NAME_WIDTH, MOST_METRICS = 8, 40, 6
# Notebooks read text between dollar signs as mathematics, except within these classes.
_NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"


def _listed(names: Sequence[str]) -> str:
    shown = [shortened(name, NAME_WIDTH) for name in names[:MOST_NAMES]]
    rest = len(names) - MOST_NAMES
    return ", ".join(shown) + (f" and {rest:,} more" if rest > 0 else "")


def _row(tag: str, name: str, *cells: object) -> str:
    own = "".join(f"<{tag}>{escape(printable(cell))}</{tag}>" for cell in cells)
    return f"<tr><th>{escape(printable(name))}</th>{own}</tr>"


def summary_html(model: Model) -> str:
    encoding, record = model.encoding, model.record
    kind = record.get("config", {}).get("model", model.family)
    facts = {
        "mlcli model": f"{kind}, {model.size:,} weights",
        "Predicts": _listed(encoding.target_names) * model.supervised,
        "Classes": _listed(encoding.classes or ()) * model.supervised,
        "From": _listed([column.name for column in encoding.columns]),
    }
    tables = ["".join(_row("td", name, fact) for name, fact in facts.items() if fact)]
    if parts := {part: found for part, found in record.get("metrics", {}).items() if found}:
        names = [*[*parts.values()][-1]][:MOST_METRICS]
        if baseline := record.get("test_details", {}).get("baseline"):
            parts["baseline"] = baseline
        rows = [_row("td", n, *(figure(found.get(n)) for found in parts.values())) for n in names]
        tables.append(_row("th", "", *parts) + "".join(rows))
    body = "".join(f"<table>{rows}</table>" for rows in tables)
    return f'<div class="{_NO_MATHEMATICS}">{body}</div>'
