"""Golden files: what the collection prints, sends and stores, as text. `python -m tests.golden` rewrites them."""
