"""The C checks: warnings, clang-tidy, sanitizers and emulated CPUs.

python .ci/check_c.py [CHECK ...]
"""

import os
import platform
import runpy
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rule_cases import write_rule_cases

from mlcli.engine.c_optimizer import compiled_rules
from mlcli.engine.native import supported_isas

ROOT = Path(__file__).resolve().parent.parent
BUILD = runpy.run_path(str(ROOT / "build.py"))
NATIVE, PORTABLE = BUILD["native_isa_flags"](), {"portable": []}
VECTORISED = "avx512", "avx2", "neon"
SIMDE = "-DMLCLI_SIMDE"
# The widths of the network that the rules train.
SMALL, SWEPT_IN_PIECES = (11, 19, 9, 3), (40, 130, 90, 5)
WARNINGS = [
    *("-Wall", "-Wextra", "-Wshadow", "-Wdouble-promotion", "-Werror"),
    "-Wno-missing-field-initializers",
]
OBJECTS = {}


def run(*command, **environment):
    subprocess.run(list(map(str, command)), check=True, cwd=ROOT, env=os.environ | environment)


def cpu_seconds():
    return sum(os.times()[:4])


def isa_of(flags):
    return next((flag.removeprefix("-DISA=") for flag in flags if flag.startswith("-DISA=")), None)


def compiled(folder, compiler, units):
    """Checks share the objects that they would compile alike."""
    keys = [(compiler, source, *flags) for source, flags in units]
    missing = {key: unit for key, unit in zip(keys, units, strict=True) if key not in OBJECTS}
    batch = Path(tempfile.mkdtemp(dir=folder))
    made = BUILD["compile_objects"](batch, [compiler], list(missing.values()), [])
    OBJECTS.update(zip(missing, made, strict=True))
    return [OBJECTS[key] for key in keys]


def objects(folder, compiler, isa_flags, flags, share_rules=False):
    """What to link. Rules take most of the compiler's time, so every set can share the portable
    ones, which have the same source. A set's own flags come last, and so win."""
    units, aliases = BUILD["compile_units"](folder, {isa: [] for isa in isa_flags}), []
    if share_rules:
        units = [(s, f) for s, f in units if s.parent.name != "optim" or isa_of(f) == "portable"]
        aliases = [
            f"-Wl,--defsym=rule_{name}_{isa}=rule_{name}_portable"
            for name in compiled_rules()
            for isa in isa_flags.keys() - {"portable"}
        ]
    units = [(s, [*f, *WARNINGS, *flags, *isa_flags.get(isa_of(f), [])]) for s, f in units]
    # The file that chooses a set must know that one is emulated.
    if any(SIMDE in own for own in isa_flags.values()):
        units = [(s, [*f, SIMDE] if s.name == "engine.c" else f) for s, f in units]
    return compiled(folder, compiler, units) + aliases


def run_drivers(folder, launcher, compiler, linked, flags, *isas, bf16=("with",)):
    drivers = {"check_engine": isas, "check_rules": isas, "check_bf16": (isas[0], *bf16)}
    for name, arguments in drivers.items():
        source, program = f"tests/c/{name}.c", folder / name
        options = *flags, "-O2", "-Icsrc", f"-I{folder}", "-pthread"
        run(compiler, *options, source, *linked, "-lm", "-o", program)
        run(*launcher, program, *arguments)


def in_place_of_the_rest(table, built=()):
    """For a build that lacks some of the instruction sets."""
    return [f"-Wl,--defsym=kernels_{isa}={table}" for isa in VECTORISED if isa not in built]


def neon(folder):
    """At the level that ships, since this is the only time that the Arm compiler sees the code."""
    compiler = "aarch64-linux-gnu-gcc"
    linked = objects(folder, compiler, {"neon": [], "portable": ["-O0"]}, [])
    write_rule_cases(folder, SMALL, epochs=4)
    emulator = "qemu-aarch64", "-cpu"
    with_bf16 = *emulator, "max,sve=off,pauth=off"  # those two are slow to emulate
    run_drivers(folder, with_bf16, compiler, linked, ["-static"], "neon", "portable")
    run(*emulator, "cortex-a72", folder / "check_bf16", "neon", "without")


