"""What the playbook tests ask of a lab: run a playbook, start workloads, and look at nodes and Nodes."""

import json
import os
import re
import signal
from dataclasses import dataclass
from functools import cached_property

from tests import console
from tests.lab import host, images

GATE = "accel.nodes/unverified"
OLD_KERNEL, KERNEL, NEW_KERNEL = "5.15.0-119-generic", "6.8.0-60-generic", "6.8.0-64-generic"
_TIMEOUTS = {"accel_verify_timeout": 90, "accel_reboot_timeout": 120, "accel_drain_timeout": 90}


@dataclass(frozen=True)
class Run:
    status: int
    printed: str

    @cached_property
    def output(self):
        """What was printed, with each folded line in one piece again."""
        return console.unfolded(self.printed)

    @property
    def verdicts(self):
        return console.verdicts(self.printed)

    @property
    def changed(self):
        return sum(map(int, re.findall(r" changed=(\d+) ", self.printed)))

    @property
    def waves(self):
        return console.waves(self.printed)


class Fleet:
    def __init__(self, lab):
        self.lab = lab

    def start(self, playbook, *arguments, **variables):
        return self.lab.start_playbook(playbook, *arguments, **{**_TIMEOUTS, **variables})

    def finish(self, process, seen=""):
        output = seen + process.stdout.read()
        process.stdout.close()
        print(output)  # pytest shows it when the test fails
        return Run(process.wait(), output)

    def play(self, playbook, *arguments, **variables):
        return self.finish(self.start(playbook, *arguments, **variables))

    def succeed(self, playbook, *arguments, **variables):
        run = self.play(playbook, *arguments, **variables)
        assert run.status == 0
        return run

    def read_until(self, process, pattern):
        seen = latest = ""
        for line in process.stdout:
            seen += line
            latest = latest + line if line.startswith(" ") else line  # a folded line arrives in parts
            if re.search(pattern, console.unfolded(latest)):
                return seen
        raise AssertionError(f"the run ended without printing {pattern}:\n{seen}")

    def kill(self, process, seen=""):
        """As the out-of-memory killer would: the main process alone, with no chance to tidy up."""
        os.kill(process.pid, signal.SIGKILL)
        process.wait()
        process.stdout.close()
        print(seen, "(killed)")

    def sh(self, name, command):
        return self.lab.node(name).run(command).stdout.strip()

    def get(self, *arguments):
        return json.loads(self.lab.kubectl("get", *arguments, "-o", "json").stdout)

    def node(self, name):
        return self.get("node", self.lab.node(name).kubernetes_name)

    def kubectl_node(self, verb, name, *arguments):
        kind = [] if verb.endswith("cordon") else ["node"]
        self.lab.kubectl(verb, *kind, self.lab.node(name).kubernetes_name, *arguments)

    def boot_id(self, name):
        return self.sh(name, "cat /proc/sys/kernel/random/boot_id")

    def packages(self, name):
        listing = self.sh(name, "dpkg-query -W -f '${db:Status-Abbrev}${Package} ${Version}\n'")
        return sorted(line for line in listing.splitlines() if line[1] not in "cn")

    def stack(self, name):
        return tuple(self.sh(name, "uname -r; cut -d- -f1 /opt/rocm/.info/version").split())

    def journal(self, name):
        return json.loads(self.sh(name, "cat /var/lib/accel-nodes/journal.json"))

    def everything(self, name):
        """Each file that the collection could write, the boot, and the Node's own fields."""
        places = "/etc /boot /opt /usr/src /var/lib/dpkg /var/lib/apt /var/cache/apt /var/lib/accel-nodes"
        files = self.sh(name, f"find {places} -xdev ! -type d -printf '%p %s %m %T@\n' 2>/dev/null | sort")
        node = self.node(name)
        marks = node["spec"], node["metadata"]["labels"], node["metadata"]["annotations"]
        return {*files.splitlines(), self.boot_id(name), json.dumps(marks, sort_keys=True)}

    def is_gated(self, name):
        spec = self.node(name)["spec"]
        return bool(spec.get("unschedulable")) and GATE in [taint["key"] for taint in spec.get("taints", [])]

    def reason(self, name):
        return self.node(name)["metadata"]["annotations"]["accel.nodes/reason"]

    def assert_serves(self, name, kernel, rocm, gpus=2):
        node = self.node(name)
        assert not node["spec"].get("unschedulable")
        assert GATE not in [taint["key"] for taint in node["spec"].get("taints", [])]
        assert node["status"]["allocatable"]["amd.com/gpu"] == str(gpus)
        labels = node["metadata"]["labels"]
        assert [labels[f"accel.nodes/{key}"] for key in ("verified", "rocm")] == ["true", rocm]
        digest = "-[0-9a-f]{8}" if "+" in kernel else ""  # a label cannot hold a plus sign
        assert re.fullmatch(re.escape(kernel.replace("+", "-")) + digest, labels["accel.nodes/kernel"])
        assert self.sh(name, "uname -r") == kernel
        assert re.fullmatch(
            rf"saved_entry=\S+>gnulinux-{re.escape(kernel)}-advanced\S+",
            self.sh(name, "grub-editenv list | grep -v '=$'"),
        )
        assert {"amdgpu-dkms", f"linux-image-{kernel}"} <= set(self.sh(name, "apt-mark showhold").split())
        assert (
            self.sh(
                name,
                "dpkg --audit; ls /etc/dkms /etc/grub.d /boot /etc/systemd/system | grep -E 'accel|no-auto' || true",
            )
            == ""
        )
        assert self.journal(name)["change"] is None

    def apply(self, *objects):
        self.lab.kubectl("apply", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def pod_template(self, name, gpus=0, **spec):
        container = {
            "name": "work",
            "image": images.BUSYBOX,
            "command": ["sh", "-c", "trap exit TERM; sleep 100000 & wait"],
            "resources": {"limits": {"amd.com/gpu": gpus}},
        }
        return {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container], **spec}}

    def deploy(self, name, replicas, gpus=0, **spec):
        template = self.pod_template(name, gpus, **spec)
        body = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
        self.apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": body})
        self.lab.kubectl("rollout", "status", f"deployment/{name}", "--timeout=120s")

    def on(self, name):
        return {"kubernetes.io/hostname": self.lab.node(name).kubernetes_name}

    def budget(self, name, min_available):
        spec = {"minAvailable": min_available, "selector": {"matchLabels": {"app": name}}}
        self.apply({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": spec})
        self.wait(lambda: self.get("pdb", name)["status"].get("expectedPods"), "the budget's status")

    def pods(self, app):
        return {pod["metadata"]["uid"]: pod for pod in self.get("pods", "-l", f"app={app}")["items"]}

    def clear_workloads(self):
        self.lab.kubectl("delete", "deployment,daemonset,job,pdb,pod", "--all", "--cascade=foreground")

    def wait(self, condition, what, timeout=120):
        host.wait_for(condition, what, timeout=timeout, interval=0.2)
