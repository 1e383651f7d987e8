"""Validated rows, dense or sparse and in any units, against given centres.

Dense rows need not have been checked for NaN and infinity: the functions that measure distances
meet every value anyway, and raise the usual error.
"""

import math

import numpy as np

from covey._native import kernels
from covey._runtime import Job
from covey._scaling import rescaled, safe_scale
from covey._typing import Floats, Integers, Rows
from covey._validation import check_rows


def nearest_labels(X: Rows, centres: Floats, job: Job) -> Integers:
    """Each row's nearest centre; the first of them in a tie."""
    labels, finite = kernels.kmeans.nearest_centres(*on_centres_scale(X, centres, job), job)
    if not finite:
        check_rows(X, job, sparse=True)
    return labels


def nearest_centre(X: Rows, centres: Floats, job: Job) -> tuple[Integers, Floats]:
    """Each row's nearest centre, and its squared distance from it in float64."""
    labels = nearest_labels(X, centres, job)
    X, centres, scale = on_one_scale(X, centres, job)
    distances = kernels.kmeans.assigned_distances(X, centres, labels, job)
    return labels, rescaled(rescaled(distances, 1 / scale), 1 / scale)


def centre_distances(X: Rows, centres: Floats, job: Job) -> Floats:
    """The Euclidean distance from each row to each centre."""
    X, centres, scale = on_one_scale(X, centres, job)
    if isinstance(X, np.ndarray):
        distances = kernels.geometry.distances(X, centres, "euclidean", job)
    else:
        distances = kernels.kmeans.centre_distances(X, centres, job)
        np.sqrt(distances, out=distances)
    scaled: Floats = rescaled(distances, 1 / scale)
    return scaled


def on_centres_scale(X: Rows, centres: Floats, job: Job) -> tuple[Rows, Floats]:
    """Both in one type and on a scale that no row affects. A row that overflows ties with all."""
    X, centres = _in_one_type(X, centres)
    scale = safe_scale(centres, job)
    if scale == 1:
        return X, centres
    with np.errstate(over="ignore"):
        return X * scale, centres * scale


def on_one_scale(X: Rows, centres: Floats, job: Job) -> tuple[Rows, Floats, float]:
    """Both in one type and times one power of two, at which neither's squares overflow."""
    X, centres = _in_one_type(X, centres)
    largest = kernels.base.largest_magnitude(
        X.ravel() if isinstance(X, np.ndarray) else X.data, job
    )
    if not math.isfinite(largest):
        check_rows(X, job, sparse=True)
    extremes = largest, kernels.base.largest_magnitude(centres.ravel(), job)
    scale = safe_scale(np.array(extremes, X.dtype), job)
    return rescaled(X, scale), rescaled(centres, scale), scale


def _in_one_type(X: Rows, centres: Floats) -> tuple[Rows, Floats]:
    centres = np.ascontiguousarray(centres, dtype=np.result_type(X.dtype, centres.dtype))
    return X.astype(centres.dtype, copy=False), centres
