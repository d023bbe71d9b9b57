"""Parquet, Arrow, frames and arrays keep their types."""

import subprocess
import sys
from datetime import time
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from mlcli.data import from_memory, load
from mlcli.data.settings import DataSettings
from mlcli.errors import InputError
from mlcli.features import Encoding, encode_memory
from tests.data.tables import encoded, prepared, read, values, write

ROWS = 24
LABELS = [["0250", "250"], ["a", "b c", "Zoë"], [1234567890123456789, 1234567890123456790], [3, 7]]


def random_column(kind, random):
    """A NumPy column, and the values that a reader should find in it."""
    whole = random.integers(-(10**6), 10**6, ROWS)
    absent = (random.random(ROWS) < 0.2) & (np.arange(ROWS) > 3)
    if kind == "whole":
        return whole, whole.tolist()
    if kind == "truth":
        return whole > 0, (whole > 0).tolist()
    if kind in ("word", "code"):
        choices = ["north", "NA", "a, b", "é"] if kind == "word" else ["007", "012", "300"]
        cells = np.array([*choices, *random.choice(choices, ROWS - len(choices))])
        return cells, cells.tolist()
    if kind == "float":
        exact = random.normal(size=ROWS) * 10.0 ** random.integers(-9, 9)
        cells = np.where(absent, np.nan, exact)
    else:
        exact = whole * (1000 if kind == "M8" else 1)
        cells = exact.astype(f"{kind}[s]").astype(f"{kind}[{random.choice(['s', 'ms', 'ns'])}]")
        cells[absent] = "NaT"
    return cells, [
        None if gone else each for gone, each in zip(absent, exact.tolist(), strict=True)
    ]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.lists(
        st.sampled_from(["whole", "truth", "word", "code", "float", "M8", "m8"]),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from(LABELS),
    st.integers(0, 2**32),
)
def test_every_format_gives_back_the_table(tmp_path_factory, kinds, labels, seed):
    folder, random = tmp_path_factory.mktemp("formats"), np.random.default_rng(seed)
    made = {f"c{number}": random_column(kind, random) for number, kind in enumerate(kinds)}
    targets = labels * (ROWS // len(labels))
    arrays = {name: cells for name, (cells, _) in made.items()} | {"y": np.array(targets)}
    frame = pd.DataFrame(arrays)
    np.savez(folder / "table.npz", **arrays)
    datasets = [
        *(from_memory(each, None, DataSettings()) for each in (frame, pa.table(frame), arrays)),
        read(folder, frame.to_parquet()),
        read(folder, frame.to_csv(index=False)),
        load(DataSettings(data=folder / "table.npz")),
    ]
    for dataset in datasets:
        found, classes = values(dataset), dataset.targets[0].classes
        assert dataset.rows == ROWS
        assert {name: found[name] for name in made} == {n: each[1] for n, each in made.items()}
        assert [classes[number] for number in dataset.class_numbers] == list(map(str, targets))


def both_ways(folder, column, **options):
    """Column a's values from an Arrow table, which its Parquet file must give too."""
    table = pa.table({"a": column, "y": np.arange(len(column)) / 7})
    parquet.write_table(table, folder / "table.parquet")
    found = values(from_memory(table, None, DataSettings(**options)))["a"]
    assert values(load(DataSettings(data=folder / "table.parquet", **options)))["a"] == found
    return found


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array(["red", None, "blue"]).dictionary_encode(), ["red", None, "blue"]),
        (pa.array(["1.5", "2.5", "1.5"]).dictionary_encode(), ["1.5", "2.5", "1.5"]),
        (pa.array(["1", "22", "1"]), ["1", "22", "1"]),
        (pa.array([Decimal("2.125"), None, Decimal("1E+3")]), [2.125, None, 1000]),
        (pa.array([1500, None], pa.duration("ms")), [1.5, None]),
        (pa.array([time(1, 2, 3), None], pa.time32("s")), [3723, None]),
        (pa.array([3600, None], pa.timestamp("s", "Asia/Tokyo")), [3600, None]),
        (pa.array([2, None], pa.date32()), [172800, None]),
        (pa.array([True, None, False, True])[1:], [None, 0, 1]),
        (pa.chunked_array([[1], [None, 3]], pa.uint8()), [1, None, 3]),
        (pa.array([b"caf\xc3\xa9", b"tea"]), ["café", "tea"]),
    ],
)
def test_arrow_types(tmp_path, column, expected):
    assert both_ways(tmp_path, column) == expected


def test_a_marker_is_compared_in_the_columns_type(tmp_path):
    column = pa.array([-999.9, 0.5], pa.float32())
    assert both_ways(tmp_path, column, missing="-999.9") == [None, 0.5]
    assert both_ways(tmp_path, pa.array([-1, 4], pa.int8()), missing="-1,999") == [None, 4]


