"""A fleet with its cluster, on which playbooks run under the oracle's eye."""

from __future__ import annotations

import itertools
import pickle
import time
from functools import cache

from . import bmc, bundle
from . import controller as controllers
from .cluster import Cluster
from .controller import Controller, Outcome
from .faults import Trigger
from .gpu_operator import GpuOperator
from .history import HOOKS, Fleet, Run
from .node import PROFILES, Machine
from .node.burn_in import PYTHON
from .node.kubelet import DIRECTORY, INVENTORIES, KubeletService
from .node.releases import Releases
from .oracle import Oracle
from .playbook import SITE
from .timeline import START, Timeline

SITE_LABELS = {"site.example/rack": "r1"}


def _brief(fact) -> str:
    """Return a word or two for a fact of an event: a pod, some packages, or a text."""
    if isinstance(fact, (dict, list)):
        return fact["metadata"]["name"] if "metadata" in fact else f"({len(fact)})"
    return str(fact)


TRAINING = {
    "burn_in_level": "standard",
    "burn_in_pytorch": PYTHON,
    "burn_in_skip": ["gemm", "memory", "hbm_bandwidth", "host_bandwidth", "all_reduce"],  # which print nothing here
}


class World:
    def __init__(self, fleet: Fleet) -> None:
        """Build bare nodes. `prepared` gives the fleet in the state that it asks for."""
        self.fleet = fleet
        self.timeline = Timeline()
        self.vendors = {f"n{number}": vendor for number, vendor in enumerate(fleet.vendors, 1)}
        self.oracle = Oracle(self)
        self.cluster = Cluster(self.timeline, self.record)
        self.machines = {
            name: Machine(name, vendor, self.timeline, self.record) for name, vendor in self.vendors.items()
        }
        for machine in self.machines.values() if fleet.kubelet else ():
            KubeletService(machine, **({"config_dir": DIRECTORY} if fleet.kubelet == "drop-in" else {}))
        for machine in self.machines.values() if fleet.system else ():
            machine.releases = Releases(machine, fleet.system, on_lvm=not fleet.plain_disks)
        self.bmcs = bmc.for_each(self, fleet.bmcs) if fleet.bmcs else {}
        self.bundle = bundle.Server(self.timeline) if fleet.offline else None
        for machine in self.machines.values() if self.bundle else ():
            machine.images = bundle.ImageStore(machine, self.bundle)
        self.hasty = False  # the steps share their objects, instead of pickling them
        self.other_schedulers: list = []  # functions that each give one, which is asked before the usual two
        self.runs = 0
        self.uninstalled = False
        self.api_lost_until = 0.0
        self.ssh_lost_until: dict[str, float] = {}
        self.arrivals: list[str] = []  # the workloads that came as faults
        self.struck: list[str] = []  # the kinds of the faults that did
        self.outcomes: list[tuple[str, Outcome]] = []  # with each one's playbook
        self.log: list[tuple[float, str]] = []
        for machine in self.machines.values():
            self.cluster.join(machine, dict(SITE_LABELS))
        self.operator = GpuOperator(self) if "operated" in fleet.vendors else None
        self.timeline.advance(300 if self.operator else 10)
        for host in self.operator.machines if self.operator else ():
            self.oracle.rollbacks.tested(host)  # it has served under the operator alone

    def host(self, index: int) -> str:
        return f"n{index % len(self.machines) + 1}"

    def targets(self, host: str) -> list[dict]:
        return PROFILES[self.vendors[host]].targets

    def variables(self, host: str, run: Run) -> dict:
        targets = self.targets(host)
        # Only a node that has never been verified, or has forgotten it, needs to be told how many devices it has.
        unknown = self.fleet.bare or self.uninstalled
        return {
            **PROFILES[self.vendors[host]].variables,
            **({} if unknown else {"accel_device_count": None}),
            **targets[run.target % len(targets)],
            "accel_pool": self.vendors[host],
            "accel_max_unavailable": self.fleet.budget,
            "accel_allow_drain": True,
            "burn_in_duration": "10s",
            **({"burn_in_level": "quick"} if run.burn_in else {}),
            **(TRAINING if run.training and (run.burn_in or run.playbook == "burn_in") else {}),
            **({"burn_in_only_expired": True, "burn_in_max_age": "1h"} if run.timer else {}),
            **({"kernel_build_ahead": False} if run.builds_late else {}),
            **({"kernel_args": run.args.split()} if run.args else {}),
            "container_runtime_handlers": {run.handler: "/usr/sbin/runc"} if run.handler else {},
            "accel_result_file": f"{SITE}result.json",
            **({"accel_hooks": {hook: f"{SITE}{hook}.yml" for hook in HOOKS}} if run.hooks else {}),
            **({"accel_maintenance_window": self._window()} if run.window else {}),
            **({"accel_maintenance": run.state} if run.state else {}),
            **(self.bmcs[host].variables if self.bmcs else {}),
            **({"accel_allow_untested": True} if self.fleet.system == "debian" else {}),  # it has Ubuntu's kernels
            **(self.machines[host].releases.variables if run.next_os else {}),
            **({"accel_bundle": bundle.URL} if self.bundle else {}),
            **INVENTORIES[run.kubelet],
            **({"device_plugins_nvidia_compat_with_cpu_manager": True} if self.fleet.kubelet else {}),
        }

    def _window(self) -> str:
        return "-".join(time.strftime("%H:%M", time.gmtime(self.timeline.now + hours * 3600)) for hours in (1, 23))

    def record(self, kind: str, node: str, **facts) -> None:
        """Take an event from one of the fakes."""
        if kind not in ("write", "node"):
            self.log.append((self.timeline.now, f"{node} {kind} {' '.join(map(_brief, facts.values()))}"))
        self.oracle.see(kind, node, controllers.current(), facts)

    def run(self, run: Run, *, check: bool = False, **extra) -> Outcome:
        """Run a playbook with its faults. `extra` are inventory variables, and `check` is --check."""
        if run.idle is not None:
            self.cluster.remove(f"serve-{self.host(run.idle)}")
        self.timeline.advance(run.pause)
        self.uninstalled |= run.playbook == "uninstall"
        hosts = list(self.machines) if run.limit is None else [self.host(run.limit)]
        variables = {host: self.variables(host, run) | extra for host in hosts}
        controller = Controller(
            self, run.playbook, variables, machine="two" if run.elsewhere else "one", check=check or run.check
        )
        self.log.append((self.timeline.now, f"RUN {controller.holder.id} {run}"))
        for fault in run.faults:
            trigger = Trigger(self, fault)
            if fault.step:
                controller.on_step.append(trigger.step)
                controller.on_contact.append(trigger.contact)
            else:
                trigger.strike(controller, "before the run")
        self.oracle.begin(controller, (run.target, run.args, run.kubelet, run.next_os))
        outcome = controller.run()
        self.outcomes.append((run.playbook, outcome))
        self.log.append((self.timeline.now, f"END {controller.holder.id} status {outcome.status}"))
        for host, word in outcome.verdicts.items():
            self.log.append((self.timeline.now, f"    {host} {word} {' '.join(outcome.reasons[host].split())[:400]}"))
        self.oracle.end(controller)
        return outcome

    def story(self) -> str:
        """Return what has happened, a line for each event."""
        return "\n".join(f"{at - START:8.0f}  {text}" for at, text in self.log)


@cache
def _frozen(fleet: Fleet) -> bytes:
    world = World(fleet)
    if not fleet.bare:
        world.run(Run("node_setup"))
        for (host, vendor), kind in zip(world.vendors.items(), itertools.cycle(("Deployment", "StatefulSet"))):
            world.cluster.deploy(f"serve-{host}", kind=kind, resource=PROFILES[vendor].resource, node=host)
        if fleet.upgraded:
            world.run(Run("rolling_upgrade", target=1, pause=10))
        world.timeline.advance(4 * 3600)
    if any(outcome.status != 0 for _, outcome in world.outcomes):
        world.oracle.report("converges", "a fleet without faults could not be set up and upgraded")
    world.outcomes.clear()
    if not world.oracle.violations:
        world.log.clear()
    return pickle.dumps(world)


def prepared(fleet: Fleet) -> World:
    """Return a new world in which the real playbooks have brought the fleet to its starting state."""
    return pickle.loads(_frozen(fleet))
