"""The anomaly score that clean data seldom exceeds, for `contamination="auto"`."""

import math
from functools import lru_cache

import numpy as np

from covey._isolation.trees import FEATURE, SIZE, TO_LEFT, TREES, Trees
from covey._native import kernels
from covey._rows import densified
from covey._runtime import Job, serial_blas
from covey._typing import Floats, Integers, Rows

# The score that CLEAN_SHARE of normal or of uniform rows exceed, whichever is higher, in a forest
# of TREES trees: a row a dimension, a column a sample size. bench/papers/forest_cutoff.py makes it.
CLEAN_SHARE = 0.012
DIMENSIONS = (1, 2, 3, 4, 8, 16, 64, 256)
SAMPLE_SIZES = (4, 8, 16, 64, 256, 1024, 4096, 16384, 65536)
_CUTOFFS = np.array(
    [
        [0.701, 0.722, 0.736, 0.741, 0.714, 0.672, 0.625, 0.592, 0.569],
        [0.647, 0.661, 0.648, 0.666, 0.650, 0.648, 0.618, 0.598, 0.573],
        [0.619, 0.625, 0.624, 0.627, 0.608, 0.609, 0.596, 0.582, 0.573],
        [0.611, 0.616, 0.613, 0.615, 0.593, 0.589, 0.585, 0.579, 0.571],
        [0.586, 0.595, 0.592, 0.587, 0.578, 0.576, 0.572, 0.569, 0.562],
        [0.573, 0.577, 0.576, 0.569, 0.563, 0.561, 0.558, 0.555, 0.550],
        [0.557, 0.562, 0.559, 0.551, 0.545, 0.541, 0.537, 0.536, 0.531],
        [0.552, 0.557, 0.554, 0.543, 0.536, 0.533, 0.529, 0.525, 0.522],
    ]
)
_LOG_DIMENSIONS, _LOG_SIZES = np.log(DIMENSIONS), np.log(SAMPLE_SIZES)
# One tree's variance of the score, times the squared normal quantile of CLEAN_SHARE.
_TREE_NOISE = 0.11

# More rows and features judge correlation better, and take longer than growing the trees.
PROBE_ROWS = 512
_PROBE_FEATURES = 32
# So many nodes split on nearly all of as many features as the table tells apart.
_PROBE_NODES = 2048
# Standard errors by which Mardia's kurtosis may exceed that of a normal cloud.
_NORMAL_KURTOSIS = 3.5
# A dimension this near the number of features moves the cut-off too little to be worth a test.
_NEARLY_FULL = 0.9
# From this dimension uniform data sets the table, well above normal data. Correlated data with
# heavy tails is not uniform, so it gets some relief: more finds more outliers, and more tails.
_UNIFORM_LEADS_FROM, _NOT_UNIFORM_RELIEF = 5, 0.01
_TINY = np.finfo(float).tiny


def clean_cutoff(trees: Trees, probe: Rows, job: Job) -> float:
    """`probe` is a sample of the training rows."""
    nodes, *_, starts = trees
    some = nodes[:_PROBE_NODES]
    varying = np.flatnonzero(np.bincount(some[:, FEATURE], weights=some[:, TO_LEFT]))
    dimension, is_suspect = _dimension(probe, varying, job)
    cutoff = np.interp(math.log(dimension), _LOG_DIMENSIONS, _cutoffs_at(int(nodes[0, SIZE])))
    if is_suspect and dimension >= _UNIFORM_LEADS_FROM:
        cutoff -= _NOT_UNIFORM_RELIEF
    extra_noise = _TREE_NOISE * max(0, 1 / (len(starts) - 1) - 1 / TREES)
    return 0.5 + math.sqrt((cutoff - 0.5) ** 2 + extra_noise)


@lru_cache(maxsize=256)
def _cutoffs_at(sample_size: int) -> Floats:
    return np.array([np.interp(math.log(sample_size), _LOG_SIZES, row) for row in _CUTOFFS])


def _dimension(probe: Rows, varying: Integers, job: Job) -> tuple[float, bool]:
    """The number of varying features, or fewer if the data is a correlated normal cloud.

    The tails of such a cloud score as they would in its own, lower dimension. Data with heavier
    tails gets no such allowance, since a group of outliers itself makes features correlated.
    The flag tells of such data.
    """
    count = len(varying)
    if count < 2:
        return 1, False
    probe = probe[:, varying[:: -(-count // _PROBE_FEATURES)]]
    z = _standardised(densified(probe).T)
    features, rows = z.shape
    correlations = kernels.geometry.inner_products(z, z, job) / rows
    # The participation ratio, d² / Σ r², less the correlation that chance gives.
    between = np.sum(correlations**2) - np.sum(correlations.diagonal() ** 2)
    mean_square = between / (features * (features - 1)) - 1 / (rows - 1)
    dimension = count / (1 + (count - 1) * max(float(mean_square), 0))
    if dimension > _NEARLY_FULL * count:
        return count, False
    return (count, True) if _has_heavy_tails(z, correlations) else (dimension, False)


def _has_heavy_tails(z: Floats, correlations: Floats) -> bool:
    """Mardia's (1970) test, on the fourth powers of the Mahalanobis distances."""
    with serial_blas():
        variances, axes = np.linalg.eigh(correlations)
        spanned = variances > 1e-9
        white = (axes[:, spanned] / np.sqrt(variances[spanned])).T @ z
    rank, rows = white.shape
    normal = rank * (rank + 2)
    excess = np.mean(np.einsum("ij,ij->j", white, white) ** 2) - normal * (rows - 1) / (rows + 1)
    return bool(excess > _NORMAL_KURTOSIS * math.sqrt(8 * normal / rows))


def _standardised(features: Floats) -> Floats:
    """Each row with mean 0 and variance 1, whatever its units. Empty cells become 0."""
    z = np.array(features, dtype=np.float64, order="C")
    z *= 1 / np.fmax.reduce(np.abs(z), axis=1, keepdims=True, initial=_TINY)
    sums = z.sum(axis=1, keepdims=True)
    if np.isnan(sums).any():
        present = np.maximum((z == z).sum(axis=1, keepdims=True), 1)
        z = np.nan_to_num(z - np.nansum(z, axis=1, keepdims=True) / present)
    else:
        z -= sums / z.shape[1]
    z *= (np.einsum("ij,ij->i", z, z)[:, None] / z.shape[1] + _TINY) ** -0.5
    return z
