"""Services, the trial boot's timer, and the sysctls that a boot sets."""

from __future__ import annotations

import contextlib
import functools
import re
import shlex

from .jobs import Process
from .shell import Failed, unknown

_DIRECTORIES = ("/etc/systemd/system", "/usr/lib/systemd/system")
_SYSCTLS = {"vm.max_map_count": "65530", "vm.swappiness": "60", "kernel.numa_balancing": "1"}
_CONTAINERD = ("containerd", "containerd.service")


def _values(text: str, key: str) -> list[str]:
    return re.findall(rf"^{key}=(.*)$", text, re.MULTILINE)


class Systemd:
    def __init__(self, machine) -> None:
        self.machine, self.files = machine, machine.files
        self.states: dict[str, str] = {}  # active or failed
        self.timers: dict[str, object] = {}
        self.running: list[str] = []  # transient units, other than the job
        self.kubelet = None  # a KubeletService, if the fleet has those
        self.files.mkdir(_DIRECTORIES[0])
        machine.shell.provide(systemctl=self._systemctl, sysctl=self._sysctl, systemd_run=machine.job.refuse_second)

    def state(self, unit: str) -> str:
        return self.states.get(unit, "inactive")

    def _text(self, unit: str) -> str | None:
        return next(filter(None, (self.files.read(f"{directory}/{unit}") for directory in _DIRECTORIES)), None)

    def boot(self) -> None:
        self.states, self.timers, self.running = {}, {}, []
        for key, value in _SYSCTLS.items():
            self._set_sysctl(key, value)
        for path in self.files.glob("/etc/sysctl.d/*.conf"):
            self._sysctl("-p", path)
        for path in self.files.glob(f"{_DIRECTORIES[0]}/sysinit.target.wants/*.timer"):
            if self.files.read(path):
                self.start_timer(path.rpartition("/")[2])
        for path in self.files.glob(f"{_DIRECTORIES[0]}/multi-user.target.d/*.conf"):
            for unit in " ".join(_values(self.files.read(path), "Wants")).split():
                with contextlib.suppress(Failed):
                    self.start(unit)
        if self.kubelet:
            self.kubelet.boot()

    def start_timer(self, name: str) -> None:
        if name not in self.timers:
            seconds = float(_values(self._text(name), "OnActiveSec")[0])
            self.timers[name] = self.machine.later(seconds, functools.partial(self._elapse, name))

    def _return(self, text: str):
        """Run the service that returns from an OS upgrade: its script, and after that a reboot."""
        script, reboot = _values(text, "ExecStart")
        assert "systemctl --no-block reboot" in reboot
        with contextlib.suppress(Failed):
            yield from self.machine.shell.call("sh", *shlex.split(script)[1:])
            self.machine.reboot(by="timer")

    def _elapse(self, timer: str) -> None:
        """Run the service of the trial's timer, which reboots unless its word is missing from the command line."""
        text = self._text(timer.replace(".timer", ".service")) or ""
        if text and all(map(self.files.exists, _values(text, "ConditionPathExists"))):
            if "return" in timer:
                Process(self.machine, self._return(text))
                return
            word = re.search(r"! grep -qwF (\S+) /proc/cmdline \|\| systemctl --no-block reboot", text)
            if not word:
                raise unknown(text)
            if word[1] in self.machine.cmdline:
                self.machine.reboot(by="timer")

    def start(self, unit: str) -> None:
        """Run a unit's commands, which take no time, after those of the units that it wants."""
        if self.state(unit) == "active":
            return
        if (text := self._text(unit)) is None:
            raise Failed(f"Unit {unit} not found.", 5)
        for other in " ".join(_values(text, "Wants")).split():
            with contextlib.suppress(Failed):
                self.start(other)
        self.states[unit] = "failed"
        for command in _values(text, "ExecStart"):
            for _ in self.machine.shell.call(*shlex.split(command)):
                pass
        self.states[unit] = "active"

    def _systemctl(self, verb, *arguments):
        units = [word for word in arguments if not word.startswith("-")]
        if verb == "show":
            return self.machine.containerd.properties() + (self.kubelet.properties() if self.kubelet else "")
        if self.kubelet and units == ["kubelet.service"]:
            return self.kubelet.systemctl(verb)
        if verb == "restart" and units[0] in _CONTAINERD:
            return self.machine.containerd.restart()
        if (verb, units) == ("stop", ["accel-nodes-build.service"]):
            return self.machine.ahead.stop()
        if verb == "is-active":
            return "".join(f"{self.state(unit)}\n" for unit in units)
        if verb == "list-units":
            running = self.running + ["accel-nodes-job.service"] * self.machine.job.is_running()
            running += ["accel-nodes-build.service"] * self.machine.ahead.is_active
            return "".join(f"{unit} loaded active running\n" for unit in running)
        if verb not in ("start", "restart", "stop", "daemon-reload", "reset-failed"):
            raise unknown("systemctl", verb, *arguments)
        if verb == "restart":
            self.machine.record("restart", self.machine.name, units=units)
        for unit in units:
            if verb in ("stop", "restart"):
                self.states.pop(unit, None)
                if timer := self.timers.pop(unit, None):
                    timer.cancel()
            if verb in ("start", "restart"):
                self.start(unit)
        return ""

    def sysctl(self, key: str) -> str | None:
        return self.files.read(f"/proc/sys/{key.replace('.', '/')}")

    def _set_sysctl(self, key: str, value: str) -> None:
        self.files.write(f"/proc/sys/{key.replace('.', '/')}", value)

    def _sysctl(self, _, path) -> None:
        for key, value in re.findall(r"^([\w.]+) = (.*)$", self.files.read_bytes(path).decode(), re.MULTILINE):
            self._set_sysctl(key, value)
