"""Checking and resolving the settings of gradient descent, for any model that is a network."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mlcli.engine import bf16
from mlcli.engine.machine import require_memory
from mlcli.errors import InputError, unknown_name
from mlcli.nn.architecture import Architecture
from mlcli.optim import catalogue, schedules, solvers
from mlcli.optim.declaration import RATE_SETTINGS, Optimizer
from mlcli.options import flag
from mlcli.training.settings import Settings

# What every recipe starts from: nothing but the optimizer's own steps.
PLAIN = {
    "opt": "adam",
    "epochs": 20,
    "batch_size": 32,
    "sampling": "shuffle",
    "schedule": "constant",
    "precision": "float32",
    "cautious": False,
    "lookahead": 0,
    **dict.fromkeys(("warmup", "clip_norm", "clip_value", "l1", "l2", "decay", "average"), 0.0),
}
VALIDATION_SHARE = 0.15
# Copies of the weights beside the optimizer's state: packed, plain, the best, gradients.
WEIGHT_COPIES, CHUNK_ROWS = 6, 512


def refuse(settings: Settings, names: tuple[str, ...], where: str) -> None:
    for name in names:
        if getattr(settings, name) is not None:
            raise InputError(f"{flag(name)} has no effect {where}. Leave it out.")


def find_optimizer(name: str) -> Optimizer:
    if solvers.spelled(name) == solvers.LMS.name:
        return solvers.LMS
    try:
        catalogue.look_up(name)
    except InputError:
        known = [word for entry in catalogue.available() for word in (entry.name, *entry.aliases)]
        raise unknown_name("optimizer", name, [*known, *solvers.NAMES]) from None
    return catalogue.find(name)


def check(settings: Settings) -> Settings:
    """Refuse a bad optimizer or precision before the data is read."""
    if settings.precision == "bf16":
        bf16.require(settings.backend)
    if settings.opt is None:
        return settings
    optimizer = find_optimizer(settings.opt)
    optimizer.resolve(settings.opt_arg or {})
    if optimizer.lr is None:
        refuse(settings, RATE_SETTINGS, f"on {optimizer.name}, which sets its own step sizes")
    # A record's settings name these as 0 or false, and must be able to repeat their run.
    turned_on = tuple(name for name in optimizer.ignores if getattr(settings, name) != PLAIN[name])
    refuse(settings, turned_on, f"on {optimizer.name}")
    _check_workers(settings, optimizer)
    return replace(settings, opt=optimizer.name)


def _check_workers(settings: Settings, optimizer: Optimizer) -> None:
    if settings.workers and "shard" not in optimizer.needs:
        names = ", ".join(sorted(o.name for o in catalogue.available() if "shard" in o.needs))
        raise InputError(
            f"--workers has no effect on {optimizer.name}. It is for {names}. "
            "To use more cores, set --threads."
        )
    if isinstance(settings.batch_size, int) and settings.batch_size < (settings.workers or 0):
        raise InputError(
            f"{settings.workers} workers cannot share a batch of {settings.batch_size}. "
            "Raise --batch-size, or lower --workers."
        )


def resolve(given: Settings, recipe: Mapping[str, Any]) -> Settings:
    """Given settings win, then those that the optimizer's name implies, then the recipe's."""
    optimizer = find_optimizer(given.opt or recipe.get("opt") or str(PLAIN["opt"]))
    defaults = {**PLAIN, **recipe, **optimizer.implies}
    if optimizer.lr is None:
        defaults |= {"lr": None, "schedule": "constant", "warmup": 0.0, "schedule_arg": {}}
    else:
        defaults.setdefault("lr", optimizer.lr.default)
    if given.schedule not in (None, defaults["schedule"]):
        defaults.pop("schedule_arg", None)
    wants_validation = given.patience or given.keep == "best" or given.calibrate
    if defaults.get("bagging") if given.bagging is None else given.bagging:
        defaults["val_size"] = 0.0
    elif not defaults.get("val_size"):
        defaults["val_size"] = VALIDATION_SHARE if wants_validation else 0.0
    if "shard" in optimizer.needs:
        defaults["workers"] = optimizer.default_workers
    settings = given.with_defaults(defaults)

    _check_workers(settings, optimizer)
    validated = settings.val_size or settings.bagging
    if wants_validation and not validated:
        needing = ("patience", "keep", "calibrate")
        refuse(given, needing, "without validation rows (--val-size 0)")
    if not settings.lookahead:
        refuse(given, ("lookahead_share",), "without --lookahead")
    if not settings.average:
        refuse(given, ("average_from",), "without --average")
    if settings.batch_size == "full" and given.sampling == "in-order":
        refuse(given, ("sampling",), "on a full batch")
    settings = settings.with_defaults(
        {
            "keep": "best" if validated else "last",
            "lookahead_share": 0.5 if settings.lookahead else None,
            "average_from": 0.0 if settings.average else None,
        }
    )
    hyper, parameters = (
        {**defaults.get(name, {}), **(getattr(given, name) or {})}
        for name in ("opt_arg", "schedule_arg")
    )
    return replace(
        settings,
        opt_arg=optimizer.resolve(hyper),
        schedule_arg=schedules.resolve_parameters(str(settings.schedule), parameters),
    )


def require_room(architecture: Architecture, members: int) -> None:
    floats = WEIGHT_COPIES * architecture.size + 3 * CHUNK_ROWS * sum(architecture.widths)
    what = f"A network of {members * architecture.size:,} weights"
    require_memory(4 * members * floats, what, "Choose a smaller --hidden.")


def describe_network(settings: Settings, architecture: Architecture, members: int = 1) -> str:
    shape = "-".join(map(str, architecture.widths))
    parts = [f"{settings.model} {f'{members} × ' if members > 1 else ''}{shape}"]
    parts += [*architecture.describe()["activations"][:1], architecture.loss.name]
    parts += [f"{members * architecture.size:,} weights"]
    parts += [f"{settings.basis} basis"] if settings.basis not in (None, "none") else []
    parts += ["bf16"] * (settings.precision == "bf16")
    return ", ".join(parts)
