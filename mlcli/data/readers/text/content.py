"""A text file as UTF-8 bytes, and its lines and records."""

import codecs
import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import StringIO
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from mlcli.data import limits
from mlcli.data.readers.text.margins import is_rule
from mlcli.data.storage import Buffer, blocks, pieces_of, release, spool
from mlcli.data.threads import in_parallel
from mlcli.data.types.cells import MISSING_WORDS
from mlcli.engine.scanning import survey_text
from mlcli.errors import InputError
from mlcli.quick_dataclass import dataclass

# The spellings of a missing value that the parsers know by themselves.
NULLS = {
    form for word in MISSING_WORDS for form in (word, word.upper(), word.title(), " " + word)
} | {"NaN"}
_SAMPLE_LINES = 160
_SAMPLE_BYTES = 2**19
_LINE = re.compile(rb"[^\r\n]++(?:\r\n?|\n)?|\r\n?|\n")
_PREAMBLE = re.compile(rb"\s*$|[#%]+\s")
_ALIGNED_CELL = re.compile(r'"(?:[^"]|"")*"(?!\S)|[^ \t\r\n]+')
_ASCII_PAIR = re.compile(rb"[\0-\x7f]{2}|\Z")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]

csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_BYTES))


@dataclass(frozen=True)
class Survey:
    """What one pass over the bytes finds."""

    # At least the number of lines.
    lines: int
    quoted: bool
    spaced_quote: bool
    first_non_ascii: int | None


@dataclass(frozen=True)
class Body:
    """The lines of a file that hold its rows."""

    content: Buffer
    start: int
    stop: int
    delimiter: str
    decimal: str
    width: int
    quoted: bool

    def is_filler(self, line: str) -> bool:
        blank = not line.strip(f' \t\x1a"{self.delimiter}')
        return blank or line.startswith(("# ", "```")) or is_rule(line)


def _survey(content: Buffer, stream: bool) -> Survey:
    def look(span: slice) -> Survey:
        codes = np.frombuffer(content, np.uint8)[span]
        lines, quoted, ascii_only, spaced_quote = survey_text(codes)
        spaced_quote |= content[span.stop - 1 : span.stop + 1] == b' "'
        if stream and span.stop % 2**25 == 0:
            release(content)
        non_ascii = None if ascii_only else span.start + int((codes > 127).argmax())
        return Survey(lines, quoted, spaced_quote, non_ascii)

    found = list(in_parallel(look, list(blocks(len(content), 2**22))))
    non_ascii = (each.first_non_ascii for each in found if each.first_non_ascii is not None)
    lines = 1 + sum(each.lines for each in found)
    quoted, spaced = any(each.quoted for each in found), any(each.spaced_quote for each in found)
    return Survey(lines, quoted, spaced, next(non_ascii, None))


def as_utf8(
    name: str, content: Buffer, given: str | None, *, stream: bool
) -> tuple[Buffer, str, Survey]:
    """The content, the encoding that it was in, and what it holds."""
    survey = _survey(content, stream)
    encoding = given or _guess_encoding(name, content, survey.first_non_ascii)
    if encoding == "utf-8":
        return content, encoding, survey
    try:
        content = spool(text.encode() for text in codecs.iterdecode(pieces_of(content), encoding))
    except UnicodeError:
        raise wrong_encoding(name, encoding) from None
    return content, encoding, _survey(content, stream)


def _guess_encoding(name: str, content: Buffer, first_non_ascii: int | None) -> str:
    if first_non_ascii is None:
        return "utf-8"
    # The sample ends between whole characters, in each of the encodings.
    start = max(first_non_ascii - 200, 0) & ~1
    pair = _ASCII_PAIR.search(content, min(start + 2**18, len(content)))
    sample = content[start : pair.end() & ~1 if pair and pair[0] else len(content)]
    from charset_normalizer import from_bytes

    matches = from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    # The library's own order is by how much like prose a reading is, which suits no short label.
    readable = (match for match in matches if match.multi_byte_usage or match.chaos < 1)
    if not (best := max(readable, key=lambda match: match.multi_byte_usage, default=None)):
        raise not_text(name)
    return codecs.lookup(best.encoding).name


