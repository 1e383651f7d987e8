"""Affinities, their eigenvectors, and spectral clustering."""
