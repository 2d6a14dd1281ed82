"""DKMS and the kernel's modules, in place of the functions of `_dkms` that read DKMS's tree."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from ansible_collections.accel.nodes.plugins.module_utils._boot.dkms import Survey
from ansible_collections.accel.nodes.plugins.module_utils._build_ahead.reuse import STOP
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._system.job import Step

from .archive import version_key
from .shell import Failed

# The DKMS package that builds each module.
_BUILT_BY = {"amdgpu": "amdgpu", "nvidia": "nvidia", "nvidia-uvm": "nvidia", "drv_pcie_host": "davinci_ascend"}


def identity(version: str) -> str:
    """Return the version and source checksum of the modules of a DKMS version, as the lab's have them."""
    return f"{version.partition('-')[0]}/{hashlib.md5(version.encode()).hexdigest()[:23].upper()}"


class Dkms:
    def __init__(self, machine) -> None:
        self.machine, self.files = machine, machine.files
        self.builds: dict[tuple[str, str], str] = {}  # the version, by name and kernel
        self.loaded: dict[str, str] = {}  # the version, by name
        machine.shell.provide(dkms=self._dkms, modprobe=self._modprobe, modinfo=self._modinfo)

    def source(self, name: str) -> str | None:
        paths = self.files.glob(f"/usr/src/{name}-[0-9]*/dkms.conf")
        return max((path.split("/")[3][len(name) + 1 :] for path in paths), key=version_key, default=None)

    def source_versions(self, names: Sequence[str]) -> dict[str, str]:
        return {name: version for name in names if (version := self.source(name))}

    def forget(self, *, name: str | None = None, kernel: str | None = None) -> None:
        """Remove the builds of a package, or those for a kernel."""
        for key in [key for key in self.builds if key[0] == name or key[1] == kernel]:
            self._discard(*key)

    def module_file(self, name: str, kernel: str) -> str:
        """Return the path of a build's first module, which holds the dkms.conf that it was built from."""
        module = next(module for module, package in _BUILT_BY.items() if package == name)
        return f"/lib/modules/{kernel}/updates/dkms/{module}.ko"

    def _discard(self, name: str, kernel: str) -> None:
        self.builds.pop((name, kernel), None)
        self.files.remove(self.module_file(name, kernel))

    def load(self, name: str) -> None:
        if version := self.builds.get((name, self.machine.kernel)):
            self.loaded.setdefault(name, version)

    def compile(self, kernel: str):
        yield 12
        if self.machine.failing_builds:
            self.machine.failing_builds -= 1
            raise Failed(f"Error! Bad return status for module build on kernel: {kernel} (x86_64)", 10)

    def build(self, name: str, version: str, kernel: str):
        self._discard(name, kernel)
        if f"linux-headers-{kernel}" not in self.machine.dpkg.versions:
            raise Failed(f"Error! Your kernel headers for kernel {kernel} cannot be found")
        if (name, version, kernel) in self.machine.ahead.kept:
            yield 1
        else:
            yield from self.compile(kernel)
        self.builds[name, kernel] = version
        self.files.write(self.module_file(name, kernel), self.files.read_bytes(f"/usr/src/{name}-{version}/dkms.conf"))

    def _dkms(self, *arguments):
        verb, _, _, name, _, version, _, kernel = arguments
        assert verb == "install", arguments
        return self.build(name, version, kernel)

    def _modprobe(self, module) -> None:
        self._modinfo("-k", self.machine.kernel, module)
        self.load(_BUILT_BY[module])
        self.machine.devices.probe()

    def _modinfo(self, _, kernel, *arguments) -> None:
        if (_BUILT_BY[arguments[-1]], kernel) not in self.builds:
            raise Failed(f"modinfo: ERROR: Module {arguments[-1]} not found.")

    def registrations(self, files: str) -> list:
        return []

    def survey(self) -> Survey:
        builds = sorted(self.builds.items())
        return Survey(
            [{"name": name, "version": version, "kernel": kernel} for (name, kernel), version in builds], [], None
        )

    def module(self, name: str, kernel: str) -> dict:
        loaded, built, source = self.loaded.get(name), self.builds.get((name, kernel)), self.source(name)
        found = {"loaded": loaded and identity(loaded), "on_disk": built and identity(built)}
        if built and source:
            found["packaged"] = {
                "name": name,
                "version": source,
                "identity": identity(built) if built == source else None,
            }
        return found

    def start(self, *, names: list[str], kernel: str, fallback: str | None, rebuilt: Sequence[str] = ()) -> dict:
        self.machine.sandboxed("_boot.dkms").resume_autoinstall()
        steps = [
            Step(
                f"building {name} {version} for {release}",
                ["dkms", "install", "--force", "-m", name, "-v", version, "-k", release],
                optional=release != kernel,
            )
            for release in dict.fromkeys([kernel, fallback or kernel])
            for name in names
            if (version := self.source(name))
            if self.builds.get((name, release)) != version or (name in rebuilt and release == kernel)
        ]
        if self.files.exists(f"/boot/vmlinuz-{kernel}"):
            steps.append(Step(f"building the initramfs of {kernel}", ["update-initramfs", "-u", "-k", kernel]))
        return self.machine.job.start(steps, [STOP] if self.machine.ahead.is_active else [])

    def require(self, *, names: list[str], loadable: list[str], kernel: str, signed: bool) -> None:
        needs = {name: name for name in names} | {module: _BUILT_BY[module] for module in loadable}
        if missing := sorted(module for module, name in needs.items() if (name, kernel) not in self.builds):
            raise Refusal(
                f"There is no module {', '.join(missing)} for kernel {kernel}, so the node was not rebooted",
                "every module that the node uses",
                "Choose a driver that builds on this kernel",
            )
