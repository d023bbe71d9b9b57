"""A text file as a raw table."""

import codecs
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from mlcli.data.readers.table import Cells, Expected, RawTable, Text, positions
from mlcli.data.readers.text import content as text
from mlcli.data.readers.text.content import NULLS, Body
from mlcli.data.readers.text.delimiter import guess_delimiter
from mlcli.data.readers.text.layout import Layout, find_layout
from mlcli.data.readers.text.rows import Rows
from mlcli.data.settings import CELL_OPTIONS, DELIMITERS, TEXT_OPTIONS, ReadSettings
from mlcli.data.storage import Buffer, release
from mlcli.data.totals import Totals
from mlcli.data.types.cells import clean, decimal_votes, is_number
from mlcli.data.types.shapes import is_among
from mlcli.data.wording import counted, some
from mlcli.errors import InputError

# Above this size a file is parsed block by block, even when its values fit in memory.
_WHOLE_BYTES = 256 * 2**20
_DELIMITER_NAMES = {mark: word for word, mark in DELIMITERS.items()}


def _names(layout: Layout, widths: Collection[int]) -> list[str]:
    """Without the last columns that have neither a name nor a value in the first rows."""
    rows = [*layout.sample, layout.header] if layout.header else layout.sample
    count = layout.width
    while count > 1 and not any(row[count - 1] for row in rows):
        count -= 1
    if not layout.header and count not in widths:
        # In a few new rows, the last inputs may all be missing.
        count = min((width for width in widths if count < width <= layout.width), default=count)
    return (layout.header or positions(layout.width))[:count]


def _usual_decimal(columns: Sequence[Sequence[str]]) -> str | None:
    """The decimal mark that most columns need."""
    points = commas = 0
    for column in columns[:200]:
        cells = [clean(cell) for cell in column if "." in cell or "," in cell][:40]
        if cells and all(map(is_number, cells[:5])):
            votes = decimal_votes(cells)
            points, commas = points + (votes[0] > votes[1]), commas + (votes[1] > votes[0])
            if points + commas >= 5:
                break
    return None if points == commas else "." if points > commas else ","


def _are_plain(cells: Iterable[str], decimal: str | None) -> bool:
    """Whether all are missing, or numbers with no ornament. With no `decimal`, whole numbers."""
    point = re.escape(decimal or "")
    number = rf"(?:\d+(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?" if decimal else r"\d+"
    lines = "".join(f"{cell}\n" for cell in cells if cell not in NULLS)
    return bool(re.fullmatch(rf"(?:(?!0\d+\n)[-+]?+(?>{number})\n)++", lines, re.ASCII))


def _as_numbers(text: Text, decimal: str) -> Cells:
    """Many times faster than the rules for any cell."""
    if not _are_plain(text.cells, decimal) or any("\n" in cell for cell in text.cells):
        return text
    text = text.merge()
    numbers = [np.nan if cell in NULLS else float(cell.replace(",", ".")) for cell in text.cells]
    return np.array(numbers).take(text.codes)


