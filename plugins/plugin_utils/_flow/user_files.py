"""Finding the files that the user's variables name on the controller, and checking a file of tasks."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.block import Block
from ansible.playbook.helpers import load_list_of_blocks
from ansible.playbook.role.include import RoleInclude

from ...module_utils._errors import Refusal

_OWN_PLAYBOOKS = Path(__file__).resolve().parents[3] / "playbooks"
_HARMLESS_META = ("flush_handlers", "reset_connection", "noop", "clear_facts", "role_complete")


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


def _tasks_in(blocks: Iterable[Any]) -> Iterator[Any]:
    for each in blocks:
        if isinstance(each, Block):
            yield from _tasks_in([*each.block, *each.rescue, *each.always])
        else:
            yield each


def _load(path: Path, task: Any, loader: DataLoader) -> list[Any]:
    """Return the tasks of a file and of its imports, as Ansible would load them."""
    # From ansible-core 2.19, a file's templates are evaluated only on request.
    can_trust = "trusted_as_template" in inspect.signature(loader.load_from_file).parameters
    options: dict[str, Any] = {"trusted_as_template": True} if can_trust else {}
    listed, own_directory = loader.load_from_file(str(path), **options), loader.get_basedir()
    if not (listed and isinstance(listed, list)):
        raise Refusal(f"The hook {path} holds no list of tasks", "", "Correct the file")
    if any(isinstance(each, dict) and "hosts" in each for each in listed):
        raise Refusal(f"The hook {path} is a playbook", "a list of tasks", "Keep only what stands under `tasks`")
    loader.set_basedir(str(path.parent))  # for its imports
    try:
        variables = task.get_variable_manager()
        return list(_tasks_in(load_list_of_blocks(listed, task.get_play(), variable_manager=variables, loader=loader)))
    finally:
        loader.set_basedir(own_directory)


def _require_harmless(path: Path, task: Any, play: Any, loader: DataLoader) -> None:
    """Refuse a task with which Ansible would leave the run in the middle of a wave."""
    kind = task.action.removeprefix("ansible.builtin.")
    if kind == "meta" and (word := task.args.get("_raw_params")) not in _HARMLESS_META:
        found = f"The hook {path} has `meta: {word}`, which would cut the run short"
        raise Refusal(found, "", "Use `when` on a block instead")
    if task.notify and not (task._role or play.handlers):
        found = f"The hook {path} notifies a handler, and the collection's plays have none"
        raise Refusal(found, "", "Use `register` and `when` instead, or a role that brings its handlers")
    if kind == "include_role" and "{{" not in (name := task._role_name):
        try:
            RoleInclude.load(name, play, variable_manager=task.get_variable_manager(), loader=loader)
        except AnsibleError:
            found = f"The hook {path} includes the role {name}, which Ansible does not find from the collection's plays"
            raise Refusal(found, "", "Add its directory to roles_path, or give its absolute path") from None


def require_tasks(path: Path, step: Any, loader: DataLoader) -> None:
    """Refuse a file that would end the playbook if Ansible met it in a wave. `step` is the task that asks."""
    try:
        tasks = _load(path, step, loader)
    except AnsibleError as error:
        found = f"The hook {path} cannot be loaded: {error.message.splitlines()[0]}"
        raise Refusal(found, "", "Correct the file") from None
    for task in tasks:
        _require_harmless(path, task, step.get_play(), loader)
