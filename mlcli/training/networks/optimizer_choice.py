"""Which optimizers the autoencoders and Q-iteration take, and at what rate."""

from typing import Any

from mlcli.errors import InputError
from mlcli.optim import solvers
from mlcli.training.networks import descent
from mlcli.training.settings import Settings

# What an optimizer may ask of any loss. All else looks inside the layers or the loss.
GRADIENT_ABILITIES = {"shard", "all_rows", "terms"}


def check(settings: Settings, *, own_loss: bool) -> Settings:
    """`own_loss` is for a network whose loss is more than a comparison of outputs and targets."""
    if settings.opt is None:
        return descent.check(settings)
    if solvers.spelled(settings.opt) in solvers.NAMES:
        raise InputError(
            f"--opt {settings.opt} is a solver for supervised models. --model {settings.model} "
            "takes one from `mlcli optimizers`, such as adam."
        )
    optimizer = descent.find_optimizer(settings.opt)
    if own_loss and not set(optimizer.needs) <= GRADIENT_ABILITIES:
        raise InputError(
            f"--opt {optimizer.name} looks inside a supervised network's layers and loss, and "
            f"--model {settings.model} has others. Choose one that needs only gradients, such as "
            "adam."
        )
    return descent.check(settings)


def own_rate(given: Settings) -> dict[str, Any]:
    """A recipe's rate suits Adam. Any other optimizer starts from its own."""
    declared = descent.find_optimizer(given.opt).lr if given.opt not in (None, "adam") else None
    return {"lr": declared.default} if declared else {}
