"""A BMC for each machine: the lab's Redfish service, behind the product's own client library."""

from __future__ import annotations

import io
import uuid

import requests

from tests.lab.bmc import SHAPES, Dropped, Response, Service, Unreachable

_SECONDS = 0.3
_CONNECT_TIMEOUT = 10
_RACE = 10


class Bmc:
    def __init__(self, world, machine, shape: str) -> None:
        self.world, self.machine = world, machine
        self.address = f"{machine.name}-bmc.example"
        self.down_until = 0.0
        machine.dmi = {"uuid": str(uuid.UUID(machine.machine_id)), "serial": f"SN-{machine.name}"}
        self.become(shape)
        self._boots = machine.boots

    def become(self, shape: str) -> None:
        self.service = Service(self, self._now, shape, **self.machine.dmi)

    def _now(self) -> float:
        return self.world.timeline.now

    @property
    def variables(self) -> dict:
        account = {"accel_bmc_username": self.service.username, "accel_bmc_password": self.service.password}
        return {"accel_bmc_address": self.address, **account}

    # The machine, as the service sees it

    @property
    def is_on(self) -> bool:
        return not self.machine.is_off

    def power_on(self) -> None:
        self.machine.power_cut()
        self._boots = self.machine.boots

    def power_off(self) -> None:
        self.machine.switch_off()
        self._boots = self.machine.boots

    def _is_updating(self) -> bool:
        """Tell whether an update has run for long enough to be seen."""
        return any(self._now() - task.started > _RACE for task in self.service.tasks.having("update", "running"))

    def handle(self, request: requests.PreparedRequest):
        if self._now() < self.down_until:
            raise Unreachable
        if self._boots != self.machine.boots:
            self._boots = self.machine.boots
            self.service.note_boot()
        self.service.tick()
        body = request.body.encode() if request.body else None
        if body and (b"ForceOff" in body or b"GracefulShutdown" in body) and self.is_on:
            self.world.record("switch off", self.machine.name, updating=self._is_updating())
        self.service.power.ignores_graceful = not self.machine.up
        try:
            return self.service.handle(request.method, request.path_url, request.headers, body)
        finally:
            if body:
                self.world.timeline.after(self.service.power.delay, self.service.tick)


def for_each(world, first: int) -> dict[str, Bmc]:
    """Give the machines BMCs of successive vendors."""
    shapes = list(SHAPES)
    machines = enumerate(world.machines.values(), first)
    return {each.name: Bmc(world, each, shapes[number % len(shapes)]) for number, each in machines}


def as_response(answer: Response, request: requests.PreparedRequest) -> requests.Response:
    response = requests.Response()
    response.status_code, response.raw, response.request = answer.status, io.BytesIO(answer.body), request
    response.headers.update(answer.headers)
    return response


class Adapter(requests.adapters.BaseAdapter):
    """Takes the place of the network under `requests`."""

    def __init__(self, controller) -> None:
        self._controller = controller

    def send(self, request, **_):
        controller, world = self._controller, self._controller.world
        bmc = next(each for each in world.bmcs.values() if f"//{each.address}/" in request.url)
        what = f"BMC {request.method} {request.path_url} {'' if 'Sessions' in request.url else request.body or ''}"
        controller.contact(what, after=False)
        world.timeline.advance(_SECONDS)
        try:
            answer = bmc.handle(request)
        except (Unreachable, Dropped) as error:
            world.timeline.advance(_CONNECT_TIMEOUT)
            raise requests.ConnectionError("timed out") from error
        controller.contact(what, after=True)
        return as_response(answer, request)

    def close(self) -> None:
        """There is no connection to close."""
