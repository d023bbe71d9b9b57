"""Whole columns of dates and amounts, against the values that they were written from."""

from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlcli.data import load
from mlcli.data.readers import table as raw
from mlcli.data.readers.table import MemoryTable, Text
from mlcli.data.settings import DataSettings, ReadSettings
from mlcli.data.types.cells import clean, parse_number
from mlcli.data.types.columns import ColumnReader
from mlcli.data.types.dates import parse_date, split_moment
from mlcli.data.types.format import VERSION, Format
from mlcli.data.types.shapes import Shapes, is_among
from mlcli.engine.cells import Form, PackedCells, decimals, distinct_integers
from mlcli.errors import InputError

pytestmark = pytest.mark.sanitized


def read(cells, known=None, **options):
    text = Text.of(cells)
    reader = ColumnReader(MemoryTable("t", {"a": text}), 0, ReadSettings(**options), known=known)
    return reader.read(text, 0)


def columns_of(cell):
    return st.lists(cell, min_size=1, max_size=12)


DAYS = ("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d-%b-%Y", "%A, %B %d, %Y", "%Y %b %d")
CLOCKS = ("T%H:%M:%S.%f", " %I:%M:%S,%f %p", " at %I:%M:%S.%f\u202f%p", " %H:%M:%S.%f0000000000")
OFFSETS = st.integers(-48, 56).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))


@settings(max_examples=150)
@given(
    columns_of(st.datetimes(datetime(1600, 1, 1), datetime(2199, 1, 1), timezones=OFFSETS)),
    st.sampled_from(DAYS),
    st.sampled_from(CLOCKS),
)
def test_dates_are_those_of_datetime(moments, day, clock):
    cells = [moment.strftime(f"{day}{clock}%z") for moment in moments]
    values = read([*cells, "N/A"], date_order="mdy" if day[1] == "m" else "dmy")
    expected = [*(moment.timestamp() for moment in moments), np.nan]
    np.testing.assert_allclose(values, expected, rtol=0, atol=3e-6)


def test_times_in_a_place_follow_its_clock_changes():
    zone = ZoneInfo("Australia/Lord_Howe")
    moments = [datetime(2021, 3, 30, tzinfo=zone) + timedelta(minutes=97 * n) for n in range(3000)]
    values = read([f"{moment:%Y-%m-%d %H:%M} {zone}" for moment in moments])
    assert values.tolist() == [moment.timestamp() for moment in moments]


@settings(max_examples=150)
@given(
    columns_of(st.decimals(-(10**22), 10**22, places=4) | st.decimals(-9999, 9999, places=2)),
    st.sampled_from(["${}", "{} €", "{}%", "{} kg", "USD {}"]),
    st.sampled_from([",.", ".,", " ,", "’."]),
    st.sampled_from(["-{}", "({})", "−{}"]),
)
def test_amounts_are_those_of_decimal(amounts, unit, marks, minus):
    sizes = [f"{each.copy_abs():,f}".translate(str.maketrans(",.", marks)) for each in amounts]
    pairs = zip(map(unit.format, sizes), amounts, strict=True)
    cells = [minus.format(cell) if amount < 0 else cell for cell, amount in pairs]
    assert read(cells, decimal=marks[1]).tolist() == [float(each) for each in amounts]


def test_exponents_and_multipliers_round_correctly():
    assert read(["1.1e-3 kg", "7.3e-9 kg", "1.1e+22 kg"]).tolist() == [1.1e-3, 7.3e-9, 1.1e22]
    assert read(["$1.1k", "$8.2k", "$4.35M", "$7"]).tolist() == [1100, 8200, 4_350_000, 7]


@given(
    columns_of(st.tuples(st.integers(0, 2**64 - 1), st.integers(-30, 30) | st.integers(-400, 400)))
)
def test_decimals_round_as_in_python(pairs):
    digits, powers = zip(*pairs, strict=True)
    values = decimals(np.array(digits, np.uint64), np.array(powers, np.int64))
    assert values.tolist() == [float(f"{whole}e{power}") for whole, power in pairs]


TEMPLATES = (
    *("#,###.#", "#,##,###", "##e#", "$#\u200b#.#", "#５.#", "####-##", "Q#####", "####Q#"),
    *("#### Jan #", "##/####", "#:##+##", "##:##:##.#### Etc/GMT+#", "##\u200b##-#", "#:٣٣"),
    *("Mon Jan # ##:## UTC ####", "\u200e#/\u200e#/#### #:## PM"),
)


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_cell_reads_in_a_column_as_it_does_alone(template):
    random = np.random.default_rng(0)
    cells = [
        template.replace("#", "{}").format(*random.choice([*"00112259"], 12)) for _ in range(150)
    ]
    if dates := {
        c: at for c in cells if (at := parse_date(clean(c), "dmy", periods=True)) is not None
    }:
        assert read(list(dates), date_order="dmy").tolist() == list(dates.values())
        alone = [split_moment(clean(cell)) is not None for cell in cells]
        shapes = Shapes.of(cells, dates=True)
        together = shapes.spread([split_moment(each) is not None for each in shapes.examples])
        assert "\u200b" in template or together.tolist() == alone
        return
    numbers = {cell: parse_number(clean(cell), ".") for cell in cells}
    good = {cell: found[0] for cell, found in numbers.items() if found}
    known = Format("number", version=VERSION)
    assert read(list(good), known, decimal=".").tolist() == list(good.values())
    for stray in sorted(numbers.keys() - good.keys())[:5]:
        with pytest.raises(InputError, match="is not a number"):
            read([*good, stray], known, decimal=".")


