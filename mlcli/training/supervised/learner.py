"""The supervised networks: `mlp`, and the four linear models as networks of one layer."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mlcli.data import Dataset
from mlcli.engine.c_optimizer import compiled_rules
from mlcli.errors import InputError
from mlcli.features.maps import FeatureMap
from mlcli.models.supervised.basis import BasisModel
from mlcli.models.supervised.heads import HEADS, Head, output_width
from mlcli.models.supervised.network import NetworkModel
from mlcli.nn.losses import make_loss, restore_loss
from mlcli.nn.losses.base import Loss
from mlcli.optim.solvers import SOLVERS, spelled
from mlcli.quick_dataclass import dataclass
from mlcli.training.job import FitResult, Job, Learner
from mlcli.training.networks import descent
from mlcli.training.networks.config import NetworkConfig
from mlcli.training.settings import (
    WEIGHT_INITS,
    DescentSettings,
    LinearSettings,
    MlpSettings,
    NetworkSettings,
    Settings,
)
from mlcli.training.supervised import (
    augmenting,
    class_weights,
    linear,
    loss_choice,
    over_time,
    recipes,
    regression,
    solvers,
    sparsity,
    thresholds,
)
from mlcli.training.supervised.members import train_members
from mlcli.training.supervised.problem import TrainingProblem
from mlcli.training.threshold_settings import ThresholdSettings

HIDDEN_ONLY = ("hidden", "activation", "dropout")


@dataclass(frozen=True)
class Kind:
    takes_loss: Callable[[Loss], bool]
    has_hidden_layers: bool = False


KINDS = {
    "mlp": Kind(lambda loss: True, has_hidden_layers=True),
    "linear": Kind(lambda loss: "regression" in loss.tasks),
    "logistic": Kind(lambda loss: loss.name == "binary-cross-entropy"),
    "softmax": Kind(lambda loss: loss.is_softmax),
    "svm": Kind(lambda loss: loss.name.endswith("hinge")),
}


def check(settings: Settings) -> Settings:
    settings = loss_choice.check(settings, KINDS[settings.model].takes_loss)
    if settings.init not in (None, *WEIGHT_INITS):
        raise InputError(
            f"--model {settings.model} takes --init {' or '.join(WEIGHT_INITS)}, "
            f"not {settings.init}."
        )
    if settings.recipe == "plain":
        descent.refuse(settings, ("effort",), "on --recipe plain")
    if settings.hidden == ():
        descent.refuse(settings, ("activation", "dropout", "effort"), "without hidden layers")
    if settings.bagging and (settings.val_size or settings.time):
        other = "--val-size" if settings.val_size else "--time"
        raise InputError(f"--bagging validates on random folds, unlike {other}. Leave one out.")
    thresholds.check(settings)
    settings = linear.check(settings)
    if spelled(settings.opt or "") in SOLVERS:
        return solvers.check(settings)
    return descent.check(settings)


def _resolve_layers(given: Settings, recipe: dict[str, Any]) -> Settings:
    settings = descent.resolve(given, recipe)
    if not settings.bagging:
        descent.refuse(given, ("bagging_folds",), "without --bagging")
    rule = descent.find_optimizer(str(settings.opt)).rule_name
    if settings.layer_rates == "fan-in" and compiled_rules()[rule].scope == "model":
        descent.refuse(given, ("layer_rates",), f"on {settings.opt}, which has one rate")
    return settings


def resolve(given: Settings, dataset: Dataset) -> Settings:
    if dataset.split_version < 2:  # version 0.1 began this run, and had neither
        given = given.with_defaults({"sparse": False, "trend": False})
    given = replace(given, sparse=sparsity.is_sparse(given, dataset))
    takes = KINDS[given.model].takes_loss
    given = loss_choice.resolve(solvers.with_sparse_loss(given), dataset, takes)
    if dataset.task != "classification":
        descent.refuse(given, ("class_weight",), f"on a {dataset.task} task")
    given = augmenting.resolve(given, dataset)
    layered = KINDS[given.model].has_hidden_layers
    if not layered and given.opt is None:
        given = replace(given, opt=solvers.default_for(given))
    if given.opt in SOLVERS:
        recipe = recipes.for_network(replace(given, recipe="plain"), dataset, layered)
        return solvers.resolve(given, recipe)
    if layered:
        return _resolve_layers(given, recipes.for_network(given, dataset, layered))
    return linear.resolve_descent(given, recipes.for_network(given, dataset, layered))


def _problem(job: Job, feature_map: FeatureMap | None) -> tuple[Head, TrainingProblem]:
    settings, prepared, encoding = job.settings, job.prepared, job.prepared.encoding
    loss = make_loss(str(settings.loss), vars(settings))
    features = feature_map.width if feature_map else encoding.features
    network = settings.pick(NetworkConfig)
    architecture = network.architecture(features, output_width(encoding, loss), loss)
    architecture = network.with_sparse_layers(architecture, encoding)
    descent.require_room(architecture, 1)
    prior = Head.fit_prior(encoding, prepared.train.selected_targets())
    head = HEADS[encoding.task](encoding, restore_loss(loss.describe()), prior)
    return head, TrainingProblem(architecture, prepared.train, feature_map)


def fit(job: Job) -> tuple[NetworkModel, FitResult]:
    if (origin := job.origin) and job.settings.epochs == 0:
        unchanged, result = origin.unchanged(), FitResult(facts={"kept_epoch": 0})
        thresholds.choose(job, unchanged, result)
        return unchanged, result
    asked = job.settings.basis_size
    feature_map = origin.feature_map if origin else linear.fit_map(job.settings, job.prepared.train)
    head, problem = _problem(job, feature_map)
    notices: list[str] = []
    learned = regression.clipped(job, head, notices)
    head = regression.bounded(job, head, learned[0])
    head = origin.head_like(head) if origin else head
    rows = head.for_engine(class_weights.weighted(learned[0], job.settings, head))
    problem = replace(problem, rows=rows)
    decided = linear.decide(job.settings, problem)
    job = replace(job, settings=replace(job.settings, **decided))
    members: list[Any]
    if job.settings.opt in SOLVERS:
        weights, result = solvers.solve(job, problem)
        members = [weights]
    else:
        val = learned[1] and head.for_engine(learned[1])
        val = val and problem.engine_rows(class_weights.weighted(val, job.settings, head))
        train = problem.engine_rows(problem.rows)
        job, train = augmenting.decide(job, head, problem.architecture, train)
        decided |= {"augment": job.settings.augment} if job.settings.augment else {}
        members, result = train_members(job, head, problem.architecture, train, val)
    result.decided |= decided | sparsity.unused_settings(job.settings, job.prepared.encoding)
    result.notices += notices
    model: NetworkModel
    if feature_map:
        if (asked or 0) > feature_map.width:
            result.notices.append(
                f"The basis has {feature_map.width:,} Gaussians, one for each training row, "
                f"not {asked:,}."
            )
        weights = np.mean(members, axis=0, dtype=np.float64)
        model = BasisModel(head, problem.architecture, weights, feature_map, job.backend)
    else:
        rounded = [weights.astype(np.float32, copy=False) for weights in members]
        model = NetworkModel(head, problem.architecture, rounded, job.backend)
        model.left_out = result.left_out
    regression.finish(job, model, *learned, result)
    class_weights.correct_probabilities(job, model, result)
    thresholds.choose(job, model, result)
    return model, result


def _remarks(given: Settings, dataset: Dataset) -> list[str]:
    own = loss_choice if KINDS[given.model].has_hidden_layers else solvers
    return [*own.remarks(given, dataset), *sparsity.remarks(given, dataset)]


def _taken(name: str, kind: Kind) -> set[str]:
    names = {*NetworkSettings.declared(), *DescentSettings.declared()}
    names |= set(ThresholdSettings.declared())
    if kind.has_hidden_layers:
        return names | set(MlpSettings.declared())
    names = (names - set(HIDDEN_ONLY)) | set(LinearSettings.declared())
    return names if name == "svm" else names - {"margin"}


LEARNERS = {
    name: Learner(
        _taken(name, kind),
        check,
        lambda given, dataset: thresholds.resolve(
            over_time.resolve(resolve(given, dataset), dataset), dataset
        ),
        fit,
        remarks=_remarks,
    )
    for name, kind in KINDS.items()
}