class TextTable(RawTable):
    def __init__(
        self,
        name: str,
        content: Buffer,
        settings: ReadSettings,
        expected: Expected,
        *,
        stream: bool = False,
    ) -> None:
        """With `stream`, not even the first look at the file keeps it in memory."""
        stream = stream or len(content) > _WHOLE_BYTES
        content, encoding, survey = text.as_utf8(name, content, settings.encoding, stream=stream)
        start = len(codecs.BOM_UTF8) if content[:3] == codecs.BOM_UTF8 else 0
        skipped = settings.skip_rows or 0
        start += sum(map(len, islice(text.lines_from(content, start), skipped)))
        preamble = text.long_preamble(content, start)
        start, skipped = start + sum(map(len, preamble)), skipped + len(preamble)
        lines = text.first_lines(name, content, start)
        decoded = list(text.decoded(lines))
        delimiter = settings.delimiter or guess_delimiter(name, decoded, expected)
        layout = self._layout = find_layout(name, decoded, delimiter, settings, expected)
        if re.search("[\udc80-\udcff]", "".join(layout.header or ())):
            raise text.wrong_encoding(name, encoding)
        start += sum(map(len, lines[: layout.first_line]))
        capacity = min(survey.lines, (len(content) - start) // layout.width + 1)
        super().__init__(
            name, _names(layout, expected.widths), capacity, named=layout.header is not None
        )
        self.options = (*TEXT_OPTIONS, *CELL_OPTIONS)
        self._sample = list(zip(*layout.sample, strict=True)) or [()] * layout.width
        self.decimal = settings.decimal or _usual_decimal(self._sample)
        decimal = self.decimal or "."
        self.dialect = {
            "encoding": encoding,
            "delimiter": _DELIMITER_NAMES.get(delimiter, delimiter),
            "decimal": decimal,
            "header": self.named,
            "skip_rows": skipped + layout.titles,
        }
        body = Body(content, start, len(content), delimiter, decimal, layout.width, survey.quoted)
        lines_above = skipped + layout.first_line
        self._rows = Rows(name, body, lines_above, encoding, skip_bad=bool(settings.skip_bad_rows))
        # At least the number of lines in the body.
        self._lines = survey.lines - lines_above - (content[-1:] in b"\r\n")
        self._rows.trim_end(expected.categories, empty_rows=expected.empty_rows)
        self._rows.make_strict(spaced_quote=survey.spaced_quote)
        self._skip_margins(expected)

    def _skip_margins(self, expected: Expected) -> None:
        layout, rows, name = self._layout, self._rows, self.name
        # The rows of totals, and the empty rows that set the last of them apart.
        self._skipped: set[int] = set()
        totals = Totals(layout.sample, rows.body.decimal, expected.categories)
        if totals.show_in(rows.ends(layout.sample)):
            batches = rows.parse(totals.wanted, self._plain_columns(totals.wanted), stream=True)
            found, last = totals.find(batches)
            self._skipped = found.union(range(last + 1, max(found, default=0)))
            self._report(len(found), "row", "of totals in")
        self._report(layout.titles, "line", "above the table in")
        if layout.units:
            units = some([cell for cell in layout.units if cell], 4)
            self.notices.append(f"Skipped the row of units under the header of {name}: {units}.")
        if layout.row_names:
            self.notices.append(
                f"The header of {name} is one name short, so the first column is read as row names."
            )
        self._report(rows.footnotes, "line", "below the table in")
        self._report(rows.padding, "empty row", "at the end of")

    def _report(self, count: int, noun: str, place: str = "in") -> None:
        if count:
            self.notices.append(f"Skipped {counted(count, noun)} {place} {self.name}.")

    def place(self, row: int) -> str:
        width, header = self._rows.body.width, self._layout.header
        parsed = (record for record in self._rows.records() if max(len(record.cells), 1) == width)
        rows = (
            record
            for number, record in enumerate(parsed)
            if number not in self._skipped and [cell.strip() for cell in record.cells] != header
        )
        record = next(islice(rows, row, None), None)
        return self._rows.place(record.line) if record else super().place(row)

    def repeats_values(self, index: int) -> bool:
        sample = self._sample[index]
        return self.capacity < 4000 or len(set(sample)) <= 0.75 * len(sample)

    def _plain_columns(self, candidates: Iterable[int]) -> set[int]:
        """Columns whose first cells are numbers with no ornament, or are missing."""
        return {index for index in candidates if _are_plain(self._sample[index], self.decimal)}

    def batches(
        self, wanted: Sequence[int], verbatim: Collection[int], *, stream: bool
    ) -> Iterator[dict[int, Cells]]:
        body = self._rows.body
        unnamed = range(len(self.names), body.width)
        # An open quote in the last column hides rows without breaking one, so it is read too.
        wanted = sorted({*wanted, *unnamed, *[body.width - 1] * body.quoted})
        plain = self._plain_columns(set(wanted) - set(verbatim))
        whole = [index for index in plain if _are_plain(self._sample[index], None)]
        stream = stream or body.stop - body.start > _WHOLE_BYTES
        skipped = np.array(sorted(self._skipped), np.int64)
        parsed = rows = repeats = 0
        for batch in self._rows.parse(wanted, plain, whole, stream=stream):
            unwanted = self._repeated_headers(batch)
            repeats += int(np.count_nonzero(unwanted))
            unwanted[skipped[(skipped >= parsed) & (skipped < parsed + len(unwanted))] - parsed] = 1
            parsed += len(unwanted)
            if unwanted.any():
                batch = {index: cells[~unwanted] for index, cells in batch.items()}
            for index in unnamed:
                self._require_empty(index, batch.pop(index), rows)
            for index in plain.intersection(batch):
                if isinstance(cells := batch[index], Text):
                    batch[index] = _as_numbers(cells, body.decimal)
            if not unwanted.all():
                yield batch
            rows += int(np.count_nonzero(~unwanted))
            if stream:
                release(body.content)
        if parsed < self._lines - self._rows.trimmed:
            self._rows.refuse_ditto_marks()
        self._report(self._rows.broken, "broken row")
        self._report(repeats, "repeated header")

    def _repeated_headers(self, batch: dict[int, Cells]) -> NDArray[np.bool_]:
        """Files that were joined end to end repeat their header."""
        header, count = self._layout.header, len(next(iter(batch.values())))
        texts = {index: cells for index, cells in batch.items() if isinstance(cells, Text)}
        if not header or len(texts) < max(len(batch), 2):
            return np.zeros(count, bool)
        repeated = np.ones(count, bool)
        for index, cells in sorted(texts.items(), key=lambda each: len(each[1].cells)):
            repeated &= is_among(cells.cells, {clean(header[index])})[cells.codes]
            if not repeated.any():
                break
        return repeated

    def _require_empty(self, index: int, cells: Cells, first_row: int) -> None:
        if isinstance(cells, Text) and any(filled := [bool(cell.strip()) for cell in cells.cells]):
            row = first_row + int(np.array(filled)[cells.codes].argmax())
            raise InputError(
                f"{self.place(row)}: column {index + 1} has a value here, but no name and no "
                "values in the first rows. Name the column, empty it, or quote numbers such as "
                "250,000."
            )
