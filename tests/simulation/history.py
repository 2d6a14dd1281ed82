"""A history is data: a fleet, and the runs and faults that it lives through. A seed gives one."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

FORWARD = ("node_setup", "rolling_upgrade")  # the playbooks that bring nodes to their inventory
MAINTENANCE = ("maintenance", "node_maintenance")  # the playbook, and a user's play with that task
HOOKS = ("before_drain", "drained", "before_release", "on_failure", "finished")


class _Terse:
    def __repr__(self) -> str:
        """Return Python that builds it again, without the fields that have their defaults."""
        given = (each for each in fields(self) if getattr(self, each.name) != each.default)
        return f"{type(self).__name__}({', '.join(f'{each.name}={getattr(self, each.name)!r}' for each in given)})"


@dataclass(frozen=True, repr=False)
class Fault(_Terse):
    """It strikes at a call, counted from the start of a step. With no step, it is there before the run."""

    kind: str  # a key of faults.KINDS
    step: str = ""
    turn: int = 0  # how many hosts, or waves, have been through that step before
    call: int = 0
    after: bool = False  # the call has had its effect, and its answer is on the way
    on: str = ""  # count only the calls whose description has this text
    node: int | None = None  # if not the step's own host
    size: int = 0  # from 0 to 2: which of the kind's variants, such as how long it lasts


@dataclass(frozen=True, repr=False)
class Run(_Terse):
    playbook: str
    target: int = 0  # which of each vendor's stacks the inventory declares
    handler: str = ""  # a containerd runtime handler that it declares as well
    args: str = ""  # and kernel arguments
    burn_in: bool = False  # as part of a set-up or an upgrade
    check: bool = False  # --check
    limit: int | None = None  # the one node in the run
    pause: int = 0  # seconds before it starts
    elsewhere: bool = False  # from another computer
    faults: tuple[Fault, ...] = ()
    hooks: bool = False  # it has all of them
    window: bool = False  # its maintenance window opens an hour after it starts
    state: str = ""  # that a maintenance asks for
    kubelet: int = 0  # which of the kubelet's settings the inventory declares
    next_os: bool = False  # it declares the next OS release
    training: bool = False  # its burn-ins are of the level standard, with the training check
    timer: bool = False  # its burn_in.yml takes only idle nodes whose pass has expired, after an hour
    idle: int | None = None  # the node whose workload has ended before it
    builds_late: bool = False  # it compiles under the drain, where a failure is rolled back


@dataclass(frozen=True, repr=False)
class Fleet(_Terse):
    vendors: tuple[str, ...]  # one for each node; each vendor is a pool
    budget: int = 1  # accel_max_unavailable
    bare: bool = False  # otherwise it starts set up on target 0, and serving
    upgraded: bool = False  # it has been through one upgrade, and so has something to roll back
    kubelet: str = ""  # file or drop-in: the kubelets are services, which take their settings from there
    bmcs: int = 0  # the nodes have BMCs, of which this picks the first one's vendor
    system: str = ""  # debian or ubuntu: the nodes have a next OS release, the second by a site's command
    plain_disks: bool = False  # and no LVM
    offline: bool = False  # the site has a bundle, and no registry


@dataclass(frozen=True, repr=False)
class History(_Terse):
    fleet: Fleet
    runs: tuple[Run, ...]
    hasty: bool = False  # it takes the shortcuts, and its steps share objects instead of pickling them


_VENDORS = (
    ("amd", "amd", "amd"),
    ("amd", "amd", "nvidia"),
    ("amd", "nvidia", "ascend"),
    ("nvidia", "nvidia", "ascend"),
    ("amd", "ascend", "ascend"),
    ("amd", "amd", "amd", "nvidia"),
    ("amd", "nvidia", "nvidia"),
)
_ARGUMENTS = (
    "",
    "hugepagesz=1G hugepages=16 hugepagesz=2M hugepages=1024",
    "hugepagesz=1G hugepages=1024 hugepagesz=2M hugepages=16",
)
_PLAYBOOKS = {"rolling_upgrade": 8, "node_setup": 4, "rollback": 5, "recover": 1.5, "burn_in": 1.5, "uninstall": 0.7}
_KINDS = {
    "kill": 14,
    "lost SSH": 2,
    "power cut": 2,
    "panic": 1.5,
    "failed build": 1.5,
    "API errors": 2,
    "second controller": 1,
    "skewed clock": 1,
    "lost device": 1.5,
    "arriving pods": 3,
    "foreign cordon": 1,
    "foreign uncordon": 1,
    "foreign hold": 1,
    "foreign edit": 3,
    "deleted Node": 1.5,
    "read-only disk": 0.7,
}
# How often a fault is aimed at each step, and about how many calls the step makes.
_PLANNING = {"": (1.5, 0), "observe": (0.3, 2), "survey": (0.7, 25), "prepare": (0.7, 5), "schedule": (0.5, 8)}
_AHEAD = {"start_build": (0.4, 2), "await_build": (1.2, 4)}
_WAVE = _AHEAD | {"open_wave": (0.3, 4), "drain": (4, 25), "apply": (4, 16), "reboot": (4, 14), "verify": (4, 45)}
_LOAD = {"drain": (2, 25), "start": (2, 14), "follow": (2, 4), "gather": (0.5, 3), "conclude": (3, 30)}
_ENDING = {"recover": (1, 90), "finish": (0.2, 3), "verdict": (0.2, 2)}
_STEPS = {
    "burn_in": _PLANNING | _LOAD | _ENDING,
    "node_maintenance": {"": (1, 0), "node_maintenance": (5, 90)},
    "uninstall": {"": (1, 0), "plan": (1, 30), "remove": (2, 12), "drain_and_remove": (4, 35), "finish": (1, 30)},
}


def _choose(chance: random.Random, weights: dict):
    return chance.choices(list(weights), list(weights.values()))[0]


def _fault(chance: random.Random, playbook: str, nodes: int) -> Fault:
    kind, steps = _choose(chance, _KINDS), _STEPS.get(playbook, _PLANNING | _WAVE | _ENDING)
    step = _choose(chance, {name: weight for name, (weight, _) in steps.items() if name or kind != "kill"})
    return Fault(
        kind,
        step,
        turn=chance.choice((0, 0, 0, 1, 1, nodes - 1)) if step else 0,
        call=chance.randint(0, steps[step][1]),
        after=bool(step) and chance.random() < 0.5,
        node=chance.randrange(nodes) if not step or chance.random() < 0.2 else None,
        size=chance.randrange(3),
    )


def _with_hooks(chance: random.Random, run: Run, nodes: int) -> Run:
    """Give a run hooks, with a fault in one of them."""
    kind = "hook" if chance.random() < 0.6 else _choose(chance, _KINDS)
    hook = chance.choice((*HOOKS, "drained", "before_release"))
    fault = Fault(kind, hook, turn=chance.choice((0, 0, nodes - 1)), after=True, size=chance.randrange(3))
    return replace(run, hooks=True, faults=(fault, *run.faults[:2]))


def _with_a_wait(chance: random.Random, run: Run, nodes: int) -> Run:
    """Make a run wait with no lock, for its window or for a Job, while something else happens."""
    kind = "second controller" if chance.random() < 0.6 else _choose(chance, _KINDS)
    size, node = chance.randrange(3), chance.randrange(nodes)
    if chance.random() < 0.3:
        meanwhile = Fault(kind, "open_wave", on="DELETE", after=True, node=node, size=size)
        return replace(run, window=True, faults=(meanwhile, *run.faults[:2]))
    job = Fault("arriving pods", "schedule", node=node, size=1)
    meanwhile = Fault(kind, "wait", call=chance.randint(0, 30), after=True, node=node, size=size)
    return replace(run, faults=(job, meanwhile, *run.faults[:1]))


def _maintenance(chance: random.Random, state: str, node: int, nodes: int) -> Run:
    playbook = chance.choice(MAINTENANCE)
    faults = tuple(_fault(chance, playbook, nodes) for _ in range(chance.choice((0, 0, 1, 2))))
    return Run(playbook, limit=node if chance.random() < 0.8 else None, faults=faults, state=state)


def _as_part_of_a_site(chance: random.Random, runs: list[Run], nodes: int) -> list[Run]:
    """Add what an operator's own automation brings: hooks, long waits and planned maintenance."""
    for index, run in enumerate(runs):
        if run.playbook != "uninstall" and chance.random() < 0.1:
            runs[index] = _with_hooks(chance, run, nodes)
        if run.playbook != "uninstall" and chance.random() < 0.08:
            runs[index] = _with_a_wait(chance, runs[index], nodes)
    if chance.random() < 0.12:
        node, position = chance.randrange(nodes), chance.randint(1, len(runs))
        runs.insert(position, _maintenance(chance, "released", node, nodes))
        runs.insert(chance.randint(0, position), _maintenance(chance, "drained", node, nodes))
    return runs


