"""What a network's outputs mean under each task: predictions, probabilities and scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from mlcli.engine.interface import Arrays
from mlcli.errors import InputError
from mlcli.features import Encoding
from mlcli.models import metrics
from mlcli.models.base import Scores
from mlcli.models.record import Metrics
from mlcli.models.running import RunningMeans, even_blocks
from mlcli.models.supervised.decision import DecisionRule, threshold_table
from mlcli.nn.losses.base import Loss
from mlcli.nn.losses.log_link import LogLinkLoss
from mlcli.quick_dataclass import dataclass
from mlcli.rows import Array, Rows

MOST_RANKED_SCORES = 2**24  # rows × classes; past it a many-class ROC AUC is left out
LOG_OF_ZERO = -1000.0  # finite, and its exponential is exactly 0
UNBALANCED_RATIO = 2  # of the largest class to the smallest

# Float64 outputs with their encoded targets, a batch at a time.
Batches = Iterable[tuple[Array, Array]]


def log_logistic(x: Array) -> Array:
    return np.asarray(-np.logaddexp(0, -x))


def log_softmax(logits: Array) -> Array:
    logits = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))


def _column(blocks: list[Array], number: int) -> Array:
    return np.concatenate([block[:, number] for block in blocks])


@dataclass(frozen=True)
class Head(ABC):
    encoding: Encoding
    loss: Loss
    # From the training rows: each class's or label's share, or each encoded target's mean.
    prior: Array
    # Added to each class's log probability, to take out what class weights put in. Decisions are
    # made without them.
    offsets: Array | None = None

    @staticmethod
    def fit_prior(encoding: Encoding, targets: Array) -> Array:
        if encoding.task == "classification":
            return np.bincount(targets, minlength=encoding.outputs) / len(targets)
        return np.asarray(targets.mean(axis=0, dtype=np.float64))

    def require_probabilities(self) -> None:
        if not self.loss.gives_probabilities:
            raise InputError(
                f"A model trained on the {self.loss.name} loss has no probabilities. "
                "Leave out --proba."
            )

    def column_names(self) -> list[str]:
        names = self.encoding.target_names
        return ["prediction"] if len(names) == 1 else [f"prediction_{name}" for name in names]

    def adjusted(self, outputs: Array, rows: Rows) -> Array:
        """The last layer's values, as the other methods take them."""
        return outputs

    def per_exposure(self, rows: Rows) -> Rows:
        """The rows as the engine takes them, since it knows of no exposure."""
        return rows

    def for_engine(self, rows: Rows) -> Rows:
        """The rows without their exposure and their trend, and with the same loss."""
        if rows.trend is None or rows.targets is None:
            return self.per_exposure(rows)
        if not self.loss.has_log_link:
            return replace(rows, targets=(rows.targets - rows.trend).astype(np.float32), trend=None)
        growth = np.exp(rows.trend)
        if growth.shape[1] > 1:  # a row has one weight for all targets, so the loss is only alike
            rows = replace(rows, targets=(rows.targets / growth).astype(np.float32), trend=None)
            return self.per_exposure(rows)
        exposure = growth[:, 0] * (1 if rows.exposure is None else rows.exposure)
        return self.per_exposure(replace(rows, exposure=exposure, trend=None))

    def losses(self, outputs: Array, targets: Array) -> Array:
        return self.loss.evaluate(outputs, targets)[0]

    def predict(self, outputs: Array, proba: bool) -> Arrays:
        if not np.isfinite(outputs).all():
            raise InputError("The model's outputs overflow. Look for a huge value in the data.")
        return self.columns(outputs, proba)

    @abstractmethod
    def columns(self, outputs: Array, proba: bool) -> Arrays: ...

    @abstractmethod
    def headline(self, outputs: Array, targets: Array) -> tuple[str, float]:
        """The one metric that is followed during training."""

    @abstractmethod
    def score(self, batches: Batches, detailed: bool) -> Scores: ...


