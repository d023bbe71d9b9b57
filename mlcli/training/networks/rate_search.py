"""`--lr auto`: short trials from the same first weights, from a large rate downwards."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mlcli.engine.interface import Counters
from mlcli.errors import DivergedError
from mlcli.rows import Rows
from mlcli.training.job import Job
from mlcli.training.networks import descent
from mlcli.training.networks.config import TrainingConfig
from mlcli.training.networks.trainer import NetworkSpec
from mlcli.training.stopping import abandon_if_interrupted

RATES = [float(f"{digit}e{power}") for power in range(3, -21, -1) for digit in (3, 1)]
ABOVE_DEFAULT, PATIENCE, NARROWEST_RANGE = 1000, 2, 30
TIME_SHARE = 0.5  # of --time-limit, so that the search leaves time to train
FEWEST_STEPS, MOST_STEPS, TRIAL_ROWS, SCORED_ROWS = 30, 1000, 2**14, 4096
MOST_SHORTENING = 4  # of the trials, for a rule with costly steps


def _trials(job: Job, spec: NetworkSpec, train: Rows) -> Callable[[float], float]:
    """A function from a rate to the loss after a trial, which is infinite if it did not fall."""
    settings = replace(job.settings, lr=1.0)
    random = np.random.default_rng([settings.seed, 4])
    weights = spec.initial_weights(settings.seed)
    plan = spec.plan(TrainingConfig.of(settings), len(train), settings.seed)
    cost = descent.find_optimizer(str(settings.opt)).step_cost
    rows = TRIAL_ROWS // min(cost, MOST_SHORTENING)
    steps = min(max(rows // plan.batch_rows, FEWEST_STEPS), MOST_STEPS)
    stored, needed = train.stored_numbers(), steps * plan.batch_rows
    order = np.resize(random.choice(stored, min(needed, len(stored)), replace=False), needed)
    scored = train.select(random.choice(len(train), min(len(train), SCORED_ROWS), replace=False))
    network = job.backend.network(spec.architecture, settings.seed)
    network.set_weights(weights)
    untrained = network.mean_loss(scored)

    def trial(rate: float) -> float:
        network.set_weights(weights)
        trainer, counters = network.trainer(plan), Counters()
        trainer.train(train, order, np.full(steps, rate), counters)
        if (evaluated := trainer.evaluated_weights()) is not None:
            network.set_weights(evaluated)
        loss = network.mean_loss(scored)
        abandon_if_interrupted()
        # A run that blew up and came back by luck has diverged too.
        stable = counters.loss_sum / needed <= 2 * untrained and loss <= untrained
        return loss if stable else math.inf

    return trial


def find_rate(job: Job, spec: NetworkSpec, train: Rows) -> float:
    declared = descent.find_optimizer(str(job.settings.opt)).lr
    assert declared and declared.tune
    # A rule with so narrow a range estimates its own step size, which takes longer than a trial.
    if declared.tune[1] < NARROWEST_RANGE * declared.tune[0]:
        return declared.default
    deadline = job.deadline.share(TIME_SHARE)
    trial, losses = _trials(job, spec, train), {}
    for rate in (rate for rate in RATES if rate <= max(10, ABOVE_DEFAULT * declared.default)):
        if deadline.has_passed:
            job.observer.notice(
                f"--time-limit ended the search for a rate, so --lr is {declared.default:g}."
            )
            return declared.default
        if (loss := trial(rate)) < math.inf:
            losses[rate] = loss
        tried = list(losses.values())
        if rate <= declared.default and tried and min(tried) in tried[:-PATIENCE]:
            break
    if not losses:
        raise DivergedError("Training diverged at every rate. Try --scale standard.")
    # The largest stable rate is left out: a longer run may not survive it.
    largest, *others = losses
    best = min(others or [largest], key=losses.__getitem__)
    job.observer.notice(f"Chose --lr {best:g}. The largest that did not diverge was {largest:g}.")
    return best