def _with_partitions(fleet: Fleet, runs: list[Run]) -> Fleet:
    """Give the AMD nodes GPUs whose targets have partition modes. A burn-in refuses those, and a removal ends them."""
    if any(run.burn_in or run.playbook in ("burn_in", "uninstall") for run in runs):
        return fleet
    return replace(fleet, vendors=tuple("mi300x" if vendor == "amd" else vendor for vendor in fleet.vendors))


def _with_kubelets(chance: random.Random, fleet: Fleet, runs: list[Run]) -> tuple[Fleet, list[Run]]:
    """Let the runs change the kubelet's settings, often as their only change, with faults at its restart."""
    declared = 0
    if chance.random() < 0.5:
        runs = [replace(run, target=int(fleet.upgraded), handler="", args="") for run in runs]
    for index, run in enumerate(runs):
        faults = run.faults
        if run.playbook in FORWARD and (not declared or chance.random() < 0.6):
            declared = chance.randrange(4)
        if run.playbook in (*FORWARD, "rollback") and chance.random() < 0.4:
            fault = Fault(_choose(chance, _KINDS), "apply", on="restart_kubelet", after=chance.random() < 0.6)
            faults = (fault, *faults[:2])
        runs[index] = replace(run, kubelet=declared, faults=faults)
    return replace(fleet, kubelet=chance.choice(("file", "drop-in"))), runs


