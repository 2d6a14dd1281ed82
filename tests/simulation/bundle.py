"""A site with no registry: the bundle's server, and each machine's store of images.

A pod of the collection starts only if the machine has its images. Packages come from the simulated apt as ever.
"""

from __future__ import annotations

import functools
import hashlib
import io
import json
from pathlib import Path

from ansible.module_utils.common.yaml import yaml_load
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._bundle import image_names
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings
from ansible_collections.accel.nodes.plugins.plugin_utils._core.clock import timestamp

from .node.installers import FILES
from .timeline import START

URL = "http://bundle.site.example:8080"
_LAYER = b"a layer"


@functools.cache
def _files(images: frozenset[str]) -> dict[str, bytes]:
    digest = hashlib.sha256(_LAYER).hexdigest()
    files = {f"files/{hashlib.sha256(data).hexdigest()}": data for data in FILES.values()}
    files[f"images/sha256/{digest}"] = _LAYER
    image = {"digest": f"sha256:{digest}", "media_type": "", "blobs": {"x86_64": [f"sha256:{digest}"]}}
    manifest = {
        "format": 1,
        "created": timestamp(START),
        "kinds": [{"hosts": [], "system": "ubuntu 22.04 x86_64", "repositories": []}],
        "vendors": [],
        "images": dict.fromkeys(sorted(images), image),
        "files": {path: {"sha256": path.rpartition("/")[2], "size": len(data)} for path, data in files.items()},
    }
    return {**files, "manifest.json": json.dumps(manifest).encode()}


@functools.cache
def _default_images() -> frozenset[str]:
    """Return the test pod's image, and all that the catalogues name."""
    catalogues = (yaml_load(path.read_text()) for path in Path(image_names.__file__).parents[1].rglob("catalogue.yml"))
    names = [row["reference"] for each in catalogues for key in ("images", "locations") for row in each.get(key, ())]
    return frozenset(map(image_names.canonical, [*names, settings.defaults()["accel_verify_image"]]))


class Server:
    def __init__(self, timeline) -> None:
        self.timeline, self.images = timeline, _default_images()
        self.down_until, self.is_damaged = 0.0, False

    def read(self, url: str, method: str = "GET") -> io.BytesIO:
        if self.timeline.now < self.down_until:
            raise Refusal(f"{url} cannot be read (Connection refused)", "", "Check accel_bundle, and its server")
        data = _files(self.images)[path := url.removeprefix(f"{URL}/")]
        return io.BytesIO(data.upper() if self.is_damaged and path.startswith("images/") else data)


class ImageStore:
    def __init__(self, machine, server: Server) -> None:
        self.machine, self.server, self.names = machine, server, set()

    def lacks(self, pod: dict) -> bool:
        return not self.names.issuperset(_images_of(pod))

    def collect(self, pods: list[dict]) -> bool:
        """Delete the images that no pod uses, as the kubelet does on a full disk."""
        unused = self.names.difference(*map(_images_of, pods))
        self.names -= unused
        return bool(unused)

    def observe(self) -> dict | None:
        return {"names": sorted(self.names), "sandbox": ""} if self.machine.containerd.settings is not None else None

    def load(self, *, base: str, image: dict) -> None:
        self.machine.wait(20)
        for digest in image["blobs"]:
            if self.server.read(url := f"{base}/images/{digest.replace(':', '/')}").read() != _LAYER:
                raise Refusal(f"{url} is damaged", "", "Copy that file again")
        self.names.add(image["name"])
        self.machine.changed()


def _images_of(pod: dict) -> list[str]:
    containers = (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
    return [image_names.canonical(each["image"]) for each in containers]
