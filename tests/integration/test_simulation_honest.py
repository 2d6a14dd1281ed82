"""The same runs on a lab node and on a simulated one make the same calls and leave the same state."""

import itertools
import json
import re

import pytest

from tests.lab.amd_packages import RADEON_URL
from tests.lab.guest import grub
from tests.simulation import controller, history
from tests.simulation.history import Fault, Run
from tests.simulation.node import archive
from tests.simulation.world import World

pytestmark = pytest.mark.long

BOTH_NEW, CALLS, BLACKLIST = 3, "/root/calls", "/etc/modprobe.d/blacklist-amdgpu.conf"
# In place of the node's Python. It notes each call's operations, and withholds the answer to the one in /root/last.
SPY = r"""#!/bin/sh
[ $# = 0 ] || exec /usr/bin/python3 "$@"
payload=$(cat)
names=$(printf %s "$payload" | grep -oP '"name\\*": \\*"\K\w+(?=\\*", \\*"args)' | paste -sd+)
echo "$names" >>/root/calls
answer=$(printf '%s\n' "$payload" | /usr/bin/python3)
status=$?
if [ -s /root/last ] && echo "$names" | grep -qFf /root/last; then rm /root/last; sleep 20; fi
printf '%s\n' "$answer"
exit $status
"""
# A lab node has this machine's processor, on which the vendor's arguments depend.
ANY_CPU = {"kernel_vendor_args": False, "kernel_args": ["pci=realloc=off", "iommu=pt"]}
NOT_COMPARED = ("wait_for_job", "wait_build_ahead", "reboot")
OUR_LABELS = r"accel\.nodes/(?!rdma-adapters|product)"  # the two are not the same model of server
STACK_PACKAGES = {name for name, version in archive.PACKAGES if re.match(r"linux-|amd|rocm|hsa|libdrm-amdgpu-", name)}


def steps(calls):
    """Leave out what depends on how long things take: the polls, and repetitions."""
    named = (call for call in calls if re.fullmatch(r"[\w+]+", call) and call not in NOT_COMPARED)
    return [call for call, _ in itertools.groupby(named)]


def state(read, node, **host):
    """What is compared, given a function that reads the host's files, and its Node."""
    journal, environment = json.loads(read("/var/lib/accel-nodes/journal.json")), read("/boot/grub/grubenv")
    menu, variables = read("/boot/grub/grub.cfg"), grub.environment(environment)

    def entry(**overrides):
        chosen = grub.choose(menu, variables | overrides)
        return chosen.id.partition("-advanced-")[0], chosen.linux[0], arguments(chosen.linux)

    def arguments(words):
        return [re.sub(r"trial=.*", "trial", word) for word in words[1:] if not word.startswith("root=")]

    def snapshot(before):
        same = ("stack", "working", "dkms", "roles", "boot_managed", "packages", "automatic", "drivers", "owned")
        return before and {key: before[key] for key in same} | {"files": sorted(map(unkeyed, before["files"]))}

    def unkeyed(path):
        return re.sub(r"-[0-9a-f]{8}\.gpg", ".gpg", path)  # the lab's key has another fingerprint

    change = journal["change"]
    return {
        **host,
        "command line": arguments(read("/proc/cmdline").split()),
        "next boot": entry(),
        "default boot": entry(next_entry=""),
        "change": change and (change["direction"], change["phase"], change["failed"], bool(change["trial"])),
        "before": snapshot(change and change["before"]),
        "previous": snapshot(journal["previous"]),
        **{key: journal[key] for key in ("owned", "resolved", "fell_back_from", "device_count")},
        "history": [(each["direction"], each["stack"]) for each in journal["history"]],
        "cordon": bool(node["spec"].get("unschedulable")),
        "taints": [taint["key"] for taint in node["spec"].get("taints", []) if taint["key"].startswith("accel")],
        "labels": {key: value for key, value in node["metadata"]["labels"].items() if re.match(OUR_LABELS, key)},
    }


