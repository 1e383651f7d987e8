"""Cluster scikit-learn's handwritten digits with each of covey's five kernels."""

import time

from sklearn.datasets import load_digits

import covey

X, digits = load_digits(return_X_y=True)
models = [
    ("isolation forest", covey.IsolationKMeans(10, random_state=0)),
    ("Lloyd iterations", covey.KMeans(10, random_state=0)),
    ("Lance-Williams", covey.AgglomerativeClustering(10)),
    (
        "ADMM",
        covey.SubspaceClustering(10, l1_ratio=0.9, fidelity=50, solver="admm", random_state=0),
    ),
    ("multiplicative updates", covey.NonnegativeSubspaceClustering(10, random_state=0)),
    ("multiplicative updates", covey.SymmetricNMF(10, random_state=0)),
]

covey.show_config()
print(f"\n{len(X)} images of {X.shape[1]} pixels\n")
print(f"{'estimator':31}{'kernel':24}{'accuracy':>9}{'ARI':>7}{'NMI':>7}{'seconds':>9}")
for kernel, model in models:
    start = time.perf_counter()
    labels = model.fit_predict(X)
    seconds = time.perf_counter() - start
    scores = covey.metrics.report(digits, labels)
    print(
        f"{type(model).__name__:31}{kernel:24}{scores['accuracy']:9.3f}"
        f"{scores['adjusted_rand_index']:7.3f}{scores['normalized_mutual_info']:7.3f}{seconds:9.3f}"
    )
