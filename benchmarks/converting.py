"""Times reading a CSV of dates and amounts, against pandas when it is told every format.

python benchmarks/converting.py [--rows N] [--threads N] [--rounds N] [CASE ...]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    """Two columns of dates and one of amounts."""

    dates: str
    amounts: str
    # What pandas replaces in an amount, in this order.
    replaced: dict[str, str]
    delimiter: str = ","
    # The share of cells that are missing.
    missing: float = 0.0


DOLLARS = {"$": "", ",": ""}
CASES = {
    "days": Case("%Y-%m-%d", "${:,.2f}", DOLLARS),
    "seconds": Case("%Y-%m-%d %H:%M:%S", "${:,.2f}", DOLLARS),
    "utc": Case("%Y-%m-%dT%H:%M:%S.%fZ", "{:.2f}%", {"%": ""}),
    "offsets": Case("%Y-%m-%dT%H:%M:%S%z", "{:.1f} kg", {" kg": ""}),
    "day-first": Case("%d.%m.%Y", "{:,.2f} €", {" €": "", ".": "", ",": "."}, ";"),
    "am-pm": Case("%m/%d/%Y %I:%M:%S %p", "${:,.2f}", DOLLARS, missing=0.05),
    "month-names": Case("%b %d, %Y", "(${:,.2f})", {**DOLLARS, "(": "-", ")": ""}, missing=0.05),
}


def write_table(path: Path, case: Case, rows: int) -> None:
    import csv
    from datetime import datetime, timedelta, timezone

    random = np.random.default_rng(0)
    zones = [timezone(timedelta(hours=hours)) for hours in (-5, 1, 2)]
    swap = str.maketrans(",.", ".,") if case.delimiter == ";" else {}

    def dates(years: int) -> list[str]:
        moments = (1.7e9 - random.uniform(0, years * 31_557_600, rows)).tolist()
        own = random.choice(zones, rows)
        return [
            f"{datetime.fromtimestamp(*each):{case.dates}}"
            for each in zip(moments, own, strict=True)
        ]

    amounts = [
        case.amounts.format(x).translate(swap) for x in random.lognormal(7, 1, rows).tolist()
    ]
    columns = [dates(3), dates(50), amounts]
    for column in columns:
        for row in np.flatnonzero(random.random(rows) < case.missing).tolist():
            column[row] = "N/A" if row % 2 else ""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=case.delimiter, lineterminator="\n")
        writer.writerows([("ordered", "born", "amount"), *zip(*columns, strict=True)])


def with_pandas(path: str, case: Case, threads: int, engine: str) -> list[np.ndarray]:
    import pandas as pd
    import pyarrow as pa

    pa.set_cpu_count(threads)
    frame = pd.read_csv(path, sep=case.delimiter, engine=engine)
    # pandas is fast with a zone as %z, but not with the letter Z.
    spelling = case.dates.replace("Z", "%z")
    # Arrow's parser converts some ISO dates by itself.
    dates = [
        pd.to_datetime(frame[name], format=spelling, utc=True).dt.tz_localize(None).to_numpy()
        for name in ("ordered", "born")
    ]
    amounts = frame["amount"]
    for old, new in case.replaced.items():
        amounts = amounts.str.replace(old, new, regex=False)
    return [*dates, amounts.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)]


def with_mlcli(path: str, threads: int) -> list[np.ndarray]:
    from mlcli.data import load
    from mlcli.data.settings import DataSettings
    from mlcli.data.threads import using_threads

    with using_threads(threads):
        data = load(DataSettings(data=path), supervised=False)
    return [column.values for column in data.main.columns.values()]


def time_side(side: str, name: str, threads: str, small: str, large: str) -> None:
    """In a fresh process. A small file first takes the imports out of the time."""
    for path in (small, large):
        began = time.perf_counter(), time.process_time()
        if side == "mlcli":
            columns = with_mlcli(path, int(threads))
        else:
            columns = with_pandas(path, CASES[name], int(threads), side)
        took = time.perf_counter() - began[0], time.process_time() - began[1]
    epoch, second = np.datetime64(0, "s"), np.timedelta64(1, "s")
    values = [(each - epoch) / second if each.dtype.kind == "M" else each for each in columns]
    print(json.dumps([*took, [np.nansum(each) for each in values]]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    sides = {"c": "pandas, C parser", "pyarrow": "pandas, Arrow parser", "mlcli": "mlcli"}
    print(
        "Median seconds (CPU seconds)",
        f"{'':12}" + "".join(f"{s:>22}" for s in sides.values()),
        sep="\n",
    )
    for name in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            paths = Path(folder) / "small.csv", Path(folder) / "large.csv"
            for path, rows in zip(paths, (1000, options.rows), strict=True):
                write_table(path, CASES[name], rows)
            command = sys.executable, __file__, "--side"
            rounds = [
                [
                    json.loads(
                        subprocess.check_output(
                            [*command, side, name, str(options.threads), *paths]
                        )
                    )
                    for side in sides
                ]
                for _ in range(options.rounds)
            ]
        line = f"{name:12}"
        for runs in zip(*rounds, strict=True):
            wall, cpu, sums = zip(*runs, strict=True)
            np.testing.assert_allclose(sums[0], rounds[0][0][2], rtol=1e-12)
            line += f"{statistics.median(wall):15.2f} ({statistics.median(cpu):.2f})"
        print(line, flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--side"]:
        time_side(*sys.argv[2:])
    else:
        main()
