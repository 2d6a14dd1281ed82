"""A server's make, by which it is compared with the like servers of its pool."""

from __future__ import annotations

import hashlib
import re
from typing import NamedTuple

from ...module_utils._observation import Observation
from .._core.plans import model_names
from .._core.settings import Settings


class Hardware(NamedTuple):
    """The texts have the form of label values, so that they equal what a scheduler has recorded of other servers."""

    pool: str
    product: str
    models: str
    accelerators: int


def label_value(text: str) -> str:
    """Turn a text into a valid label value. A hash keeps apart texts that lose characters."""
    safe = re.sub(r"[^A-Za-z0-9_.-]", "-", text).strip("_.-")
    if safe == text and len(text) <= 63:
        return text
    return f"{safe[:54].rstrip('_.-')}-{hashlib.sha256(text.encode()).hexdigest()[:8]}".lstrip("-")


def describe(settings: Settings, observed: Observation) -> Hardware:
    product, models = observed["machine"]["product"], "_".join(model_names(observed))
    return Hardware(settings.accel_pool, label_value(product), label_value(models), len(observed["accelerators"]))
