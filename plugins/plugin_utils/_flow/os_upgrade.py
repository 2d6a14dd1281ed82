"""The second step of a wave where the OS release changes: the upgrade, and then the stack for the new release."""

from __future__ import annotations

from ...module_utils._errors import Refusal
from ...module_utils._observation import Observation
from .._core import manual
from .._core.os_operations import ArriveInRelease
from .._plan import os_upgrade
from . import apply as executor
from . import prepare, reboot
from .session import Session

_REMEDY = f"See {manual.page('os-releases.md')}"


def _require_vital_packages(observed: Observation) -> None:
    record = os_upgrade.record_of(observed)
    if lost := [name for name in (record["vital"] if record else ()) if name not in observed["packages"]["versions"]]:
        raise Refusal(f"The upgrade has removed {', '.join(lost)}", "", _REMEDY)


def _arrive(session: Session, version: str) -> None:
    """Require that the node has the release, and let its open change start from what it has now."""
    observed = session.host.observed
    reboot.require_no_return(observed)
    _require_vital_packages(observed)
    if (system := observed["platform"])["version"] != version:
        raise Refusal(f"After the upgrade the node runs {system['distribution']} {system['version']}", version, _REMEDY)
    before, change = executor.snapshot(session), observed["journal"]["change"]
    before["working"] = False  # so that nothing but LVM's snapshots ever takes it back
    before["dkms"] = change["before"]["dkms"] if change else []  # a package that has moved has lost its builds
    session.call(ArriveInRelease(before))


def apply(session: Session) -> None:
    """Make the changes that come before the reboot. After those of a new release, plan and make its stack's."""
    host = session.host
    executor.apply(session)
    if not (release := host.planned.host.release):
        return
    session.observe()
    if host.observed["os_progress"]["command_boot"] == host.observed["boot_id"]:
        _require_vital_packages(host.observed)
        reboot.after_a_command(session)
    _arrive(session, release["version"])
    host.transaction = None
    prepare.refresh(session)
    prepare.solve(session)
    executor.apply(session)
