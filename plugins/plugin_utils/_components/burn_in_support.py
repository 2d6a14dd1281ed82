"""What burn-in asks of a vendor. Every method is a pure function."""

from __future__ import annotations


class BurnInSupport:
    pass
