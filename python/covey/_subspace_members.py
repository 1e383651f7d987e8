"""Assign a row to the cluster whose own rows represent it at the least cost.

With K the kernel among a cluster's rows and k the kernel from them to x, the least value of
‖x − Xᵀc‖² + ε‖c‖² is κ(x, x) − kᵀ(K + εI)⁻¹k. The first term is the same for every cluster.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from covey._dictionary import Dictionary
from covey._eigen import product
from covey._kernel_matrix import Kernel, kernel_between
from covey._runtime import Job
from covey._typing import Floats, Integers, Rows

# Rows kept of each cluster: more describe it better, and make `predict` slower.
_MOST_LANDMARKS = 256
# The ridge ε is this quantile of the clusters' eigenvalues, which estimates the noise.
_NOISE_QUANTILE = 0.25
# A ridge below this share of the largest eigenvalue would only amplify rounding.
_LEAST_RIDGE = 1e-9
_BLOCK_ENTRIES = 2**21

Members = dict[str, Any]
"""Plain data, since it is part of an estimator's pickle."""


def describe_clusters(X: Rows, labels: Integers, kernel: Kernel, affine: bool, job: Job) -> Members:
    """What `cheapest_cluster` needs. Rows labelled -1 are left out."""
    job = job.quiet()
    rng = np.random.default_rng(0)
    groups = [np.flatnonzero(labels == cluster) for cluster in range(labels.max() + 1)]
    chosen = [rng.permutation(rows)[:_MOST_LANDMARKS] for rows in groups]
    is_precomputed = kernel.name == "precomputed"
    # Affine costs do not depend on the origin, and cancel least about one among the rows.
    shifts = affine and kernel.name == "linear" and not sp.issparse(X)
    members: Members = {
        "kernel": tuple(kernel),
        "affine": affine,
        "origin": X[0].astype(np.float64) if shifts else None,
        "landmarks": chosen if is_precomputed else [X[rows] for rows in chosen],
    }
    grams = [_similarities(members, X[rows], c, job) for c, rows in enumerate(chosen)]
    spectra = [Dictionary(gram, True, affine, job).spectrum for gram in grams]
    # Eigenvalues are scaled to one cluster size, so that a large cluster is no cheaper for it.
    variances = [s.eigenvalues / len(rows) for s, rows in zip(spectra, chosen, strict=True)]
    ranks = sum(
        min(len(rows), X.shape[1] if kernel.name == "linear" else np.inf) for rows in chosen
    )
    pooled = np.concatenate(variances)
    pooled = np.r_[pooled, np.zeros(max(int(ranks) - len(pooled), 0))]
    ridge = max(np.quantile(pooled, _NOISE_QUANTILE), _LEAST_RIDGE * pooled.max())
    members["means"] = [gram.mean(axis=0) for gram in grams]
    members["whitenings"] = [
        s.basis / np.sqrt(s.eigenvalues + ridge * len(s.basis)) for s in spectra
    ]
    return members


def cheapest_cluster(members: Members, X: Rows, job: Job) -> Integers:
    labels = np.empty(X.shape[0], np.intp)
    step = max(1, _BLOCK_ENTRIES // max(_MOST_LANDMARKS, 1 if sp.issparse(X) else X.shape[1]))
    starts = range(0, X.shape[0], step)
    for begin in job.track(starts, "predict", len(starts)):
        rows = X[begin : begin + step].astype(np.float64)
        savings = [_saving(members, rows, c, job.quiet()) for c in range(len(members["means"]))]
        labels[begin : begin + step] = np.argmax(savings, axis=0)
    return labels


def _saving(members: Members, X: Rows, cluster: int, job: Job) -> Floats:
    """κ(x, x) less the cost of representing each row by the cluster."""
    similarities = _similarities(members, X, cluster, job)
    by_centre = 0
    if members["affine"]:
        means = members["means"][cluster]
        by_centre = 2 * similarities.mean(axis=1) - means.mean()
        similarities = similarities - means
    coordinates = product(similarities, members["whitenings"][cluster], job)
    return np.asarray(by_centre + np.einsum("ij,ij->i", coordinates, coordinates))


def _similarities(members: Members, X: Rows, cluster: int, job: Job) -> Floats:
    kernel, landmarks = Kernel(*members["kernel"]), members["landmarks"][cluster]
    if kernel.name == "precomputed":
        X = X[:, landmarks]
    elif (origin := members["origin"]) is not None:
        X, landmarks = (X.toarray() if sp.issparse(X) else X) - origin, landmarks - origin
    return np.ascontiguousarray(kernel_between(kernel, X, landmarks.astype(np.float64), job))
