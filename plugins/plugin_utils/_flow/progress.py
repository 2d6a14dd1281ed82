"""Progress lines for the controller's own long reads and downloads."""

from __future__ import annotations

from .._core.text import size
from .calls import Ansible

_EVERY = 10  # seconds


class Progress:
    def __init__(self, ansible: Ansible, title: str, total: int) -> None:
        self._ansible, self._title, self._total = ansible, title, total
        self._done, self._shown = 0, ansible.clock.monotonic()
        ansible.say(f"{title}: {size(total)}")

    def advance(self, count: int, detail: str = "") -> None:
        """Count so many more bytes, and print a line if the last one is some seconds old."""
        self._done += count
        if (now := self._ansible.clock.monotonic()) - self._shown >= _EVERY:
            self._shown = now
            line = f"{self._title}: {size(min(self._done, self._total))} of {size(self._total)}"
            self._ansible.say(f"{line}, at {detail}" if detail else line)
