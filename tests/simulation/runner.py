"""Lives through a history, ends the faults, and requires that the fleet converges. Shrinks a history that fails."""

from __future__ import annotations

import contextlib
import re
from dataclasses import replace

from . import shortcuts
from .controller import Outcome, without_an_operating_system
from .history import FORWARD, MAINTENANCE, History, Run, simpler
from .oracle import VERIFIED, is_available
from .world import World, prepared


def _await_returns(world: World) -> bool:
    """Wait for the nodes that no run can reach until they are back on their snapshots. Tell whether there were any."""
    began, releases = world.timeline.now, [each.releases for each in world.machines.values() if each.releases]
    while world.timeline.now < began + 1000 and any(each.is_returning_unreached for each in releases):
        world.timeline.advance(100)
    return world.timeline.now > began


def _end_faults(world: World) -> None:
    """Do what an operator does before running again: mend the hardware and lift the cordons that are not the run's."""
    for name in world.arrivals:
        world.cluster.remove(name)
    world.api_lost_until, world.ssh_lost_until = 0, {}
    if world.bundle:
        world.bundle.down_until, world.bundle.is_damaged = 0, False
    for bmc in world.bmcs.values():
        bmc.down_until = 0
    for host, machine in world.machines.items():
        machine.repair()
        if world.uninstalled and world.vendors[host] == "operated":  # whose inventory need not declare a driver
            machine.devices.enable_fabric_manager()
        facts = world.oracle.nodes[host]
        registered = world.cluster.node(host)
        if not (registered and (machine.up or machine.is_off)):  # the next run switches on what a run has left off
            machine.power_cut()  # a power cycle, after which the kubelet registers
        if registered and (facts.foreign_cordon or world.uninstalled):  # uninstall.yml leaves a gated node cordoned
            facts.opened(world.timeline.now, by_hand=True)
            world.cluster.uncordon(host)
    world.log.append((world.timeline.now, "The faults end."))
    world.timeline.advance(400)  # a dead run's lock expires
    _await_returns(world)


def _asks_for(playbook: str, outcome: Outcome) -> bool:
    return any(f"{playbook}.yml" in reason for reason in outcome.reasons.values())


def _went_back(host: str, outcome: Outcome) -> bool:
    said = re.search("was rolled back|fell back", outcome.reasons[host])
    return bool(said or re.search(rf" {host} .*\] roll back", outcome.output))


def _follow_os_refusals(world: World, run: Run, outcome: Outcome) -> bool:
    """Wait for nodes that are returning, and do what an OS upgrade's refusals ask. Tell whether either was due."""
    followed = _await_returns(world)
    for number, (host, machine) in enumerate(world.machines.items()):
        if not (machine.releases and (reason := outcome.reasons.get(host))):
            continue
        if "Finish it with the old release's versions" in reason:
            world.run(replace(run, next_os=False, limit=number), accel_retry_failed=True)
            followed = True
        followed |= machine.releases.finish_by_hand(reason)
    return followed


def _rerun(world: World, run: Run) -> Outcome:
    """Run a playbook. If a node waits for a burn-in, or its OS upgrade for another step, do that and run it again."""
    outcome = world.run(run, accel_retry_failed=True)
    if _follow_os_refusals(world, run, outcome):
        outcome = world.run(run, accel_retry_failed=True)
    loaded = (host for host, facts in world.oracle.nodes.items() if facts.loaded)
    if not (_asks_for("burn_in", outcome) or any(not is_available(world.cluster.node(host)) for host in loaded)):
        return outcome
    for _ in range(2):  # the first may only judge one that was cut short
        if (burn_in := world.run(replace(run, playbook="burn_in"))).status == 0:
            break
        if _asks_for("node_setup", burn_in):
            world.run(replace(run, playbook="node_setup"), accel_retry_failed=True)
    return world.run(run, accel_retry_failed=True)


def _end_maintenance(world: World, again: Run) -> None:
    """Return the nodes that are out. If other nodes have used the budget up, their roll-out is finished first."""
    release = Run("maintenance", state="released")
    if any("budget" in reason for reason in world.run(release).reasons.values()):
        _rerun(world, again)
        world.run(release)


def converge(world: World, last: Run, *, trains: bool = False) -> None:
    """Run the last set-up or upgrade again, on the whole fleet, and require that every node then serves."""
    _end_faults(world)
    again = Run(last.playbook, last.target, last.handler, last.args, kubelet=last.kubelet, next_os=last.next_os)
    again = replace(again, training=trains)
    if any(playbook in MAINTENANCE for playbook, _ in world.outcomes):
        _end_maintenance(world, again)
    rolled_back: set[str] = set()
    while (outcome := _rerun(world, again)).status != 0:
        # A run that finds a fallback or finishes a rollback stops there, and says so. Each node may cost one such run.
        finished = {host for host in outcome.reasons if _went_back(host, outcome)} - rolled_back
        if not finished:
            world.oracle.report("converges", f"a run without faults ends in {outcome.verdicts}: {outcome.reasons}")
            return
        rolled_back |= finished
    for host in world.machines:
        node = world.cluster.node(host)
        if not (is_available(node) and VERIFIED in node["metadata"]["labels"]):
            world.oracle.report("converges", f"{host} is {outcome.verdicts[host]}, but is not verified and in service")
    if not world.hasty and set((outcome := world.run(again)).verdicts.values()) != {"ok"}:
        world.oracle.report("converges", f"one more run is not idle: {outcome.verdicts}, {outcome.changed}")


def live(history: History) -> World:
    """Return the world at the end of a history, or at its first run with a violation."""
    with without_an_operating_system(), contextlib.ExitStack() as stack:
        world = prepared(history.fleet)
        world.hasty = history.hasty
        if history.hasty:
            stack.enter_context(shortcuts.taken())
        last = Run("node_setup", target=int(history.fleet.upgraded))
        for run in history.runs:
            if not world.oracle.violations:
                world.run(run)
            last = run if run.playbook in FORWARD else last
        if not world.oracle.violations:
            converge(world, last, trains=any(run.training for run in history.runs))
    return world


def shrink(history: History, rule: str) -> History:
    """Return a history that breaks the same rule, and no longer does with any one run, fault, node or option less."""

    def breaks(candidate: History) -> bool:
        return any(name == rule for name, _ in live(candidate).oracle.violations[:1])

    while smaller := next(filter(breaks, simpler(history)), None):
        history = smaller
    return history


def explain(seed: int, history: History, rule: str) -> str:
    """Return a failure's seed, its shrunken history, and what happens in that."""
    small = shrink(history, rule)
    return f"seed {seed} breaks the rule '{rule}'. Shrunken:\n{small}\n{live(small).story()}\n"
