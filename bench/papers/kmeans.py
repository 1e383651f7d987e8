"""The inertia of default k-means beside scikit-learn's: `python -m bench.papers.kmeans`."""

import numpy as np
import sklearn.cluster

from bench import data, tables
from covey import KMeans

SEEDS = range(20)
SETS = ("uci/iris", "shapes/a3", "shapes/d31", "large/letter", "large/usps", "text/tr41")


def row(name: str, X: np.ndarray, k: int) -> list[str]:
    ours, theirs = (
        np.array([kind(k, random_state=seed).fit(X).inertia_ for seed in SEEDS])
        for kind in (KMeans, sklearn.cluster.KMeans)
    )
    error = np.sqrt((ours.var(ddof=1) + theirs.var(ddof=1)) / len(SEEDS)) / theirs.mean()
    return [name, str(k), f"{ours.mean() / theirs.mean():.4f} ± {error:.4f}"]


if __name__ == "__main__":
    rows = [row(name, X, y.max() + 1) for name in SETS for X, y in [data.load(name)]]
    for d, k, spread in [(3, 16, 1.5), (16, 64, 1), (128, 64, 0.4)]:
        rows.append(row(f"blobs, 10k × {d}", data.blobs(10_000, d, k, spread, np.float32)[0], k))
    print(tables.table(["Set", "k", "Mean inertia over scikit-learn's"], rows))
