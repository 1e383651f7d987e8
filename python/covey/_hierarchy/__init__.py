"""Linkage, its cuts, and consensus clustering."""
