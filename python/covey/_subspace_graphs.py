"""The affinities that can be built from one self-representation."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh

from covey._dictionary import Dictionary
from covey._elastic_net import Solution
from covey._native import kernels
from covey._representation import Model
from covey._runtime import Job, serial_blas
from covey._scaling import unit_rows
from covey._typing import Floats, Rows, Sparse

AFFINITIES = ("auto", "symmetric", "scaled", "angular", "neighbors")
# Where C has no closed form, angles are taken among this many eigenvectors a cluster.
_VECTORS_PER_CLUSTER = 4
# Lanczos beats LAPACK from this many rows for each eigenvector.
_LANCZOS_ROWS = 10
_NEIGHBOURS = 6
# An angular affinity whose typical row has fewer effective neighbours than this is a set of pairs.
_FEWEST_NEIGHBOURS = 2
# Rows that are read to find the typical one.
_PROBE_ROWS = 256


class Trial:
    """A model at one pair of weights. It is solved only if its coefficients are asked for."""

    def __init__(
        self, model: Model, dictionary: Dictionary, fidelity: float, l1_ratio: float
    ) -> None:
        self.model, self.dictionary = model, dictionary
        self.fidelity, self.l1_ratio = fidelity, l1_ratio

    @cached_property
    def solution(self) -> Solution:
        return self.model.solve(self.dictionary, self.fidelity, self.l1_ratio)

    def factor(self, n_clusters: int) -> Floats:
        """C's leading eigenvectors times the roots of their eigenvalues.

        A closed form gives all of them, and for LSR they are those before the diagonal is removed.
        """
        if self.model.has_closed_form(self.l1_ratio):
            basis, eigenvalues = self.dictionary.constrained_spectrum()
            slack = self.dictionary.unit / (self.fidelity * eigenvalues)
            values = 1 - slack if self.model.penalty == "nuclear" else 1 / (1 + slack)
        else:
            count = _VECTORS_PER_CLUSTER * n_clusters + self.model.affine
            values, basis = _leading_pairs(self.solution.coefficients, count)
        kept = values > 0 if (values > 0).any() else slice(1)
        return (basis[:, kept] * np.sqrt(np.maximum(values[kept], 0))).astype(np.float32, "C")


class Candidate(NamedTuple):
    trial: Trial
    affinity: str
    weights: Rows
    """Symmetric and nonnegative, with a zero diagonal."""


def build_candidate(trial: Trial, affinity: str, n_clusters: int, may_swap: bool) -> Candidate:
    """With `may_swap`, an angular affinity that is too thin gives way to the nearest neighbours."""
    job = trial.dictionary.job
    if affinity in ("symmetric", "scaled"):
        return Candidate(trial, affinity, _magnitudes(trial, affinity == "scaled", job))
    trial.dictionary.require_squares(4, np.float32)
    directions = unit_rows(trial.factor(n_clusters), job)
    cosines = trial.dictionary.products(directions, directions)
    np.fill_diagonal(cosines, 0)
    if affinity == "neighbors" or (may_swap and _is_thin(cosines)):
        return Candidate(trial, "neighbors", _nearest_by_angle(cosines, job))
    return Candidate(trial, affinity, _eighth_power(cosines))


def _magnitudes(trial: Trial, scaled: bool, job: Job) -> Rows:
    """|C| + |C|ᵀ, if `scaled` after each row is divided by its largest entry."""
    C = trial.solution.coefficients
    if not sp.issparse(C):
        trial.dictionary.require_squares(2, C.dtype)
    magnitudes = abs(C)
    largest = np.ones(C.shape[0], C.dtype)
    if scaled:
        largest = magnitudes.max(axis=1).toarray() if sp.issparse(C) else magnitudes.max(axis=1)
        largest[largest == 0] = 1
    if sp.issparse(C):
        magnitudes.data /= np.repeat(largest / 2, np.diff(C.indptr))
    else:
        magnitudes /= largest[:, None] / 2
    return kernels.linalg.symmetric_part(magnitudes, job)


def _eighth_power(cosines: Floats) -> Floats:
    with np.errstate(under="ignore"):
        for _ in range(3):
            np.square(cosines, out=cosines)
    return cosines


def _is_thin(cosines: Floats) -> bool:
    weights = _eighth_power(cosines[:: -(-len(cosines) // _PROBE_ROWS)].astype(np.float64))
    thin = weights.sum(axis=1) ** 2 < _FEWEST_NEIGHBOURS * np.square(weights).sum(axis=1)
    return bool(thin.mean() > 0.5)


def _nearest_by_angle(cosines: Floats, job: Job) -> Sparse:
    """Edges to the rows of largest absolute cosine, scaled by the largest."""
    n = len(cosines)
    count = min(_NEIGHBOURS, n)
    np.abs(cosines, out=cosines)
    columns, weights = np.empty((n, count), np.int32), np.empty((n, count), cosines.dtype)
    for place in range(count):  # For so few, this beats a partition of each row.
        columns[:, place] = cosines.argmax(axis=1)
        weights[:, place] = cosines[np.arange(n), columns[:, place]]
        cosines[np.arange(n), columns[:, place]] = 0
    weights /= np.where(weights[:, :1] > 0, weights[:, :1], 1)
    rows = np.repeat(np.arange(n), count)
    directed = sp.csr_array((weights.ravel(), (rows, columns.ravel())), (n, n))
    directed.eliminate_zeros()
    return kernels.linalg.symmetric_part(directed, job)


def _leading_pairs(C: Rows, count: int) -> tuple[Floats, Floats]:
    """The largest eigenpairs of the symmetric part of a signed matrix."""
    n = C.shape[0]
    symmetric = (C + C.T).astype(np.float64) / 2
    with serial_blas():
        if n > _LANCZOS_ROWS * count and abs(symmetric).max() > 0:
            start = np.random.default_rng(0).standard_normal(n)
            values, vectors = eigsh(symmetric, count, which="LA", v0=start, tol=1e-4)
        else:
            dense = symmetric.toarray() if sp.issparse(C) else symmetric
            values, vectors = scipy.linalg.eigh(dense, driver="evd", check_finite=False)
    return values[-count:], vectors[:, -count:]
