"""Pointing to the manual from a message."""

from __future__ import annotations


def page(name: str) -> str:
    """Return where a page is once the collection is installed, below one of Ansible's collection paths."""
    return f"ansible_collections/accel/nodes/docs/{name}"
