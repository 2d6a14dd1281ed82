"""containerd's part of a node's plan: the edit, and whether the daemon has to restart."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ...module_utils._containerd.owners import EMBEDDING
from ...module_utils._containerd.reader import Containerd
from ...module_utils._errors import Refusal
from .._core.model import Change, Disruption
from .._core.operations import ModuleCall
from ._edit import edit
from ._wanted import Wanted

MODULE = "accel.nodes._containerd_config"


class ConfigEdit(ModuleCall):
    """An edit of config.toml, with the restart that loads it."""

    is_rehearsed = True

    @property
    def files(self) -> tuple[str, ...]:
        return (str(self.arguments["path"]),)

    @property
    def writes(self) -> tuple[Mapping[str, object], ...]:
        return ({"path": self.arguments["path"], "splices": self.arguments["splices"]},)


@dataclass(frozen=True)
class Planned:
    """containerd's changes and notes. `owned` names the handlers that are ours once the changes are made."""

    changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    owned: tuple[str, ...] = ()


def plan(observed: Containerd, wanted: Wanted) -> Planned:
    """Return the edit and the restart that lead to the wanted state. Refuse a node without containerd or ctr."""
    embedded = observed["owner"] in EMBEDDING
    if not observed["binary"] and not embedded:
        if wanted.handlers or wanted.default or wanted.cdi:
            raise Refusal(
                "This node has no containerd",
                "it to be installed, as a runtime handler, a default runtime or CDI is wanted",
                "Install containerd first, or unset those container_runtime_* variables for this node",
            )
        return Planned(owned=wanted.owned)

    planned = edit(observed, wanted)
    if embedded:
        return Planned(owned=planned.owned)
    reason = planned.summary or _restart_reason(observed, wanted)
    restart = bool(observed["service"])
    notes = planned.notes + _service_notes(observed, acting=bool(reason))
    if not reason or not (restart or planned.changed):
        return Planned(notes=notes, owned=planned.owned)
    if observed["active"] and observed["in_use"] and observed["cri"] is None:
        raise Refusal("This node has no ctr", "it, to see CRI come up after a restart", "Install containerd's client")
    change = Change(
        role="container_runtime",
        summary=f"containerd: {reason}",
        disruption=Disruption.RESTART,
        operation=ConfigEdit(MODULE, {**planned.args, "restart": restart}),
        diff=planned.diff if planned.changed else None,
    )
    return Planned((change,), notes, planned.owned)


def _restart_reason(observed: Containerd, wanted: Wanted) -> str | None:
    """Say why a daemon whose files are right still has to restart."""
    if wanted.restart_pending or observed["interrupted"]:
        return "finish an interrupted restart"
    if observed["owner"] and not wanted.take_over:
        return None
    if observed["stale"] and (wanted.anything or observed["cri"] is False):
        return "restart, as the configuration is newer than the daemon"
    if wanted.anything and not observed["active"]:
        return "start the service"
    return None


def _service_notes(observed: Containerd, *, acting: bool) -> tuple[str, ...]:
    """Return what the operator should know of the service. `acting` says whether an edit or a restart is due."""
    path = observed["path"]
    if not observed["service"]:
        return (f"There is no containerd.service. Restart containerd yourself to load {path}.",) if acting else ()
    if not observed["in_use"]:
        return (f"containerd.service appears to read {observed['service_path']}, not {path}.",)
    if acting:
        return ()
    if not observed["active"]:
        return ("containerd is not running. See `systemctl status containerd`.",)
    if observed["cri"] is False:
        return ("containerd is running, but CRI is down. See `journalctl -u containerd`.",)
    if observed["stale"]:
        return (f"{path} or an import changed after containerd started. Its next restart loads the change.",)
    return ()
