"""Makes a Kubernetes node of any SSH-reachable machine that has containerd and the CNI plugins."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable, Mapping

from . import downloads, host, images
from .cluster import Cluster
from .debs import tar
from .network import API_SERVICE, GATEWAY
from .remote import Remote

# The limits are those that a host without CAP_SYS_RESOURCE allows.
CONTAINERD_CONFIG = f"""\
# Written when the node joined the cluster.
version = 2

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{images.PAUSE}"
  restrict_oom_score_adj = true
  disable_hugetlb_controller = true

  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "/usr/lib/cni"

  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"

    [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
      SystemdCgroup = true
"""

KUBELET_CONFIG: Mapping[str, object] = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"x509": {"clientCAFile": "/etc/kubernetes/pki/ca.crt"}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "systemd",
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "maxOpenFiles": 4096,
    "makeIPTablesUtilChains": False,
    "imageGCHighThresholdPercent": 100,  # a collected image could never be pulled again
    "evictionHard": {"memory.available": "100Mi"},
    "localStorageCapacityIsolation": False,
    "nodeStatusUpdateFrequency": "2s",
    "nodeLeaseDurationSeconds": 20,
    "featureGates": {"KubeletCrashLoopBackOffMax": True},
    "crashLoopBackOff": {"maxContainerRestartPeriod": "10s"},
}

_UNIT = """\
[Unit]
Description=kubelet: The Kubernetes Node Agent
After=containerd.service

[Service]
ExecStartPre=-ip route replace {service} via {gateway}
ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \\
  --hostname-override={name} --node-ip={address} --node-labels={labels} --housekeeping-interval=30s
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
"""


def join(
    cluster: Cluster,
    node: Remote,
    name: str,
    *,
    labels: Mapping[str, str] | None = None,
    kubelet: str | None = None,
    kubelet_config: Mapping[str, object] = KUBELET_CONFIG,
) -> None:
    """Import the images and start the kubelet of Node `name`. It is uploaded unless `kubelet` is its path there."""
    pods = f"10.244.{node.address.rpartition('.')[2]}.0/24"
    ipam = {"type": "host-local", "subnet": pods, "routes": [{"dst": "0.0.0.0/0"}], "dataDir": "/run/cni-ipam"}
    bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipam": ipam}
    label_list = ",".join(f"{key}={value}" for key, value in (labels or {}).items())
    unit = _UNIT.format(name=name, address=node.address, labels=label_list, service=API_SERVICE, gateway=GATEWAY)
    files = {
        "/etc/cni/net.d/10-lab.conflist": json.dumps({"cniVersion": "0.4.0", "name": "lab", "plugins": [bridge]}),
        "/etc/containerd/config.toml": CONTAINERD_CONFIG,
        "/etc/kubernetes/kubelet.conf": cluster.node_kubeconfig(name),
        "/etc/kubernetes/pki/ca.crt": cluster.authority.read_text(),
        "/etc/systemd/system/kubelet.service": unit,
        "/var/lib/kubelet/config.yaml": json.dumps(kubelet_config, indent=2),
    }
    host.run(cluster.network.command(["ip", "route", "replace", pods, "via", node.address]))
    if kubelet is None:
        node.upload(downloads.kubernetes_programs() / "kubelet", "/usr/bin/kubelet", 0o755)
    steps = (
        "base64 -d | tar -xm --no-overwrite-dir -C /",
        "chmod 600 /etc/kubernetes/kubelet.conf",
        f"ln -sf {kubelet} /usr/bin/kubelet" if kubelet else "true",
        "systemctl enable --quiet containerd kubelet",
        "systemctl restart containerd",
    )
    node.run(" && ".join(steps), input=base64.b64encode(tar(files)).decode())
    with images.archive().open("rb") as archive:
        node.run("ctr -n k8s.io images import - && systemctl restart kubelet", stdin=archive)


def wait_until_ready(cluster: Cluster, names: Iterable[str], *, timeout: float = 180) -> None:
    """Wait until each Node is Ready and free of the taint that says otherwise."""
    wanted = set(names)

    def ready() -> bool:
        return wanted <= {
            node["metadata"]["name"]
            for node in json.loads(cluster.kubectl("get", "--raw=/api/v1/nodes").stdout)["items"]
            if any(
                item["type"] == "Ready" and item["status"] == "True" for item in node["status"].get("conditions", ())
            )
            and not any(item["key"].endswith(("/not-ready", "/unreachable")) for item in node["spec"].get("taints", ()))
        }

    host.wait_for(ready, f"{', '.join(sorted(wanted))} to be Ready", timeout=timeout, interval=0.5)
