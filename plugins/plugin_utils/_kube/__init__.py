"""A small client for the Kubernetes API: Nodes, pods, evictions, the lock and manifests."""
