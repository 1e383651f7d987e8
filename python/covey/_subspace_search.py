"""Choose a self-representation's weights and affinity without labels.

Each candidate graph is cut into clusters, and each partition is then measured on every graph. Its
regret on a graph is its normalised cut there over the least that any partition has there. The
partition whose worst regret is least wins: a graph's own flaws make only its own partition look
good, while the true clusters are a good cut of all graphs.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from covey._dictionary import Dictionary
from covey._eigen import ROUGH, leading_eigenpairs, relative_eigengap
from covey._graph_labels import njw_labels
from covey._representation import Model
from covey._runtime import Job
from covey._subspace_graphs import Candidate, Trial, build_candidate
from covey._typing import Floats, Integers, Rows

# Up to this many rows, candidates may be dense. Beyond it they are sparse, and chosen on a sample.
MOST_DENSE_ROWS = 5000
_SAMPLE_ROWS = 2000
_SAMPLE_ROWS_PER_CLUSTER = 50
# Ridge candidates halve the weight of the principal axes from this many a cluster on.
_AXES_PER_CLUSTER = (1, 2, 3, 4)
# The same, as numbers of axes, while the number of clusters is open.
_AXES = (4, 8, 16, 32, 64)
_SPARSE_L1_RATIO = 0.9
_SPARSE_FIDELITY = 20.0
# Keeps the energy that is left outside some axes from counting as zero.
_LEAST_SHARE = 1e-5
# Keeps regrets finite on a graph that some partition does not cut at all.
_LEAST_CUT = 1e-6
_EIGENVECTOR_TOLERANCE = 3e-3


class Search(NamedTuple):
    """What the user fixed. None and "auto" are left to choose."""

    model: Model
    fidelity: float | None
    l1_ratio: float | None
    affinity: str
    is_large: bool
    seed: int

    def best_partition(self, dictionary: Dictionary, k: int) -> tuple[Candidate, Integers]:
        sample = self._sample(dictionary, k)
        candidates = list(self._candidates(sample, [m * k for m in _AXES_PER_CLUSTER], k))
        partitions = [partition(candidate, k, self.seed) for candidate in candidates]
        best = 0
        if len(candidates) > 1:
            cuts = np.array([_normalised_cuts(c.weights, partitions, k) for c in candidates])
            cuts += _LEAST_CUT
            best = int((cuts / cuts.min(axis=1, keepdims=True)).max(axis=0).argmin())
        if sample is dictionary:
            return candidates[best], partitions[best]
        winner = self._on_all_rows(candidates[best], dictionary, k)
        return winner, partition(winner, k, self.seed)

    def clearest(self, dictionary: Dictionary, counts: Sequence[int]) -> tuple[Candidate, int]:
        """The candidate, perhaps on a sample, and the count with the largest relative eigengap."""
        most, best_gap = max(counts), -np.inf
        for candidate in self._candidates(self._sample(dictionary, most), _AXES, most):
            job = dictionary.job.quiet()
            values = leading_eigenpairs(candidate.weights, most + 1, job, tolerance=ROUGH)[0]
            gap, count = max((relative_eigengap(values, k), k) for k in counts)
            if gap > best_gap:
                best_gap, best = gap, (candidate, count)
        return best

    def partitions(self, dictionary: Dictionary, counts: Sequence[int]) -> list[Integers]:
        """Labels for several numbers of clusters, from one graph."""
        candidate = self.clearest(dictionary, [k for k in counts if k > 1] or counts)[0]
        candidate = self._on_all_rows(candidate, dictionary, max(counts))
        return [partition(candidate, k, self.seed) for k in counts]

    def _stays_sparse(self) -> bool:
        model = self.model
        return self.is_large and model.penalty != "nuclear" and self.l1_ratio != 0

    def _sample(self, dictionary: Dictionary, k: int) -> Dictionary:
        size = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER * k)
        if not self._stays_sparse() or self.fidelity is not None or size >= dictionary.size:
            return dictionary
        rows = np.random.default_rng(self.seed).choice(dictionary.size, size, replace=False)
        return dictionary.subset(np.sort(rows))

    def _on_all_rows(self, candidate: Candidate, dictionary: Dictionary, k: int) -> Candidate:
        if candidate.trial.dictionary is dictionary:
            return candidate
        trial = Trial(self.model, dictionary, candidate.trial.fidelity, candidate.trial.l1_ratio)
        return build_candidate(trial, candidate.affinity, k, may_swap=False)

    def _candidates(
        self, dictionary: Dictionary, axes: Sequence[int], k: int
    ) -> Iterator[Candidate]:
        weights = self._weights(dictionary, axes)
        for fidelity, l1_ratio in dictionary.job.track(weights, "candidates", len(weights)):
            trial = Trial(self.model, dictionary, fidelity, l1_ratio)
            for affinity in self._affinities(l1_ratio):
                yield build_candidate(trial, affinity, k, may_swap=self.affinity == "auto")

    def _is_mixed(self) -> bool:
        """Whether ridge candidates and a sparse one compete."""
        model = self.model
        is_plain = model.penalty == "elastic_net" and not model.sparse_noise
        return is_plain and self.l1_ratio is None and not self.is_large

    def _affinities(self, l1_ratio: float) -> list[str]:
        if self.affinity != "auto":
            return [self.affinity]
        if self.model.penalty == "nuclear" or l1_ratio == 0:
            return ["angular"]
        return ["scaled"] if self.is_large or self._is_mixed() else ["scaled", "angular"]

    def _weights(self, dictionary: Dictionary, axes: Sequence[int]) -> list[tuple[float, float]]:
        """The pairs of fidelity and l1_ratio to try."""
        model = self.model
        if model.penalty == "nuclear" or self.l1_ratio == 0:
            return [(fidelity, 0.0) for fidelity in self._ridge_fidelities(dictionary, axes)]
        if self._is_mixed():
            # The l1 norm is constant on convex combinations, so it adds little to an affine model.
            sparse = [] if model.affine else [(self.fidelity or _SPARSE_FIDELITY, _SPARSE_L1_RATIO)]
            return [(f, 0.0) for f in self._ridge_fidelities(dictionary, axes)] + sparse
        # For the same reason, any ridge would spread an affine row over its whole cluster.
        l1_ratio = self.l1_ratio or (1.0 if model.affine and self.is_large else _SPARSE_L1_RATIO)
        return [(fidelity, l1_ratio) for fidelity in self._sparse_fidelities(dictionary, axes)]

    def _ridge_fidelities(self, dictionary: Dictionary, axes: Sequence[int]) -> list[float]:
        """λ = 1/Λ for the eigenvalue after each number of axes, and tenfold steps past the last."""
        if self.fidelity is not None:
            return [self.fidelity]
        eigenvalues = dictionary.spectrum.eigenvalues
        if len(eigenvalues) == 0:
            return [_SPARSE_FIDELITY]
        # The constant vector is an affine model's first axis.
        axes = [count - self.model.affine for count in axes]
        within = [count for count in axes if count < len(eigenvalues)]
        beyond = eigenvalues[-1] / 10.0 ** np.arange(1, len(axes) - len(within) + 1)
        fidelities = dictionary.unit / np.r_[eigenvalues[within], beyond]
        if self.model.sparse_noise:  # A norm pulls as its square does, over the residual's length.
            fidelities[: len(within)] *= np.sqrt(_shares_beyond(dictionary, within))
        return fidelities.tolist()

    def _sparse_fidelities(self, dictionary: Dictionary, axes: Sequence[int]) -> list[float]:
        """Fidelities in step with the energy of the rows, and of what the leading axes leave."""
        if self.fidelity is not None:
            return [self.fidelity]
        if self.model.sparse_noise:
            return [_SPARSE_FIDELITY / 4, _SPARSE_FIDELITY]
        whole, *rests = _shares_beyond(dictionary, [0, *axes[:2]])
        fidelities = [_SPARSE_FIDELITY / whole]
        for rest in rests:
            if (fidelity := _SPARSE_FIDELITY / 2 / rest) > 3 * fidelities[-1]:
                fidelities.append(fidelity)
        return fidelities


def partition(candidate: Candidate, k: int, seed: int) -> Integers:
    """Spectral labels of the graph's rows, and -1 for rows without an edge."""
    W, job = candidate.weights, candidate.trial.dictionary.job
    linked = W.sum(axis=1) > 0
    if k >= np.count_nonzero(linked):
        return np.where(linked, np.cumsum(linked) - 1, -1)
    labels = np.full(len(linked), -1)
    labels[linked] = njw_labels(_embedding(W, k, candidate.affinity, job)[linked], k, seed, job)
    return labels


