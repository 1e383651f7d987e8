"""Fast clustering with C++ kernels and a scikit-learn interface."""

from importlib import import_module
from typing import Any

from covey import metrics as metrics

_MODULES = {
    "AgglomerativeClustering": "_agglomerative",
    "ConsensusClustering": "_consensus",
    "FuzzyCMeans": "_fuzzy",
    "IsolationForest": "_forest",
    "IsolationKMeans": "_isolation_kmeans",
    "KMeans": "_kmeans",
    "KernelKMeans": "_kernel_kmeans",
    "NonnegativeSubspaceClustering": "_nonnegative",
    "SpectralClustering": "_spectral",
    "StructuredGraphClustering": "_structured_graph",
    "SubspaceClustering": "_subspace",
    "SymmetricNMF": "_symnmf",
    "cut_tree": "_tree_cuts",
    "linkage": "_linkage",
    "select_k": "_selection",
    "self_representation": "_representation",
    "show_config": "_runtime",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"covey.{_MODULES[name]}"), name)
