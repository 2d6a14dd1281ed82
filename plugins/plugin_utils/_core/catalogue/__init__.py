"""Vendor knowledge as data: one YAML file per vendor, extended by the inventory's `accel_catalogue`."""

from __future__ import annotations

from .loader import Schema, Tables, load, tables
from .rows import Catalogue, Model

__all__ = ["Catalogue", "Model", "Schema", "Tables", "load", "tables"]
