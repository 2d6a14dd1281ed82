"""One ansible-playbook process: the real steps, with a simulated clock, SSH and HTTP."""

from __future__ import annotations

import contextlib
import email.utils
import functools
import pickle
import socket
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from ansible_collections.accel.nodes.plugins.module_utils._bundle import access
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils import _reports
from ansible_collections.accel.nodes.plugins.plugin_utils._core.errors import Unreachable
from ansible_collections.accel.nodes.plugins.plugin_utils._core.holder import Holder
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import artifacts, hooks, lost_contact, results, store
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import controller as process
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.api import Api
from ansible_collections.accel.nodes.plugins.plugin_utils._redfish.https import Https
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.scheduler import Kubernetes
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.standalone import Standalone
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in import report as burn_in_report
from kubernetes.client import ApiException

from . import bmc
from .clock import SimulatedClock
from .node import Down, fetch
from .playbook import Playbook

_API_SECONDS, _SSH_SECONDS, _CONNECT_TIMEOUT = 0.02, 0.5, 10
_HOOK_SECONDS = 400
_running: list[Controller] = []  # a second controller runs inside a call of the first


class Killed(BaseException):
    """SIGKILL. The product's `finally` clauses do run, but nothing that they try leaves the controller."""


class UnknownCallError(BaseException):
    """A fake has failed, which the product must not take for a node's or the API's answer."""


@dataclass
class Outcome:
    """What the operator sees of a run."""

    status: int | None = None  # None if it was killed
    output: str = ""
    verdicts: dict[str, str] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    changed: dict[str, list[str]] = field(default_factory=dict)  # the roles and steps that changed each host
    results: dict[str, dict] = field(default_factory=dict)  # each host's fact accel_result
    result_file: dict | None = None  # as it was last written
    hooks: list[tuple[str, str, dict]] = field(default_factory=list)  # each that ran, its host, and what it was given
    crashes: list[str] = field(default_factory=list)


class _Api(Api):
    """The real client, with its retries, on top of the controller's simulated HTTP."""

    def _log_in(self) -> None:
        self._login = SimpleNamespace(configuration=SimpleNamespace(host="the simulated cluster"))
        self._client = _running[-1]


class _Task:
    """What an action plugin's `step` is given as `self`."""

    is_local = False

    def __init__(self, controller: Controller, host: str, batch: list[str]) -> None:
        self._controller, self._machine = controller, controller.world.machines[host]
        self.all_hosts = list(controller.variables)
        self.batch, self.clock, self.check_mode = list(batch), controller.clock, controller.check_mode

    def read_variables(self) -> dict:
        return {"ansible_run_tags": ["all"], "ansible_skip_tags": [], **self._controller.variables[self._machine.name]}

    def read_variable(self, name: str):
        return (self._controller.walker.variables if name.startswith("__") else self.read_variables()).get(name)

    def other_batches(self) -> tuple[list[str], list[str]]:
        return [], []

    def task_file(self, path: str) -> str:
        return path

    def output_file(self, path: str) -> Path:
        return Path(path)

    def repeat_beyond_the_task(self, action: Callable[[], bool], seconds: float) -> None:
        controller = self._controller

        def as_its_own_process() -> None:
            if controller.alive:
                _running.append(controller)
                try:
                    action()
                finally:
                    _running.pop()

        controller.background.enter_context(self.clock.repeating(as_its_own_process, seconds))

    def schedulers(self) -> list:
        return [*(create() for create in self._controller.world.other_schedulers), Kubernetes(_Api), Standalone()]

    def module(self, name: str, args: dict, *, check: bool = False, **_) -> dict:
        what = "+".join(operation["name"] for operation in args["operations"]) if "operations" in args else name
        return self._ssh(what, lambda: self._machine.module(name, args, check or self.check_mode))

    def upload(self, source, destination: str) -> None:
        self._ssh("upload", lambda: self._machine.upload(source, destination))

    def reboot(self, timeout: int) -> dict:
        self._ssh("reboot", self._machine.reboot)
        deadline = self.clock.monotonic() + timeout
        while not self._controller.reaches(self._machine):
            if self.clock.monotonic() >= deadline:
                return {"failed": True, "rebooted": True, "msg": "Timed out waiting for last boot time check"}
            self.clock.timeline.advance(30)
            self._controller.contact(f"{self._machine.name} is booting", after=False)
        return {"rebooted": True}

    def reach_bmc(self, access) -> Https:
        return Https(access, bmc.Adapter(self._controller))

    def say(self, text: str) -> None:
        self._controller.said.append(text)

    def _ssh(self, what: str, call: Callable):
        controller, machine = self._controller, self._machine
        controller.contact(f"{machine.name} {what}", after=False)
        self.clock.timeline.advance(_SSH_SECONDS)
        if controller.reaches(machine):
            with contextlib.suppress(Down):
                answer = _ask_a_fake(call)
                controller.contact(f"{machine.name} {what}", after=True)
                if what == "reboot" or controller.reaches(machine):
                    return answer
        self.clock.timeline.advance(_CONNECT_TIMEOUT)
        raise Unreachable(f"ssh: connect to host {machine.name} port 22: Connection timed out")


