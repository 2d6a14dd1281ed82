"""Which of the catalogue's models a node's GPUs are."""

from __future__ import annotations

from collections.abc import Mapping

from ....module_utils._observation import Observation
from ..._core import catalogue as _catalogue
from ..._core.settings import Settings


def load_catalogue(settings: Settings) -> _catalogue.Catalogue:
    return _catalogue.load(settings.accel_catalogue)


def models(settings: Settings, observed: Observation) -> dict[str, _catalogue.Model]:
    """The catalogue's entry for each GPU that it knows, by PCI address."""
    catalogue = load_catalogue(settings)
    found = {d["pci_address"]: catalogue.model(d["vendor"], d["model"], d["pci_id"]) for d in observed["accelerators"]}
    return {address: model for address, model in found.items() if model}


def model_name(settings: Settings, device: Mapping[str, object]) -> str:
    row = load_catalogue(settings).model("amd", str(device["model"]), str(device["pci_id"]))
    return row.name if row else str(device["model"])


def model_names(settings: Settings, observed: Observation) -> tuple[str, ...]:
    return tuple(sorted({model_name(settings, device) for device in observed["accelerators"]}))
