"""A server's firmware versions and BIOS settings."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass

from .client import Client, Document, link, part, text

# Dell's ids hold the version, and list one part in several states.
_DELL_ID = re.compile(r"(?P<state>Installed|Current|Previous|Available)-.*?__(?P<part>.+)")
_SPARE = re.compile(r"(\b|_)(backup|golden|staging|pending|redundant)(\b|_)", re.IGNORECASE)
_NO_VERSION = ("", "-*", "Not Present")
_SECRET = re.compile(r"password(?!status|check)|passphrase|secret|salt|privatekey", re.IGNORECASE)


@dataclass(frozen=True)
class Inventory:
    model: str
    firmware: dict[str, str]  # the running version of each part
    bios: dict[str, str]
    pending: dict[str, str]  # the BIOS settings that the next boot changes, with their new values


def _part_name(member: Document) -> str | None:
    """Return a name that the part has on every server of the model, or None for an image that does not run."""
    name = text(member, "Id")
    if dell := _DELL_ID.fullmatch(name):
        return dell["part"] if dell["state"] == "Installed" else None
    if name.isdigit():  # HPE's ids are positions in a list
        name = text(member, "Name")
    return None if _SPARE.search(name) else name


def _firmware(client: Client) -> dict[str, str]:
    versions = defaultdict(set)
    for member in client.members(client.follow(client.root, "UpdateService"), "FirmwareInventory"):
        if (name := _part_name(member)) and text(member, "Version") not in _NO_VERSION:
            versions[name].add(text(member, "Version"))
    return {name: " and ".join(sorted(each)) for name, each in versions.items()}


def _settings(document: Document) -> dict[str, str]:
    """Return the attributes of a BIOS object, without the passwords and their hashes that some show."""
    attributes = part(document, "Attributes")
    return {name: text(attributes, name) for name in attributes if not _SECRET.search(name)}


def bios(client: Client, system: Document) -> tuple[dict[str, str], dict[str, str]]:
    """Return the BIOS settings, and the pending changes. Some vendors' pending object has every attribute."""
    current = client.follow(system, "Bios")
    settings = _settings(current)
    if link(current, "@Redfish.Settings", "SettingsObject") == link(current):
        return settings, {}
    coming = _settings(client.follow(current, "@Redfish.Settings", "SettingsObject"))
    return settings, {name: value for name, value in coming.items() if settings.get(name) != value}


def read(client: Client, system: Document) -> Inventory:
    return Inventory(text(system, "Model"), _firmware(client), *bios(client, system))
