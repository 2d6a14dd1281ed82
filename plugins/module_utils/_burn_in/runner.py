"""One round of burn-in, as a systemd unit of its own. It needs no controller, and judges nothing but the heat."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

from .._system import timeouts
from .._system.commands import read_value, search_path, write
from . import sensors
from .specification import Ending, RoundStatus, Spec, Stop, Task, Watched

_DEFAULT_LIMIT = 90
_BLIND_SAMPLES = 5


class HostTask:
    """A task's script as a process of the host, on the processors near its device."""

    def __init__(self, directory: Path, task: Task) -> None:
        allowed = os.sched_getaffinity(0)
        near = sensors.cpus_near(task["near"]) & allowed if task["near"] else set()
        self.cpus = len(near)
        os.sched_setaffinity(0, near or allowed)  # the child inherits it, and its memory follows its processors
        try:
            with (directory / f"{task['id']}.log").open("wb") as log:
                self._process = subprocess.Popen(
                    ["/bin/sh", f"{task['id']}.sh"],
                    cwd=directory,
                    env={**os.environ, "PATH": search_path()},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
        finally:
            os.sched_setaffinity(0, allowed)

    def poll(self) -> int | None:
        return self._process.poll()

    def end(self) -> None:
        with contextlib.suppress(ProcessLookupError):  # one that is stuck in its driver is not waited for
            os.killpg(self._process.pid, signal.SIGKILL)


class PodTask:
    """A task in a container of the Job, which waits for the step's `go` file, runs the scripts, and exits at `stop`."""

    def __init__(self, directory: Path, task: Task) -> None:
        near = sensors.cpus_near(task["near"]) if task["near"] else set()
        self._result = directory / f"{task['id']}.rc"
        self._cpus = directory / f"{task['id']}.cpus"
        write(self._cpus, ",".join(map(str, sorted(near))))

    @property
    def cpus(self) -> int:
        """Count the processors that the task is bound to. The container empties the file if it may not run there."""
        return len(list(filter(None, read_value(self._cpus).split(","))))

    def poll(self) -> int | None:
        text = read_value(self._result)
        return int(text) if text.isdecimal() else None

    def end(self) -> None:
        pass


class RoundRunner:
    """Runs the steps of one round, and keeps their status in its directory."""

    def __init__(self, directory: Path, spec: Spec) -> None:
        self._directory = directory
        self._spec = spec
        self._started = time.monotonic()
        self._interval = min(5, max(0.5, spec["seconds"] / 20))
        self._due = 0.0
        self._log = sensors.KernelLog()
        self._links: dict[tuple[str, str], Counter[float | None]] = defaultdict(Counter)
        self._blind = dict.fromkeys((device["name"] for device in spec["devices"]), 0)
        limit = spec["max_temperature"] or _DEFAULT_LIMIT
        self.status = RoundStatus(
            finished=False,
            step="starting",
            elapsed=0,
            stop=None,
            endings={},
            devices={
                d["name"]: Watched(peak=None, limit=limit, events=None, link={}, bridges=sensors.bridges(d["address"]))
                for d in spec["devices"]
            },
            kernel_log=[],
            kernel_log_error="",
        )

    def stop(self, check: str, why: str, device: str = "") -> None:
        """Have the load end. The first reason is kept."""
        self.status["stop"] = self.status["stop"] or Stop(check=check, device=device, why=why)

    def _save(self) -> None:
        self._log.poll()
        self.status["elapsed"] = time.monotonic() - self._started
        self.status["kernel_log"] = list(self._log.lines.values())
        self.status["kernel_log_error"] = self._log.error
        write(self._directory / "status.json", json.dumps(self.status), 0o600)

    @timeouts.inquiring(wary=True, times_programs=False)
    def _watch(self, *, loaded: bool) -> None:
        """Read the sensors, and stop the load at a device that is too hot or shows no temperature."""
        devices = self._spec["devices"]
        readings = sensors.sample(self._spec["vendor"], [device["sensor"] for device in devices])
        for device in devices:
            name, reading = device["name"], readings.get(device["sensor"], {})
            watched = self.status["devices"][name]
            if loaded:
                for figure, value in sensors.link(device["address"]).items():
                    observed = self._links[name, figure]
                    observed[value] += 1
                    watched["link"][figure] = observed.most_common(1)[0][0]
            if "events" in reading:
                watched["events"] = (watched["events"] or 0) | reading["events"]
            self._blind[name] = 0 if "temperature" in reading else self._blind[name] + 1
            if self._blind[name] >= _BLIND_SAMPLES:
                self.stop("temperature", "its temperature could not be read, so the load was stopped", name)
            if (degrees := reading.get("temperature")) is not None:
                watched["limit"] = self._spec["max_temperature"] or reading.get("critical", watched["limit"])
                watched["peak"] = max(watched["peak"] or degrees, degrees)
                if degrees >= watched["limit"]:
                    self.stop("temperature", f"it reached {degrees:g} C, so the load was stopped", name)
        self._save()
        self._due = time.monotonic() + self._interval

    def _tick(self, *, loaded: bool = False) -> None:
        time.sleep(0.1)
        if time.monotonic() >= self._due:
            self._watch(loaded=loaded)

    def _await_pod(self, flag: Path) -> None:
        deadline = time.monotonic() + self._spec["pod_patience"]
        while not flag.exists() and not self.status["stop"]:
            if time.monotonic() >= deadline:
                self.stop("run", f"the Job's container for {self.status['step']} did not start")
            self._tick()

    def _step(self, number: int, tasks: list[Task]) -> None:
        self.status["step"] = f"{tasks[0]['check']} ({tasks[0]['tool'] or 'your own'})"
        in_pod = bool(tasks[0]["image"])
        flag = self._directory / f"step-{number}"
        for task in tasks:
            for name, content in {**task["files"], f"{task['id']}.sh": task["script"]}.items():
                write(self._directory / name, content, 0o600)
        if in_pod:
            self._await_pod(flag.with_suffix(".ready"))
        if self.status["stop"]:
            return
        running = [(task, (PodTask if in_pod else HostTask)(self._directory, task)) for task in tasks]
        started = time.monotonic()
        flag.with_suffix(".go").touch()
        while running:
            self._tick(loaded=tasks[0]["check"] == "load")
            for task, process in list(running):
                rc, seconds = process.poll(), time.monotonic() - started
                why = "was stopped" if self.status["stop"] else f"did not end within {task['timeout']} s"
                if rc is not None or self.status["stop"] or seconds >= task["timeout"]:
                    process.end()
                    running.remove((task, process))
                    ending = Ending(rc=rc, seconds=seconds, why=why if rc is None else "", cpus=process.cpus)
                    self.status["endings"][task["id"]] = ending
        flag.with_suffix(".stop").touch()

    @timeouts.inquiring(wary=True, times_programs=False)
    def _count(self, name: str) -> None:
        addresses = [device["address"] for device in self._spec["devices"]]
        found = sensors.counters(self._spec["vendor"], addresses, [each["sensor"] for each in self._spec["devices"]])
        write(self._directory / f"counters-{name}.json", json.dumps(found), 0o600)

    def run(self, steps: list[list[Task]]) -> None:
        """Run the steps in turn, between two readings of the error counters."""
        self._count("before")
        self._watch(loaded=False)
        for number, tasks in enumerate(steps):
            if not self.status["stop"]:
                self._step(number, tasks)
        self._watch(loaded=False)
        self._count("after")
        self.status["finished"] = True
        self._save()


def main() -> None:
    directory = Path(sys.argv[1])
    runner = RoundRunner(directory, json.loads((directory.parent / "spec.json").read_text()))
    signal.signal(signal.SIGTERM, lambda *_: runner.stop("run", "its unit was stopped, or ran past its deadline"))
    runner.run(json.loads((directory / "steps.json").read_text()))


if __name__ == "__main__":
    main()
