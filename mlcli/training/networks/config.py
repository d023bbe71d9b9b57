"""Resolved settings as small frozen groups. A field is None only where that means something."""

import math
from collections.abc import Mapping
from dataclasses import field

from mlcli.engine.interface import UpdatePlan
from mlcli.features import Encoding
from mlcli.nn.architecture import Architecture, mlp, with_sparse_layers
from mlcli.nn.losses.base import Loss
from mlcli.optim.plan import plan_for
from mlcli.optim.schedules import Schedule
from mlcli.quick_dataclass import dataclass
from mlcli.training.networks.descent import find_optimizer
from mlcli.training.settings import Settings

AVERAGED_SHARE = 0.05  # of the run, under --average auto


@dataclass(frozen=True)
class NetworkConfig:
    hidden: tuple[int, ...] = ()
    activation: str = "relu"
    dropout: float = 0.0
    entry_dropout: float = 0.0
    linear_path: bool = False

    def architecture(self, inputs: int, outputs: int, loss: Loss) -> Architecture:
        activations = (self.activation,) * len(self.hidden)
        return mlp((inputs, *self.hidden, outputs), activations, loss, self.dropout)

    def with_sparse_layers(self, dense: Architecture, encoding: Encoding) -> Architecture:
        layouts = [column.bin_layout for column in encoding.binned_columns]
        return with_sparse_layers(
            dense,
            layouts,
            encoding.entry_count,
            entry_dropout=self.entry_dropout,
            linear_path=self.linear_path,
        )


@dataclass(frozen=True)
class OptimizerConfig:
    opt: str
    opt_arg: Mapping[str, float]
    batch_size: int | str  # or "full"
    sampling: str
    l1: float
    l2: float
    decay: float
    clip_norm: float
    clip_value: float
    cautious: bool
    lookahead: int
    average: float | str  # or "auto"
    lookahead_share: float = 0.0
    average_from: float = 0.0
    workers: int = 0


@dataclass(frozen=True)
class ScheduleConfig:
    schedule: str
    warmup: float
    schedule_arg: Mapping[str, float] = field(default_factory=dict)
    lr: float | None = None  # None for a rule that takes no rate


@dataclass(frozen=True)
class StoppingConfig:
    epochs: int
    keep: str
    patience: int | None = None  # None never stops early


@dataclass(frozen=True)
class TrainingConfig:
    optimizer: OptimizerConfig
    rates: ScheduleConfig
    stopping: StoppingConfig
    precision: str = "float32"

    @classmethod
    def of(cls, resolved: Settings) -> "TrainingConfig":
        return cls(
            resolved.pick(OptimizerConfig),
            resolved.pick(ScheduleConfig),
            resolved.pick(StoppingConfig),
            resolved.precision or "float32",
        )

    def schedule(self) -> Schedule:
        rates, epochs = self.rates, self.stopping.epochs
        return Schedule(rates.schedule, rates.schedule_arg, rates.lr or 1.0, epochs, rates.warmup)

    def update_plan(self, rows: int, seed: int) -> UpdatePlan:
        own = self.optimizer
        batch_rows = min(own.batch_size, rows) if isinstance(own.batch_size, int) else rows
        steps = max(1, self.stopping.epochs * math.ceil(rows / batch_rows))
        same = ("l1", "l2", "decay", "clip_norm", "clip_value", "cautious", "lookahead_share")
        spanning = max(1 - 1 / (AVERAGED_SHARE * steps), 0.01)
        return plan_for(
            find_optimizer(own.opt),
            own.opt_arg,
            **{name: getattr(own, name) for name in same},
            lookahead_steps=own.lookahead,
            average_decay=spanning if own.average == "auto" else own.average,
            average_from=1 + int(own.average_from * steps),
            workers=own.workers,
            batch_rows=batch_rows,
            epoch_rows=rows,
            planned_steps=steps,
            seed=seed,
        )
