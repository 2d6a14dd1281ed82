"""Rewrites the golden files."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "collections"))

from .cases import CASES, FILES

if __name__ == "__main__":
    texts = {name: generate() for name, generate in CASES.items()}
    for path in FILES.glob("*.txt"):
        path.unlink()
    for name, text in texts.items():
        (FILES / f"{name}.txt").write_bytes(text.encode())
    print(f"Wrote {len(texts)} files. Read `git diff tests/golden` before you commit them.")