def not_text(name: str) -> InputError:
    return InputError(
        f"{name} is not a table in UTF-8, UTF-16 or Windows-1252 text, nor in another format that "
        "mlcli reads. If it is text in another encoding, give --encoding."
    )


def long_row(name: str) -> InputError:
    return InputError(
        f"{name} has a row longer than the limit of {limits.ROW_BYTES >> 20} MiB, or a quote "
        "that is never closed."
    )


def wrong_encoding(name: str, encoding: str) -> InputError:
    return InputError(f"{name} is not {encoding} text throughout. Give the right --encoding.")


def lines_from(content: Buffer, start: int, stop: int | None = None) -> Iterator[bytes]:
    found = _LINE.finditer(content, start, len(content) if stop is None else stop)
    return (line[0] for line in found)


def long_preamble(content: Buffer, start: int) -> list[bytes]:
    """Blank and comment lines, if there are enough to hide the table from `first_lines`."""
    lines = list(takewhile(_PREAMBLE.match, lines_from(content, start, start + 2**20)))
    # The last comment may be the header.
    return lines[:-1] if len(lines) > _SAMPLE_LINES / 8 else []


def first_lines(name: str, content: Buffer, start: int) -> list[bytes]:
    """Enough lines to see the layout in."""
    lines, size = [], 0
    stop = start + 10 * limits.ROW_BYTES
    for line in islice(lines_from(content, start, stop), _SAMPLE_LINES):
        if line.count(b"\0") > 100 + len(line) / 2:
            raise not_text(name)
        if len(line) > limits.ROW_BYTES:
            raise long_row(name)
        lines.append(line)
        size += len(line)
        if size > _SAMPLE_BYTES and len(lines) > 8:
            break
    if b"".join(lines).count(b"\0") > size / 4:
        raise not_text(name)
    return lines


def decoded(lines: Iterable[bytes]) -> Iterator[str]:
    """For looking at the layout. The cells' own reader reports bytes that are not UTF-8."""
    return (line.decode(errors="surrogateescape") for line in lines)


class Record(NamedTuple):
    """The cells on one line, or on several if a quoted cell spans them."""

    # Counted from 0, from where reading began.
    line: int
    cells: list[str]
    multiline: bool = False


def records(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Iterator[Record]:
    """A space as the delimiter stands for any run of spaces and tabs."""
    if delimiter == " ":
        for number, line in enumerate(lines):
            cells = _ALIGNED_CELL.findall(line)
            yield Record(number, [_unquote(cell) for cell in cells] if '"' in line else cells)
        return
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for cells in reader:
            yield Record(number, cells, reader.line_num > number + 1)
            number = reader.line_num
    except csv.Error as error:
        raise BadRecordError(number, too_long="field limit" in str(error)) from None


def sample_records(lines: Sequence[str], delimiter: str) -> list[Record]:
    """With cells trimmed, and without drawn rules."""
    found = []
    # The reader of the whole file reports a bad record, with its line.
    with suppress(BadRecordError):
        for record in records(lines, delimiter):
            if not is_rule(lines[record.line]):
                found.append(Record(record.line, [cell.strip() for cell in record.cells]))
    return found


def usual_width(rows: Sequence[list[str]]) -> int:
    """The commonest width among the later rows, which are past any title."""
    return Counter(len(row) for row in reversed(rows[len(rows) // 3 :])).most_common(1)[0][0]


class BadRecordError(Exception):
    def __init__(self, line: int, *, too_long: bool) -> None:
        super().__init__(
            f"a cell is longer than the limit of {limits.CELL_BYTES >> 20} MiB, or a quote is "
            "never closed. Shorten the cell, or close the quote."
            if too_long
            else 'a quote opens here and is not closed. Close it; a quote in a cell is "".'
        )
        self.line = line


def _unquote(cell: str) -> str:
    quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if quoted else cell


def rewritten(rows: Iterable[Record]) -> Iterator[bytes]:
    """Strict tab-separated text, with each record on the line that it came from."""
    text = StringIO()
    writer = csv.writer(text, delimiter="\t")
    for record in rows:
        writer.writerow(record.cells)
        if text.tell() > 2**20:
            yield text.getvalue().encode(errors="surrogateescape")
            text.seek(0)
            text.truncate()
    yield text.getvalue().encode(errors="surrogateescape")
