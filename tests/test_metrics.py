import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn import metrics as peer

from bench.data import blobs
from covey import metrics
from tests.reference import geometry as reference

INTERNAL = {
    metrics.silhouette: peer.silhouette_score,
    metrics.davies_bouldin: peer.davies_bouldin_score,
    metrics.calinski_harabasz: peer.calinski_harabasz_score,
}


@given(n=st.integers(30, 300), classes=st.integers(1, 25), clusters=st.integers(1, 25))
def test_external_scores_match_their_definitions(n, classes, clusters):
    rng = np.random.default_rng(n)
    true = rng.integers(classes, size=n)
    predicted = np.where(rng.random(n) < rng.random(), true, rng.integers(clusters, size=n))
    predicted = 2 * (predicted % clusters) - 3
    table = peer.cluster.contingency_matrix(true, predicted)
    (_, false_joins), (false_parts, joins) = peer.pair_confusion_matrix(true, predicted)
    precision, recall = joins / (joins + false_joins), joins / (joins + false_parts)
    expected = {
        "purity": table.max(axis=0).sum() / n,
        "rand_index": peer.rand_score(true, predicted),
        "adjusted_rand_index": peer.adjusted_rand_score(true, predicted),
        "pair_precision": precision,
        "pair_recall": recall,
        "pair_f_measure": 2 * joins / (2 * joins + false_joins + false_parts),
        "accuracy": table[linear_sum_assignment(-table)].sum() / n,
        "normalized_mutual_info": peer.normalized_mutual_info_score(true, predicted),
    }
    assert metrics.report(true, predicted) == pytest.approx(expected)
    for name, score in expected.items():
        assert getattr(metrics, name)(true, predicted) == pytest.approx(score)
    if joins:
        weighted = 5 * precision * recall / (4 * precision + recall)
        assert metrics.pair_f_measure(true, predicted, beta=2) == pytest.approx(weighted)


@pytest.mark.parametrize(
    "labels",
    [
        ["x", "x", "y", "z", "z"],
        [1, 1, "1", (1, 2), (1, 2)],
        np.array(["x", "x", "y", "z", "z"]),
        np.array([-128, -128, 0, 127, 127], np.int8),
        np.array([2**63, 2**63, 2**63 + 1, 0, 0], np.uint64),
        np.array([[0.5], [0.5], [1.5], [2], [2]]),
        pd.Series(["x", "x", "y", "z", "z"], dtype="category"),
        pl.Series(["x", "x", "y", "z", "z"]),
    ],
)
def test_labels_may_be_of_any_type(labels):
    assert set(metrics.report(labels, [0, 0, 1, 2, 2]).values()) == {1}


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, np.nan, 1], "missing"),
        (np.array([0, np.nan, 1]), "missing"),
        (["a", None, "b"], "missing"),
        (pd.Series(["a", None, "b"], dtype="string"), "missing"),
        ([], "one label a row"),
        (np.eye(3), "one label a row"),
        ([0, 1], "has 2 labels, but labels_pred has 3"),
    ],
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(ValueError, match=message):
        metrics.purity(labels, [0, 1, 1])


def test_pair_counts_do_not_overflow():
    rows = np.arange(400_000, dtype=np.int32)
    true, predicted = rows % 2, rows % 4
    assert metrics.adjusted_rand_index(true, predicted) == pytest.approx(0.5, abs=1e-5)
    assert metrics.pair_recall(true, predicted) == 99_999 / 199_999
    assert metrics.accuracy(rows, rows[::-1]) == 1
    assert metrics.accuracy(rows, true) == 2 / 400_000


def test_degenerate_partitions_are_not_flattered():
    true, alone, together = [0, 0, 1, 1], [0, 1, 2, 3], [0, 0, 0, 0]
    assert metrics.pair_precision(true, alone) == metrics.pair_f_measure(true, alone) == 0
    assert metrics.pair_recall(alone, true) == 0
    assert metrics.normalized_mutual_info(true, together) == 0
    assert metrics.adjusted_rand_index(alone, together) == 0
    for same in (alone, together):
        assert set(metrics.report(same, same).values()) == {1}
    with pytest.raises(ValueError, match="two rows"):
        metrics.rand_index([0], [0])


@pytest.mark.parametrize("score", INTERNAL)
@given(n=st.integers(20, 1500), d=st.integers(1, 20), k=st.integers(2, 15))
def test_internal_scores_match_scikit_learn(score, dtype, n, d, k):
    X, labels = blobs(n // 5 + 16 if score is metrics.silhouette else n, d, k, 2, dtype, seed=n)
    expected = INTERNAL[score](X.astype(float), labels)
    assert score(X, labels) == pytest.approx(expected, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "precomputed"])