def _with_bmcs(chance: random.Random, fleet: Fleet, runs: list[Run]) -> tuple[Fleet, list[Run]]:
    """Give the nodes BMCs, and the runs a reason to use them, with a fault on the way."""
    for index, run in enumerate(runs):
        playbook = run.playbook
        if playbook in (*FORWARD, "rollback") and chance.random() < 0.7:
            reason = Fault("hang", node=chance.randrange(len(fleet.vendors)), size=1)
        elif playbook == "recover" or chance.random() < 0.3:
            playbook, reason = "recover", Fault("stuck device", node=run.limit or 0)
        else:
            continue
        kind = chance.choice(("kill", "kill", "kill", "BMC down", "firmware update", _choose(chance, _KINDS)))
        on, most = chance.choice((("ResetType", 1), ("BMC", 40), ("PATCH", 3), ("", 150)))
        call, after, size = chance.randint(0, most), chance.random() < 0.5, chance.randrange(3)
        meanwhile = Fault(
            kind, chance.choice(("reboot", "reboot", "observe")), call=call, after=after, on=on, size=size
        )
        runs[index] = replace(run, playbook=playbook, faults=(reason, meanwhile, *run.faults[:1]))
    return replace(fleet, bmcs=chance.choice((1, 4))), runs


def _with_a_next_os(chance: random.Random, fleet: Fleet, runs: list[Run]) -> tuple[Fleet, list[Run]]:
    """Let the runs move the nodes to the next OS release, often with a fault that is particular to that."""
    system, plain = chance.choice(("debian", "ubuntu")), chance.random() < 0.2
    vendors = tuple("nvidia" if (vendor, system) == ("nvidia", "ubuntu") else "amd" for vendor in fleet.vendors)
    runs = [replace(runs[0], playbook="rolling_upgrade", state=""), *runs[1:]]
    for index, run in enumerate(runs):
        playbook, faults = "rolling_upgrade" if run.playbook in FORWARD else run.playbook, run.faults
        if playbook == "rolling_upgrade":
            kind = chance.choice(
                ("failed upgrade", "failed upgrade", "no network", "full snapshot", "kill", "power cut")
            )
            call, after, size = chance.randint(0, 60), chance.random() < 0.5, chance.randrange(3)
            early = kind in ("failed upgrade", "no network")
            faults = (Fault(kind, "apply", call=0 if early else call, after=after, size=size), *faults[:2])
        runs[index] = replace(run, playbook=playbook, faults=faults, next_os=True)
    return replace(fleet, vendors=vendors, bare=False, system=system, plain_disks=plain), runs


def _offline(chance: random.Random, fleet: Fleet, runs: list[Run]) -> tuple[Fleet, list[Run]]:
    """Give the site a bundle in place of a registry, with trouble at its server and kubelets that collect images."""
    for index, run in enumerate(runs):
        kind = chance.choice(("bundle down", "damaged bundle", "kill", "lost SSH", "power cut"))
        step, node = chance.choice(("", "", "prepare", "drain", "apply")), chance.randrange(len(fleet.vendors))
        collection = Fault("collected images", step, node=None if step else node)
        on, call = ("", chance.randint(0, 30)) if "bundle" in kind else ("load_image", 0)
        meanwhile = Fault(
            kind, step or "survey", call=call, after=chance.random() < 0.5, on=on, size=chance.randrange(3)
        )
        runs[index] = replace(run, faults=(collection, meanwhile, *run.faults[:1]))
    return replace(fleet, offline=True), runs


