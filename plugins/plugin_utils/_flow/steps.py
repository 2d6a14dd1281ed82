"""The flow's steps by name, as the tasks of the role `accel` call them.

In order: observe, survey, prepare, schedule, start_build; for each wave await_build, open_wave, drain and wait, apply,
reboot, verify and recover; and then finish, report and verdict. The steps around the user's hooks are in hooks.py.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import partial

from ...module_utils._errors import Refusal
from .._components import replacement
from .._core.errors import Interruption, anything_is_a_refusal, refusing
from .._core.operations import Unlock
from . import (
    build_ahead,
    controller,
    drain,
    hooks,
    observe,
    outputs,
    prepare,
    report,
    runner,
    schedule,
    store,
    survey,
    verify,
    waiting,
    wave_gate,
)
from .calls import Ansible, Play, TaskResult
from .checks import Check
from .session import Session
from .state import HostResult, HostState, Run, Verdict, inspected, pending
from .workflow import Workflow, Workflows

_UNFORESEEN = "A task failed unexpectedly; its error is in the output above."


def _finish_schedulers(ansible: Ansible, run: Run, verified: dict[str, list[str]]) -> list[str]:
    """Have the schedulers do what the waves have made due, and return the title of each thing.

    `verified` has the names of the verified hosts, by the name of their scheduler.
    """

    def state_of(name: str) -> HostState:
        (host,) = inspected([store.load(name)])
        return host

    titles = []
    run.attach(ansible.clock, runner.OUTAGE_TIMEOUT)
    for scheduler in run.schedulers:
        if not (names := verified.get(scheduler.name)):
            continue
        try:
            titles += scheduler.finish(store.OnDemand(state_of, names))
        except Refusal as refusal:
            reason = f"It is verified and in service, but the cluster is unfinished. {refusal}"
            for result in map(store.load, names):
                result.end(Verdict.INTERRUPTED, reason)
                store.save(result)
    return titles


def _end_as_planned(host: HostState) -> None:
    """Give a host in check mode the verdict that its plan foretells."""
    plan = host.planned
    reason = plan.quarantine_reason
    if not reason and not plan.changes:
        reason = "; ".join(map(str, plan.faults))
    if reason:
        host.result.end(Verdict.FAILED, f"It would be gated: {reason}")
    else:
        host.result.end(Verdict.WOULD_CHANGE)


def _judge_failed_step(step: str, session: Session, refusal: Refusal) -> None:
    """End a host that was interrupted. Any other failure is left to the step `recover`."""
    session.say(f"{step} did not succeed; the closing table will say why")
    session.host.failure = str(refusal)
    if session.host.is_pending and isinstance(refusal, Interruption):
        runner.end_interrupted(session.host.result, refusal)
        with contextlib.suppress(Refusal):
            drain.show_reason(session, str(refusal))


def _judge_failed_recovery(session: Session, refusal: Refusal) -> None:
    session.end(Verdict.FAILED, f"{session.host.failure}\nRecovery stopped: {refusal}")


class Flow:
    """The steps, for one task."""

    def __init__(self, ansible: Play, workflows: Workflows, *, prints_plan: bool = True) -> None:
        self._prints_plan = prints_plan
        self._ansible = ansible
        self._workflows = workflows

    def _workflow(self, results: Sequence[HostResult]) -> Workflow | None:
        """Return the run's workflow, which is not known if no host could be observed."""
        return next((self._workflows[each.state.policy.name] for each in results if each.state), None)

    def _checks(self, results: Sequence[HostResult]) -> tuple[Check, ...]:
        workflow = self._workflow(results)
        return workflow.before_release if workflow else ()

    def _load_run(self) -> tuple[Run, list[HostResult]]:
        run = store.RUN.require()
        run.attach(self._ansible.clock)
        return run, [store.load(name) for name in run.hosts]

    def observe(self, name: str, workflow: str, role: str) -> TaskResult:
        """Read one host's variables and state. `role` is the one that runs alone, if any."""
        result, chosen = HostResult(name), self._workflows[workflow]
        try:
            with anything_is_a_refusal():
                observe.for_a_change(self._ansible, result, chosen.policy, chosen.plan, role)
        except Refusal as refusal:
            runner.end_untouched(result, refusal)
        store.save(result)
        return {"changed": True} if result.done else {}

    def survey(self) -> TaskResult:
        """Begin the run: find the hosts in their schedulers, plan each, and take the locks."""
        run = survey.new_run(self._ansible)
        results = [store.load(name) for name in run.hosts]
        outputs.begin(self._ansible, run, results)
        if workflow := self._workflow(results):
            survey.survey(self._ansible, run, results, workflow)
        for host in pending(results):
            with refusing(host):
                if prepare.is_needed(host):
                    run.preparing.append(host.name)
                else:
                    host.notes.extend(replacement.notes(host.observed))
        store.RUN.put(run)
        store.save(*results)
        return {"changed": False}

    def prepare(self, name: str) -> TaskResult:
        """Solve and download for one host."""
        if not ((host := runner.load_pending(name)) and prepare.is_needed(host)):
            return {"skipped": True}
        step = anything_is_a_refusal()(partial(prepare.prepare, checks=self._checks([host.result])))
        return runner.run_step(self._ansible, host, step, lambda _, refusal: runner.end_untouched(host.result, refusal))

    def schedule(self) -> TaskResult:
        """Divide the hosts into waves, and print the plan. In check mode the run ends with that."""
        run, results = self._load_run()
        ansible, checks = self._ansible, self._checks(results)
        run.shared = schedule.schedule(run, results, checks, ansible.clock.time(), check_mode=ansible.check_mode)
        if self._prints_plan:
            ansible.say(report.plan_text(run, results, run.shared))
        if ansible.check_mode:
            run.waves = ()
            for host in pending(results):
                _end_as_planned(host)
        later = {name for wave in run.waves[1:] for name in wave}
        run.building = [host.name for host in pending(results) if host.name in later and build_ahead.request(run, host)]
        if not run.finished_hook:  # which may count on all hosts being in its play
            run.settled = [result.name for result in results if self._is_settled(result)][1:]  # one has to report
        store.RUN.put(run)
        store.save(*results)
        if any(host.hooks for host in pending(results)) and any(each.is_locked for each in run.schedulers):
            hooks.keep_locks_meanwhile(ansible, run)
        return {"changed": bool(run.shared)}

    def start_build(self, name: str) -> TaskResult:
        """Have a host of a later wave begin to build. If that fails, its wave asks again."""
        if not ((host := runner.load_pending(name)) and name in store.RUN.require().building):
            return {"skipped": True}
        return runner.run_step(self._ansible, host, anything_is_a_refusal()(build_ahead.start), lambda *_: None)

    def await_build(self, name: str) -> TaskResult:
        """Wait for what a host builds ahead. This comes before its wave opens, while the whole wave still serves."""
        host, run = runner.load_pending(name), store.RUN.require()
        wave = wave_gate.number_of(run, [name])
        if not (host and wave and build_ahead.request(run, host)) or wave_gate.is_called_off(run, wave):
            return {"skipped": True}
        step = anything_is_a_refusal()(build_ahead.finish)
        return runner.run_step(self._ansible, host, step, partial(build_ahead.give_up, wave))

    def lose_build(self, name: str) -> TaskResult:
        """Keep a host from its drain, since Ansible has failed the task that waited for its build."""
        if host := runner.load_pending(name):
            host.cut_off = Verdict.REFUSED, _UNFORESEEN
            store.save(host.result)
        return {}

    def open_wave(self) -> TaskResult:
        """Let the wave of the task's hosts begin, or stop the roll-out."""
        run = store.RUN.require()
        run.attach(self._ansible.clock, runner.OUTAGE_TIMEOUT)
        with controller.dying_with_it(self._ansible.clock):
            wait = partial(waiting.for_the_window, self._ansible, run)
            wave_gate.open_wave(run, self._ansible.batch, self._ansible.clock, wait)
        store.RUN.put(run)
        return {"skipped": not run.waves}

    def wait(self) -> TaskResult:
        """Wait for the workloads at which the wave's drains have stopped, if there are any."""
        ansible = self._ansible
        wave = [host for host in pending(map(store.load, ansible.batch)) if host.wave]
        if not any(host.awaited for host in wave):
            return {"skipped": True, "waited": False}
        run = store.RUN.require()
        run.attach(ansible.clock, runner.OUTAGE_TIMEOUT)
        try:
            with controller.dying_with_it(ansible.clock):
                waiting.for_workloads(ansible, run, wave)
        except Refusal as refusal:  # it has no lock, so it may not even open its gates
            run.stopped = str(refusal)
            for host in wave:
                host.result.end(Verdict.INTERRUPTED, refusal)
        else:
            try:
                wave_gate.require_safe_to_go_on(run, wave)
            except Refusal as refusal:
                run.stopped = str(refusal)
        store.RUN.put(run)
        store.save(*(host.result for host in wave))
        return {"waited": True}

    def in_wave(self, name: str, step: str) -> TaskResult:
        """Take one host through one step of its wave. After a failure, it skips all of them but `recover`."""
        if not (host := runner.load_pending(name)):
            return {"skipped": True}
        if not host.wave:
            raise Refusal("This host's wave was never opened, so its budgets were not checked", "", "Run again")
        if step == "rescue":
            host.failure = host.failure or _UNFORESEEN
        if step in ("recover", "rescue"):
            return self._recover(host) if host.failure else {"skipped": True}
        if host.failure:
            return {"skipped": True}
        workflow = self._workflows[host.policy.name]
        steps: dict[str, runner.Step] = {
            "drain": drain.drain,
            "apply": workflow.apply,
            "reboot": workflow.reboot,
            "verify": partial(verify.verify, checks=workflow.before_release),
        }
        outcome = runner.run_step(self._ansible, host, steps[step], partial(_judge_failed_step, step))
        if step == "drain" and host.failure and host.is_pending:  # the others' drains may wait for a day
            return self._recover(host)
        return outcome

    def _recover(self, host: HostState) -> TaskResult:
        on_failure, reason = self._workflows[host.policy.name].on_failure, host.failure or ""
        return runner.run_step(self._ansible, host, lambda session: on_failure(session, reason), _judge_failed_recovery)

    def finish(self) -> TaskResult:
        """Finish in the schedulers, give up their locks, and record the run's result. Return the hook that is due."""
        ansible, run = self._ansible, store.RUN.require()
        results = store.OnDemand(store.load, run.hosts)
        verified: dict[str, list[str]] = {}
        # This loop also teaches the redactor every host's secrets, before anything is shown.
        for host in (result.state for result in results if result.state):
            if host.is_pending or host.awaits_release:
                host.awaits_release = False
                if host.is_pending:
                    host.result.end(Verdict.INTERRUPTED, "Its tasks were ended before it had a verdict. Run again.")
                store.save(host.result)
            if host.result.verdict is Verdict.VERIFIED:
                verified.setdefault(host.scheduler, []).append(host.name)
        if shared := _finish_schedulers(ansible, run, verified):
            ansible.say(f"Cluster: apply {', '.join(shared)}")
        for check in self._checks(results):
            if not ansible.check_mode and (findings := check.report(results)):
                ansible.say(findings)
        run.attach(ansible.clock)
        for scheduler in run.schedulers:
            scheduler.unlock()
        run.shared, run.is_over = [*run.shared, *shared], True
        store.RUN.put(run)
        is_the_end = outputs.end(ansible, run, results)
        return {"changed": bool(shared), "hook": run.finished_hook if is_the_end else ""}

    def report(self) -> TaskResult:
        """Print the closing table."""
        self._ansible.say(report.table(map(store.load, store.RUN.require().hosts)))
        return {"changed": False}

    def _finish_host(self, host: HostState) -> None:
        """Unlock a node that can be reached, and do what the workflow does last."""
        session, verdict = runner.open_session(self._ansible, host), host.result.verdict
        if host.locked and verdict is not Verdict.UNREACHABLE:
            with contextlib.suppress(Refusal):  # the next run takes over from a holder that has ended
                session.call(Unlock())
        last_step = self._workflows[host.policy.name].at_the_end
        if last_step and last_step.is_due(host):
            last_step.run(session)

    def _is_settled(self, result: HostResult) -> bool:
        """Tell whether a host is through, and its task `verdict` would neither do nor report anything."""
        if not result.succeeded or result.verdict is Verdict.WOULD_CHANGE:
            return False
        if (host := result.state) is None:
            return True
        last_step = self._workflows[host.policy.name].at_the_end
        return not (host.locked or (last_step and last_step.is_due(host)))

    def verdict(self, name: str) -> TaskResult:
        """Turn one host's verdict into its task's result, which decides the exit code."""
        result = store.load(name)
        if result.state:
            self._finish_host(result.state)
        return report.task_result(result)
