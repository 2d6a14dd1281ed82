"""The types and helpers that every other layer uses: settings, the catalogue, changes, plans and verdicts."""
