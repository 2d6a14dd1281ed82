"""Work that is done once, before Ansible forks a worker for each host and task, and not again in each of them."""

from __future__ import annotations

import gc

from ansible.plugins import loader

from .._components import registry
from .._core import settings
from .._schedulers.registry import create as create_schedulers


def _read_specifications() -> None:
    """Read the argument specs and the catalogues, and index the variables' names."""
    defaults = settings.load({})
    settings.check_spelling({"inventory_hostname": None})
    registry.validate(defaults)
    for scheduler in create_schedulers():
        scheduler.validate(defaults)


def _load_ansibles_plugins() -> None:
    """Load the plugins that nearly every worker needs. Each would otherwise parse their options from YAML."""
    for kind, name in ((loader.connection_loader, "ssh"), (loader.shell_loader, "sh"), (loader.become_loader, "sudo")):
        kind.get(name, class_only=True)


def prepare() -> None:
    """Ready this process for its forks."""
    _read_specifications()
    _load_ansibles_plugins()
    gc.freeze()  # or a worker's collector would touch, and so copy, every page of what is loaded
