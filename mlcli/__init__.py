"""Train dense networks on vectorised and threaded C.

`train` fits a model and `load` opens a saved one; both return a `TrainedModel`. `sweep` and
`compare` rank many runs. Options are the command line's flags, with underscores for dashes.

Examples
--------
>>> import mlcli
>>> model = mlcli.train("iris", model="softmax")
>>> model.predict([[5.1, 3.5, 1.4, 0.2]]).tolist()
['setosa']
"""

__version__ = "0.1.0"

# Not imported from `typing`, which would take most of the time of `import mlcli`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from mlcli.api import TrainedModel, compare, load, sweep, train
    from mlcli.errors import DivergedError, InputError, MlcliError

__all__ = [
    "DivergedError",
    "InputError",
    "MlcliError",
    "TrainedModel",
    "compare",
    "load",
    "sweep",
    "train",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'mlcli' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("mlcli.errors" if name.endswith("Error") else "mlcli.api"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
