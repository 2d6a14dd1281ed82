"""A visit to the lab's BMC in memory, through the product's client and its library."""

import contextlib

import requests
from ansible_collections.accel.nodes.plugins.plugin_utils._redfish import client, system
from ansible_collections.accel.nodes.plugins.plugin_utils._redfish.https import Https

from tests.lab.bmc import Dropped, Service, Switch, Unreachable
from tests.simulation.bmc import as_response
from tests.simulation.clock import SimulatedClock
from tests.simulation.timeline import Timeline

HOST = system.Identity("4c4c4544-0042-3510-8052-b4c04f4e5933", "7XK2Q93")
URL = "https://bmc.example"


class Bmc(requests.adapters.BaseAdapter):
    def __init__(self, shape, identity=HOST):
        self.clock, self.server = SimulatedClock(Timeline()), Switch()
        self.service = Service(self.server, self.clock.time, shape, uuid=identity.uuid, serial=identity.serial)

    def send(self, request, **_):
        try:
            answer = self.service.handle(
                request.method, request.path_url, request.headers, request.body.encode() if request.body else None
            )
        except (Unreachable, Dropped) as error:
            raise requests.ConnectionError("timed out") from error
        return as_response(answer, request)

    def close(self):
        """There is no connection to close."""

    @contextlib.contextmanager
    def visit(self, host=HOST, password=None):
        access = client.Access(URL, self.service.username, password or self.service.password)
        with client.visit(URL, Https(access, self), self.clock) as logged_in:
            yield logged_in, system.find(logged_in, host)

    @property
    def writes(self):
        """Each request that is neither a read nor a login or logout."""
        return [each for each in self.service.requests if each[0] != "GET" and "Sessions" not in each[1]]
