"""Work that takes time: firmware updates, and the other tasks that a client must tell from them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from .firmware import Firmware
from .shape import Part
from .wire import Clock

Kind = Literal["update", "bios", "reset", "other"]
State = Literal["scheduled", "running", "completed", "failed"]


@dataclass
class Task:
    number: int
    kind: Kind
    state: State
    started: float
    part: Part | None = None
    version: str = ""
    ends: float = math.inf  # when it ended, or will end by itself
    outcome: State = "completed"

    @property
    def is_over(self) -> bool:
        return self.state in ("completed", "failed")


class Tasks:
    def __init__(self, firmware: Firmware, clock: Clock) -> None:
        self.all: list[Task] = []
        self.interrupted: list[Task] = []  # the updates that were running when the power went
        self.flash_seconds = 300.0  # how long a scheduled update runs in the boot that starts it
        self._firmware = firmware
        self._clock = clock

    def add(self, kind: Kind, state: State, part: Part | None = None, version: str = "") -> Task:
        task = Task(len(self.all) + 1, kind, state, self._clock(), part, version)
        if task.is_over:
            task.ends = task.started
        self.all.append(task)
        return task

    def having(self, kind: Kind, state: State) -> list[Task]:
        return [task for task in self.all if (task.kind, task.state) == (kind, state)]

    def finish(self, task: Task, *, failed: bool = False) -> None:
        """End a task now. An update is then written, and the old version runs until the next boot."""
        task.state, task.ends = "failed" if failed else "completed", self._clock()
        if task.part and not failed:
            self._firmware.stage(task.part.id, task.version)

    def note_boot(self) -> None:
        for task in self.having("update", "scheduled"):
            task.state, task.ends = "running", self._clock() + self.flash_seconds
        for task in self.having("bios", "scheduled"):
            self.finish(task)

    def note_power_off(self) -> None:
        for task in self.having("update", "running"):
            self.finish(task, failed=True)
            self.interrupted.append(task)

    def tick(self) -> None:
        for task in self.all:
            if task.state == "running" and task.ends <= self._clock():
                task.state = task.outcome
                if task.part:
                    self._firmware.set(task.part.id, task.version)