def _ask_a_fake(call: Callable, *arguments, **options):
    try:
        return call(*arguments, **options)
    except Down:
        raise
    except Exception as error:
        raise UnknownCallError(repr(error)) from error


class Controller:
    def __init__(self, world, playbook: str, variables: dict[str, dict], *, machine: str = "one", check: bool = False):
        """`variables` has those of each host in the run, and `machine` names the computer that it runs on."""
        world.runs += 1
        self.world, self.playbook, self.variables, self.check_mode = world, playbook, variables, check
        self.holder = Holder(f"run{world.runs}", f"ops@{machine} (pid {world.runs})", machine, world.runs)
        self.clock = SimulatedClock(world.timeline)
        self.alive = True
        self.step = self.host = ""
        self.on_step: list[Callable[[Controller], None]] = []
        self.on_contact: list[Callable[[Controller, str, bool], None]] = []
        self.stored: dict[str, object] = {}
        self.said: list[str] = []
        self.outcome = Outcome()
        self.background = contextlib.ExitStack()
        self.walker = Playbook(list(variables), self._run_task, next(iter(variables.values())), self._run_hook)
        self.hook_mishap = ""  # what becomes of the hook that runs: it `fails`, is `cut off`, or `reboots` its node

    def run(self) -> Outcome:
        playbook = self.walker
        _running.append(self)
        try:
            with contextlib.suppress(Killed), self.background:
                playbook.run(f"{self.playbook}.yml")
                self.outcome.status = 2 if playbook.failed else 0
        finally:
            self.alive = False
            _running.pop()
        self.outcome.results = {host: facts["accel_result"] for host, facts in playbook.facts.items()}
        self.outcome.output = "\n".join(["", *self.said])
        return self.outcome

    def _begin_step(self, step: str, host: str) -> None:
        self.step, self.host, self.clock.slept = step, host, 0
        for listener in self.on_step:
            listener(self)

    def _run_hook(self, hook: str, host: str, given: dict) -> bool:
        """Stand for the user's tasks, which take longer than a lock lasts. All but `finished` need the node."""
        self._begin_step(hook, host)
        machine, self.hook_mishap = self.world.machines[host], ""
        self.outcome.hooks.append((hook, host, given))
        self.world.record("hook", host, name=hook)
        self.contact(f"hook {hook}", after=False)
        self.world.timeline.advance(_HOOK_SECONDS if hook == "drained" else 1)
        self.contact(f"hook {hook}", after=True)
        if hook != "finished" and (self.hook_mishap == "cut off" or not self.reaches(machine)):
            hooks.FAILURE.of(host).put("lost its connection in the task 'Work'")
        elif (
            self.hook_mishap == "reboots" and hook in ("drained", "before_release") and given["accel_result"]["drained"]
        ):
            with contextlib.suppress(Unreachable):
                _Task(self, host, [host]).reboot(600)
        elif self.hook_mishap == "fails":
            self.world.record("hook failed", host, name=hook)
            return True
        if hooks.FAILURE.of(host).get():
            self.world.record("hook failed", host, name=hook)
        return False

    def _run_task(self, plugin: type, args: dict, host: str, batch: list[str], run_once: bool) -> dict:
        self._begin_step(args.get("step", "node_maintenance"), "" if run_once else host)
        try:
            result = plugin.step(_Task(self, host, [host] if self.step == "node_maintenance" else batch), args, host)
        except Refusal as refusal:
            result = {"failed": True, "msg": str(refusal)}
        except Exception:
            self.outcome.crashes.append(traceback.format_exc())
            result = {"failed": True}
        if not self.alive:
            raise Killed
        if self.step == "verdict":
            self._take_verdict(host, result)
        elif self.step == "report" and self.playbook not in ("audit", "diagnose") and not result.get("failed"):
            for settled in store.RUN.require().settled:  # the table has them, and they get no further task
                self._take_verdict(settled, {})
        elif self.step == "node_maintenance" and (own := result.get("result")):
            self.outcome.verdicts[host], self.outcome.reasons[host] = own["verdict"], own["reason"]
            self.outcome.changed[host] = own["changed"] if result["changed"] else []
        elif result.get("failed"):
            self.said.append(f"{self.step} failed on {host}: {result.get('msg')}")
        return result

    def _take_verdict(self, host: str, task_result: dict) -> None:
        outcome, result = self.outcome, store.load(host)
        if self.playbook in ("uninstall", "audit"):  # which have words of their own
            outcome.verdicts[host] = task_result.get("verdict", task_result["msg"].partition(": ")[0])
            checks = ", ".join(task_result.get("checks", ()))
            outcome.reasons[host] = checks if self.playbook == "audit" else result.reason
        else:
            outcome.verdicts[host], outcome.changed[host] = result.verdict_text, result.done
            outcome.reasons[host] = "" if result.succeeded else result.reason

    def contact(self, what: str, *, after: bool) -> None:
        """Mark the moment before or after a call, at which a fault can strike."""
        if self.clock.in_background:
            return
        for listener in self.on_contact if self.alive else ():
            listener(self, what, after)
        if not self.alive:
            raise Killed

    def reaches(self, machine) -> bool:
        if machine.releases and machine.releases.is_cut_off:
            return False
        return machine.up and self.world.timeline.now >= self.world.ssh_lost_until.get(machine.name, 0)

    def request(self, method: str, path: str, body=None, *, serialize: bool, _request_timeout, **options):
        """Stand for the request method of the Kubernetes client."""
        world = self.world
        self.contact(f"{method} {path}", after=False)
        world.timeline.now += _API_SECONDS
        status, data = 503, b'{"message": "etcdserver: request timed out"}'
        if world.timeline.now >= world.api_lost_until:
            answer = _ask_a_fake(world.cluster.request, method, path, body, **options)
            self.contact(f"{method} {path}", after=True)
            if world.timeline.now >= world.api_lost_until:
                status, data = answer
        if status >= 400:
            error = ApiException(status=status)
            error.body = data
            raise error
        return SimpleNamespace(data=data, headers={"Date": _date(int(world.timeline.now))})


