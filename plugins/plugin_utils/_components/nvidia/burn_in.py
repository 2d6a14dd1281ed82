"""What burn-in needs to know of this vendor."""

from __future__ import annotations

from ..burn_in_support import BurnInSupport


class NvidiaBurnIn(BurnInSupport):
    pass
