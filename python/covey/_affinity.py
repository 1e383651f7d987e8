"""Affinities between rows: built from features, or checked when they come precomputed.

Every affinity from here is a new symmetric, nonnegative matrix with a zero diagonal.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from covey._eigen import ROUGH, choose_n_clusters, leading_eigenpairs, relative_eigengap
from covey._memory import require_memory
from covey._native import kernels
from covey._neighbours import nearest_neighbours
from covey._parameters import check_integer, check_number, check_option
from covey._runtime import Job
from covey._scaling import rescaled, safe_scale
from covey._typing import Floats, Integers, Rows, Sparse

AFFINITIES = ("auto", "nearest_neighbors", "rbf", "precomputed")
MOST_AUTO_CLUSTERS = 20
_NEIGHBOUR_COUNTS = (5, 10, 20, 40)


class Graph(NamedTuple):
    """An affinity between nodes. In a neighbour graph, identical rows are one node."""

    weights: Rows
    node_of_row: Integers | None = None

    def per_row(self, of_nodes: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        """Labels or coordinates of the nodes, as those of the rows."""
        return of_nodes if self.node_of_row is None else of_nodes[self.node_of_row]

    def between_rows(self) -> Rows:
        """The affinity with a row for each row. A copy has edges to first rows only."""
        if self.node_of_row is None:
            return self.weights
        n_rows = len(self.node_of_row)
        firsts = np.unique(self.node_of_row, return_index=True)[1]
        edges = self.weights[self.node_of_row]
        edges = sp.csr_array((edges.data, firsts[edges.indices], edges.indptr), (n_rows, n_rows))
        return edges.maximum(edges.T)


def build_graph(
    X: Rows,
    affinity: str,
    n_clusters: int | None,
    job: Job,
    *,
    n_neighbors: int | None = None,
    gamma: float | None = None,
) -> Graph:
    """The graph that an estimator's parameters ask for. `n_clusters` is None if unknown."""
    check_option("affinity", affinity, AFFINITIES)
    if n_neighbors is not None:
        n_neighbors = check_integer("n_neighbors", n_neighbors)
    if gamma is not None:
        gamma = check_number("gamma", gamma, above=True)
    if affinity == "precomputed":
        return Graph(check_affinity(X, job))
    scale = safe_scale(X, job)
    X = rescaled(X, scale)
    if affinity == "rbf":
        return Graph(gaussian_affinity(X, gamma and gamma / scale / scale, n_clusters, job))

    firsts = kernels.linalg.first_copies(X, job)
    is_first = firsts == np.arange(len(firsts))
    node_of_row = None
    if not is_first.all():
        X, node_of_row = X[is_first], (np.cumsum(is_first) - 1)[firsts]
    if X.shape[0] == 1:
        return Graph(sp.csr_array((1, 1), dtype=X.dtype), node_of_row)
    if affinity == "auto":
        counts = _NEIGHBOUR_COUNTS if n_neighbors is None else (n_neighbors,)
        return Graph(_best_scaled_graph(X, counts, n_clusters, job), node_of_row)
    # As in scikit-learn, a row counts as one of its own neighbours.
    count = max(1, min(n_neighbors or 10, X.shape[0]) - 1)
    indices = nearest_neighbours(X, count, job)[0]
    return Graph(_undirected(indices, np.ones(indices.shape, X.dtype), job), node_of_row)


def check_affinity(matrix: Rows, job: Job) -> Rows:
    """A precomputed affinity that has passed `check_rows`, averaged with its transpose."""
    n_rows = matrix.shape[0]
    if matrix.shape[1] != n_rows:
        raise ValueError(f"a precomputed affinity must be square, got shape {matrix.shape}")
    reject_negative(matrix)
    if not sp.issparse(matrix):
        require_memory(matrix.nbytes, "A symmetric copy of the affinity", "Pass a sparse one.")
    return kernels.linalg.symmetric_part(matrix, job)


def reject_negative(matrix: Rows) -> None:
    lowest = (matrix.data if sp.issparse(matrix) else matrix).min(initial=0)
    if lowest < 0:
        raise ValueError(
            f"Negative values in data: a precomputed affinity holds similarities of at least 0, "
            f"but this one has negative entries, down to {lowest:g}"
        )


def normalised_affinity(weights: Rows, job: Job) -> Rows:
    """D^-½ W D^-½, with the storage and type of W. Isolated rows stay zero."""
    degrees = kernels.linalg.components(weights, job)[0]
    scales = 1 / np.sqrt(np.where(degrees > 0, degrees, 1))
    scales = scales.astype(weights.dtype)
    if sp.issparse(weights):
        values = weights.data * np.repeat(scales, np.diff(weights.indptr)) * scales[weights.indices]
        return sp.csr_array((values, weights.indices, weights.indptr), weights.shape)
    require_memory(weights.nbytes, "Normalising the affinity", "A sparse affinity would fit.")
    result = weights * scales
    result *= scales[:, None]
    return result


def gaussian_affinity(X: Rows, gamma: float | None, n_clusters: int | None, job: Job) -> Floats:
    n_rows = X.shape[0]
    require_memory(
        n_rows**2 * X.dtype.itemsize,
        f"A Gaussian affinity between {n_rows:,} rows",
        'affinity="nearest_neighbors" needs memory in proportion to the rows only.',
    )
    X = X.toarray() if sp.issparse(X) else X
    if gamma is None:
        sample = X[:: -(-n_rows // 512)]
        squared = np.sort(kernels.geometry.distances(sample, sample, "sqeuclidean", job))
        reach = squared[:, len(sample) // (2 * (n_clusters or 8))]
        gamma = 1 / float(np.median(reach) or squared.max() or 1)
    weights = kernels.geometry.gaussian_kernel(X, X, gamma, job)
    np.fill_diagonal(weights, 0)
    return weights


def _undirected(indices: Integers, weights: Floats, job: Job) -> Sparse:
    n_rows, count = indices.shape
    starts = np.arange(0, indices.size + 1, count, np.min_scalar_type(-max(indices.size, 2**30)))
    directed = sp.csr_array((weights.ravel(), indices.ravel(), starts), (n_rows, n_rows))
    return kernels.linalg.symmetric_part(directed, job)


def _best_scaled_graph(
    X: Rows, counts: tuple[int, ...], n_clusters: int | None, job: Job
) -> Sparse:
    indices, squared = nearest_neighbours(X, min(max(counts), X.shape[0] - 1), job)
    best, best_score = None, -np.inf
    for count in sorted({min(count, indices.shape[1]) for count in counts}, reverse=True):
        reach = np.sqrt(np.maximum(squared[:, count - 1], np.finfo(X.dtype).tiny))
        weights = np.exp(-squared[:, :count] / reach[:, None] / reach[indices[:, :count]])
        graph = _undirected(indices[:, :count], weights, job)
        wanted = (n_clusters or MOST_AUTO_CLUSTERS) + 1
        values = leading_eigenpairs(graph, wanted, job, tolerance=ROUGH)[0]
        score = relative_eigengap(values, n_clusters or choose_n_clusters(values))
        if score > best_score:
            best, best_score = graph, score
    return best
