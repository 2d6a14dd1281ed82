"""The oracle's rules for what an operator's own automation relies on: hooks, results and planned maintenance."""

from __future__ import annotations

from .history import MAINTENANCE

_VERIFIED = "accel.nodes/verified"
_WORK = ("reboot", "packages", "installer", "restart", "reset", "load")


def _state(controller, host: str) -> str | None:
    return controller.variables.get(host, {}).get("accel_maintenance")


def _has_hooks(controller) -> bool:
    return any("accel_hooks" in variables for variables in controller.variables.values())


def _ran(controller, host: str) -> list[str]:
    return [hook for hook, own, _ in controller.outcome.hooks if own == host and hook != "finished"]


class Promises:
    def __init__(self, oracle) -> None:
        self.oracle = oracle
        self.in_maintenance: set[str] = set()
        self._failed_hooks: dict[tuple[str, str], str] = {}  # by run and host
        self._worked_on: set[tuple[str, str]] = set()  # likewise: disrupted, and before_release has not run since

    def may_be_waiting(self, controller) -> bool:
        """Tell whether a run is where it may have freed its lock."""
        if controller.step == "node_maintenance":
            return controller.clock.slept > 0 and bool(self.oracle.world.arrivals)
        has_window = any("accel_maintenance_window" in each for each in controller.variables.values())
        return controller.step == "wait" or (controller.step == "open_wave" and has_window)

    def see(self, kind: str, host: str, controller, facts: dict) -> None:
        """Judge an event that a run causes."""
        key, report = (controller.holder.id, host), self.oracle.report
        if _state(controller, host) == "released" or controller.playbook == "uninstall":
            self.in_maintenance.discard(host)
        passes = kind == "node" and self._gets_its_label(facts["before"], facts["after"])
        if host in self.in_maintenance and (passes or (kind in _WORK and facts.get("by") != "timer")):
            report("maintenance", f"{controller.playbook}.yml worked on {host}, which was out for maintenance")
        if kind == "hook" and controller.check_mode and facts["name"] != "finished":
            report("check mode", f"the hook {facts['name']} ran")
        elif kind == "hook" and facts["name"] == "before_release":
            self._worked_on.discard(key)
        elif kind == "hook failed" and facts["name"] not in ("on_failure", "finished"):
            self._failed_hooks[key] = facts["name"]
        elif kind in _WORK and facts.get("by") != "timer" and controller.step != "before_release":
            self._worked_on.add(key)
            if key in self._failed_hooks:
                report("hook", f"{kind} on {host} after its hook {self._failed_hooks[key]} had failed")
        elif passes and _has_hooks(controller) and (key in self._worked_on or key in self._failed_hooks):
            report("hook", f"{host} was released, though its hooks had not all passed")

    @staticmethod
    def _gets_its_label(before: dict, after: dict) -> bool:
        return _VERIFIED in after["metadata"].get("labels", {}).keys() - before["metadata"].get("labels", {}).keys()

    def _check_hooks(self, controller, overlapped: bool) -> None:
        outcome, report = controller.outcome, self.oracle.report
        finished = [given["accel_run_result"] for hook, _, given in outcome.hooks if hook == "finished"]
        if finished != [outcome.result_file]:
            report("hook", f"the hook finished ran {len(finished)} times, or without the run's result")
        for host, result in outcome.results.items():
            ran = _ran(controller, host)
            if len(ran) != len(set(ran)) or ("on_failure" in ran and result["succeeded"]):
                report("hook", f"{host} is {result['verdict']} after the hooks {ran}")
            is_anothers = overlapped and result["reason"].startswith("Another run")  # whose hooks then count
            passed_its_wave = result["succeeded"] or result["reason"].startswith("It is verified and in service")
            if ran and not (passed_its_wave or is_anothers) and ran[-1] != "on_failure":
                report("hook", f"{host} is {result['verdict']}, and its last hook was {ran[-1]}")
            if result["succeeded"] and (controller.holder.id, host) in self._failed_hooks:
                report("hook", f"{host} is {result['verdict']} after a hook that failed")

    def _check_results(self, controller) -> None:
        outcome, report = controller.outcome, self.oracle.report
        written = outcome.result_file
        if outcome.status is None:
            if written and written["outcome"] != "running" and controller.step not in ("finished", "report", "verdict"):
                report("result", f"a run that was killed in {controller.step} is {written['outcome']}")
            return
        if {host: each["verdict"] for host, each in outcome.results.items()} != outcome.verdicts:
            report("result", f"the facts are {outcome.results}")
        if not written or written["hosts"] != outcome.results:
            report("result", "the result file differs from the facts")
        elif outcome.status == 0 and written["outcome"] != "finished":
            report("result", f"a run with the exit status 0 is {written['outcome']}")
        elif written["outcome"] == "finished" and set(outcome.verdicts.values()) & {"NOT STARTED", "ROLLED BACK"}:
            report("result", f"a run has finished with {outcome.verdicts}")

    def end(self, controller, overlapped: bool) -> None:
        """Judge what a run has told its caller."""
        outcome = controller.outcome
        if controller.playbook in MAINTENANCE:
            self.in_maintenance.update(host for host, word in outcome.verdicts.items() if word == "drained")
        if controller.playbook in ("uninstall", "audit", "diagnose", "node_maintenance"):
            return
        self._check_results(controller)
        if _has_hooks(controller) and outcome.status is not None:
            self._check_hooks(controller, overlapped)
