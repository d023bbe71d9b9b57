"""Compiles csrc/ into the package `_mlcli`: a shared library, and its declarations for cffi.

Hatchling calls the hook when it builds a wheel. MLCLI_TARGET names another system's wheel tag.
"""

import os
import platform
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

if __name__ == "__main__":
    sys.exit(
        "build.py is the wheel's build hook, and it shadows `python -m build` in this folder.\n"
        "Run `pip install .` or `python -P -m build`."
    )

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCES = Path(__file__).parent / "csrc"
VECTORISED = ("kernels", "layers", "losses", "optim")

# Contraction is off so that a loop's vector body and scalar tail round alike; the kernels fuse
# explicitly. Without errno and traps, loops with square roots and choices vectorise.
FLAGS = [
    *("-std=gnu11", "-O3", "-fPIC", "-pthread", "-fvisibility=hidden"),
    *("-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-fopenmp-simd"),
]
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512vl", "-mavx512dq", "-mavx512bw"]
ISA_FLAGS: dict[str, dict[str, list[str]]] = {
    "x86_64": {"avx512": [*AVX512, "-mprefer-vector-width=512"], "avx2": AVX2, "portable": []},
    "aarch64": {"neon": [], "portable": []},
}
Unit = tuple[Path, list[str]]
ZIG = "ziglang==0.17.1"  # Clang, with every system's C headers, as a Python package
# csrc/runtime/bare_windows.h says why.
WINDOWS_CRT = "convert", "heap", "math", "private", "runtime", "stdio", "string", "utility"
BARE_WINDOWS = [
    *("-nostdlib", "-rtlib=compiler-rt", "-lkernel32"),
    *(f"-lapi-ms-win-crt-{part}-l1-1-0" for part in WINDOWS_CRT),
]
LOADER = """\
from os.path import dirname, join

from _mlcli.declarations import ffi

lib = ffi.dlopen(join(dirname(__file__), {library!r}))
"""


class Target(NamedTuple):
    machine: str
    system: str  # as sys.platform names it
    triple: str  # as Zig names it


TARGETS = {
    "manylinux_2_17_x86_64": Target("x86_64", "linux", "x86_64-linux-gnu.2.17"),
    "manylinux_2_17_aarch64": Target("aarch64", "linux", "aarch64-linux-gnu.2.17"),
    "macosx_11_0_arm64": Target("aarch64", "darwin", "aarch64-macos.11.0"),
    "macosx_11_0_x86_64": Target("x86_64", "darwin", "x86_64-macos.11.0"),
    "win_amd64": Target("x86_64", "win32", "x86_64-windows-gnu"),
}


class BuildError(Exception):
    """A failure whose message is all that the user needs."""


def native_machine() -> str:
    """That of this Python, which may be emulated on another."""
    name = sysconfig.get_platform()[4:] if sys.platform == "win32" else platform.machine()
    machine = {"amd64": "x86_64", "arm64": "aarch64"}.get(name, name)
    if machine not in ISA_FLAGS:
        raise BuildError(f"mlcli runs on x86-64 and 64-bit Arm, not on {name or 'this machine'}.")
    return machine


def native_isa_flags() -> dict[str, list[str]]:
    return ISA_FLAGS[native_machine()]


def chosen_tag() -> str | None:
    tag = os.environ.get("MLCLI_TARGET")
    if tag and tag not in TARGETS:
        raise BuildError(f"MLCLI_TARGET is {tag!r}. Choose from {', '.join(TARGETS)}.")
    return tag or None


def words_of(variable: str) -> list[str]:
    text = os.environ.get(variable, "")
    return shlex.split(text.replace("\\", "/") if sys.platform == "win32" else text)


@cache
def cc_works() -> bool:
    """To find `cc` is not enough: a Mac without Xcode has one that only offers to install it."""
    if sys.platform == "win32":  # MinGW's GCC does not align the stack for AVX
        return False
    try:
        if sys.platform == "darwin":
            run_compiler(["xcode-select", "--print-path"])
        run_compiler(["cc", "-fsyntax-only", "-include", "stdlib.h", "-xc", os.devnull])
    except BuildError:
        return False
    return True


def needs_zig() -> bool:
    return bool(chosen_tag()) or not (words_of("CC") or cc_works())


def zig(triple: str) -> list[str]:
    package = find_spec("ziglang")
    if not package or not package.origin:
        raise BuildError(f"mlcli needs a C compiler. Name one in CC, or `pip install {ZIG}`.")
    program = str(Path(package.origin).with_name("zig"))
    # By default Zig would use every instruction of this CPU, and keep debugging information.
    return [program, "cc", "-target", triple, "-mcpu=baseline", "-g0", "-s"]


