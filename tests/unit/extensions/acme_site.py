"""Simulated machines with Acme's cards that work for the batch queue. The product needs nothing of this file."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from unittest import mock

from tests.simulation.controller import Controller, Outcome, current, without_an_operating_system
from tests.simulation.history import Fleet
from tests.simulation.node import PROFILES, Machine, Profile, archive, dkms
from tests.simulation.node.devices import Devices
from tests.simulation.world import World

from .batch_scheduler import Batch, Queue, Worker


class Cards(Devices):
    """Two Anvils. A reboot does not end a fault of theirs, and a reset does."""

    vendor, model, pci_id = "acme", "Anvil", "ac3e:0001"
    driver, nodes = "acme", ("/dev/acme*",)
    self_test = "passed"

    def __init__(self, machine) -> None:
        super().__init__(machine)
        machine.shell.scripts["acmectl reset"] = self.reset

    def probe(self) -> None:
        super().probe()
        for index in self.present if self.loaded else ():
            directory = f"/sys/bus/pci/devices/{self.address(index)}"
            self.files.write(f"{directory}/serial", self.serial(index))
            self.files.write(f"{directory}/self_test", self.self_test)

    def set_self_test(self, result: str) -> None:
        self.self_test = result
        self.probe()

    def reset(self, *_):
        yield from super().reset()
        self.set_self_test("passed")

    def paths(self):
        return [f"/dev/acme{index}" for index in self.present]

    def set_permissions(self):
        pass

    def stack(self):
        return {"driver": self.loaded}

    def differences(self, variables):
        return self.differences_in_modules(variables["acme_version"])


class BatchMachine(Machine):
    def activity(self) -> dict:
        return super().activity() | {"joined": False}


class Site(World):
    """A world with an empty cluster. The tests judge its `events`, since the oracle reads only Kubernetes."""

    def __init__(self, nodes: int, max_down: int) -> None:
        self.events: list[tuple[str, str]] = []  # of the queue and the machines in the last run: a node, and a word
        super().__init__(Fleet(()))
        self.other_schedulers = [Batch]
        self.queue = Queue(self.record, max_down)
        for name in (f"n{number}" for number in range(1, nodes + 1)):
            self.machines[name] = BatchMachine(name, "acme", self.timeline, self.record)
            self.queue.workers[name] = Worker()

    def record(self, kind: str, node: str, **facts) -> None:
        if kind != "build ahead":  # which takes nothing from a node
            self.events.append((node, kind))
        if controller := current():
            assert self.queue.locked_by == controller.holder, f"{kind} on {node} without the queue's lock"

    def events_of(self, node: str) -> list[str]:
        return [kind for name, kind in self.events if name == node]

    def play(self, playbook: str, inventory: dict) -> Outcome:
        """Run a playbook on all nodes."""
        self.events.clear()
        self.timeline.advance(60)
        with (
            mock.patch.object(Batch, "queue", self.queue, create=True),
            mock.patch.object(Controller, "request", side_effect=AssertionError) as kubernetes_api,
        ):
            outcome = Controller(self, playbook, dict.fromkeys(self.machines, inventory)).run()
        print(outcome.output)  # pytest shows it when the test fails
        assert not outcome.crashes, outcome.crashes[0]
        kubernetes_api.assert_not_called()
        return outcome


def _package(version: str) -> archive.Package:
    files = ((f"/usr/src/acme-{version}/dkms.conf", ""),)
    return archive.Package("acme-dkms", f"{version}-1", (("dkms", None),), None, files, ("acme", version))


@contextlib.contextmanager
def simulated() -> Iterator[None]:
    """Teach the simulation Acme's cards, and a repository with two versions of their driver."""
    packages = (_package("1.0"), _package("2.0"))
    with (
        without_an_operating_system(),
        mock.patch.dict(PROFILES, acme=Profile(Cards, targets=(), variables={})),
        mock.patch.dict(archive.VENDORS, {"acme.invalid/apt": packages}),
        mock.patch.dict(archive.PACKAGES, {(each.name, each.version): each for each in packages}),
        mock.patch.dict(dkms._BUILT_BY, acme="acme"),
    ):
        yield
