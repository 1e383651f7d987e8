"""The NLRSC paper's comparison on six sets of faces and documents, averaged over seeds."""

import argparse
from functools import partial
from typing import Any

import numpy as np

import covey
from bench.data import load
from bench.tables import table
from covey import metrics

SETS = ("faces/yale", "faces/jaffe", "faces/orl", "faces/ar", "text/tr41", "text/tr45")
SCORES = {
    "Accuracy": metrics.accuracy,
    "NMI": metrics.normalized_mutual_info,
    "Purity": metrics.purity,
}
PAPER_RECIPE = {"gamma": None, "alpha": 1, "beta": 1, "init": "random", "solver": "mu"}


def methods(n_rows: int) -> list[tuple[str, str, Any]]:
    """Each method's name, how its parameters were set, and its estimator."""
    subspace = partial(covey.SubspaceClustering, affinity="symmetric")
    graph, nlrsc = covey.StructuredGraphClustering, covey.NonnegativeSubspaceClustering
    return [
        ("Spectral", "defaults", covey.SpectralClustering),
        ("SymNMF", "defaults", covey.SymmetricNMF),
        ("RKKM", "defaults", partial(covey.KernelKMeans, robust=True)),
        ("LRR", "defaults, symmetric affinity", partial(subspace, penalty="nuclear")),
        ("SSR", "defaults, symmetric affinity", partial(subspace, penalty="simplex")),
        ("Global", "defaults", partial(graph, n_anchors=None)),
        ("SGL", "defaults, n / 2 anchors", partial(graph, n_anchors=n_rows // 2)),
        ("NLRSC", "defaults", nlrsc),
        ("NLRSC, paper's steps", "fixed", partial(nlrsc, **PAPER_RECIPE, max_iter=200, tol=0)),
    ]


def prepared(name: str) -> tuple[Any, np.ndarray]:
    """As the kernel clustering papers use them: unit rows, and for two sets z-scores first."""
    X, y = load(name)
    if name in ("faces/yale", "faces/orl"):
        X = (X - X.mean(axis=0)) / X.std(axis=0)
    if name.startswith("faces"):
        X /= np.linalg.norm(X, axis=1, keepdims=True)
    return X, y


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("-k", default="", metavar="TEXT", help="only methods whose name holds TEXT")
    options = parser.parse_args()

    results = {}
    for X, y in map(prepared, SETS):
        for name, parameters, kind in methods(len(y)):
            if options.k in name:
                runs = [
                    kind(y.max() + 1, random_state=s).fit_predict(X) for s in range(options.seeds)
                ]
                means = [
                    np.mean([score(y, labels) for labels in runs]) for score in SCORES.values()
                ]
                results.setdefault((name, parameters), []).append(means)

    columns = [name.partition("/")[2].upper() for name in SETS]
    for index, title in enumerate(SCORES):
        rows = []
        for key, means in results.items():
            values = 100 * np.array(means)[:, index]
            rows.append([*key, *(f"{value:.1f}" for value in (*values, values.mean()))])
        print(table([f"{title}, %", "Parameters", *columns, "Mean"], rows), end="\n\n")


if __name__ == "__main__":
    main()
