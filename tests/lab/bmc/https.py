"""A service behind HTTPS, in threads of the caller's process."""

from __future__ import annotations

import ipaddress
import socket
import socketserver
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from .. import host
from ..network import Network
from . import certificates
from .service import Service
from .wire import Dropped, Unreachable

_TICK = 0.02
_IDLE_TIMEOUT = 60


@dataclass(frozen=True)
class Endpoint:
    url: str  # https://ADDRESS:PORT
    ca_file: Path
    fingerprint: str
    service: Service


@contextmanager
def serve(
    service: Service,
    directory: Path,
    address: str = "127.0.0.1",
    *,
    self_signed: bool = False,
    network: Network | None = None,
) -> Iterator[Endpoint]:
    """Serve on a free port of a loopback address, or of an address in a lab's `network`, and keep the service ticking.

    While the service is down, a connection is closed before the TLS handshake. An error of the service or of its
    server is raised at the end, so that it cannot pass for a BMC's fault.
    """
    if network is None and not ipaddress.ip_address(address).is_loopback:
        raise host.LabError(f"the BMC listens on loopback or in a lab's network, and {address} is neither")
    certificate = certificates.create(directory, address, self_signed=self_signed)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate.file, certificate.key_file)
    with network.entered() if network else nullcontext():  # the socket stays in there, and no thread does
        front = _Front(address, service, context)
    thread = threading.Thread(target=front.serve_forever, args=(_TICK,), name="bmc", daemon=True)
    thread.start()
    try:
        url = f"https://{address}:{front.server_address[1]}"
        yield Endpoint(url, certificate.ca_file, certificate.fingerprint, service)
    finally:
        front.shutdown()
        thread.join()
        front.server_close()
        with front.lock:
            front.is_closed = True
        if front.errors:
            raise front.errors[0]


class _Front(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, address: str, service: Service, context: ssl.SSLContext) -> None:
        super().__init__((address, 0), _Handler)
        self.service = service
        self.lock = threading.Lock()
        self.is_closed = False
        self.errors: list[Exception] = []
        self._context = context

    def service_actions(self) -> None:
        try:
            with self.lock:
                self.service.tick()
        except Exception as error:
            self.errors.append(error)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return not self.service.down

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.settimeout(_IDLE_TIMEOUT)
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A client may reject the certificate, or hang up at any time.
        with suppress(OSError), self._context.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _Front

    def _answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            with self.server.lock:
                if self.server.is_closed:
                    raise Unreachable
                response = self.server.service.handle(self.command, self.path, dict(self.headers), body)
        except Exception as error:
            if not isinstance(error, Unreachable | Dropped):
                self.server.errors.append(error)
            self.close_connection = True
            return
        self.send_response(response.status)
        for name, value in response.headers.items():
            self.send_header(name, value)
        if response.status != 204:
            self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        self.wfile.write(response.body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _answer

    def log_message(self, format: str, *args: Any) -> None:
        """Print nothing: the service keeps the requests."""
