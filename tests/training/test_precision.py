"""--precision bf16, on the CPU's own instructions if it has them, and else on their emulation."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mlcli
from mlcli.bench import epochs
from mlcli.bench.settings import WORKLOADS, BenchSettings
from mlcli.bench.sides import SIDES
from mlcli.engine import bf16
from mlcli.engine.c_backend import CBackend
from mlcli.engine.native import lib, supported_isas
from mlcli.errors import InputError
from mlcli.nn.architecture import mlp
from mlcli.rows import Rows

IS_NATIVE = lib.mlcli_bf16(CBackend(1, supported_isas()[0]).engine) == lib.MLCLI_BF16_NATIVE
EMULATING = [isa for isa in supported_isas() if isa in ("avx2", "portable")]
RUN = {"recipe": "plain", "hidden": "20,17", "epochs": 3, "threads": 1}
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((200, 5))
Y = (X[:, 0] * X[:, 1] > 0).astype(int)


@pytest.fixture(autouse=True)
def with_bf16(monkeypatch):
    monkeypatch.setenv(bf16.EMULATION, "1")
    monkeypatch.setenv("MLCLI_ISA", supported_isas()[0] if IS_NATIVE else EMULATING[0])


def lose_bf16(monkeypatch):
    monkeypatch.delenv(bf16.EMULATION)
    monkeypatch.setenv("MLCLI_ISA", EMULATING[0])


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "table.csv"
    np.savetxt(path, np.c_[X, Y], delimiter=",", header="a,b,c,d,e,y", comments="")
    return path


def record(**options):
    return mlcli.train(X, Y, **{**RUN, "precision": "bf16", **options}).record


def drawn(widths, count):
    architecture = mlp(widths, ["relu"] * (len(widths) - 2), "squared-error")
    random = np.random.default_rng([count, *widths])
    rows = Rows(*(random.standard_normal((count, widths[i]), np.float32) for i in (0, -1)))
    return architecture, random.standard_normal(architecture.size, np.float32) / 4, rows


def loaded(backend, architecture, weights):
    network = backend.network(architecture, 0, "bf16")
    network.set_weights(weights)
    return network


@pytest.mark.parametrize("isa", [*EMULATING, *supported_isas()[:IS_NATIVE]])
@pytest.mark.parametrize(("widths", "count"), [((7, 33, 130, 2), 9), ((259, 17, 16), 524)])
def test_gradients_are_pytorchs_with_rounded_factors(isa, widths, count):
    torch = pytest.importorskip("torch")

    def rounded(x):
        return x.float().bfloat16().double()

    class Product(torch.autograd.Function):
        @staticmethod
        def forward(context, x, weight):
            context.factors = rounded(x), rounded(weight)
            return rounded(x) @ rounded(weight).T

        @staticmethod
        def backward(context, deltas):
            x, weight = context.factors
            return rounded(deltas) @ weight, rounded(deltas).T @ x

    architecture, weights, rows = drawn(widths, count)

    def reference(product):
        flat = torch.tensor(weights, dtype=torch.float64, requires_grad=True)
        x = torch.tensor(rows.inputs).double()
        for i, (weight, bias) in enumerate(architecture.by_layer(flat)):
            multiply = product if len(weight) >= 16 else torch.nn.functional.linear
            x = multiply(x.relu() if i else x, weight) + bias
        (x - torch.tensor(rows.targets)).square().mean().backward()
        return flat.grad.numpy()

    ours = loaded(CBackend(2, isa), architecture, weights).gradient(rows)[1]
    near, far = (
        np.linalg.norm(ours - reference(product)) / np.linalg.norm(ours)
        for product in (Product.apply, torch.nn.functional.linear)
    )
    assert near < 5e-5 and far > 1e-3


@pytest.mark.sanitized
@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(1, 300), st.integers(16, 200), st.integers(1, 140), st.integers(1, 600))
def test_threads_change_no_bit(inputs, hidden, outputs, count):
    architecture, weights, rows = drawn((inputs, hidden, outputs), count)
    one, three = (loaded(CBackend(n), architecture, weights).gradient(rows) for n in (1, 3))
    assert one[0] == three[0] and np.array_equal(one[1], three[1])


@pytest.mark.skipif(not IS_NATIVE or "avx512" not in supported_isas(), reason="no AVX512_BF16")
def test_the_emulation_has_the_instructions_bits():
    architecture, weights, rows = drawn((301, 70), 50)
    real, emulated = (loaded(CBackend(1, isa), architecture, weights) for isa in ("avx512", "avx2"))
    assert np.array_equal(real.predict(rows), emulated.predict(rows))


@pytest.mark.parametrize(
    "options", [{}, {"recipe": "auto"}, {"opt": "bgadam"}, {"opt": "kfac"}, {"lr": "auto"}]
)
def test_it_changes_the_weights_and_hardly_the_loss(options):
    short, full = record(**options), record(**options, precision=None)
    assert (short["config"]["precision"], full["config"]["precision"]) == ("bf16", "float32")
    assert short["weights_sha256"] != full["weights_sha256"]
    losses = [each["history"][0]["train_loss"] for each in (short, full)]
    assert losses[0] == pytest.approx(losses[1], rel=0.02)


def test_scores_are_those_of_the_saved_model_on_any_cpu(tmp_path, monkeypatch):
    made = record(val_size=0.3, keep="last", out=str(tmp_path / "model"), test_size=0)
    assert made["history"][-1]["val_loss"] == pytest.approx(made["metrics"]["val"]["loss"], 1e-6)
    before = mlcli.load(tmp_path / "model").predict_proba(X)
    lose_bf16(monkeypatch)
    assert mlcli.load(tmp_path / "model").predict_proba(X) == pytest.approx(before, abs=1e-6)
    again = mlcli.train(X, Y, from_=str(tmp_path / "model"), threads=1)
    assert again.record["config"]["precision"] == "float32"


def test_a_checkpoint_keeps_its_precision_and_can_leave_it(cli, table, tmp_path, monkeypatch):
    def train(options):
        return cli(f"train --data {table} --recipe plain --hidden 20 --threads 1 --json", options)

    whole = train("--precision bf16 --epochs 4").json
    saving = f"--checkpoint {tmp_path / 'state'} --resume"
    train(f"--precision bf16 --epochs 2 {saving}")
    assert train(f"--epochs 4 {saving}").json["weights_sha256"] == whole["weights_sha256"]
    lose_bf16(monkeypatch)
    assert train(f"--epochs 5 {saving}").status == 2
    resumed = train(f"--epochs 5 --precision float32 {saving}")
    assert "goes on in float32" in resumed.stderr
    losses = [[epoch["train_loss"] for epoch in run["history"]] for run in (whole, resumed.json)]
    assert losses[1][:-1] == losses[0]


def test_a_sweep_can_go_on_in_float32(cli, table, tmp_path, monkeypatch):
    sweep = f"sweep --data {table} --recipe plain --hidden 20 --epochs 1 --jobs 1"
    sweep += f" --grid lr=0.01,0.02 --out {tmp_path / 'sweep'}"
    assert cli(sweep, "--precision bf16").status == 0
    log = tmp_path / "sweep" / "runs.jsonl"
    log.write_text(log.read_text().splitlines(keepends=True)[0])
    lose_bf16(monkeypatch)
    assert [cli(sweep, line).status for line in ("--precision bf16", "--seed 0")] == [2, 2]
    assert cli(sweep, "--precision float32").status == 0
    runs = [json.loads(line) for line in log.read_text().splitlines()]
    assert [run["config"]["precision"] for run in runs] == ["bf16", "float32"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"backend": "numpy"}, "--backend numpy has no bf16"),
        ({"hidden": "4"}, "no effect on this network"),
        ({"model": "logistic"}, "no effect on this network"),
        ({"opt": "lbfgs"}, "no effect on --opt lbfgs"),
        ({"model": "kmeans"}, "no effect on --model kmeans"),
    ],
)
def test_refused_where_it_would_do_nothing(options, cause):
    with pytest.raises(InputError, match=cause):
        mlcli.train(X, Y, precision="bf16", threads=1, **options)


def test_naming_the_default_keeps_the_solver():
    assert (
        mlcli.train(X, Y, model="logistic", precision="float32").record["config"]["opt"] != "adam"
    )


@pytest.mark.parametrize("line", ["train", "train --model vae", "bench"])
def test_the_emulation_is_no_fallback(cli, monkeypatch, line):
    lose_bf16(monkeypatch)
    refused = cli(line, "--precision bf16", "--data absent.csv" * (line != "bench"))
    assert refused.status == 2
    assert ("MLCLI_ISA" if IS_NATIVE else "--precision float32") in " ".join(refused.stderr.split())


def test_bench_times_it_beside_our_float32(cli):
    small = "bench --shape 20,33,3 --rows 64 --repeats 1 --threads 1 --precision bf16"
    ours, full = cli(small, "--json").json["epochs"][0]["sides"].values()
    assert ours["loss"] != full["loss"] == pytest.approx(ours["loss"], rel=0.01)
    assert "softmax" not in [each.name for each in BenchSettings(precision="bf16").workloads()]
    for line in ("--workload softmax", "--only kernels", "--shape 20,3"):
        assert cli("bench --precision bf16", line).status == 2


@pytest.mark.parametrize("peer", ["pytorch", "jax"])
def test_the_peers_round_too(peer, request):
    package = pytest.importorskip(SIDES[peer].package)
    if peer == "pytorch":  # it flushes denormals, which would last into later tests
        request.addfinalizer(lambda: package.set_flush_denormal(False))

    def loss(side, precision):
        epochs._start(side, replace(WORKLOADS["table"], rows=64, precision=precision), 1)
        return epochs._time_epoch(side, 0)[1]

    theirs = loss(peer, "bf16")
    assert theirs == pytest.approx(loss("mlcli", "bf16"), rel=0.01)
    assert theirs != pytest.approx(loss("mlcli", "float32"), rel=1e-5)
