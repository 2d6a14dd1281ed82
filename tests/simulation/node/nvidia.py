"""Two H100s behind NVSwitches."""

from __future__ import annotations

from .devices import Devices
from .shell import Failed, unknown

_FABRIC_MANAGER = "nvidia-fabricmanager.service"
_RUNTIME = "/usr/bin/nvidia-container-runtime"


class Nvidia(Devices):
    vendor, model, pci_id, resource = "nvidia", "H100", "10de:2330", "nvidia.com/gpu"
    driver, plugin, nodes = "nvidia", "nvidia/k8s-device-plugin", ("/dev/nvidia*",)

    def __init__(self, machine) -> None:
        super().__init__(machine)
        self.persistent = False
        machine.shell.programs |= {
            "nvidia-smi": self._smi,
            "nvidia-ctk": self._require_driver,
            "nvidia-persistenced": self._require_driver,
            "nv-fabricmanager": self._fabric_manager,
        }
        machine.shell.scripts["nvidia-smi --gpu-reset"] = self.reset

    def enable_fabric_manager(self) -> None:
        """Do what uninstall.yml advises for a host driver that stays."""
        if self._version_of("nvidia-fabricmanager"):
            self.files.write("/etc/systemd/system/multi-user.target.d/site.conf", f"[Unit]\nWants={_FABRIC_MANAGER}\n")

    @property
    def library(self) -> str:
        return (self.files.read("/usr/lib/nvidia/version") or "").strip()

    @property
    def usable(self):
        """CUDA needs the libraries of the loaded driver, and with switches their manager."""
        works = self.library == self.loaded and self.machine.systemd.state(_FABRIC_MANAGER) == "active"
        return super().usable if works else 0

    def boot(self):
        self.persistent = False
        super().boot()

    def probe(self):
        if self.loaded:
            self.files.mkdir("/sys/module/nvidia")
        super().probe()

    def condition(self):
        return *super().condition(), self.persistent

    def fabric(self) -> str:
        return "nvswitch"

    def paths(self):
        return ["/dev/nvidiactl", *(f"/dev/nvidia{index}" for index in self.present)]

    def set_permissions(self):
        for path in filter(self.files.exists, self.paths()):
            self.files.set(path, mode=0o666)

    def start_error(self, pod):
        if self.machine.containerd.binary_of(pod["spec"].get("runtimeClassName")) != _RUNTIME:
            return 'no runtime for "nvidia" is configured'
        return None

    def _version_of(self, prefix: str) -> str:
        found = (version for name, version in self.machine.dpkg.versions.items() if name.startswith(prefix))
        return next(found, "").partition("-")[0]

    def stack(self):
        toolkit = self._version_of("nvidia-container-toolkit-base")
        return {"driver": self.loaded or "", "libraries": self.library, "toolkit": toolkit}

    def differences(self, variables):
        if version := variables.get("nvidia_driver_version"):
            parts = {"libraries": self.library, "fabric manager": self._version_of("nvidia-fabricmanager")}
            for part, found in {**parts, "modules": self.dkms.source(self.driver)}.items():
                if found != version:
                    yield f"NVIDIA's {part} {found or None} is installed, not {version}"
            yield from self.differences_in_modules(version)
        if variables.get("nvidia_toolkit_version") not in (None, toolkit := self.stack()["toolkit"]):
            yield f"the toolkit {toolkit or None} is installed, not {variables['nvidia_toolkit_version']}"

    def _require_driver(self, *_) -> None:
        if not self.loaded:
            raise Failed("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.", 9)
        if self.library != self.loaded:
            raise Failed("Failed to initialize NVML: Driver/library version mismatch", 18)

    def _fabric_manager(self) -> None:
        if self._version_of("nvidia-fabricmanager") != self.loaded:
            raise Failed("fabric manager NVIDIA GPU driver interface version don't match with driver version")

    def _smi(self, *arguments) -> str:
        self._require_driver()
        titles = [f"GPU {n}: NVIDIA H100 (UUID: GPU-{self.serial(index)})\n" for n, index in enumerate(self.present)]
        match arguments:
            case ("-pm", "1"):
                self.persistent = True
                return ""
            case ("-L",):
                return "".join(titles)
            case ("nvlink", "--status"):
                links = "".join(f"\t Link {number}: 26.562 GB/s\n" for number in range(18))
                return "".join(title + links for title in titles)
            case ("-q", "-x"):
                head = f"<driver_version>{self.loaded}</driver_version><attached_gpus>{len(titles)}</attached_gpus>"
                return f"<nvidia_smi_log>{head}{''.join(map(self._xml, self.present))}</nvidia_smi_log>"
        raise unknown("nvidia-smi", *arguments)

    def _xml(self, index: int) -> str:
        return (
            f'<gpu id="0000{self.address(index)}">'
            f"<persistence_mode>{'Enabled' if self.persistent else 'Disabled'}</persistence_mode>"
            "<mig_mode><current_mig>Disabled</current_mig></mig_mode>"
            f"<pci><pci_device_id>{self.pci_id[5:].upper()}10DE</pci_device_id>"
            "<link><max_link_width>16x</max_link_width><current_link_width>16x</current_link_width></link></pci></gpu>"
        )
