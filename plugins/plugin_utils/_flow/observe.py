"""The first step: read a host's variables and its state."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ...module_utils._errors import Refusal
from ...module_utils._system.commands import boot_id
from ...module_utils._system.platform import SUPPORTED
from .._components import health, registry
from .._core import redaction
from .._core import settings as _settings
from .._core.plans import Member, Situation, Target
from .._plan import packages
from . import session
from .session import Ansible
from .store import Entry, Verdict, Work

NO_ACCELERATOR = "It has no accelerator."


def scope_of(role: str, tags: Collection[str], skipped: Collection[str]) -> frozenset[str]:
    """Each role's name is a tag. All tasks run always, and the tags narrow the plan instead."""
    chosen = [role] if role else [name for name in _settings.ROLES if "all" in tags or name in tags]
    if not chosen:
        raise Refusal(f"The tags are {', '.join(tags)}", f"some of {', '.join(_settings.ROLES)}", "Correct --tags")
    return frozenset(chosen).difference(skipped)


def _has_nothing_to_manage(work: Work) -> bool:
    settings, observed = work.settings, work.observed
    wanted = observed["accelerators"] or health.expected_count(settings, observed) or settings.accel_include_cpu_hosts
    return not wanted and work.mode != "role"


def _mixture(work: Work) -> Refusal | None:
    if len(vendors := sorted({device["vendor"] for device in work.observed["accelerators"]})) < 2:
        return None
    found = f"It has accelerators of more than one vendor: {', '.join(vendors)}"
    return Refusal(found, "those of one", "Take the others out, or leave the host out with --limit")


def _packages_on_offer(ansible: Ansible, member: Member) -> dict[str, str]:
    """Solves for the versions that only the node's repositories know. Nothing is downloaded."""
    settings, observed = member.settings, member.observed
    drivers = tuple(driver for provider in registry.present(observed) for driver in provider.enquiries(member))
    if not drivers:
        return {}
    request = packages.request(Situation(settings, member.scope, observed, Target(observed["kernel"], drivers=drivers)))
    call = ("prepare", {"request": request, "download": False})
    (transaction,) = session.call(ansible, [call], **session.proxy_options(settings))
    return dict(transaction["install"])


def observe(ansible: Ansible, entry: Entry, variables: Mapping[str, Any], mode: str, scope: frozenset[str]) -> None:
    entry.notes += _settings.check_spelling(variables)
    settings = _settings.load(variables)
    redaction.learn(settings)
    registry.validate(settings)
    (observed,) = session.call(ansible, [session.observation_call(settings)])
    if observed is None:
        if settings.accel_device_count or settings.accel_include_cpu_hosts:
            raise Refusal(
                "The host has no accelerator and an unsupported system", SUPPORTED, "Leave it out with --limit"
            )
        return entry.end(Verdict.SKIPPED, NO_ACCELERATOR)
    is_controller = ansible.is_local or observed["boot_id"] == boot_id()
    scope = frozenset() if mode == "recover" else scope
    entry.work = work = Work(settings, mode, scope, observed, is_controller, ansible.clock.time())
    if _has_nothing_to_manage(work):
        return entry.end(Verdict.SKIPPED, NO_ACCELERATOR)
    if mixture := _mixture(work):
        if mode == "uninstall":  # it removes whatever is the collection's
            return None
        raise mixture
    if mode != "rollback" and Member(settings, work.scope, observed).settled_kernel() is None:
        (work.kernels_on_offer,) = session.call(ansible, [("kernels_on_offer", {})], **session.proxy_options(settings))
    if mode != "rollback":
        work.packages_on_offer = _packages_on_offer(ansible, Member(settings, work.scope, observed))
    return None