def before_avx(folder):
    """To choose any set but the portable one is a crash."""
    compiler, emulator = "x86_64-linux-gnu-gcc", ["qemu-x86_64", "-cpu", "Nehalem"]
    linked = objects(folder, compiler, PORTABLE, ["-O1"]) + in_place_of_the_rest(0)
    write_rule_cases(folder, SMALL, epochs=1)
    run_drivers(folder, emulator, compiler, linked, ["-static"], "portable")


def avx512(folder):
    """By SIMDe, unless this CPU has it: the tests then run the real thing."""
    if "avx512" in supported_isas() and "avx512" not in sys.argv:
        return
    compiler = f"{platform.machine()}-linux-gnu-gcc"
    emulated = [SIMDE, "-Wno-psabi", "-Wno-double-promotion"]
    linked = objects(folder, compiler, {"avx512": emulated, **PORTABLE}, ["-O1"], share_rules=True)
    write_rule_cases(folder, SMALL, epochs=4)
    run_drivers(folder, [], compiler, linked, [], "avx512", "portable")


def threads(folder):
    """Under ThreadSanitizer, with even small work shared out, however busy the machine is."""
    flags = "-O1", "-g1", "-fsanitize=thread", "-DWORK_PER_THREAD=1e3", "-DCROWDED_BELOW=0"
    linked = objects(folder, "gcc", PORTABLE, flags) + in_place_of_the_rest("kernels_portable")
    write_rule_cases(folder, SWEPT_IN_PIECES, epochs=1)
    # ThreadSanitizer cannot place its shadow memory under wide address randomisation.
    launcher = "env", "TSAN_OPTIONS=halt_on_error=1", "setarch", platform.machine(), "-R"
    run_drivers(folder, launcher, "gcc", linked, flags, "portable")


def memory(folder):
    """The drivers and the Python tests marked `sanitized`, under ASan and UBSan."""
    flags = "-Og", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    runnable = {isa: NATIVE[isa] for isa in supported_isas()}
    linked = objects(folder, "gcc", runnable, flags, share_rules=True)
    linked += in_place_of_the_rest("kernels_portable", runnable)
    write_rule_cases(folder, SMALL, epochs=4)
    run_drivers(folder, [], "gcc", linked, flags, supported_isas()[0], bf16=())
    BUILD["link_extension"](folder, ["gcc"], linked, flags)
    runtimes = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    # Imported first, so that no other build of the extension is found.
    start = "import _mlcli, pytest, sys; sys.exit(pytest.main(sys.argv[1:]))"
    # Collecting the other files would import much, which is slow under ASan.
    marked = [path for path in ROOT.glob("tests/**/*.py") if "mark.sanitized" in path.read_text()]
    chosen = "-m", "sanitized", "-k", "not pytorch"  # the slowest import of all
    run(
        *(sys.executable, "-P", "-c", start, "-q", "-s", *chosen, *sorted(marked)),
        OMP_NUM_THREADS="1",
        PYTHONPATH=str(folder),
        LD_PRELOAD=" ".join(runtimes),
        # Python allocates all the time, and recording where from is most of ASan's cost.
        ASAN_OPTIONS="detect_leaks=0:malloc_context_size=0",
    )


def tidy(folder):
    """Every source once, and each other instruction set's headers through two kernels."""
    units = [
        (source, flags)
        for source, flags in BUILD["compile_units"](folder, NATIVE)
        if source.name in ("movement.c", "bf16.c") or isa_of(flags) not in VECTORISED
    ]
    # The analyser explores this many states of a function, and stops.
    depth = "-Xclang", "-analyzer-config", "-Xclang", "max-nodes=30000"

    def check(unit):
        source, flags = unit
        options = *flags, *WARNINGS, *depth, "-fno-caret-diagnostics"
        run("clang-tidy", "--quiet", source, "--", *options)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = [pool.submit(check, unit) for unit in units]
    for result in results:  # only now, so that every finding is printed
        result.result()


CHECKS = {check.__name__: check for check in (tidy, neon, before_avx, avx512, threads, memory)}

if __name__ == "__main__":
    failed = []
    with tempfile.TemporaryDirectory() as temporary:
        for name in sys.argv[1:] or CHECKS:
            began = cpu_seconds()
            try:
                CHECKS[name](Path(temporary))
            except (BUILD["BuildError"], subprocess.CalledProcessError) as error:
                failed.append(name)
                print(f"C check {name} failed: {error}", flush=True)
            print(f"C check {name}: took {cpu_seconds() - began:.0f} CPU-seconds", flush=True)
    if failed:
        sys.exit(f"These C checks failed: {', '.join(failed)}")
