"""Self-representation and subspace clustering."""
