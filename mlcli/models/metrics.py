"""Scores of predictions, in float64, each beside that of the trivial prediction."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mlcli.models.base import Scores
from mlcli.models.record import Metrics
from mlcli.models.running import RunningMeans
from mlcli.rows import Array

MOST_CONFUSED_CLASSES = 1000  # more than this get no confusion matrix
MOST_RANKED_VALIDATION_SCORES = 2**18  # rows × classes


def validation_metrics(score: Callable[[slice, bool], Scores], outputs: int) -> Metrics:
    """Every metric, since a sweep may rank by any. `score` scores a slice of the rows, in detail
    or not. Where they have many `outputs` in all, the detailed metrics come from a sample."""
    stride = -(-outputs // MOST_RANKED_VALIDATION_SCORES)
    found = score(slice(None, None, stride), True).metrics
    return found if stride == 1 else found | score(slice(None), False).metrics


def ratio(numerator: Array, denominator: Array) -> Array:
    """0 where the denominator is, as in scikit-learn."""
    return np.asarray(numerator / np.maximum(denominator, 1))


def ranking_scores(is_positive: Array, scores: Array) -> tuple[float, float] | None:
    """ROC AUC, the chance that a positive row outscores a negative one, where a tie counts half;
    and average precision, the mean of the precisions at each positive row's score."""
    positives, negatives = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
    if not len(positives) or not len(negatives):
        return None
    below, not_above = (negatives.searchsorted(positives, side) for side in ("left", "right"))
    auc = int(below.sum() + not_above.sum()) / (2 * len(positives) * len(negatives))
    hits = len(positives) - positives.searchsorted(positives)
    return auc, float((hits / (hits + len(negatives) - below)).mean())


def roc_auc(is_positive: Array, scores: Array) -> float | None:
    found = ranking_scores(is_positive, scores)
    return None if found is None else found[0]


def ranking_metrics(columns: Iterable[tuple[float, float] | None]) -> Metrics:
    """The means of `ranking_scores` over the columns that have both kinds of row."""
    defined = [found for found in columns if found is not None]
    auc, precision = np.mean(defined, axis=0).tolist() if defined else (None, None)
    return {"roc_auc": auc, "average_precision": precision}


def chance_ranking(shares: Array) -> Metrics:
    """What equal scores get, given the share of positive rows in each column."""
    defined = shares[(shares > 0) & (shares < 1)]
    return {"roc_auc": 0.5, "average_precision": float(defined.mean()) if len(defined) else None}


def counts_by_threshold(
    is_positive: Array, scores: Array, weights: Array | float = 1.0
) -> tuple[Array, Array, Array]:
    """Each distinct score from the highest down, with the weights of the positive rows and of the
    negative rows that score at least that."""
    values, places = np.unique(scores, return_inverse=True)
    hits, false_alarms = (
        np.bincount(places, side * weights)[::-1].cumsum() for side in (is_positive, ~is_positive)
    )
    return values[::-1], hits, false_alarms


def _counts(true: Array, predicted: Array, classes: int) -> tuple[Array, Array, Array]:
    """For each class: its rows, the rows given to it, and those that are both."""
    hits = true[true == predicted]
    rows, given, both = (np.bincount(each, minlength=classes) for each in (true, predicted, hits))
    return rows, given, both


def class_metrics(true: Array, predicted: Array, classes: int, positive: int = 1) -> Metrics:
    """F1 is that of the positive class when there are two, else the mean over classes."""
    rows, given, hits = _counts(true, predicted, classes)
    f1 = ratio(2 * hits, rows + given)
    return {
        "accuracy": float(hits.sum() / len(true)),
        "balanced_accuracy": float(ratio(hits, rows)[rows > 0].mean()),
        "f1": float(f1[positive] if classes == 2 else f1[rows + given > 0].mean()),
    }


def class_details(
    true: Array, predicted: Array, labels: list[str], shares: Array, positive: int = 1
) -> dict[str, Any]:
    """`shares` are the classes' in training; the baseline predicts the commonest."""
    count = len(labels)
    rows, given, hits = _counts(true, predicted, count)
    baseline = class_metrics(true, np.full_like(true, shares.argmax()), count, positive)
    baseline |= chance_ranking((rows[[positive]] if count == 2 else rows) / len(true))
    baseline["log_loss"] = float(-np.log(np.maximum(shares, 1e-15)) @ rows / len(true))
    table = zip(
        labels,
        ratio(hits, given),
        ratio(hits, rows),
        ratio(2 * hits, rows + given),
        rows,
        strict=True,
    )
    details: dict[str, Any] = {
        "baseline": baseline,
        "per_class": [
            {
                "class": label,
                "precision": float(p),
                "recall": float(r),
                "f1": float(f),
                "rows": int(n),
            }
            for label, p, r, f, n in table
        ],
    }
    if count <= MOST_CONFUSED_CLASSES:
        pairs = np.bincount(true.astype(np.int64) * count + predicted, minlength=count * count)
        details["confusion"] = pairs.reshape(count, count).tolist()
    return details


class LabelCounts:
    """For several yes/no targets, a block of rows at a time."""

    def __init__(self, labels: int) -> None:
        self.rows = self._wholly_right = 0
        self.positives, self._flagged, self._hits = np.zeros((3, labels), np.int64)

    def add(self, true: Array, predicted: Array) -> None:
        self.rows += len(true)
        self._wholly_right += int((true == predicted).all(axis=1).sum())
        self.positives += true.sum(axis=0)
        self._flagged += predicted.sum(axis=0)
        self._hits += (true & predicted).sum(axis=0)

    @property
    def mistakes(self) -> Array:
        return np.asarray(self.positives + self._flagged - 2 * self._hits)

    def metrics(self) -> Metrics:
        """As in scikit-learn, a row is accurate if all of its targets are."""
        return {
            "accuracy": self._wholly_right / self.rows,
            "exact_match": self._wholly_right / self.rows,
            "hamming_loss": int(self.mistakes.sum()) / (self.rows * len(self._hits)),
            "f1": float(ratio(2 * self._hits, self.positives + self._flagged).mean()),
        }


class Errors:
    """A regression's errors, a block of rows at a time."""

    def __init__(self) -> None:
        self._means = RunningMeans()

    def add(self, true: Array, predicted: Array) -> None:
        if not self._means:
            self._first, self._center = true[0].copy(), true.mean(axis=0)
        # Measured from the first block's mean, a large value costs the variance no digits.
        errors, shift = predicted - true, true.mean(axis=0) - self._center
        means = {
            "squared": (errors**2).mean(axis=0),
            "absolute": np.abs(errors).mean(axis=0),
            "shift": shift,
            "moment": true.var(axis=0) + shift**2,
            "varying": (true != self._first).mean(axis=0),
        }
        self._means.add(means, len(true))

    def metrics(self, targets: slice = slice(None)) -> Metrics:
        """With several targets, the means of each target's metric."""
        means = {name: each[targets] for name, each in self._means.items()}
        squared, spread = means["squared"], means["moment"] - means["shift"] ** 2
        return {
            "rmse": float(np.sqrt(squared).mean()),
            "mae": float(means["absolute"].mean()),
            "r2": float((1 - squared / spread).mean()) if means["varying"].all() else None,
        }
