"""A Kubernetes cluster of light nodes with simulated accelerators. See docs/lab.md."""

from .host import LabError
from .lab import Lab
from .node import Node

__all__ = ["Lab", "LabError", "Node"]
