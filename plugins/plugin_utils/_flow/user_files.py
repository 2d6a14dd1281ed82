"""Finding the files that the user's variables name on the controller, and checking a file of tasks."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.helpers import load_list_of_blocks

from ...module_utils._errors import Refusal

_OWN_PLAYBOOKS = Path(__file__).resolve().parents[3] / "playbooks"


def _site_directories() -> list[Path]:
    """List the directories of the user's own playbooks on the command line."""
    playbooks = (Path(each).absolute() for each in context.CLIARGS.get("args") or ())
    return [each.parent for each in playbooks if each.is_file() and each.parent.resolve() != _OWN_PLAYBOOKS]


def _as_meant(typed: str) -> Path:
    """Return a path, in which `playbook_dir` is the user's. In a playbook of the collection, Ansible gives ours."""
    path = Path(typed).expanduser()
    for parent in path.parents:
        if parent.resolve() == _OWN_PLAYBOOKS and (sites := _site_directories()):
            return sites[0] / path.relative_to(parent)
    return path


def output_file(typed: str) -> Path:
    """Return where to write a file. A relative path starts at the working directory."""
    return _as_meant(typed).resolve()


def find(typed: str, other_directories: Sequence[Path]) -> Path:
    """Return a hook's file. A relative path is tried beside the user's playbook, and then in the other directories."""
    candidates = dict.fromkeys(each / _as_meant(typed) for each in (*_site_directories(), *other_directories))
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    found = f"accel_hooks names {typed}, but there is no file {' or '.join(map(str, candidates))}"
    raise Refusal(found, "", "Correct the path")


def require_tasks(path: Path, task: Any, loader: DataLoader) -> None:
    """Refuse a file that Ansible cannot load as tasks. If it met one in a wave, it would end the playbook there."""
    remedy, own_directory = "Correct the file", loader.get_basedir()
    loader.set_basedir(str(path.parent))  # for its imports
    try:
        tasks = loader.load_from_file(str(path))
        if not (tasks and isinstance(tasks, list)):
            raise Refusal(f"The hook {path} holds no list of tasks", "", remedy)
        if any(isinstance(each, dict) and "hosts" in each for each in tasks):
            raise Refusal(f"The hook {path} is a playbook", "a list of tasks", "Keep only what stands under `tasks`")
        load_list_of_blocks(tasks, task.get_play(), variable_manager=task.get_variable_manager(), loader=loader)
    except AnsibleError as error:
        raise Refusal(f"The hook {path} cannot be loaded: {error.message.splitlines()[0]}", "", remedy) from None
    finally:
        loader.set_basedir(own_directory)
