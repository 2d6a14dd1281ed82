"""A Node whose host does not answer: the record of its awaited boot, and the proof that nothing runs on it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..._components import registry
from ..._core import awaited_boot
from ..._core.awaited_boot import AwaitedBoot
from ..._core.errors import NotDrained
from ..._kube import node, pods
from ..._kube.api import Api
from ..._kube.node import AWAITED_BOOT, Node
from . import eviction


def _awaited(found: Node) -> AwaitedBoot | None:
    record = awaited_boot.parse(found.annotations.get(AWAITED_BOOT, ""))
    return record if record and found.boot_id in record.boot_ids else None


def forget(current: Node) -> None:
    current.annotations.pop(AWAITED_BOOT, None)


def node_of(api: Api, host: str) -> str | None:
    """Return the name of the one Node whose record has this inventory name."""
    names = [each.name for each in node.read_all(api) if (record := _awaited(each)) and record.host == host]
    return names[0] if len(names) == 1 else None


@dataclass(frozen=True)
class NodeWatch:
    api: Api
    name: str
    check_lock: Callable[[], object]

    def require_lock(self) -> None:
        self.check_lock()

    def read(self) -> AwaitedBoot | None:
        return _awaited(node.read(self.api, self.name))

    def write(self, record: AwaitedBoot | None) -> None:
        def edit(current: Node) -> None:
            forget(current)
            if record:  # a kubelet that is slow or down still shows an earlier boot
                boot_ids = sorted({*record.boot_ids, current.boot_id})
                current.annotations[AWAITED_BOOT] = replace(record, boot_ids=boot_ids).stored

        self.require_lock()
        node.update(self.api, self.name, edit)

    def require_vacant(self, *, silent: bool) -> None:
        self.require_lock()
        current = node.read(self.api, self.name)
        if not current.state.gated:
            raise NotDrained("The Node is no longer gated", "", "")
        if silent and current.ready:
            raise NotDrained("The Node is Ready, so its host does not hang", "", "")
        eviction.require_vacant(current, pods.live_with_claims_read(self.api, registry.accelerators(), self.name))