@pytest.mark.parametrize(
    "stray", ["2021-02-29 10:00", "2021-13-01 10:00", "2021-03-01 25:00", "0000-01-01 10:00"]
)
def test_a_date_with_the_shape_of_good_ones_must_still_exist(stray):
    with pytest.raises(InputError, match=f"row 3, column 'a': '{stray}' is not a date"):
        read(["2021-01-31 10:00", "2020-02-29 23:59", stray], Format("date", version=VERSION))


BYTES = st.lists(st.sampled_from([*b"019:Q.\n\0a", 0xFF]), max_size=20).map(bytes)


@given(st.lists(BYTES, max_size=20))
def test_the_c_functions_take_any_bytes(cells):
    cells += cells[::2]
    ends = np.cumsum([0, *map(len, cells)])
    packed = PackedCells(np.frombuffer(b"".join(cells), np.uint8).copy(), ends[:-1], ends[1:])
    codes, firsts = packed.distinct()
    assert [cells[first] for first in firsts] == list(dict.fromkeys(cells))
    assert [cells[firsts[code]] for code in codes] == cells
    assert packed.copy().text.tobytes() == b"".join(cell + b"\n" for cell in cells)
    masked = [cell.translate(bytes.maketrans(b"09", b"11")) for cell in cells]
    for form in Form:
        codes, firsts = packed.distinct(form)
        assert [masked[firsts[code]] for code in codes] == masked
    (digits,) = packed.digits(np.array([[[2, 99]]], np.uint64), np.zeros(len(cells), np.int32))
    assert digits.tolist() == [int(b"0" + bytes(b for b in c[2:] if b in b"019")) for c in cells]


def test_cells_outside_their_buffer_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        PackedCells(b"abc", np.array([1]), np.array([4])).distinct()


@pytest.mark.parametrize("spread", [3, 3000, 2**62])
def test_distinct_values_are_those_of_numpy(spread):
    values = np.random.default_rng(0).integers(-spread, spread, 9000)
    expected = np.sort(np.unique(values, return_index=True)[1])
    for codes, firsts in distinct_integers(values), PackedCells.of([*map(str, values)]).distinct():
        assert firsts.tolist() == expected.tolist()
        assert values[firsts][codes].tolist() == values.tolist()


def test_markers_are_found_among_cells_of_their_shape():
    cells = [*map(str, range(-1100, -900)), " -9\u200b99 ", "999", "unknown", "other"]
    assert np.flatnonzero(is_among(cells, {"-999", "unknown"})).tolist() == [101, 200, 202]


@pytest.fixture
def long_file(tmp_path, monkeypatch):
    """Its cells mostly differ, and are therefore not searched for equal ones."""
    monkeypatch.setattr(raw, "_FIRST_CELLS", 100)
    monkeypatch.setattr("mlcli.data.types.columns._SAMPLE", 50)
    monkeypatch.setattr("mlcli.data.types.conversion._CELLS_FOR_A_THREAD", 100)
    moments = [datetime(2020, 1, 1, tzinfo=UTC) + timedelta(seconds=7919 * n) for n in range(2000)]
    amounts = [Decimal(n * 7919) / 100 for n in range(2000)]

    def load_with(odd=None, first=""):
        rows = [
            f'{moment:%d/%m/%Y %H:%M:%S},"${amount:,.2f}","id ""{n % 1500}"""\n'
            for n, (moment, amount) in enumerate(zip(moments, amounts, strict=True))
        ]
        rows[1001] = odd or rows[1001]
        (path := tmp_path / "long.csv").write_text("at,paid,id\n" + first + "".join(rows), "utf-8")
        return load(DataSettings(data=str(path)), supervised=False).main.columns

    return load_with, [each.timestamp() for each in moments], list(map(float, amounts))


@pytest.mark.parametrize("line", ["", '01/01/2020 00:00:00,$0.00,"two\nlines"\n'])
def test_a_long_file_is_read_by_either_parser(long_file, line):
    load_with, moments, amounts = long_file
    columns = load_with(first=line)
    assert columns["at"].values[-2000:].tolist() == moments
    assert columns["paid"].values[-2000:].tolist() == amounts
    assert list(columns["id"].labels[bool(line) :]) == [f'id "{n}"' for n in range(1500)]


def test_a_cell_that_the_sample_missed_is_reported_or_changes_the_type(long_file):
    load_with = long_file[0]
    with pytest.raises(InputError, match="line 1003, column 'at': 'soon' is not a date"):
        load_with("soon,$1.00,a\n")
    paid = load_with("01/01/2020 00:00:00,$1.5k,a\n01/01/2020 00:00:00,$2.5M,a\n")["paid"]
    assert paid.values[1001:1003].tolist() == [1500, 2_500_000]
