"""A real Kubernetes control plane on the lab's bridge."""

from __future__ import annotations

import base64
import json
import secrets
from pathlib import Path
from typing import Any

from . import downloads, host
from .daemon import Daemon
from .network import API_SERVICE, GATEWAY, Network

SERVER = f"https://{GATEWAY}:443"  # the port of the `kubernetes` Service, so that pods need no proxy

_PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
_POLICIES = Path(__file__).parent / "unprivileged.yml"


def _flags(options: dict[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in options.items()]


class Cluster:
    def __init__(self, state: Path, network: Network) -> None:
        self.network = network
        self.directory = state / "cluster"
        self.kubeconfig = self.directory / "admin.conf"
        self.authority = self.directory / "ca.crt"
        self.daemons = {name: Daemon(self.directory, name) for name in _PROGRAMS}

    def up(self) -> None:
        """Start the control plane, or the parts of it that are stopped. It admits no privileged container."""
        if not self.kubeconfig.exists():
            self._create_credentials()
        self._start("etcd", "kube-apiserver")
        host.wait_for(self._ready, "the API server", timeout=240, interval=0.5)
        self.kubectl("apply", "--validate=false", "-f", _POLICIES)
        self._start("kube-controller-manager", "kube-scheduler")
        host.wait_for(self._drops_privilege, "the admission policy", timeout=240, interval=0.5)

    def down(self) -> None:
        for daemon in reversed(self.daemons.values()):
            daemon.stop()

    def kubectl(self, *arguments: str | Path, check: bool = True, **options: Any) -> host.Result:
        kubectl = [downloads.kubernetes_programs() / "kubectl", f"--kubeconfig={self.kubeconfig}"]
        argv = [*kubectl, f"--cache-dir={self.directory / 'kubectl-cache'}", *arguments]
        return host.run(self.network.command(argv), check=check, **options)

    def node_kubeconfig(self, name: str) -> str:
        """Credentials for the kubelet of the Node `name`."""
        self._certificate(f"node-{name}", f"/O=system:nodes/CN=system:node:{name}")
        certificate, key = self._encoded(f"node-{name}.crt"), self._encoded(f"node-{name}.key")
        return self._kubeconfig({"client-certificate-data": certificate, "client-key-data": key})

    def _ready(self) -> bool:
        self.daemons["etcd"].require_running()
        self.daemons["kube-apiserver"].require_running()
        return self.kubectl("get", "--raw=/readyz", "--request-timeout=5s", check=False).returncode == 0

    def _drops_privilege(self) -> bool:
        trial = ("run", "probe", "--image=probe", "--privileged", "--dry-run=server")
        shown = "--output=jsonpath={.spec.containers[0].securityContext.privileged}"
        return self.kubectl(*trial, shown, check=False).stdout == "false"

    def _start(self, *names: str) -> None:
        for name in names:
            if self.daemons[name].pid is None:
                program = downloads.kubernetes_programs() / name
                self.daemons[name].start(self.network.command([program, *_flags(self._options(name))]))

    def _options(self, name: str) -> dict[str, object]:
        etcd = "http://127.0.0.1:2379"
        client = {"kubeconfig": self.kubeconfig, "leader-elect": "false", "secure-port": 0}
        options: dict[str, dict[str, object]] = {
            "etcd": {
                "data-dir": "etcd",
                "listen-client-urls": etcd,
                "advertise-client-urls": etcd,
                "listen-peer-urls": "http://127.0.0.1:2380",
                "unsafe-no-fsync": "true",
            },
            "kube-apiserver": {
                "etcd-servers": etcd,
                "advertise-address": GATEWAY,
                "secure-port": 443,
                "tls-cert-file": "api.crt",
                "tls-private-key-file": "api.key",
                "client-ca-file": "ca.crt",
                "token-auth-file": "tokens.csv",
                "authorization-mode": "Node,RBAC",
                "enable-admission-plugins": "NodeRestriction",
                "allow-privileged": "true",  # in a DaemonSet's template; admission takes it from the pods
                "feature-gates": "MutatingAdmissionPolicy=true",
                "runtime-config": "admissionregistration.k8s.io/v1beta1=true",
                "service-cluster-ip-range": "10.96.0.0/24",
                "service-account-key-file": "accounts.key",
                "service-account-signing-key-file": "accounts.key",
                "service-account-issuer": "https://lab.test",
                "kubelet-preferred-address-types": "InternalIP",
                "kubelet-client-certificate": "api.crt",
                "kubelet-client-key": "api.key",
                "enable-priority-and-fairness": "false",
            },
            "kube-controller-manager": {
                **client,
                "service-account-private-key-file": "accounts.key",
                "root-ca-file": "ca.crt",
                "flex-volume-plugin-dir": self.directory / "flex",
                "controllers": "*,-persistentvolume-attach-detach-controller",  # it wakes ten times a second
                "node-monitor-period": "2s",
                "node-monitor-grace-period": "25s",
                "kube-api-qps": 200,
                "kube-api-burst": 400,
            },
            "kube-scheduler": {**client},
        }
        return options[name]

    def _create_credentials(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        self._certificate("ca", "/CN=lab", authority=True)
        self._certificate("api", "/CN=kube-apiserver", f"subjectAltName=IP:{GATEWAY},IP:{API_SERVICE}")
        host.run(["openssl", "ecparam", "-name", "prime256v1", "-genkey", "-out", self.directory / "accounts.key"])
        token = secrets.token_hex(16)
        host.write(self.directory / "tokens.csv", f"{token},admin,admin,system:masters\n", 0o600)
        host.write(self.kubeconfig, self._kubeconfig({"token": token}), 0o600)

    def _certificate(self, name: str, subject: str, *extensions: str, authority: bool = False) -> None:
        argv = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        argv += ["-days", "365", "-subj", subject, "-keyout", f"{name}.key", "-out", f"{name}.crt"]
        if authority:
            argv += ["-addext", "keyUsage=critical,keyCertSign"]
        else:
            argv += ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=critical,CA:FALSE"]
        host.run([*argv, *(word for item in extensions for word in ("-addext", item))], cwd=self.directory)

    def _encoded(self, name: str) -> str:
        return base64.b64encode((self.directory / name).read_bytes()).decode()

    def _kubeconfig(self, user: dict[str, str]) -> str:
        cluster = {"server": SERVER, "certificate-authority-data": self._encoded("ca.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": user}],
        }
        return json.dumps(config, indent=2)
