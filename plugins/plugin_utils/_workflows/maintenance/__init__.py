"""Planned maintenance: taking nodes out, and returning them verified, for maintenance.yml and node_maintenance."""
