"""Adds the host's settings to the observation that the audit shares with the other playbooks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

from ..._core.operations import Observe
from ..._flow.calls import Ansible, ModuleResult


class _WithHostSettings:
    def __init__(self, ansible: Ansible) -> None:
        self._ansible = ansible

    def __getattr__(self, name: str) -> object:
        return getattr(self._ansible, name)

    def module(self, name: str, args: Mapping[str, Any], **options: bool) -> ModuleResult:
        operations = [
            Observe({**each["args"], "host_settings": True}).serialise() if each["name"] == Observe.name else each
            for each in args["operations"]
        ]
        return self._ansible.module(name, {**args, "operations": operations}, **options)


def with_host_settings(ansible: Ansible) -> Ansible:
    """Return an Ansible whose observations read the host's settings too, in the same call to the node."""
    return cast(Ansible, _WithHostSettings(ansible))
