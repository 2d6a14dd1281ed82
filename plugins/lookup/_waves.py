"""The planned waves, for a play's `hosts` and `serial` (private)."""

from __future__ import annotations

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._flow import store

DOCUMENTATION = r"""
name: _waves
short_description: The hosts and the sizes of this run's waves (private)
description:
  - Private to the playbooks. It changes between releases.
author: The accel.nodes maintainers
options:
  _terms:
    description: C(hosts), C(sizes), or C(building) for the hosts of later waves that build ahead.
"""
_NOBODY = "!all"


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: object = None, **kwargs: object) -> list[str] | list[int]:
        run = store.RUN.get()
        if terms == ["building"]:
            return run.building if run and run.building else [_NOBODY]
        waves = run.waves if run and run.waves else ((_NOBODY,),)
        return [host for wave in waves for host in wave] if terms == ["hosts"] else [len(wave) for wave in waves]
