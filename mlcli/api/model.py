"""A trained model, as Python programs use it."""

import threading
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcli.api.sources import Data, is_name, refuse_targets
from mlcli.data.settings import CELL_OPTIONS, ReadSettings
from mlcli.data.task import Target
from mlcli.data.types.labels import typed_labels
from mlcli.engine import open_backend
from mlcli.engine.interface import Arrays
from mlcli.errors import InputError
from mlcli.features import Chunk, encode_source
from mlcli.features.streaming import memory_chunks
from mlcli.models.analysis.inspection import inspection
from mlcli.models.base import Model
from mlcli.models.file import load_model, model_bytes, save_model
from mlcli.models.prediction import evaluation, predictions
from mlcli.models.record import Record
from mlcli.models.supervised.prepared import PreparedModel, few_records
from mlcli.outputs import PathLike, check_output, expanded
from mlcli.training.compute_settings import ComputeSettings
from mlcli.training.threshold_settings import DecisionOptions


def _joined(batches: list[Arrays]) -> Arrays:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _typed_labels(target: Target) -> NDArray[Any]:
    """The classes as they were given: numbers, truth values or text."""
    if target.format.label_type:
        return typed_labels(target.classes, target.format.label_type)
    values = np.array(target.class_values)
    if {label.lower() for label in target.classes} == {"false", "true"}:
        return np.array([label.lower() == "true" for label in target.classes])
    if target.format.kind != "number":
        return np.array(target.classes, object)
    whole = not (values % 1).any() and np.abs(values).max() <= 2**53
    return values.astype(np.int64) if whole else values


