"""Fast clustering with C++ kernels and a scikit-learn interface.

`covey.plot` and `covey.dask` need the extras of those names, and load on first use.
"""

from importlib import import_module
from types import ModuleType

from covey import metrics
from covey._agglomerative import AgglomerativeClustering
from covey._consensus import ConsensusClustering
from covey._forest import IsolationForest
from covey._fuzzy import FuzzyCMeans
from covey._isolation_kmeans import IsolationKMeans
from covey._kernel_kmeans import KernelKMeans
from covey._kmeans import KMeans
from covey._linkage import linkage
from covey._nonnegative import NonnegativeSubspaceClustering
from covey._representation import self_representation
from covey._runtime import show_config
from covey._selection import Selection, select_k
from covey._spectral import SpectralClustering
from covey._structured_graph import StructuredGraphClustering
from covey._subspace import SubspaceClustering
from covey._symnmf import SymmetricNMF
from covey._tree_cuts import cut_tree

__all__ = [
    "AgglomerativeClustering",
    "ConsensusClustering",
    "FuzzyCMeans",
    "IsolationForest",
    "IsolationKMeans",
    "KMeans",
    "KernelKMeans",
    "NonnegativeSubspaceClustering",
    "Selection",
    "SpectralClustering",
    "StructuredGraphClustering",
    "SubspaceClustering",
    "SymmetricNMF",
    "cut_tree",
    "linkage",
    "metrics",
    "select_k",
    "self_representation",
    "show_config",
]


def __getattr__(name: str) -> ModuleType:
    if name not in ("dask", "plot"):
        raise AttributeError(f"module 'covey' has no attribute {name!r}")
    return import_module(f"covey.{name}")
