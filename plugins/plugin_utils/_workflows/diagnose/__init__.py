"""diagnose.yml: why a node or a pod has no device, and what mends it."""
