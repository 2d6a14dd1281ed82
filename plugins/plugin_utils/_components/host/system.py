"""The system's release, sysctls and automatic updates."""

from __future__ import annotations

from ....module_utils._errors import Refusal
from ....module_utils._packages.dnf_sources import UPDATE_TIMERS
from ....module_utils._system import platform as _platform
from ..._core.model import MANAGED, Change
from ..._core.plans import Situation, file_change, operation, platform

SYSCTL_FILE = "/etc/sysctl.d/99-zz-accel-nodes.conf"
_APT_FILE = "/etc/apt/apt.conf.d/zz-accel-nodes"
_NO_UPDATES = '// Managed by accel.nodes.\nAPT::Periodic::Unattended-Upgrade "0";\n'


def require_known_release(situation: Situation) -> list[str]:
    """Refuse a release that is newer than the collection, or with consent return a note that says so."""
    name, version = (situation.observed["platform"][key] for key in ("distribution", "version"))
    if not _platform.is_newer(name, version):
        return []
    found = f"{name} {version} is newer than the systems that the collection knows"
    if not situation.settings.accel_allow_untested:
        raise Refusal(found, _platform.SUPPORTED, "To try it, set accel_allow_untested=true")
    return [f"untested: {found}"]


def _sysctls(situation: Situation) -> list[Change]:
    wanted, live = situation.settings.kernel_sysctls, situation.observed["sysctls"]
    if unknown := [key for key in wanted if live.get(key) is None]:
        raise Refusal(
            f"The running kernel has no {', '.join(unknown)}", "keys under /proc/sys", "Correct kernel_sysctls"
        )
    lines = "".join(f"{key} = {value}\n" for key, value in wanted.items())
    changes = file_change("kernel", situation.observed, SYSCTL_FILE, MANAGED + lines if lines else None)
    if drifted := [f"{key}={value}" for key, value in wanted.items() if live[key] != " ".join(value.split())]:
        changes.append(
            operation("kernel", f"set {', '.join(drifted)}", "commands", commands=[["sysctl", "-p", SYSCTL_FILE]])
        )
    return changes


def _dnf_automatic(situation: Situation, off: bool) -> list[Change]:
    """A condition keeps the timers from starting at boot. Masking them would reload systemd under the workloads."""
    changes = []
    for timer in UPDATE_TIMERS:
        path = f"/etc/systemd/system/{timer}.d/zz-accel-nodes.conf"
        text = f"{MANAGED}[Unit]\nConditionPathExists=!{path}\n"
        changes += file_change("kernel", situation.observed, path, text if off else None)
    if off and situation.observed["automatic_updates"]:
        stop = ["systemctl", "stop", "dnf-automatic*.timer"]
        changes.append(operation("kernel", "stop dnf-automatic", "commands", commands=[stop]))
    return changes


def _automatic_updates(situation: Situation) -> list[Change]:
    settings, observed = situation.settings, situation.observed
    off = settings.kernel_disable_auto_updates
    if off is None and not (settings.kernel_version or settings.rocm_version or situation.target.versions):
        return []
    if platform(observed).family == "rpm":
        return _dnf_automatic(situation, off is not False)
    changes = file_change("kernel", observed, _APT_FILE, None if off is False else _NO_UPDATES)
    if off is not False and not changes and observed["automatic_updates"]:
        raise Refusal(
            f"Another apt setting overrides {_APT_FILE} and keeps unattended upgrades on",
            'APT::Periodic::Unattended-Upgrade "0"',
            "Remove that setting, or set kernel_disable_auto_updates=false",
        )
    return changes


def changes(situation: Situation) -> list[Change]:
    return [*_automatic_updates(situation), *_sysctls(situation)] if "kernel" in situation.scope else []
