"""Labels from a spectral embedding."""

from covey._lloyd import kmeans
from covey._runtime import Job
from covey._scaling import unit_rows
from covey._typing import Floats, Integers


def njw_labels(vectors: Floats, n_clusters: int, seed: int, job: Job) -> Integers:
    """k-means on the rows scaled to unit length (Ng, Jordan and Weiss, 2002)."""
    return kmeans(unit_rows(vectors, job), n_clusters, job, seed=seed, n_init=10).labels