def test_pandas_types_survive_parquet(tmp_path):
    frame = pd.DataFrame(
        {
            "store": pd.Categorical([3, 1, None, 3]),
            "count": pd.array([1, None, 3, 4], "Int64"),
            "month": pd.period_range("1970-02", periods=4, freq="M"),
            "y": [0.5, 1.5, 2.5, 3.5],
        },
        index=pd.Index([40, 10, 30, 20], name="listing"),
    )
    expected = {
        "store": ["3", "1", None, "3"],
        "count": [1, None, 3, 4],
        "month": [days * 86400 for days in (31, 59, 90, 120)],
        "y": [0.5, 1.5, 2.5, 3.5],
    }
    for options, index in (({}, {}), ({"numeric": "listing"}, {"listing": [40, 10, 30, 20]})):
        in_memory = from_memory(frame, None, DataSettings(**options))
        for dataset in (in_memory, read(tmp_path, frame.to_parquet(), **options)):
            assert values(dataset) == expected | index
            assert dataset.roles.targets == ("y",)


def test_masked_cells_are_missing():
    matrix = np.ma.masked_equal([[1, 2], [-9, 3], [4, 5]], -9)
    dataset = from_memory(matrix, np.ma.masked_equal([0.5, 1.5, -9], -9), DataSettings())
    assert values(dataset) == {"1": [1, None], "2": [2, 3], "target": [0.5, 1.5]}
    with pytest.raises(InputError, match="masked"):
        from_memory(np.ma.masked_equal(np.eye(2).reshape(2, 2, 1), 0), [0, 1], DataSettings())


def fitted(dataset):
    return prepared(dataset, "none", test_size=0, val_size=0).encoding


def test_text_rules_do_not_touch_typed_values(tmp_path):
    encoding = fitted(read(tmp_path, "x;wait;y\n1,5;2 min;2,5\n1.000,5;3 min;4,5\n"))
    new = {"x": [Decimal("2.125")], "wait": np.array([90_000], "m8[ms]")}
    assert encode_memory(encoding, new).rows.inputs.tolist() == [[2.125, 1.5]]
    with pytest.raises(InputError, match=r"column 'x'.* is a date"):
        encode_memory(encoding, new | {"x": np.array(["2024-01-01"], "M8[D]")})


def test_parquet_that_cannot_be_used_gives_its_cause(tmp_path):
    for column, cause in (([b"\xff", b"a"], "binary data"), ([[1], [2, 3]], "several values")):
        with pytest.raises(InputError, match=f"column 'a' holds {cause}.*--drop"):
            both_ways(tmp_path, pa.array(column))
        path = tmp_path / "table.parquet"
        with pytest.raises(InputError, match=f"column 'a' holds {cause}.*--drop"):
            load(DataSettings(data=path))
    parquet.write_table(pa.table([[1, 2], [3, 4], [0.5, 1.5]], names=["a", "a", "y"]), path)
    assert list(values(load(DataSettings(data=path))).values()) == [[1, 2], [3, 4], [0.5, 1.5]]
    assert values(load(DataSettings(data=path, drop="1")))["a (2)"] == [3, 4]


def test_formats_of_version_1_read_as_they_did(tmp_path):
    rows = [
        ["id", "share", "wait", "pay", "born", "y"],
        ["1.2345678901234568e+18", "0.10000000149011612", 1000, "85 x", "1/31/1999", 0.5],
        ["7", "0.5", 3000, "90 x", "1/31/1998", 1.5],
    ]
    state, arrays = fitted(read(tmp_path, rows, categorical="id,share")).to_state()
    for each in (*state["columns"], *state["targets"]):
        each["format"] = {
            key: each["format"][key] for key in ("kind", "decimal", "unit", "date_order")
        }
    state["columns"][3]["format"]["unit"] = "k"
    encoding = Encoding.from_state(state, arrays)
    new = {
        "id": [1234567890123456789],
        "share": pa.array([0.1], pa.float32()),
        "wait": pa.array([2000], pa.duration("ms")),
        "pay": ["85k"],
        "born": ["1/31/55"],
    }
    parquet.write_table(pa.table(new), tmp_path / "new.parquet")
    same = [rows[0][:-1], [*rows[1][:2], 2000, 85, "2055-01-31"]]
    expected = encoded(encoding, write(tmp_path, same))
    assert expected[0, :6].tolist() == [0, 1, 1, 0, 2000, 85]
    assert np.array_equal(encoded(encoding, str(tmp_path / "new.parquet")), expected)


def test_arrays_and_lists_need_neither_arrow_nor_pandas():
    code = (
        "import sys, numpy; from mlcli.data import from_memory, settings;"
        "columns = {'a': numpy.arange(4.0), 'b': [1, 2, 2, 1]};"
        "from_memory(columns, list('pqpq'), settings.DataSettings());"
        "print({'pyarrow', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
