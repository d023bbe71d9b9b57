"""A sweep that version 0.1 began goes on with that version's types of column, split and recipe.

Where a run would still be trained or scored differently today, it cannot join that ranking."""

from collections.abc import Iterable

from mlcli.data.dataset import SPLIT_VERSION
from mlcli.errors import InputError
from mlcli.outputs import PathLike, expanded
from mlcli.search.records import DESCRIPTION, Record, read_description, read_runs

_CORRECTED_RULES = {"vsgd-fd", "bpgrad", "kfac", "kflr", "kfra", "yellowfin"}
_HESSIAN_RULES = {"adahessian", "sophia-h", "curveball", "sgdhess"}
NEXT_STEP = "Give --out another folder to start anew. `mlcli report` still opens this one."


def is_from_0_1(saved: Record) -> bool:
    """For a sweep's description."""
    return "clip_target" not in saved["resolved"]


def split_version(out: str | None) -> int:
    """That of the sweep in the folder `out`, if it holds one."""
    is_begun = out and (expanded(out) / DESCRIPTION).is_file()
    return 1 if out and is_begun and is_from_0_1(read_description(out)) else SPLIT_VERSION


def _changes(run: Record, metric: str) -> Iterable[str]:
    """What has changed since version 0.1 did this run."""
    config = run["config"]
    opt, model = config.get("opt"), config["model"]
    if opt in _CORRECTED_RULES or (opt in _HESSIAN_RULES and model in ("vae", "fqi")):
        yield f"--opt {opt} has been corrected"
    if metric == "accuracy" and config["task"] == "multilabel":
        yield "accuracy now needs every target of a row to be right"
    is_weighted = config.get("class_weight") not in (None, "none")
    if is_weighted and metric in ("loss", "log_loss") and config["loss"].endswith("cross-entropy"):
        yield "--class-weight is now taken out of the probabilities and the loss"


def require_comparable(folder: PathLike, description: Record) -> None:
    """Before a new run is added to the folder."""
    if not is_from_0_1(saved := read_description(folder)):
        return
    earlier = (r for r in read_runs(folder) if r["status"] == "ok" and "split_version" not in r)
    changes = [change for run in earlier for change in _changes(run, description["metric"])]
    changes += [
        f"the data now has other {name.replace('_', ' ')}"
        for name in ("train_rows", "val_rows", "features", "classes")
        if saved["data"][name] != description["data"][name]
    ]
    if changes:
        raise InputError(
            f"{folder} holds an unfinished sweep of version 0.1. Since then {changes[0]}, so new "
            f"runs cannot be ranked with its runs. {NEXT_STEP}"
        )


def with_current_accuracy(run: Record, metric: str) -> Record:
    """With several yes/no targets, version 0.1 called today's `accuracy` `exact_match`.
    A sweep that it ranked by its own accuracy keeps those figures, and gets no new runs."""
    if "split_version" in run or metric == "accuracy":
        return run

    def renamed(scores: Record) -> Record:
        return scores | {"accuracy": scores["exact_match"]} if "exact_match" in scores else scores

    folds = {"cv": run["cv"] | {"mean": renamed(run["cv"]["mean"])}} if "cv" in run else {}
    return run | folds | {"metrics": {part: renamed(each) for part, each in run["metrics"].items()}}
