"""Random samples of rows, in time that does not grow with the number of rows."""

import numpy as np

from covey._native import kernels
from covey._runtime import Job
from covey._typing import Floats, Integers


def rows_for_clusters(n_clusters: int) -> int:
    """A sample to seed on. A larger one reveals smaller clusters, and slows each trial on it."""
    return max(16_384, 40 * n_clusters)


class Sampler:
    """Draws row numbers by weight. A row of zero weight is as good as removed.

    Attributes
    ----------
    n_rows : the number of rows of positive weight.
    weights : their weights, or None if those are equal.
    """

    def __init__(self, n_rows: int, weights: Floats | None, seed: int, job: Job) -> None:
        self.n_rows, self.seed, self.job = n_rows, seed, job
        self.weights: Floats | None = None
        self._rows: Integers | None = None
        self._cumulative: Floats | None = None
        if weights is not None:
            if not weights.all():
                self._rows = np.flatnonzero(weights)
                self.n_rows, weights = len(self._rows), weights[self._rows]
            if weights.min() < weights.max():
                self.weights = weights / weights.max()
                self._cumulative = np.cumsum(self.weights)

    def draw(self, count: int, size: int, first: int = 0) -> Integers:
        """`count` samples, one a row. Each depends on the seed and its number, from `first`."""
        samples = kernels.forest.draw_samples(
            self.n_rows, self._cumulative, count, size, self.seed, first, self.job
        )
        return samples if self._rows is None else self._rows[samples]

    def sample(self, size: int) -> Integers:
        """At most `size` rows that stand for all without weights, in order."""
        return np.sort(self.draw(1, min(size, self.n_rows), first=-1)[0])

    def at_most(self, size: int) -> tuple[Integers, Floats | None]:
        """Rows that stand for all, and their weights. They are all the rows, if those are few."""
        if self.n_rows > size:
            return self.sample(size), None
        return np.arange(self.n_rows) if self._rows is None else self._rows, self.weights
