"""Which eigenvectors show clusters. Both rules weigh the columns of a matrix; 0 drops one."""

import numpy as np

from covey._affinity import sample_rows
from covey._typing import Floats

# The mixtures are fitted to histograms of so many bins, which also bounds how narrow a Gaussian is.
_BINS = 64
_MOST_GAUSSIANS = 8
_EM_STEPS = 25
# A vector is relevant from this share of the best vector's relevance on.
_RELEVANT_SHARE = 0.5
# The entropy sums over all pairs of so many rows.
_ENTROPY_ROWS = 300


def relevance_weights(vectors: Floats, n_clusters: int) -> Floats:
    """By how much better a mixture of Gaussians explains a vector's entries than one does.

    After Xiang and Gong (2008). The Gaussians share one variance: with their own, a vector that is
    merely zero on most rows would win.
    """
    bins = np.minimum(_unit_range(vectors) * _BINS, _BINS - 1).astype(np.intp)
    shares = np.array([np.bincount(column, minlength=_BINS) for column in bins.T]) / len(bins)
    mixed = _log_likelihood(shares, min(max(n_clusters, 2), _MOST_GAUSSIANS))
    gains = np.maximum(mixed - _log_likelihood(shares, 1), 0)
    if not gains.any():
        return np.ones(len(gains))
    relevance = gains / gains.max()
    return np.where(relevance >= _RELEVANT_SHARE, relevance, 0)


def entropy_weights(vectors: Floats, count: int) -> Floats:
    """1 for the `count` vectors without which the rows' similarities have the most entropy.

    After Zhao et al. (2010).
    """
    sample = _unit_range(vectors)[sample_rows(len(vectors), _ENTROPY_ROWS)].T.astype(np.float32)
    first, second = np.triu_indices(sample.shape[1], 1)
    parts = (sample[:, first] - sample[:, second]) ** 2
    total = parts.sum(axis=0)
    entropies = np.array([_entropy(np.sqrt(np.maximum(total - part, 0))) for part in parts])
    weights = np.zeros(len(parts))
    weights[np.argsort(-entropies, kind="stable")[:count]] = 1
    return weights


def _unit_range(vectors: Floats) -> Floats:
    low, spans = vectors.min(axis=0), np.ptp(vectors, axis=0)
    return np.asarray((vectors - low) / np.where(spans > 0, spans, 1))


def _log_likelihood(shares: Floats, n_gaussians: int) -> Floats:
    """The mean log-likelihood, up to a constant, of a mixture fitted to each histogram."""
    positions = np.arange(_BINS) + 0.5
    nearest = np.arange(_BINS) * n_gaussians // _BINS
    owned = shares[:, None] * (nearest == np.arange(n_gaussians)[:, None])
    for _ in range(_EM_STEPS):
        masses = owned.sum(axis=2, keepdims=True) + 1e-300
        squares = (positions - (owned * positions).sum(axis=2, keepdims=True) / masses) ** 2
        variances = (owned * squares).sum(axis=(1, 2), keepdims=True) + 1
        parts = masses * np.exp(np.maximum(-squares / (2 * variances), -600)) / np.sqrt(variances)
        densities = parts.sum(axis=1)
        owned = parts * (shares / densities)[:, None]
    return np.asarray((shares * np.log(densities)).sum(axis=1))


def _entropy(distances: Floats) -> float:
    """Of similarities that are ½ at the mean distance. It is low if pairs are near or far."""
    if not distances.any():
        return np.inf
    similar = np.clip(np.exp2(-distances / distances.mean()), 1e-6, 1 - 1e-6)
    return float(-(similar * np.log(similar) + (1 - similar) * np.log(1 - similar)).mean())
