"""Where products in bf16 can run, and what to say where they cannot."""

import os
from typing import Any

from mlcli.engine.native import lib, new_engine, supported_isas
from mlcli.errors import InputError

# With this variable, the tests use the slow emulation that the avx2 and portable kernels have.
EMULATION = "MLCLI_TEST_BF16"
_FIX = "Use --precision float32"
NOT_IN_NUMPY = f"--backend numpy has no bf16 products. {_FIX}, or --backend c."
ONLY_NARROW_LAYERS = (
    "--precision bf16 has no effect on this network: a layer with fewer than 16 outputs, and fewer "
    f"outputs than inputs, stays in float32, and it has no other. {_FIX}."
)


def require_instructions(engine: Any, isa: str) -> None:
    kind = lib.mlcli_bf16(engine)
    is_testing = os.environ.get(EMULATION) == "1"
    if kind == lib.MLCLI_BF16_NATIVE or (kind == lib.MLCLI_BF16_EMULATED and is_testing):
        return
    best = new_engine(1, supported_isas()[0])[0]
    if lib.mlcli_bf16(best) == lib.MLCLI_BF16_NATIVE:
        raise InputError(f"The {isa} kernels have no bf16 products. Unset MLCLI_ISA.")
    if lib.mlcli_cpu_has_bf16():
        raise InputError(
            "This mlcli was built by a compiler that lacks the bf16 instructions. "
            f"{_FIX}, or install a wheel, or build it with GCC 10, Clang 16 or later."
        )
    raise InputError(
        "--precision bf16 needs a CPU with AVX512_BF16 or Arm's FEAT_BF16, and this one has "
        f"neither. {_FIX}, which also resumes a checkpoint or a sweep that began in bf16."
    )


def require(backend: str = "c") -> None:
    """For a refusal before any work is done."""
    if backend != "c":
        raise InputError(NOT_IN_NUMPY)
    require_instructions(*new_engine(1))
