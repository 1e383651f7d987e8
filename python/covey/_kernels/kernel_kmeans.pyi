from covey._runtime import Job
from covey._typing import Floats, Integers, Sparse

def fit(
    kernel: Floats,
    start: Integers | None,
    clusters: int,
    robust: bool,
    runs: int,
    max_iter: int,
    tol: float,
    seed: int,
    job: Job,
    /,
) -> tuple[Integers, Floats, Floats, float, int]: ...
def sparse_kernel(
    a: Sparse, b_transposed: Sparse, is_gaussian: bool, gamma: float, job: Job, /
) -> Floats: ...
