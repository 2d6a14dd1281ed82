"""The check for DMTF's client library, which only a controller with BMCs needs."""

from __future__ import annotations

from importlib import metadata

from ...module_utils._errors import Refusal
from .._core import versions

OLDEST = "3.4.1"  # in earlier ones, every request fails that may not be repeated


def require() -> None:
    """Refuse a controller that lacks the library, or whose release of it is too old."""
    remedy = f"Run `pip install 'redfish>={OLDEST}'` on the controller"
    try:
        installed = metadata.version("redfish")
    except metadata.PackageNotFoundError:
        raise Refusal("accel_bmc_address is set, and Ansible's Python has no library redfish", "", remedy) from None
    if versions.key(installed) < versions.key(OLDEST):
        raise Refusal(f"accel_bmc_address is set, and Ansible's Python has redfish {installed}", "", remedy)
