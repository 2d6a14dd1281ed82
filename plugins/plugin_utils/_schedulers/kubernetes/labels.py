"""The labels, taints and annotations that a Node should carry."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._components import registry
from ..._core.model import Change, Diff, Disruption
from ..._core.settings import Settings
from ..._kube.gate import Edit
from ..._kube.node import POOL, PREFIX, STATE, VERIFIED, Node, edited
from ..._plan.target import model_names
from ..._workflows.burn_in import evidence
from . import plugins
from .monitoring import exporters
from .monitoring import wanted as monitoring

ROLE = "node_labels"
GROUPS = f"{PREFIX}supplemental-groups"
PRODUCT, MODEL, COUNT = f"{PREFIX}product", f"{PREFIX}model", f"{PREFIX}device-count"


def label_value(text: str) -> str:
    """A valid value. A hash keeps apart texts that lose characters; the exact stack is in the state annotation."""
    safe = re.sub(r"[^A-Za-z0-9_.-]", "-", text).strip("_.-")
    if safe == text and len(text) <= 63:
        return text
    return f"{safe[:54].rstrip('_.-')}-{hashlib.sha256(text.encode()).hexdigest()[:8]}".lstrip("-")


def hardware(settings: Settings, observed: Observation) -> dict[str, str]:
    """Give the labels by which a node is compared with the like servers of its pool."""
    values = {
        PRODUCT: observed["machine"]["product"],
        MODEL: "_".join(model_names(settings, observed)),
        COUNT: str(len(observed["accelerators"])),
    }
    return {POOL: settings.accel_pool} | {key: label_value(text) for key, text in values.items() if text}


def _described(settings: Settings, observed: Observation, stack: Mapping[str, str]) -> dict[str, str]:
    values = {
        "vendor": "_".join(sorted({device["vendor"] for device in observed["accelerators"]})),
        "rdma-adapters": str(len(observed["rdma_adapters"])),
        **stack,
        **{
            key: text
            for each in registry.present(observed)
            for key, text in each.description(settings, observed).items()
        },
    }
    return hardware(settings, observed) | {f"{PREFIX}{key}": label_value(text) for key, text in values.items() if text}


def _taint(text: str) -> dict[str, str]:
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "effect": effect} | ({"value": value} if value else {})


def _identity(taint: Mapping[str, str]) -> str:
    return f"{taint['key']}:{taint['effect']}"


def _taken(what: str, found: str, wanted: str, variable: str) -> Refusal:
    return Refusal(
        f"Someone else set the {what} to {found!r}", f"{wanted!r}, from {variable}", "Remove it from the Node first"
    )


def _user_labels(node: Node, wanted: Mapping[str, str]) -> None:
    owned = node.state.labels
    for key in wanted.keys() & node.labels.keys() - set(owned):
        if node.labels[key] != wanted[key]:
            raise _taken(f"label {key}", node.labels[key], wanted[key], "node_labels_extra")
    node.state = replace(node.state, labels=sorted(key for key in wanted if key in owned or key not in node.labels))
    node.labels = {key: value for key, value in node.labels.items() if key not in owned} | dict(wanted)


def _user_taints(node: Node, texts: list[str]) -> None:
    wanted = {_identity(taint): taint for taint in map(_taint, texts)}
    present, owned = {_identity(taint): taint for taint in node.taints}, node.state.taints
    node.state = replace(node.state, taints=sorted(name for name in wanted if name in owned or name not in present))
    for name, taint in wanted.items():
        found, value = present.get(name, {}).get("value", ""), taint.get("value", "")
        if name in present and name not in owned and found != value:
            raise _taken(f"taint {name}", found, value, "node_labels_taints")
        if name not in present or found != value:
            present[name] = taint
    node.taints = [taint for name, taint in present.items() if name in wanted or name not in owned]


def edit(settings: Settings, scope: frozenset[str], observed: Observation, stack: Mapping[str, str]) -> Edit:
    """Keys under accel.nodes/ are ours by name. The user's are ours only if we added them."""
    labels = _described(settings, observed, stack)
    keep = {VERIFIED}
    if "device_plugins" not in scope:
        keep.update(plugins.SELECTOR_LABELS)
    else:
        labels |= plugins.selected_labels(settings, observed)
    if (monitored := monitoring.decided(settings, scope)) is None:
        keep.update(exporters.LABELS)
    elif monitored:
        labels |= monitoring.labels(observed)
    providers = registry.present(observed)
    gids = [gid for provider in providers for gid in provider.gids(settings, observed)]
    others = {key: value for provider in providers for key, value in provider.labels(settings, observed).items()}

    def apply(node: Node) -> None:
        # A Node that 0.2.0 verified has not drifted for lack of this label, and gets it with its next verification.
        waits = PRODUCT not in node.labels and node.state.evidence and not node.gated
        node.labels = {k: v for k, v in node.labels.items() if k in keep or not k.startswith(PREFIX)} | labels
        if waits:
            node.labels.pop(PRODUCT, None)
        evidence.reflect(settings, observed, node)
        if gids:
            node.annotations[GROUPS] = ",".join(map(str, gids))
        if ROLE in scope:
            _user_labels(node, others | settings.node_labels_extra)
            _user_taints(node, settings.node_labels_taints)
        for provider in providers if plugins.ROLE in scope else ():
            provider.edit_node(settings, observed, node)
        node.state = replace(node.state, stack=dict(stack))

    return apply


def _listing(node: Node) -> set[str]:
    return {
        *(f"label {key}={value}" for key, value in node.labels.items()),
        *(f"taint {taint['key']}={taint.get('value', '')}:{taint['effect']}" for taint in node.taints),
        *(f"annotation {key}={value}" for key, value in node.annotations.items() if key != STATE),
    }


def changes(node: Node, marks: Edit) -> list[Change]:
    after = edited(node, marks)
    if after == node:
        return []
    old, new = _listing(node), _listing(after)
    evicts = any(line.startswith("taint ") and line.endswith(":NoExecute") for line in new - old)
    diff = Diff(
        f"Node {node.name}", *("".join(f"{line}\n" for line in sorted(side)) for side in (old - new, new - old))
    )
    return [
        Change(
            ROLE, "update the Node's labels and taints", Disruption.RESTART if evicts else Disruption.NONE, diff=diff
        )
    ]
