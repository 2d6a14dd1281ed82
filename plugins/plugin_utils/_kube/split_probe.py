"""Testing a node's devices in several pods, where the kubelet's topology manager admits no pod that has them all.

Each pod runs the test in an init container and then keeps its devices, so that the next pod has to get others.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .._core.model import Fault
from .api import Api, Object, Rejected
from .pod_wait import PodWait

Outcome = tuple[list[Fault], bool]  # the faults, and whether they are final
_REJECTION = "Resources cannot be allocated with Topology locality"  # the message of TopologyAffinityError
_LONGEST_HOLD = 3600  # seconds after which a pod that a killed run has left gives its devices up


def is_rejected(faults: Sequence[Fault]) -> bool:
    """Tell whether the topology manager has turned a test pod away."""
    return any(_REJECTION in fault.message for fault in faults)


def _holding(pod: Object, image: str) -> Object:
    """Return the test pod as one that goes on running once it has passed. $IN_PARTS says that it has only a part."""
    (whole,) = pod["spec"]["containers"]
    test = {**whole, "env": [*whole["env"], {"name": "IN_PARTS", "value": "true"}]}
    holder = {**test, "name": "hold-devices", "image": image, "command": ["sleep", str(_LONGEST_HOLD)]}
    return {**pod, "spec": {**pod["spec"], "initContainers": [test], "containers": [holder]}}


def _has_started_or_ended(raw: Object) -> bool:
    return bool(raw["status"]["phase"] != "Pending")


class SplitProbe:
    """One test of a number of devices. `manifest` gives the test pod for so many, and `judge` reads a pod's end."""

    def __init__(
        self,
        api: Api,
        collection: str,
        image: str,
        manifest: Callable[[int], Object],
        judge: Callable[[Object], Outcome],
    ) -> None:
        self._api = api
        self._collection = collection
        self._image = image
        self._manifest = manifest
        self._judge = judge
        self._paths: list[str] = []

    def _start(self, devices: int, wait: PodWait) -> Outcome:
        """Create one pod, and wait until it has passed or failed."""
        api = self._api
        try:
            created = api.request("POST", self._collection, _holding(self._manifest(devices), self._image))
        except Rejected as error:
            return [Fault("pod", f"the test pod was not admitted: {error.message}")], False
        path = f"{self._collection}/{created['metadata']['name']}"
        self._paths.append(path)
        raw = wait.for_state(path, _has_started_or_ended)
        status = raw["status"]
        if status["phase"] == "Running":
            return [], True
        return self._judge({**raw, "status": {**status, "containerStatuses": status.get("initContainerStatuses", [])}})

    def _free_devices(self, wait: PodWait) -> None:
        for path in self._paths:
            self._api.delete(path)
        wait.for_removal(self._paths)

    def run(self, devices: int, wait: PodWait) -> Outcome:
        """Test this many devices, after one pod for all was turned away. Each refusal halves the pods' size."""
        size, left = (devices + 1) // 2, devices
        try:
            while left:
                size = min(size, left)
                faults, final = self._start(size, wait)
                if not faults:
                    left -= size
                elif is_rejected(faults) and size > 1:
                    size = (size + 1) // 2
                else:
                    return faults, final
        finally:
            self._free_devices(wait)
        return [], True
