"""The names by which a tool's output may call a node, so that those of other nodes can be taken out of it."""

from __future__ import annotations

import re

WORD = re.compile(r"\w(?:[\w.-]*\w)?")  # that could be such a name


def of(host: str, node_name: str, hostname: str) -> set[str]:
    """Return a node's names: in the inventory, in its scheduler, and its own in full and in short."""
    return {host, node_name, hostname, hostname.partition(".")[0]} - {""}