@dataclass(frozen=True)
class Classes(Head):
    """One output decides between two classes; otherwise there is one for each."""

    rule: DecisionRule = DecisionRule()

    @property
    def is_unbalanced(self) -> bool:
        return bool(self.prior.max() > UNBALANCED_RATIO * self.prior[self.prior > 0].min())

    def margins(self, outputs: Array) -> Array:
        """How far each row leans to the positive one of two classes. In a model with
        probabilities, these are its log odds."""
        if outputs.shape[1] == 1:
            second = outputs[:, 0] - self.loss.threshold
        else:
            second = outputs[:, 1] - outputs[:, 0]
        if self.offsets is not None:
            second = second + (self.offsets[1] - self.offsets[0])
        return np.asarray(second if self.rule.positive else -second)

    def _scores_of(self, margins: Array) -> Array:
        """What the threshold is compared with."""
        return np.exp(log_logistic(margins)) if self.loss.gives_probabilities else margins

    def rule_facts(self) -> dict[str, Any]:
        """The positive class, and the score from which a row gets it."""
        threshold = self.rule.threshold
        if threshold is None:
            threshold = float(
                self._scores_of(self.margins(np.full((1, 1), self.loss.threshold)))[0]
            )
        label = self.encoding.targets[0].classes[self.rule.positive]
        return {"positive": label, "threshold": threshold}

    def decide(self, outputs: Array) -> Array:
        if self.rule.threshold is not None:
            flagged = self._scores_of(self.margins(outputs)) >= self.rule.threshold
            return np.where(flagged, self.rule.positive, 1 - self.rule.positive)
        if outputs.shape[1] > 1:
            return np.asarray(outputs.argmax(axis=1))
        return (outputs[:, 0] > self.loss.threshold).astype(np.intp)

    def log_probabilities(self, outputs: Array) -> Array:
        if outputs.shape[1] == 1:
            outputs = self._corrected(outputs)
            return log_logistic(np.hstack([-outputs, outputs]))
        # One-against-the-rest probabilities are scaled to add up to 1.
        logits = outputs if self.loss.is_softmax else log_logistic(outputs)
        return log_softmax(logits if self.offsets is None else logits + self.offsets)

    def _corrected(self, outputs: Array) -> Array:
        """The outputs that would give the same probabilities without offsets."""
        if self.offsets is None:
            return outputs
        if outputs.shape[1] == 1:
            return np.asarray(outputs + (self.offsets[1] - self.offsets[0]))
        logs = self.log_probabilities(outputs)
        if self.loss.is_softmax:
            return logs
        return np.asarray(logs - np.log(np.maximum(-np.expm1(logs), 1e-15)))

    def losses(self, outputs: Array, targets: Array) -> Array:
        return super().losses(self._corrected(outputs), targets)

    def columns(self, outputs: Array, proba: bool) -> Arrays:
        labels = self.encoding.targets[0].classes
        columns = {"prediction": np.array(labels, dtype=object)[self.decide(outputs)]}
        if proba:
            self.require_probabilities()
            shares = np.exp(self.log_probabilities(outputs)).T
            columns |= {f"proba_{label}": p for label, p in zip(labels, shares, strict=True)}
        return columns

    def headline(self, outputs: Array, targets: Array) -> tuple[str, float]:
        return "accuracy", float((self.decide(outputs) == targets).mean())

    def ranking(self, outputs: Array) -> Array:
        """Scores that order the rows for each class, or for the positive one of two."""
        if self.encoding.outputs == 2:
            return self.margins(outputs)[:, None]
        return self.log_probabilities(outputs) if self.loss.gives_probabilities else outputs

    def _surprises(self, ranking: Array, classes: Array) -> Array:
        """Minus the log probability of each row's own class."""
        if ranking.shape[1] > 1:
            return np.asarray(-ranking[np.arange(len(classes)), classes])
        return -log_logistic(np.where(classes == self.rule.positive, ranking[:, 0], -ranking[:, 0]))

    def score(self, batches: Batches, detailed: bool) -> Scores:
        labels, rule = list(self.encoding.targets[0].classes), self.rule
        small = np.min_scalar_type(len(labels))
        means, parts, rankings = RunningMeans(), [], []
        for outputs, classes in even_blocks(batches):
            parts.append((classes.astype(small), self.decide(outputs).astype(small)))
            block = {"loss": float(self.losses(outputs, classes).mean())}
            if detailed:
                rankings.append(self.ranking(outputs))
                if self.loss.gives_probabilities:
                    block["log_loss"] = float(self._surprises(rankings[-1], classes).mean())
            means.add(block, len(classes))
            if len(labels) > 2 and means.rows * outputs.shape[1] > MOST_RANKED_SCORES:
                rankings.clear()
        true, predicted = map(np.concatenate, zip(*parts, strict=True))
        found: Metrics = {"loss": means.pop("loss")}
        found |= metrics.class_metrics(true, predicted, len(labels), rule.positive)
        if rule.cost:
            found["cost"] = rule.cost.per_row(true == rule.positive, predicted == rule.positive)
        if not detailed:
            return Scores(found)
        details = metrics.class_details(true, predicted, labels, self.prior, rule.positive)
        details["unbalanced"] = self.is_unbalanced
        if len(labels) == 2:
            is_positive, margins = true == rule.positive, _column(rankings, 0)
            rankings.clear()
            found |= metrics.ranking_metrics([metrics.ranking_scores(is_positive, margins)])
            self._add_decisions(details, is_positive, margins)
        elif rankings:
            found |= metrics.ranking_metrics(
                metrics.ranking_scores(true == j, _column(rankings, j)) for j in range(len(labels))
            )
        return Scores(found | means, details)

    def _add_decisions(self, details: dict[str, Any], is_positive: Array, margins: Array) -> None:
        details |= self.rule_facts()
        if is_positive.any() and not is_positive.all():
            scores = self._scores_of(margins)
            details["thresholds"] = threshold_table(is_positive, scores, details["threshold"])
        if cost := self.rule.cost:
            always = cost.favours_flagging(self.prior[self.rule.positive])
            details["baseline"]["cost"] = cost.per_row(is_positive, np.full(len(margins), always))

    def with_threshold(self, threshold: float) -> "Classes":
        if self.loss.gives_probabilities and not 0 <= threshold <= 1:
            raise InputError(f"--threshold must be a probability from 0 to 1, not {threshold:g}.")
        return replace(self, rule=replace(self.rule, threshold=threshold))


