"""What a BMC is writing to a server, or will write in its next boot. A power cut can ruin that."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .client import Client, Document, part, text

_ENDED = ("Completed", "Killed", "Exception", "Cancelled")
# No two vendors mark an update alike, so every task counts as one unless it is known to be something else.
_HARMLESS = re.compile(r"\bdump\b|computer reset|/LogServices/|ComputerSystem\.Reset", re.IGNORECASE)
_HPE_BUSY = ("Uploading", "Verifying", "Writing", "Updating")


def _tasks(client: Client) -> Iterator[str]:
    for task in client.members(client.follow(client.root, "Tasks"), "Tasks"):
        name, state = text(task, "Name"), text(task, "TaskState")
        if state not in _ENDED and not _HARMLESS.search(f"{name} {text(part(task, 'Payload'), 'TargetUri')}"):
            yield f"the task {name or text(task, 'Id')!r} is {state}"


def _hpe_queue(client: Client, hpe: Document) -> Iterator[str]:
    if text(hpe, "State") in _HPE_BUSY:
        yield f"its update service is {text(hpe, 'State')}"
    for task in client.members(hpe, "UpdateTaskQueue"):
        if text(task, "State") in ("Pending", "InProgress"):
            yield f"the update {text(task, 'Name') or text(task, 'Id')!r} is {text(task, 'State')}"


def unfinished(client: Client) -> list[str]:
    """Describe each update that runs or is scheduled."""
    service = client.follow(client.root, "UpdateService")
    is_busy = text(part(service, "Status"), "State") == "Updating" or service.get("HttpPushUriTargetsBusy")
    found = ["its update service is busy"] if is_busy else []
    return [*found, *_hpe_queue(client, part(service, "Oem", "Hpe")), *_tasks(client)]
