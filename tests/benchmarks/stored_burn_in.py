"""The process that `tests.benchmarks.report` measures: it runs the step `finish` on a stored, synthetic burn-in."""

from __future__ import annotations

import json
import multiprocessing
import re
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from ansible_collections.accel.nodes.plugins.plugin_utils import _reports
from ansible_collections.accel.nodes.plugins.plugin_utils._components import lost_devices
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import store
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.state import HostResult, Run, Verdict
from ansible_collections.accel.nodes.plugins.plugin_utils._flow.steps import Flow
from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Result, Subject
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.standalone import Standalone
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in import keys, report
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.playbooks import WORKFLOWS

from tests.unit import controllers, rdma_nodes, report_samples

_LINK = {"current_link_speed": 32.0, "current_link_width": 16, "max_link_speed": 32.0, "max_link_width": 16}
_GPU = {"vendor": "amd", "model": "MI300X", "pci_id": "1002:74a1", "numa_node": 0, "driver": "amdgpu", **_LINK}
_GPU_STATE = {
    "compute_partition": "SPX",
    "memory_partition": "NPS1",
    "unreadable": [],
    "bridges": [],
    "ecc": {"umc": {"ue": 0, "ce": 0}},
    "bad_pages": {"states": {"R": 0, "P": 0, "F": 0}, "limit": None},
    "link": _LINK,
    "slot_link": None,
    "port_max_speed": 32.0,
}
_PORTS = [rdma_nodes.port(index) for index in range(len(report_samples.RAILS))]


class _Controller(controllers.Controller):
    def say(self, text: str) -> None:
        """Drop the summary for the terminal."""


def _observation(template: str, subject: Subject) -> dict[str, Any]:
    """Return the observation of a node with the subject's server and devices. `template` has the rest, as JSON."""
    observed = json.loads(template)
    devices = {device["address"]: device for device in subject.devices}
    slots = {address: device["slot"] for address, device in devices.items()}
    observed["hostname"] = subject.host
    observed["machine"] |= {"product": subject.server, "serial": subject.server_serial, "slots": slots}
    observed["accelerators"] = [{**_GPU, "pci_address": address} for address in devices]
    observed["vendors"]["amd"]["gpus"] = {
        address: _GPU_STATE | {"serial": each["serial number"], "part": each["part number"], "vbios": each["firmware"]}
        for address, each in devices.items()
    }
    observed["journal"] |= lost_devices.remembered(observed)
    return json.loads(json.dumps(observed))  # it shares no objects, like a node's answer


def _store_host(host: HostResult, results: Sequence[Result]) -> None:
    """Store a host with its results and its verdict, as the step `conclude` does."""
    keys.JUDGED.of(host.name).put(keys.Judged(results, "standard, 1h of load"))
    if reason := report.reason(results):
        host.end(Verdict.FAILED, f"Burn-in failed: {reason}")
        adapters = {
            port["device"]: {"address": port["pci_address"], "serial number": f"{host.name}-{port['guid']}"}
            for port in _PORTS
        }
        keys.ADAPTERS.of(host.name).put(adapters)
    else:
        host.end(Verdict.VERIFIED)
    store.save(host)


def fill_store(nodes: int, directory: Path) -> None:
    """Store what the steps of a burn-in leave for its last one. The report is to go into the directory."""
    sample = report_samples.burn_in(nodes)
    results = defaultdict(list)
    for result in sample.results:
        results[result.host].append(result)
    template = json.dumps(rdma_nodes.node(*_PORTS))
    *reached, unreachable = sample.subjects
    for subject in reached:
        observed = _observation(template, subject)
        host = controllers.host_state(subject.host, "burn-in", observed=observed, burn_in_report_dir=str(directory))
        _store_host(host.result, results[subject.host])
    store.save(HostResult(unreachable.host, Verdict.UNREACHABLE, "No route to host"))
    keys.LINKS.put(sample.links)
    store.RUN.put(Run(controllers.HOLDER, [subject.host for subject in sample.subjects], [Standalone()]))


def _peak_mib() -> float:
    """Return the largest resident set so far. `getrusage` would count that of the process which started this one."""
    (kib,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kib) / 1024


def finish(directory: Path) -> dict[str, object]:
    """Run the step, with the CSV added to burn-in's three formats, and return its costs."""
    publish, before_the_report = report.publish, []

    def noting_the_memory(*arguments: Any, **options: Any) -> str:
        before_the_report.append(_peak_mib())
        return publish(*arguments, **options)

    start, began = _peak_mib(), time.process_time()
    with (
        mock.patch.object(report, "publish", noting_the_memory),
        mock.patch.object(_reports, "publish", partial(_reports.publish, formats=list(_reports.FORMATS))),
    ):
        Flow(_Controller(), WORKFLOWS).finish()
    seconds, peak = time.process_time() - began, _peak_mib()
    sizes = {path.name: path.stat().st_size for path in sorted(directory.glob("burn-in-*/burn-in.*"))}
    if len(sizes) != len(_reports.FORMATS):
        sys.exit(f"Not every format was written, only {list(sizes)}")
    states = before_the_report[0] - start
    return {"cpu_seconds": seconds, "sizes": sizes, "start_mib": start, "states_mib": states, "peak_mib": peak}


def main(nodes: int, directory: Path) -> None:
    """Print the step's costs as JSON. A fork fills the store: it has the store's key, and its memory is its own."""
    filler = multiprocessing.get_context("fork").Process(target=fill_store, args=(nodes, directory))
    filler.start()
    filler.join()
    if filler.exitcode:
        sys.exit("The burn-in could not be stored")
    print(json.dumps(finish(directory)))


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
