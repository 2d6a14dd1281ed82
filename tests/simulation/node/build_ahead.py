"""The unit that builds ahead, in place of `_build_ahead.control`. It compiles, and changes nothing else."""

from __future__ import annotations

from .archive import PACKAGES
from .jobs import Process
from .shell import Failed


def _progress(*, running=False, step="", error=None, obstacle=None) -> dict:
    return {"running": running, "step": step, "error": error, "obstacle": obstacle}


class BuildAhead:
    def __init__(self, machine) -> None:
        self.machine = machine
        self.process: Process | None = None
        self.kept: set[tuple[str, str, str]] = set()  # each a module, its version and a kernel
        self.progress = _progress()
        self.warned: str | None = None  # the run that has been told that a module does not compile
        self._work = self._run_id = self._expiry = None

    @property
    def is_active(self) -> bool:
        return self.process is not None

    def _builds(self, due: dict, kernels: list[str], unpack: dict):
        self.progress = _progress(running=True, step="unpacking the packages")
        yield 5
        new = dict(filter(None, (PACKAGES[package].dkms for package in unpack.items() if package in PACKAGES)))
        for kernel in kernels:
            for name in (name for name in due if name in new or kernel in due[name]):
                version = new.get(name) or self.machine.dkms.source(name)
                self.progress = _progress(running=True, step=f"building {name} {version} for {kernel}")
                try:
                    yield from self.machine.dkms.compile(kernel)
                except Failed:
                    error = f"{name} {version} does not compile for kernel {kernel}:\nerror: unknown type name"
                    self.progress = _progress(error=error if kernel == kernels[0] else None)
                    return
                self.kept.add((name, version, kernel))
        self.progress = _progress()

    def start(self, *, due, kernels, unpack, leaving, run_id, lifetime) -> dict:
        work = due, kernels, unpack, leaving
        if not self.is_active or work != self._work or (self.progress["error"] and run_id != self._run_id):
            self.stop()
            self._work, self._run_id, self.warned = work, run_id, None
            self.machine.record("build ahead", self.machine.name)
            self.process = Process(self.machine, self._builds(due, kernels, unpack))
            self._expiry = self.machine.later(lifetime, self.stop)
        return self.wait(seconds=0)

    def wait(self, *, seconds: float = 20) -> dict:
        timeline = self.machine.timeline
        deadline = timeline.now + seconds
        while self.process and self.process.work and timeline.now < deadline:
            self.machine.wait(max(min(self.process.due, deadline) - timeline.now, 0.001))
        if not self.is_active:
            self.warned = None
            return _progress(obstacle="the build was ended")
        self.warned = self._run_id if self.progress["error"] else None
        return self.progress

    def stop(self) -> None:
        for timer in filter(None, (self._expiry, self.process and self.process.timer)):
            timer.cancel()
        self.process = self._expiry = None
        self.kept = set()
