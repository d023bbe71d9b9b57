"""A benchmark's tables."""

from typing import Any

from mlcli.ui.console import console, figure, table


def _speedup(timed: dict[str, Any]) -> list[str]:
    low, high = timed["ratio_range"]
    return [f"{timed['ratio']:.2f}×", f"{low:.2f}-{high:.2f}"]


def _speed(gflops: float | None, peak: float) -> list[str]:
    return [f"{gflops:.0f}", f"{gflops / peak:.0%}"] if gflops else ["", ""]


def _kernel_table(kernels: dict[str, Any], peak: float) -> Any:
    shape = "-".join(map(str, kernels["widths"]))
    shown = table(
        *("kernel", "C µs", "NumPy µs", "ratio", "range", "GFLOP/s", "of peak"),
        title=f"Kernels: {shape}, batch {kernels['batch_size']}",
    )
    results = kernels["results"]
    for timed, following in zip(results, [*results[1:], results[-1]], strict=True):
        times = (figure(1e6 * timed[f"{side}_seconds"]) for side in ("c", "numpy"))
        cells = timed["kernel"], *times, *_speedup(timed), *_speed(timed["gflops"], peak)
        shown.add_row(*cells, end_section=following["group"] != timed["group"])
    return shown


def _epoch_table(epochs: list[dict[str, Any]], peak: float) -> Any:
    in_bf16 = epochs[0]["precision"] == "bf16"
    headers = "workload", "side", "ms", "ratio", "range", "GFLOP/s", "of peak", "loss"
    shown = table(*headers, left=2, title="Epochs" + " in bf16" * in_bf16)
    for workload in epochs:
        for side, timed in workload["sides"].items():
            ours = side == "mlcli"
            shown.add_row(
                workload["name"] if ours else "",
                side,
                figure(1e3 * timed["seconds"]),
                *(["", ""] if ours else _speedup(timed)),
                *_speed(timed["gflops"], peak),
                figure(timed["loss"]),
                style="bold" if ours else "",
            )
        shown.add_section()
    return shown


def show_bench(result: dict[str, Any]) -> None:
    screen, machine = console(stderr=False), result["machine"]
    peak = machine["peak_gflops"]
    screen.print(f"{machine['cpu']}, {machine['isa']}, threads: {machine['threads']}")
    screen.print(f"Measured float32 peak: {peak:.0f} GFLOP/s. NumPy's BLAS: {machine['blas']}")
    if result["versions"]:
        screen.print(", ".join(f"{side} {version}" for side, version in result["versions"].items()))
    if result["not_installed"]:
        screen.print(f"Not installed: {', '.join(result['not_installed'])}")
    if result["kernels"]:
        screen.print("", _kernel_table(result["kernels"], peak))
    if result["epochs"]:
        screen.print("", _epoch_table(result["epochs"], peak), "")
    for each in result["epochs"]:
        shape = f"{'-'.join(map(str, each['widths']))}, batch {each['batch_size']}"
        screen.print(
            f"{each['name']}: {shape}, {each['rows']:,} rows, {each['inputs']}", style="dim"
        )
    screen.print(
        "\nA time is the fastest round's. The ratio is theirs over ours, with its range over the "
        "rounds. GFLOP/s counts the dense products, so skipping zeros can pass the peak.",
        style="dim",
    )
