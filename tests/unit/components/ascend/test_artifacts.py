"""Fetching on the controller, and keeping, unpacking and pruning on the node."""

import functools
import hashlib
import http.server
import io
import threading
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._state import artifacts as _artifacts
from ansible_collections.accel.nodes.plugins.module_utils._state import journal
from ansible_collections.accel.nodes.plugins.module_utils._vendors import ascend_installers
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Artifact
from ansible_collections.accel.nodes.plugins.plugin_utils._flow import artifacts, store

from tests.unit.observations import settings

CONTENT = b"installer"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A server with one file, and `new_run`, after which the controller remembers only its cache."""
    (tmp_path / "a.run").write_bytes(CONTENT)
    requests, runs = [], []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.headers["Referer"])

    def new_run():
        runs.append(tmp_path / f"run{len(runs)}")
        runs[-1].mkdir()

    new_run()
    monkeypatch.setattr(store, "directory", lambda: runs[-1])
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        chosen = settings(accel_artifact_cache=str(tmp_path / "cache"))
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{server.server_port}", requests=requests, settings=chosen, new_run=new_run
        )
        server.shutdown()


def test_a_file_is_downloaded_once_and_again_only_when_damaged(site):
    artifact = Artifact("a.run", f"{site.url}/a.run", SHA256, "x", (("Referer", "here"),))
    path = artifacts.fetch(site.settings, artifact)
    site.new_run()
    assert (artifacts.fetch(site.settings, artifact), site.requests) == (path, ["here"])
    path.write_bytes(b"torn")
    site.new_run()
    assert (artifacts.fetch(site.settings, artifact).read_bytes(), len(site.requests)) == (CONTENT, 2)


@pytest.mark.parametrize(("name", "message"), [("a.run", f"has the sha256 {SHA256}"), ("b.run", "404")])
def test_a_bad_download_is_tried_once_a_run_and_not_kept(site, tmp_path, name, message):
    for _ in range(2):
        with pytest.raises(Refusal, match=message):
            artifacts.fetch(site.settings, Artifact(name, f"{site.url}/{name}", "0" * 64, "x"))
    assert (len(site.requests), [path.suffix for path in (tmp_path / "cache").iterdir()]) == (1, [".lock"])


def test_check_mode_checks_local_files_and_downloads_nothing(site, tmp_path):
    session = SimpleNamespace(settings=site.settings, host=SimpleNamespace(notes=[]), ask=lambda query: query.paths)
    artifacts.preview(session, [Artifact("a.run", f"{site.url}/a.run", SHA256, "x")])
    assert (site.requests, "a.run" in session.host.notes[0]) == ([], True)
    with pytest.raises(Refusal, match="has the sha256"):
        artifacts.preview(session, [Artifact("a.run", str(tmp_path / "a.run"), "0" * 64, "x")])
    assert not (tmp_path / "cache").exists()


@pytest.fixture
def keep(tmp_path, monkeypatch):
    monkeypatch.setattr(_artifacts, "ARTIFACTS", tmp_path)

    def write(name, content):
        path = tmp_path / hashlib.sha256(content).hexdigest() / name
        path.parent.mkdir()
        path.write_bytes(content)
        return str(path)

    return write


def test_pruning_keeps_the_stack_the_one_before_it_and_untagged_files(keep, monkeypatch):
    paths = {version: keep(f"{version}.run", version.encode()) for version in "1234"}
    _artifacts.tag(tags=[[paths[version], "cann", version] for version in "123"])
    ascend_installers.unpack(file=paths["3"], component="toolkit", pattern="*.run")
    monkeypatch.setattr(journal, "load", lambda: {"previous": {"stack": {"cann": "2"}}})
    _artifacts.prune(stack={"cann": "3"})
    assert _artifacts.kept() == {paths["2"]: ["cann=2"], paths["3"]: ["cann=3"], paths["4"]: []}
    assert not ascend_installers.directory(paths["3"], "toolkit").exists()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_an_installer_comes_out_of_a_nested_archive(keep):
    inner = zipped({"hdk/x-npu-driver_1.run": CONTENT, "x-npu-firmware_2.run": b""})
    file = keep("x.zip", zipped({"x.zip": inner, "x.zip.cms": b""}))
    ascend_installers.unpack(file=file, component="driver", pattern="*npu-driver*.run")
    (found,) = [path for path in Path(file).parent.glob("unpacked/**/*") if path.is_file()]
    assert (found.parent, found.read_bytes()) == (ascend_installers.directory(file, "driver"), CONTENT)


@pytest.mark.parametrize(
    ("content", "message"),
    [(zipped({"a.run": b"", "b.run": b""}), "holds a.run, b.run"), (CONTENT, "cannot be unpacked")],
    ids=["two", "no-zip"],
)
def test_an_archive_without_its_one_installer_is_refused(keep, content, message):
    file = keep("x.zip", content)
    with pytest.raises(Refusal, match=message):
        ascend_installers.unpack(file=file, component="toolkit", pattern="*.run")
    assert not ascend_installers.directory(file, "toolkit").exists()


def test_a_damaged_copy_is_lacking_and_never_run(keep):
    file = keep("x.run", CONTENT)
    Path(file).write_bytes(b"torn")
    assert _artifacts.lacking(paths=[file]) == [file]
    with pytest.raises(Refusal, match="damaged"):
        ascend_installers.unpack(file=file, component="driver", pattern="*.run")
