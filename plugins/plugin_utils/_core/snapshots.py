"""Reading from a node's journal what it can go back to, and whether it has fallen back by itself."""

from __future__ import annotations

from ...module_utils._boot.grub import token_argument
from ...module_utils._observation import Observation
from ...module_utils._state.journal import Journal, Snapshot


def to_return_to(journal: Journal) -> Snapshot | None:
    """Return the snapshot that a rollback restores. A node that had no working driver has none worth returning to."""
    change = journal["change"]
    before = change["before"] if change else journal["previous"]
    if not before or not before["working"] or journal.get("os_upgrade"):  # which only LVM's snapshots undo
        return None
    if not change and journal["last_attempt"] not in (None, before["replaced_by"]):
        return None  # a later roll-out found the node as it is now, and left it so
    return before


def fell_back(observed: Observation) -> str | None:
    """Describe the failed trial, if the node has booted since one was armed and does not run it."""
    change = observed["journal"]["change"]
    if not change or not (trial := change["trial"]):
        return None
    if trial["boot_id"] == observed["boot_id"] or token_argument(trial["token"]) in observed["cmdline"]:
        return None
    kernel = change["target"].get("kernel")
    return f"The trial boot of {kernel} did not last, and the node fell back to {observed['kernel']}"
