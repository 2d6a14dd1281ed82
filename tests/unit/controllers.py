"""The least of a controller, of its hosts and of its run that a step needs, for tests that reach no node."""

from ansible_collections.accel.nodes.plugins.plugin_utils._core.clock import SYSTEM
from ansible_collections.accel.nodes.plugins.plugin_utils._core.holder import Holder
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import HostResult, HostState, Run
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers import registry
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.placement import NodePlacement
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.scheduler import Kubernetes
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.standalone import Standalone, StandalonePlacement
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.playbooks import WORKFLOWS

from tests.unit.observations import ALL, converged, settings

HOLDER = Holder("id", "name")


class Controller:
    check_mode = False
    clock = SYSTEM

    def schedulers(self):
        return registry.create()

    def other_batches(self):
        return [], []

    def task_file(self, path):
        return path


class EmptyCluster:
    """An API server that lists no object."""

    clock = SYSTEM

    def items(self, path, **_):
        return []


def host_state(name, mode="setup", *, observed=None, node=None, plan=None, **variables):
    """Return a host as the survey leaves it. One without a Node is in no cluster."""
    host = HostState(
        HostResult(name), settings(**variables), WORKFLOWS[mode].policy, ALL, observed or converged(), plan=plan
    )
    if node:
        host.scheduler, host.placement = Kubernetes.name, NodePlacement(node)
    else:
        host.scheduler, host.placement = Standalone.name, StandalonePlacement(name, is_down=host.is_unfinished)
    return host


def kubernetes(api, chosen):
    """Return the scheduler as the survey leaves it, with `api` for its connection."""
    scheduler = Kubernetes(lambda *_: api)
    scheduler.settings = chosen
    return scheduler


def run_of(results, api=None, **fields):
    """Return the run of these hosts. Its cluster is empty unless `api` is given."""
    schedulers = [kubernetes(api or EmptyCluster(), settings()), Standalone()]
    return Run(HOLDER, [result.name for result in results], schedulers, **fields)
