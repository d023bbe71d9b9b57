"""Which lines below the header are rows. Python's own reader finds the lines for messages."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

from mlcli.data import limits
from mlcli.data.readers.table import Cells, Text
from mlcli.data.readers.text import content as text
from mlcli.data.readers.text.content import BadRecordError, Body, Record
from mlcli.data.readers.text.margins import is_footnote, is_rule
from mlcli.data.readers.text.scanner import NotPlainError, scan
from mlcli.data.storage import spool
from mlcli.data.types.cells import clean
from mlcli.data.wording import counted, quoted
from mlcli.engine.cells import PackedCells
from mlcli.engine.scanning import survey_text
from mlcli.errors import InputError

_TAIL_BYTES = 2**16
# The rows at each end of a long table that are checked for signs of totals.
_END_ROWS = 40


class Rows:
    """A file's body, narrowed to its rows of data."""

    def __init__(
        self, name: str, body: Body, lines_above: int, encoding: str, *, skip_bad: bool
    ) -> None:
        self.body, self._name, self._encoding = body, name, encoding
        self._lines_above, self._skip_bad = lines_above, skip_bad
        self._quotes_checked = False
        # What was left out: all lines at the end, two kinds among them, and broken rows.
        self.trimmed = self.footnotes = self.padding = self.broken = 0

    def number(self, line: int) -> int:
        """The number in the file of a line of the body."""
        return self._lines_above + line + 1

    def place(self, line: int) -> str:
        return f"{self._name}, line {self.number(line)}"

    def records(self, *, strict: bool = False) -> Iterator[Record]:
        lines = text.lines_from(self.body.content, self.body.start, self.body.stop)
        if strict:
            # Spaces after a closing quote are harmless.
            lines = (re.sub(rb'" +', b'"', line) for line in lines)
        try:
            yield from text.records(text.decoded(lines), self.body.delimiter, strict=strict)
        except BadRecordError as error:
            raise InputError(f"{self.place(error.line)}: {error}") from None

    def _tail(self) -> list[bytes]:
        """The last lines. The first of them may be cut."""
        body = self.body
        start = max(body.start, body.stop - _TAIL_BYTES)
        return list(text.lines_from(body.content, start, body.stop))

    def trim_end(self, categories: Collection[str], *, empty_rows: bool = False) -> None:
        """Stop before the last blank lines and footnotes. With `empty_rows`, one last row of empty
        cells stays. Several are the padding that spreadsheets leave."""
        body, tail = self.body, self._tail()
        blank = b' \t\r\n\x1a"' + body.delimiter.encode()
        while len(tail) > 1:
            (line,) = text.decoded(tail[-1:])
            if line.count('"') % 2:
                return  # The end of a cell with line breaks.
            found = text.sample_records([line], body.delimiter)
            cells = found[0].cells if found else []
            if not tail[-1].strip(blank):
                is_row = len(cells) == body.width and line.strip(" \r\n\x1a")
                if is_row and empty_rows and not self.footnotes:
                    padded = not tail[-2].strip(blank) and body.delimiter.encode() in tail[-2]
                    if not (padded or self.padding):
                        return
                    self.padding += 1
            elif not is_rule(line):
                if body.delimiter == " " and len(cells) != body.width:
                    cells = [line.strip()]
                footnote = is_footnote(cells, body.width, after_blank=not tail[-2].strip(blank))
                if not footnote or clean(cells[0]) in categories:
                    return
                self.footnotes += 1
            self.body = replace(self.body, stop=self.body.stop - len(tail.pop()))
            self.trimmed += 1

    def make_strict(self, *, spaced_quote: bool) -> None:
        """Rewrite what the parsers do not take: aligned columns, and spaces before a quote."""
        body = self.body
        loose = re.compile(re.escape(body.delimiter.encode()) + rb' +"[^"]')
        if body.delimiter == " " or (spaced_quote and loose.search(body.content, body.start)):
            self.refuse_ditto_marks()
            strict = spool(text.rewritten(self.records()))
            self.body = replace(body, content=strict, start=0, stop=len(strict), delimiter="\t")

    def ends(self, first: list[list[str]]) -> list[list[str]]:
        """All rows of a short table. For a long one, some of the `first` and the last."""
        body, tail = self.body, self._tail()
        short = len(tail) <= 4 * _END_ROWS and body.stop - body.start <= _TAIL_BYTES
        lines = list(text.decoded(tail if short else tail[1:][-_END_ROWS:]))
        last = (record.cells for record in text.sample_records(lines, body.delimiter))
        return [*([] if short else first[:_END_ROWS]), *(r for r in last if len(r) == body.width)]

    def parse(
        self, wanted: list[int], plain: set[int], whole: Collection[int] = (), *, stream: bool
    ) -> Iterator[dict[int, Cells]]:
        """`plain` columns come as numbers where they can. Those of `whole` numbers may hold a code
        such as 00501, which the scanner leaves to Arrow, and Arrow keeps only as text."""
        done = 0
        try:
            for batch in scan(self.body, wanted, plain, stream=stream):
                done += len(batch[wanted[0]])
                yield batch
            return
        except NotPlainError:
            from mlcli.data.readers.text.parser import Parser
        parser = Parser(self.body, wanted, plain.difference(whole), skip_bad=self._skip_bad)
        for batch in parser.batches(done, self._explain, stream=stream):
            if any(isinstance(each, Text) and _is_suspect(each) for each in batch.values()):
                self.check_quotes()
            yield batch
        self.broken = parser.bad_rows

    def refuse_ditto_marks(self) -> None:
        """A quote that is a whole cell may swallow rows, even in a column that is not read."""
        body = self.body
        ends = rb"\r\n" + re.escape(body.delimiter.encode())
        lone = re.compile(rb'"(?<![^ %b]") *[%b]' % (ends, ends))
        if body.quoted and not self._quotes_checked and lone.search(body.content, body.start):
            self.check_quotes()

    def check_quotes(self) -> None:
        """Arrow lets an open quote run to the end of the file, and has no limit on a cell."""
        if self._quotes_checked:
            return
        self._quotes_checked = True
        for record in self.records(strict=True):
            if record.multiline and _swallows_rows(record.cells, self.body.delimiter):
                raise InputError(
                    f"{self.place(record.line)}: a quote opens here and takes the next rows into "
                    "one cell. Write out the value that a ditto mark stands for; a quote in a "
                    'cell is "".'
                )

    def _explain(self, complaint: str) -> InputError:
        if "invalid UTF8" in complaint:
            return text.wrong_encoding(self._name, self._encoding)
        body = self.body
        broken = (
            record
            for record in self.records()
            if len(record.cells) != body.width
            and not body.is_filler(body.delimiter.join(record.cells))
        )
        if not (found := list(islice(broken, 5))):
            return text.long_row(self._name)
        if self._skip_bad or any(record.multiline for record in found):
            self.check_quotes()
        first, *others = found
        more = "".join(f"; line {self.number(each.line)} has {len(each.cells)}" for each in others)
        return InputError(
            f"{self.place(first.line)} has {counted(len(first.cells), 'cell')} where the table "
            f"has {body.width}: {quoted(body.delimiter.join(first.cells))}{more}. Correct or "
            "delete such rows, or skip them with --skip-bad-rows."
        )


def _is_suspect(column: Text) -> bool:
    """Whether a cell is very long or has a line break, as after a quote that is never closed."""
    cells = PackedCells.of(column.cells).copy()
    too_long = (cells.stops - cells.starts).max(initial=0) > limits.CELL_BYTES
    # The copy has an LF after each cell, with which a last CR counts as one line end.
    broken = survey_text(cells.text).line_ends > len(cells) or 13 in cells.text[cells.stops - 1]
    return too_long or broken


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a cell's lines would each be a whole row, if its quotes were plain text."""
    for before, cell in enumerate(cells):
        lines, after = re.split(r"\r\n?|\n", cell), len(cells) - 1 - before
        marks = [after, *[before + after] * (len(lines) - 2), before]
        if len(cells) > 1 and [line.count(delimiter) for line in lines] == marks:
            lone_quote = not lines[0].partition(delimiter)[0].strip()
            if lone_quote or len(lines) > 2:
                return True
    return False
