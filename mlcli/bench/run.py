"""A whole benchmark, as one strict JSON value."""

from collections.abc import Callable
from contextlib import ExitStack
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from mlcli.bench.epochs import SETTLE_SECONDS, time_epochs
from mlcli.bench.inputs import architecture_of
from mlcli.bench.kernels import describe_machine, time_kernels
from mlcli.bench.settings import WORKLOADS, BenchSettings
from mlcli.bench.sides import OWN_FLOAT32, SIDES
from mlcli.bench.worker import Worker
from mlcli.engine import open_backend
from mlcli.engine.machine import default_threads, require_memory

DISTRIBUTIONS = {"pytorch": "torch"}  # where the name differs from the side's
WEIGHT_COPIES, SPARSE_WEIGHT_COPIES = 8, 6


def run_bench(settings: BenchSettings, progress: Callable[[str, int, int], None]) -> dict[str, Any]:
    workloads, threads = settings.workloads(), settings.threads or default_threads()
    wanted = list(SIDES) if settings.peers else ["mlcli", OWN_FLOAT32, "numpy", "scipy"]
    in_bf16 = settings.precision == "bf16"
    always = [] if in_bf16 else ["numpy"]  # which the kernels are timed against
    wanted = [s for s in wanted if s in always or any(map(SIDES[s].starter, workloads))]
    sides = [side for side in wanted if find_spec(SIDES[side].package)]
    for workload in workloads:
        copies = SPARSE_WEIGHT_COPIES if workload.table_rows else WEIGHT_COPIES * workload.members
        widths, weights = workload.widths, copies * architecture_of(workload).size
        data, batch = workload.rows * (widths[0] + widths[-1]), workload.batch_size * sum(widths)
        size = 4 * (weights + data + 3 * batch)
        size *= sum(SIDES[side].starter(workload) is not None for side in sides)
        require_memory(size, workload.name, "Choose a smaller --shape or --rows.")
        if in_bf16:  # refused here, before anything is timed
            open_backend("c", 1).network(architecture_of(workload), 0, workload.precision)

    with ExitStack() as stack:
        workers = {side: stack.enter_context(Worker(side, threads)) for side in sides}
        ours, repeats = workers["mlcli"], settings.repeats
        result: dict[str, Any] = {
            "machine": ours.call(describe_machine, threads),
            "versions": {
                side: version(DISTRIBUTIONS.get(side, side))
                for side in sides
                if SIDES[side].package != "mlcli"
            },
            "not_installed": [side for side in wanted if side not in sides],
            "kernels": None,
            "epochs": [],
        }
        if settings.only != "epochs" and not in_bf16:
            progress("Timing kernels", 0, 1)
            dense = [each for each in workloads if not (each.table_rows or each.bins)]
            is_chosen = dense and (settings.shape or settings.workload)
            shape = dense[-1] if is_chosen else WORKLOADS["fashion"]
            settle = SETTLE_SECONDS if threads > 1 else 0
            result["kernels"] = ours.call(time_kernels, shape, threads, repeats, settle)
        for workload in workloads if settings.only != "kernels" else ():
            result["epochs"].append(time_epochs(workload, workers, threads, repeats, progress))
    return result
