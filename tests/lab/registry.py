"""A real image registry, Debian's docker-registry, that has the lab's images."""

from __future__ import annotations

import hashlib
import json
import tarfile
from collections.abc import Iterable
from pathlib import Path

from . import host, host_packages, images
from .daemon import Daemon
from .network import Network

_LIST = "application/vnd.docker.distribution.manifest.list.v2+json"
_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"


class Registry:
    """It listens at `address` in the lab's network, or without one on this machine's loopback address."""

    def __init__(self, directory: Path, address: str, network: Network | None = None) -> None:
        self.address, self.daemon = address, Daemon(directory, "registry")
        self._command = network.command if network else lambda argv: list(map(str, argv))

    @property
    def client_configuration(self) -> str:
        """A registries.conf that leads the images' usual registry here."""
        return f'[[registry]]\nprefix = "{images.REGISTRY}"\nlocation = "{self.address}"\ninsecure = true\n'

    def start(self) -> None:
        host.install_missing({"skopeo": "skopeo", "curl": "curl"})
        directory = self.daemon.directory
        storage = {"filesystem": {"rootdirectory": str(directory / "blobs")}}
        settings = {"version": "0.1", "storage": storage, "http": {"addr": self.address}, "log": {"level": "warn"}}
        host.write(directory / "config.yml", json.dumps(settings))
        program = host_packages.files("docker-registry") / "usr/bin/docker-registry"
        self.daemon.start(self._command([program, "serve", directory / "config.yml"]))
        host.wait_for(lambda: self._curl("", check=False).returncode == 0, "the registry")

    def stop(self) -> None:
        self.daemon.stop()

    def _curl(self, path: str, *options: str, check: bool = True) -> host.Result:
        argv = ["curl", "--noproxy", "*", "-fsS", *options, f"http://{self.address}/v2/{path}"]
        return host.run(self._command(argv), check=check)

    def _here(self, name: str) -> str:
        return f"docker://{name.replace(images.REGISTRY, self.address)}"

    def push(self, archives: Iterable[Path | None]) -> None:
        for archive in filter(None, archives):
            with tarfile.open(archive) as tar:
                listed = json.load(tar.extractfile("./manifest.json"))
            for name in (tag for image in listed for tag in image["RepoTags"]):
                source = f"docker-archive:{archive}:{name}"
                host.run(self._command(["skopeo", "copy", "--dest-tls-verify=false", source, self._here(name)]))

    def join_platforms(self, name: str, other: str) -> str:
        """Make a tag an index, in which another tag stands for Arm and for 32 bits. Return it with its digest."""
        entries = []
        for architecture, each in (("amd64", name), ("arm64", other), ("386", other)):
            raw = host.run(self._command(["skopeo", "inspect", "--raw", "--tls-verify=false", self._here(each)])).stdout
            digest, platform = hashlib.sha256(raw.encode()).hexdigest(), {"os": "linux", "architecture": architecture}
            entries.append(
                {"mediaType": _MANIFEST, "digest": f"sha256:{digest}", "size": len(raw), "platform": platform}
            )
        index = json.dumps({"schemaVersion": 2, "mediaType": _LIST, "manifests": entries})
        repository, tag = name.removeprefix(f"{images.REGISTRY}/").split(":")
        self._curl(f"{repository}/manifests/{tag}", "-X", "PUT", "-H", f"Content-Type: {_LIST}", "--data-binary", index)
        return f"{name}@sha256:{hashlib.sha256(index.encode()).hexdigest()}"
