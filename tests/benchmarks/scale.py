"""What a converged node_setup.yml costs the controller at 100 and at 1,000 hosts, each a recording of one lab node."""

from __future__ import annotations

import argparse
import json
import os
import signal
import sys
from pathlib import Path

from tests.lab import Lab, LabError, host
from tests.lab.inventory import GROUP_VARS

from .recorded_cluster import RecordedCluster

_OBSERVE = {
    "sysctls": [],
    "groups": ["video", "render"],
    "gids": [],
    "users": [],
    "containerd_path": None,
    "vendors": {},
}


def record(lab: Lab) -> str:
    """Writes the answer that every host gives, and returns the boot id that stood in it."""
    arguments = json.dumps({"operations": [{"name": "observe", "args": _OBSERVE}]})
    lab.run(["ansible", "n1", "-m", "accel.nodes._node", "-a", arguments, "--tree", lab.state / "tree"], check=True)
    (observed,) = json.loads((lab.state / "tree/n1").read_text())["answers"]
    answer = {"changed": False, "answers": [{**observed, "boot_id": "boot-@HOST@", "hostname": "@HOST@"}]}
    (lab.state / "answer.json").write_text(json.dumps(answer))
    return observed["boot_id"]


def measure(lab: Lab, cluster: RecordedCluster, count: int) -> tuple[float, float]:
    """CPU seconds for each host, and the largest process in MiB."""
    cluster.hosts, directory = [f"host{index}" for index in range(count)], lab.state / f"recorded-{count}"
    cluster.requests.clear()
    variables = json.loads((lab.inventory / "hosts.yml").read_text())["all"]["vars"]
    variables |= {
        "ansible_connection": "recorded",
        "accel_kubeconfig": str(cluster.kubeconfig(lab.state / "recorded.json")),
    }
    host.write(directory / "hosts.yml", json.dumps({"all": {"vars": variables, "hosts": dict.fromkeys(cluster.hosts)}}))
    host.write(directory / "group_vars/all.yml", GROUP_VARS.read_text())
    plugins = str(Path(__file__).parent / "connection_plugins")
    environment = {"RECORDED_ANSWER": str(lab.state / "answer.json"), "ANSIBLE_CONNECTION_PLUGINS": plugins}
    process = lab.popen(["ansible-playbook", "-i", directory, "playbooks/node_setup.yml"], env=environment)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status or f"\n{count:,} nodes: {count:,} ok.\n" not in output:
        raise LabError(f"not every host was found converged:\n{output[-4000:]}")
    return (usage.ru_utime + usage.ru_stime) / count, usage.ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.scale", description=__doc__)
    parser.add_argument("--hosts", type=int, nargs=2, default=(100, 1000))
    counts = parser.parse_args().hosts
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    lab, costs = Lab(f"{os.environ.get('ACCEL_LAB') or 'test'}-scale"), []
    try:
        lab.down()
        lab.up(1)
        lab.run(lab.playbook_command("node_setup"), check=True)
        cluster = RecordedCluster(lab, record(lab))
        for count in counts:
            seconds, memory = measure(lab, cluster, count)
            costs.append(seconds)
            requests = ", ".join(f"{number} {kind}" for kind, number in cluster.requests.items())
            print(
                f"{count} hosts: {seconds * 1000:.0f} ms of CPU each, largest process {memory:.0f} MiB, API: {requests}"
            )
    except LabError as error:
        host.say(str(error))
        return 1
    finally:
        lab.down()
    print(f"cost per host, {counts[1]}/{counts[0]}: {costs[1] / costs[0]:.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
