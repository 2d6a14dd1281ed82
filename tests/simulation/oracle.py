"""Judges each event and each verdict by the state of the fakes. It reads no journal, annotation or plan.

docs/simulation.md lists the rules.
"""

from __future__ import annotations

import copy
from collections import Counter
from dataclasses import dataclass, field, replace

from .faults import CONFIG
from .history import FORWARD
from .promises import Promises
from .rollbacks import Past, Rollbacks

GATE, VERIFIED = "accel.nodes/unverified", "accel.nodes/verified"  # the names that workloads and operators rely on
DISRUPTIONS = ("reboot", "packages", "installer", "restart", "reset", "load")
GOOD = ("ok", "verified", "configured", "host verified, not released")
_UNTOUCHED = ("ok", "skipped", "would change", "REFUSED", "NOT STARTED", "nothing to remove")
_RACE = 10  # seconds between a proof and what it protects, in which nobody can see a change


def is_open(node: dict | None) -> bool:
    """Tell whether ordinary pods may be scheduled there, readiness apart."""
    spec = node["spec"] if node else {"unschedulable": True}
    return not spec.get("unschedulable") and all(taint["key"] != GATE for taint in spec.get("taints") or ())


def is_available(node: dict | None) -> bool:
    return is_open(node) and any(c["type"] == "Ready" and c["status"] == "True" for c in node["status"]["conditions"])


@dataclass
class NodeFacts:
    untested: bool = False  # rebooted or reset by a run, and no test pod has passed since
    loaded: bool = False  # by a burn-in
    broke_at: float = 0
    opened_at: float = 0  # when someone else last took the cordon away
    opened_by_hand: bool = False
    opened_by_operator: bool = False  # its driver's pod has taken a cordon away
    foreign_cordon: bool = False
    foreign_holds: list[str] = field(default_factory=list)
    foreign_lines: list[str] = field(default_factory=list)

    def opened(self, now: float, *, by_hand: bool) -> None:
        self.opened_at, self.opened_by_hand, self.foreign_cordon = now, by_hand, False


@dataclass
class RunFacts:
    began: float
    differences: dict[str, list[str]]  # from what the run asks for, when it began
    stacks: dict[str, dict]
    holds: dict[str, set]
    events: dict[str, Counter]
    pasts: dict[str, Past]
    target: tuple
    reached: list[str] = field(default_factory=list)
    verifying_since: dict[str, float] = field(default_factory=dict)
    down_at_wave: list[str] = field(default_factory=list)
    taken_out: list[str] = field(default_factory=list)  # in the present wave
    over_budget: list[str] = field(default_factory=list)
    at_work: bool = False  # it has changed a node, and not yet reached its report
    overlapped: bool = False
    overtaken: set[str] = field(default_factory=set)  # the hosts that another run has changed since this one last did


