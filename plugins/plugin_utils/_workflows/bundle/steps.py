"""The two steps of bundle.yml. Neither reaches a node."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ....module_utils._errors import Refusal
from ..._components import registry
from ..._core import redaction
from ..._core.clock import timestamp
from ..._core.settings import Settings, check_spelling, load
from ..._core.text import some
from ..._flow import controller, store
from ..._flow.calls import Play, TaskResult
from ..._flow.progress import Progress
from . import folder, kinds, listing
from .gathering import Gathering

_SETTINGS = store.Key[Settings]("bundle settings", early=True)


def read_host(ansible: Play, name: str) -> TaskResult:
    """Check one host's variables, and keep them for the build."""
    _SETTINGS.of(name).put(None)
    variables = ansible.read_variables()
    check_spelling(variables)
    redaction.learn(settings := load(variables))
    registry.validate(settings)
    for scheduler in ansible.schedulers():
        scheduler.validate(settings)
    _SETTINGS.of(name).put(settings)
    return {"changed": False}


def _inventory(names: Sequence[str]) -> dict[str, Settings]:
    found = {name: settings for name in names if (settings := _SETTINGS.of(name).get())}
    if bad := [name for name in names if name not in found]:
        raise Refusal(
            f"The variables of {some(bad, 5)} were refused", "", "Correct them, or narrow the run with --limit"
        )
    for settings in found.values():
        redaction.learn(settings)
    return found


def _use_proxy(settings: Settings) -> None:
    """Give accel_proxy to this process and to the programs that it starts. It ends with the task."""
    if settings.accel_proxy:
        values = {"http_proxy": settings.accel_proxy, "https_proxy": settings.accel_proxy}
        for name, value in (values | {"no_proxy": settings.accel_no_proxy or ""}).items():
            os.environ[name] = os.environ[name.upper()] = value


def _build(ansible: Play, inventory: dict[str, Settings], scratch: Path) -> None:
    settings = next(iter(inventory.values()))
    directory = ansible.output_file(settings.bundle_dir)
    description = kinds.read(ansible.output_file(settings.bundle_kinds))
    base = folder.read_base(ansible.output_file(settings.bundle_base)) if settings.bundle_base else {}
    folder.require_usable(directory)
    _use_proxy(settings)
    gathering = Gathering(ansible, inventory, scratch)
    contents = gathering.contents(description)
    left_out = folder.in_the_base(contents, base)
    ansible.say(f"\n{listing.table(contents, left_out)}\n")
    with folder.claimed(directory):
        folder.write_lists(directory, contents)
        if ansible.check_mode:
            ansible.say(f"Wrote the lists in {directory / 'lists'}")
            return
        items = [item for path, item in contents.items.items() if path not in left_out]
        folder.require_room(directory, items)
        progress = Progress(ansible, "Fetching", sum(item.size for item in items))
        folder.fill(directory, contents, left_out, gathering.skopeo, progress)
        ansible.say("Writing the manifest")
        checksum = folder.finish(directory, contents, left_out, timestamp(ansible.clock.time()))
    ansible.say(f"Wrote {directory}. Serve it at the site, and set accel_bundle to its URL with this at the end:")
    ansible.say(f"#sha256={checksum}")


def build(ansible: Play, names: Sequence[str]) -> TaskResult:
    """Build the bundle for these hosts. In check mode, only list its contents."""
    inventory = _inventory(names)
    # /tmp can be small, or be memory.
    scratch = tempfile.TemporaryDirectory(prefix="accel-nodes-", dir=os.environ.get("TMPDIR") or "/var/tmp")
    with controller.dying_with_it(ansible.clock), scratch:
        try:
            _build(ansible, inventory, Path(scratch.name))
        except OSError as error:
            raise Refusal(f"The bundle cannot be written: {error}", "", "Fix the cause and run again") from error
    return {"changed": True}
