"""Picture files, decoded once into a memory-mapped cache."""

import hashlib
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcli.data.readers.images.decoding import DTYPES, decode, depth_of, opened, upright
from mlcli.data.readers.source import Request
from mlcli.data.storage import blocks, cache_folder, writing_cache
from mlcli.data.threads import in_parallel
from mlcli.errors import InputError

# Those that Pillow decodes. With a list, telling a table from a picture needs no Pillow.
_SUFFIXES = """apng avif avifs blp bmp bw cur dcx dds dib fit fits flc fli ftc ftu gbr gif icb icns
ico im j2c j2k jfif jp2 jpc jpe jpeg jpf jpg jpx mpo msp pbm pcd pcx pfm pgm png pnm ppm psd pxr qoi
ras rgb rgba sgi tga tif tiff vda vst webp xbm xpm"""
SUFFIXES = tuple(f".{suffix}" for suffix in _SUFFIXES.split())
# Pictures that it does not decode.
_UNREAD = "arw cr2 cr3 dcm dng emf eps exr heic heif jxl nef svg wmf"
UNREAD_SUFFIXES = tuple(f".{suffix}" for suffix in _UNREAD.split())
_GREY_MODES = ("1", "L", "LA")
_LARGEST_KEPT, _DEFAULT_SIDE, _SAMPLED = 64, 32, 200
# Raise it when decoding changes, so that old caches are not reused.
_CACHE_VERSION = 2


def with_layout(paths: Sequence[Path], request: Request) -> Request:
    """The request with a shape and a depth for the pictures: the model's, or else their own.
    The shape is (height, width) for grey pictures, else (height, width, 3)."""
    asked = request.settings.image_size
    size = tuple(map(int, reversed(asked.split("x")))) if asked else None
    if needed := request.expected.image_shape:
        if len(needed) < 2 or needed[2:] not in ((), (1,), (3,)):
            raise InputError(f"The model takes arrays of shape {needed}, not pictures.")
        if size and size != needed[:2]:
            raise InputError(f"The model takes {needed[1]}x{needed[0]} images. Drop --image-size.")
        return request
    sizes, grey, by_depth = set(), True, {}
    # Version 0.1 kept 8 bits of any picture, and took its size before turning it.
    is_current = request.expected.version > 1
    for path in paths[:: len(paths) // _SAMPLED + 1]:
        with opened(path) as image:
            by_depth[depth_of(image) if is_current else 8] = path
            grey = grey and (image.mode in _GREY_MODES or depth_of(image) > 8)
            # Turning a picture decodes it, and only a small one's size matters.
            turned = upright(image) if is_current and max(image.size) <= _LARGEST_KEPT else image
            sizes.add((turned.height, turned.width))
    if 32 in by_depth and len(by_depth) > 1:
        raise InputError(
            f"{by_depth[32]} has 32-bit values and {by_depth[min(by_depth)]} has "
            f"{min(by_depth)}-bit ones, so they share no scale. Save all the pictures alike."
        )
    if size is None:
        small = len(sizes) == 1 and max(*min(sizes)) <= _LARGEST_KEPT
        size = sizes.pop() if small else (_DEFAULT_SIDE, _DEFAULT_SIDE)
    shape = size if grey else (*size, 3)
    expected = replace(request.expected, image_shape=shape, image_depth=max(by_depth))
    return replace(request, expected=expected)


def _cache_path(paths: Sequence[Path], shape: tuple[int, ...], depth: int) -> Path:
    digest = hashlib.sha256(repr((_CACHE_VERSION, shape, depth, Path.cwd())).encode())
    for path in paths:
        facts = path.stat()
        digest.update(os.fsencode(f"{path}\0{facts.st_size}\0{facts.st_mtime_ns}\0"))
    return cache_folder() / "images" / f"{digest.hexdigest()[:32]}.bytes"


def read_pictures(paths: Sequence[Path], request: Request) -> NDArray[Any]:
    expected = with_layout(paths, request).expected
    shape, depth = expected.image_shape or (), expected.image_depth
    cached = _cache_path(paths, shape, depth)
    size = len(paths) * math.prod(shape) * depth // 8
    if not (cached.is_file() and cached.stat().st_size == size):
        # Not from `tempfile`, whose files only their owner may read, whatever the umask.
        unfinished = cached.with_suffix(f".{os.urandom(8).hex()}")
        with writing_cache(size):
            cached.parent.mkdir(exist_ok=True)
            try:
                with unfinished.open("xb") as file:
                    for span in blocks(len(paths), 256):
                        decoded = in_parallel(
                            partial(decode, shape=shape, depth=depth), paths[span]
                        )
                        file.writelines(values.tobytes() for values in decoded)
                        if request.progress:
                            request.progress("Decoding images", span.stop, len(paths))
                unfinished.replace(cached)
            finally:
                unfinished.unlink(missing_ok=True)
    return np.asarray(np.memmap(cached, DTYPES[depth], "r", shape=(len(paths), *shape)))
