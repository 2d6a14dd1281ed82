"""Kubernetes as a scheduler: labels, device plugins, drains and the test pod."""
