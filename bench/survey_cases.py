"""The survey's cases: the families' own contenders, on data that no other benchmark uses."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from bench.case import Case
from bench.speed import forest, fuzzy, kmeans, linkage, metrics, nonnegative, spectral, subspace

K = 6
SMALL, MEDIUM, LARGE = (110, 7), (9000, 37), (900_000, 6)
Loader = Callable[[], Any]


class Entry(NamedTuple):
    call: str
    name: str
    case: Case
    is_table: bool


def skewed(n: int, d: int, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping clusters of unequal size and shape, with heavy tails, away from the origin."""
    rng = np.random.default_rng(7)
    labels = np.r_[np.arange(K), rng.choice(K, n - K, p=np.arange(2, K + 2) / sum(range(2, K + 2)))]
    centres, widths = rng.normal(20, 9 / d**0.5, (K, d)), rng.uniform(0.4, 1.4, (K, d))
    return (centres[labels] + widths[labels] * rng.laplace(size=(n, d))).astype(dtype), labels


def documents(n: int, d: int, dtype: Any) -> tuple[Any, np.ndarray]:
    """Counts of 40 words a row, half of them from the row's topic."""
    rng = np.random.default_rng(7)
    labels = np.arange(n) % K
    words = (d * rng.random((n, 40)) ** 3).astype(np.int32)
    words[:, :20] = (words[:, :20] + d // K * labels[:, None]) % d
    rows = np.repeat(np.arange(n, dtype=np.int32), 40)
    return sp.csr_array((np.ones(words.size, dtype), (rows, words.ravel())), (n, d)), labels


def rows_of(load: Loader) -> Loader:
    return lambda: load()[0]


def linking(method: str, *peers: str) -> Callable[[Loader], Case]:
    return lambda load: linkage.linking("", rows_of(load), method, *peers)


def applying(method: str) -> Callable[[Loader], Case]:
    return lambda load: kmeans.apply(method, "", rows_of(load), K)


def forest_call(method: str, peers: tuple[str, ...]) -> Callable[[Loader], Case]:
    return lambda load: forest.forest_case("", load, method, sample_size=100, peers=peers)


def scoring(scores: tuple[Any, ...]) -> Callable[[Loader], Case]:
    return lambda load: metrics.case("", load, scores[:2])


def default_kmeans(load: Loader) -> Case:
    return kmeans.default_fit("", rows_of(load), K)


def default_spectral(load: Loader) -> Case:
    return spectral.case("", load, {}, "lobpcg")


ALL_SIZES, QUADRATIC, CUBIC = (SMALL, MEDIUM, LARGE), (SMALL, MEDIUM), (SMALL, (900, 37))
FASTCLUSTER = "fastcluster", "fastcluster vector"
DENSE: dict[str, tuple[Callable[[Loader], Case], tuple[tuple[int, int], ...]]] = {
    "KMeans.fit": (default_kmeans, ALL_SIZES),
    **{f"KMeans.{name}": (applying(name), ALL_SIZES) for name in ("predict", "transform", "score")},
    "FuzzyCMeans.fit": (
        lambda load: fuzzy.case("", rows_of(load), K, 1.6),
        (SMALL, MEDIUM, (150_000, 6)),
    ),
    **{
        f"IsolationForest.{name}": (forest_call(name, forest.ONLY_CONIFEREST), ALL_SIZES)
        for name in ("fit", "score_samples")
    },
    "IsolationForest.explain": (forest_call("explain", forest.ONLY_CONIFEREST), QUADRATIC),
    "IsolationKMeans.fit": (lambda load: forest.kmeans_case("", load, K, plain=False), QUADRATIC),
    "single linkage": (linking("single", "quitefastmst"), (SMALL, MEDIUM, (150_000, 6))),
    "average linkage": (linking("average", "fastcluster"), QUADRATIC),
    "Ward linkage": (linking("ward", *FASTCLUSTER), QUADRATIC),
    "median linkage": (linking("median", *FASTCLUSTER), QUADRATIC),
    "SpectralClustering.fit": (default_spectral, QUADRATIC),
    "SubspaceClustering.fit": (lambda load: subspace.clustering("", load), CUBIC),
    "self_representation": (lambda load: subspace.elastic_net("", load), (SMALL, (3000, 37))),
    "KernelKMeans.fit": (
        lambda load: nonnegative.kernel_kmeans_case("", load, K),
        (SMALL, (3000, 37)),
    ),
    "NonnegativeSubspaceClustering.fit": (lambda load: nonnegative.nlrsc_case("", load, K), CUBIC),
    "StructuredGraphClustering.fit": (
        lambda load: nonnegative.structured_case("", load, K, 50),
        CUBIC,
    ),
    "silhouette": (scoring(metrics.SILHOUETTE), QUADRATIC),
    "davies_bouldin": (scoring(metrics.DAVIES_BOULDIN), ALL_SIZES),
    "calinski_harabasz": (scoring(metrics.CALINSKI_HARABASZ), ALL_SIZES),
}
SPARSE = {
    "KMeans.fit": (default_kmeans, (40_000, 3000)),
    "KMeans.predict": (applying("predict"), (40_000, 3000)),
    "KMeans.transform": (applying("transform"), (40_000, 3000)),
    "IsolationForest.score_samples": (
        forest_call("score_samples", forest.ONLY_SCIKIT),
        (40_000, 3000),
    ),
    "SpectralClustering.fit": (default_spectral, (5000, 3000)),
    "silhouette": (scoring(metrics.SILHOUETTE), (5000, 3000)),
}


def entries() -> Iterator[Entry]:
    for call, (make, shapes) in DENSE.items():
        for n, d in shapes:
            for dtype in ("float64", "float32"):
                case = make(partial(skewed, n, d, dtype))
                yield Entry(call, f"{call}, {n:,} × {d}, {dtype}", case, True)
    for call, (make, (n, d)) in SPARSE.items():
        case = make(partial(documents, n, d, "float64"))
        yield Entry(f"{call}, sparse", f"{call}, sparse {n:,} × {d:,}", case, False)
