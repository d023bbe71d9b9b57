"""A user's own function, named as `file.py:function`."""

import math
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mlcli.errors import InputError, unknown_name
from mlcli.outputs import expanded
from mlcli.search.minimize.functions import Function, ValueAndGradient
from mlcli.search.strategies.base import Point

# The cube root of float64's precision balances a central difference's two errors.
DIFFERENCE = 6e-6

# The value, and the gradient if the function gives one.
Call = Callable[[Point], tuple[float, Point | None]]


def _file_and_name(function: str) -> tuple[str, str]:
    """A colon may also belong to the path, as that of a Windows drive does."""
    file, _, name = function.rpartition(":")
    if not file or name.endswith(".py") or "/" in name or "\\" in name:
        return function, ""
    return file, name


def own_file(function: str) -> Path | None:
    """The file named in `file.py:function`, or None for a built-in function."""
    if ":" not in function and not function.endswith(".py"):
        return None
    return expanded(_file_and_name(function)[0])


def _spelled(x: Point) -> str:
    return ", ".join([f"{each:.6g}" for each in x[:4]] + ["..."] * (len(x) > 4))


@contextmanager
def _running(path: Path, doing: Callable[[], str]) -> Iterator[None]:
    """Send the user's prints to stderr, and turn their exceptions into a one-line error."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path}{''.join(lines[-1:])}, {doing()}: {cause}") from None


def _numbers(given: Any, count: int) -> Point | None:
    try:
        numbers = np.asarray(given)
    except (ValueError, TypeError, RuntimeError):
        return None
    fits = numbers.dtype.kind in "iuf" and numbers.size == count
    return numbers.astype(np.float64).ravel() if fits else None


def _call(path: Path, name: str, code: Callable[..., Any], x: Point) -> tuple[float, Point | None]:
    if not np.isfinite(x).all():
        return math.inf, np.full_like(x, np.nan)
    with _running(path, lambda: f"in {name}([{_spelled(x)}])"):
        try:
            result = code(x.copy())
        except OverflowError:  # Python's floats raise where NumPy's give infinity
            return math.inf, np.full_like(x, np.nan)
    is_pair = isinstance(result, tuple) and len(result) == 2
    value = _numbers(result[0] if is_pair else result, 1)
    gradient = _numbers(result[1], len(x)) if is_pair else None
    if value is None or (is_pair and gradient is None):
        raise InputError(
            f"{name} in {path} returned {result!r:.80}. Return a number, or a tuple of a number "
            f"and a gradient of length {len(x):,}."
        )
    return float(value[0]), gradient


def _value_and_gradient(call: Call, x: Point) -> ValueAndGradient:
    value, gradient = call(x)
    if gradient is not None:
        return value, gradient
    gradient, moved = np.empty_like(x), x.copy()
    for index, at in enumerate(x):
        reach, sides = DIFFERENCE * max(abs(at), 1), []
        for side in (reach, -reach):
            moved[index] = at + side
            sides.append(call(moved)[0])
        gradient[index], moved[index] = (sides[0] - sides[1]) / (2 * reach), at
    return value, gradient


@dataclass(frozen=True, kw_only=True)
class OwnFunction(Function):
    call: Call

    def value(self, x: Point) -> float:
        return self.call(x)[0]


def own_function(function: str, path: Path) -> OwnFunction:
    name = _file_and_name(function)[1]
    if not name.isidentifier():
        raise InputError(f"Name a function in the file, as in {path}:loss.")
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    # As under `python file.py`, it can import the files beside it.
    sys.path.insert(0, str(path.resolve().parent))
    with _running(path, lambda: "as it loaded"):
        defined = runpy.run_path(str(path))
    if not callable(code := defined.get(name)):
        names = [each for each, value in defined.items() if callable(value)]
        raise unknown_name(f"function in {path}:", name, names)
    call = partial(_call, path, name, code)
    return OwnFunction(
        name=function,
        call=call,
        evaluate=partial(_value_and_gradient, call),
        start=(),
        box=(),
        dimensions=1,
        fewest_dimensions=1,
        minimum=lambda dimensions: None,
    )
