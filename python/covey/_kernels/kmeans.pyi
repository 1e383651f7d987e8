from covey._runtime import Job
from covey._typing import Floats, Integers, Rows, Sparse

def nearest_centres(rows: Rows, centres: Floats, job: Job, /) -> tuple[Integers, bool]: ...
def assigned_distances(rows: Rows, centres: Floats, labels: Integers, job: Job, /) -> Floats: ...
def centre_distances(rows: Sparse, centres: Floats, job: Job, /) -> Floats: ...
def plus_plus(
    rows: Rows, weights: Floats | None, clusters: int, runs: int, seed: int, job: Job, /
) -> Integers: ...
def lloyd(
    rows: Rows,
    weights: Floats | None,
    starts: Floats,
    clusters: int,
    max_iterations: int,
    tolerance: float,
    cutoff: float,
    spherical: bool,
    job: Job,
    /,
) -> tuple[Floats, Integers, float, int, Floats]: ...
def cluster_totals(
    rows: Rows, weights: Floats | None, labels: Integers, clusters: int, job: Job, /
) -> tuple[Floats, Floats]: ...
