"""The installed packages, their holds, and transactions that a power cut leaves half done."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence

from .archive import PACKAGES, PREINSTALLED, Package, version_key
from .shell import Failed, unknown

TORN, UNPACKED = "half-installed", "unpacked"
_BLACKLIST = "/etc/modprobe.d/blacklist-amdgpu.conf"
_METAPACKAGES = ("linux-generic", "linux-headers-generic", "linux-image-generic")


def _kernel(package: Package) -> str | None:
    return next((path.partition("-")[2] for path, _ in package.files if path.startswith("/boot/vmlinuz-")), None)


class Dpkg:
    def __init__(self, machine) -> None:
        self.machine, self.files = machine, machine.files
        self.versions = {package.name: package.version for package in PREINSTALLED}
        self.unfinished: dict[str, str] = {}  # TORN or UNPACKED
        self.holds: set[str] = set()
        self.automatic: set[str] = set()
        self.journal_left = False  # by a dpkg that runs, or that was killed
        self.stamp = 0
        for path, content in (file for package in PREINSTALLED for file in package.files):
            self.files.write(path, content, 0o755)
        machine.shell.provide(dpkg=self._dpkg, dpkg_query=self._query, apt_mark=self.mark)
        machine.shell.scripts["/^added$/d"] = machine.shell.succeed

    def database(self) -> dict:
        """Return what `_dpkg.observe` would."""
        names = sorted(self.versions)
        return {
            "versions": {name: self.versions[name] for name in names},
            "held": [name for name in names if name in self.holds],
            "broken": sorted(self.unfinished),
            "torn": sorted(name for name, state in self.unfinished.items() if state == TORN),
            "interrupted": bool(self.unfinished) or self.journal_left,
            "kernel_metapackages": [name for name in _METAPACKAGES if name in self.versions],
            "holds_need": [],
            "stamp": str(self.stamp),
        }

    def lock_holder(self, paths) -> int | None:
        return 4243 if self.journal_left and self.machine.job.is_running() else None

    def mark(self, verb: str, *names: str) -> None:
        marked = self.holds if verb in ("hold", "unhold") else self.automatic
        (marked.update if verb in ("hold", "auto") else marked.difference_update)(names)
        self.stamp += marked is self.holds

    def transact(self, install: Mapping[str, str], remove: Sequence[str]):
        """Remove, unpack and configure, in that order."""
        self.machine.record("packages", self.machine.name, install=dict(install), remove=list(remove))
        self.journal_left = True
        try:
            for name in remove:
                yield from self._remove(PACKAGES[name, self.versions[name]])
            for name, version in install.items():
                yield from self._unpack(PACKAGES[name, version])
            for name in [name for name, state in self.unfinished.items() if state == UNPACKED]:
                yield from self._configure(PACKAGES[name, self.versions[name]])
        except (Failed, OSError) as error:
            self.journal_left = False
            raise Failed(f"dpkg: error: {error}\nE: Sub-process /usr/bin/dpkg returned an error code (1)") from error
        self.journal_left = False

    def _set_state(self, name: str, state: str | None) -> None:
        self.stamp += 1
        self.unfinished.pop(name, None)
        if state:
            self.unfinished[name] = state

    def _take_away(self, package: Package) -> None:
        if package.dkms:
            self.machine.dkms.forget(name=package.dkms[0])
        for path, _ in package.files:
            self.files.remove(path)

    def _remove(self, package: Package):
        self._set_state(package.name, TORN)
        self._take_away(package)
        yield 0.5
        if kernel := _kernel(package):
            self.machine.dkms.forget(kernel=kernel)
            self.files.remove(f"/boot/initrd.img-{kernel}")
            yield from self.machine.shell.call("update-grub")
        self._set_state(package.name, None)
        del self.versions[package.name]
        self.holds.discard(package.name)
        self.automatic.discard(package.name)

    def _unpack(self, package: Package):
        name, old = package.name, self.versions.get(package.name)
        self.versions.setdefault(name, package.version)
        self._set_state(name, TORN)
        self.holds.discard(name)
        self.automatic.discard(name)
        if old and (dkms := PACKAGES[name, old].dkms):
            self.machine.dkms.forget(name=dkms[0])
        yield 30 if name == "python3" else 0.5
        if (releases := self.machine.releases) and releases.failing_package == name:
            releases.failing_package = ""
            raise Failed(f"error processing archive {name}.deb (--unpack)")
        try:
            for path, content in package.files:
                self.files.write(path, content, 0o755)
        except OSError:  # dpkg backs out
            self._set_state(name, None)
            if not old:
                del self.versions[name]
            raise
        for path in dict(PACKAGES[name, old].files if old else ()).keys() - dict(package.files).keys():
            self.files.remove(path)
        self.versions[name] = package.version
        self._set_state(name, UNPACKED)

    def _configure(self, package: Package):
        for need, exact in package.depends:
            if (
                self.unfinished.get(need) == TORN
                or need not in self.versions
                or exact not in (None, self.versions[need])
            ):
                raise Failed(f"dependency problems prevent configuration of {package.name}: it depends on {need}")
        if package.name == "amdgpu-dkms":
            self.files.write(_BLACKLIST, "blacklist amdgpu\n")
            yield 2
            self.files.remove(_BLACKLIST)
        if kernel := _kernel(package):
            yield from self.machine.shell.call("update-initramfs", "-c", "-k", kernel)
            yield from self.machine.shell.call("update-grub")
        self._set_state(package.name, None)

    def _configure_pending(self):
        """Configure each package that can be, and fail if one cannot."""
        self.machine.record("packages", self.machine.name, install={}, remove=[])
        for name in [name for name, state in self.unfinished.items() if state == UNPACKED]:
            with contextlib.suppress(Failed, OSError):
                yield from self._configure(PACKAGES[name, self.versions[name]])
        self.journal_left = False
        if left := [name for name, state in self.unfinished.items() if state == UNPACKED]:
            raise Failed(f"Errors were encountered while processing: {' '.join(left)}")

    def _force_removal(self, names: Sequence[str]):
        self.machine.record("packages", self.machine.name, install={}, remove=list(names))
        for name in names:
            yield from self._remove(PACKAGES[name, self.versions[name]])
        self.journal_left = False

    def _dpkg(self, verb, *arguments):
        match verb:
            case "--configure":
                return self._configure_pending()
            case "--remove":
                return self._force_removal([word for word in arguments if not word.startswith("-")])
            case "--print-architecture":
                return "amd64\n"
            case "--get-selections":
                return ""  # none is ever marked for removal
            case "--compare-versions" if arguments[1] == "gt":
                if version_key(arguments[0]) <= version_key(arguments[2]):
                    raise Failed("")
                return ""
        raise unknown("dpkg", verb, *arguments)

    def _query(self, *arguments) -> str:
        """The search for DKMS sources finds none, since a simulated DKMS needs no registration."""
        if "${Installed-Size}\n" in arguments:
            return "4096\n" * len(self.versions)
        if arguments[0] != "--search":
            raise unknown("dpkg-query", *arguments)
        return ""