def _embedding(W: Rows, k: int, affinity: str, job: Job) -> Floats:
    count = 2 * k if affinity == "neighbors" else k
    values, vectors = leading_eigenpairs(W, count, job, tolerance=_EIGENVECTOR_TOLERANCE)
    if count == k:
        return vectors
    # So few edges often leave no gap after the k-th eigenvalue. A diffusion for that eigenvalue's
    # lifetime keeps the next vectors where it is so, and damps them where there is a gap.
    rates = np.maximum(1 - values, 0)
    with np.errstate(under="ignore"):
        return np.asarray(vectors * np.exp(-rates / (rates[k - 1] + _LEAST_CUT)))


def _normalised_cuts(W: Rows, partitions: list[Integers], k: int) -> Floats:
    """For each partition, the mean share of a cluster's edges that leave it.

    Rows without a label make up a group of their own, and an empty cluster counts as all cut.
    """
    n, count = W.shape[0], len(partitions)
    groups = np.array(partitions) % (k + 1) + (k + 1) * np.arange(count)[:, None]
    starts = np.arange(0, groups.size + 1, count)
    members = sp.csr_array(
        (np.ones(groups.size, W.dtype), groups.T.ravel(), starts), (n, count * (k + 1))
    )
    flows = members.T @ (members.T @ W).T
    flows = (flows.toarray() if sp.issparse(flows) else flows).reshape(count, k + 1, count, k + 1)
    flows = flows[np.arange(count), :k, np.arange(count)].astype(np.float64)
    leaving = (flows * (1 - np.eye(k, k + 1))).sum(axis=2)
    volumes = flows.sum(axis=2)
    shares = np.divide(leaving, volumes, out=np.ones_like(volumes), where=volumes > 0)
    return np.asarray(shares.mean(axis=1))


def _shares_beyond(dictionary: Dictionary, axes: Sequence[int]) -> list[float]:
    """The share of the rows' energy that lies outside each number of leading axes."""
    eigenvalues = dictionary.spectrum.eigenvalues / (dictionary.unit * dictionary.size)
    least = _LEAST_SHARE * (float(eigenvalues.sum()) or 1)
    return [max(float(eigenvalues[count:].sum()), least) for count in axes]
