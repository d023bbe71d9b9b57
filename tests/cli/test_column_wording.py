"""The commands speak of a column alike, and as its file does."""

import numpy as np
import pandas as pd
import pytest

from mlcli.ui.inspection import _importance


@pytest.fixture
def reviews(tmp_path):
    random, rows = np.random.default_rng(0), 800
    words = random.choice([a + b for a in "abcdefgh" for b in "xyz"], (rows, 9))
    table = pd.DataFrame({"review": list(map(" ".join, words))})
    table["shop"] = [f"s{n}" for n in random.integers(60, size=rows)]
    table["member"] = random.choice(["Yes", "No"], rows)
    table["y"] = 9 * (table.member == "Yes") + random.normal(size=rows)
    table.to_csv(tmp_path / "reviews.csv", index=False)
    return tmp_path / "reviews.csv"


@pytest.mark.parametrize(
    ("options", "dense", "types"),
    [("", 2, "1 text, 1 category, 1 boolean"), ("--drop shop,member", 1, "1 text, 1 number")],
)
def test_show_and_train_count_alike(cli, reviews, options, dense, types):
    shown = cli(f"datasets show --json {options}", reviews).json
    trained = cli(f"train --json --epochs 1 --effort fast --val-size 0 {options}", reviews)
    for found in (shown, trained.json["data"]):
        assert (found["features"], found["sparse_features"]) == (dense, shown["sparse_features"])
    assert shown["sparse_features"] > 24 and "1 features" not in trained.stderr
    assert types in shown["notices"][0] and types in trained.json["notices"][0]


def test_a_reason_spells_a_truth_value_as_the_file_does(cli, reviews, tmp_path):
    cli("train --model linear --drop review,shop --out", tmp_path / "m", reviews)
    rows = cli("explain --json --top 1", tmp_path / "m", reviews).json
    assert [row["reason_1"].split()[2] for row in rows] == list(pd.read_csv(reviews).member)


@pytest.mark.parametrize("spread", [None, 0.1])
def test_importances_have_a_spread_only_if_it_was_measured(spread):
    shown = _importance([{"column": "x", "importance": 1.0, "spread": spread}])
    assert ("±" in [column.header for column in shown.columns]) == bool(spread)