def _with_a_timer(chance: random.Random, runs: list[Run], nodes: int) -> list[Run]:
    """Put a timer's burn-ins between the runs, often with pods that come at the worst moment, and train in them all."""
    training = chance.random() < 0.6
    for _ in range(2):
        position = chance.randint(1, len(runs))
        faults = [_fault(chance, "burn_in", nodes) for _ in range(chance.choice((0, 1, 2)))]
        if chance.random() < 0.5:
            faults.append(Fault("arriving pods", "drain", call=chance.randrange(14), after=chance.random() < 0.5))
        timer = replace(runs[position - 1], playbook="burn_in", state="", limit=None, check=False, burn_in=False)
        pause, idle = chance.choice((400, 4000)), chance.randrange(nodes)
        runs.insert(position, replace(timer, faults=tuple(faults), timer=True, pause=pause, idle=idle))
    return [replace(run, training=training) for run in runs]


def generate(seed: int) -> History:
    chance = random.Random(seed)
    vendors, start = chance.choice(_VENDORS), chance.random()
    if seed % 4 == 3:  # the cluster runs NVIDIA's GPU Operator
        vendors = tuple("operated" if vendor == "nvidia" else vendor for vendor in vendors)
    fleet = Fleet(vendors, budget=chance.choice((1, 1, 2)), bare=start < 0.1, upgraded=start > 0.5)
    runs, earlier, target, handler, args = [], 0, int(fleet.upgraded), "", ""
    for number in range(chance.choice((2, 2, 3, 3, 3, 3, 3, 4, 4, 4))):
        playbook = "node_setup" if fleet.bare and not number else _choose(chance, _PLAYBOOKS)
        if playbook in FORWARD and (not number or chance.random() < 0.6):
            earlier, target, handler = target, chance.randrange(4), chance.choice(("", handler, f"extra{number}"))
            args = chance.choice(_ARGUMENTS) if chance.random() < 0.2 else args
        elif playbook == "rollback" and chance.random() < 0.3:  # the operator restores the inventory first
            target = earlier
        faults = tuple(_fault(chance, playbook, len(vendors)) for _ in range(chance.choice((0, 1, 2, 2, 3, 4))))
        limit = chance.randrange(len(vendors)) if chance.random() < 0.25 else None
        pause, elsewhere = chance.choice((0, 0, 60, 400, 1500)), chance.random() < 0.15
        burn_in, check = playbook in FORWARD and chance.random() < 0.06, chance.random() < 0.03
        runs.append(Run(playbook, target, handler, args, burn_in, check, limit, pause, elsewhere, faults))
    runs = _as_part_of_a_site(chance, runs, len(vendors))
    if seed % 16 == 12:
        runs = _with_a_timer(chance, runs, len(vendors))
    if seed % 6 == 2:
        fleet = _with_partitions(fleet, runs)
    if seed % 16 == 5:
        fleet, runs = _offline(chance, fleet, runs)
    if seed % 16 == 6:
        fleet, runs = _with_kubelets(chance, fleet, runs)
    if seed % 16 == 9:
        fleet, runs = _with_bmcs(chance, fleet, runs)
    if seed % 16 == 13:
        fleet, runs = _with_a_next_os(chance, fleet, runs)
    for index, run in enumerate(runs):
        if any(fault.kind == "failed build" for fault in run.faults) and chance.random() < 0.5:
            runs[index] = replace(run, builds_late=True)
    return History(fleet, tuple(runs), hasty=seed % 10 > 0)


def _without(items: tuple, index: int, *instead) -> tuple:
    return (*items[:index], *instead, *items[index + 1 :])


def _plainer(item: _Terse) -> Iterator:
    """Yield it with one field at a time set back to its default."""
    for each in fields(item):
        if (
            each.name != "state"
            and isinstance(each.default, (int, str, type(None)))
            and getattr(item, each.name) != each.default
        ):
            yield replace(item, **{each.name: each.default})


def simpler(history: History) -> Iterator[History]:
    """Yield the histories that are one step simpler, the largest steps first."""
    fleet, runs = history.fleet, history.runs
    for index in range(len(runs)):
        yield replace(history, runs=_without(runs, index))
    for index, run in enumerate(runs):
        for position in range(len(run.faults)):
            yield replace(history, runs=_without(runs, index, replace(run, faults=_without(run.faults, position))))
    for index in reversed(range(len(fleet.vendors))) if len(fleet.vendors) > 1 else ():
        yield replace(history, fleet=replace(fleet, vendors=_without(fleet.vendors, index)))
    for plain in _plainer(fleet):
        if (plain.kubelet or not any(run.kubelet for run in runs)) and plain.system == fleet.system:
            yield replace(history, fleet=plain)
    for index, run in enumerate(runs):
        for plain in _plainer(run):
            yield replace(history, runs=_without(runs, index, plain))
        for position, fault in enumerate(run.faults):
            for plain in _plainer(fault):
                yield replace(
                    history, runs=_without(runs, index, replace(run, faults=_without(run.faults, position, plain)))
                )
