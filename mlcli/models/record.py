"""The record of a run: what `--json` prints and a model file holds. See docs/training.md."""

from typing import Any, TypedDict

# None where the rows leave a metric undefined.
Metrics = dict[str, float | None]


class DataFacts(TypedDict):
    task: str | None
    train_rows: int
    val_rows: int
    test_rows: int
    features: int
    sparse_features: int
    targets: list[str]
    classes: list[str] | None


class Runtime(TypedDict):
    backend: str
    isa: str
    threads: int
    seconds: float


class Record(TypedDict, total=False):
    config: dict[str, Any]
    data: DataFacts
    split_version: int
    history: list[dict[str, float]]
    metrics: dict[str, Metrics]  # by part: train, val and test
    test_details: dict[str, Any]
    training: dict[str, Any]
    notices: list[str]
    runtime: Runtime
    weights_sha256: str
    refit: dict[str, Any]
    cv: dict[str, Any]
    importance: dict[str, Any] | None
