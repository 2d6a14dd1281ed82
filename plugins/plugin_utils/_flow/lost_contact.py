"""Noticing that one of a hook's tasks could not reach its host.

Ansible drops such a host from the run, and ends the whole playbook if no other host of its wave is left. So hooks run
with `ignore_unreachable`. That keeps the run alive, but tells no later task what was ignored, and a hook that was cut
off would pass. Only callbacks hear of it, and a collection cannot enable one, so this listens where they are called.
"""

from __future__ import annotations

import os
from typing import Any

from ansible.executor.task_queue_manager import TaskQueueManager

from ...module_utils._errors import Refusal
from . import hooks

_LISTENING_IN = os.getpid()
_send_callback = TaskQueueManager.send_callback


def _send_and_record(manager: TaskQueueManager, event: str, *args: Any, **kwargs: object) -> None:
    if event == "v2_runner_on_unreachable":
        result = args[0]  # ansible-core 2.19 made its two attributes public
        host, task = (result.host, result.task) if hasattr(result, "host") else (result._host, result._task)
        hooks.FAILURE.of(host.name).put(f"lost its connection in the task '{task.name or task.action}'")
    _send_callback(manager, event, *args, **kwargs)


TaskQueueManager.send_callback = _send_and_record  # type: ignore[method-assign]


def require_listening() -> None:
    """Refuse to begin a hook unless this module was imported before the worker was forked, as Ansible does it."""
    if os.getpid() == _LISTENING_IN:
        found = "This ansible-core would not tell the collection if a hook lost its connection"
        raise Refusal(found, "", "Use a release of ansible-core that the collection was tested with")
