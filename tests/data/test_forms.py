"""One table, saved in each way that people save it, gives the same training rows."""

import csv
import gc
import gzip
import io
import sys
import unicodedata
from datetime import date

import numpy as np
import pandas as pd
import pytest

from mlcli.data import from_memory, load, storage
from mlcli.data.settings import DataSettings
from tests.data.tables import HEADER, as_csv, clean_rows, read, training_bytes, write

ROWS = clean_rows()
TABLE = [HEADER, *ROWS]
TEXT = as_csv(TABLE)


def changed(columns, change, **dialect):
    rows = [[change(c) if i in columns and c else c for i, c in enumerate(row)] for row in ROWS]
    return as_csv([HEADER, *rows], **dialect)


def dates(pattern):
    return changed([1], lambda cell: date.fromisoformat(cell).strftime(pattern))


def european(cell, thousands=""):
    return f"{float(cell):,.2f}".translate({ord(","): thousands, ord("."): ","})


def joined(separator, missing=""):
    quote = lambda cell: f'"{cell}"' if " " in cell else cell or missing  # noqa: E731
    return "".join(separator.join(map(quote, row)) + "\n" for row in TABLE)


FORMS = {
    "semicolons": as_csv(TABLE, delimiter=";"),
    "tabs": as_csv(TABLE, delimiter="\t"),
    "pipes": as_csv(TABLE, delimiter="|"),
    "aligned": joined("   ", missing="?"),
    "single spaces": joined(" ", missing="NA"),
    "space after comma": joined(", "),
    "padded": joined(" , "),
    "all quoted": as_csv(TABLE, quoting=csv.QUOTE_ALL),
    "crlf": as_csv(TABLE, lineterminator="\r\n"),
    "cr": as_csv(TABLE, lineterminator="\r"),
    "no last line end": TEXT.rstrip(),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + TEXT).encode("utf-16-be"),
    "windows-1252": TEXT.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", TEXT),
    "gzip": gzip.compress(TEXT.encode()),
    "title": "Sales by region, 2024\n\n" + TEXT,
    "padded title": "Sales,,,,,\n,,,,,\n" + TEXT,
    "export details": "Exported,2024-05-01,,,,\nRows,60,,,,\n,,,,,\n" + TEXT,
    "comments": "# made by a, b, c, d, e, f\n# second\n" + TEXT,
    "commented header": "# " + TEXT,
    "excel hint": "sep=;\n" + as_csv(TABLE, delimiter=";"),
    "group names": "Place,Place,Money,Money,Other,Other\n" + TEXT,
    "merged group names": "Details,,Values,,,\n" + TEXT,
    "wordy title": "Sales in each of our regions\n\n" + joined("  ", missing="?"),
    "long preamble": "# a note\n\n" * 200 + TEXT,
    "runs of tabs": joined("\t", missing="?").replace("\ttrue", "\t\ttrue"),
    "currency code": changed([2], lambda c: f"USD {c}"),
    "no header": as_csv(ROWS),
    "row names": as_csv([HEADER, *([i + 1, *row] for i, row in enumerate(ROWS))]),
    "pandas index": as_csv([["", *HEADER], *([i, *row] for i, row in enumerate(ROWS))]),
    "empty rows": as_csv([*TABLE[:9], [], [""] * 6, ["  "], *TABLE[9:], [""] * 6, []]),
    "empty last columns": as_csv([[*row, "", ""] for row in TABLE]),
    "rows end in a comma": as_csv([HEADER, *([*row, ""] for row in ROWS)]),
    "repeated header": as_csv([*TABLE[:30], HEADER, *TABLE[30:]]),
    "units row": as_csv([HEADER, ["", "", "m²", "$", "", ""], *ROWS]),
    "code fence": f"```csv\n{TEXT}```\n",
    "totals": TEXT + "Total,,123.5,7,,\n",
    "decimal commas": changed([2, 3], european, delimiter=";"),
    "quoted decimal commas": changed([2, 3], european),
    "thousands points": changed([2, 3], lambda c: european(c, "."), delimiter=";"),
    "thousands spaces": changed([2, 3], lambda c: european(c, "\u202f"), delimiter=";"),
    "thousands commas": changed([2], lambda c: f"{float(c):,.2f}"),
    "currency": changed([2, 3], lambda c: f"${float(c):,.2f}".replace("$-", "-$")),
    "euros": changed([2, 3], lambda c: european(c, ".") + " €", delimiter=";"),
    "percent": changed([3], lambda c: c + "%"),
    "units": changed([3], lambda c: c + " kg"),
    "brackets": changed([3], lambda c: f"({c[1:]})" if c[0] == "-" else c),
    "minus sign": changed([3], lambda c: c.replace("-", "−")),
    "exponents": changed([2, 3], lambda c: f"{float(c):.10E}"),
    "capital truth": changed([4], str.upper),
    "truth as digits": changed([4], lambda c: str(int(c == "true"))),
    "quoted newlines": changed([0], lambda c: c.replace(" ", "\n")),
    "day first": dates("%d/%m/%Y"),
    "month first": dates("%m/%d/%y"),
    "month names": dates("%d %b %Y"),
    "midnight": dates("%Y-%m-%dT00:00:00Z"),
}


