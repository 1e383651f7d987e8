"""Pictures of clusterings. Needs matplotlib, which the `plot` extra installs.

Each function draws on `ax`, or on a new figure, and returns the Axes.
"""

from covey.plot._affinity import affinity
from covey.plot._clusters import clusters
from covey.plot._dendrogram import dendrogram
from covey.plot._scores import anomaly_scores, selection

__all__ = ["affinity", "anomaly_scores", "clusters", "dendrogram", "selection"]
