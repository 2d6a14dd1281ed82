"""How the steps fit into a play that someone else wrote: its tags, its strategy, its batches and its files."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleError
from ansible.plugins.loader import strategy_loader
from ansible.utils.display import Display

from ...module_utils._errors import Refusal
from .._core.settings import ROLES
from . import controller, user_files
from .action import StepAction, plain
from .calls import TaskResult
from .report.folding import WIDTH, folded


def _is_linear(strategy: str) -> bool:
    """Tell whether the strategy is Ansible's linear one or derives from it, as `debug` does."""
    if strategy == "linear":
        return True
    plugin = strategy_loader.get(strategy, class_only=True)
    return any(kind.__module__.endswith(".plugins.strategy.linear") for kind in getattr(plugin, "__mro__", ()))


class FlowAction(StepAction):
    """Gives a step all that the `Play` protocol of calls.py promises."""

    def other_batches(self) -> tuple[list[str], list[str]]:
        if not self._task.get_play().serial:
            return [], []
        hosts, batch, alive = self.all_hosts, self.batch, set(plain(self._variables["ansible_play_hosts"]))
        return hosts[: hosts.index(batch[0])], [host for host in hosts[hosts.index(batch[-1]) + 1 :] if host in alive]

    def ends_for(self, failures: int) -> bool:
        limit, size = self._task.get_play().max_fail_percentage, len(self.batch)
        if limit is not None and failures * 100 > float(limit) * size:
            return True
        return failures == size or bool(failures and self._task.any_errors_fatal)

    def read_variable(self, name: str) -> object:
        try:
            value = self._variables.get(name)
            return plain(self._templar.template(value)) if value else None
        except AnsibleError:
            return None

    def task_file(self, path: str) -> str:
        inventory = self.read_variable("inventory_dir")
        found = user_files.find(path, [Path(str(inventory)), Path.cwd()] if inventory else [Path.cwd()])
        user_files.require_tasks(found, self._task, self._loader)
        return str(found)

    def output_file(self, path: str) -> Path:
        return user_files.output_file(path)

    def repeat_beyond_the_task(self, action: Callable[[], bool], seconds: float) -> None:
        controller.repeat_while_it_lives(self.clock, action, seconds)


class PlayAction(FlowAction):
    """A step that is tagged `always`, so that tags can narrow its plan. It skips itself if they select none of it."""

    names: tuple[str, ...] = ROLES  # the tags that are the collection's

    def _given_tags(self) -> set[str]:
        """Return the tags that the user's playbook puts on whatever imports or includes this task."""
        tags: set[str] = set()
        parent: Any = self._task
        while parent is not None:
            tags.update(plain(self._templar.template(parent.tags)))
            parent = parent._parent
        tags.discard("always")  # the steps' own
        for owner in (self._task.get_play(), self._task._role):
            tags.update(plain(self._templar.template(getattr(owner, "tags", []))))
        return tags

    def _selected_tags(self, variables: Mapping[str, object]) -> list[str]:
        """Return --tags, in which a tag that the user's playbook gives the whole stands for `all`.

        It is empty under a `never` that --tags does not lift, which Ansible ignores beside the steps' `always`.
        """
        tags: list[str] = plain(variables["ansible_run_tags"])
        given = self._given_tags()
        if "never" in given and given.isdisjoint([*tags, "always"]):
            return []
        if "all" in tags:
            return tags
        given.difference_update(self.names)
        selects_the_whole = given.intersection([*tags, "always"]) or (given and "tagged" in tags)
        return ["all"] if selects_the_whole else tags

    def read_variables(self) -> dict[str, object]:
        return super().read_variables() | {"ansible_run_tags": self._selected_tags(self._variables)}

    def run(self, tmp: str | None = None, task_vars: dict[str, object] | None = None) -> TaskResult:
        variables = task_vars or {}
        tags = self._selected_tags(variables)
        # A single role includes its steps, so Ansible has selected it already.
        if not variables.get("__accel_role") and set(tags).isdisjoint(("all", *self.names)):
            if tags and self._task.args["step"] == "observe":
                skip = f"accel.nodes skips its steps, since --tags {','.join(tags)} has none of {', '.join(self.names)}"
                Display().warning(folded(skip, WIDTH - len("[WARNING]: ")))
            return {"skipped": True, "msg": "No tag of accel.nodes is selected"}
        strategy = str(self._templar.template(self._task.get_play().strategy))
        if not _is_linear(strategy):
            found = f"The play has the strategy {strategy}, under which hosts do not wait for each other"
            expected = "linear, since the hosts are planned together"
            raise AnsibleActionFail(folded(str(Refusal(found, expected, "Set `strategy: linear` on the play"))))
        return super().run(tmp, task_vars)
