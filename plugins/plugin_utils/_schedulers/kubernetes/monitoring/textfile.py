"""A node's state for node-exporter's textfile collector."""

from __future__ import annotations

from collections.abc import Mapping

NAME = "accel-nodes.prom"
BURN_IN_STATES = ("none", "passed", "failed", "stale")


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def render(
    *, node: str, gated: bool, drift: Mapping[str, int], burn_in: str, found: int, expected: int, now: float
) -> str:
    """Return the file's text. `drift` counts the audit's findings by check."""
    families: list[tuple[str, str, list[tuple[dict[str, str], float]]]] = [
        ("gated", "1 while the collection keeps the node out of service.", [({}, gated)]),
        ("drift", "Findings of the audit.", [({}, sum(drift.values()))]),
        ("drift_by_check", "Findings of the audit, by check.", [({"check": k}, n) for k, n in sorted(drift.items())]),
        ("burn_in", "1 for the state of the burn-in evidence.", [({"state": s}, s == burn_in) for s in BURN_IN_STATES]),
        ("devices_found", "Accelerators on the PCI bus.", [({}, found)]),
        ("devices_expected", "Accelerators that the node must have.", [({}, expected)]),
        ("checked_timestamp_seconds", "When these values were taken.", [({}, now)]),
    ]
    lines = []
    for name, meaning, samples in families:
        lines += [f"# HELP accel_node_{name} {meaning}", f"# TYPE accel_node_{name} gauge"]
        for labels, value in samples:
            pairs = ",".join(f"{key}={_quoted(text)}" for key, text in {"node": node, **labels}.items())
            lines.append(f"accel_node_{name}{{{pairs}}} {int(value)}")
    return "\n".join(lines) + "\n"
