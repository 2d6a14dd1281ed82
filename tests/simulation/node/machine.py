"""A simulated host: what the controller, the kubelet, the faults and the oracle see of it."""

from __future__ import annotations

import hashlib
import json
import marshal
from collections.abc import Callable, Mapping

from . import sandbox
from .accounts import Accounts
from .apt import Apt
from .build_ahead import BuildAhead
from .burn_in import BurnIn
from .containerd import Containerd
from .dkms import Dkms
from .dpkg import TORN, Dpkg
from .filesystem import FileSystem
from .grub import USUAL_ARGS, Grub, kernel_of
from .jobs import Job
from .library import Exit
from .paths import current
from .power import Power
from .profiles import PROFILES
from .shell import Down, Shell
from .systemd import Systemd

_OS_RELEASE = 'ID=ubuntu\nVERSION_ID="22.04"\nVERSION_CODENAME=jammy\n'
_OF_A_TRIAL = ("panic=", "accel_nodes.trial=")


def _extra(words) -> list[str]:
    return [word for word in words if word not in USUAL_ARGS and not word.startswith(_OF_A_TRIAL)]


class Machine(Power):
    """A bare Ubuntu 22.04 host that has joined a cluster."""

    def __init__(self, name: str, profile: str, timeline, record: Callable[..., None]) -> None:
        super().__init__()
        self.name = self.hostname = name
        self.machine_id = hashlib.md5(name.encode()).hexdigest()
        self.profile, self.timeline, self.record = PROFILES[profile], timeline, record
        self.on_change: list[Callable[[], None]] = []
        self.holders: Callable[[], list[dict]] = list
        self.failing_builds = 0
        self.releases = None  # a Releases, if the fleet has a next one
        self.images = None  # an ImageStore, if it can pull none
        self.invocation: tuple[dict, bool] = ({}, False)  # of the module that starts
        self.files = FileSystem(timeline)
        self.files.write("/etc/os-release", _OS_RELEASE)
        self.files.write("/etc/machine-id", self.machine_id)
        self.files.mkdir("/root")
        self.shell, self.job, self.ahead = Shell(self), Job(self), BuildAhead(self)
        self.dpkg, self.apt, self.dkms, self.grub = Dpkg(self), Apt(self), Dkms(self), Grub(self)
        self.accounts, self.systemd, self.containerd = Accounts(self), Systemd(self), Containerd(self)
        self.devices, self.burn_in = self.profile.hardware(self), BurnIn(self)
        (image,) = self.files.glob("/boot/vmlinuz-*")
        for argv in (("update-initramfs", "-c", "-k", image.partition("-")[2]), ("update-grub",)):
            list(self.shell.call(*argv))
        self.start(self.grub.next_entry())

    # For the controller.

    def module(self, name: str, args: Mapping, check: bool = False) -> dict:
        """Return what Ansible would for a module of the collection, or for `group` or `user`."""
        if not self.up:
            raise Down(f"{self.name} is down")
        if self.dpkg.unfinished.get("python3") == TORN:
            return {"failed": True, "rc": 1, "module_stdout": "", "msg": "No module named 'encodings'"}
        short = name.rpartition(".")[2]
        self.invocation = json.loads(json.dumps(args)), check
        with current.pointed_at(self):
            try:
                if name.startswith("ansible.builtin."):
                    return self._built_in(short, args, check)
                (self.burn_in.module if short == "_burn_in" else sandbox.load(short, "modules").main)()
            except Exit as end:
                return marshal.loads(marshal.dumps(end.args[0], 2))  # a copy, of plain data only; faster than JSON
        raise AssertionError(f"{name} gave no result")

    def _built_in(self, name: str, args: Mapping, check: bool) -> dict:
        if name not in ("group", "user") or check:
            raise NotImplementedError(f"the module {name} on a simulated node")
        try:
            return getattr(self.accounts, name)(**args)
        except OSError as error:
            return {"failed": True, "msg": str(error)}

    def upload(self, source, destination: str) -> None:
        """Copy a file of the controller, of which only `read_bytes` is asked."""
        if not self.up:
            raise Down(f"{self.name} is down")
        self.files.write(destination, source.read_bytes())

    # For the node-side code.

    sandboxed = staticmethod(sandbox.load)

    def write(self, path, content: str | bytes, mode: int = 0o644) -> None:
        self.files.write(str(path), content, mode)

    def read_bytes(self, path) -> bytes:
        return self.files.read_bytes(str(path))

    def device_of(self, path: str) -> tuple[int, int]:
        return (254, 0) if self.releases and self.releases.lvm and not path.startswith("/boot") else (8, 1)

    def condition(self) -> tuple:
        """Return all that its programs' answers depend on, besides its files."""
        services = self.containerd.pid, tuple(self.systemd.states.items())
        return self.boots, self.job.is_running(), services, self.devices.condition()

    def activity(self) -> dict:
        pods = enumerate(self.holders(), 5000)
        holders = [{"pid": pid, "name": pod["name"][:15], "pod": pod["uid"], "age": 600.0} for pid, pod in pods]
        return {"joined": True, "containers": len(holders), "control_plane": False, "holders": holders, "slurm": None}

    # For the kubelet.

    @property
    def kubelet_is_stopped(self) -> bool:
        return self.systemd.kubelet is not None and self.systemd.kubelet.settings is None

    def advertises(self, pod: dict) -> dict[str, int]:
        """Return what this pod registers now, if its image is a device plugin."""
        devices = self.devices
        serves = self.up and devices.is_plugin(pod) and devices.usable and not devices.start_error(pod)
        return {devices.resource: devices.usable} if serves else {}

    def execute(self, pod: dict) -> tuple[int, str] | None:
        """Return the exit code and log of a test or burn-in pod, and None for one that keeps running."""
        if self.burn_in.runs(pod):
            return self.burn_in.execute(pod)
        if not pod["metadata"].get("generateName", pod["metadata"].get("name", "")).startswith("accel-nodes-test-"):
            return None
        claimed = int(pod["spec"]["containers"][0]["resources"]["limits"][self.devices.resource])
        problem = self.devices.start_error(pod) or self.devices.open_error(pod)
        if not problem and claimed > self.devices.usable:
            problem = f"sees {self.devices.usable} usable devices instead of {claimed}"
        if problem:
            return 1, problem
        self.record("tested", self.name)
        return 0, ""

    # Faults.

    @property
    def read_only(self) -> set[str]:
        return self.files.read_only

    @read_only.setter
    def read_only(self, directories) -> None:
        self.files.read_only = set(directories)

    def lose_device(self, until_reboot: bool) -> None:
        """Take a device off the bus. The last one stays."""
        if len(self.devices.present) > 1:
            self.devices.lost[self.devices.present[-1]] = until_reboot
            self.devices.probe()
            self.changed()

    def replace_device(self) -> None:
        """Put another card, with another serial number, in the last slot."""
        self.devices.replacements[-1] += 1

    def repair(self) -> None:
        """End every fault, and press the button of a machine that hangs."""
        self.panics.clear()
        self.hangs.clear()
        self.needs_cold_boot = False
        self.read_only.clear()
        self.failing_builds = 0
        if self.devices.lost:
            self.devices.lost.clear()
            self.devices.probe()
            self.changed()
        if self.releases:
            self.releases.repair()
        if self.hung:
            self.power_cut()

    def hold(self, package: str) -> None:
        self.dpkg.mark("hold", package)

    def edit(self, path: str, line: str) -> None:
        """Append a line. On a read-only file system it raises OSError."""
        mode = self.files.stat(path).st_mode & 0o7777 if self.files.exists(path) else 0o644
        self.files.write(path, f"{self.read(path) or ''}{line.rstrip()}\n", mode)

    # The truth.

    @property
    def holds(self) -> set[str]:
        return self.dpkg.holds

    def read(self, path: str) -> str | None:
        return self.files.read(path)

    def healthy(self) -> bool:
        return self.up and self.devices.usable > 0 and not self.devices.lost

    def stack(self) -> dict[str, str]:
        kubelet = self.systemd.kubelet.stack() if self.systemd.kubelet else {}
        system = {"os": self.releases.version} if self.releases else {}
        args = " ".join(_extra(self.cmdline))
        return {"kernel": self.kernel, **self.devices.stack(), "args": args, **kubelet, **system}

    def fingerprint(self) -> tuple:
        """Return all that outlives a boot."""
        tables = (self.dpkg.versions, self.dpkg.unfinished, self.dkms.builds)
        marks = (self.dpkg.holds, self.dpkg.automatic)
        return self.files.lasting(), *(frozenset(table.items()) for table in tables), *map(frozenset, marks)

    def matches(self, variables: Mapping) -> list[str]:
        """Say how the machine differs, in any tense, from the stack that these inventory variables declare."""
        found = [f"{name} is {state}" for name, state in self.dpkg.unfinished.items()]
        if kernel := variables.get("kernel_version"):
            vendors = self.profile.vendor_args if variables.get("kernel_vendor_args", True) else ()
            wanted = [*vendors, *variables.get("kernel_args", ())]
            entries = {"the next boot": self.grub.next_entry(), "the default entry": self.grub.default_entry()}
            boots = {name: (kernel_of(entry), entry.linux[1:]) for name, entry in entries.items()}
            for tense, (release, words) in {"this boot": (self.kernel, self.cmdline), **boots}.items():
                if release != kernel:
                    found.append(f"{tense} has kernel {release}, not {kernel}")
                if _extra(words) != wanted:
                    found.append(f"{tense} has the arguments {_extra(words)}, not {wanted}")
            found += [f"{name} cannot be loaded" for name, entry in entries.items() if not self.grub.is_loadable(entry)]
        for key, value in variables.get("kernel_sysctls", {}).items():
            if self.systemd.sysctl(key) != str(value):
                found.append(f"{key} is {self.systemd.sysctl(key)}, not {value}")
        if release := variables.get("accel_os_release"):
            found += self.releases.differences(release)
        if self.systemd.kubelet:
            found += self.systemd.kubelet.differences(variables)
        return [*found, *self.devices.differences(variables)]
