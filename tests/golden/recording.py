"""Runs playbooks on one simulated node, and writes down what crosses the collection's outer edge.

Nothing here may import from plugins/.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import re
import stat
import uuid
from collections import defaultdict
from collections.abc import Iterator
from unittest import mock

from tests.simulation import controller
from tests.simulation.cluster import Cluster
from tests.simulation.history import Fleet, Run
from tests.simulation.node import PROFILES, Profile, archive
from tests.simulation.node.devices import Devices
from tests.simulation.node.profiles import NEW, OLD
from tests.simulation.playbook import Playbook
from tests.simulation.world import World

from .page import Page, sha256, timeless

_JOURNAL = "/var/lib/accel-nodes/journal.json"
_READ_ONLY = re.compile(r"observe|activity|look|follow|kernels_on_offer|(require|wait_for)_.*")
_PACKAGED = {path for package in archive.PACKAGES.values() for path, _ in package.files}
# What the simulation's own programs write.
_SIMULATED = re.compile(
    r"/boot/(grub/grub\.cfg|initrd)|/lib/modules/|/usr/(local/(Ascend|sbin)|src)/"
    r"|/var/lib/accel-nodes/(job\.log|packages/|artifacts/.*/unpacked/|burn-in/round-)"
)
_PROGRESS = re.compile(r"\[(wave \d+/\d+  )?n1  [\d:hms ]+\] .*")
_OPERATOR = "/apis/monitoring.coreos.com/v1"


class _NoDevices(Devices):
    vendor = model = pci_id = resource = driver = plugin = ""
    nodes, count = (), 0

    def paths(self):
        return []

    def set_permissions(self):
        pass

    def stack(self):
        return {}

    def differences(self, variables):
        return iter(())

    def boot(self):
        pass

    def is_plugin(self, pod):
        return False


_CPU = Profile(_NoDevices, ({"kernel_version": OLD}, {"kernel_version": NEW}), {"accel_include_cpu_hosts": True})


class Recording:
    """Files, the journal and the Node are written as what has changed since the run before."""

    def __init__(self, kind: str, page: Page, joined: bool, operator: bool) -> None:
        self.page = page
        with contextlib.nullcontext() if joined else mock.patch.object(Cluster, "join"):
            self.world = World(Fleet((kind,), bare=True))
        self.world.oracle = mock.Mock()  # it knows only accelerator nodes in a cluster
        self.machine = machine = self.world.machines["n1"]
        if not joined:
            alone = machine.activity() | {"joined": False}
            machine.activity = lambda: alone
        self._operator = {} if operator else None
        self._module, machine.module = machine.module, self._call
        self._request, self.world.cluster.request = self.world.cluster.request, self._ask
        for name in ("upload", "reboot"):
            setattr(machine, name, self._noting(name, getattr(machine, name)))
        self._files, self._journal, self._node = machine.files.lasting(), {}, {}

    def run(self, title: str, run: Run, **variables) -> None:
        self._diffs, self._operations, self._writes, self._versions = [], [], [], defaultdict(list)
        with mock.patch.object(controller, "Playbook", self._playbook):
            outcome = self.world.run(run, **variables)
        assert not outcome.crashes, outcome.crashes[0]
        self._look_at_files()
        page = self.page
        page.heading(f"{title}: {run.playbook}.yml{' --check --diff' * run.check}", 1)
        page.line(f"exit status {outcome.status}, verdict {outcome.verdicts.get('n1')}")
        page.heading("Output")
        page.text(_steady(outcome.output))
        for diff in self._diffs:
            page.diff(diff["after_header"].removeprefix("[n1] "), diff["before"], diff["after"])
        for heading, items in (("Operations", self._operations), ("Cluster objects", self._writes)):
            if items:
                page.heading(heading)
            for label, value in items:
                page.value(label, value)
        self._write_files()
        self._write_records()

    def _playbook(self, hosts, run_task, *others) -> Playbook:
        def watched(*arguments):
            result = run_task(*arguments)
            self._diffs += result.get("diff", ())
            return result

        return Playbook(hosts, watched, *others)

    def _noting(self, name: str, method):
        def noted(*arguments):
            self._operations.append((name, arguments[1:]))  # an upload's destination
            return method(*arguments)

        return noted

    def _call(self, name: str, args: dict, check: bool = False) -> dict:
        sent = json.loads(json.dumps(args))
        for each in sent.get("operations", [{"name": name + " (check mode)" * check, "args": sent}]):
            if not _READ_ONLY.fullmatch(each["name"]):
                self._operations.append((each["name"], each["args"]))
        result = self._module(name, args, check)
        self._look_at_files()
        return result

    def _ask(self, method: str, path: str, body=None, **options):
        sent = json.loads(body if isinstance(body, (str, bytes)) else json.dumps(body))
        if method in ("POST", "PUT", "PATCH") and not re.search(
            r"/nodes/|/eviction|/events|/selfsubject|/leases", path
        ):
            self._writes.append((f"{method} {path}{' (dry run)' * bool(options.get('dry_run'))}", sent))
        if self._operator is None or not path.startswith(_OPERATOR):
            return self._request(method, path, body, **options)
        if sent and not options.get("dry_run"):
            self._operator[path] = sent
        found = {"kind": "APIResourceList"} if path == _OPERATOR else sent or self._operator.get(path)
        return (200, json.dumps(found).encode()) if found else (404, b"{}")

    def _look_at_files(self) -> None:
        """After every call, so that files which last only for the trial boot are seen too."""
        before, self._files = self._files, self.machine.files.lasting()
        written = {path: rest for path, *rest in self._files - before}
        for path in {each[0] for each in before ^ self._files}:
            self._versions[path].append(written.get(path))

    def _write_files(self) -> None:
        ours = [path for path in self._versions if path not in (_JOURNAL, *_PACKAGED) and not _SIMULATED.match(path)]
        if ours:
            self.page.heading("Files")
        for path in sorted(ours):
            for version in self._versions[path]:
                if version:
                    data, mode, uid, gid = version
                    self.page.value(f"{path} {stat.filemode(mode)} {uid}:{gid}", data.decode(errors="surrogateescape"))
                else:
                    self.page.line(f"{path} removed")

    def _write_records(self) -> None:
        journal, node = {}, {}
        if text := self.machine.read(_JOURNAL):
            mode = stat.filemode(self.machine.files.stat(_JOURNAL).st_mode)
            journal = {**json.loads(text), "(file)": f"{mode} sha256:{sha256(text)}"}
        if found := self.world.cluster.node("n1"):
            node = {f"spec.{key}": found["spec"].get(key) for key in ("taints", "unschedulable")}
            for part in ("labels", "annotations"):
                node |= {
                    f"{part[:-1]} {key}": timeless(value) for key, value in found["metadata"].get(part, {}).items()
                }
        for heading, before, after in (("Journal", self._journal, journal), ("Node", self._node, node)):
            if before != after:
                self.page.heading(heading)
                self.page.changes(before, after)
        self._journal, self._node = journal, node


def _steady(output: str) -> Iterator[str]:
    """Leave out blank lines, progress lines, and the notes that depend on today's date."""
    for line in output.splitlines():
        if line and not _PROGRESS.fullmatch(line) and "reached its end of life" not in line:
            yield line


@contextlib.contextmanager
def recording(kind: str, page: Page, *, joined: bool = True, operator: bool = False) -> Iterator[Recording]:
    """`kind` is a profile of the simulation or `cpu`. With `operator` the cluster has the Prometheus Operator."""
    numbers = itertools.count(1)
    with (
        controller.without_an_operating_system(),
        mock.patch.dict(PROFILES, cpu=_CPU),
        mock.patch("secrets.token_hex", lambda size: f"{next(numbers):0{2 * size}x}"),
        mock.patch("uuid.uuid4", lambda: uuid.UUID(int=0)),
    ):
        yield Recording(kind, page, joined, operator)
