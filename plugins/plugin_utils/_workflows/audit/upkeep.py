"""What keeps a stack in place: holds, containerd's handlers, and the rest of the declared configuration."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._errors import Refusal
from ....module_utils._packages import model
from ... import _containerd
from ..._components import registry
from ..._containerd._config import RUNTIMES, Config
from ..._containerd._toml import get
from ..._core import os_releases
from ..._core.model import Change
from ..._core.operations import Build, CommitBoot, Hold, PackageTransaction, PinFallback
from ..._core.plans import platform
from ..._core.text import some
from ..._plan import forward, packages
from ..._reports.model import Status
from ..._schedulers.kubernetes import labels, plugins
from ..._schedulers.kubernetes.placement import in_cluster
from .case import SCOPE, Case, Finding, refused

_SET_UP = "Run node_setup.yml"
_TOLD_ELSEWHERE = (Hold, PinFallback, CommitBoot, Build, PackageTransaction)


def holds(case: Case) -> Iterator[Finding]:
    """Check that the stack is held. A hold that nobody asked for yet is only a warning."""
    observed = case.observed
    database = observed["packages"]
    versions = database["versions"]
    held = set(database["held"])
    asked = {name for names in observed["journal"]["owned"]["holds"].values() for name in names if name in versions}
    for change in packages.hold_changes(case.situation, None):
        if isinstance(change.operation, Hold):
            asked |= model.select(versions, change.operation.selectors)
    if lost := sorted(asked - held):
        yield Finding(f"Not held: {some(lost, 6)}", _SET_UP, evidence=" ".join(lost) if len(lost) > 6 else "")
    families = (family for vendor in registry.vendors_of(observed) for family in vendor.families)
    exposed = model.select(versions, (model.Selector(names=f.names, versions=f.versions) for f in families))
    if observed["dkms"]:
        exposed.update(database["kernel_metapackages"])
    if loose := sorted(exposed - asked - held):
        mover = "Unattended upgrades are on, and" if observed["automatic_updates"] else "An upgrade"
        step = "Declare the stack and run node_setup.yml; audit_proposal writes the variables"
        yield Finding(f"{mover} can move {some(loose, 6)}", step, Status.WARN)


def containerd(case: Case) -> Iterator[Finding]:
    """Check that containerd has the wanted handlers, and runs with its present configuration."""
    state = case.observed["containerd"]
    wanted = [*case.observed["journal"]["owned"]["handlers"], *case.settings.container_runtime_handlers]
    if not state.get("files"):
        yield from (Finding(f"The handler {name} is wanted, and there is no containerd", _SET_UP) for name in wanted)
        return
    cri = Config.of(state).cri()
    if state["in_use"] and (state["active"] or state["owner"]) and not cri.get("enable_cdi"):
        needed = [name for vendor in registry.audits_of(case.observed) for name in vendor.handlers(case.observed)]
    else:
        needed = []
    present = get(cri, RUNTIMES) or {}
    step = f"{state['owner']} generates that file; declare the handler there" if state["owner"] else _SET_UP
    lost = [name for name in dict.fromkeys([*wanted, *needed]) if name not in present]
    for name in lost:
        status = Status.FAIL if name in wanted else Status.WARN
        yield Finding(f"{state['path']} has no runtime handler {name}", step, status)
    if state["active"] and state["cri"] is False:
        yield Finding("containerd runs, and its CRI plugin is down", "See `journalctl -u containerd`")
    elif state["stale"] and not lost:
        found = f"{state['path']} or an import is newer than the running daemon"
        yield Finding(found, "Check the edit, and restart containerd on a drained node", Status.WARN)


def _is_told_elsewhere(case: Case, change: Change) -> bool:
    """Tell whether another check reports the drift that a change would mend."""
    if isinstance(change.operation, _containerd.ConfigEdit):
        return any(True for _ in containerd(case))
    return not change.summary or not change.operation or isinstance(change.operation, _TOLD_ELSEWHERE)


def configuration(case: Case) -> Iterator[Finding]:
    """Yield what else node_setup.yml would change, and what is open to those who should not have it."""
    if case.observed.get("store_open"):
        found = "Every user can read the stored packages or their log, which can hold files that only root may read"
        yield Finding(found, _SET_UP, Status.WARN)
    for support in plugins.supports(case.observed):
        if exposure := support.exposure(case.settings, case.observed):
            yield Finding(*exposure, Status.WARN)
    if release := os_releases.due(case.settings, SCOPE, case.observed):
        found = f"It runs {platform(case.observed)}, and accel_os_release is {release}"
        yield Finding(found, "Run rolling_upgrade.yml")
        return
    if case.unresolved:
        yield refused(case.unresolved, Status.UNKNOWN)
    if not case.declared:
        return
    try:
        plan = forward.plan(case.situation)
        changes = [change for change in plan.changes if not _is_told_elsewhere(case, change)]
        if case.node and not case.node.state.gated:
            edit = in_cluster(case.placement).labelling(case.settings, SCOPE, case.observed, case.stack)
            changes += labels.changes(case.node, edit)
    except Refusal as refusal:
        yield refused(refusal, Status.FAIL)
        return
    if changes:
        found = f"node_setup.yml would {some([change.summary for change in changes], 3)}"
        listing = "\n".join(change.summary for change in changes) if len(changes) > 3 else ""
        yield Finding(found, "Run it with --check --diff, and then without", evidence=listing)
