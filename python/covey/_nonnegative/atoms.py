"""The atoms of a structured graph, and the rows near and far from them."""

import numpy as np
import scipy.sparse as sp

from covey._centroids.lloyd import kmeans
from covey._graph.affinity import build_graph
from covey._kernel_matrix import Kernel, kernel_between
from covey._memory import require_memory
from covey._neighbours import nearest_neighbours, nearest_row
from covey._nonnegative.graph_learning import between_atoms
from covey._runtime import Job
from covey._scaling import rescaled
from covey._typing import Floats, Rows, Sparse

# The anchors and their embedding are learned from this many rows an anchor.
_SAMPLE_PER_ANCHOR = 32
_ANCHOR_ITERATIONS = 10
# An anchor with less than this share of the mean rows sits on outliers, and would be a component.
_LEAST_CELL = 0.125
# Below this Gaussian similarity to every atom, a row is an outlier.
_LEAST_SIMILARITY = 0.6
# Two nearest anchors would leave chance gaps between anchors, and more would bridge real ones.
_NEAREST_ANCHORS = 3


def sample_and_anchors(X: Rows, n_anchors: int, k: int, seed: int, job: Job) -> tuple[Rows, Floats]:
    """The rows to learn from, and their k-means centres."""
    n, size = X.shape[0], min(X.shape[0], _SAMPLE_PER_ANCHOR * n_anchors)
    require_memory(
        n_anchors * (size + n_anchors + X.shape[1]) * X.dtype.itemsize,
        f"StructuredGraphClustering with {n_anchors:,} anchors",
        "Use fewer anchors.",
    )
    sample = X[np.sort(np.random.default_rng(seed).choice(n, size, replace=False))]
    cells = kmeans(sample, n_anchors, job, seed=seed, max_iter=_ANCHOR_ITERATIONS)
    sizes = np.bincount(cells.labels, minlength=n_anchors)
    is_kept = sizes > _LEAST_CELL * size / n_anchors
    return sample, cells.centres[is_kept if is_kept.sum() >= k else sizes > 0]


def neighbour_graph(kernel: Kernel, X: Rows, atoms: Rows, k: int, job: Job) -> Sparse:
    """Links rows to their neighbours, or anchors that are among the nearest of the same row."""
    if X is atoms:
        return build_graph(X, "auto", k, job).between_rows()
    count, scale = min(_NEAREST_ANCHORS, len(atoms)), kernel.scale
    nearest = nearest_neighbours(rescaled(atoms, scale), count, job, rescaled(X, scale))[0]
    shares = np.tile(0.25 ** np.arange(count, dtype=X.dtype), len(nearest))
    parts = shares / shares[:count].sum(), nearest.ravel(), np.arange(0, nearest.size + 1, count)
    return between_atoms(sp.csr_array(parts, (len(nearest), len(atoms))), True, job)


def draw_in_outliers(kernel: Kernel, products: Floats, X: Rows, atoms: Rows, job: Job) -> Floats:
    """A row unlike every atom would spread over them all, so it stands in its nearest's place."""
    is_square = X is atoms
    far = np.flatnonzero(np.count_nonzero(products > _LEAST_SIMILARITY, axis=1) <= is_square)
    if not len(far):
        return products
    if is_square:
        scaled = rescaled(X, kernel.scale)
        nearest = nearest_neighbours(scaled, 2, job, scaled[far])[0][:, 1]
        products = products.copy()
    else:
        nearest = nearest_row(atoms, X[far], job)
    products[far] = kernel_between(kernel, atoms[nearest], atoms, job)
    return products
