"""That the `recipe` workload is the default recipe's step, and the same on every side."""

from dataclasses import replace

import numpy as np
import pytest

import mlcli
from mlcli.bench import epochs, inputs, recipe_sides
from mlcli.bench.settings import WORKLOADS
from mlcli.bench.sides import SIDES
from mlcli.training.networks import fit

RECIPE = WORKLOADS["recipe"]
SMALL = replace(RECIPE, widths=(3, 20, 20, 2), batch_size=32, rows=320, bins=6, dropout=0.0)


def test_it_is_what_train_chooses(monkeypatch):
    class Seen(BaseException):
        pass

    def look(job, trainers, summary):
        raise Seen(trainers)

    monkeypatch.setattr(fit, "run_epochs", look)
    table = inputs.rows_of(replace(RECIPE, rows=30_000))
    with pytest.raises(Seen) as seen:
        mlcli.train(table.inputs, table.targets, threads=1)
    trainers = seen.value.args[0]
    epochs._start("mlcli", RECIPE, 1)
    case, real = epochs._running["mlcli"][0], trainers[0]
    assert (len(trainers), len(real.train)) == (RECIPE.members, RECIPE.rows)
    without_origins = [
        [{**vars(layer), "origins": None} for layer in architecture.layers]
        for architecture in (real.network.architecture, case.architecture)
    ]
    assert without_origins[0] == without_origins[1]
    assert real.config.rates.lr == recipe_sides.RATE
    unused = {"lookahead_share": 0.5, "epoch_rows": 1, "planned_steps": 1}
    assert replace(real.plan, **unused) == recipe_sides.plan_of(case)


def run(side, workload, threads=1):
    epochs._start(side, workload, threads)
    losses = [epochs._time_epoch(side, number)[1] for number in range(3)]
    return losses, np.array(epochs._running[side][1].first_average())


@pytest.mark.parametrize("peer", ["numpy", "pytorch", "jax"])
def test_peers_do_the_same_work(peer, request, monkeypatch):
    package = pytest.importorskip(SIDES[peer].package)
    if peer == "pytorch":  # it flushes denormals, which would last into later tests
        request.addfinalizer(lambda: package.set_flush_denormal(False))
    monkeypatch.setattr(recipe_sides, "L1", 0.003)  # enough to show
    ours, theirs = run("mlcli", SMALL, threads=2), run(peer, SMALL)
    assert theirs[0] == pytest.approx(ours[0], rel=2e-4)
    assert theirs[1] == pytest.approx(ours[1], rel=5e-3)
    dropping = replace(SMALL, dropout=0.5)
    with_dropout = sum(run("mlcli", dropping)[0])
    assert with_dropout > 1.2 * sum(ours[0])
    assert sum(run(peer, dropping)[0]) == pytest.approx(with_dropout, rel=0.08)
