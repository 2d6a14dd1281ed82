#!/usr/bin/python3
"""Stand-in for AMD's device plugin: kubelet's v1beta1 gRPC API over plain HTTP/2, from the KFD topology."""

from __future__ import annotations

import argparse
import os
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error

KFD = Path("/sys/class/kfd/kfd/topology/nodes")
SOCKET = Path("/var/lib/kubelet/device-plugins/amd.com_gpu")
GRPC = ("content-type", "application/grpc")


def field(number: int, value: str | bytes) -> bytes:
    """One length-delimited protobuf field, the only kind that this API needs."""
    data = value.encode() if isinstance(value, str) else value
    size, head = len(data), [number << 3 | 2]
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + data


def values(message: bytes) -> Iterator[bytes]:
    while message:
        end = next(index for index in range(1, len(message)) if message[index] < 128) + 1
        size = sum((byte & 127) << 7 * index for index, byte in enumerate(message[1:end]))
        yield message[end : end + size]
        message = message[end + size :]


def frame(message: bytes) -> bytes:
    return struct.pack(">BI", 0, len(message)) + message


def gpus() -> dict[str, list[str]]:
    """The device files of each GPU, by PCI address."""
    found = {}
    for path in KFD.glob("*/properties"):
        with suppress(FileNotFoundError):
            facts = {key: int(value) for key, value in map(str.split, path.read_text().splitlines())}
            if facts["simd_count"]:
                address = f"{facts['domain']:04x}:{facts['location_id'] >> 8:02x}:00.0"
                found[address] = [f"/dev/dri/{name}" for name in os.listdir(f"/sys/bus/pci/devices/{address}/drm")]
    return found


def listing(known: set[str]) -> bytes:
    present = gpus()
    known.update(present)
    health = {name: "Healthy" if name in present else "Unhealthy" for name in sorted(known)}
    return b"".join(field(1, field(1, name) + field(2, state)) for name, state in health.items())


def allocate(request: bytes) -> bytes:
    present, response = gpus(), b""
    for container in values(request):
        paths = ["/dev/kfd", *(path for name in values(container) for path in present.get(name.decode(), []))]
        response += field(1, b"".join(field(3, field(1, path) + field(2, path) + field(3, "rw")) for path in paths))
    return response


def converse(peer: socket.socket) -> None:
    link = H2Connection(H2Configuration(client_side=False, header_encoding="utf-8"))
    link.initiate_connection()
    methods: dict[int, str] = {}
    bodies: dict[int, bytes] = {}
    watchers: dict[int, bytes | None] = {}
    known: set[str] = set()
    peer.settimeout(2)
    with peer, suppress(OSError, H2Error):
        while True:
            peer.sendall(link.data_to_send())
            try:
                if not (data := peer.recv(65536)):
                    return
            except TimeoutError:
                data = b""
            for event in link.receive_data(data):
                if isinstance(event, events.RequestReceived):
                    methods[event.stream_id] = dict(event.headers)[":path"].rpartition("/")[2]
                    bodies[event.stream_id] = b""
                elif isinstance(event, events.DataReceived):
                    bodies[event.stream_id] += event.data
                    link.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                elif isinstance(event, events.StreamReset):
                    watchers.pop(event.stream_id, None)
                elif isinstance(event, events.StreamEnded):
                    stream = event.stream_id
                    method, request = methods.pop(stream), bodies.pop(stream)[5:]
                    link.send_headers(stream, [(":status", "200"), GRPC])
                    if method == "ListAndWatch":
                        watchers[stream] = None
                    else:
                        link.send_data(stream, frame(allocate(request) if method == "Allocate" else b""))
                        link.send_headers(stream, [("grpc-status", "0")], end_stream=True)
            for stream, sent in watchers.items():
                if (current := listing(known)) != sent:
                    link.send_data(stream, frame(current))
                    watchers[stream] = current


def serve(listener: socket.socket) -> None:
    with suppress(OSError):
        while True:
            threading.Thread(target=converse, args=(listener.accept()[0],), daemon=True).start()


def register() -> bool:
    link = H2Connection(H2Configuration(header_encoding="utf-8"))
    link.initiate_connection()
    target = [(":scheme", "http"), (":authority", "localhost"), (":path", "/v1beta1.Registration/Register")]
    link.send_headers(1, [(":method", "POST"), *target, GRPC, ("te", "trailers")])
    link.send_data(1, frame(field(1, "v1beta1") + field(2, SOCKET.name) + field(3, "amd.com/gpu")), end_stream=True)
    with socket.socket(socket.AF_UNIX) as peer, suppress(OSError, H2Error):
        peer.settimeout(15)
        peer.connect(str(SOCKET.with_name("kubelet.sock")))
        peer.sendall(link.data_to_send())
        while data := peer.recv(65536):
            for event in link.receive_data(data):
                if status := dict(getattr(event, "headers", ())).get("grpc-status"):
                    return status == "0"
            peer.sendall(link.data_to_send())
    return False


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    flags = argparse.ArgumentParser(allow_abbrev=False)
    for name in ("pulse", "v", "stderrthreshold", "logtostderr"):
        flags.add_argument(f"-{name}", f"--{name}", nargs="?")
    flags.add_argument("-resource_naming_strategy", "--resource_naming_strategy", choices=("single", "mixed"))
    flags.parse_args()
    print("AMD GPU device plugin for Kubernetes (stand-in)", flush=True)
    if not Path("/sys/module/amdgpu/drivers").exists():
        sys.exit("amdgpu driver unavailable: stat /sys/module/amdgpu/drivers/: no such file or directory")
    while True:  # a kubelet that starts removes every plugin's socket
        SOCKET.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(SOCKET))
            listener.listen()
            threading.Thread(target=serve, args=(listener,), daemon=True).start()
            if register():
                print(f"registered amd.com/gpu with {len(gpus())} devices", flush=True)
                while SOCKET.exists():
                    time.sleep(1)
            listener.shutdown(socket.SHUT_RDWR)
        time.sleep(0.5)


if __name__ == "__main__":
    main()