@pytest.fixture
def expected(tmp_path):
    return training_bytes(read(tmp_path, TEXT))


@pytest.mark.parametrize("form", FORMS)
def test_same_rows_in_every_form(tmp_path, expected, form):
    assert training_bytes(read(tmp_path, FORMS[form])) == expected


def test_stdin(monkeypatch, expected):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT.encode()))))
    assert training_bytes(load(DataSettings(data="-"))) == expected


def test_frames_parquet_and_npz(tmp_path, expected):
    frame = pd.read_csv(io.StringIO(TEXT), parse_dates=["when"])
    frame["region"] = frame["region"].astype("category")
    assert training_bytes(from_memory(frame, None, DataSettings())) == expected
    assert training_bytes(from_memory(frame[HEADER[:-1]], frame["y"], DataSettings())) == expected
    assert training_bytes(read(tmp_path, frame.to_parquet())) == expected
    arrays = {name: np.asarray(frame[name]) for name in frame}
    plain = {name: a.astype(str) if a.dtype == object else a for name, a in arrays.items()}
    np.savez(tmp_path / "columns.npz", **plain)
    assert training_bytes(load(DataSettings(data=tmp_path / "columns.npz"))) == expected


def test_npz_of_inputs_and_targets(tmp_path):
    table = np.random.default_rng(0).normal(size=(40, 4))
    np.savez(tmp_path / "xy.npz", X=table[:, :3], y=table[:, 3])
    from_text = training_bytes(read(tmp_path, table.tolist()))
    assert training_bytes(load(DataSettings(data=tmp_path / "xy.npz"))) == from_text


def test_streamed_to_disk_as_in_memory(tmp_path, monkeypatch):
    from mlcli.data import limits

    rows = clean_rows(3000)
    # These change the type that the first block suggests, and the parser's settings.
    for row in rows[:2000]:
        row[0] = row[0].replace(",", "")
        row[3] = str(len(row[2]))
    rows[2900][3] = "$2.50"
    rows.insert(2500, [" "])
    path = write(tmp_path, [HEADER, *rows])
    in_memory = training_bytes(load(DataSettings(data=path)))
    monkeypatch.setattr(storage, "MEMORY_BYTES", 1000)
    monkeypatch.setattr(limits, "ROW_BYTES", 2**13)
    reports = []
    dataset = load(DataSettings(data=path), progress=lambda *report: reports.append(report))
    assert training_bytes(dataset) == in_memory
    assert len(reports) > 5 and reports[-1][1:] == (3000, 3000)
    if sys.platform == "win32":  # where a temporary file keeps its name while it is mapped
        del dataset
        gc.collect()
    assert not any(storage.cache_folder().iterdir())
