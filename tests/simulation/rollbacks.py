"""The oracle's own idea of where a rollback has to end, from what happened to each node.

A roll-out is the runs, one after another, that asked for one target and reached a node which was not on it.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from .history import FORWARD


@dataclass
class Past:
    # The stack that it last served on, and any that has passed a test pod since: a kill decides which of them counts.
    proven: list[dict] = field(default_factory=list)
    origins: list[dict] = field(default_factory=list)  # `proven`, when the last roll-out reached it
    roll_out: int = -1
    has_served: bool = False
    had_served: bool = False  # before the last roll-out; if not, there need be no way back
    in_doubt: bool = False  # a roll-out got as far as its build or its drain, and no further, so it may count or not
    out_for: set[str] = field(default_factory=set)  # roll-out, rollback or other; empty while it is in service


class Rollbacks:
    def __init__(self, oracle) -> None:
        self.oracle = oracle
        self.pasts = {host: Past() for host in oracle.nodes}
        self.newest, self.target = 0, None
        self.certain = 0  # any later roll-out met only unfinished nodes, and may have done no more than roll them back
        self.last_reached: list[str] = []  # by the newest roll-out's last run

    def _stack(self, host: str) -> dict:
        return self.oracle.world.machines[host].stack()

    def _after_removal(self, host: str) -> list[dict]:
        """Return the stacks that a removal can leave, which takes out the arguments and the kubelet's settings."""
        stacks = [self._stack(host), self._stack(host) | {"args": ""}]
        if "kubelet" in stacks[0]:
            stacks += [{key: value for key, value in each.items() if key != "kubelet"} for each in stacks]
        return stacks

    def tested(self, host: str) -> None:
        self.pasts[host].proven.append(self._stack(host))

    def released(self, host: str) -> None:
        self.pasts[host].proven, self.pasts[host].out_for = [self._stack(host)], set()
        self.pasts[host].has_served = True

    def removing(self, host: str) -> None:
        """Note that a removal is at work, which takes the next boot's arguments and the record for a rollback."""
        self.pasts[host].proven += self._after_removal(host)[1:]
        self.pasts[host].in_doubt = True

    def forget(self, host: str) -> None:
        self.pasts[host] = Past(proven=self._after_removal(host))

    def approached(self, controller, host: str) -> None:
        """Note that a run is about to gate the node."""
        if controller.playbook in FORWARD and self.oracle.runs[controller].differences[host]:
            self.pasts[host].in_doubt = True

    def touched(self, controller, host: str) -> None:
        """Note that a run has gated or disrupted the node."""
        past, run = self.pasts[host], self.oracle.runs[controller]
        moves = controller.playbook in FORWARD and run.differences[host]
        past.out_for.add("roll-out" if moves else "rollback" if controller.playbook == "rollback" else "other")
        if moves and host not in run.reached:
            run.reached.append(host)
            past.in_doubt = False
            self.newest += self.target != run.target
            self.target, self.last_reached = run.target, run.reached
            unfinished = run.pasts[host].out_for & {"roll-out", "rollback"}
            past.origins, past.roll_out = [*(past.origins if unfinished else ()), *past.proven], self.newest
            past.had_served = past.has_served
            self.certain = self.certain if unfinished else self.newest

    def _require(self, host: str, word: str, allowed: list[dict]) -> None:
        if allowed and (stack := self._stack(host)) not in allowed:
            self.oracle.report("wrong rollback", f"{host} is {word} on {stack}, and should be on one of {allowed}")

    def judge_automatic(self, run, host: str) -> None:
        """Check a node that another playbook than rollback.yml calls ROLLED BACK."""
        past = run.pasts[host]
        self._require(host, "ROLLED BACK", [*past.proven, *(past.origins if past.out_for else ())])

    def judge(self, controller, run, host: str, word: str) -> None:
        """Check the verdict of rollback.yml on one node."""
        world, past = self.oracle.world, run.pasts[host]
        alone = len(controller.variables) == 1
        may = alone or past.roll_out >= self.certain
        # Nothing but the target's number links two pools that separate runs have moved.
        must = past.had_served and (alone or past.roll_out == self.newest)
        must &= world.vendors[host] in map(world.vendors.get, self.last_reached)
        must &= not any(each.in_doubt for each in run.pasts.values())
        must &= host not in self.oracle.promises.in_maintenance  # where the rule `maintenance` forbids any work
        if (word == "skipped" or not past.out_for) and past.origins:  # no rollback undoes a finished OS upgrade
            must &= all(each.get("os") == run.stacks[host].get("os") for each in past.origins)
        # An unfinished change of its configuration alone is its last change, and undoing that moves no version.
        stays = past.proven if past.in_doubt or "other" in past.out_for or (past.out_for and not may) else []
        if word == "verified" or (word in ("ok", "skipped") and must):
            self._require(host, word, past.origins and [*past.origins, *stays])
        moved = word == "verified" and not past.out_for and self._stack(host) != run.stacks[host]
        differences = world.machines[host].matches(controller.variables[host]) if moved and not may else ()
        # The inventory's versions can ask for it, whatever else it declares.
        if any("the arguments" not in each and not each.startswith("the kubelet") for each in differences):
            self.oracle.report("wrong rollback", f"{host} was rolled back, though the last roll-out never reached it")
