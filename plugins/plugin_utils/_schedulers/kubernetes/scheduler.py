"""Kubernetes behind the scheduler interface. The work itself is done in the files beside this one."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._components import registry
from ..._core.burn_in_record import Record
from ..._core.clock import Clock, until, wait_until
from ..._core.errors import LockLost, anything_is_a_refusal
from ..._core.holder import Holder
from ..._core.maintenance_record import Maintenance
from ..._core.model import Fault, Offer
from ..._core.plans import Member
from ..._core.settings import Settings
from ..._core.supplies import Supplies
from ..._kube import gate, kured, node, pods
from ..._kube.api import Api
from ..._kube.lease import Lease
from ..base import BootWatch, Host, HostSession, Placement, Scheduler, Survey, by_pool, has_work
from . import boot_watch, eviction, labels, objects, obstacles, plugins, rehearsal, stranding, supplies, verification
from .hami import add_on
from .hami import supplies as hami_supplies
from .node_access import NodeAccess
from .operators.reading import Reader
from .placement import NodePlacement, in_cluster, node_of

_CLUSTER_WIDE = (
    "accel_kubeconfig",
    "accel_kube_context",
    "accel_namespace",
    "accel_zone_labels",
    "accel_max_unavailable_per_zone",
)


class Kubernetes(Scheduler):
    """One cluster. It logs in when it is first asked for something."""

    name = "kubernetes"
    has_lock = True
    flap_timeout = 30
    settings: Settings  # of any of its hosts, from `begin` or `survey` on
    _holder: Holder

    def __init__(self, connect: Callable[[Settings, float, Clock], Api] = Api) -> None:
        self._connect = connect
        self._locked = False
        self._shared = objects.Shared()
        self._anywhere: tuple[str, ...] = ()  # images that any Node needs from a bundle
        self._pools: dict[str, str] = {}  # of this run's Nodes, which may not be labelled yet
        self._pool_limits: dict[str, str] = {}

    @cached_property
    def connection(self) -> Api:
        return self._connect(self.settings, self.outage_timeout, self.clock)

    def attach(self, clock: Clock, outage_timeout: float = 0) -> None:
        super().attach(clock, outage_timeout)
        vars(self).pop("connection", None)

    def access(self, session: HostSession) -> NodeAccess:
        return NodeAccess(self.connection, session)

    def _lease(self) -> Lease:
        return Lease(self.connection, self.settings.accel_namespace, self._holder)

    def validate(self, settings: Settings) -> None:
        add_on.validate(settings)

    def resolve(self, member: Member) -> list[str]:
        for support in plugins.supports(member.observed):
            support.require_servable(member)
        return add_on.resolve(member)

    def claims(self, observed: Observation) -> bool:
        return observed["activity"]["joined"]

    def begin(self, hosts: Sequence[Host], holder: Holder) -> None:
        objects.require_agreement(hosts, _CLUSTER_WIDE, "in a run, which handles one cluster")
        self.settings, self._holder = hosts[0].settings, holder
        try:
            self._lease().require_free(self.settings.accel_lock_takeover)
        except LockLost as refusal:
            self.locked_by_another = refusal

    def survey(self, hosts: Sequence[Host], *, with_workloads: bool = True) -> Survey:
        self.settings = hosts[0].settings
        nodes = node.read_all(self.connection)
        on_node = defaultdict(list)
        if with_workloads:
            for pod in pods.live_with_claims_read(self.connection, registry.accelerators()):
                on_node[pod.node].append(pod)
        found, index = Survey(members=[NodePlacement(each) for each in nodes]), node.Index(nodes)
        reader = Reader(self.connection)
        for host in hosts:
            try:
                with anything_is_a_refusal():
                    own = index.find(host.observed, host.settings.accel_node_name)
                    operators = reader.on(host.settings, host.observed, own, on_node[own.name])
                found.placements[host.name] = NodePlacement(own, on_node[own.name], operators)
            except Refusal as refusal:
                found.refusals[host.name] = refusal
        return found

    def plan_shared(self, hosts: Sequence[Host]) -> None:
        self._shared = objects.plan(self.connection, hosts)
        pools = by_pool(host for host in hosts if host.settings.accel_bundle and host.is_pending)
        members = (Member(first.settings, first.scope, first.observed) for first, *_ in pools.values())
        self._anywhere = Supplies.combined(hami_supplies.of(each, lambda: self.version) for each in members).anywhere

    @cached_property
    def version(self) -> str:
        """The API server's."""
        return str(self.connection.request("GET", "/version")["gitVersion"])

    def supplies(self, host: Host) -> Supplies:
        member = Member(host.settings, host.scope, host.observed)
        own = supplies.of(member, node_of(host.placement), lambda: self.version)
        return Supplies.combined([own, Supplies(images=self._anywhere)])

    def reserve(self, hosts: Sequence[Host], *, check_mode: bool) -> None:
        self._shared.drop_pending(hosts)
        busy = [host for host in hosts if has_work(host) or self._shared.needs_lock(host.settings.accel_pool)]
        if self.locked_by_another:
            self._stand_aside(self.locked_by_another, busy, check_mode=check_mode)
        elif busy and not check_mode:
            rehearsal.rehearse(self.connection, busy, self._shared)
            self.lock(busy, busy[0].settings.accel_lock_takeover)
        self._shared.wanted.clear()  # only the rehearsal reads them, and each later step would unpickle them

    @staticmethod
    def _stand_aside(locked: Refusal, busy: Sequence[Host], *, check_mode: bool) -> None:
        """Refuse the hosts that have work while another run has the lock. Check mode only remarks on it."""
        for host in busy:
            if check_mode:
                host.notes.append(f"{locked.found}, so this plan may be out of date")
            else:
                host.refuse(locked)

    def review(self, hosts: Sequence[Host]) -> None:
        obstacles.review(hosts, self.connection)

    def apply_shared(self, hosts: Sequence[Host], *, check_mode: bool) -> Iterator[str]:
        for task in self._shared.tasks_for(host.settings.accel_pool for host in hosts):
            if not check_mode:
                task.apply(self.connection, dry_run=False)
            yield task.title

    def set_budgets(self, hosts: Sequence[Host]) -> None:
        for host in hosts:
            if isinstance(host.placement, NodePlacement):
                self._pools[host.placement.name] = host.settings.accel_pool
                self._pool_limits[host.settings.accel_pool] = host.settings.accel_max_unavailable

    def budgets(self, placement: Placement) -> dict[str, str]:
        """Return a Node's pool and zones. A pool that has no host in this run has no known limit."""
        pool = self._pools.get(placement.name) or placement.pool
        if pool is None:
            return {}
        found = {f"pool {pool}": self._pool_limits[pool]} if pool in self._pool_limits else {}
        own = in_cluster(placement).node.labels
        zones = [f"{key}={own[key]}" for key in self.settings.accel_zone_labels if key in own]
        return found | dict.fromkeys(zones, self.settings.accel_max_unavailable_per_zone)

    def capacity(self) -> list[Placement]:
        return [NodePlacement(each) for each in node.read_all(self.connection)]

    @property
    def is_locked(self) -> bool:
        return self._locked

    def lock(self, hosts: Sequence[Host], takeover: str | None = None) -> None:
        self._lease().acquire(takeover, hosts[0].placement.name if hosts else None)
        self._locked = True

    def require_lock(self) -> None:
        if self._locked:
            self._lease().keep()

    def unlock(self) -> None:
        if self._locked:
            self._locked = False
            with contextlib.suppress(Refusal):
                self._lease().release()

    def open_wave(self) -> None:
        if self._locked:
            self.require_lock()
            kured.check(self.connection)

    def refresh(self, session: HostSession) -> None:
        access = self.access(session)
        access.refresh()
        access.read_operators()

    def review_again(self, session: HostSession) -> None:
        (names,) = stranding.name_changes(self.connection, [session.host])
        stranding.require_consent(session.host, names)

    def gate(self, session: HostSession, reason: str, *, resume: bool = False) -> None:
        access, first = self.access(session), [gate.resume] if resume else []
        was_gated = access.node.state.gated
        access.edit(*first, gate.close(reason))
        if not was_gated:
            access.announce("Gated", reason)

    def gate_after_boot(self, session: HostSession, reason: str) -> None:
        """Wait for the Node and gate it. One that was deleted meanwhile comes back with the kubelet, and open."""
        access, timeout = self.access(session), session.host.settings.accel_verify_timeout
        limit = until(self.clock, timeout)

        def is_registered() -> bool:
            if not (found := self.connection.get(f"/api/v1/nodes/{access.node.name}")):
                session.report(f"waiting for the Node to register, {limit}")
            return bool(found)

        wait_until(self.clock, is_registered, bool, timeout, pause=1)
        access.edit(access.keep_gated(reason))

    def evict(self, session: HostSession, *, keep_plugins: bool = False) -> None:
        eviction.evict(self.access(session), keep_plugins=keep_plugins)

    def evict_unless_waiting(self, session: HostSession, waited: float) -> str:
        return eviction.evict_unless_waiting(self.access(session), waited)

    def awaited(self, host: Host) -> str:
        return eviction.awaited(self.connection, host)

    def resume(self, session: HostSession) -> None:
        self.access(session).edit(gate.resume)

    def require_idle(self, session: HostSession) -> None:
        eviction.require_idle(self.access(session))

    def admit(self, session: HostSession, reason: str) -> None:
        verification.admit(self.access(session), reason)

    def verify(self, session: HostSession, offers: Sequence[Offer]) -> list[Fault]:
        return verification.verify(self.access(session), offers)

    def release(self, session: HostSession, evidence: str, stack: dict[str, str]) -> None:
        access = self.access(session)
        message = f"Verified with {', '.join(f'{part} {version}' for part, version in stack.items())}"
        access.open_gate(message, access.require_same_node, gate.record(evidence, stack), gate.release(verified=True))

    def reopen(self, session: HostSession, *, verified: bool) -> None:
        self.access(session).open_gate("Returned to service with no new verification", gate.release(verified=verified))

    def quarantine(self, session: HostSession, reason: str, *, resume: bool = False) -> None:
        access, first = self.access(session), [gate.resume] if resume else []
        access.edit(*first, gate.quarantine(reason))
        access.announce("Quarantined", reason, is_warning=True)

    def require_new_pass(self, session: HostSession) -> None:
        self.access(session).edit(gate.require_new_pass)

    def record_maintenance(self, session: HostSession, record: Maintenance | None) -> None:
        access, is_new = self.access(session), record != session.host.placement.maintenance
        access.edit(gate.record_maintenance(record, session.host.settings.accel_pool))
        if record and is_new:
            access.announce("Maintenance", str(record))

    def announce_rollback(self, session: HostSession, text: str) -> None:
        self.access(session).announce("RolledBack", text, is_warning=True)

    def record_burn_in(self, session: HostSession, record: Record, failure: str | None = None) -> None:
        access, host = self.access(session), session.host
        first = [gate.quarantine(failure)] if failure else []
        access.edit(*first, lambda each: labels.show_burn_in(host.settings, host.observed, each, record))
        if failure:
            access.announce("Quarantined", failure, is_warning=True)

    def watch_boot(self, session: HostSession) -> BootWatch:
        return boot_watch.NodeWatch(self.connection, session.host.placement.name, session.require_lock)

    def find_awaited_boot(self, settings: Settings, host: str, holder: Holder) -> BootWatch | None:
        self.settings, self._holder = settings, holder
        if not (name := boot_watch.node_of(self.connection, host)):
            return None
        require_free = partial(self._lease().require_free, settings.accel_lock_takeover)
        return boot_watch.NodeWatch(self.connection, name, require_free)

    def forget_awaited_boot(self, session: HostSession) -> None:
        if node.AWAITED_BOOT in (access := self.access(session)).node.annotations:
            access.edit(boot_watch.forget)

    def finish(self, verified: Sequence[Host]) -> list[str]:
        """Do what the waves have made due, such as removing an add-on that no Node needs any more."""
        if not self._locked:
            return []
        due = objects.Shared(due=objects.add_on_tasks(self.connection, verified))
        tasks = due.tasks_for(due.due)
        for task in tasks:
            self.require_lock()
            task.apply(self.connection, dry_run=False)
        return [task.title for task in tasks]
