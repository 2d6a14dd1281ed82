"""Saves time in a history: a faster JSON library, and a memory for the product's slowest pure functions."""

from __future__ import annotations

import contextlib
import email.utils
import functools
import json
from collections.abc import Iterator
from unittest import mock

from ansible_collections.accel.nodes.plugins.plugin_utils import _containerd
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd import packaging
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import STATE, Node
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.pods import Pod
from ansible_collections.accel.nodes.plugins.plugin_utils._tools import (
    ascend_files,
    hccn_tool,
    npu_smi,
    nvidia_smi,
    rocminfo,
)

from . import quick_json

_MOST = 5000  # answers of one function


def _remembering(function, key=lambda *arguments: arguments):
    answers = {}

    @functools.wraps(function)
    def remembered(*arguments):
        if (asked := key(*arguments)) not in answers:
            if len(answers) > _MOST:
                answers.clear()
            answers[asked] = function(*arguments)
        return answers[asked]

    return remembered


_PARSERS = [(tool, "parse") for tool in (npu_smi, hccn_tool, nvidia_smi, rocminfo)]
_PARSERS += [(ascend_files, "parse_version"), (ascend_files, "parse_install")]
_SHORTCUTS = [
    *((owner, name, _remembering(getattr(owner, name))) for owner, name in _PARSERS),
    (json, "loads", quick_json.loads),
    (json, "dumps", quick_json.dumps),
    (_containerd, "plan", _remembering(_containerd.plan, lambda *arguments: repr(arguments))),
    (Pod, "parse", staticmethod(_remembering(Pod.parse, quick_json.dumps))),
    (packaging, "installed_release", _remembering(packaging.installed_release, quick_json.dumps)),
    (email.utils, "parsedate_tz", _remembering(email.utils.parsedate_tz)),
    (settings, "load", _remembering(settings.load, repr)),
    (Node, "state", Node.state.getter(_remembering(Node.state.fget, lambda node: node.annotations.get(STATE)))),
]


@contextlib.contextmanager
def taken() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for owner, name, replacement in _SHORTCUTS:
            stack.enter_context(mock.patch.object(owner, name, replacement))
        yield
