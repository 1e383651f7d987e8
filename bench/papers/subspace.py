"""The experiments of Wang, Yan and Zhang (2017): `python -m bench.papers.subspace [NAME ...]`.

The paper's methods cut |C| + |C|ᵀ, at the one fidelity of a grid that has the least mean error by
the true labels. covey's default sees no labels.
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from bench import data, tables
from covey import SubspaceClustering
from covey.metrics import accuracy

Problem = tuple[np.ndarray, np.ndarray]
Options = dict[str, Any]

METHODS: dict[str, Options] = {
    "SSC": {"l1_ratio": 1},
    "LSR": {"l1_ratio": 0},
    "LRR": {"penalty": "nuclear"},
    "Mix": {"l1_ratio": 0.5},
}


def errors(
    problems: list[Problem], axes_per_cluster: int | None = None, **options: Any
) -> tuple[np.ndarray, float]:
    """The percentage of wrong rows in each problem, and the mean seconds of a fit."""
    found, start = [], time.perf_counter()
    for X, labels in problems:
        k = len(np.unique(labels))
        n_components = axes_per_cluster and axes_per_cluster * k
        model = SubspaceClustering(k, n_components=n_components, random_state=0, **options)
        found.append(100 - 100 * accuracy(labels, model.fit_predict(X)))
    return np.array(found), (time.perf_counter() - start) / len(problems)


def compare(
    problems: list[Problem],
    grids: dict[str, tuple[float, ...]],
    summarise: Callable[[np.ndarray], list[float]],
    **shared: Any,
) -> Iterator[list[str]]:
    """A table row for each method that `grids` names, and one for the default."""

    def row(name: str, parameters: str, wrong: np.ndarray, seconds: float) -> list[str]:
        return [name, parameters, *(f"{e:.2f}" for e in summarise(wrong)), f"{1e3 * seconds:.0f}"]

    for name, grid in grids.items():
        options = {**shared, **METHODS[name.partition(",")[0]], "affinity": "symmetric"}
        if "sparse noise" in name:
            options |= {"noise": "sparse", "tol": 0.02}
        runs = {fidelity: errors(problems, fidelity=fidelity, **options) for fidelity in grid}
        best = min(runs, key=lambda fidelity: runs[fidelity][0].mean())
        yield row(name, f"fidelity {best:g}, tuned on labels", *runs[best])
    yield row("covey", "defaults", *errors(problems, **shared))


def generated() -> str:
    levels, seeds = (0, 0.5, 1, 1.5), range(5)
    problems = [data.subspaces(250, 200, 5, 10, noise, seed) for noise in levels for seed in seeds]
    grids = {"SSC": (5, 10, 20), "Mix": (5, 10, 20), "LSR": (0.01, 0.1, 1), "LRR": (0.7, 1, 2)}
    rows = compare(problems, grids, lambda wrong: list(wrong.reshape(len(levels), -1).mean(axis=1)))
    return tables.table(["Method", "Parameters", *(f"Noise {n}" for n in levels), "ms a fit"], rows)


def hopkins(axes_per_cluster: int | None = None) -> str:
    problems = [data.load(name) for name in data.names("motion/hopkins155")]
    motions = np.array([labels.max() + 1 for _, labels in problems])
    groups = {"Two": motions == 2, "Three": motions == 3, "All": motions > 0}

    def summarise(wrong: np.ndarray) -> list[float]:
        return [f(wrong[group]) for group in groups.values() for f in (np.mean, np.median)]

    grids = dict.fromkeys(METHODS, (300.0, 3e3, 3e4, 3e5)) | {"Mix": (3e3, 3e4, 3e5)}
    rows = compare(problems, grids, summarise, affine=True, axes_per_cluster=axes_per_cluster)
    columns = [f"{group}: {figure}" for group in groups for figure in ("mean", "median")]
    return tables.table(["Method", "Parameters", *columns, "ms a fit"], rows)


def faces(subjects: int, draws: int = 2) -> str:
    X, labels = data.load("faces/extended_yale_b")
    X = (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)
    rng, problems = np.random.default_rng(0), []
    for group in np.split(np.arange(38), [10, 20, 30]):
        for _ in range(draws):
            rows = np.isin(labels, rng.choice(group, subjects, replace=False))
            problems.append((X[rows], labels[rows]))
    grids = dict.fromkeys(METHODS, (3, 10, 30, 100, 300)) | {"Mix, sparse noise": (2, 5, 20)}
    rows = compare(problems, grids, lambda wrong: [np.mean(wrong), np.median(wrong)])
    return tables.table(["Method", "Parameters", "Mean", "Median", "ms a fit"], rows)


EXPERIMENTS: dict[str, Callable[[], str]] = {
    "generated": generated,
    "hopkins": hopkins,
    "hopkins-4k": lambda: hopkins(4),
    "faces-5": lambda: faces(5),
    "faces-8": lambda: faces(8),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    for experiment in sys.argv[1:] or EXPERIMENTS:
        print(f"{experiment}: clustering error, %", EXPERIMENTS[experiment](), "", sep="\n\n")
