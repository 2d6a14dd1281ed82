"""A private root that shows the node as it will be once its packages are unpacked. No package's script runs.

The system's directories are overlays, so whatever a build writes there goes to memory, and ends with the view. The
view has no device and no socket of a service, and of /boot only the kernels' configuration.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
from pathlib import Path
from typing import IO, Iterator, Sequence

from .._errors import Refusal
from .._system import platform
from .._system.commands import check, eviction_margin, run

_SYSTEM = ("usr", "etc", "opt", "bin", "sbin", "lib", "lib32", "lib64")
_DATABASES = ("var/lib/dpkg", "var/lib/rpm", "var/lib/alternatives")  # which build scripts ask
_RPM_LOCKS = ("rpmdb.sqlite-", "__db.", ".rpm.lock", ".dbenv.lock")  # which even a query writes
_DEVICES = ("null", "zero", "random", "urandom")
_STREAMS = {"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"}
_ALTERNATIVES = {"cc": "gcc", "ld": "ld.bfd"}  # the links that the scripts of a new compiler would make
_SPARE = 512 << 20  # bytes of the disk, beyond the kubelet's threshold
_UNPACK_DEB = 'dpkg-deb --fsys-tarfile "$1" | tar --extract --keep-directory-symlink'
_UNPACK_RPM = 'rpm2cpio "$1" | cpio --quiet --extract --make-directories --unconditional --preserve-modification-time'


class View:
    def __init__(self, work: Path) -> None:
        self.unpacked = work / "packages"
        self.tree = work / "dkms"  # it is the view's /var/lib/dkms
        self._temporary = work / "tmp"
        self._memory = work / "memory"
        self.root = self._memory / "root"
        self._floor = eviction_margin(work) + _SPARE
        for directory in (self.unpacked, self.tree, self._temporary, self._memory):
            directory.mkdir(parents=True)

    @property
    def prefix(self) -> list[str]:
        """The command that runs another one in the view."""
        return ["chroot", str(self.root)]

    def run(self, argv: Sequence[str], output: IO[bytes] | None = None, cwd: Path | None = None) -> int:
        """Run a command that fills the disk, and return its exit status. Refuse before the kubelet would evict pods."""
        process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT, cwd=cwd)
        while shutil.disk_usage(self.tree).free > self._floor:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(0.5)
        raise Refusal("/var/tmp has too little space", "", "")

    def unpack(self, files: Sequence[str]) -> None:
        """Put the contents of package files into a layer of their own."""
        for link in filter(Path.is_symlink, (Path("/", name) for name in _SYSTEM)):  # as with a merged /usr
            target = link.resolve().relative_to("/")
            (self.unpacked / target).mkdir(parents=True, exist_ok=True)
            (self.unpacked / link.name).symlink_to(target)
        script = _UNPACK_RPM if platform.is_rpm() else _UNPACK_DEB
        for file in files:
            if self.run(["bash", "-o", "pipefail", "-c", script, "unpack", file], cwd=self.unpacked) != 0:
                raise Refusal(f"{Path(file).name} could not be unpacked", "", "")

    def _overlay(self, name: str) -> None:
        own, new, target = Path("/", name), self.unpacked / name, self.root / name
        if own.is_symlink():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(os.readlink(own))
        elif own.is_dir():
            upper, scratch = self._memory / "upper" / name, self._memory / "scratch" / name
            for directory in (new, target, upper, scratch):
                directory.mkdir(parents=True, exist_ok=True)
            layers = f"{own}:{new}" if name == "etc" else f"{new}:{own}"  # the node keeps its configuration
            options = f"lowerdir={layers},upperdir={upper},workdir={scratch}"
            check(["mount", "-n", "-t", "overlay", "-o", options, "overlay", str(target)])

    def _bind(self, source: Path, name: str, *options: str) -> None:
        target = self.root / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            target.mkdir()
        else:
            target.touch()
        check(["mount", "-n", "--rbind", "--make-rslave", str(source), str(target)])
        for option in options:
            check(["mount", "-n", "-o", f"remount,bind,{option}", str(target)])

    def _remove_sources_of(self, packages: Sequence[str]) -> None:
        """Hide the sources and headers that go with these packages, unless a new package has them too."""
        query = ["rpm", "--query", "--list"] if platform.is_rpm() else ["dpkg-query", "--listfiles"]
        for package in packages:
            for path in run([*query, package], timeout=600).stdout.splitlines():
                if not path.startswith("/usr/src/") or os.path.lexists(f"{self.unpacked}{path}"):
                    continue
                file = Path(f"{self.root}{path}")
                if file.parent.resolve() == file.parent and not file.is_dir():  # no link may lead out of the view
                    file.unlink(missing_ok=True)

    def _show_configuration(self, kernels: Sequence[str]) -> None:
        """Give the view a /boot with the kernels' configuration, by which amdgpu chooses its compiler on EL."""
        boot = self._memory / "upper/boot"
        boot.mkdir()
        self._bind(boot, "boot")
        for kernel in kernels:
            run([*self.prefix, "cp", f"/lib/modules/{kernel}/build/.config", f"/boot/config-{kernel}"])

    def open(self, leaving: Sequence[str], kernels: Sequence[str]) -> None:
        """Mount the view. `leaving` names the installed packages that it must not have."""
        check(["mount", "-n", "-t", "tmpfs", "-o", "mode=755", "tmpfs", str(self._memory)])
        for name in (*_SYSTEM, *_DATABASES):
            self._overlay(name)
        self._bind(Path("/proc"), "proc", "ro")
        for name in _DEVICES:
            self._bind(Path("/dev", name), f"dev/{name}")
        for name, descriptor in _STREAMS.items():
            (self.root / "dev" / name).symlink_to(f"/proc/self/fd{descriptor}")
        self._bind(self.tree, "var/lib/dkms", "exec")
        for name in ("tmp", "var/tmp"):
            self._bind(self._temporary, name, "exec")
        for name in ("run", "var/log", "root"):
            (self.root / name).mkdir()
        self._remove_sources_of(leaving)
        self._show_configuration(kernels)
        programs = self.root / "usr/bin"
        for link, program in _ALTERNATIVES.items():
            if not os.path.lexists(programs / link) and os.path.lexists(programs / program):
                (programs / link).symlink_to(program)

    def written(self) -> Iterator[tuple[Path, int]]:
        """Yield each file of the system's directories that was changed in the view, with the time in nanoseconds."""
        upper = self._memory / "upper"
        for directory, _, names in os.walk(upper):
            for path in (Path(directory, name) for name in names if not name.startswith(_RPM_LOCKS)):
                yield Path("/", path.relative_to(upper)), path.lstat().st_ctime_ns

    def close(self) -> None:
        """Give back the memory and the disk."""
        run(["umount", "-n", "--lazy", str(self._memory)])
        for directory in (self.unpacked, self.tree, self._temporary):
            shutil.rmtree(directory, ignore_errors=True)
