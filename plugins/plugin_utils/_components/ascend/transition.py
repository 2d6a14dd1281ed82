"""Which installers take a node to a set of versions, in which order, and on which side of the reboot."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ....module_utils._state.journal import Snapshot
from ....module_utils._vendors.ascend import DKMS_MODULE, PIP
from ..._core.model import Artifact, Change, Disruption
from ..._core.plans import Situation
from ..._core.settings import Settings
from .. import signing
from ..base import Stages
from . import catalogue, installers, stack, state
from .installers import InstallerRun

_HDK = ("driver", "firmware")


def _is_in_dkms(observed: Observation) -> bool:
    """Tell whether DKMS has the driver, with a recipe that is told the kernel and does not take the running one."""
    recipe = state.of(observed)["dkms_conf"].replace("\\\n", "")
    commands = re.findall(r"^\s*MAKE(?:\[\d+\])?=(.*)", recipe, re.MULTILINE)  # without one, DKMS uses its own
    takes_kernel = bool(recipe) and all(re.search(r"\$\{?kernel(ver|_source_dir)", each) for each in commands)
    return takes_kernel and any(build["name"] == DKMS_MODULE for build in observed["dkms"])


def can_boot(observed: Observation, kernel: str) -> bool:
    """Tell whether the installed driver has modules for the kernel, or DKMS can build them before it is booted."""
    return kernel in state.of(observed)["built_for"] or (kernel != observed["kernel"] and _is_in_dkms(observed))


def _firmware_is_due(situation: Situation, driver: str) -> bool:
    """Tell whether the chips have to be flashed with the firmware of this driver."""
    observed, number = situation.observed, catalogue.firmware(situation.settings, driver)
    on_disk, change = state.record(observed, "firmware"), situation.open_change
    if state.is_unfinished(observed, "firmware"):
        return True
    if not on_disk:
        return state.running_firmware(observed) != {number}
    if on_disk["version"] != number and on_disk.get("package_version", "").lower() != driver:
        return True
    # Outside a change that has flashed it and still owes the reboot, this is a card that came with other firmware.
    return "firmware" in state.stale(observed) and not (change and not change["failed"])


def _due(observed: Observation, wanted: Mapping[str, str], kernel: str, *, flash: bool, for_all: bool) -> list[str]:
    """List the components whose installers have to run, in their order."""
    present = state.installed(observed)
    due = {
        name for name, version in wanted.items() if present.get(name) != version or state.is_unfinished(observed, name)
    }
    if not can_boot(observed, kernel) or for_all != state.is_for_all(observed):
        due.add("driver")
    if "toolkit" in wanted and installers.has_stray_toolkit(observed, wanted["toolkit"]):
        due.add("toolkit")
    if "toolkit" in due and "kernels" in wanted:
        due.add("kernels")
    names = [name for name in state.KEYS if name in due]
    if flash:  # it goes through a working driver: the old one if there is one, and else the new one
        names.insert(0 if "driver" not in due or ("driver" in present and state.chips(observed)) else 1, "firmware")
    return names


def _waits_for_boot(observed: Observation, component: str, kernel: str) -> bool:
    """Tell whether an installer can run only once the node has booted the kernel.

    The driver's builds for the running kernel only, so it waits. So does the firmware's while no driver works.
    """
    needs_kernel = component == "driver" or (component == "firmware" and not state.chips(observed))
    return needs_kernel and kernel != observed["kernel"]


def _stages(observed: Observation, runs: Sequence[InstallerRun], kernel: str, *, for_all: bool) -> Stages:
    """Divide the installers into those before and after the boot of another kernel."""
    names = [run.component for run in runs]
    cut = next((at for at, name in enumerate(names) if _waits_for_boot(observed, name, kernel)), len(runs))
    # containerd gets its handler before the boot, and so needs the binary by then.
    now = [run for at, run in enumerate(runs) if at < cut or run.component == "runtime"]
    later = [run for run in runs if run not in now]
    announcement = f"once the new kernel runs, {installers.summary(later)}, and reboot again"
    builds = _is_in_dkms(observed) and "driver" not in names
    return Stages(
        configuration=tuple(installers.job(observed, now, for_all=for_all)),
        after_boot=(Change(state.ROLE, announcement, Disruption.RESTART),) if later else (),
        reboot_reasons=tuple(f"Ascend {run}".replace(" the ", " ") for run in now if run.component in _HDK),
        dkms_modules=(DKMS_MODULE,) if builds else (),
        dropped_modules=() if builds else (DKMS_MODULE,),
    )


def files_for_rollback(
    situation: Situation, due: Sequence[str], wanted: Mapping[str, str]
) -> dict[InstallerRun, Artifact]:
    """Return the installers of what is about to be replaced, where the node does not keep them yet."""
    observed, settings = situation.observed, situation.settings
    present, found = state.installed(observed), {}
    if settings.cann_allow_no_rollback or not state.chips(observed):
        return {}
    replaced = [*due, "kernels"] if "toolkit" in due else due  # the kernels go with their toolkit
    for name in dict.fromkeys(replaced):
        filed = "driver" if name == "firmware" else name
        old = present.get(filed)
        if old is None or old == wanted.get(filed) or stack.kept(observed, name, old):
            continue
        try:
            artifact = stack.artifact(settings, observed, name, old)
            found[InstallerRun(name, old, artifact.path)] = artifact
        except Refusal as refusal:
            if name != "firmware":
                remedy = f"{refusal.remedy}, or set cann_allow_no_rollback=true"
                raise Refusal(f"{refusal.found}, which a rollback would need", refusal.expected, remedy) from refusal
    hint = ", or cann_allow_no_rollback, since only a rollback needs this file"
    return {run: replace(artifact, variable=artifact.variable + hint) for run, artifact in found.items()}


def _require_consent(situation: Situation, due: Sequence[str], driver: str) -> None:
    """Refuse to flash without consent, and to build a driver that the kernel would reject."""
    observed = situation.observed
    if "firmware" in due and not situation.settings.cann_allow_firmware:
        raise Refusal(
            f"The chips have to be flashed with the firmware of driver {driver} "
            f"(they run {', '.join(sorted(state.running_firmware(observed))) or 'an unknown one'})",
            "",
            "Set cann_allow_firmware=true, or take firmware out of cann_components",
        )
    if "driver" in due:
        signing.require_enrolled_key(observed["signing"], "the Ascend driver")


def _for_all(settings: Settings, observed: Observation) -> bool:
    return state.is_for_all(observed) if settings.cann_install_for_all is None else settings.cann_install_for_all


def may_build(settings: Settings, observed: Observation, driver: str, kernel: str) -> bool:
    """Tell whether the driver may have to be built. Only then does the node need headers and a compiler."""
    installs = _due(observed, {"driver": driver}, kernel, flash=False, for_all=_for_all(settings, observed))
    return bool(installs) or kernel not in state.of(observed)["built_for"]


def missing_tools(observed: Observation, wanted: Mapping[str, str], *, builds: bool) -> tuple[str, ...]:
    """List the distribution's packages that the coming installers need."""
    present = state.installed(observed)
    wheels = "toolkit" in wanted and installers.has_stray_toolkit(observed, wanted["toolkit"])
    wheels |= any(
        present.get(name) != wanted[name] or state.is_unfinished(observed, name)
        for name in wanted.keys() & {"toolkit", "kernels"}
    )
    return tuple(name for name in state.of(observed)["missing_packages"] if (wheels if name == PIP else builds))


