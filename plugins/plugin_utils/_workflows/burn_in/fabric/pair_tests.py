"""One host's part in one round.

Each step is a task of its own, and waits only for what an earlier task has started. So nothing deadlocks however few
forks there are, and all the meetings of a round run at once.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ...._core.variables.burn_in_fabric import ALL_REDUCE, TOOL
from ...._flow.calls import Ansible
from ...._flow.store import Key
from . import all_reduce, perftest
from .members import Member
from .model import Meeting, Sample
from .runners import Place, Pod, Unit

# Of each host
MEMBER = Key[Member]("fabric member")
LOST = Key[str]("fabric lost")  # why it has dropped out
# Of each order
_SERVED = Key[tuple[str, str]]("fabric served")  # the server's address, and its log once it was ready
_ENDED = Key[bool]("fabric ended")
_LOG = Key[str]("fabric log")  # and of each side


@dataclass(frozen=True)
class Order:
    """A meeting as its hosts are told of it."""

    key: str  # in the store
    round: int
    server: str
    clients: tuple[str, ...]
    jobs: tuple[perftest.Job, ...]  # none in an all-reduce
    level: str
    delay: int  # the seconds that Ansible may need to go from the server's task to the client's

    @classmethod
    def of(cls, meeting: Meeting, campaign: str, number: int, level: str, delay: int) -> Order:
        server, client = meeting.server, meeting.clients[0]
        lanes = [lane for lane in meeting.lanes if lane.test != ALL_REDUCE]
        jobs = tuple(perftest.Job(lane.test, lane.devices[server], lane.devices[client]) for lane in lanes)
        return cls(f"fabric {campaign} {number} {server}", number, server, meeting.clients, jobs, level, delay)

    @property
    def hosts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.server, *self.clients)))

    @property
    def seconds(self) -> int:
        return self.delay + (perftest.seconds(self.jobs, self.level) or all_reduce.SECONDS)

    def samples(self) -> list[Sample] | None:
        """One for each lane, or none at all if a host dropped out."""
        logs = {host: log for host in self.clients if (log := _LOG.of(f"{self.key} client {host}").get()) is not None}
        server_log = _LOG.of(f"{self.key} server").get()
        if server_log is None or len(logs) < len(set(self.clients)):
            return None
        blank = Sample(self.clients[0], self.server, self.round)
        if self.jobs:
            return perftest.read(self.jobs, blank, server_log, logs[blank.client])
        talkative = dict([(host, log) for host, log in logs.items() if log][:2])
        return [all_reduce.read([member_of(host) for host in self.hosts], blank, server_log, talkative)]


def member_of(host: str) -> Member:
    return MEMBER.of(host).require()


def reason_for_loss(host: str) -> str | None:
    return LOST.of(host).get()


class Part:
    def __init__(self, ansible: Ansible, host: str, order: Order) -> None:
        self._ansible = ansible
        self._host = host
        self._order = order
        self._serves, self._visits = host == order.server, host in order.clients

    @cached_property
    def _member(self) -> Member:
        return member_of(self._host)

    def _place(self, side: str) -> Place:
        in_pod = self._order.jobs and TOOL in self._member.settings.burn_in_images
        return Pod(self._member, side) if in_pod else Unit(self._ansible, self._member, side)

    def serve(self) -> None:
        order = self._order
        if not self._serves or any(map(reason_for_loss, order.clients)):
            return
        if order.jobs:
            script, until = perftest.server_script(self._member, order.jobs, order.level), perftest.READY
        else:
            script = all_reduce.leader_script([member_of(host) for host in order.hosts])
            until = all_reduce.all_launched(len(order.clients))
        place = self._place("server")
        log = place.start(script, order.seconds, until)
        _SERVED.of(order.key).put((place.address, log))

    def start(self) -> None:
        order = self._order
        if not self._visits or not (served := _SERVED.of(order.key).get()):
            return
        if order.jobs:
            script: str | None = perftest.client_script(self._member, order.jobs, order.level, *served)
        else:
            script = all_reduce.follower_script(self._member, served[1])
        if script:
            self._place("client").start(script, order.seconds)

    def collect(self) -> None:
        order = self._order
        if self._visits and _SERVED.of(order.key).get() and not any(map(reason_for_loss, order.hosts)):
            self._place("client").wait()
            _ENDED.of(order.key).put(True)

    def close(self) -> None:
        order, logs = self._order, {}
        if self._visits:
            logs[f"client {self._host}"] = self._place("client").stop()
        if self._serves:
            if not order.jobs:  # mpirun ends just after its daemons, but would wait for ever for one that failed
                Unit(self._ansible, self._member, "server").linger()
            logs["server"] = self._place("server").stop()
        if _ENDED.of(order.key).get():
            for name, log in logs.items():
                _LOG.of(f"{order.key} {name}").put(log)
