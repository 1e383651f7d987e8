"""Least squares on the simplex: each row as a convex combination of atoms."""

import numpy as np
import scipy.sparse as sp

from covey._native import kernels
from covey._runtime import Job
from covey._typing import Floats, Sparse


def convex_combinations(
    gram: Floats,
    ridge: float,
    job: Job,
    *,
    products: Floats | None = None,
    skip_own: bool = False,
    locality: float = 0,
    pull: tuple[Floats, Floats] | None = None,
    start: Sparse | None = None,
) -> Sparse:
    """The Z whose rows are nonnegative, sum to 1 and minimise ``|X - Z A|² + ridge |Z|²``.

    `gram` is ``A @ A.T`` and `products` is ``X @ A.T``, or kernel values in their place. Without
    `products` the atoms represent each other, and then, as with `skip_own`, Z has a zero diagonal.
    A shift of all rows does not change Z, so centre them before taking inner products.

    `locality` adds that many times ``sum(Z[i, j] |X[i] - A[j]|²)`` to the objective, and a pair
    `pull` = (U, V) adds ``-2 sum(Z * (U @ V.T))``. `start` is an earlier Z for a similar problem.
    """
    targets = gram if products is None else products
    rows, atoms = pull or (np.empty((len(targets), 0)), np.empty((len(gram), 0)))
    if locality:
        rows = np.column_stack([rows, np.ones(len(rows), rows.dtype)])
        atoms = np.column_stack([atoms, -locality / 2 * gram.diagonal()])
    return kernels.simplex.least_squares(
        gram,
        targets,
        1 + locality,
        np.ascontiguousarray(rows, gram.dtype),
        np.ascontiguousarray(atoms.T, gram.dtype),
        ridge,
        skip_own or products is None,
        sp.csr_array((0, len(gram)), dtype=gram.dtype) if start is None else start,
        job,
    )
