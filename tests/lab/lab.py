"""The whole lab: a network, a package server, a control plane and light nodes."""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import cache, downloads, host, images, inventory, join, kits, profiles, system_layer
from .cluster import Cluster
from .network import Network
from .node import Node
from .packages import Packages
from .repository import WebServer

MAX_NODES = 60


@contextmanager
def _signals(handler: Any, *numbers: signal.Signals) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in numbers if is_main}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


class Lab:
    """All state is on disk, so any process can take up a lab by its name."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name or os.environ.get("ACCEL_LAB") or "demo"
        if not re.fullmatch(r"\w[\w-]{0,23}", self.name):
            raise host.LabError(f"a lab's name is up to 24 letters, digits and dashes, not {self.name!r}")
        self.state = cache.home() / "labs" / self.name
        self.inventory = self.state / "inventory"
        self.network = Network(self.state)
        self.cluster = Cluster(self.state, self.network)
        self.kubeconfig = self.cluster.kubeconfig
        self.web = WebServer(self.state, self.network)
        self._packages = Packages(self.web.root)
        self._layout = self.state / "layout.json"

    @property
    def is_up(self) -> bool:
        return self.network.is_up and self._layout.exists()

    @property
    def nodes(self) -> list[Node]:
        return sorted((Node(path, self.cluster) for path in self.state.glob("nodes/n*")), key=lambda n: n.number)

    def node(self, name: str) -> Node:
        for node in self.nodes:
            if name in (node.name, node.kubernetes_name):
                return node
        raise host.LabError(f"the lab {self.name} has no node {name}")

    def up(self, nodes: int = 3, profile: str | Sequence[str] = profiles.DEFAULT) -> None:
        """Start nodes n1 to n`nodes`, which take the profiles in turn. A lab that is up only gets what it lacks."""
        if not 0 <= nodes <= MAX_NODES:
            raise host.LabError(f"a lab has up to {MAX_NODES} nodes")
        names = profile.split(",") if isinstance(profile, str) else list(profile)
        systems = {profiles.find(name).system for name in names}
        layout = {f"n{index + 1}": names[index % len(names)] for index in range(nodes)}
        with _signals(signal.default_int_handler, signal.SIGTERM, signal.SIGHUP), cache.locked(f"lab-{self.name}"):
            host.install_missing()
            with ThreadPoolExecutor() as pool:
                programs = pool.submit(downloads.kubernetes_programs)
                images.archive()
                for system in systems:
                    system_layer.layers(system)
                programs.result()
            if self.is_up:
                self._start(layout | json.loads(self._layout.read_text()))
                return
            self._down()
            try:
                self.network.up()
                self._start(layout, fresh=True)
            except BaseException:
                self._down()
                raise

    def down(self) -> None:
        """Stop everything and discard the nodes' disks."""
        with cache.locked(f"lab-{self.name}"):
            self._down()

    def reset(self, *names: str) -> None:
        """Make the named nodes bare and join them again. With no names, return the whole lab to how `up` left it."""
        self._require_up()
        with cache.locked(f"lab-{self.name}"):
            layout = json.loads(self._layout.read_text())
            chosen = {node.name: node.profile for node in map(self.node, names)}
            for node in map(self.node, chosen) if chosen else self.nodes:
                node.discard()
                if chosen:
                    self.kubectl("delete", "node", node.kubernetes_name, "--ignore-not-found")
                    self.kubectl(
                        "delete", "pods", "-A", "--force", f"--field-selector=spec.nodeName={node.kubernetes_name}"
                    )
            for socket in inventory.control_path_directory(self.state).glob("*"):
                host.run(["ssh", "-F", "/dev/null", "-O", "exit", "-S", socket, "unused"], check=False)
            if chosen:
                self._start_nodes(chosen, joined=True)
                return
            self.cluster.down()
            shutil.rmtree(self.cluster.directory / "etcd")
            self._start(layout, fresh=True)

    def add(self, profile: str = profiles.DEFAULT, *, joined: bool = False) -> Node:
        """Start one more node and put it in the inventory. By default it has never been in a cluster."""
        self._require_up()
        profiles.find(profile)
        with cache.locked(f"lab-{self.name}"):
            name = f"n{max((node.number for node in self.nodes), default=0) + 1}"
            self._start_nodes({name: profile}, joined=joined)
        return self.node(name)

    def join(self, name: str) -> None:
        """Join a node that `add` has started, with whatever has been installed on it since."""
        self._require_up()
        node = self.node(name)
        if node.has_joined:
            raise host.LabError(f"{name} has joined already")
        with cache.locked(f"lab-{self.name}"):
            self._join([node])

    def use(self, kit: str) -> None:
        """Put a kit's packages on the server, its images on the nodes and its variables in the inventory."""
        self._stock(kit)
        for node in self.nodes:
            if node.has_joined:
                node.import_images(kit)
        self._write_inventory()

    def publish(self, what: str | None = None, version: str | None = None) -> list[str]:
        self._require_up()
        return self._packages.publish(what, version)

    def withdraw(self, what: str, version: str) -> None:
        self._require_up()
        self._packages.withdraw(what, version)

    def kubectl(self, *arguments: str | Path, check: bool = True, **options: Any) -> host.Result:
        return self.cluster.kubectl(*arguments, check=check, **options)

    def environment(self) -> dict[str, str]:
        path = (str(Path(sys.executable).parent), str(downloads.kubernetes_programs()), os.environ.get("PATH", ""))
        return {
            **{key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")},
            "ACCEL_LAB": self.name,
            "PATH": os.pathsep.join(path),
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.cluster.directory / "kubectl-cache"),
            "ANSIBLE_CONFIG": os.environ.get("ANSIBLE_CONFIG", str(host.CHECKOUT / "ansible.cfg")),
            "ANSIBLE_INVENTORY": str(self.inventory),
            "ANSIBLE_SSH_CONTROL_PATH_DIR": str(inventory.control_path_directory(self.state)),
        }

    def run(
        self, argv: host.Argv, *, check: bool = False, env: Mapping[str, str] | None = None, **options: Any
    ) -> host.Result:
        """Run a command in the lab's namespace and capture its text. `env` adds to the lab's environment."""
        options.setdefault("cwd", host.CHECKOUT)
        return host.run(self.network.command(argv), check=check, env={**self.environment(), **(env or {})}, **options)

    def popen(self, argv: host.Argv, *, env: Mapping[str, str] | None = None, **options: Any) -> subprocess.Popen[str]:
        """Start a command in the lab's namespace, as the leader of a process group, with all output on `stdout`."""
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        options = {**defaults, "cwd": host.CHECKOUT, "start_new_session": True, **options}
        return subprocess.Popen(
            self.network.command(argv), env={**self.environment(), **(env or {})}, text=True, **options
        )

    def playbook_command(self, name: str | Path, /, *arguments: str, **extra_vars: object) -> list[str]:
        """`name` is a playbook of the collection, with or without `.yml`, or an absolute path."""
        path = (host.CHECKOUT / "playbooks" / name).with_suffix(Path(name).suffix or ".yml")
        variables = ["-e", json.dumps(extra_vars, default=str)] if extra_vars else []
        return ["ansible-playbook", "-i", str(self.inventory), str(path), *arguments, *variables]

    def playbook(self, name: str | Path, /, *arguments: str, **extra_vars: object) -> host.Result:
        return self.run(self.playbook_command(name, *arguments, **extra_vars))

    def start_playbook(self, name: str | Path, /, *arguments: str, **extra_vars: object) -> subprocess.Popen[str]:
        return self.popen(self.playbook_command(name, *arguments, **extra_vars), env={"PYTHONUNBUFFERED": "1"})

    def _require_up(self) -> None:
        if not self.is_up:
            raise host.LabError(f"the lab {self.name} is not up; start it with `python -m tests.lab up`")

    def _start(self, layout: Mapping[str, str], *, fresh: bool = False) -> None:
        host.say(f"starting the control plane and {len(layout)} nodes")
        with ThreadPoolExecutor() as pool:
            control_plane = pool.submit(self.cluster.up)
            if fresh:
                self._packages.reset()
            if self.web.daemon.pid is None:
                self.web.start()
            nodes = self._boot(layout)
            control_plane.result()
        self._join(nodes)
        host.write(self._layout, json.dumps(layout))

    def _start_nodes(self, layout: Mapping[str, str], *, joined: bool) -> None:
        nodes = self._boot(layout)
        if joined:
            self._join(nodes)

    def _boot(self, layout: Mapping[str, str]) -> list[Node]:
        nodes = [Node(self.state / "nodes" / name, self.cluster) for name in layout]
        new = [node for node in nodes if not node.directory.exists()]
        for node in new:
            node.create(layout[node.name])
            for kit in profiles.find(node.profile).kits:
                self._stock(kit)
        for node in nodes:
            node.start(wait=False)
        for node in nodes:
            node.wait_for_boot()
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda node: node.run("! command -v apt-get || apt-get update"), new))
        self._write_inventory()
        return nodes

    def _stock(self, name: str) -> None:
        marker = self.web.root / ".kits" / name
        if not marker.exists():
            getattr(kits.load(name), "publish", lambda _: None)(self.web.root)
            host.write(marker, "")
            for other in sorted(marker.parent.iterdir()):
                for kit, partner in {(name, other.name), (other.name, name)}:
                    if publish := getattr(kits.load(kit), "PUBLISH_WITH", {}).get(partner):
                        publish(self.web.root)

    def _write_inventory(self) -> None:
        hosts = {n.name: {"ansible_host": n.address, **profiles.find(n.profile).variables} for n in self.nodes}
        variables: dict[str, object] = {}
        for marker in sorted(self.web.root.glob(".kits/*")):
            variables |= getattr(kits.load(marker.name), "variables", dict)()
        inventory.write(self.state, hosts, self.kubeconfig, variables)

    def _join(self, nodes: Sequence[Node]) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(Node.join, [node for node in nodes if not node.has_joined]))
        join.wait_until_ready(self.cluster, [node.kubernetes_name for node in nodes])

    def _down(self) -> None:
        with _signals(signal.SIG_IGN, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            for node in self.nodes:
                node.stop()
            self.cluster.down()
            self.web.stop()
            self.network.down()
            shutil.rmtree(self.state, ignore_errors=True)
