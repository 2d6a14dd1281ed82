"""Which service runs the kubelet, with which flags, and whether a tool writes its configuration at each start.

Sources: kubernetes/kubernetes@001332b0 cmd/kubelet/app/server.go; the pages of k3s and RKE2 on the kubelet's
configuration; awslabs/amazon-eks-ami@81fec2e8 nodeadm/internal/kubelet/config.go; k0sproject/k0s@dff90cee
pkg/component/worker/kubelet.go; canonical/microk8s@0b9e05c1 microk8s-resources/default-args/kubelet.
"""

from __future__ import annotations

import glob
import os
import re
import shlex
from dataclasses import dataclass
from typing import Sequence

from .._containerd import owners, service
from .._containerd.service import Unit
from .._system import commands

_KUBELET = "kubelet.service"
_DISTRIBUTIONS = {**owners.SERVERS, "snap.microk8s.daemon-kubelite.service": "microk8s"}
# No other flag is read, since one may hold a secret.
_FLAGS = (
    "config",
    "config-dir",
    "root-dir",
    "topology-manager-policy",
    "topology-manager-policy-options",
    "cpu-manager-policy",
    "cpu-manager-policy-options",
    "reserved-cpus",
    "kube-reserved",
    "system-reserved",
    "kube-reserved-cgroup",
    "system-reserved-cgroup",
)


@dataclass(frozen=True)
class Launch:
    """How the kubelet is started. `tool` names a distribution or installer that has a say in its configuration."""

    name: str  # of the service
    unit: Unit
    flags: dict[str, str]
    tool: str | None = None

    @property
    def state_file(self) -> str:
        """Return where the CPU manager keeps its policy and the CPUs that it has handed out."""
        return os.path.join("/", self.flags.get("root-dir", "/var/lib/kubelet"), "cpu_manager_state")


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:  # a quote is left open
        return text.split()


def _environment(shown: str) -> dict[str, str]:
    """Return the variables of a unit, from what systemctl shows. Those of its files win."""
    variables = {}
    for line in re.findall(r"^Environment=(.*)$", shown, re.MULTILINE):
        for assignment in _words(line):
            name, _, value = assignment.partition("=")
            variables[name] = value
    for path in re.findall(r"^EnvironmentFiles=(.*) \(ignore_errors=", shown, re.MULTILINE):
        text = (commands.read(path) or "").replace("\\\n", "")
        for name, value in re.findall(r"""^[ \t]*(\w+)=("[^"]*"|'[^']*'|.*)""", text, re.MULTILINE):
            variables[name] = value.strip().strip("\"'")
    return variables


def _command_line(unit: Unit) -> Sequence[str]:
    """Return the kubelet's arguments. While it is down, they are put together from its unit as systemd would."""
    if len(unit.argv) > 1 and "$" not in "".join(unit.argv):
        return unit.argv
    shown = commands.run(["systemctl", "show", "--property=ExecStart,Environment,EnvironmentFiles", _KUBELET]).stdout
    command, variables = re.search(r"argv\[\]=(.*?) ;", shown), _environment(shown)
    return _words(re.sub(r"\$\{?(\w+)\}?", lambda name: variables.get(name[1], ""), command[1] if command else ""))


def _flags(argv: Sequence[str]) -> dict[str, str]:
    """Return the flags that bear on the settings. The kubelet takes an underscore in a name for a dash."""
    words = [re.sub(r"^--[\w-]+", lambda name: name[0].replace("_", "-"), word) for word in argv]
    return {name: value for name in _FLAGS if (value := service.option(words, name))}


def _rancher_flags(tool: str, unit: Unit) -> dict[str, str]:
    """Return the flags that k3s or RKE2 gives its kubelet: those of kubelet-arg, and from 1.32 its drop-ins."""
    root = service.option(unit.argv, "config", "c") or f"/etc/rancher/{tool}/config.yaml"
    files = [root, *sorted(glob.glob(f"{root}.d/*"))]
    texts = [re.sub(r"#.*", "", commands.read(path) or "") for path in files]
    given = re.findall(r"""(?<![\w-])(?:--)?([a-z][a-z-]+)=(?=([^\s"'\]]+))""", " ".join([*texts, *unit.argv]))
    flags = {name: value.rstrip(",") for name, value in given if name in _FLAGS and not name.startswith("config")}
    data = service.option(unit.argv, "data-dir", "d") or owners.setting(files, "data-dir") or f"/var/lib/rancher/{tool}"
    directory = os.path.join(data, "agent/etc/kubelet.conf.d")
    if os.path.exists(os.path.join(directory, f"00-{tool}-defaults.conf")):
        flags["config-dir"] = directory
    return flags


def _installer(config: str, nodeadm: Unit) -> str | None:
    """Name the tool that wrote the file of a kubelet which has a service of its own."""
    if nodeadm.enabled:
        return "nodeadm"
    if config == "/etc/kubernetes/kubelet-config.yaml" and os.path.exists("/etc/kubernetes/kubelet.env"):
        return "kubespray"
    if config and os.path.exists(os.path.join(os.path.dirname(config), "kubeadm-flags.env")):
        return "kubeadm"
    return None


def find() -> Launch | None:
    """Return how this node's kubelet is started, or None if no known service does it."""
    units = service.units(_KUBELET, owners.NODEADM, *_DISTRIBUTIONS)
    kubelet = units[_KUBELET]
    for name in sorted(_DISTRIBUTIONS, key=lambda each: not units[each].active):
        unit, tool = units[name], _DISTRIBUTIONS[name]
        if unit.active or (unit.enabled and not kubelet.active):
            return Launch(name, unit, _rancher_flags(tool, unit) if tool in owners.RANCHER else {}, tool)
    if not kubelet.loaded:
        return None
    flags = _flags(_command_line(kubelet))
    return Launch(_KUBELET, kubelet, flags, _installer(flags.get("config", ""), units[owners.NODEADM]))
