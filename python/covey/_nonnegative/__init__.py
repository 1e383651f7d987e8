"""Clusterers that learn a nonnegative graph or factor."""
