"""Benchmarks: `python -m bench FAMILY` for speed, `python -m bench.papers.NAME` for quality."""
