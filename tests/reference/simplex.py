"""Least squares on the simplex in NumPy: accelerated projected gradients on all rows at once."""

import numpy as np


def project(Z):
    """The nearest point of the simplex to each row."""
    ordered = -np.sort(-Z, axis=1)
    levels = (np.cumsum(ordered, axis=1) - 1) / np.arange(1, Z.shape[1] + 1, dtype=Z.dtype)
    return np.maximum(Z - levels.max(axis=1, keepdims=True), 0)


def least_squares(gram, linear, ridge, skip_own, start=None, tol=1e-6, max_iter=10_000):
    """Rows that minimise z (gram + ridge I) z / 2 - linear z."""
    # The projection ignores a constant in the gradient, and centring allows far longer steps.
    means = gram.mean(axis=0)
    centred = gram - means - means[:, None] + means.mean()
    linear = linear - means
    curvature = np.linalg.eigvalsh(centred)[-1] + ridge
    Z = ahead = np.full_like(linear, 1 / len(gram)) if start is None else start
    run = 0
    for _ in range(max_iter):
        moved = ahead - (ahead @ centred + ridge * ahead - linear) / curvature
        if skip_own:
            np.fill_diagonal(moved, -np.inf)
        previous, Z = Z, project(moved)
        if np.abs(Z - ahead).max() < tol:
            break
        run = 0 if np.vdot(ahead - Z, Z - previous) > 0 else run + 1
        ahead = Z + run / (run + 3) * (Z - previous)
    return Z
