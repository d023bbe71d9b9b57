"""The C library, and passing arrays to it."""

import os
from typing import Any

import numpy as np
from _mlcli import ffi, lib
from numpy.typing import NDArray

from mlcli.errors import InputError
from mlcli.rows import Floats

__all__ = ["ffi", "lib"]

C_TYPES = {
    "float32": "float[]",
    "float64": "double[]",
    "uint8": "uint8_t[]",
    "int64": "int64_t[]",
    "int32": "int32_t[]",
    "uint32": "uint32_t[]",
    "uint64": "uint64_t[]",
}
_C_TYPES_BY_DTYPE = {np.dtype(name): ffi.typeof(c_type) for name, c_type in C_TYPES.items()}


def pointer(array: NDArray[Any] | None) -> Any:
    """cffi then refuses an array of the wrong type or order. The caller keeps it alive."""
    return ffi.NULL if array is None else ffi.from_buffer(_C_TYPES_BY_DTYPE[array.dtype], array)


def allocated(memory: Any) -> Any:
    if memory == ffi.NULL:
        raise MemoryError
    return memory


def aligned_zeros(count: int) -> Floats:
    memory = ffi.gc(allocated(lib.mlcli_allocate(4 * count)), lib.mlcli_release)
    return np.frombuffer(ffi.buffer(memory, 4 * count), dtype=np.float32)


def supported_isas() -> list[str]:
    """The instruction sets that this CPU runs, best first."""
    names: list[str] = []
    while name := lib.mlcli_isa_name(len(names)):
        names.append(ffi.string(name).decode())
    return names


def new_engine(threads: int, isa: str | None = None) -> tuple[Any, str]:
    """Kernels and a thread pool, with the name of the instruction set that was chosen."""
    supported = supported_isas()
    isa = isa or os.environ.get("MLCLI_ISA", "").lower() or supported[0]
    if isa not in supported:
        raise InputError(
            f"MLCLI_ISA is {isa!r}, which this CPU does not run. "
            f"Unset it, or choose from {', '.join(supported)}."
        )
    engine = allocated(lib.mlcli_engine_new(supported.index(isa), threads))
    return ffi.gc(engine, lib.mlcli_engine_free), isa


def shuffle(order: NDArray[np.uint32], block_rows: int, seed: int, epoch: int) -> None:
    """In place. Both back ends use it, so that they see the same batches."""
    lib.mlcli_shuffle(pointer(order), len(order), block_rows, seed, epoch)
