"""AMD's tables, for tests that have no other settings."""

from dataclasses import replace

from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd import catalogue

from tests.unit.observations import settings

_SETTINGS = settings()


def load(rows=None):
    """Return the tables, with `rows` as accel_catalogue."""
    return catalogue.load(replace(_SETTINGS, accel_catalogue={} if rows is None else rows))
