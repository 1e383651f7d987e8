from covey._runtime import Job
from covey._typing import Floats, Integers, Rows

def draw_samples(
    rows: int,
    cumulative_weights: Floats | None,
    trees: int,
    size: int,
    seed: int,
    first_tree: int,
    job: Job,
    /,
) -> Integers: ...
def grow(
    X: Rows, samples: Integers, max_features: int, seed: int, first_tree: int, job: Job, /
) -> tuple[Integers, Floats, Floats, Integers]: ...
def score(
    X: Rows, nodes: Integers, thresholds: Floats, ranges: Floats, starts: Integers, job: Job, /
) -> Floats: ...
def explain(
    X: Rows, nodes: Integers, thresholds: Floats, ranges: Floats, starts: Integers, job: Job, /
) -> Floats: ...
