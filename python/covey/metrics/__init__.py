"""Scores of a clustering: against known labels, or from the data alone."""

from covey.metrics._external import (
    accuracy,
    adjusted_rand_index,
    normalized_mutual_info,
    pair_f_measure,
    pair_precision,
    pair_recall,
    purity,
    rand_index,
)
from covey.metrics._internal import (
    calinski_harabasz,
    davies_bouldin,
    silhouette,
    silhouette_samples,
)
from covey.metrics._report import Report, report

__all__ = [
    "Report",
    "accuracy",
    "adjusted_rand_index",
    "calinski_harabasz",
    "davies_bouldin",
    "normalized_mutual_info",
    "pair_f_measure",
    "pair_precision",
    "pair_recall",
    "purity",
    "rand_index",
    "report",
    "silhouette",
    "silhouette_samples",
]
