"""Solvers: methods that take all rows at once and know when they have arrived."""

import importlib
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mlcli.data import Dataset
from mlcli.engine.machine import serial_blas
from mlcli.errors import DivergedError, InputError
from mlcli.features.maps import Doubles
from mlcli.optim import catalogue
from mlcli.optim.declaration import resolve_hyper
from mlcli.optim.solvers import SOLVERS, spelled
from mlcli.options import flag
from mlcli.training.job import FitResult, Job
from mlcli.training.networks import descent
from mlcli.training.settings import DescentSettings, Settings
from mlcli.training.stopping import StopRequests
from mlcli.training.supervised import linear
from mlcli.training.supervised.problem import TrainingProblem
from mlcli.training.supervised.solvers.base import Method

FALLBACK = "adam"
NETWORK_ITERATIONS = 200  # a network seldom converges, and gains little after these
_STEP_SETTINGS = (*DescentSettings.declared(), "ensemble", "dropout")
_STEP_SETTINGS += (
    "init",
    "effort",
    "bagging",
    "bagging_folds",
    "calibrate",
    "layer_rates",
    "entry_dropout",
)


def _unused(name: str, settings: Settings) -> list[str]:
    """The given settings that a solver has no use for."""
    solver = SOLVERS[name]
    takes = {"opt", *solver.takes}
    if settings.precision == "float32":  # to name the default must not rule out a solver
        takes.add("precision")
    # A hyperparameter that nothing knows stays with the solver, whose error lists its own.
    if catalogue.find(FALLBACK).hyperparameters.keys().isdisjoint(settings.opt_arg or ()):
        takes.add("opt_arg")
    return [n for n in _STEP_SETTINGS if n not in takes and getattr(settings, n) is not None]


def with_sparse_loss(given: Settings) -> Settings:
    """The dual solver needs dense rows. L-BFGS takes sparse ones, but needs a smooth loss."""
    is_open = given.sparse and given.model == "svm" and given.opt in (None, "lbfgs")
    return given.with_defaults({"loss": "squared-hinge"}) if is_open else given


def _suited(settings: Settings) -> list[str]:
    usual = {"linear": "squared-error", "svm": "hinge"}.get(settings.model)
    loss = with_sparse_loss(settings).loss or usual
    able = {n: s for n, s in SOLVERS.items() if not (settings.sparse and s.linear_only)}
    return [name for name, solver in able.items() if solver.solves(loss or "cross-entropy")]


def default_for(given: Settings) -> str:
    """The first solver that takes a linear model's loss and every given option."""
    return next((name for name in _suited(given) if not _unused(name, given)), FALLBACK)


def remarks(given: Settings, dataset: Dataset) -> list[str]:
    if given.opt is not None or default_for(given) != FALLBACK:
        return []
    if not (suited := _suited(given)):
        return [f"Training with {FALLBACK}: no solver takes the {given.loss} loss."]
    flags = ", ".join(map(flag, _unused(suited[0], given)))
    return [f"Training with {FALLBACK}: the {suited[0]} solver does not take {flags}."]


def check(settings: Settings) -> Settings:
    name = spelled(str(settings.opt))
    solver = SOLVERS[name]
    if solver.linear_only and settings.model == "mlp":
        raise InputError(f"--opt {name} solves {solver.summary}, not --model mlp. Try --opt lbfgs.")
    resolve_hyper(name, solver.hyper, settings.opt_arg or {})
    descent.refuse(settings, tuple(_unused(name, settings)), f"on --opt {name}")
    return replace(settings, opt=name)


def resolve(given: Settings, recipe: Mapping[str, Any]) -> Settings:
    """An --l2 that stays None is decided by the training rows."""
    name = str(given.opt)
    solver = SOLVERS[name]
    if not solver.solves(str(given.loss)):
        others = " or ".join([*_suited(given), FALLBACK])
        raise InputError(
            f"--opt {name} solves {solver.summary}, and the loss is {given.loss}. "
            f"Use --opt {others}."
        )
    defaults = {**recipe, **dict.fromkeys(_STEP_SETTINGS), "val_size": 0.0}
    if given.margin == "hard":
        if name != "dual":
            raise InputError(f"--margin hard needs --opt dual, not {name}.")
        descent.refuse(given, ("l2", "class_weight", "weights"), "on a hard margin")
        if given.loss != "hinge":
            descent.refuse(given, ("loss",), "on a hard margin")
    elif name == "dual":
        if given.l2 == 0:
            raise InputError("The SVM needs --l2 above 0. Its limit at 0 is --margin hard.")
        defaults["margin"] = "soft"
    elif not linear.leaves_penalty_open(given):
        defaults["l2"] = 0.0
    limit = {"max_iter": NETWORK_ITERATIONS} if given.model == "mlp" else {}
    hyper = resolve_hyper(name, solver.hyper, limit | (given.opt_arg or {}))
    return replace(given.with_defaults(defaults), opt_arg=hyper)


def _is_shown(iteration: int) -> bool:
    """1 to 9, then the tens, then the hundreds."""
    return not str(iteration)[1:].strip("0")


def _iterate(job: Job, method: Method, result: FitResult) -> None:
    limit = (job.settings.opt_arg or {}).get("max_iter")
    with StopRequests(job.deadline) as requests:
        began = time.perf_counter()
        for number, figures in enumerate(method.iterations(), 1):
            seconds = time.perf_counter() - began
            result.history.append({"epoch": number, **figures, "train_seconds": seconds})
            result.stopped = None if method.converged else requests.reason
            if _is_shown(number):
                job.observer.finished_epoch(result.history[-1])
            job.observer.advanced(number)
            if result.stopped or method.converged or number == limit:
                break
            began = time.perf_counter()
    if not _is_shown(len(result.history)):
        job.observer.finished_epoch(result.history[-1])


def solve(job: Job, problem: TrainingProblem) -> tuple[Doubles, FitResult]:
    settings, result = job.settings, FitResult()
    penalty = f", l2 {settings.l2:.3g}" if settings.l2 else ""
    network = descent.describe_network(settings, problem.architecture)
    job.observer.started(f"{network}\n{settings.opt}{penalty}", None, len(problem.rows))
    with serial_blas(), np.errstate(all="ignore"):
        module = importlib.import_module(f"{__name__}.{settings.opt}")
        method: Method = module.METHOD(job, problem)
        _iterate(job, method, result)
        weights = method.finish(result)
        if not np.isfinite(weights.astype(np.float32)).all():
            raise DivergedError(f"The weights from {settings.opt} overflow. Try --scale standard.")
    done = len(result.history)
    result.facts = {"converged": method.converged, "iterations": done, **result.facts}
    if not method.converged and not result.stopped:
        at_limit = done == (settings.opt_arg or {}).get("max_iter")
        fix = f"--opt-arg max_iter={10 * done}" if at_limit else "--scale standard"
        result.notices.append(
            f"{settings.opt} did not converge in {done:,} iterations, so the weights are not the "
            f"exact solution. Try a larger --l2, or {fix}."
        )
    return weights, result
