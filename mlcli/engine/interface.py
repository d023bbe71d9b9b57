"""What every back end does. Weights cross this interface as one flat float32 array."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mlcli.nn.architecture import Architecture, Tensor
from mlcli.quick_dataclass import dataclass
from mlcli.rows import Floats, Rows

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class UpdatePlan:
    """A rule, and all that surrounds it. Zero turns an addition off."""

    rule: str
    hyper: Mapping[str, float] = field(default_factory=dict)
    # The floats of state that the rule keeps for a tensor, beyond arrays of its shape.
    extra_floats: Callable[[Tensor, Mapping[str, float]], int] | None = None
    row_floats: int = 0  # for each training row, after the first tensor's extra floats
    # The floats that the rule works in during a step.
    workspace: Callable[[Sequence[Tensor], "UpdatePlan"], int] | None = None
    # The state array that holds the weights to evaluate, if not the ones being trained.
    evaluated_state: str | None = None
    needs: tuple[str, ...] = ()  # keys of ABILITIES
    any_layout: bool = False  # the rule can run on packed weights
    workers: int = 0
    worker_state: tuple[str, ...] = ()
    rate_scales: Mapping[str, float] = field(default_factory=dict)  # by tensor name

    l1: float = 0.0  # on weight matrices
    l2: float = 0.0
    decay: float = 0.0
    l2_everywhere: float = 0.0  # on biases too, like `weight_decay` in torch.optim
    decay_everywhere: float = 0.0
    clip_norm: float = 0.0
    clip_value: float = 0.0
    cautious: bool = False
    lookahead_steps: int = 0
    lookahead_share: float = 0.5
    average_decay: float = 0.0  # 1 is the plain mean
    average_from: int = 1

    batch_rows: int = 1
    epoch_rows: int = 1
    planned_steps: int = 1
    seed: int = 0

    def penalties(self, tensor: Tensor) -> tuple[float, float, float]:
        """The tensor's L1, L2 and decoupled decay."""
        if tensor.is_bias:
            return 0.0, self.l2_everywhere, self.decay_everywhere
        return self.l1, self.l2 + self.l2_everywhere, self.decay + self.decay_everywhere


@dataclass
class Counters:
    """What training has added up so far."""

    loss_sum: float = 0.0
    forward_passes: int = 0
    backward_passes: int = 0
    sent_bytes: int = 0  # by all workers


class BoundOptimizer(Protocol):
    """An optimizer bound to a network."""

    @property
    def steps(self) -> int: ...

    def train(
        self,
        rows: Rows,
        order: NDArray[np.uint32],
        rates: Sequence[float] | NDArray[Any],
        counters: Counters,
    ) -> None:
        """One step for each batch of the stored rows in `order`, until the loss is not finite."""

    def evaluated_weights(self) -> Floats | None:
        """The weights to evaluate and keep, where those are not the network's own."""

    def state(self) -> Arrays:
        """Everything but the network's weights, in a form that any instruction set can load."""

    def load_state(self, state: Arrays) -> None: ...


class Network(Protocol):
    architecture: Architecture
    precision: str  # of its products

    def weights(self) -> Floats: ...

    def set_weights(self, weights: Floats) -> None: ...

    def predict(self, rows: Rows) -> Floats:
        """The last layer's values, a row for each of `rows`."""

    def mean_loss(self, rows: Rows) -> float:
        """As `gradient` gives it, without the backward pass."""

    def gradient(self, rows: Rows) -> tuple[float, Floats]:
        """The mean loss over `rows` and its gradient, without dropout or penalties."""

    def trainer(self, plan: UpdatePlan) -> BoundOptimizer: ...


class Backend(Protocol):
    name: str
    isa: str
    threads: int

    def network(
        self, architecture: Architecture, seed: int = 0, precision: str = "float32"
    ) -> Network:
        """A network with zero weights. The seed fixes its dropout masks."""

    def multiply(self, a: Floats, b: Floats) -> Floats:
        """The matrix product. Transposed views cost nothing extra."""
