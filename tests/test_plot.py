import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.cluster import hierarchy

import covey
from covey import plot
from tests.estimators import make, three_groups

pytestmark = pytest.mark.interface
X, LABELS = three_groups()
DIRTY = np.vstack([X, np.full(6, 300)])


@pytest.fixture
def ax():
    plt.switch_backend("agg")
    figure, axes = plt.subplots()
    yield axes
    figure.canvas.draw()
    plt.close("all")


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_clusters_are_projected_and_outliers_crossed(ax):
    assert plot.clusters(DIRTY, make(covey.IsolationKMeans).fit(DIRTY), ax=ax) is ax
    assert len(ax.collections[0].get_offsets()) == len(X)
    assert texts(ax.get_legend().get_texts())[-1] == "outliers (1)"
    assert ax.get_xlabel().startswith("principal axis 1")


def test_two_columns_keep_their_names_and_labels_their_text(ax):
    plot.clusters(pd.DataFrame(X[:, :2], columns=["a", "b"]), np.array(list("xyz"))[LABELS], ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
    assert texts(ax.get_legend().get_texts()) == ["x (30)", "y (30)", "z (30)"]


@pytest.mark.parametrize("rows", [X[:, :1], sp.csr_array(X), X * 1e200, np.ones((90, 3))])
def test_any_rows_can_be_drawn(ax, rows):
    points = plot.clusters(rows, LABELS, ax=ax).collections[0].get_offsets()
    assert np.isfinite(points).sum() == 2 * len(X)


def test_thinning_keeps_a_small_cluster_whole(ax):
    labels = np.arange(120_000) < 10
    points = plot.clusters(np.c_[labels, labels], labels, ax=ax).collections[0].get_offsets()
    assert len(points) < 50_000
    assert points[:, 0].sum() == 10


def test_the_dendrogram_has_scipy_s_leaves(ax):
    model = make(covey.AgglomerativeClustering).fit(X)
    expected = hierarchy.dendrogram(model.linkage_matrix_, 40, "lastp", no_plot=True)["ivl"]
    assert texts(plot.dendrogram(model, ax=ax).get_xticklabels()) == expected
    assert len(np.unique(ax.collections[0].get_colors(), axis=0)) == 3 + 1


@pytest.mark.parametrize("leaves", [40, 1500])
def test_a_deep_tree_is_drawn(ax, leaves):
    Z = covey.linkage(np.arange(1500.0)[:, None] ** 2, "single")
    segments = plot.dendrogram(Z, max_leaves=leaves, ax=ax).collections[0].get_segments()
    assert len(segments) == 3 * (leaves - 1)


def test_the_affinity_of_separate_groups_is_block_diagonal(ax):
    image = plot.affinity(make(covey.SpectralClustering).fit(X), ax=ax).images[0].get_array()
    inside = np.kron(np.eye(3), np.ones((30, 30))) == 1
    assert image[inside].sum() > 100 * image[~inside].sum()


def test_anchors_are_ordered_with_their_clusters(ax):
    ties = sp.csr_array(np.eye(3)[:, [2, 0, 1]][np.arange(900) % 3])
    image = plot.affinity(ties, np.arange(900) % 3, ax=ax).images[0].get_array()
    np.testing.assert_allclose(image[[0, 100, 199]], np.eye(3))


def test_the_best_k_is_marked(ax):
    plot.selection(covey.select_k(covey.KMeans(), X, criterion="gap", random_state=0), ax=ax)
    assert texts(ax.get_legend().get_texts()) == ["best k = 3"]


def test_anomaly_scores_show_the_threshold(ax):
    forest = make(covey.IsolationForest).fit(DIRTY)
    assert plot.anomaly_scores(forest, DIRTY, ax=ax).lines[0].get_xdata()[0] == -forest.offset_
    new_ax = plot.anomaly_scores(make(covey.IsolationKMeans).fit(DIRTY))
    assert "flagged (1)" in texts(new_ax.get_legend().get_texts())


def test_mismatched_arguments_are_named():
    with pytest.raises(ValueError, match="90 rows, but 89 labels"):
        plot.clusters(X, LABELS[1:])
    with pytest.raises(ValueError, match="booleans"):
        plot.clusters(X, LABELS, outliers=LABELS)
    with pytest.raises(ValueError, match="KMeans has no linkage_matrix_"):
        plot.dendrogram(make(covey.KMeans).fit(X))
    with pytest.raises(ValueError, match="give X"):
        plot.anomaly_scores(make(covey.IsolationForest).fit(X))
