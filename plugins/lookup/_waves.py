"""The hosts that have work in a play, for its `hosts` and `serial` (private)."""

from __future__ import annotations

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._flow import store
from ..plugin_utils._flow.state import Run

DOCUMENTATION = r"""
name: _waves
short_description: The hosts and the sizes of this run's waves (private)
description:
  - Private to the playbooks. It changes between releases.
author: The accel.nodes maintainers
options:
  _terms:
    description: C(hosts) or C(sizes) of the waves, or the hosts that are C(preparing), C(building) or C(reporting).
"""
_NOBODY = "!all"


def _with_a_bystander(run: Run, hosts: list[str]) -> list[str]:
    """Add a host that skips the play's task. Ansible ends a playbook, lock and all, when a play's hosts all fail."""
    if not hosts:
        return [_NOBODY]
    working = set(hosts)
    return [*hosts, *[host for host in run.hosts if host not in working][:1]]


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: object = None, **kwargs: object) -> list[str] | list[int]:
        run = store.RUN.get()
        waves = run.waves if run and run.waves else ((_NOBODY,),)
        match terms[0]:
            case "sizes":
                return [len(wave) for wave in waves]
            case "hosts":
                return [host for wave in waves for host in wave]
            case "reporting" if run and run.settled:
                settled = set(run.settled)
                return [host for host in run.hosts if host not in settled]
            case "reporting":
                return ["all"]
            case "preparing" if run:
                return _with_a_bystander(run, run.preparing)
            case "building" if run:
                return _with_a_bystander(run, run.building)
        return [_NOBODY]
