"""Real tool output, kept beside the checkout because its licences differ from this project's.

Each vendor's SOURCES.tsv there gives the origin of every file and its expected facts, which are model-labelled.
"""

from __future__ import annotations

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3] / "shared" / "captures"


def capture(name: str) -> str:
    """The text of a capture, line endings and all. The test is skipped when the captures are absent."""
    if not ROOT.is_dir():
        pytest.skip(f"captured tool output is not at {ROOT}")
    return (ROOT / name).read_bytes().decode("utf-8", "replace")
