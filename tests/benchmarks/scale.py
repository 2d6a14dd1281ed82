"""What a converged node_setup.yml costs the controller for many hosts, each a recording of one lab node."""

from __future__ import annotations

import argparse
import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from tests.lab import Lab, LabError, earlier_release, host
from tests.lab.inventory import GROUP_VARS

from . import report
from .harness import own_lab
from .recorded_cluster import RecordedCluster

_SPY = '#!/bin/sh\n/usr/bin/python3 "$@" | tee /root/answer\n'


class Cost(NamedTuple):
    seconds: float  # of CPU, for each host
    memory: float  # of the largest process, in MiB


def _all_are_ok(output: str, count: int) -> bool:
    """Tell whether the closing table says so. That of 0.2.0 has a row for each host, and no totals."""
    rows = re.findall(r"^host\d+ .* nothing +ok$", output, re.MULTILINE)
    return len(rows) == count or f"\n{count:,} nodes: {count:,} ok.\n" in output


class Release:
    """One checkout's code, and the lab's node as that code leaves it."""

    def __init__(self, name: str, lab: Lab, checkout: Path, variables: dict[str, object]) -> None:
        self.name, self._lab = name, lab
        self._environment = {"ANSIBLE_CONFIG": str(checkout / "ansible.cfg")}
        self._playbook = [str(checkout / "playbooks/node_setup.yml"), "-e", json.dumps(variables)]

    def record(self, cluster: RecordedCluster) -> None:
        """Converge the node, and record the answer that every host gives."""
        lab, node = self._lab, self._lab.nodes[0]
        node.run("cat >/root/spy; chmod +x /root/spy", input=_SPY)
        for more in ([], ["-e", "ansible_python_interpreter=/root/spy"]):  # the second run only observes
            lab.run(["ansible-playbook", *self._playbook, *more], env=self._environment, check=True)
        (observed,) = json.loads(node.run("cat /root/answer").stdout)["answers"]
        answer = {"changed": False, "answers": [{**observed, "boot_id": "boot-@HOST@", "hostname": "@HOST@"}]}
        (lab.state / "answer.json").write_text(json.dumps(answer))
        cluster.record(observed["boot_id"])

    def measure(self, cluster: RecordedCluster, count: int) -> Cost:
        lab, directory = self._lab, self._lab.state / "recorded"
        cluster.hosts = [f"host{index}" for index in range(count)]
        cluster.requests.clear()
        variables = json.loads((lab.inventory / "hosts.yml").read_text())["all"]["vars"]
        kubeconfig = cluster.kubeconfig(lab.state / "recorded.json")
        variables |= {"ansible_connection": "recorded", "accel_kubeconfig": str(kubeconfig)}
        inventory = {"all": {"vars": variables, "hosts": dict.fromkeys(cluster.hosts)}}
        host.write(directory / "hosts.yml", json.dumps(inventory))
        host.write(directory / "group_vars/all.yml", GROUP_VARS.read_text())
        plugins = str(Path(__file__).parent / "connection_plugins")
        recording = {"RECORDED_ANSWER": str(lab.state / "answer.json"), "ANSIBLE_CONNECTION_PLUGINS": plugins}
        process = lab.popen(["ansible-playbook", "-i", directory, *self._playbook], env=self._environment | recording)
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status or not _all_are_ok(output, count):
            raise LabError(f"{self.name} did not find every host converged:\n{output[-4000:]}")
        cost = Cost((usage.ru_utime + usage.ru_stime) / count, usage.ru_maxrss / 1024)
        requests = ", ".join(f"{number} {kind}" for kind, number in cluster.requests.items())
        figures = f"{cost.seconds * 1000:.0f} ms of CPU each, largest process {cost.memory:.0f} MiB, API: {requests}"
        print(f"{self.name}, {count} hosts: {figures}", flush=True)
        return cost


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.scale", description=__doc__)
    parser.add_argument("--hosts", type=int, nargs=2, default=(1000, 5000))
    fewer, more = parser.parse_args().hosts
    with own_lab("scale", 1) as lab:
        cluster, present = RecordedCluster(lab), Release("this code", lab, host.CHECKOUT, {})
        present.record(cluster)
        small, large = present.measure(cluster, fewer), present.measure(cluster, more)
        earlier = Release("0.2.0", lab, earlier_release.unpack(lab.state / "release"), earlier_release.VARIABLES)
        earlier.record(cluster)
        before = earlier.measure(cluster, fewer)
    print(report.measure())
    print(f"cost per host at {fewer}, this code/0.2.0: {small.seconds / before.seconds:.2f}")
    print(f"cost per host, {more}/{fewer}: {large.seconds / small.seconds:.2f}")


if __name__ == "__main__":
    main()
