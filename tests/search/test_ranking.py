import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mlcli.search.ranking import Leaderboard, are_tied, half_width, spelled, t_critical
from mlcli.search.settings import SweepSettings
from mlcli.search.variation import dimensions


def run(trial, seed, score, repeats):
    return {
        **{"trial": trial, "stage": 0, "params": {"lr": trial}, "seed": seed, "repeats": repeats},
        **{"status": "diverged" if score is None else "ok", "error": None, "score": score},
        **{"history": [], "metrics": {"val": {"loss": score}, "test": {}}},
    }


def ranking(table, order=None, higher=False):
    board = Leaderboard({"command": "sweep", "metric": "loss", "higher_is_better": higher})
    runs = [run(t, s, x, len(row)) for t, row in enumerate(table) for s, x in enumerate(row)]
    for index in range(len(runs)) if order is None else order:
        board.add(runs[index])
    return board.ranking()


@given(st.integers(1, 999))
def test_critical_values_are_scipys(freedom):
    assert t_critical(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-9)


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_intervals_and_ties_are_scipys(seed, count):
    a, b = np.random.default_rng(seed).normal(size=(2, count)) + np.array([[0], [1]])
    low, high = stats.t.interval(0.95, count - 1, a.mean(), stats.sem(a))
    assert half_width(a) == pytest.approx((high - low) / 2)
    assert are_tied(a, b) == (stats.ttest_rel(a, b).pvalue >= 0.05)


def test_ties_share_a_rank_and_one_divergence_forfeits_it():
    table = [[5, 6, 7], [1, 2, 3], [0, 0, None], [1.2, 1.9, 3.1]]
    found = [(e["trial"], e["rank"], e["tied"]) for e in ranking(table)]
    assert found == [(1, 1, True), (3, 1, True), (0, 3, False), (2, None, False)]
    assert [entry["trial"] for entry in ranking(table, higher=True)] == [0, 3, 1, 2]


@given(st.permutations(range(100)))
def test_the_order_of_finishing_changes_nothing(order):
    table = np.random.default_rng(0).integers(0, 4, (50, 2)).tolist()
    assert ranking(table, order) == ranking(table)


def test_the_leaderboard_does_not_grow():
    board = Leaderboard({"command": "sweep", "metric": "loss", "higher_is_better": False})
    tracemalloc.start()
    for trial in range(3000):
        board.add(run(trial, 0, 1 / (trial + 1), 1))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 300_000 and board.ranking()[0]["trial"] == 2999


@given(st.lists(st.lists(st.integers(1, 999), max_size=3).map(tuple), min_size=1, unique=True))
def test_widths_are_shown_as_they_are_typed(layers):
    grid = SweepSettings(grid=f"hidden={','.join(map(spelled, layers))}").grid
    assert dimensions({}, grid, {})[0].choices == tuple(layers)