class Twins:
    def __init__(self, fleet, world):
        self.fleet, self.node = fleet, fleet.lab.node("n1")
        self.world, self.machine = world, world.machines["n1"]
        self.calls, self.differences = [], []
        module = self.machine.module

        def spy(name, args, check=False):
            self.calls.append("+".join(operation["name"] for operation in args.get("operations", ())))
            return module(name, args, check)

        self.machine.module = spy
        self.node.run(["sh", "-c", 'printf %s "$0" >/root/spy; chmod +x /root/spy', SPY])

    def sh(self, command):
        return self.node.run(command, check=False).stdout.strip()

    def play(self, playbook, target, kill_after=None, cut=False, **extra):
        """Run a playbook on both, note where they differ, and return the verdict.

        With `cut`, the power goes together with the controller, while dpkg configures the driver.
        """
        run = Run(playbook, target, faults=(Fault("kill", "observe", on=kill_after, after=True),) * bool(kill_after))
        self.calls.clear()
        if cut:
            self.node.fault("slow-dpkg", seconds=300)
            self.cut_in_postinst()
        outcome = self.world.run(run, rocm_repo_url=RADEON_URL, **ANY_CPU, **extra)  # a mirror gets another pin
        self.world.timeline.advance(120)

        self.sh(f": >{CALLS}; printf %s '{kill_after or ''}' >/root/last")
        variables = self.world.variables("n1", run) | ANY_CPU | extra | {"ansible_python_interpreter": "/root/spy"}
        process, status, verdicts = self.fleet.start(playbook, **variables), None, {}
        if kill_after:
            self.fleet.wait(lambda: self.sh("[ -e /root/last ] || echo gone"), f"the call {kill_after}", timeout=300)
            self.fleet.kill(process)
            if cut:
                self.fleet.wait(lambda: self.sh(f"cat {BLACKLIST}"), "the driver's postinst")
                self.node.stop()
                self.node.repair()
                self.node.start()
            self.fleet.wait(lambda: self.sh("systemctl is-active accel-nodes-job") != "active", "the job's end")
        else:
            ended = self.fleet.finish(process)
            status, verdicts = ended.status, ended.verdicts

        simulated = self.simulated() | {"outcome": (outcome.status, outcome.verdicts), "calls": steps(self.calls)}
        real = self.real() | {"outcome": (status, verdicts), "calls": steps(self.sh(f"cat {CALLS}").splitlines())}
        self.differences += [
            f"{key} after {run}:\n  simulated: {simulated[key]}\n  real:      {real[key]}"
            for key in real
            if simulated[key] != real[key]
        ]
        print(*self.differences, sep="\n")
        return verdicts.get("n1")

    def cut_in_postinst(self):
        if self.machine.read(BLACKLIST):
            self.machine.power_cut()
            controller.current().alive = False
        else:
            self.world.timeline.after(0.5, self.cut_in_postinst)

    def real(self):
        packages = dict(line[3:].split() for line in self.fleet.packages("n1"))
        return state(
            lambda path: self.sh(f"cat {path}"),
            self.fleet.node("n1"),
            kernel=self.sh("uname -r"),
            driver=self.sh("cat /sys/module/amdgpu/version /sys/module/amdgpu/srcversion").replace("\n", "/"),
            builds=sorted(re.findall(r"^amdgpu/(\S+), (\S+), .*: installed", self.sh("dkms status"), re.MULTILINE)),
            packages={name: version for name, version in packages.items() if name in STACK_PACKAGES},
            holds=set(self.sh("apt-mark showhold").split()),
            boots=[boot["kernel"] for boot in self.node.boots()[1:] if not boot["panicked"]],
        )

    def simulated(self):
        machine = self.machine
        return state(
            machine.read,
            self.world.cluster.node("n1"),
            kernel=machine.kernel,
            driver=machine.dkms.module("amdgpu", machine.kernel)["loaded"] or "",
            builds=sorted((version, kernel) for (_, kernel), version in machine.dkms.builds.items()),
            packages={name: version for name, version in machine.dpkg.versions.items() if name in STACK_PACKAGES},
            holds=machine.holds,
            boots=[text.split()[2] for _, text in self.world.log if text.startswith("n1 booted")],
        )


def test_the_simulation_and_the_lab_agree(fleet):
    with controller.without_an_operating_system():
        twins = Twins(fleet, World(history.Fleet(("amd",), bare=True)))
        assert twins.play("node_setup", 0) == "verified"
        fleet.deploy("serve", 1, gpus=1)
        twins.world.cluster.deploy("serve", resource="amd.com/gpu")
        twins.world.timeline.advance(10)

        for call, phase in (("transaction", "apply"), ("note+arm", "boot"), ("note+observe", "verify")):
            twins.play("rolling_upgrade", BOTH_NEW, kill_after=call)
            assert twins.simulated()["change"][1] == phase
        assert twins.play("rolling_upgrade", BOTH_NEW) == "verified"
        twins.play("rollback", BOTH_NEW, kill_after="transaction", cut=True)
        assert twins.play("rollback", BOTH_NEW) == "verified"

        goal = twins.world.targets("n1")[BOTH_NEW]
        twins.node.fault("dkms-build-fails", when_kernel=goal["kernel_version"], when_driver=goal["rocm_version"])
        twins.machine.failing_builds = 2
        assert twins.play("rolling_upgrade", BOTH_NEW) == "REFUSED"
        assert twins.play("rolling_upgrade", BOTH_NEW, kernel_build_ahead=False) == "ROLLED BACK"
        twins.node.repair()
        twins.node.fault("kernel-panics", when_kernel=goal["kernel_version"])
        twins.machine.panics.add(goal["kernel_version"])
        assert twins.play("rolling_upgrade", BOTH_NEW) == "ROLLED BACK"
        assert not twins.differences, "\n".join(twins.differences)
        assert not twins.world.oracle.violations
