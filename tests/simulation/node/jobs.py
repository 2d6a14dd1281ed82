"""Work that goes on by itself: the collection's job, and whatever a boot starts."""

from __future__ import annotations

from collections.abc import Generator, Sequence

from .dpkg import TORN
from .shell import Failed


class Process:
    """Runs a generator of seconds on the timeline, until it ends or the machine goes down."""

    def __init__(self, machine, work: Generator[float, None, object]) -> None:
        self.machine, self.work = machine, work
        self.due = machine.timeline.now
        self._go_on()

    def _go_on(self) -> None:
        if (seconds := next(self.work, None)) is None:
            self.work = self.timer = None
        else:
            self.due = self.machine.timeline.now + seconds
            self.timer = self.machine.later(seconds, self._go_on)


class Job:
    """The transient unit of `_job`."""

    def __init__(self, machine) -> None:
        self.machine = machine
        self.process: Process | None = None
        self.step, self.error = "", None

    def is_running(self) -> bool:
        return bool(self.process and self.process.work)

    def start(self, steps: Sequence, finally_: Sequence[Sequence[str]] = ()) -> dict:
        """Each step is a `_job.Step`."""
        if not steps:
            return {"running": False, "step": "", "error": None}
        if self.is_running():
            self.machine.sandboxed("_system.commands").check(["systemd-run"])
        self.machine.files.write("/var/lib/accel-nodes/job.log", "\n".join(step.title for step in steps), 0o600)
        self.process = Process(self.machine, self._work(steps, finally_))
        return self.wait()

    def _work(self, steps, finally_):
        self.error, failure = "(the job was killed)", None
        for step in steps:
            self.step = step.title
            if (failure := (yield from self._attempt(step.argv))) and not step.optional:
                break
            failure = None
        for argv in finally_:
            yield from self._attempt(argv)
        is_sound = not failure and self.machine.dpkg.unfinished.get("python3") != TORN
        if not is_sound and self.machine.files.exists("/etc/systemd/system/accel-nodes-return.timer"):
            self.machine.systemd.start_timer("accel-nodes-return.timer")
        self.error = failure

    def _attempt(self, argv):
        try:
            yield from self.machine.shell.call(*argv)
        except Failed as failure:
            return str(failure)
        return None

    def wait(self, *, seconds: float = 20) -> dict:
        timeline = self.machine.timeline
        deadline = timeline.now + seconds
        while self.is_running() and timeline.now < deadline:
            self.machine.wait(max(min(self.process.due, deadline) - timeline.now, 0.001))
        running = self.is_running()
        return {"running": running, "step": self.step, "error": None if running else self.error}

    def forget(self) -> None:
        self.error = "(the job was killed)"

    def refuse_second(self, *_):
        raise Failed("Failed to start transient service unit: Unit accel-nodes-job.service already exists.")
