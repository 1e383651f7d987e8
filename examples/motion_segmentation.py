"""Tell apart the rigid objects in a video from the tracks of their feature points.

Under an affine camera, one object's tracks lie in an affine subspace of three dimensions.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from covey import SubspaceClustering
from covey.metrics import accuracy

FRAMES = 30
rng = np.random.default_rng(0)


def tracks(n_points: int) -> np.ndarray:
    """A row for each point of one turning, drifting object: its x and y in every frame."""
    points = rng.uniform(-50, 50, (n_points, 3))
    spin, drift = rng.normal(0, 0.02, 3), rng.normal(0, 1, 3)
    views = [Rotation.from_rotvec(t * spin).apply(points) + t * drift for t in range(FRAMES)]
    return (
        300
        + np.hstack([view[:, :2] for view in views])
        + rng.normal(0, 0.3, (n_points, 2 * FRAMES))
    )


sizes = (150, 80, 40)
X, objects = np.vstack([tracks(size) for size in sizes]), np.repeat(range(len(sizes)), sizes)

model = SubspaceClustering(n_clusters=3, affine=True, random_state=0).fit(X)
print(f"{len(X)} tracks of {FRAMES} frames, in objects of {np.bincount(model.labels_)}")
print(f"chosen: fidelity {model.fidelity_:.3g}, l1_ratio {model.l1_ratio_:g}")
print(f"accuracy: {accuracy(objects, model.labels_):.3f}")