def test_row_silhouettes_match_scikit_learn(metric):
    X, labels = blobs(333, 5, 6, 2)
    labels[17] = 99
    X = cdist(X, X) if metric == "precomputed" else X
    found = metrics.silhouette_samples(X, labels, metric=metric)
    np.testing.assert_allclose(found, peer.silhouette_samples(X, labels, metric=metric))


@pytest.mark.parametrize(
    ("n", "d", "k"), [(1000, 3, 2), (800, 3, 30), (800, 3, 200), (500, 600, 90)]
)
def test_row_silhouettes_for_few_and_many_clusters(n, d, k, dtype):
    X, labels = blobs(n, d, k, 2, dtype)
    found = metrics.silhouette_samples(X, labels, n_jobs=1)
    np.testing.assert_allclose(found, peer.silhouette_samples(X.astype(float), labels), atol=1e-5)
    np.testing.assert_array_equal(metrics.silhouette_samples(X, labels, n_jobs=7), found)


@pytest.mark.parametrize("score", [metrics.davies_bouldin, metrics.calinski_harabasz])
def test_scatter_scores_of_sparse_rows(score, dtype):
    X = sp.random_array((300, 900), density=0.02, format="csr", dtype=dtype, rng=0)
    labels = np.arange(300) % 7
    assert score(X, labels) == pytest.approx(INTERNAL[score](X.toarray().astype(float), labels))
    assert score(X[labels], labels) == score(X[labels].toarray(), labels)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_silhouettes_of_sparse_rows(metric, dtype):
    X = sp.random_array((300, 900), density=0.02, format="csr", dtype=dtype, rng=0)
    labels = np.arange(300) % 7
    expected = peer.silhouette_samples(X.toarray().astype(float), labels, metric=metric)
    found = metrics.silhouette_samples(X, labels, metric=metric)
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert metrics.silhouette(X[np.zeros(300, int)], labels, metric=metric) == 0


@pytest.mark.parametrize("score", INTERNAL)
def test_internal_scores_ignore_units_offset_format_and_threads(score):
    X, labels = blobs(1500, 3, 4, 3)
    expected = score(X, labels, n_jobs=1)
    assert score(X, labels, n_jobs=7) == expected
    for variant in (X * 1e-160, X * 1e160, X + 1.8e9, sp.csr_array(X), pd.DataFrame(X)):
        assert score(variant, labels.astype(str)) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("score", INTERNAL)
@pytest.mark.parametrize("labels", [[0, 0, 0], [0, 1, 2]])
def test_internal_scores_need_a_real_partition(score, labels):
    with pytest.raises(ValueError, match="at least 2 clusters and fewer clusters than rows"):
        score(np.eye(3), labels)


def test_degenerate_geometry_gives_the_limit():
    labels = [0, 0, 0, 1, 1, 1]
    assert metrics.davies_bouldin([[-1], [0], [1], [-2], [0], [2]], labels) == np.inf
    assert metrics.calinski_harabasz([[0.1]] * 3 + [[0.7]] * 3, labels) == np.inf
    constant = np.full((6, 2), 0.1)
    assert metrics.silhouette(constant, labels) == 0
    assert metrics.davies_bouldin(constant, labels) == np.inf
    with pytest.raises(ValueError, match="identical"):
        metrics.calinski_harabasz(constant, labels)


def test_report_prints_and_converts():
    X, labels = blobs(60, 2, 3, 9)
    scores = metrics.report(labels, labels, X)
    assert str(scores).splitlines()[0].split() == ["purity", "1.0000"]
    assert scores.to_frame().iloc[0].to_dict() == scores
    assert list(metrics.report(None, labels, X)) == [score.__name__ for score in INTERNAL]


def test_silhouette_matches_the_reference():
    X, labels = blobs(700, 6, 5, 2)
    assert metrics.silhouette(X, labels) == pytest.approx(reference.silhouette(X, labels))


@pytest.mark.parametrize("agreement", [0, 0.3, 0.9])
def test_accuracy_of_many_clusters_is_the_best_matching(agreement):
    rng = np.random.default_rng(0)
    true, noise = rng.integers(150, size=1500), rng.integers(200, size=1500)
    predicted = np.where(rng.random(1500) < agreement, true, noise)
    table = np.zeros((150, 200))
    np.add.at(table, (true, predicted), 1)
    best = table[linear_sum_assignment(table, maximize=True)].sum() / 1500
    assert metrics.accuracy(true, predicted) == metrics.accuracy(predicted, true) == best
