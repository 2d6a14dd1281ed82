"""One host's part in one round.

Each step is a task of its own, and waits only for what an earlier task has started. So nothing deadlocks however few
forks there are, and all the pair tests of a round run at once.
"""

from __future__ import annotations

from dataclasses import dataclass

from ...._core.variables.burn_in_fabric import ALL_REDUCE, TOOL
from ...._flow.calls import Ansible
from ...._flow.store import Key
from . import all_reduce, perftest
from .fabric_nodes import FabricNode
from .model import PairTest, Sample
from .runners import PodRunner, Runner, UnitRunner

# Of each host
FABRIC_NODE = Key[FabricNode]("fabric node")
LOST = Key[str]("fabric lost")  # why it has dropped out
# Of each job
_SERVED = Key[tuple[str, str]]("fabric served")  # the server's address, and its log once it was ready
_STARTED = Key[float]("fabric started")  # when its last client was
_ENDED = Key[bool]("fabric ended")
_LOG = Key[str]("fabric log")  # and of each side


@dataclass(frozen=True)
class PairJob:
    """A pair test as its hosts are told of it."""

    key: str  # in the store
    round: int
    server: str
    clients: tuple[str, ...]
    benchmarks: tuple[perftest.Benchmark, ...]  # none in an all-reduce
    level: str
    delay: int  # the seconds that Ansible may need to go from the server's task to the client's

    @classmethod
    def of(cls, pair_test: PairTest, campaign: str, number: int, level: str, delay: int) -> PairJob:
        """Return the job for a pair test in round `number` of a campaign."""
        server, client = pair_test.server, pair_test.clients[0]
        benchmarks = tuple(
            perftest.Benchmark.of(each, server, client) for each in pair_test.rail_tests if each.test != ALL_REDUCE
        )
        return cls(f"fabric {campaign} {number} {server}", number, server, pair_test.clients, benchmarks, level, delay)

    @property
    def hosts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.server, *self.clients)))

    @property
    def seconds(self) -> int:
        return self.delay + (perftest.seconds(self.benchmarks, self.level) or all_reduce.SECONDS)

    def samples(self) -> list[Sample] | None:
        """Return a sample for each rail test, or None if a host dropped out."""
        logs = {host: log for host in self.clients if (log := _LOG.of(f"{self.key} client {host}").get()) is not None}
        server_log = _LOG.of(f"{self.key} server").get()
        if server_log is None or len(logs) < len(set(self.clients)):
            return None
        blank = Sample(self.clients[0], self.server, self.round)
        if self.benchmarks:
            return perftest.read(self.benchmarks, blank, server_log, logs[blank.client])
        talkative = dict([(host, log) for host, log in logs.items() if log][:2])
        return [all_reduce.read([FABRIC_NODE.of(host).require() for host in self.hosts], blank, server_log, talkative)]

    def output(self, number: int) -> dict[str, str]:
        """Return what each host printed in one of the rail tests."""
        sides = [(self.server, "server"), *((host, f"client {host}") for host in self.clients)]
        found = dict.fromkeys(self.hosts, "")
        for host, side in sides:
            log = _LOG.of(f"{self.key} {side}").get() or ""
            found[host] += f"{perftest.lines_of(log, number)}\n" if self.benchmarks else log
        return found


def reason_for_loss(host: str) -> str | None:
    return LOST.of(host).get()


class Participant:
    """One host in a pair test. Each public method is a step of fabric_round.yml."""

    def __init__(self, ansible: Ansible, node: FabricNode, job: PairJob) -> None:
        self._ansible = ansible
        self._node = node
        self._job = job
        self._is_server = node.host == job.server
        self._is_client = node.host in job.clients

    def _runner(self, side: str) -> Runner:
        in_pod = self._job.benchmarks and TOOL in self._node.settings.burn_in_images
        return PodRunner(self._ansible, self._node, side) if in_pod else UnitRunner(self._ansible, self._node, side)

    def serve(self) -> None:
        """Start the server's side, and wait until the clients can come."""
        job = self._job
        if not self._is_server or any(map(reason_for_loss, job.clients)):
            return
        if job.benchmarks:
            script, until = perftest.server_script(self._node, job.benchmarks, job.level), perftest.READY
        else:
            script = all_reduce.leader_script([FABRIC_NODE.of(host).require() for host in job.hosts])
            until = all_reduce.all_launched(len(job.clients))
        runner = self._runner("server")
        log = runner.start(script, job.seconds, until)
        _SERVED.of(job.key).put((runner.address, log))

    def start(self) -> None:
        """Start the client's side."""
        job = self._job
        if not self._is_client or not (served := _SERVED.of(job.key).get()):
            return
        if job.benchmarks:
            script: str | None = perftest.client_script(self._node, job.benchmarks, job.level, *served)
        else:
            script = all_reduce.follower_script(self._node, served[1])
        if script:
            self._runner("client").start(script, job.seconds)
        _STARTED.of(job.key).put(self._ansible.clock.time())

    def collect(self) -> None:
        """Wait for the client's side to end."""
        job = self._job
        if self._is_client and _SERVED.of(job.key).get() and not any(map(reason_for_loss, job.hosts)):
            if job.benchmarks:
                self._runner("client").wait()
            else:  # the unit's own deadline allows for starting a whole wave, and a hang would last as long
                deadline = _STARTED.of(job.key).require() + all_reduce.SECONDS
                UnitRunner(self._ansible, self._node, "client").wait_up_to(deadline)
            _ENDED.of(job.key).put(True)

    def close(self) -> None:
        """Stop both sides, and keep their logs if the test ran to its end."""
        job = self._job
        logs = {}
        if self._is_client:
            logs[f"client {self._node.host}"] = self._runner("client").stop()
        if self._is_server:
            if not job.benchmarks:  # mpirun ends just after its daemons, but would wait for ever for one that failed
                UnitRunner(self._ansible, self._node, "server").linger()
            logs["server"] = self._runner("server").stop()
        if _ENDED.of(job.key).get():
            for name, log in logs.items():
                _LOG.of(f"{job.key} {name}").put(log)
