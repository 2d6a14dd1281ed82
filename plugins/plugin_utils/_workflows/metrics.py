"""At the end of a run, a monitored node publishes the state in which it is left."""

from __future__ import annotations

from collections import Counter

from .._components import health
from .._flow.session import Session, call, observation_call
from .._schedulers.kubernetes.monitoring import textfile, wanted
from .burn_in import evidence


def publish(session: Session) -> None:
    """The file is a status, like a log: writing it is no change, and needs no lock."""
    work, settings = session.work, session.settings
    on = wanted.is_on(settings, work.scope, work.node)
    if session.ansible.check_mode or not (on or wanted.decided(settings, work.scope) is False):
        return
    content = None
    if on:
        from .audit import findings

        observed, node = work.observed, work.node
        if session.entry.done:  # the last look at it was taken before its journal was closed
            (observed,) = call(session.ansible, [observation_call(settings)])
        content = textfile.render(
            node=node.name if node else observed["hostname"],
            gated=bool(node and node.gated),
            drift=Counter(each.check for each in findings.of_node(settings, observed, node) if not each.status.good),
            burn_in=evidence.state(settings, observed, node),
            found=len(observed["accelerators"]),
            expected=health.expected_count(settings, observed),
            now=session.clock.time(),
        )
    path = f"{settings.monitoring_textfile_directory}/{textfile.NAME}"
    call(session.ansible, [("file", {"path": path, "content": content})])
