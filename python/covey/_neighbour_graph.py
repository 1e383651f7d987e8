"""Sparse graphs that join each of a set of distinct rows to its nearest neighbours."""

import numpy as np
import scipy.sparse as sp

from covey._eigen import ROUGH, leading_eigenpairs, relative_eigengap
from covey._native import kernels
from covey._neighbours import nearest_neighbours
from covey._runtime import Job
from covey._typing import Booleans, Floats, Integers, Rows, Sparse

NEIGHBOUR_COUNTS = (5, 10, 20, 40)
# An edge as long as its ends' mean distances to their neighbours weighs exp(-_SHARPNESS).
_SHARPNESS = 2
# No edge weighs less than exp(-_MOST_DECAY), or a few outliers would be a cluster of their own.
_MOST_DECAY = 5
# A component below this share of an average cluster may be an accident of too few neighbours.
_FRAGMENT_SHARE = 0.1


def connectivity_graph(X: Rows, n_neighbors: int, job: Job) -> Sparse:
    """scikit-learn's graph: a row is one of its own neighbours, and a one-way edge weighs ½."""
    indices = nearest_neighbours(X, max(1, min(n_neighbors, X.shape[0]) - 1), job)[0]
    return _undirected(indices, np.ones(indices.shape, X.dtype), job)


def locally_scaled_graph(X: Rows, counts: tuple[int, ...], n_clusters: range, job: Job) -> Sparse:
    """Of the graphs with these neighbour counts, the one with the best gap at any `n_clusters`."""
    graphs = _candidates(X, counts, n_clusters, job)
    if len(graphs) == 1:
        return graphs[0]

    def clarity(graph: Sparse) -> float:
        values = leading_eigenpairs(graph, n_clusters[-1] + 1, job, tolerance=ROUGH)[0]
        return max(relative_eigengap(values, k) for k in n_clusters)

    return max(graphs, key=clarity)


def _candidates(X: Rows, counts: tuple[int, ...], n_clusters: range, job: Job) -> list[Sparse]:
    """The graphs that could win, widest first. Each holds the edges of the next."""
    indices, squared = nearest_neighbours(X, min(max(counts), X.shape[0] - 1), job)
    lengths = np.sqrt(squared, out=squared)
    graphs: list[Sparse] = []
    for count in sorted({min(count, indices.shape[1]) for count in counts}, reverse=True):
        near = np.ascontiguousarray(indices[:, :count])
        graph = _undirected(near, _scaled_weights(near, lengths[:, :count]), job)
        components = kernels.linalg.components(graph, job)[1]
        sizes = np.bincount(components)
        fragments = sizes < _FRAGMENT_SHARE * len(components) / n_clusters[-1]
        if graphs and (len(sizes) > n_clusters[-1] or _are_stray(fragments, components, indices)):
            break
        if len(sizes) >= n_clusters[-1]:
            return [graph]
        graphs.append(graph)
    return graphs


def _scaled_weights(indices: Integers, lengths: Floats) -> Floats:
    """exp(-d² / (r_i r_j)), sharpened, with r the mean distance from a row to its neighbours."""
    reach = np.maximum(lengths.mean(axis=1), np.sqrt(np.finfo(lengths.dtype).tiny))
    weights: Floats = np.take(1 / reach, indices)
    weights *= lengths
    weights *= lengths
    weights *= (-_SHARPNESS / reach)[:, None]
    np.maximum(weights, -_MOST_DECAY, out=weights)
    return np.exp(weights, out=weights)


def _are_stray(fragments: Booleans, components: Integers, indices: Integers) -> bool:
    """Whether a fragment is near enough to the rest for one of its rows to be their neighbour."""
    if not fragments.any():
        return False
    in_fragment = fragments[components]
    return bool((in_fragment[indices].any(axis=1) & ~in_fragment).any())


def _undirected(indices: Integers, weights: Floats, job: Job) -> Sparse:
    n_rows, count = indices.shape
    starts = np.arange(0, indices.size + 1, count, sp.get_index_dtype(maxval=indices.size))
    directed = sp.csr_array((weights.ravel(), indices.ravel(), starts), (n_rows, n_rows))
    return kernels.linalg.symmetric_part(directed, job)
