"""Walks the collection's own playbooks as Ansible's linear strategy does with one fork.

It knows only the keywords that those playbooks use, and raises on any other.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import yaml
from jinja2 import StrictUndefined
from jinja2.nativetypes import NativeEnvironment

ROOT = Path(__file__).parents[2]
PLUGINS = "ansible_collections.accel.nodes.plugins"
_OURS = "accel.nodes."
_WITHOUT_EFFECT = {"name", "become", "tags", "throttle", "loop_control", "vars"}
_JINJA = NativeEnvironment(undefined=StrictUndefined)
SITE = "/site/"  # the directory of the user's hooks, each of which is one call of `run_hook`

# Takes an action plugin's class, its arguments, the host, the hosts of the batch and `run_once`.
RunTask = Callable[[type, dict, str, list[str], bool], dict]
# Takes a hook's name, the host and the variables that the hook is given. Returns whether its tasks have failed.
RunHook = Callable[[str, str, dict], bool]


@cache
def _plugin(kind: str, name: str):
    return importlib.import_module(f"{PLUGINS}.{kind}.{name.removeprefix(_OURS)}")


@cache
def _load(path: Path) -> list[dict]:
    return yaml.safe_load(path.read_text())


@cache
def _expression(text: str):
    return _JINJA.compile_expression(text)


def _evaluate(text: str, variables: dict):
    def query(name: str, *terms):
        return _plugin("lookup", name).LookupModule.run(None, list(terms), variables)

    return _expression(text)(**variables, query=query, lookup=lambda *arguments: query(*arguments)[0])


def _render(value, variables: dict):
    if isinstance(value, str) and value.startswith("{{"):
        return _evaluate(value[2:-2], variables)
    return value


@cache
def _tasks_file(role: str, name: str) -> Path:
    return ROOT / "roles" / role.removeprefix(_OURS) / "tasks" / f"{name.removesuffix('.yml')}.yml"


class Playbook:
    def __init__(self, hosts: list[str], run_task: RunTask, variables: dict, run_hook: RunHook) -> None:
        self.hosts, self.run_task, self.run_hook = hosts, run_task, run_hook
        self.facts: dict[str, dict] = {}  # by host
        self.failed: list[str] = []
        self.variables = dict(variables)

    def run(self, name: str) -> bool:
        """Run a file of playbooks/, or of this directory. Return False if Ansible gives up, as a batch has failed."""
        own = Path(__file__).with_name(name)
        for play in _load(own if own.exists() else ROOT / "playbooks" / name):
            if imported := play.get("ansible.builtin.import_playbook"):
                self.variables |= play.get("vars", {})
                if not self.run(imported):
                    return False
            elif not self._play(play):
                return False
        return True

    def _play(self, play: dict) -> bool:
        named = self.hosts if play["hosts"] == "all" else _render(play["hosts"], self.variables)
        named = self.hosts if named == ["all"] else named
        left = [host for host in named if host in self.hosts and host not in self.failed]
        sizes = list(_render(play.get("serial"), self.variables) or [len(left)])
        while left:
            size = sizes.pop(0) if len(sizes) > 1 else sizes[0]
            batch, left = left[:size], left[size:]
            survivors = self._tasks(play["tasks"], batch, "")
            self.failed += [host for host in batch if host not in survivors]
            if not survivors:
                return False
        return True

    def _of(self, host: str) -> dict:
        return {
            **self.variables,
            "inventory_hostname": host,
            "ansible_failed_task": {"name": "Work", "action": "shell"},
        }

    def _tasks(self, tasks: list[dict], hosts: list[str], role: str) -> list[str]:
        """Return the hosts that have not failed."""
        for task in tasks:
            self.variables |= {name: value for name, value in task.get("vars", {}).items() if name.startswith("__")}
            if chosen := [host for host in hosts if "when" not in task or _evaluate(task["when"], self._of(host))]:
                good = self._task(task, chosen, role)
                hosts = [host for host in hosts if host in good or host not in chosen]
        return hosts

    def _block(self, block: dict, hosts: list[str], role: str) -> list[str]:
        good = self._tasks(block["block"], hosts, role)
        bad = [host for host in hosts if host not in good]
        rescued = self._tasks(block["rescue"], bad, role) if "rescue" in block else []
        unharmed = self._tasks(block.get("always", []), hosts, role)
        return [host for host in unharmed if host in good or host in rescued]

    def _hook_fails(self, task: dict, file: str, host: str) -> bool:
        given = {name: _render(value, self._of(host)) for name, value in task["vars"].items()}
        return self.run_hook(Path(file).stem, host, given)

    def _include(self, task: dict, file: str, hosts: list[str], role: str) -> list[str]:
        if _render(file, self._of(hosts[0])).startswith(SITE):
            chosen = hosts[:1] if task.get("run_once") else hosts
            failed = [host for host in chosen if self._hook_fails(task, _render(file, self._of(host)), host)]
            return [host for host in hosts if host not in failed]
        for item in _render(task.get("loop", [None]), self.variables):
            self.variables[task.get("loop_control", {}).get("loop_var", "item")] = item
            hosts = self._tasks(_load(_tasks_file(role, file)), hosts, role)
        return hosts

    def _task(self, task: dict, hosts: list[str], role: str) -> list[str]:
        if "block" in task:
            return self._block(task, hosts, role)
        (action,) = (
            task.keys() - _WITHOUT_EFFECT - {"run_once", "register", "when", "loop", "delegate_to", "delegate_facts"}
        )
        arguments = task[action]
        if action in ("ansible.builtin.import_role", "ansible.builtin.include_role"):
            role = arguments["name"]
            return self._tasks(_load(_tasks_file(role, arguments.get("tasks_from", "main"))), hosts, role)
        if action in ("ansible.builtin.import_tasks", "ansible.builtin.include_tasks"):
            return self._include(task, arguments if isinstance(arguments, str) else arguments["file"], hosts, role)
        if action == "ansible.builtin.meta":  # no hook here has handlers, and no host fails in spite of a rescue
            return hosts
        if action == "ansible.builtin.set_fact":
            assert (task["delegate_to"], task["delegate_facts"]) == ("{{ item }}", True)
            for host in _render(task["loop"], self._of(hosts[0])):
                variables = self._of(hosts[0]) | {"item": host}
                self.facts[host] = {name: _render(value, variables) for name, value in arguments.items()}
            return hosts
        plugin = _plugin("action", action).ActionModule
        arguments = {name: _render(value, self._of(hosts[0])) for name, value in arguments.items()}
        if not task.get("run_once"):
            results = {host: self.run_task(plugin, arguments, host, hosts, False) for host in hosts}
            return [host for host, result in results.items() if not (result.get("failed") or result.get("unreachable"))]
        result = self.run_task(plugin, arguments, hosts[0], hosts, True)
        if "register" in task:
            self.variables[task["register"]] = result
        return [] if result.get("failed") else hosts
