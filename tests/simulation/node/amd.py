"""Two MI210s."""

from __future__ import annotations

import re
import stat

from tests.lab import amd_packages

from .devices import CLEAN_LOG, LINK, Devices

_RULES = "/etc/udev/rules.d/99-accel-nodes.rules"


class Amd(Devices):
    vendor, model, pci_id, resource = "amd", "MI210", "1002:740f", "amd.com/gpu"
    driver, plugin, nodes = "amdgpu", "rocm/k8s-device-plugin", ("/dev/kfd", "/dev/dri")

    def __init__(self, machine) -> None:
        super().__init__(machine)
        machine.shell.provide(udevadm=self._udevadm)
        machine.shell.scripts["amd-smi reset"] = self.reset

    def paths(self):
        return ["/dev/kfd", *(f"/dev/dri/renderD{128 + index}" for index in self.present)]

    def set_permissions(self):
        rule = re.search(r'KERNEL=="kfd", GROUP="(.*?)"', self.files.read(_RULES) or "")
        group = self.machine.accounts.groups.get(rule[1] if rule else "render")
        for path in filter(self.files.exists, self.paths()):
            self.files.set(path, gid=group.gr_gid if group else 0)

    def _udevadm(self, verb, *_) -> None:
        if verb == "trigger":
            self.set_permissions()

    def _rocm(self) -> str:
        return "+".join(
            path.split("/")[2].removeprefix("rocm-") for path in self.files.glob("/opt/rocm-*/bin/rocminfo")
        )

    def stack(self):
        return {"driver": self.loaded or "", "rocm": self._rocm()}

    def differences(self, variables):
        if not (version := variables.get("rocm_version")):
            return
        release = amd_packages.find(version)
        if self._rocm() != release.rocm:
            yield f"ROCm {self._rocm() or None} is installed, not {release.rocm}"
        if (source := self.dkms.source(self.driver)) != release.dkms_version:
            yield f"amdgpu {source} is installed, not {release.dkms_version}"
        yield from self.differences_in_modules(release.dkms_version)

    def observe(self, _devices) -> dict:
        """Return what `amd.observe` would."""
        version, _, checksum = (self.dkms.module(self.driver, self.machine.kernel)["loaded"] or "").partition("/")
        bound = self.present if self.loaded else []
        inodes = {path: self.files.stat(path) for path in self.paths() if self.loaded}
        return {
            "module": {"loaded": bool(self.loaded), "version": version or None, "srcversion": checksum or None},
            "gpus": {self.address(index): self._gpu(index) for index in self.present},
            "displays": {},
            "kfd": [self._kfd_node(index) for index in bound],
            "devices": {p: {"gid": i.st_gid, "mode": f"{stat.S_IMODE(i.st_mode):04o}"} for p, i in inodes.items()},
            "rocminfo": self._rocminfo(bound),
            "kernel_log": CLEAN_LOG,
        }

    def _gpu(self, index: int) -> dict:
        serial = self.serial(index) if self.loaded else None
        return {
            **{"serial": serial, "unique_id": serial, "vbios": serial and "113-D67301-063"},
            **{"compute_partition": None, "memory_partition": None, "unreadable": [], "bridges": []},
            "ecc": {"umc": {"ue": 0, "ce": 0}} if self.loaded else {},
            "bad_pages": {"states": {"R": 0, "P": 0, "F": 0}, "limit": None} if self.loaded else None,
            **{"link": LINK, "slot_link": None, "port_max_speed": 16.0},
        }

    def _location(self, index: int) -> int:
        return int(self.address(index)[5:7], 16) << 8

    def _kfd_node(self, index: int) -> dict:
        return {
            **{"node": index + 1, "pci_address": self.address(index), "location_id": self._location(index)},
            **{"gfx_target_version": 90010, "render_minor": 128 + index, "unique_id": self.serial(index)},
            **{"hive_id": None, "xgmi_peers": []},
        }

    def _rocminfo(self, bound: list[int]) -> dict:
        if not (programs := self.files.glob("/opt/rocm-*/bin/rocminfo")):
            return {"path": None, "rc": 127, "stdout": "", "stderr": ""}
        if not self.loaded:
            return {"path": programs[-1], "rc": 1, "stdout": "ROCk module is NOT loaded", "stderr": ""}
        gpus = (
            f"Agent {number}\n  Name: gfx90a\n  Device Type: GPU\n  BDFID: {self._location(index)}\n"
            for number, index in enumerate(bound, 2)
        )
        text = f"ROCk module is loaded\nAgent 1\n  Name: EPYC\n  Device Type: CPU\n{''.join(gpus)}*** Done ***"
        return {"path": programs[-1], "rc": 0, "stdout": text, "stderr": ""}
