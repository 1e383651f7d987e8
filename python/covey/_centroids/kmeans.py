"""The k-means estimator."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from covey._base import TransformingClusterer, all_or_nothing
from covey._blockwise import Values, map_new_rows
from covey._centroids.centres import centre_distances, nearest_centre, nearest_labels
from covey._centroids.lloyd import Clustering, block_totals, kmeans_and_weights
from covey._centroids.seeding import Init, check_init, seed_centres
from covey._labels import warn_of_empty_clusters
from covey._parameters import (
    check_integer,
    check_n_clusters,
    check_number,
    check_option,
    draw_seed,
    is_auto,
)
from covey._runtime import Job
from covey._scaling import unit_rows
from covey._typing import Data, Floats, Integers, RandomState, Rows
from covey._validation import check_fit_rows, check_new_rows, check_weights

# scikit-learn's n_init="auto".
_RUNS_FROM_RANDOM_ROWS = 10


class CentreModel(TransformingClusterer):
    """What a clusterer can do once it has centres, and labels each row by the nearest."""

    cluster_centers_: Floats

    def predict(self, X: Data) -> Integers:
        """The index of each row's nearest centre."""
        return self._for_each_row(X, nearest_labels)

    def transform(self, X: Data) -> Floats:
        """The distance from each row to each centre."""
        job = self._job()
        distances = centre_distances(self._new_rows(X, job), self.cluster_centers_, job)
        if self._is_spherical():
            distances *= distances
            distances *= 0.5
        return distances

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """Minus the inertia of X, so that higher is better."""
        costs = self._for_each_row(X, lambda *arguments: nearest_centre(*arguments)[1])
        return -self._inertia(costs, check_weights(sample_weight, len(costs)))

    def _for_each_row(self, X: Data, measure: Callable[[Rows, Floats, Job], Values]) -> Values:
        def measured(rows: Rows, job: Job) -> Values:
            return measure(rows, self.cluster_centers_, job)

        # In a block, a row of zeros would be named by the wrong number.
        if self._is_spherical():
            job = self._job()
            return measured(self._new_rows(X, job), job)
        return map_new_rows(self, X, measured, sparse=True, trusts_function=True)

    def _inertia(self, costs: Floats, weights: Floats | None) -> float:
        if weights is not None:
            costs = costs[weights > 0] * weights[weights > 0]
        return self._in_metric(float(costs.sum()))

    def _is_spherical(self) -> bool:
        return False

    def _in_metric(self, squares: float) -> float:
        """1 - cos is half the squared distance between unit rows."""
        return squares / 2 if self._is_spherical() else squares

    def _on_sphere(self, X: Rows, job: Job) -> Rows:
        return unit_rows(X, job, metric="cosine") if self._is_spherical() else X

    def _new_rows(self, X: Data, job: Job) -> Rows:
        rows = check_new_rows(self, X, job, sparse=True, finite=self._must_check(X))
        return self._on_sphere(rows, job)

    def _must_check(self, X: Data) -> bool:
        """Plain arrays are checked for NaN on the way; frames now, while columns have names."""
        return type(X) is not np.ndarray or self._is_spherical()

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class KMeans(CentreModel):
    """Exact k-means by Lloyd's iteration, on dense or sparse rows.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres.
    init : {"k-means++", "random", "interpolate"} or array of shape (n_clusters, n_features)
        Greedy k-means++ (the default), distinct random rows, even steps along the diagonal of the
        data's bounding box, or the given centres.
    n_init : int or "auto", default="auto"
        Runs from different starts; the one of lowest inertia is kept. "auto" is 10 for "random"
        and otherwise 1. A start that is not random runs once.
    max_iter : int, default=300
        The most iterations in a run.
    tol : float, default=1e-4
        A run ends once the centres' squared shifts add up to at most this share of the mean
        variance of a feature, or once no label changes.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" is spherical k-means: rows and centres have unit length, and distances and
        inertia are in terms of 1 - cos.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the starts.
    n_jobs : int or None, default=-1
        Threads; -1 is every usable core. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
        Each row's nearest centre.
    inertia_ : float
        The weighted sum of the rows' squared distances from their centres.
    n_iter_ : int
        Iterations of the best run; each `partial_fit` adds one.
    cluster_weights_ : ndarray of shape (n_clusters,)
        The weight behind each centre, which `partial_fit` carries on from.

    Examples
    --------
    >>> from covey import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0.0], [1.0], [10.0], [11.0]])
    >>> sorted(model.cluster_centers_.ravel().tolist()), model.inertia_
    ([0.5, 10.5], 1.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Data = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: str = "euclidean",
        random_state: RandomState = None,
        n_jobs: int | None = -1,
        verbose: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Find the centres. A row of zero weight counts as removed, but gets a label."""
        job = self._job()
        finite = self._must_check(X) or sample_weight is not None
        X = self._on_sphere(check_fit_rows(self, X, job, sparse=True, finite=finite), job)
        weights = check_weights(sample_weight, X.shape[0])
        found, self.cluster_weights_ = self._cluster(X, weights, job)
        self.cluster_centers_, self.labels_, inertia, self.n_iter_ = found
        self.inertia_ = self._in_metric(inertia)
        warn_of_empty_clusters(self.cluster_weights_)
        return self

    @all_or_nothing
    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Move each centre to the mean of all the rows that it has been given so far.

        The first batch is clustered as by `fit`, unless `init` holds the centres. `labels_` and
        `inertia_` describe the latest batch.
        """
        job = self._job()
        if hasattr(self, "cluster_centers_"):
            X = self._on_sphere(check_new_rows(self, X, job, sparse=True), job)
        elif isinstance(self.init, str):
            return self.fit(X, sample_weight=sample_weight)
        else:
            X = self._on_sphere(check_fit_rows(self, X, job, sparse=True), job)
            n_clusters = check_integer("n_clusters", self.n_clusters)
            self.cluster_centers_ = np.array(self._init(X, n_clusters, job), dtype=X.dtype)
            self.cluster_weights_, self.n_iter_ = np.zeros(n_clusters), 0
        weights = check_weights(sample_weight, X.shape[0])
        old = self.cluster_centers_
        batch = block_totals(X, old, job, weights=weights)
        self.cluster_weights_ = self.cluster_weights_ + batch.weights
        divisors = np.where(batch.weights > 0, self.cluster_weights_, 1)[:, None]
        centres = batch.sums
        centres -= batch.weights[:, None] * old
        centres /= divisors
        centres += old
        if self._is_spherical():
            centres = unit_rows(centres, job)
        self.cluster_centers_ = centres.astype(old.dtype, copy=False)
        self.labels_, costs = nearest_centre(X, self.cluster_centers_, job)
        self.inertia_ = self._inertia(costs, weights)
        self.n_iter_ += 1
        return self

    def _is_spherical(self) -> bool:
        return check_option("metric", self.metric, ("euclidean", "cosine")) == "cosine"

    def _init(self, X: Rows, n_clusters: int, job: Job) -> Init:
        init = check_init(self.init, n_clusters, X.shape[1], job)
        return init if isinstance(init, str) else self._on_sphere(init, job)

    def _cluster(self, X: Rows, weights: Floats | None, job: Job) -> tuple[Clustering, Floats]:
        n_clusters = check_n_clusters(self.n_clusters, X.shape[0])
        init = self._init(X, n_clusters, job)
        if is_auto(self.n_init):
            n_init = _RUNS_FROM_RANDOM_ROWS if isinstance(init, str) and init == "random" else 1
        else:
            n_init = check_integer("n_init", self.n_init)
        if self._is_spherical() and isinstance(init, str) and init == "interpolate":
            init = unit_rows(seed_centres(X, n_clusters, job, init=init, weights=weights), job)
        return kmeans_and_weights(
            X,
            n_clusters,
            job,
            seed=draw_seed(self.random_state),
            init=init,
            n_init=n_init,
            weights=weights,
            max_iter=check_integer("max_iter", self.max_iter),
            tol=check_number("tol", self.tol),
            spherical=self._is_spherical(),
        )
