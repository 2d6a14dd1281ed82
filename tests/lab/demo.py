"""`make demo`: take a bare node of each vendor to a schedulable one, and leave the lab up to play with."""

from __future__ import annotations

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from typing import Any

from . import host
from .lab import Lab

# Each node's profile, and the resources that it must end with.
NODES = {
    "ubuntu2204-mi210": ("amd.com/gpu",),
    "ubuntu2204-h100-ib": ("nvidia.com/gpu", "rdma/ib"),
    "ubuntu2204-910b": ("huawei.com/Ascend910",),
}
_RESOURCES = [resource for resources in NODES.values() for resource in resources]

_NOTICE = """\
The hardware is simulated: the devices, the vendors' packages, tools and images, and the nodes' boot are stand-ins.
SSH, systemd, apt, containerd, kubelet and the Kubernetes control plane are real."""

_COLUMNS = (
    "NODE:.metadata.name",
    "CORDONED:.spec.unschedulable",
    *(f"{name}:.status.allocatable." + name.replace(".", r"\.") for name in _RESOURCES),
    r"VERIFIED:.metadata.labels.accel\.nodes/verified",
)


def is_schedulable(node: dict[str, Any], resources: tuple[str, ...]) -> bool:
    spec, status = node["spec"], node["status"]
    return (
        any((item["type"], item["status"]) == ("Ready", "True") for item in status["conditions"])
        and not spec.get("unschedulable")
        and not any(taint["effect"] != "PreferNoSchedule" for taint in spec.get("taints", []))
        and all(status["allocatable"].get(resource, "0") != "0" for resource in resources)
    )


def _lab_environment() -> str:
    """Return the start of a command that reaches this lab from the shell that ran make."""
    chosen = [f"{name}={os.environ[name]}" for name in ("ACCEL_LAB", "ACCEL_LAB_HOME") if os.environ.get(name)]
    sudo = ["sudo"] if os.environ.get("SUDO_USER") else []
    return shlex.join([*sudo, "env", "PYTHONWARNINGS=ignore:DSA", *chosen])


def next_steps(lab: Lab) -> str:
    setup = "lab exec ansible-playbook playbooks/node_setup.yml"
    stop = "make lab-down" + (f" ACCEL_LAB={lab.name}" if os.environ.get("ACCEL_LAB") else "")
    return f"""\
The lab is still up, in a network of its own. This shell function reaches it from the checkout:

    lab() {{
        {_lab_environment()} \\
            .venv/bin/python -m tests.lab "$@"
    }}

Run playbooks by hand. These change nothing:

    {setup} --check --diff
    lab exec ansible-playbook playbooks/audit.yml
    lab kubectl get pods -A -o wide

Break a GPU, and see that node gated with the reason on its Node:

    lab fault n2 gpu-missing
    {setup}
    lab exec ansible-playbook playbooks/diagnose.yml
    lab kubectl describe node n2.lab.test | grep -A1 accel.nodes/reason

Repair it, and see it released:

    lab repair n2
    {setup}

Stop the lab:

    {stop}"""


def _set_up(lab: Lab) -> None:
    lab.up(len(NODES), list(NODES))
    command = ["ansible-playbook", "-i", str(lab.inventory), "playbooks/node_setup.yml"]
    print(f"\n$ {shlex.join(command)}", flush=True)
    status = lab.run(command, stdout=None, stderr=subprocess.STDOUT).returncode
    print(lab.kubectl("get", "nodes", "-o", f"custom-columns={','.join(_COLUMNS)}").stdout, flush=True)
    if status:
        raise host.LabError(f"node_setup.yml exited with {status}")
    for node in lab.nodes:
        seen = json.loads(lab.kubectl("get", "node", node.kubernetes_name, "-o", "json").stdout)
        if not is_schedulable(seen, NODES[node.profile]):
            raise host.LabError(f"{node.name} is not schedulable with {' and '.join(NODES[node.profile])}")


def _demonstrate(lab: Lab) -> None:
    started = time.monotonic()
    print(_NOTICE, end="\n\n", flush=True)
    try:
        lab.down()  # the nodes of an earlier demo are not bare
        _set_up(lab)
    except KeyboardInterrupt:
        host.say("interrupted; stopping the lab")
        lab.down()
        raise
    minutes, seconds = divmod(round(time.monotonic() - started), 60)
    print(f"The nodes are schedulable with {', '.join(_RESOURCES)}, after {minutes} min {seconds} s.")
    print(_NOTICE, next_steps(lab), sep="\n\n")


def main() -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        _demonstrate(Lab())
    except host.LabError as error:
        host.say(str(error))
        host.say("the demo failed; `make lab-down` stops whatever is left for inspection")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
