"""How the cells of a column of numbers, truth values or dates are read."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from mlcli.data.types.cells import CURRENCIES, MISSING_WORDS, TRUTH, CellError, parse_number
from mlcli.data.types.date_columns import holds_times_alone, read_dates, years_of
from mlcli.data.types.format import Format, Hints
from mlcli.data.types.number_columns import needs_unit
from mlcli.data.types.shapes import Shapes
from mlcli.data.types.zones import to_utc
from mlcli.data.wording import quoted
from mlcli.errors import InputError
from mlcli.models.c_export.source import Code, Source, call
from mlcli.quick_dataclass import dataclass

ROW = Code("row")


def no_c_form(reason: str, fix: str = "") -> InputError:
    return InputError(f"The model has no C form, since {reason}. Use `mlcli predict`{fix}.")


@dataclass(frozen=True)
class Cell:
    """One column's place in the C code."""

    source: Source
    name: str
    format: Format
    markers: tuple[str, ...]
    input: int
    first_entry: int
    position: int  # among the binned numbers

    @property
    def text(self) -> Code:
        return Code(f"cells[{self.input}]")

    def refusal(self, what: str) -> InputError:
        reason = f"column {quoted(self.name)} holds {what}"
        return no_c_form(reason, ", or train with that column in --drop")

    def words(self, words: Iterable[str]) -> Code:
        """The longest comes first, so that a unit is not taken for one that it starts with."""
        ordered = sorted(words, key=lambda word: (-len(word), word))
        return self.source.array("const char *", "words", [*ordered, None])

    def value(self) -> Code:
        """The expression that reads it as a double."""
        self.source.include("columns/values")
        own = self._date_fields() if self.format.kind == "date" else self._number_fields()
        known = self.source.struct("cell_format", missing_words=self.words(MISSING_WORDS), **own)
        return Code(call("read_value", ROW, self.input, self.text, known))

    def _number_fields(self) -> dict[str, Any]:
        known, is_boolean = self.format, self.format.kind == "boolean"
        if known.duration is not None or known.multiplied or known.units:
            raise self.refusal("durations or several units, which the C file cannot read")
        self.source.include("columns/parse_number")
        marks = {".", known.decimal or "."}
        markers = {p[0] for m in self.markers for d in marks if (p := parse_number(m, d))}
        fields = {
            "parse": Code("parse_number"),
            "units": self.words(() if is_boolean else [known.unit] if known.unit else CURRENCIES),
            "markers": self.source.doubles("markers", None if is_boolean else sorted(markers)),
            "marker_count": 0 if is_boolean else len(markers),
            # One cell cannot show whether 0.45 is a fraction or a percentage.
            "needs_unit": needs_unit(known) or known.unit == "%",
            "only_zero_or_one": is_boolean,
            "decimal_comma": known.decimal == "," and not is_boolean,
            "grouped": known.grouped,
        }
        if is_boolean or known.zero_or_one:
            fields["false_words"] = self.words(word for word in TRUTH if not TRUTH[word])
            fields["true_words"] = self.words(word for word in TRUTH if TRUTH[word])
        return fields

    def _date_fields(self) -> dict[str, Any]:
        self.source.include("columns/parse_date")
        known, last_year = self.format, 0
        with suppress(CellError):
            years = Shapes.of([f"1 Jul {year:02}" for year in range(100)], dates=True)
            plain = Format("date", version=known.version, span=known.span)
            days = read_dates(years, plain, Hints(None, None, None, None), training=False)[0]
            last_year = max(years_of(days.tolist()))
        is_fixed = known.zone[:1] in ("", "+", "-")
        return {
            "parse": Code("parse_date"),
            "order": ord((known.date_order or "\0")[0]),
            "mark": ord((known.date_mark or "\0")[0]),
            "last_year": last_year,
            "times_alone": holds_times_alone(known),
            "takes_zones": bool(known.zone),
            "zone": -to_utc(0.0, known.zone) if is_fixed else math.nan,
        }
