"""The papers' experiments and the quality figures, one runnable module each."""
