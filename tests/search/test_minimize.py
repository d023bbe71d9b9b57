import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from mlcli.optim import catalogue
from mlcli.search.minimize.functions import FUNCTIONS
from mlcli.search.minimize.problem import find_function
from mlcli.search.minimize.settings import FUNCTION_NAMES
from mlcli.ui import minimizing

OWN = """
import math
from beside import SHIFT

def bowl(x):
    print("called")
    x -= SHIFT
    return x[0] ** 2 + 3 * x[1] ** 2 - 7

def sloped(x):
    return bowl(x.copy()), [2 * (x[0] - SHIFT), 6 * (x[1] - SHIFT)]

def logarithm(x):
    return math.log(x[0])

def explosive(x):
    return math.exp(float(x[0]) ** 2)

holed = lambda x: x[0] ** 2 if x[0] > 1 else math.nan
silent = lambda x: None
short = lambda x: (1.0, [1.0])
if __name__ == "__main__":
    raise SystemExit("not for importing")
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "f.py").write_text(OWN)
    (tmp_path / "beside.py").write_text("SHIFT = 2")
    (tmp_path / "broken.py").write_text("def f(x:\n")


@given(st.sampled_from(FUNCTION_NAMES), st.integers(0, 10**6))
def test_gradients_match_finite_differences(name, seed):
    function = find_function(name)
    size = 5 if function.fewest_dimensions else function.dimensions
    x, along = np.random.default_rng(seed).normal(size=(2, size))
    ahead, behind = (function.evaluate(x + side * along)[0] for side in (1e-6, -1e-6))
    slope = function.evaluate(x)[1] @ along
    assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "point", "value"),
    [
        ("quadratic", [0], 0),
        ("valley", [0, 0], 0),
        ("rosenbrock", [1, 1, 1], 0),
        ("branin", [np.pi, 2.275], 0.397887),
        ("branin", [9.42478, 2.475], 0.397887),
        ("beale", [3, 0.5], 0),
        ("himmelblau", [-2.805118, 3.131312], 0),
        ("camel", [0.089842, -0.712656], -1.031628),
        ("rastrigin", [0, 0], 0),
        ("ackley", [0, 0], 0),
        ("styblinski-tang", [-2.903534] * 2, -78.332331),
    ],
)
def test_the_known_minima(name, point, value):
    function = FUNCTIONS[name]
    found = function.value(np.array(point, float)), function.minimum(len(point))
    assert found == pytest.approx((value, value), abs=1e-6)


def test_values_away_from_the_minimum():
    x = np.array([0.3, -1.2, 2.0])
    assert FUNCTIONS["rosenbrock"].value(x) == pytest.approx(optimize.rosen(x))
    usual = 30 + (x**2 - 10 * np.cos(2 * np.pi * x)).sum()
    assert FUNCTIONS["rastrigin"].value(x) == pytest.approx(usual)


def test_gradient_descent_on_the_quadratic_is_geometric(cli):
    found = cli("minimize quadratic --opt sgd --lr 1.5 --start 4,-8 --steps 5 --json").json
    assert found["path"] == [[4 * (-0.5) ** t, -8 * (-0.5) ** t] for t in range(6)]
    assert (found["best_x"], found["evaluations"]) == (found["path"][-1], 5)
    assert found["best_value"] == 40 / 4**5
    for steps in (10, 1000):
        outcome = cli(f"minimize quadratic --opt sgd --lr 2.1 --steps {steps}")
        assert outcome.status == 3 and "smaller --lr" in outcome.stderr


@pytest.mark.parametrize(
    ("options", "peer", "arguments"),
    [
        ("adam --opt-arg beta1=0.7", "Adam", {"betas": (0.7, 0.999)}),
        ("rmsprop", "RMSprop", {}),
        ("nesterov --clip-norm 5", "SGD", {"momentum": 0.9, "nesterov": True}),
    ],
)
def test_a_path_is_pytorchs(cli, options, peer, arguments):
    torch = pytest.importorskip("torch")
    x = torch.tensor([-1.2, 1.0], dtype=torch.float64, requires_grad=True)
    optimizer, path = getattr(torch.optim, peer)([x], lr=0.0005, **arguments), [x.tolist()]
    for _ in range(20):
        optimizer.zero_grad()
        (100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2).backward()
        torch.nn.utils.clip_grad_norm_([x], 5 if "clip" in options else np.inf)
        optimizer.step()
        path.append(x.tolist())
    found = cli("minimize rosenbrock --lr 0.0005 --steps 20 --json --opt", options).json
    np.testing.assert_allclose(found["path"], path, atol=2e-6)


def test_the_deep_quadratic_agrees_with_the_published_logs(cli):
    runs = cli("minimize quadratic-deep --opt adam,sgd --lr 0.001,0.01 --json").json["runs"]
    assert [run["values"][0] for run in runs] == pytest.approx([353.447] * 2, abs=1e-3)
    assert [run["final_value"] for run in runs] == pytest.approx([106.7, 87.3], rel=0.01)
    assert [run["evaluations"] for run in runs] == [700, 700]


@pytest.mark.sanitized
@pytest.mark.parametrize("function", ["quadratic", "valley --dimensions 5", "quadratic-deep"])
def test_every_rule_moves_or_is_refused_with_a_reason(cli, function):
    outcome = cli("minimize", function, "--opt all --steps 30 --json")
    ran = {run["label"]: run for run in outcome.json["runs"]}
    for optimizer in catalogue.available():
        if run := ran.get(optimizer.name):
            moved = len({tuple(point) for point in run["path"]}) > 1
            assert moved or run["status"] == "diverged", optimizer.name
            continue
        assert optimizer.driver or optimizer.needs or optimizer.name in ("nd-adam", "grapes")
        refused = cli("minimize", function, "--opt", optimizer.name)
        assert refused.status == 2 and "mlcli train" in refused.stderr
        assert optimizer.name in outcome.stderr
    assert ("powersgd" in ran) == (function == "quadratic-deep")


def test_a_solver_is_refused_with_its_reason(cli):
    refused = cli("minimize rosenbrock --opt lbfgs")
    assert refused.status == 2 and "is a solver" in refused.stderr


@pytest.mark.parametrize("name", ["grid", "random", "anneal", "cmaes", "bayes"])
def test_a_strategy_spends_its_evaluations_in_the_box(cli, name):
    found = cli("minimize rosenbrock --bounds 2:3,-1:0 --steps 9 --json --opt", name).json
    path = np.array(found["path"])
    assert found["evaluations"] == len(path) == 9
    assert (path >= [2, -1]).all() and (path <= [3, 0]).all()
    assert found["best_value"] == pytest.approx(optimize.rosen(path.T).min())
    assert found["best_value"] == pytest.approx(optimize.rosen(found["best_x"]))


def test_a_long_path_is_thinned_and_keeps_its_ends(cli, monkeypatch):
    monkeypatch.setattr("mlcli.search.minimize.problem.MOST_POINTS", 120)
    found = cli("minimize valley --steps 301 --json").json
    assert found["path_steps"] == [*range(0, 301, 3), 301]


def test_a_terminal_gets_a_plot(cli, monkeypatch):
    assert "x2 by x1" not in cli("minimize beale --steps 50").stderr
    monkeypatch.setattr(minimizing, "is_live", lambda: True)
    assert "x2 by x1: anneal adam" in cli("minimize beale --opt adam,anneal --steps 50").stderr
    assert "x by step" in cli("minimize quadratic --steps 5").stderr


@pytest.mark.parametrize("name", ["bowl", "sloped"])
def test_ones_own_function_with_or_without_its_gradient(cli, own, name):
    outcome = cli(f"minimize f.py:{name} --start 3,4 --opt sgd --lr 0.1 --steps 20 --json")
    expected = [[2 + 0.8**t, 2 + 2 * 0.4**t] for t in range(21)]
    np.testing.assert_allclose(outcome.json["path"], expected, rtol=1e-6)
    assert outcome.json["minimum"] is None and "called" in outcome.stderr


@pytest.mark.parametrize("file", [r"C:\work\f.py", "C:/work/f.py", "C:g.py", "at 10:30/f"])
def test_a_colon_in_the_path_names_no_function(cli, own, file):
    assert f"as in {Path(file)}:loss" in cli("minimize", Path(file)).stderr
    assert f"no file {Path(file)}." in cli("minimize", Path(f"{file}:bowl")).stderr


def test_a_strategy_calls_ones_own_function_once_for_each_evaluation(cli, own):
    outcome = cli("minimize f.py:bowl --bounds 0:5 --dimensions 2 --opt cmaes --steps 300 --json")
    assert outcome.json["best_x"] == pytest.approx([2, 2], abs=1e-2)
    assert outcome.stderr.count("called") == 300
    found = cli("minimize f.py:holed --bounds -2:3 --opt anneal --json").json
    assert found["best_value"] == pytest.approx(1, abs=0.01)


def test_an_overflow_in_ones_own_function_is_a_divergence(cli, own):
    assert cli("minimize f.py:explosive --start 3 --opt sgd --lr 1").status == 3


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("rosenbrok", "'rosenbrock'"),
        ("beale --opt cmeas", "'cmaes'"),
        ("beale --opt adabatch", "steers the training"),
        ("beale --start 1,2,3", "3 items for 2 dimensions"),
        ("beale --start nan,1", "--start"),
        ("beale --dimensions 3", "has 2 dimensions"),
        ("rosenbrock --dimensions 1", "2 to 10,000"),
        ("beale --opt anneal --lr 1", "no effect"),
        ("beale --opt anneal --start 9,9", "outside the box"),
        ("beale --opt anneal --steps 0", "at least one"),
        ("beale --opt anneal --bounds 2:1", "lower end first"),
        ("beale --bounds 0:1", "no effect"),
        ("beale --opt-arg beta3=1", "'beta1'"),
        ("beale --opt adam,sgd --lr 1,2,3", "3 rates for 2"),
        ("beale --steps 1 --epochs 1", "one of them"),
        ("valley --opt bayes --dimensions 500", "at most 200"),
        ("f.py", "f.py:loss"),
        ("g.py:bowl", "no file g.py"),
        ("broken.py:f", "SyntaxError"),
        ("f.py:bowel", "'bowl'"),
        ("f.py:bowl", "--start"),
        ("f.py:bowl --start 1,1 --opt bayes", "--bounds"),
        ("f.py:bowl --start 1", "f.py, line 8, in bowl([1]): IndexError"),
        ("f.py:bowl --start 1,1 --html f.py", "would replace"),
        ("f.py:logarithm --start -1", "line 14"),
        ("f.py:holed --start 0", "finite at no point"),
        ("f.py:silent --start 1", "returned None"),
        ("f.py:short --start 1,2", "length 2"),
    ],
)
def test_mistakes_are_refused(cli, own, options, said):
    outcome = cli("minimize", options)
    assert outcome.status == 2 and said in outcome.stderr
