"""Finding a host among the systems of a BMC, which proves that the BMC is that host's."""

from __future__ import annotations

import uuid
from typing import NamedTuple

from ...module_utils._errors import Refusal
from .client import Client, Document, part, text

RESET = "#ComputerSystem.Reset"
# What many servers share, since their maker has left the field as it was
_COMMON_UUIDS = ("0" * 32, "f" * 32, "03000200040005000006000700080009", "00020003000400050006000700080009")
_COMMON_SERIALS = (
    *("", "0", "na", "n/a", "none", "unknown", "not specified", "not available", "default string"),
    *("to be filled by o.e.m.", "system serial number", "0123456789", "123456789", "1234567890"),
)


class Identity(NamedTuple):
    """A host's product_uuid and product_serial, as Linux has them from SMBIOS."""

    uuid: str
    serial: str

    def __str__(self) -> str:
        return f"UUID {self.uuid or 'none'} and serial number {self.serial or 'none'}"


def _uuids(shown: str) -> set[str]:
    """Return a UUID in both byte orders, on which BMCs and BIOSes disagree. One that tells nothing gives none."""
    try:
        found = uuid.UUID(shown)
    except ValueError:
        return set()
    return set() if found.hex in _COMMON_UUIDS else {found.hex, found.bytes_le.hex()}


def _serials(shown: str) -> set[str]:
    return {shown.strip().lower()}.difference(_COMMON_SERIALS)


def _agreements(system: Document, host: Identity) -> list[bool]:
    """Compare the UUID and the serial number, where both sides have them."""
    serials = _serials(text(system, "SerialNumber"))
    if "dell" in text(system, "Manufacturer").lower():  # its service tag; the SerialNumber is the board's
        serials = _serials(text(system, "SKU"))
    pairs = [(_uuids(text(system, "UUID")), _uuids(host.uuid)), (serials, _serials(host.serial))]
    return [not theirs.isdisjoint(ours) for theirs, ours in pairs if theirs and ours]


def find(client: Client, host: Identity) -> Document:
    """Return the host's system. Refuse a BMC on which none agrees with it in something and differs in nothing."""
    # A GPU baseboard is listed as a system too, but cannot be reset.
    systems = [each for each in client.members(client.root, "Systems") if part(each, "Actions", RESET)]
    if not systems:
        raise client.no_answer("lists no system that it can reset")
    own = [each for each in systems if (agreements := _agreements(each, host)) and all(agreements)]
    if len(own) == 1:
        return own[0]
    theirs = "; ".join(str(Identity(text(each, "UUID"), text(each, "SerialNumber"))) for each in systems[:4])
    is_another = not own and any(_agreements(each, host) for each in systems)
    raise Refusal(
        f"The BMC at {client.url} {'is another host' if is_another else 'cannot be proven to be this host'}'s. "
        f"It has {theirs}",
        str(host),
        "Correct accel_bmc_address, or unset it",
    )
