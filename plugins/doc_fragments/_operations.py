"""The options of the private modules that run operations by name."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  operations:
    description: Each has a C(name) and C(args). They run in order, and the first refusal ends the call.
    type: list
    elements: dict
    required: true
  holder:
    description: The run that takes the node's lock for this call. Calls that only read leave it out.
    type: dict
  replaces:
    description: The id of a holder whose lock this run may take.
    type: str
  wary:
    description: The id of a boot in which something has hung. During that boot an observation waits only briefly.
    type: str
  proxy:
    description: Proxy URL for downloads.
    type: str
  no_proxy:
    description: Hosts that are reached without the proxy.
    type: str
  bundle:
    description: The offline bundle from which all downloads come, with the repositories that it has.
    type: dict
"""
