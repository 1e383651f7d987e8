"""The isolation forest, and k-means behind it."""
