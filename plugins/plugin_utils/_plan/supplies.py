"""The repositories, packages and files of a host's target."""

from __future__ import annotations

from dataclasses import replace

from .._components import registry
from .._core.plans import Situation
from .._core.supplies import Supplies
from . import packages

_UPDATES = "accel_os_updates has rolling_upgrade.yml fetch the updates that are pending at the time."


def of_host(situation: Situation) -> Supplies:
    """Return what the package manager is asked for, and what the components fetch beside that."""
    components = registry.present(situation.observed)
    further = [driver for component in components for driver in component.drivers_from_scratch(situation)]
    whole = replace(situation, target=replace(situation.target, drivers=(*situation.target.drivers, *further)))
    requested = Supplies(
        repositories=tuple(source for driver in whole.target.drivers for source in packages.sources(whole, driver)),
        packages=tuple(packages.all_wants(whole)),
        unlisted=() if situation.settings.accel_os_updates == "none" else (_UPDATES,),
    )
    return Supplies.combined([requested, *(component.supplies(situation) for component in components)])
