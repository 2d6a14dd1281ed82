"""The first step: read a host's variables and its state."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import cast

from ...module_utils._errors import Refusal
from ...module_utils._system.commands import boot_id
from ...module_utils._system.platform import SUPPORTED
from .._components import health, registry
from .._core import os_releases, redaction
from .._core.errors import Unreachable
from .._core.operations import ClosePackageStore, ListKernelsOnOffer, Observe, SolvePackages
from .._core.os_operations import ListReleaseOffers
from .._core.plans import BURN_IN_ROLE, Situation, Target
from .._core.policy import Policy
from .._core.settings import ROLES, check_spelling, load
from .._plan import os_packages, packages
from .._plan.node import Planner
from .._schedulers.standalone import StandalonePlacement
from . import bundles, calls, controller, lost_hosts
from .calls import Ansible
from .state import NO_ACCELERATOR, HostResult, HostState, Verdict


def scope_of(role: str, tags: Collection[str], skipped: Collection[str]) -> frozenset[str]:
    """Return the roles that a run covers. Each role's name is a tag: all tasks run always, and tags narrow the plan."""
    chosen = [role] if role else [name for name in ROLES if "all" in tags or name in tags]
    if not chosen:
        raise Refusal(f"The tags are {', '.join(tags)}", f"some of {', '.join(ROLES)}", "Correct --tags")
    return frozenset(chosen).difference(skipped)


def _is_cpu_host(host: HostState) -> bool:
    """Tell whether the host has no accelerator, never had one, and is not asked for all the same."""
    settings, observed = host.settings, host.observed
    return not (
        observed["accelerators"] or health.expected_count(settings, observed) or settings.accel_include_cpu_hosts
    )


def _refuse_mixed_vendors(host: HostState) -> None:
    vendors = sorted({device["vendor"] for device in host.observed["accelerators"]})
    if len(vendors) > 1:
        found = f"It has accelerators of more than one vendor: {', '.join(vendors)}"
        raise Refusal(found, "those of one", "Take the others out, or leave the host out with --limit")


def observe(
    ansible: Ansible, result: HostResult, variables: Mapping[str, object], policy: Policy, scope: Collection[str] = ()
) -> None:
    """Validate a host's variables, read its state into `result`, and skip or refuse a host that is not for the run."""
    result.notes += check_spelling(variables)
    settings = load(variables)
    redaction.learn(settings)
    registry.validate(settings)
    for scheduler in ansible.schedulers():
        scheduler.validate(settings)
    more = {"host_settings": True} if policy.reads_host_settings else {}
    query = Observe({**registry.observation_arguments(settings), **more})
    try:
        observed = calls.ask(ansible, query)
    except Unreachable as loss:
        if not policy.switches_power:
            raise
        with controller.dying_with_it(ansible.clock):
            lost_hosts.bring_back(ansible, result, settings, loss)
        observed = calls.ask(ansible, query)
    if observed is None:
        if settings.accel_device_count or settings.accel_include_cpu_hosts:
            found = "The host has no accelerator and an unsupported system"
            raise Refusal(found, SUPPORTED, "Leave it out with --limit")
        result.end(Verdict.SKIPPED, NO_ACCELERATOR)
        return
    reasons = (vendor.reason_to_leave_alone(observed) for vendor in registry.vendors_of(observed))
    if policy.skips_cpu_hosts and (reason := next(filter(None, reasons), None)):
        result.end(Verdict.SKIPPED, reason)  # with no state, so that no other host is compared with it
        return
    host = HostState(
        result=result,
        settings=settings,
        policy=policy,
        scope=frozenset(scope),
        observed=observed,
        is_controller=ansible.is_local or observed["boot_id"] == boot_id(),
        observed_at=ansible.clock.time(),
        placement=StandalonePlacement(result.name),  # until the survey
    )
    if policy.skips_cpu_hosts and _is_cpu_host(host):
        result.end(Verdict.SKIPPED, NO_ACCELERATOR)
    elif not policy.accepts_mixed_vendors:
        _refuse_mixed_vendors(host)


def enquiry(host: HostState) -> Situation | None:
    """Return a situation whose target has the drivers of which only the repositories know the version, if any."""
    member = host.member()
    drivers = tuple(driver for component in registry.present(host.observed) for driver in component.enquiries(member))
    target = replace(Target.unchanged(member.observed), drivers=drivers)
    return Situation(host.settings, host.scope, host.observed, target) if drivers else None


def ask_repositories(ansible: Ansible, host: HostState) -> None:
    """Find out the versions that only the node's repositories know. Nothing is downloaded."""
    member = host.member()
    system, release = host.observed["platform"], None
    if member.next_release:
        release = os_releases.way_to(host.settings, system["distribution"], system["version"], member.next_release)
    if member.settled_kernel() is None:
        host.kernels_on_offer = calls.ask(ansible, ListKernelsOnOffer(release), (), **bundles.download_options(host))
    if not (situation := enquiry(host)):
        return
    if release:
        query = ListReleaseOffers(os_packages.request(situation, release))
        host.packages_on_offer = calls.ask(ansible, query, (), **bundles.download_options(host))
    elif request := packages.request(situation):
        solving = SolvePackages(request, download=False)
        host.packages_on_offer = calls.ask(ansible, solving, (), **bundles.download_options(host))["install"]


def _close_package_store(ansible: Ansible, host: HostState) -> None:
    """Take the stored packages from other users. That disturbs nothing, so it waits for no plan, lock or wave."""
    if ansible.check_mode:
        host.notes.append("every user can read its stored packages; a run without --check closes them")
        return
    calls.run(ansible, [ClosePackageStore()])
    host.observed["store_open"] = False
    host.result.done.append("permissions")


def _narrow_to_listed_roles(host: HostState, listed: Collection[str]) -> None:
    if host.policy.single_wave and BURN_IN_ROLE in host.scope.intersection(listed):
        raise Refusal("accel_roles has burn_in, which has waves of its own", "", "Run that role after this one")
    host.scope = host.scope.intersection(listed)


def for_a_change(ansible: Ansible, result: HostResult, policy: Policy, planner: Planner, role: str) -> None:
    """Observe a host for a playbook that may change it. `role` is the one that runs alone, if any."""
    variables = ansible.read_variables()
    tags, skipped = (cast("list[str]", variables[name]) for name in ("ansible_run_tags", "ansible_skip_tags"))
    scope = scope_of(role, tags, skipped)
    observe(ansible, result, variables, policy, scope if policy.plans_roles else ())
    if not (host := result.state):
        return
    host.planner = planner
    if not role and host.settings.accel_roles:
        _narrow_to_listed_roles(host, host.settings.accel_roles)
    if host.is_pending and policy.resolves_target:
        ask_repositories(ansible, host)
    if hung := host.observed.get("hung"):
        ansible.say(f"[{host.name}] no answer from {', '.join([*hung['programs'], *hung['files']][:5])}")
    if host.observed.get("store_open"):
        _close_package_store(ansible, host)
