"""Simulate the forest's table of cut-offs: `python -m bench.papers.forest_cutoff`."""

import numpy as np

from covey import IsolationForest
from covey._isolation.cutoff import CLEAN_SHARE, DIMENSIONS, SAMPLE_SIZES


def clean_quantile(X: np.ndarray, sample_size: int) -> float:
    """The higher of the quantiles on new rows and on the rows that the forests were fitted to."""
    rng = np.random.default_rng(0)
    forests = int(np.clip(4096 // sample_size, 1, 150))
    new, seen = [], []
    for seed in range(forests):
        rows = X[rng.choice(len(X), sample_size if sample_size < 256 else 80_000, replace=False)]
        forest = IsolationForest(max_samples=sample_size, random_state=seed)
        forest.fit(rows)
        new.append(forest.score_samples(X[rng.integers(len(X), size=20_000 // forests)]))
        seen.append(forest.score_samples(rows[: 20_000 // forests]))
    return max(-np.quantile(np.concatenate(scores), CLEAN_SHARE) for scores in (new, seen))


def main() -> None:
    rng = np.random.default_rng(0)
    for d in DIMENSIONS:
        clean = [draw((100_000, d), np.float32) for draw in (rng.standard_normal, rng.random)]
        row = [max(clean_quantile(X, size) for X in clean) for size in SAMPLE_SIZES]
        print(f"[{', '.join(f'{value:.3f}' for value in row)}],")


if __name__ == "__main__":
    main()