class Labels(Head):
    """Several yes/no targets, an output for each."""

    def decide(self, outputs: Array) -> Array:
        return outputs > self.loss.threshold

    def columns(self, outputs: Array, proba: bool) -> Arrays:
        targets, chosen = self.encoding.targets, self.decide(outputs).astype(np.intp).T
        columns = {
            name: np.array(target.classes, dtype=object)[picks]
            for name, target, picks in zip(self.column_names(), targets, chosen, strict=True)
        }
        if proba:
            self.require_probabilities()
            shares = np.exp(log_logistic(outputs)).T
            columns |= {f"proba_{t.name}": p for t, p in zip(targets, shares, strict=True)}
        return columns

    def headline(self, outputs: Array, targets: Array) -> tuple[str, float]:
        return "accuracy", float((self.decide(outputs) == targets).all(axis=1).mean())

    def score(self, batches: Batches, detailed: bool) -> Scores:
        names, means = self.encoding.target_names, RunningMeans()
        counts, commonest = metrics.LabelCounts(len(names)), metrics.LabelCounts(len(names))
        truths, rankings = [], []
        for outputs, targets in even_blocks(batches):
            true = targets > 0
            means.add({"loss": float(self.losses(outputs, targets).mean())}, len(true))
            counts.add(true, self.decide(outputs))
            if detailed:
                commonest.add(true, np.broadcast_to(self.prior > 0.5, true.shape))
                truths.append(true)
                rankings.append(outputs)
        if not detailed:
            return Scores(means | counts.metrics())
        ranked = [
            metrics.ranking_scores(_column(truths, j), _column(rankings, j))
            for j in range(len(names))
        ]
        accuracies = ((counts.rows - counts.mistakes) / counts.rows).tolist()
        per_target = [
            {"target": name, "accuracy": accuracy, "roc_auc": scores and scores[0]}
            for name, accuracy, scores in zip(names, accuracies, ranked, strict=True)
        ]
        baseline = commonest.metrics() | metrics.chance_ranking(counts.positives / counts.rows)
        found = means | counts.metrics() | metrics.ranking_metrics(ranked)
        return Scores(found, {"baseline": baseline, "per_target": per_target})


