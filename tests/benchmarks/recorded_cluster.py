"""An API server that shows one lab node as many, and counts the requests."""

from __future__ import annotations

import itertools
import json
import threading
import urllib.parse
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.lab import Lab, network

PORT = 8099


class RecordedCluster:
    """Nodes and their pods are copies of n1's. Anything else is asked of the lab's real server, once."""

    def __init__(self, lab: Lab) -> None:
        self.hosts: list[str] = []
        self.requests: Counter[str] = Counter()
        self._lab, self._boot_id = lab, ""
        self._answers: dict[str, str] = {}
        cluster = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                body = cluster._answer(self.path).encode()
                self.send_response(200 if body else 404)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: object) -> None:
                pass

        with lab.network.entered():
            self._server = ThreadingHTTPServer((network.GATEWAY, PORT), Handler, bind_and_activate=False)
            self._server.socket.bind(self._server.server_address)
            self._server.server_activate()
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def record(self, boot_id: str) -> None:
        """Show the lab's cluster as it is from now on, whose node is in this boot."""
        self._boot_id = boot_id
        self._answers.clear()

    def kubeconfig(self, path: Path) -> Path:
        clusters = [{"name": "c", "cluster": {"server": f"http://{network.GATEWAY}:{PORT}"}}]
        contexts = [{"name": "c", "context": {"cluster": "c"}}]
        path.write_text(json.dumps({"clusters": clusters, "contexts": contexts, "current-context": "c"}))
        return path

    def _real(self, path: str) -> str:
        if path not in self._answers:
            self._answers[path] = self._lab.kubectl("get", f"--raw={path}", check=False).stdout
        return self._answers[path]

    def _answer(self, target: str) -> str:
        url = urllib.parse.urlsplit(target)
        query = dict(urllib.parse.parse_qsl(url.query))
        self.requests["further pages" if "continue" in query else "requests"] += 1
        if url.path not in ("/api/v1/nodes", "/api/v1/pods"):
            return self._real(url.path)
        originals = [json.dumps(item) for item in json.loads(self._real(url.path))["items"]]
        copies = list(itertools.product(self.hosts, originals))
        start, name = int(query.get("continue", 0)), self._lab.nodes[0].kubernetes_name
        end = start + int(query["limit"])
        items = ",".join(
            text.replace(name, host).replace(self._boot_id, f"boot-{host}") for host, text in copies[start:end]
        )
        return f'{{"metadata": {json.dumps({"continue": str(end)} if end < len(copies) else {})}, "items": [{items}]}}'
