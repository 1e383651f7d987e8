"""Isolation trees as arrays."""

from typing import TypeAlias

import numpy as np

from covey._memory import require_memory
from covey._native import kernels
from covey._sampling import Sampler
from covey._typing import Floats, Integers, Rows

Trees: TypeAlias = tuple[Integers, Floats, Floats, Integers]
"""The nodes, their thresholds and ranges, and where each tree starts. See cpp/forest/forest.hpp."""
FEATURE, TO_LEFT, SIZE, LENGTH = range(4)
"""The columns of the nodes."""

TREES = 100
SAMPLE_SIZE = 256

# Deep trees are grown a few at a time, so that their samples take bounded memory.
_ROWS_AT_ONCE = 2**23


def grow_trees(
    X: Rows, sampler: Sampler, n_trees: int, sample_size: int, max_features: int
) -> Trees:
    # A node takes 40 bytes, twice over while the trees are joined.
    typical_nodes = 2 * sample_size**0.75
    require_memory(
        80 * typical_nodes * n_trees, f"a forest of {n_trees:,} trees", "Lower n_estimators."
    )
    seed, job = sampler.seed, sampler.job
    batch = max(job.threads, _ROWS_AT_ONCE // sample_size)
    parts = []
    for first in range(0, n_trees, batch):
        samples = sampler.draw(min(batch, n_trees - first), sample_size, first)
        parts.append(kernels.forest.grow(X, samples, max_features, seed, first, job))
    if len(parts) == 1:
        return parts[0]
    nodes, thresholds, ranges, starts = zip(*parts, strict=True)
    sizes = np.concatenate([[0], *map(np.diff, starts)])
    return np.vstack(nodes), np.hstack(thresholds), np.vstack(ranges), np.cumsum(sizes)