def forward(situation: Situation, wanted: Mapping[str, str]) -> Stages:
    """Return the installers that lead to the wanted versions, with the files that they and a rollback need."""
    observed, settings, kernel = situation.observed, situation.settings, situation.target.kernel
    managed = ("driver", *settings.cann_components)
    flash = "firmware" in managed and _firmware_is_due(situation, wanted["driver"])
    due = _due(observed, wanted, kernel, flash=flash, for_all=_for_all(settings, observed))
    _require_consent(situation, due, wanted["driver"])
    versions = {**wanted, "firmware": wanted["driver"]}
    artifacts = {name: stack.artifact(settings, observed, name, versions[name]) for name in due}
    runs = [
        installers.installing(observed, name, versions[name], artifact.path) for name, artifact in artifacts.items()
    ]
    stages = _stages(observed, runs, kernel, for_all=_for_all(settings, observed))
    stale = [text for name, text in state.stale(observed).items() if name in managed and name not in due]
    way_back = files_for_rollback(situation, due, wanted)
    return replace(
        stages,
        artifacts=(*artifacts.values(), *way_back.values()),
        preparation=tuple(map(installers.unpack, (*runs, *way_back))),  # a bad archive shows while there is a driver
        reboot_reasons=(*stages.reboot_reasons, *stale),
    )


def _kept(observed: Observation, component: str, version: str, *, removes: bool = False) -> InstallerRun:
    """Return a run of the node's own copy of an installer, or refuse if it has none."""
    if not (path := stack.kept(observed, component, version)):
        raise Refusal(
            f"The node does not keep the installer of {component} {version}",
            "it there for a rollback",
            "Set cann_version to the old release and run rolling_upgrade.yml",
        )
    if removes:
        return InstallerRun(component, version, path, removes=True)
    return installers.installing(observed, component, version, path)


def _removals(observed: Observation, components: set[str]) -> list[InstallerRun]:
    """Return the runs that remove those of the components that are installed, the last one first."""
    present = reversed(state.installed(observed).items())
    return [_kept(observed, name, version, removes=True) for name, version in present if name in components]


def backward(situation: Situation, before: Snapshot) -> Stages:
    """Return the installers that bring back the versions of a snapshot."""
    observed, settings, kernel = situation.observed, situation.settings, before["stack"]["kernel"]
    wanted = {name: before["stack"][key] for name, key in state.KEYS.items() if key in before["stack"]}
    if not before.get("installers") or "driver" not in wanted:
        return Stages()
    may_flash = settings.cann_allow_firmware and "firmware" in settings.cann_components
    other_firmware = bool(state.record(observed, "firmware")) and _firmware_is_due(situation, wanted["driver"])
    flash = other_firmware and may_flash and stack.kept(observed, "firmware", wanted["driver"]) is not None
    for_all = state.is_for_all(observed)
    versions = {**wanted, "firmware": wanted["driver"]}
    managed = {"driver", *settings.cann_components}  # what another owner has changed since then stays
    restored = {*managed, "kernels"} if "toolkit" in managed else managed
    runs = _removals(observed, managed.difference(wanted))
    wanted = {name: version for name, version in wanted.items() if name in restored}
    due = _due(observed, wanted, kernel, flash=flash, for_all=for_all)
    runs += [_kept(observed, name, versions[name]) for name in due]
    stages = _stages(observed, runs, kernel, for_all=for_all)
    stale = [text for name, text in state.stale(observed).items() if name not in {run.component for run in runs}]
    note = "is flashed back, as cann_allow_firmware allows" if flash else "stays as it is"
    return replace(
        stages,
        reboot_reasons=(*stages.reboot_reasons, *stale),
        notes=(f"the Ascend firmware {note}",) if other_firmware else (),
    )