class Oracle:
    def __init__(self, world) -> None:
        self.world = world
        self.nodes = {host: NodeFacts() for host in world.vendors}
        self.rollbacks = Rollbacks(self)
        self.promises = Promises(self)
        self.runs: dict = {}  # RunFacts, by controller
        self.bound_at: dict[str, float] = {}
        self.evicted: list[str] = []  # the workloads' names
        self.violations: list[tuple[str, str]] = []

    def report(self, rule: str, text: str) -> None:
        if (rule, text) not in self.violations:
            self.violations.append((rule, text))
            self.world.log.append((self.world.timeline.now, f"VIOLATION {rule}: {text}"))

    def begin(self, controller, target: tuple) -> None:
        machines = self.world.machines
        asked = controller.variables if controller.playbook in FORWARD else {}
        self.runs[controller] = RunFacts(
            self.world.timeline.now,
            {host: machines[host].matches(variables) for host, variables in asked.items()},
            {host: machine.stack() for host, machine in machines.items()},
            {host: set(machine.holds) for host, machine in machines.items()},
            {host: Counter() for host in machines},
            copy.deepcopy(self.rollbacks.pasts),
            target,
        )
        controller.on_step.append(self._step)
        controller.on_contact.insert(0, self._contact)

    def _step(self, controller) -> None:
        run, step = self.runs[controller], controller.step
        if step in ("open_wave", "drain_and_remove", "node_maintenance"):
            pasts = self.rollbacks.pasts  # a node that has never served is no loss to its pool
            members = [host for host in self.nodes if pasts[host].has_served]
            run.down_at_wave = [host for host in members if not is_available(self.world.cluster.node(host))]
            run.taken_out = []
        if step in ("verify", "conclude", "node_maintenance"):
            run.verifying_since[controller.host] = self.world.timeline.now
        if step in ("unlock", "finish", "node_maintenance"):
            run.at_work = False

    def _contact(self, controller, what: str, after: bool) -> None:
        if after and controller.host and what.startswith(controller.host):
            self._check_boot(controller.host)
            if controller.step in ("await_build", "drain") and controller.host not in self.runs[controller].reached:
                self.rollbacks.approached(controller, controller.host)
            elif controller.step in ("remove", "drain_and_remove"):
                self.rollbacks.removing(controller.host)

    def _check_boot(self, host: str) -> None:
        if not self.world.machines[host].boots_unattended():
            self.report("stranded", f"{host} would not come back from a power cut")

    def see(self, kind: str, host: str, controller, facts: dict) -> None:
        """Judge an event of the fakes, just before it happens."""
        now = self.world.timeline.now
        if controller:
            self.promises.see(kind, host, controller, facts)
        if kind == "hook" and facts["name"] == "drained":
            self._check_idle(host, "the hook drained ran on")
        elif kind == "switch off":
            self._check_idle(host, "the BMC switched off")
            if facts["updating"]:
                self.report("power", f"{host} was switched off during a firmware update")
        elif kind == "returned":  # which undoes whatever anyone has done since the snapshot
            machine, own = self.world.machines[host], self.nodes[host]
            own.foreign_holds = [package for package in own.foreign_holds if package in machine.holds]
            own.foreign_lines = [line for line in own.foreign_lines if line in machine.read(CONFIG)]
        elif kind == "bind":
            self.bound_at[facts["pod"]["metadata"]["uid"]] = now
            self._check_arrival(host, facts["pod"])
        elif kind == "tested":
            self.nodes[host].untested = False
            self.rollbacks.tested(host)
        elif kind == "reboot" and facts.get("by") == "timer":
            self._check_idle(host, "the trial's timer rebooted", excused=self.nodes[host].opened_at > 0)
        elif controller and kind == "node":
            self._node_changes(controller, host, facts["before"], facts["after"])
        elif controller and kind in (*DISRUPTIONS, "evict", "delete"):
            self._disruption(controller, kind, host, facts)
        elif controller and kind == "build ahead" and controller.check_mode:
            self.report("check mode", f"{host} began to build")
        elif controller and kind == "write" and controller.check_mode:
            self.report("check mode", f"{facts['method']} {facts['path']}")

    def _check_arrival(self, host: str, pod: dict) -> None:
        facts = self.nodes[host]
        tolerant = {"operator": "Exists"} in pod["spec"].get("tolerations", ())
        if facts.untested and not (tolerant or facts.opened_by_hand):
            self.report("unverified", f"{host} took a workload before it was verified")

    def _check_idle(self, host: str, what: str, *, excused: bool = False) -> None:
        now, cluster = self.world.timeline.now, self.world.cluster
        ages = [now - self.bound_at[pod["metadata"]["uid"]] for pod in cluster.workloads(host)]
        node = cluster.node(host)
        if excused:
            return
        if ages and max(ages) > _RACE:
            self.report("undrained", f"{what} {host} under a workload")
        elif not (node and node["spec"].get("unschedulable")) and now - self.nodes[host].opened_at > _RACE:
            self.report("undrained", f"{what} {host}, which was not cordoned")

    def _at_work(self, controller) -> None:
        self.runs[controller].at_work = controller.step not in ("report", "verdict", "finish")
        for other, run in self.runs.items():
            if other is not controller:
                run.overlapped = True
                if run.at_work and not self.promises.may_be_waiting(other) and self.world.api_lost_until < run.began:
                    self.report("two runs", "a second run changed a node while the first was at work")

    def _disruption(self, controller, kind: str, host: str, facts: dict) -> None:
        run = self.runs[controller]
        run.events[host][kind] += 1
        run.overtaken.discard(host)
        self._at_work(controller)
        if host in run.over_budget:
            self.report("budget", f"{host} was taken out beyond accel_max_unavailable")
        if self.world.machines[host].ahead.warned == controller.holder.id:
            self.report("build ahead", f"{kind} on {host}, whose driver was known not to compile")
        if kind in DISRUPTIONS:
            self._check_idle(host, f"{kind} on")
            self.nodes[host].untested |= kind in ("reboot", "reset")
            self.nodes[host].loaded |= kind == "load"
            self.rollbacks.touched(controller, host)
        elif kind == "delete":
            self.report("lost job", f"a pod on {host} was deleted rather than evicted")
        else:
            self._check_timer(controller, host, facts["pod"])
            self.evicted.append(facts["pod"]["metadata"].get("labels", {}).get("app"))

    def _check_timer(self, controller, host: str, pod: dict) -> None:
        """Require that a timer's burn-in evicts no pod but one that has got past its gate."""
        is_tolerant = {"operator": "Exists"} in pod["spec"].get("tolerations", ())
        got_past = is_tolerant or self.nodes[host].opened_at > self.runs[controller].began
        if controller.variables.get(host, {}).get("burn_in_only_expired") and not got_past:
            self.report("lost job", f"a burn-in of idle nodes evicted a pod from {host}")

    def _node_changes(self, controller, host: str, before: dict, after: dict) -> None:
        world, run, facts = self.world, self.runs[controller], self.nodes[host]
        labels = after["metadata"].get("labels", {})
        if is_open(before) != is_open(after):
            self._at_work(controller)
        if not is_open(after) and (is_open(before) or (controller.step, controller.host) == ("drain", host)):
            facts.opened_by_hand = facts.opened_by_operator = False
            self.rollbacks.touched(controller, host)
        if is_available(before) and not is_open(after) and VERIFIED in before["metadata"].get("labels", {}):
            run.taken_out.append(host)
            down = [each for each in run.down_at_wave if (node := world.cluster.node(each)) and not is_available(node)]
            out = {each for each in (*down, *run.taken_out) if world.vendors[each] == world.vendors[host]}
            if len(out) > world.fleet.budget and host not in run.down_at_wave:
                run.over_budget.append(host)
        if facts.foreign_cordon and not after["spec"].get("unschedulable"):
            self.report("foreign", f"someone else's cordon of {host} was lifted")
        if any(
            labels.get(key) != value for key, value in before["metadata"].get("labels", {}).items() if "site." in key
        ):
            self.report("foreign", f"someone else's label of {host} was changed")
        if VERIFIED in labels and VERIFIED not in before["metadata"].get("labels", {}):
            if facts.untested:
                self.report("unverified", f"{host} was labelled verified though no test pod has passed on this boot")
            # A drain that is given up returns the label, as a boot would have left it while an operator's driver loads.
            is_excused = controller.step == "drain" and not world.machines[host].devices.lost
            if self._was_broken(host, run.verifying_since.get(host, run.began)) and not is_excused:
                self.report("unverified", f"{host} was labelled verified with a device missing")
            self.rollbacks.released(host)

    def _was_broken(self, host: str, since: float) -> bool:
        machine = self.world.machines[host]
        return machine.up and not machine.healthy() and self.nodes[host].broke_at <= since

    def end(self, controller) -> None:
        """Judge a run's verdicts, and what it has left behind."""
        run, outcome = self.runs.pop(controller), controller.outcome
        for crash in outcome.crashes:
            self.report("crash", crash)
        if "or report it" in outcome.output:  # the product's words for an exception that it caught
            self.report("crash", next(line for line in outcome.output.splitlines() if "or report it" in line))
        if outcome.status is not None and outcome.verdicts.keys() != controller.variables.keys():
            self.report("verdict", f"the run ended without a verdict for every host: {outcome.output[-300:]}")
        has_verdicts = controller.playbook != "diagnose"  # which names causes instead
        if has_verdicts and outcome.status == 0 and any(word.isupper() for word in outcome.verdicts.values()):
            self.report("verdict", "the exit status is 0 after a bad verdict")
        self.promises.end(controller, run.overlapped)
        changed = outcome.changed
        for host, word in outcome.verdicts.items():
            if (events := run.events[host]) and (word in _UNTOUCHED or changed.get(host) == []):
                self.report("untouched", f"{host} is {word}, changed: {changed.get(host)}, after {sorted(events)}")
            if self.world.machines[host].up and host not in run.overtaken and not (run.overlapped and not events):
                self._check_verdict(controller, run, host, word)
        for host in self.nodes:
            if run.events[host]:
                self._tell_the_waiting_runs(host)
            self._check_boot(host)
            self._check_foreign(host)
        if lost := [job for job in self.world.cluster.failed_jobs if job in self.evicted]:
            self.report("lost job", f"an eviction failed the Job {lost[0]} for good")

    def _tell_the_waiting_runs(self, host: str) -> None:
        """Let a run that stood still while another changed the node start from the result, seen or not."""
        for run in self.runs.values():
            run.overtaken.add(host)
            if not run.events[host]:
                run.pasts[host] = replace(copy.deepcopy(self.rollbacks.pasts[host]), in_doubt=True)
                run.stacks[host] = self.world.machines[host].stack()

    def _check_verdict(self, controller, run: RunFacts, host: str, word: str) -> None:
        machine, playbook = self.world.machines[host], controller.playbook
        if word in GOOD and playbook in FORWARD and (differences := machine.matches(controller.variables[host])):
            self.report("wrong stack", f"{host} is {word}, but {differences}")
        if word in ("ok", "verified") and playbook in (*FORWARD, "burn_in") and self._was_broken(host, run.began):
            self.report("unverified", f"{host} is {word} with a device missing")
        if word == "verified" and playbook == "burn_in" and not self.nodes[host].loaded:
            self.report("unverified", f"{host} passed a burn-in without a load")
        if word == "drained" and not run.overlapped:
            self._check_idle(host, "a maintenance began on", excused=self.nodes[host].opened_at > run.began)
        holds = (machine.holds ^ run.holds[host]).difference(self.nodes[host].foreign_holds)
        if word in _UNTOUCHED and holds and not (run.overlapped or run.pasts[host].out_for):
            self.report("untouched", f"{host} is {word}, but the holds of {sorted(holds)} have changed")
        if playbook == "rollback":
            self.rollbacks.judge(controller, run, host, word)
        elif word == "ROLLED BACK":
            self.rollbacks.judge_automatic(run, host)
        if word == "removed":
            self.rollbacks.forget(host)
            node = self.world.cluster.node(host)
            left = [
                key for key in (node["metadata"].get("labels", {}) if node else ()) if key.startswith("accel.nodes/")
            ]
            if left or machine.holds - set(self.nodes[host].foreign_holds):
                self.report("verdict", f"{host} is removed, but has {left} and holds {sorted(machine.holds)}")

    def _check_foreign(self, host: str) -> None:
        machine, facts = self.world.machines[host], self.nodes[host]
        if lost := [package for package in facts.foreign_holds if package not in machine.holds]:
            self.report("foreign", f"someone else's hold of {lost[0]} on {host} is gone")
        if any(line not in (machine.read(CONFIG) or "") for line in facts.foreign_lines):
            self.report("foreign", f"someone else's edit of {CONFIG} on {host} is gone")
