"""The task `node_maintenance`: a whole run of the flow, for one host, within one task of the user's play."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..._core.errors import LockLost, refusing
from ..._flow import controller, results, store, survey, waiting
from ..._flow.calls import Play, TaskResult
from ..._flow.state import HostResult, Verdict
from ..._flow.steps import Flow
from ..playbooks import MAINTENANCE, WORKFLOWS


@contextlib.contextmanager
def _turn(play: Play, result: HostResult) -> Iterator[None]:
    """Lock the host's scheduler for the block, once the same task is through with it for the play's other hosts."""
    holder, schedulers, host = controller.holder(), play.schedulers(), result.state
    if not (host and host.is_pending) or play.check_mode:
        yield
        return

    def is_the_same_task(locked: LockLost) -> bool:
        return locked.holder_id.startswith(controller.ids_of_tasks())

    survey.assign(schedulers, [host])
    scheduler = next(each for each in schedulers if each.name == host.scheduler)
    scheduler.attach(play.clock)
    with refusing(host):
        scheduler.begin([host], holder)
        # Any other run's lock is left to the survey, which refuses it or takes it over.
        with contextlib.suppress(LockLost):
            waiting.take_lock(play, scheduler, [], host.settings.accel_drain_wait_timeout, is_the_same_task)
    store.save(result)
    try:
        yield
    finally:
        scheduler.unlock()


def _through_its_wave(flow: Flow, name: str) -> None:
    flow.open_wave()
    flow.in_wave(name, "drain")
    while flow.wait()["waited"]:
        flow.in_wave(name, "drain")
    for step in ("apply", "verify", "recover"):
        flow.in_wave(name, step)


def _has_changed(result: HostResult) -> bool:
    if result.verdict is not Verdict.WOULD_CHANGE or not (host := result.state):
        return bool(result.done)
    return host.settings.accel_maintenance == "released" or not host.maintenance


def run(play: Play, name: str) -> TaskResult:
    """Bring one host to the state in its `accel_maintenance`, and return the task's result."""
    flow = Flow(play, WORKFLOWS, prints_plan=False)
    with store.apart(name), controller.dying_with_it(play.clock):
        flow.observe(name, MAINTENANCE.policy.name, "")
        with _turn(play, store.load(name)):
            flow.survey()
            try:
                flow.prepare(name)
                flow.schedule()
                _through_its_wave(flow, name)
            finally:
                flow.finish()
        flow.verdict(name)
        result = store.load(name)
    outcome: TaskResult = {
        "changed": _has_changed(result),
        "result": results.of_host(result),
        "msg": result.verdict_text,
    }
    if not result.succeeded:
        outcome["msg"] = f"{result.verdict_text}: {result.reason}"
        outcome["unreachable" if result.verdict is Verdict.UNREACHABLE else "failed"] = True
    return outcome