def write_names(folder: Path) -> None:
    """List every layer, loss and rule, so that adding one needs no entry anywhere else."""
    lines = []
    for kind, home in (("layer", "layers"), ("loss", "losses"), ("rule", "optim")):
        text = "".join(path.read_text("utf-8") for path in SOURCES.glob(f"{home}/*.c"))
        names = sorted(re.findall(rf"^\w*{kind.upper()}\(\s*(\w+)", text, re.MULTILINE))
        calls = " ".join(f"DO(type, {kind}_{name})" for name in names)
        lines.append(f"#define EACH_{kind.upper()}(DO, type) {calls}\n")
    (folder / "names.h").write_text("".join(lines))


def compile_units(folder: Path, isa_flags: dict[str, list[str]]) -> list[Unit]:
    """Each source with its flags. The vectorised ones come once for each instruction set."""
    write_names(folder)

    def common(source: Path) -> list[str]:
        # The folder's name changes with each build, which would defeat a compiler's cache.
        return [*FLAGS, f"-I{SOURCES}", *[f"-I{folder}"] * (source.name == "table.c")]

    per_isa = sorted(path for home in VECTORISED for path in SOURCES.glob(f"{home}/*.c"))
    once = sorted(set(SOURCES.glob("**/*.c")) - set(per_isa))
    return [(source, [*common(source), "-include", "runtime/exports.h"]) for source in once] + [
        (source, [*common(source), *flags, f"-DISA={isa}", f'-DISA_HEADER="simd/{isa}.h"'])
        for source in per_isa
        for isa, flags in isa_flags.items()
    ]


def run_compiler(command: Sequence[str]) -> None:
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", check=False)
    except OSError as error:
        raise BuildError(f"The C compiler {command[0]!r} cannot run: {error.strerror}.") from None
    if done.returncode:
        raise BuildError(f"The C compiler failed.\n{shlex.join(command)}\n{done.stderr}")


def compile_objects(
    folder: Path, compiler: Sequence[str], units: Sequence[Unit], extra: Sequence[str]
) -> list[str]:
    objects = [str(folder / f"{number}.o") for number in range(len(units))]
    commands = [
        [*compiler, *flags, *extra, "-c", str(source), "-o", target]
        for (source, flags), target in zip(units, objects, strict=True)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run_compiler, commands))
    return objects


def compile_extension(folder: Path) -> Path:
    """Build in `folder`, with any further flags from CFLAGS. Returns the package's folder.

    For a chosen target, CC may still compile. Zig links, since it has each system's oldest libc.
    """
    if tag := chosen_tag():
        target = TARGETS[tag]
    else:
        machine = native_machine()
        system = "windows-gnu" if sys.platform == "win32" else "native"
        target = Target(machine, sys.platform, f"{machine}-{system}")
    linker = zig(target.triple) if needs_zig() else words_of("CC") or ["cc"]
    units, extra = compile_units(folder, ISA_FLAGS[target.machine]), words_of("CFLAGS")
    compiler = words_of("CC") or linker
    if needs_zig() and target.system == "win32":
        compiler = [*compiler, "-include", "runtime/bare_windows.h"]
        linker = [*linker, *BARE_WINDOWS]
    objects = compile_objects(folder, compiler, units, extra)
    return link_extension(folder, linker, objects, extra, target.system)


def link_extension(
    folder: Path,
    linker: Sequence[str],
    objects: Sequence[str],
    extra: Sequence[str],
    system: str = sys.platform,
) -> Path:
    """The library knows nothing of Python, so one build serves every version, without headers."""
    from cffi import FFI

    library = {"win32": "mlcli.dll", "darwin": "libmlcli.dylib"}.get(system, "libmlcli.so")
    # In a file, since Windows limits the length of a command.
    listed = folder / "objects.txt"
    listed.write_text("".join(f'"{each.replace(os.sep, "/")}"\n' for each in objects), "utf-8")
    needed = [] if system == "win32" else ["-pthread", "-lm"]
    run_compiler(
        [*linker, "-O2", *extra, "-shared", f"@{listed}", *needed, "-o", str(folder / library)]
    )
    package = folder / "_mlcli"
    package.mkdir(exist_ok=True)
    (folder / library).replace(package / library)
    ffi = FFI()
    for header in ("mlcli.h", "cells.h", "predictor.h"):
        ffi.cdef(re.sub(r"^#.*", "", (SOURCES / header).read_text("utf-8"), flags=re.MULTILINE))
    ffi.set_source("_mlcli.declarations", None, compiler_verbose=False)
    ffi.emit_python_code(str(package / "declarations.py"))
    (package / "__init__.py").write_text(LOADER.format(library=library), "utf-8")
    return package


def native_tag() -> str:
    if sys.platform == "darwin":  # Python's own may say universal2, and the library is not
        return f"macosx_11_0_{platform.machine()}"
    return re.sub(r"[-.]", "_", sysconfig.get_platform())


class ExtensionHook(BuildHookInterface):  # type: ignore[type-arg]
    def dependencies(self) -> list[str]:
        return [ZIG] if needs_zig() else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        try:
            package = compile_extension(Path(self.folder.name))
        except BuildError as error:
            sys.exit(str(error))
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{chosen_tag() or native_tag()}"
        # At the top level, so that editable installs and tests run from a clone find it too.
        build_data["force_include"][str(package)] = package.name

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
