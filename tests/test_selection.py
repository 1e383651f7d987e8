import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN

import covey
from bench.data import blobs
from covey import metrics, select_k
from tests.estimators import CLUSTERERS, make, same_partition, three_groups

pytestmark = pytest.mark.interface
CRITERIA = ["silhouette", "calinski_harabasz", "gap"]
X, LABELS = three_groups()


@pytest.mark.parametrize("kind", CLUSTERERS)
def test_every_clusterer_finds_three_groups(kind):
    estimator = make(kind, n_clusters=2)
    found = select_k(estimator, X, [4, 2, 3], random_state=0)
    assert (found.best_k, list(found.scores)) == (3, [2, 3, 4])
    assert same_partition(found.labels, LABELS)
    assert found.scores[3] == pytest.approx(metrics.silhouette(X, LABELS))
    assert estimator.n_clusters == 2
    assert not hasattr(estimator, "labels_")


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_each_criterion_finds_the_blobs(criterion, scale):
    rows = scale * blobs(400, 5, 6, 8)[0]
    found = select_k(covey.KMeans(), rows, criterion=criterion, random_state=0)
    assert found.best_k == 6
    assert (
        found.scores == select_k(covey.KMeans(), rows, criterion=criterion, random_state=0).scores
    )


@pytest.mark.parametrize("criterion", CRITERIA)
def test_outliers_stay_out_of_the_scores(criterion):
    dirty = np.vstack([X, np.random.default_rng(0).uniform(-900, 900, (4, 6))])
    found = select_k(covey.IsolationKMeans(), dirty, [2, 3], criterion=criterion, random_state=0)
    assert (found.best_k, len(found.labels)) == (3, len(dirty))
    assert same_partition(found.labels[: len(X)], LABELS)


def test_the_gap_statistic_finds_no_clusters_in_one_blob():
    rows = blobs(300, 3, 1, 0)[0]
    assert select_k(covey.KMeans(), rows, range(1, 7), criterion="gap", random_state=0).best_k == 1


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(("name", "k"), [("s1", 15), ("d31", 31)])
def test_many_close_clusters(real_data, criterion, name, k):
    rows = real_data(f"shapes/{name}")[0]
    for seed in range(2):
        candidates = range(k - 2, k + 3)
        found = select_k(covey.KMeans(), rows, candidates, criterion=criterion, random_state=seed)
        assert found.best_k == k


def test_samples_sparse_rows_and_distances():
    assert select_k(covey.KMeans(), sp.csr_array(X), sample_size=60, random_state=0).best_k == 3
    on_distances = covey.AgglomerativeClustering(metric="precomputed", linkage="average")
    assert select_k(on_distances, cdist(X, X), sample_size=60, random_state=0).best_k == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"candidates": []}, "empty"),
        ({"candidates": [1, 2]}, "each candidate must be an integer from 2 to 89"),
        ({"criterion": "elbow"}, "criterion"),
        ({"estimator": DBSCAN()}, "no n_clusters"),
        ({"estimator": covey.SpectralClustering(affinity="precomputed")}, "precomputed"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        select_k(**{"estimator": covey.KMeans(), "X": np.abs(X), **arguments})
