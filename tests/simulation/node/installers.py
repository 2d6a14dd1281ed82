"""Synthetic files in place of Huawei's installers. Each holds only its component and version."""

from __future__ import annotations

import hashlib
import io
import zipfile
from typing import NamedTuple

from tests.lab.kits.ascend import RELEASES


class File(NamedTuple):
    """As much of a path on the controller as the delivery of an artifact needs."""

    data: bytes

    @property
    def st_size(self) -> int:
        return len(self.data)

    def stat(self) -> File:
        return self

    def read_bytes(self) -> bytes:
        return self.data


def _zip(members: dict[str, str]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return buffer.getvalue()


def _release(cann: str) -> dict[str, bytes]:
    driver, _, firmware, cluster = RELEASES[cann]
    pair = {
        f"Ascend-hdk-910b-npu-driver_{driver}_linux-x86-64.run": f"driver {driver}",
        f"Ascend-hdk-910b-npu-firmware_{firmware}.run": f"firmware {firmware} {driver}",
    }
    others = {
        f"Ascend-cann-toolkit_{cann}": f"toolkit {cann}",
        f"Ascend-cann-kernels-910b_{cann}": f"kernels {cann}",
        f"Ascend-mindx-toolbox_{cluster}": f"toolbox {cluster}",
        f"Ascend-docker-runtime_{cluster}": f"runtime {cluster}",
    }
    files = {f"{stem}_linux-x86_64.run": text.encode() for stem, text in others.items()}
    return {f"Ascend-hdk-910b-npu_{driver}_linux-x86-64.zip": _zip(pair), **files}


FILES = _release("8.1.RC1") | _release("8.2.RC1")
CHECKSUMS = {name: hashlib.sha256(data).hexdigest() for name, data in FILES.items()}


def fetch(settings, artifact) -> File:
    """Take the place of `_flow.artifacts.fetch`, which would download."""
    assert CHECKSUMS[artifact.name] == artifact.sha256
    return File(FILES[artifact.name])
