"""Exporters, what Prometheus and Grafana need in order to use them, and the node's own metrics."""
