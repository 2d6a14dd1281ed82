"""What the run's tasks need to know of its state (private)."""

from __future__ import annotations

from collections.abc import Mapping

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._flow import hooks, results, store

DOCUMENTATION = r"""
name: _run
short_description: The results of this run, and the hooks that are due (private)
description:
  - Private to the roles. It changes between releases.
author: The accel.nodes maintainers
options:
  _terms:
    description: C(hosts), C(result) and a host, C(run_result), C(hook_failure), or C(hook) and a hook's name.
"""


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Mapping[str, object] | None = None, **kwargs: object) -> list[object]:
        host = str((variables or {}).get("inventory_hostname", ""))
        found: object
        match terms[0]:
            case "hosts":
                return list(run.hosts) if (run := store.RUN.get()) else []
            case "result":
                found = results.of_host(store.load(terms[1] if terms[1:] else host))
            case "run_result":
                found = results.OF_THE_RUN.get()
            case "hook_failure":
                found = hooks.FAILURE.of(host).get()
            case "finished":
                found = store.RUN.require().finished_hook
            case _ if not host:  # ansible-core 2.16 asks again, to find the directory of a hook's imports
                found = hooks.LAST_BEGUN.of(terms[1]).get()
            case _:
                found = hooks.due_file(host, terms[1])
        return [found] if found else []
