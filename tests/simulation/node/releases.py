"""The next OS release: Debian's through apt, and Ubuntu's through a command of the site."""

from __future__ import annotations

import re

from .archive import PACKAGES, Package
from .dpkg import TORN
from .lvm import Lvm
from .shell import Failed

COMMAND = "site-release-upgrade"
_SYSTEMS = {
    "debian": {"12": "bookworm", "13": "trixie"},
    "ubuntu": {"22.04": "jammy", "24.04": "noble"},
}
_PYTHON = PACKAGES["python3", "3.13-1"] = Package("python3", "3.13-1", (), None, (), None)


def _base_files(name: str, version: str) -> Package:
    text = f'ID={name}\nVERSION_ID="{version}"\nVERSION_CODENAME={_SYSTEMS[name][version]}\n'
    return Package("base-files", f"{version}.1", (), None, (("/etc/os-release", text),), None)


PACKAGES.update({("base-files", f"{v}.1"): _base_files(name, v) for name, each in _SYSTEMS.items() for v in each})


class Releases:
    def __init__(self, machine, name: str, *, on_lvm: bool) -> None:
        self.machine, self.name = machine, name
        self.old, self.new = _SYSTEMS[name]
        self.packages = {"python3": _PYTHON.version, "base-files": f"{self.new}.1"}  # of the new release
        self.failing_package = ""  # once, in the middle of its unpacking
        self.has_no_network = False  # in a boot of the new release
        self.booted = self.old
        self.lvm = Lvm(machine) if on_lvm else None
        machine.dpkg.versions["base-files"] = f"{self.old}.1"
        machine.files.write(*_base_files(name, self.old).files[0])
        machine.files.write("/etc/apt/sources.list", f"deb http://archive.invalid {_SYSTEMS[name][self.old]} main\n")
        machine.shell.scripts[COMMAND] = self._upgrade
        machine.shell.scripts['echo "$1" >"$0"'] = machine.files.write

    @property
    def version(self) -> str:
        return self.machine.read("/etc/os-release").split('"')[1]

    @property
    def variables(self) -> dict:
        """What the inventory has for the upgrade."""
        command = {"accel_os_release_command": COMMAND} if self.name == "ubuntu" else {}
        return {"accel_os_release": self.new, "accel_allow_no_snapshot": not self.lvm, **command}

    @property
    def can_return(self) -> bool:
        return bool(self.lvm and self.lvm.snapshot and not self.lvm.is_full)

    @property
    def is_returning_unreached(self) -> bool:
        """Whether it is going to return to its snapshot by itself, and takes no call until then."""
        machine = self.machine
        if not machine.up:
            return bool(self.lvm and self.lvm.is_merging)
        return machine.dpkg.unfinished.get("python3") == TORN and "accel-nodes-return.timer" in machine.systemd.timers

    @property
    def is_cut_off(self) -> bool:
        return self.has_no_network and self.booted == self.new

    def boot(self) -> None:
        if self.lvm:
            self.lvm.activate()
        self.booted = self.version

    def differences(self, release: str) -> list[str]:
        found = [f"{self.version} is installed, not {release}"] * (self.version != release)
        found += [f"it has booted {self.booted}, not {release}"] * (self.booted != release)
        return found + ["a snapshot is left"] * bool(self.lvm and self.lvm.snapshot)

    def repair(self) -> None:
        """End the faults. Someone mends Python at the console of a node that has no snapshot to return to."""
        self.failing_package, self.has_no_network = "", False
        if not self.can_return and not self.machine.job.is_running():
            self.machine.dpkg.unfinished.pop("python3", None)

    def finish_by_hand(self, refusal: str) -> bool:
        """Finish the site's upgrade and confirm it, if a refusal says how and there is no snapshot. Tell whether so."""
        asked = re.search(r"Finish the upgrade by hand, run `echo (\w+) >(\S+)`", refusal)
        if not asked or self.can_return:
            return False
        list(self.machine.dpkg.transact(self.packages, []))
        self.machine.files.write(asked[2], f"{asked[1]}\n")
        return True

    def _upgrade(self):
        if self.version == self.new:
            raise AssertionError("the site's command would go on to the release after the declared one")
        if "linux-generic" in self.machine.dpkg.holds:  # as do-release-upgrade does
            raise Failed("Please install all available updates for your release before upgrading.")
        yield 60
        yield from self.machine.dpkg.transact(self.packages, [])
        yield 60