@functools.lru_cache(20_000)
def _date(seconds: int) -> str:
    return email.utils.formatdate(seconds, usegmt=True)


def current() -> Controller | None:
    return _running[-1] if _running else None


def _get(name: str):
    stored = _running[-1].stored.get(name)
    return pickle.loads(stored) if isinstance(stored, bytes) else stored


def _put(name: str, item: object) -> None:
    _running[-1].stored[name] = item if _running[-1].world.hasty else pickle.dumps(item)


def _remove(prefix: str) -> None:
    stored = _running[-1].stored
    for name in [name for name in stored if name.startswith(prefix)]:
        del stored[name]


def _write_result(_path: Path, result: dict) -> None:
    if _running[-1].alive:
        _running[-1].outcome.result_file = result


def _no_network(*arguments, **_):
    raise UnknownCallError(f"the simulation reaches no host, and was asked for {arguments[0]}")


def _read_from_the_bundle(url: str):
    _running[-1].contact(f"GET {url}", after=False)
    return _running[-1].world.bundle.read(url)


def _is_dead(holder: Holder) -> bool:
    return holder.machine == _running[-1].holder.machine and all(each.holder != holder for each in _running)


@contextlib.contextmanager
def without_an_operating_system() -> Iterator[None]:
    """Replace what the steps take from the controller's own system: its files, process table and network."""
    with (
        mock.patch.multiple(store, _read=_get, _write=_put, _remove=_remove),
        mock.patch.object(artifacts, "fetch", fetch),
        mock.patch.object(access, "read", _read_from_the_bundle),
        mock.patch.multiple(socket, getaddrinfo=_no_network, create_connection=_no_network),
        mock.patch.object(burn_in_report, "require_writable", lambda _settings: None),
        mock.patch.object(_reports, "publish", lambda _report, _directory, _formats=(): []),
        mock.patch.object(_reports, "write", lambda path, _content: path),
        mock.patch.object(results, "write", _write_result),
        mock.patch.object(lost_contact, "require_listening", lambda: None),
        mock.patch.object(process, "ids_of_tasks", lambda: f"{_running[-1].holder.id}-"),
        mock.patch.object(process, "holder", lambda: _running[-1].holder),
        mock.patch.object(Holder, "dead", property(_is_dead)),
    ):
        yield
