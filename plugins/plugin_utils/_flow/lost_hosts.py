"""Bringing back a host that hangs or is off because a run was killed while it awaited the host's boot."""

from __future__ import annotations

import contextlib

from ...module_utils._errors import Refusal
from .._core.awaited_boot import AwaitedBoot
from .._core.clock import until, wait_until
from .._core.errors import Hung, Unreachable
from .._core.operations import ReadActivity
from .._core.settings import Settings
from .._redfish import power
from .._redfish.client import NoAnswer
from .._redfish.system import Identity
from .._schedulers.base import BootWatch
from . import bmc, calls, controller, power_cycle
from .calls import Ansible
from .state import HostResult

_PAUSE = 20


def _find_watch(ansible: Ansible, name: str, settings: Settings) -> BootWatch | None:
    for scheduler in ansible.schedulers():
        scheduler.attach(ansible.clock)
        with contextlib.suppress(Refusal):  # the host may be in no cluster
            if watch := scheduler.find_awaited_boot(settings, name, controller.holder()):
                return watch
    return None


def _answers(ansible: Ansible) -> bool:
    try:
        calls.ask(ansible, ReadActivity())
    except Unreachable:
        return False
    return True


def _is_left_off(ansible: Ansible, settings: Settings, record: AwaitedBoot) -> bool:
    if record.cycling:
        with contextlib.suppress(NoAnswer), bmc.visit(ansible, settings, Identity(record.uuid, record.serial)) as found:
            return power.is_off(found[1])
    return False


def _comes_by_itself(ansible: Ansible, settings: Settings, record: AwaitedBoot) -> bool:
    """Give the boot the rest of its time, and tell whether the host then answers."""
    timeout = settings.accel_reboot_timeout
    left = min(max(record.since + timeout - ansible.clock.time(), 0), timeout)
    ansible.say(f"[{record.host}] waiting for a boot that an earlier run began, {until(ansible.clock, left)}")
    wait_until(ansible.clock, lambda: _is_left_off(ansible, settings, record) or _answers(ansible), bool, left, _PAUSE)
    return _answers(ansible)


def bring_back(ansible: Ansible, result: HostResult, settings: Settings, loss: Unreachable) -> None:
    """Return once an unreachable host answers again. Raise `loss` for one whose boot no run has awaited."""
    if not settings.accel_bmc_address or ansible.check_mode or isinstance(loss, Hung):
        raise loss
    if not ((watch := _find_watch(ansible, result.name, settings)) and (record := watch.read())):
        raise loss
    try:
        watch.require_lock()
    except Refusal:  # the run that awaits it lives
        raise loss from None
    try:
        if _comes_by_itself(ansible, settings, record):
            return
        ansible.say(f"[{result.name}] no answer, so its power is cycled")
        power_cycle.PowerCycle(ansible, settings, watch).run(hangs=True)
    except Refusal as refusal:
        raise power_cycle.unfinished(refusal) from refusal
    result.done.append(power_cycle.STEP)
    timeout = settings.accel_reboot_timeout
    ansible.say(f"[{result.name}] waiting for SSH after the power cycle, {until(ansible.clock, timeout)}")
    if not wait_until(ansible.clock, lambda: _answers(ansible), bool, timeout, _PAUSE):
        raise Unreachable("it did not come back after a power cycle")
