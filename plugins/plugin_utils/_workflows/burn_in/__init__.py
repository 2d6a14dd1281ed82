"""burn_in.yml: puts a node's devices under load, and judges whether the node may serve."""
