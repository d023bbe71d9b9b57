"""One network in training: its place in the epoch, its best weights, and its whole state."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, field, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from mlcli.engine.interface import Arrays, Backend, BoundOptimizer, Counters, Network, UpdatePlan
from mlcli.engine.native import shuffle
from mlcli.errors import DivergedError
from mlcli.nn.architecture import Architecture
from mlcli.optim.schedules import Plateau
from mlcli.quick_dataclass import dataclass
from mlcli.rows import Floats, Rows
from mlcli.training.networks import descent, drivers
from mlcli.training.networks.config import TrainingConfig
from mlcli.training.stopping import WatchedNetwork, watched_pieces

SLICE_SECONDS = 0.05  # between returns to Python, so that Ctrl-C and the display answer
FIRST_SLICE_WORK = 2e8  # weights × rows, before the speed is known
PROBE_ROWS = 256
# A run has diverged if its loss is this many times the untrained one: at any time, or at the end.
DIVERGED_EARLY, DIVERGED_AT_END = 1e8, 1e2


def mean_loss(network: Network, rows: Rows) -> dict[str, float]:
    pieces = watched_pieces(rows, network.architecture.work)
    return {"loss": sum(network.mean_loss(piece) * len(piece) for piece in pieces) / len(rows)}


@dataclass(frozen=True)
class NetworkSpec:
    """What a model says of the network to train."""

    architecture: Architecture
    initial_weights: Callable[[int], Floats]  # from a seed
    # Scores a network on validation rows. Its "loss" picks the epoch.
    validate: Callable[[Network, Rows], dict[str, float]] = mean_loss
    rate_scales: Mapping[str, float] = field(default_factory=dict)  # by tensor name
    terms: int = 1  # of the loss, as mlcli_query in csrc/mlcli.h divides it

    def plan(self, config: TrainingConfig, rows: int, seed: int) -> UpdatePlan:
        plan = config.update_plan(rows, seed)
        terms = {"terms": self.terms} if "terms" in plan.needs else {}
        return replace(plan, hyper={**plan.hyper, **terms}, rate_scales=self.rate_scales)


@dataclass
class TrainingProgress:
    """All of a trainer's state that is not an array."""

    epoch: int = 0  # finished
    position: int = 0  # rows done in the next
    seconds: float = 0.0  # spent on them
    counters: Counters = field(default_factory=Counters)
    best_loss: float | None = None
    best_epoch: int = 0


