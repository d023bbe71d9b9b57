"""A workload's rows, the same on every side. Nothing is downloaded."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from mlcli import data
from mlcli.bench.settings import Workload
from mlcli.data.registry import entry
from mlcli.data.settings import DataSettings
from mlcli.data.splits import split
from mlcli.entries import Entries
from mlcli.features import prepare
from mlcli.features.columns.base import EncodingConfig
from mlcli.nn.architecture import Architecture, mlp, with_sparse_layers
from mlcli.rows import Rows

SYSTEM_DATA_SETS = Path("/usr/share/datasets")  # where Debian installs Fashion-MNIST
NONZERO_SHARES = {"mnist": 0.19, "fashion-mnist": 0.5}
INFORMATIVE_INPUTS = 32
NOISE = 0.5


def architecture_of(workload: Workload) -> Architecture:
    hidden = (workload.activation,) * (len(workload.widths) - 2)
    dense = mlp(workload.widths, hidden, "cross-entropy", workload.dropout)
    layouts = [(workload.bins, workload.bins // 2)] * workload.widths[0] if workload.bins else []
    return with_sparse_layers(dense, layouts, workload.table_rows)


def folder_of(images: str) -> Path | None:
    """The data set's files, if they are on this machine."""
    known = entry(images)
    mirror = os.environ.get("MLCLI_MIRROR")
    roots = [Path(mirror), SYSTEM_DATA_SETS] if mirror else [SYSTEM_DATA_SETS]
    folders = [known.folder, *(root / images for root in roots)]
    return next((f for f in folders if all((f / file).is_file() for file in known.files)), None)


def describe_inputs(workload: Workload) -> str:
    if workload.table_rows:
        return f"{workload.entries_per_row} of {workload.table_rows:,} entries, drawn uniformly"
    if workload.bins:
        return f"Gaussian in {workload.bins} bins, {workload.members} members"
    if workload.images is None:
        return "Gaussian"
    if folder_of(workload.images):
        return workload.images
    return f"random bytes as sparse as {workload.images}, which is not at hand"


def rows_of(workload: Workload) -> Rows:
    if workload.images and (folder := folder_of(workload.images)):
        dataset = data.load(DataSettings(data=str(folder)))
        parts = split(dataset, test_size=None, val_size=0, seed=0)
        return prepare(dataset, parts, EncodingConfig()).train
    random = np.random.default_rng(0)
    features, shape = workload.widths[0], (workload.rows, workload.widths[0])
    if workload.images:
        inputs = random.integers(256, size=shape, dtype=np.uint8)
        percent = 100 * NONZERO_SHARES[workload.images]
        inputs *= random.integers(100, size=shape, dtype=np.uint8) < percent
        scale = np.full(features, 1 / 255, np.float32)
        rows = Rows(inputs, byte_scale=scale, byte_offset=np.zeros_like(scale))
    else:
        rows = Rows(random.standard_normal(shape, np.float32))
    if workload.bins:
        ranks = rows.inputs.argsort(axis=0).argsort(axis=0)
        positions = np.ascontiguousarray(ranks * (workload.bins / workload.rows), np.float32)
        rows = replace(rows, positions=positions)
    if size := workload.table_rows:
        counts = np.full(workload.rows, workload.entries_per_row)
        indices = random.integers(size, size=counts.sum())
        rows = replace(rows, entries=Entries.of(counts, indices, np.ones(len(indices)), size))
    # The classes follow a linear rule, so that equal losses show that all sides do the same work.
    used = rows.inputs[:, :INFORMATIVE_INPUTS].astype(np.float32)
    rule = random.standard_normal((used.shape[1], workload.widths[-1]), np.float32)
    scores = (used - used.mean()) @ rule
    if workload.dropout:  # with noise in the classes, the loss depends little on the masks
        scores += NOISE * scores.std() * random.standard_normal(scores.shape, np.float32)
    return replace(rows, targets=scores.argmax(axis=1).astype(np.int32))