class TrainedModel:
    """A model with its fitted preprocessing, as `train` and `load` return it.

    Threads may share one model. Their calls take turns, except most predictions for a few rows.

    Attributes
    ----------
    record : dict
        The run's settings, history and scores.
    classes : ndarray or None
        The labels of a classifier.

    Examples
    --------
    >>> model = mlcli.train("iris", model="softmax")
    >>> model.predict([[5.1, 3.5, 1.4, 0.2]]).tolist()
    ['setosa']
    """

    def __init__(
        self, model: Model, files: tuple[PathLike, ...] = (), compute: ComputeSettings | None = None
    ) -> None:
        self._model = model
        self._compute = compute or ComputeSettings()
        self._files = [expanded(file).resolve() for file in files]  # that it was loaded from
        # The engine's buffers serve one call at a time.
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        kind = self.record.get("config", {}).get("model", self._model.family)
        return f"<mlcli {kind} model of {self._model.size:,} weights>"

    def _repr_html_(self) -> str:
        from mlcli.ui.notebook import summary_html

        return summary_html(self._model)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model file, so any mlcli that opens the file opens the pickle."""
        return {
            "content": model_bytes(self._model),
            "files": [str(file) for file in self._files],
            "backend": self._compute.backend,
            "threads": self._compute.threads,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        compute = ComputeSettings(backend=state["backend"], threads=state["threads"])
        backend = open_backend(compute.backend, compute.threads)
        model = load_model("in the pickle", backend, state["content"])
        TrainedModel.__init__(self, model, tuple(state["files"]), compute)

    @property
    def record(self) -> Record:
        """The run's settings, history and scores, as `mlcli train --json` prints them.

        Examples
        --------
        >>> mlcli.train("iris", model="softmax").record["data"]["test_rows"]
        30
        """
        return self._model.record

    @property
    def classes(self) -> NDArray[Any] | None:
        """The labels in the order of `predict_proba`'s columns, or None if there are none.

        Examples
        --------
        >>> mlcli.train("iris", model="softmax").classes.tolist()
        ['setosa', 'versicolor', 'virginica']
        """
        targets = self._model.predicted
        return _typed_labels(targets[0]) if targets and self._model.encoding.classes else None

    def predict(self, data: Data, **options: Any) -> NDArray[Any]:
        """Predict each row's target, in the original labels or units.

        Parameters
        ----------
        data : path(s), name, data frame, Arrow table, dict, list of dicts or array
            The rows. Columns are matched to those of training by name, or else by position.
        **options
            `mlcli predict`'s ``threshold``, and its reading options, such as ``delimiter=";"``.

        Returns
        -------
        ndarray of shape (rows,) or (rows, outputs)
            A model without a target gives its own output, such as a cluster or a code.

        Examples
        --------
        >>> rows = {"area": [30, 45, 60, 80, 95, 120], "rent": [400, 550, 700, 900, 1050, 1300]}
        >>> model = mlcli.train(rows, model="linear", recipe="plain")
        >>> model.predict({"area": [50, 100]}).round().tolist()
        [600.0, 1100.0]
        """
        if "interval" in options:
            raise InputError("predict() gives no intervals. Call predict_interval().")
        columns = list(self._columns(data, options, proba=False).values())
        # A policy's action values follow its action.
        columns = columns[: len(self._model.predicted) or None]
        for number, (places, labels) in self._labels.items():
            if columns[number].dtype == object:
                columns[number] = labels[[places[c] for c in columns[number]]]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def predict_proba(self, data: Data, **options: Any) -> NDArray[np.float64]:
        """Predict the probability of each class.

        Parameters
        ----------
        data : path(s), name, data frame, Arrow table, dict, list of dicts or array
            The rows. Columns are matched to those of training by name, or else by position.
        **options
            The reading options of `mlcli predict`, such as ``delimiter=";"``.

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes`. A multi-label model gives a column for each target.

        Raises
        ------
        InputError
            If the model gives no probabilities, as in regression.

        Examples
        --------
        >>> model = mlcli.train("iris", model="softmax")
        >>> shares = model.predict_proba([[5.1, 3.5, 1.4, 0.2]])
        >>> shares.shape, bool(shares[0, 0] > 0.9)
        ((1, 3), True)
        """
        columns = self._columns(data, options, proba=True)
        return np.column_stack([c for name, c in columns.items() if name.startswith("proba_")])

    def predict_margins(self, data: Data, **options: Any) -> NDArray[np.float64]:
        """Score each class, also in a model that has no probabilities, such as an SVM.

        Parameters
        ----------
        data : path(s), name, data frame, Arrow table, dict, list of dicts or array
            The rows. Columns are matched to those of training by name, or else by position.
        **options
            The reading options of `mlcli predict`, such as ``delimiter=";"``.

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes`. A higher score speaks more for its class.

        Examples
        --------
        >>> model = mlcli.train("iris", model="svm")
        >>> model.predict_margins([[5.1, 3.5, 1.4, 0.2]]).argmax(axis=1).tolist()
        [0]
        """
        from mlcli.models.supervised.network import NetworkModel

        if not (isinstance(model := self._model, NetworkModel) and model.encoding.classes):
            raise InputError("Only a model of classes has margins.")
        with self._lock:
            outputs = np.vstack([model.outputs(c.rows) for c in self._chunks(data, options)])
        if outputs.shape[1] > 1:
            return outputs
        return np.asarray((outputs - model.head.loss.threshold) * [-1.0, 1.0])

    def predict_interval(self, data: Data, level: float = 0.9, **options: Any) -> NDArray[Any]:
        """Give each row a range that should hold its true value.

        Parameters
        ----------
        data : path, name, data frame, Arrow table, mapping of columns or array
            The rows. Columns are matched to those of training by name, or else by position.
        level : float, default=0.9
            The share of true values that the ranges should hold.
        **options
            The reading options of `mlcli predict`, such as ``delimiter=";"``.

        Returns
        -------
        ndarray of shape (rows, 2) or (rows, 2, targets)
            The lower and the upper ends.

        Raises
        ------
        InputError
            Unless the model is a regression that was trained with validation rows.

        Examples
        --------
        >>> rows = {"area": range(30, 130), "rent": [10 * a + a % 7 for a in range(30, 130)]}
        >>> model = mlcli.train(rows, model="linear", val_size=0.3)
        >>> ((lower, upper),) = model.predict_interval({"area": [50]}, 0.9)
        >>> bool(495 < lower < 503 < upper < 510)
        True
        """
        columns = self._columns(data, {**options, "interval": level or 0}, proba=False)
        ends = [[c for n, c in columns.items() if n.startswith(end)] for end in ("lower", "upper")]
        bounds: NDArray[Any] = np.array(ends).transpose(2, 0, 1)
        return bounds[:, :, 0] if bounds.shape[2] == 1 else bounds

    def drift(self, data: Data, **options: Any) -> dict[str, Any]:
        """Compare new rows with the training rows, column by column.

        Parameters
        ----------
        data : path, name, data frame, Arrow table, mapping of columns or array
            The rows. They need no target.
        **options
            The reading options of `mlcli predict`, such as ``delimiter=";"``.

        Returns
        -------
        dict
            What `mlcli drift --json` prints.

        Examples
        --------
        >>> mlcli.train("iris", model="softmax").drift("iris")["drifted"]
        False
        """
        from mlcli.models.drift.compare import drift

        return drift(self._model, self._chunks(data, options))

    def predict_columns(self, data: Data, *, anomaly: bool = False, **options: Any) -> Arrays:
        """Give the columns that `mlcli predict` writes.

        Parameters
        ----------
        data : path(s), name, data frame, Arrow table, dict, list of dicts or array
            The rows. Columns are matched to those of training by name, or else by position.
        anomaly : bool, default=False
            Give an anomaly score and a flag instead. For models without a target.
        **options
            The reading options of `mlcli predict`, such as ``delimiter=";"``.

        Returns
        -------
        dict of str to ndarray
            Each column by its name, with an entry for each row.

        Examples
        --------
        >>> model = mlcli.train("iris", model="kmeans", clusters=3)
        >>> list(model.predict_columns("iris", anomaly=True))
        ['anomaly_score', 'anomaly']
        """
        return self._columns(data, options, proba=False, anomaly=anomaly)

    def sample(self, count: int = 100, seed: int = 0) -> Arrays:
        """Draw new rows or images from a gmm or a vae.

        Parameters
        ----------
        count : int, default=100
            How many to draw.
        seed : int, default=0
            The same seed gives the same rows.

        Returns
        -------
        dict of str to ndarray
            The columns that `mlcli sample` writes.

        Examples
        --------
        >>> rows = {"height": [158.5, 163.0, 170.5, 174.0, 181.5, 190.0]}
        >>> model = mlcli.train(rows, model="gmm", clusters=1)
        >>> model.sample(5)["height"].shape
        (5,)
        """
        from mlcli.models.unsupervised.generation import sampled_rows

        if count < 1 or seed < 0:
            raise InputError("count must be at least 1, and seed at least 0.")
        with self._lock:
            return _joined(list(sampled_rows(self._model, count, seed)))

    def evaluate(self, data: Data, targets: Data = None, **options: Any) -> dict[str, float | None]:
        """Score the model on labelled rows.

        Parameters
        ----------
        data : path(s), name, data frame, Arrow table, dict, list of dicts or array
            The rows. Columns are matched to those of training by name, or else by position.
        targets : array-like, optional
            The true values, for data in memory that does not hold them.
        **options
            The reading options of `mlcli predict`, such as ``delimiter=";"``.

        Returns
        -------
        dict of str to float or None
            The metrics of `mlcli eval`. One that these rows leave undefined is None.

        Examples
        --------
        >>> model = mlcli.train("iris", model="softmax")
        >>> model.evaluate([[5.1, 3.5, 1.4, 0.2]], ["setosa"])["accuracy"]
        1.0
        """
        model = self._deciding(options)
        interval = DecisionOptions(interval=options.pop("interval", None)).interval
        with self._lock:
            result = evaluation(model, self._chunks(data, options, targets, scored=True), interval)
        metrics: dict[str, float | None] = result["metrics"]["test"]
        return metrics

    def explain(
        self, data: Data, *, top: int | None = None, target: str | None = None, **options: Any
    ) -> Arrays:
        """Split each row's prediction among the original columns.

        Parameters
        ----------
        data : path, name, data frame, Arrow table, mapping of columns or array
            The rows. Columns are matched to those of training by name, or else by position.
        top : int, optional
            Give each row's prediction and this many of its largest reasons in words instead.
        target : str, optional
            Which of several targets to explain. The default is the first.
        **options
            The reading options of `mlcli predict`, such as ``delimiter=";"``.

        Returns
        -------
        dict of str to ndarray
            The columns that `mlcli explain` writes: ``baseline``, ``effect_<column>`` for each
            column, and ``output``, which is their sum.

        Examples
        --------
        >>> rows = {"area": range(30, 131), "rent": [10 * area for area in range(30, 131)]}
        >>> model = mlcli.train(rows, model="linear", test_size=0)
        >>> model.explain({"area": [100]}, top=1)["reason_1"].tolist()
        ['area = 100 (+200)']
        """
        from mlcli.models.explaining.explanation import Explanation

        if top is not None and (not isinstance(top, int | np.integer) or top < 1):
            raise InputError("top must be a whole number of at least 1.")
        with self._lock:
            explanation = Explanation(self._model, top, None if target is None else str(target))
            return _joined(list(explanation.batches(self._chunks(data, options))))

    def inspect(
        self, data: Data = None, targets: Data = None, *, effect: str | None = None, **options: Any
    ) -> dict[str, Any]:
        """Describe the model, and how much it relies on each column.

        Parameters
        ----------
        data : path(s), name, data frame, Arrow table, dict, list of dicts or array, optional
            Labelled rows on which to measure importance. Without them, the stored figures are used.
        targets : array-like, optional
            The true values, for data in memory that does not hold them.
        effect : str, optional
            A column. The result's ``effect`` then shows how the prediction moves with it.
        **options
            The reading options of `mlcli predict`, such as ``delimiter=";"``.

        Returns
        -------
        dict
            What `mlcli inspect --json` prints.

        Examples
        --------
        >>> model = mlcli.train("iris", model="softmax")
        >>> len(model.inspect("iris")["importance"]["columns"])
        4
        """
        if data is None and (options or targets is not None):
            raise InputError("Targets and reading options have no effect without data.")
        chunks = None if data is None else self._chunks(data, options, targets, scored=True)
        with self._lock:
            source = str(data) if is_name(data) else "the data"
            return inspection(self._model, chunks, source, None if effect is None else str(effect))

    def save(self, path: PathLike) -> None:
        """Write the model to a safetensors file, which `load` and the commands open.

        Parameters
        ----------
        path : str or path-like
            An earlier file there is replaced only once the new one is whole.

        Raises
        ------
        InputError
            If the path cannot be written, or is the model's training data.

        Examples
        --------
        >>> mlcli.train("iris", model="softmax").save("iris.safetensors")
        """
        check_output(path, "The path", sources=self._model.sources)
        save_model(self._model, path)

    def export_onnx(self, path: PathLike) -> dict[str, list[dict[str, Any]]]:
        """Write the model with its preprocessing as ONNX. This needs the `onnx` extra.

        Parameters
        ----------
        path : str or path-like
            The file to write.

        Returns
        -------
        dict
            The graph's ``inputs`` and ``outputs``, each with its name, type, shape and meaning.

        Raises
        ------
        InputError
            If the path cannot be written, or is the model's own file or its training data.

        Examples
        --------
        >>> model = mlcli.train("iris", model="softmax")
        >>> [output["name"] for output in model.export_onnx("iris.onnx")["outputs"]]
        ['prediction', 'probabilities']
        """
        from mlcli.models.onnx.preprocessing import export_onnx

        check_output(path, "The path", self._files, self._model.sources)
        return export_onnx(self._model, path)

    def export_c(self, path: PathLike) -> dict[str, list[str]]:
        """Write the model with its preprocessing as one C99 file, which needs only libm.

        Parameters
        ----------
        path : str or path-like
            The file to write.

        Returns
        -------
        dict
            The names of the ``inputs`` and the ``outputs``, in the order of `mlcli_predict`.

        Raises
        ------
        InputError
            If the model has no C form, or the path is its own file or its training data.

        Examples
        --------
        >>> mlcli.train("iris", model="softmax").export_c("iris.c")["outputs"][:2]
        ['prediction', 'proba_setosa']
        """
        from mlcli.models.c_export.export import export_c
        from mlcli.ui.columns import csv_cell

        check_output(path, "The path", self._files, self._model.sources)
        return export_c(self._model, path, csv_cell)

    def _deciding(self, options: dict[str, Any]) -> Model:
        """The model under any `threshold`, which is taken out of the options."""
        threshold = DecisionOptions(threshold=options.pop("threshold", None)).threshold
        return self._model if threshold is None else self._model.with_threshold(threshold)

    @cached_property
    def _prepared(self) -> PreparedModel | None:
        return PreparedModel.of(self._model)

    @cached_property
    def _labels(self) -> dict[int, tuple[dict[str, int], NDArray[Any]]]:
        """For each target that has classes: the place of each, and their typed labels."""
        return {
            number: ({label: i for i, label in enumerate(target.classes)}, _typed_labels(target))
            for number, target in enumerate(self._model.predicted)
            if target.classes
        }

    def _columns(self, data: Data, options: dict[str, Any], **kind: Any) -> Arrays:
        records = None if options or kind.get("anomaly") else few_records(data)
        if records and self._prepared:
            columns = self._prepared.predict(records, proba=kind["proba"])
            if columns is not None:
                return columns
        model = self._deciding(options)
        interval = DecisionOptions(interval=options.pop("interval", None)).interval
        with self._lock:
            chunks = self._chunks(data, options)
            return _joined(list(predictions(model, chunks, interval=interval, **kind)))

    def _chunks(
        self,
        data: Data,
        options: dict[str, Any],
        targets: Data = None,
        *,
        scored: bool = False,
    ) -> Iterator[Chunk]:
        encoding = self._model.encoding
        if is_name(data):
            refuse_targets(targets)
            settings = ReadSettings.from_mapping({**options, "data": data})
            chunks = encode_source(encoding, settings, with_targets=scored)
        else:
            settings = ReadSettings.from_mapping(options)
            unused = [name for name in ReadSettings.declared() if name not in CELL_OPTIONS]
            settings.refuse(unused, "the given arrays")
            chunks = memory_chunks(encoding, data, targets, with_targets=scored, settings=settings)
        for chunk in chunks:
            yield chunk
            for notice in chunk.notices:
                warnings.warn(notice, stacklevel=1)