class NetworkTrainer:
    def __init__(
        self,
        config: TrainingConfig,
        backend: Backend,
        spec: NetworkSpec,
        seed: int,
        train: Rows,
        val: Rows | None,
    ) -> None:
        self.config, self.backend, self.train, self.val = config, backend, train, val
        self.plan = plan = spec.plan(config, len(train), seed)
        self.validate, architecture = spec.validate, spec.architecture
        self.network = backend.network(architecture, seed, config.precision)
        self.network.set_weights(spec.initial_weights(seed))
        self.driver = self._open_driver()
        self.optimizer: BoundOptimizer = self.driver or self.network.trainer(plan)
        self.schedule = config.schedule()
        self.progress = TrainingProgress()
        self.best_weights: Floats | None = None
        self._probe = train.select(slice(None, None, max(1, len(train) // PROBE_ROWS)))
        self._untrained_loss = max(1.0, abs(self.network.mean_loss(self._probe)))
        self.last_slice_seconds = SLICE_SECONDS
        self._spare: Network | None = None
        self._epoch_plan: tuple[NDArray[np.uint32], NDArray[Any]] | None = None
        self._slice_steps = max(
            1, int(FIRST_SLICE_WORK / (architecture.work * (plan.batch_rows + 24)))
        )

    def _open_driver(self) -> drivers.Driver | None:
        name = descent.find_optimizer(self.config.optimizer.opt).driver
        scored_on = self.val or self.train
        setup = drivers.Setup(
            self.backend,
            self.network,
            self.plan,
            self.config.optimizer.opt_arg,
            self.train,
            lambda network: self.validate(network, scored_on)["loss"],
        )
        return drivers.open_driver(name, setup) if name else None

    @property
    def epoch_share(self) -> float:
        return self.progress.position / len(self.train)

    @property
    def out_of_patience(self) -> bool:
        waited, patience = (
            self.progress.epoch - self.progress.best_epoch,
            self.config.stopping.patience,
        )
        return self.val is not None and patience is not None and waited >= patience

    def _order(self) -> NDArray[np.uint32]:
        order, seed, epoch = self.train.stored_numbers(), self.plan.seed, self.progress.epoch
        if self.config.optimizer.sampling == "replacement":
            return np.random.default_rng([seed, epoch]).choice(order, len(order))
        if self.config.optimizer.sampling == "shuffle" and self.plan.batch_rows < len(order):
            order = order.copy()
            shuffle(order, self.train.block_rows, seed, epoch)
        return order

    def _planned_epoch(self) -> tuple[NDArray[np.uint32], NDArray[Any]]:
        """This epoch's order of rows, and the rate of each step."""
        if self._epoch_plan is None:
            steps = math.ceil(len(self.train) / self.plan.batch_rows)
            self._epoch_plan = self._order(), self.schedule.rates(self.progress.epoch, steps)
        return self._epoch_plan

    def _epoch_rows(self) -> Rows:
        moves = self.train.augmentation
        has_ended = moves and self.progress.epoch >= moves.until * self.config.stopping.epochs
        return replace(self.train, augmentation=None) if has_ended else self.train

    def advance(self) -> None:
        """Train for a slice of time, or to the end of the epoch. Slices change no result."""
        began, progress, size = time.perf_counter(), self.progress, self.plan.batch_rows
        order, rates = self._planned_epoch()
        taken = order[progress.position :][: self._slice_steps * size]
        self.optimizer.train(
            self._epoch_rows(), taken, rates[progress.position // size :], progress.counters
        )
        progress.position += len(taken)
        self._check_divergence(progress.counters.loss_sum / progress.position, DIVERGED_EARLY)

        elapsed = time.perf_counter() - began
        progress.seconds += elapsed
        self.last_slice_seconds = elapsed
        self._slice_steps = max(1, int(SLICE_SECONDS / elapsed * math.ceil(len(taken) / size)))

    def validation_scores(self) -> dict[str, float]:
        """Changes nothing, so a signal may end it."""
        if self.val is None:
            return {}
        with np.errstate(all="ignore"):
            return self.validate(cast(Network, WatchedNetwork(self._evaluated_network())), self.val)

    def finish_epoch(self, scores: dict[str, float]) -> dict[str, float]:
        """Take the validation scores, and return the epoch's figures."""
        progress = self.progress
        entry = {"train_loss": progress.counters.loss_sum / len(self.train)}
        if self.val is not None:
            self._check_divergence(scores["loss"], math.inf)
            entry |= {f"val_{name}": value for name, value in scores.items()}
            if progress.best_loss is None or scores["loss"] < progress.best_loss:
                progress.best_loss, progress.best_epoch = scores["loss"], progress.epoch + 1
                if self.config.stopping.keep == "best":
                    self.best_weights = self._evaluated_network().weights()
        if self.config.rates.lr:
            entry["lr"] = float(self._planned_epoch()[1][-1])
        entry |= self.driver.figures(entry) if self.driver else {}
        entry["train_seconds"] = progress.seconds
        self.schedule.observe(entry.get("val_loss", entry["train_loss"]))
        progress.epoch += 1
        progress.position, progress.seconds, progress.counters.loss_sum = 0, 0.0, 0.0
        self._epoch_plan = None
        return entry

    def with_weights(self, weights: Floats) -> Network:
        """A second network, in float32, which the next call overwrites."""
        self._spare = self._spare or self.backend.network(self.network.architecture)
        self._spare.set_weights(weights)
        return self._spare

    def _evaluated_network(self) -> Network:
        """In float32, so that its scores are those of the saved model."""
        weights = self.optimizer.evaluated_weights()
        if weights is None and self.network.precision != "float32":
            weights = self.network.weights()
        return self.network if weights is None else self.with_weights(weights)

    def final_weights(self) -> Floats:
        best = self.best_weights
        network = self._evaluated_network() if best is None else self.with_weights(best)
        weights = network.weights()
        loss = network.mean_loss(self._probe) if np.isfinite(weights).all() else math.nan
        self._check_divergence(loss, DIVERGED_AT_END)
        return weights

    def _check_divergence(self, loss: float, factor: float) -> None:
        if abs(loss) < factor * self._untrained_loss:
            return
        lr = self.config.rates.lr
        fixes = [f"a smaller --lr, such as {lr / 10:.1g}"] if lr else []
        ignored = descent.find_optimizer(self.config.optimizer.opt).ignores
        fixes += ["--clip-norm 1"] * ("clip_norm" not in ignored)
        fixes += ["--scale standard if the data is unscaled"]
        epoch = self.progress.epoch + bool(self.progress.position)
        raise DivergedError(
            f"Training diverged in epoch {epoch}: the loss reached {loss:.3g}. "
            f"Try {', or '.join(fixes)}."
        )

    def state(self) -> tuple[dict[str, Any], Arrays]:
        arrays = {f"optimizer.{name}": array for name, array in self.optimizer.state().items()}
        arrays["weights"] = self.network.weights()
        if self.best_weights is not None:
            arrays["best_weights"] = self.best_weights
        progress = asdict(self.progress)
        progress["tally"] = progress.pop("counters")  # its name in the file format
        return {**progress, "plateau": asdict(self.schedule.plateau)}, arrays

    def load_state(self, saved: dict[str, Any], arrays: Arrays) -> None:
        saved = dict(saved)
        self.schedule.plateau = Plateau(**saved.pop("plateau"))
        self.progress = TrainingProgress(counters=Counters(**saved.pop("tally")), **saved)
        self.network.set_weights(arrays["weights"])
        self.best_weights = arrays.get("best_weights")
        self.optimizer.load_state(
            {name.removeprefix("optimizer."): a for name, a in arrays.items()}
        )
