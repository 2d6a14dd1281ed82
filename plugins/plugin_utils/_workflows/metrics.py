"""At the end of a run, a monitored node publishes the state in which it is left."""

from __future__ import annotations

from collections import Counter

from ...module_utils._errors import Refusal
from .._components import burn_in_evidence, health, registry
from .._core.operations import Observe, WriteFile
from .._flow import calls
from .._flow.session import Session
from .._flow.state import HostState
from .._schedulers.kubernetes.monitoring import monitored_nodes, textfile
from .._schedulers.kubernetes.placement import node_of


def _render(session: Session) -> str:
    from .audit import findings  # slow to import, and most runs monitor nothing

    host, settings, placement = session.host, session.settings, session.host.placement
    observed = host.observed
    if host.result.done:  # it was last observed before its journal was closed
        observed = calls.ask(session.ansible, Observe(registry.observation_arguments(settings))) or observed
    found = findings.of_node(settings, observed, placement, session.clock.time())
    return textfile.render(
        node=placement.name if placement.has_gate else observed["hostname"],
        gated=placement.gated,
        drift=Counter(each.check for each in found if not each.status.good),
        burn_in=burn_in_evidence.state(
            settings, observed, burn_in_evidence.recorded(observed, placement.burn_in_record)
        ),
        found=len(observed["accelerators"]),
        expected=health.expected_count(settings, observed),
        now=session.clock.time(),
    )


def _is_on(host: HostState) -> bool:
    return monitored_nodes.is_on(host.settings, host.scope, node_of(host.placement))


def is_due(host: HostState) -> bool:
    """Tell whether a host has metrics to write or to remove."""
    return _is_on(host) or monitored_nodes.decided(host.settings, host.scope) is False


def publish(session: Session) -> None:
    """Write or remove the node's metrics. The file is a status, like a log: that is no change, and needs no lock."""
    host, settings = session.host, session.settings
    if session.ansible.check_mode:
        return
    path = f"{settings.monitoring_textfile_directory}/{textfile.NAME}"
    try:
        calls.run(session.ansible, [WriteFile(path, _render(session) if _is_on(host) else None)])
    except Refusal as refusal:
        session.ansible.say(f"{host.name}: its metrics were not published: {refusal}")
