"""Training or loading one model."""

from typing import Any

from mlcli.api.model import TrainedModel
from mlcli.api.sources import Data, memory_reader
from mlcli.data.dataset import SPLIT_VERSION
from mlcli.engine import open_backend
from mlcli.errors import StoppedError
from mlcli.models.file import load_model
from mlcli.outputs import PathLike
from mlcli.training.compute_settings import ComputeSettings
from mlcli.training.settings import Settings


def train(
    data: Data = None, targets: Data = None, *, progress: bool = False, **options: Any
) -> TrainedModel:
    """Train a model, as `mlcli train` does.

    A fifth of the rows is held out for testing, unless ``test_size`` or ``test`` says otherwise.

    Parameters
    ----------
    data : path(s), name, data frame, Arrow table, dict, list of dicts or array, default="digits"
        The rows to learn from. An array with three or more axes holds images.
    targets : array-like, optional
        What to predict, for data in memory. Otherwise ``target=`` names a column, by default
        the last.
    progress : bool, default=False
        Whether to show progress on stderr.
    **options
        The command's flags, with underscores for dashes, such as ``batch_size=256``.
        ``test`` takes whatever `data` does, or a pair ``(data, targets)``.

    Returns
    -------
    TrainedModel
        Its `record` has the scores, and notices of what was decided about the data.

    Raises
    ------
    InputError
        For a bad option, file or value.
    DivergedError
        If the loss explodes.
    KeyboardInterrupt
        After Ctrl-C or SIGTERM, once ``checkpoint`` and the model so far are written.

    Examples
    --------
    >>> model = mlcli.train("iris", hidden=[32], ensemble=1, epochs=30)
    >>> model.record["metrics"]["test"]["accuracy"] > 0.8
    True
    """
    from mlcli.training import run
    from mlcli.training.networks.resuming import stored_run
    from mlcli.ui.progress import progress_display

    reader, dataset = memory_reader(data, targets, options), None
    settings = Settings.from_mapping(options)
    if reader:
        stored = stored_run(settings)
        origin, own = run.origin_of(settings)
        learner, checked = run.checked(stored.with_loss(own) if stored else own)
        version = stored.split_version if stored else SPLIT_VERSION
        dataset = reader(checked, learner.supervised, version, known=origin and origin.columns)
    try:
        with progress_display(quiet=not progress) as display:
            return TrainedModel(run.train(settings, display, dataset), compute=settings)
    except StoppedError as error:
        # A loop that catches every Exception must still end at Ctrl-C.
        raise KeyboardInterrupt(str(error)) from None


def load(path: PathLike, *, threads: int | None = None, backend: str = "c") -> TrainedModel:
    """Open a saved model. This runs no code from the file.

    Parameters
    ----------
    path : str or path-like
        A file from `TrainedModel.save` or `mlcli train --out`.
    threads : int, optional
        By default, the cores that this process may use.
    backend : {"c", "numpy"}, default="c"
        NumPy is the slow reference.

    Returns
    -------
    TrainedModel

    Raises
    ------
    InputError
        If the file is missing, damaged, or from a later version of mlcli.

    Examples
    --------
    >>> _ = mlcli.train("iris", model="softmax", out="iris.safetensors")
    >>> mlcli.load("iris.safetensors")
    <mlcli softmax model of 15 weights>
    """
    settings = ComputeSettings(threads=threads, backend=backend)
    model = load_model(path, open_backend(settings.backend, settings.threads))
    return TrainedModel(model, (path,), settings)