@dataclass(frozen=True)
class Values(Head):
    """Regression. The loss is in the scaled units of training, all else in the targets' own."""

    # For each target, whether a prediction below 0 is raised to 0.
    never_negative: Array | None = None
    # Under a log link, the output past which a prediction grows linearly, not exponentially.
    largest_logs: Array | None = None

    def adjusted(self, outputs: Array, rows: Rows) -> Array:
        if self.largest_logs is not None:
            within = np.minimum(outputs, self.largest_logs)
            outputs = within + np.log1p(outputs - within)
        if rows.exposure is None:
            return outputs
        exposure = rows.selected(rows.exposure)[:, None]
        logs = np.log(exposure, where=exposure > 0, out=np.full_like(exposure, LOG_OF_ZERO))
        return np.asarray(outputs + logs)

    def per_exposure(self, rows: Rows) -> Rows:
        """An offset of log e gives the same loss as the target y / e with the weight e^(2 − p)."""
        if rows.exposure is None or rows.targets is None or not isinstance(self.loss, LogLinkLoss):
            return rows
        exposure = np.where(rows.exposure > 0, rows.exposure, 1)  # only unused rows lack one
        weights = exposure ** (2 - self.loss.power) * (1 if rows.weights is None else rows.weights)
        return replace(
            rows,
            targets=(rows.targets / exposure[:, None]).astype(np.float32),
            weights=(weights / rows.selected(weights).mean()).astype(np.float32),
            exposure=None,
        )

    def _all_values(self, outputs: Array) -> list[Array]:
        """The predictions, and then those of each of the loss's output names."""
        parts = np.hsplit(self.loss.predictions(outputs), 1 + len(self.loss.output_names))
        found = [self.encoding.decode_values(part) for part in parts]
        if self.never_negative is None:
            return found
        return [np.where(self.never_negative & (values < 0), 0.0, values) for values in found]

    def values(self, outputs: Array) -> Array:
        return self._all_values(outputs)[0]

    def columns(self, outputs: Array, proba: bool) -> Arrays:
        if proba:
            raise InputError("A regression model has no probabilities. Leave out --proba.")
        names = [
            name.replace("prediction", kind, 1)
            for kind in ("prediction", *self.loss.output_names)
            for name in self.column_names()
        ]
        return dict(zip(names, np.hstack(self._all_values(outputs)).T, strict=True))

    def headline(self, outputs: Array, targets: Array) -> tuple[str, float]:
        errors = self.values(outputs) - self.encoding.decode_values(targets)
        return "rmse", float(np.sqrt((errors**2).mean(axis=0)).mean())

    def score(self, batches: Batches, detailed: bool) -> Scores:
        means, errors, baseline = RunningMeans(), metrics.Errors(), metrics.Errors()
        for outputs, targets in even_blocks(batches):
            true, predicted = self.encoding.decode_values(targets), self._all_values(outputs)
            loss = float(self.losses(outputs, targets).mean())
            means.add({"loss": loss, **self.loss.metrics(true, np.hstack(predicted))}, len(true))
            errors.add(true, predicted[0])
            if detailed:
                baseline.add(true, self.encoding.decode_values(self.prior))
        found = {"loss": means.pop("loss"), **errors.metrics(), **means}
        if not detailed:
            return Scores(found)
        details: dict[str, Any] = {"baseline": baseline.metrics()}
        if len(names := self.encoding.target_names) > 1:
            details["per_target"] = [
                {"target": name, **errors.metrics(slice(j, j + 1))} for j, name in enumerate(names)
            ]
        return Scores(found, details)


HEADS: dict[str | None, type[Head]] = {
    "classification": Classes,
    "multilabel": Labels,
    "regression": Values,
}


def output_width(encoding: Encoding, loss: Loss) -> int:
    """Softmax has an output for each of two classes; the other losses need only one."""
    if len(encoding.classes or ()) == 2 and not loss.is_softmax:
        return 1
    return encoding.outputs * max(1, len(loss.output_names))
