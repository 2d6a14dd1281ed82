"""Going down and coming up."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Callable

from .filesystem import VOLATILE
from .grub import kernel_of
from .shell import Down

FIRMWARE_SECONDS, KERNEL_SECONDS = 60, 30


class Power:
    """The part of a machine that boots."""

    def __init__(self) -> None:
        self.up = self.hung = self.is_off = False
        self.panics: set[str] = set()
        self.hangs: set[str] = set()  # the kernels that stop with no panic, before any timer runs
        self.needs_cold_boot = False  # its lost devices return only after one
        self.dmi = {"uuid": "", "serial": ""}
        self.kernel, self.cmdline, self.boot_id = "", [], ""
        self.boots = 0
        self._timers: list = []

    def later(self, seconds: float, action: Callable[[], None]):
        """Schedule an action that does not outlive this boot, and return its timer."""
        self._timers.append(timer := self.timeline.after(seconds, action))
        return timer

    def wait(self, seconds: float) -> None:
        """Let time pass within a call, which ends if the machine goes down meanwhile."""
        boots = self.boots
        self.timeline.advance(seconds)
        if boots != self.boots:
            raise Down(f"{self.name} went down")

    def changed(self) -> None:
        for listener in self.on_change:
            listener()

    def reboot(self, by: str = "controller") -> None:
        """Go down in order. GRUB's choice comes up about 90 s later."""
        if not self.up:
            raise Down(f"{self.name} is down")
        self.record("reboot", self.name, by=by)
        self.power_cut()

    def power_cut(self) -> None:
        """Go down at once, whatever runs, and boot again."""
        self._go_down()
        self.is_off = False
        self.later(FIRMWARE_SECONDS, self._load_kernel)

    def switch_off(self) -> None:
        self._go_down()
        self.is_off = True
        if self.needs_cold_boot:
            self.needs_cold_boot = False
            self.devices.lost.clear()

    def _go_down(self) -> None:
        was_up, self.up, self.hung = self.up, False, False
        self.boots += 1
        self.forget_timers()
        self.job.process = None
        self.ahead.stop()
        self.burn_in.went_down()
        if was_up:
            self.changed()

    def forget_timers(self) -> None:
        for timer in self._timers:
            timer.cancel()
        self._timers = []

    def starts(self, entry) -> bool:
        return self.grub.is_loadable(entry) and kernel_of(entry) not in self.panics | self.hangs

    def boots_unattended(self) -> bool:
        """Tell whether one of the next two boots would come up."""
        return self.starts(self.grub.next_entry()) or self.starts(self.grub.default_entry())

    @property
    def next_kernel(self) -> str:
        return kernel_of(self.grub.next_entry())

    def _load_kernel(self) -> None:
        read_only, self.files.read_only = self.files.read_only, set()  # a mount's option, which GRUB does not know
        self._entry = entry = self.grub.take_entry()
        self.files.read_only = read_only
        if self.starts(entry):
            self.later(KERNEL_SECONDS, self._come_up)
        elif kernel_of(entry) in self.hangs:
            self.hung = True
        elif any(word.startswith("panic=") for word in entry.linux) and self.grub.next_entry() != entry:
            self.later(10 + FIRMWARE_SECONDS, self._load_kernel)
        else:  # it waits at the panic, or goes round in a circle
            self.hung = True

    def start(self, entry) -> None:
        """Be up, with this entry of the menu."""
        if self.releases:
            self.releases.boot()
        self.kernel, self.cmdline = kernel_of(entry), entry.linux[1:]
        self.boot_id = str(uuid.UUID(hashlib.md5(f"{self.name} {self.boots}".encode()).hexdigest()))
        for top in VOLATILE:
            self.files.remove(top)
            self.files.mkdir(top)
        for path, text in {
            "/proc/cmdline": " ".join([f"BOOT_IMAGE={entry.linux[0]}", *self.cmdline]),
            "/proc/cpuinfo": "vendor_id\t: AuthenticAMD\n",
            "/proc/sys/kernel/osrelease": self.kernel,
            "/proc/sys/kernel/random/boot_id": self.boot_id,
        }.items():
            self.files.write(path, text)
        self.dkms.loaded = {}
        self.devices.boot()
        self.systemd.boot()
        self.containerd.start()
        self.up = True

    def _come_up(self) -> None:
        self.record("booted", self.name, kernel=kernel_of(self._entry), entry=self._entry.id)
        self.start(self._entry)
        self.changed()
