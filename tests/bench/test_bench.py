"""That the benchmark compares equal work. No test here depends on a speed."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from mlcli.bench import epochs, inputs, kernels
from mlcli.bench.settings import WORKLOADS
from mlcli.bench.sides import SIDES
from mlcli.bench.timing import compare
from mlcli.errors import MlcliError
from mlcli.nn import ACTIVATIONS
from mlcli.nn.losses import LOSSES

SMALL = "bench --shape 20,33,3 --rows 100 --batch-size 16 --repeats 1 --threads 1"


def test_every_kernel_and_every_installed_peer_agrees_with_c(cli):
    result = cli(SMALL, "--peers --json").json
    timed = {each["kernel"] for each in result["kernels"]["results"]}
    assert timed >= {"forward", "backward", "adam", "sgd", *ACTIVATIONS[1:], *LOSSES}
    assert {"cpu", "isa", "threads", "peak_gflops", "blas"} == set(result["machine"])
    sides = result["epochs"][0]["sides"]
    able = {n for n, side in SIDES.items() if side.starter(WORKLOADS["table"])}
    assert set(sides) == {n for n in able if find_spec(SIDES[n].package)}
    for name in sides.keys() - {"scikit-learn"}:
        assert sides[name]["loss"] == pytest.approx(sides["mlcli"]["loss"], rel=1e-4), name


@pytest.mark.parametrize("peer", ["scipy", "pytorch"])
def test_sparse_peers_do_the_same_work(peer, request):
    package = pytest.importorskip(SIDES[peer].package)
    if peer == "pytorch":  # it flushes denormals, which would last into later tests
        request.addfinalizer(lambda: package.set_flush_denormal(False))
    workload = replace(WORKLOADS["sparse"], table_rows=5000, rows=200, batch_size=16)
    losses = {}
    for side in ("mlcli", peer):
        epochs._start(side, workload, 1)
        losses[side] = [epochs._time_epoch(side, number)[1] for number in range(4)]
    assert losses["mlcli"][-1] < 0.8 * losses["mlcli"][0]
    assert losses[peer] == pytest.approx(losses["mlcli"], rel=2e-3)


def test_the_tables_fit_80_columns(cli):
    shown = cli(SMALL).stdout
    assert all(word in shown for word in ("GFLOP/s", "of peak", "BLAS", "20-33-3"))
    assert max(map(len, shown.splitlines())) <= 80


def test_sides_that_disagree_are_not_timed():
    with pytest.raises(MlcliError, match="disagree"):
        kernels._time(kernels.Kernel("odd", lambda: [1.0], lambda: [1.01]), 1, 0)
    with pytest.raises(MlcliError, match="differs"):
        epochs._require_agreement(WORKLOADS["table"], "numpy", {"mlcli": 1.0, "numpy": 1.1})


def test_missing_images_are_stood_in_for_and_named(monkeypatch, tmp_path):
    monkeypatch.setattr(inputs, "SYSTEM_DATA_SETS", tmp_path)
    workload = replace(WORKLOADS["mnist"], rows=200)
    assert "not at hand" in inputs.describe_inputs(workload)
    assert np.mean(inputs.rows_of(workload).inputs > 0) == pytest.approx(0.19, abs=0.01)


def test_the_ratio_and_the_count_of_operations():
    assert compare([2, 4], [6, 8]) == {"ratio": 3, "ratio_range": [2, 3]}
    assert WORKLOADS["softmax"].flops_per_row == 2 * 2 * 784 * 10


@pytest.mark.parametrize(
    "options", ["--rows 5", "--shape 5", "--workload tabel", "--shape 999999,999999"]
)
def test_bad_requests(cli, options):
    assert cli("bench", options).status == 2
