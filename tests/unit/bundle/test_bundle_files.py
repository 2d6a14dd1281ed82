"""Fetching into a bundle and reading from one, against a server on the loopback address."""

import functools
import hashlib
import http.server
import io
import json
import tarfile
import threading
from types import SimpleNamespace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._bundle import access, images
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._bundle import image_names, manifest
from ansible_collections.accel.nodes.plugins.plugin_utils._bundle.served import Bundle
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.bundle import downloads, folder
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.bundle.contents import Contents, Item
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.bundle.staging import Staging

DATA = bytes(range(256)) * 40
DIGEST = f"sha256:{hashlib.sha256(DATA).hexdigest()}"
SILENT = SimpleNamespace(advance=lambda *_: None)


class Handler(http.server.SimpleHTTPRequestHandler):
    """Python's own server, which takes no range. Below /ranges it does, and ends each answer after 4096 bytes."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Range"]))
        if not self.path.startswith("/ranges"):
            return super().do_GET()
        start = int((self.headers["Range"] or "bytes=0-")[6:-1])
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(DATA) - start))
        self.end_headers()
        self.wfile.write(DATA[start : start + 4096])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    (root := tmp_path / "www").mkdir()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=root)) as made:
        made.root, made.requests, made.url = root, [], f"http://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=(0.01,)).start()
        yield made
        made.shutdown()


def build(server, directory, *paths, base=None):
    (server.root / "data").write_bytes(DATA)
    contents = Contents()
    contents.add(*(Item(path, "a repository", len(DATA), f"{server.url}/data", digest=DIGEST) for path in paths))
    left_out = folder.in_the_base(contents, folder.read_base(base) if base else {})
    folder.require_usable(directory)
    with folder.claimed(directory):
        folder.fill(directory, contents, left_out, None, SILENT)
        return folder.finish(directory, contents, left_out, "2027-01-01T00:00:00Z")


def test_a_download_goes_on_where_it_was_cut(server, tmp_path):
    downloads.fetch(f"{server.url}/ranges", tmp_path / "file", DIGEST)
    assert [start for _, start in server.requests] == [None, "bytes=4096-", "bytes=8192-"]
    assert (tmp_path / "file").read_bytes() == DATA


@pytest.mark.parametrize("path", ["data", "ranges"])
def test_a_part_of_another_file_does_not_end_up_in_it(server, tmp_path, path):
    (server.root / "data").write_bytes(DATA)
    (tmp_path / "file.partial").write_bytes(b"x" * 9000)
    for _ in range(2):  # as a user would run again
        try:
            downloads.fetch(f"{server.url}/{path}", tmp_path / "file", DIGEST)
            break
        except Refusal:
            assert not (tmp_path / "file").exists()
    assert (tmp_path / "file").read_bytes() == DATA


def test_a_file_that_is_not_as_its_index_says_is_refused(server, tmp_path):
    (server.root / "data").write_bytes(DATA[::-1])
    with pytest.raises(Refusal, match="/data has the checksum"):
        downloads.fetch(f"{server.url}/data", tmp_path / "out/file", DIGEST)
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.parametrize("name", ["../../x.deb", "pool/../../../x.deb", "pool\\..\\x", "a\nb"])
def test_an_index_cannot_name_a_file_outside_the_bundle(tmp_path, name):
    with pytest.raises(Refusal, match="lies outside"):
        Staging(tmp_path, {}).item("http://mirror.example/debian", name, 1, DIGEST)


@pytest.mark.parametrize("url", ["http://a.example/../../etc", "http://../", "https://a.example/?x=/../", "http://"])
def test_nor_can_a_url(url):
    assert manifest.is_inside(access.repository_path(url))
    assert access.repository_path(url).count("/") == access.key_path(url).count("/") == 1


def test_bundle_urls_replace_whole_parts_of_a_url(tmp_path):
    staging = Staging(tmp_path, {"http://site/ubuntu/": "http://public/u", "http://site/ubuntu/own": ""})
    urls = ("http://site/ubuntu", "http://site/ubuntu/ports", "http://site/ubuntu/own", "http://site/ubuntu-security")
    assert list(map(staging.public, urls)) == ["http://public/u", "http://public/u/ports", "", urls[3]]


def test_a_folder_with_other_things_is_left_alone(server, tmp_path):
    (tmp_path / "home/files").mkdir(parents=True)
    (tmp_path / "home/files/thesis").write_text("mine")
    with pytest.raises(Refusal, match="is no bundle"):
        build(server, tmp_path / "home", "files/a")
    assert [path.name for path in (tmp_path / "home").rglob("*")] == ["files", "thesis"]


def test_a_link_in_the_folder_is_not_followed(server, tmp_path):
    build(server, tmp_path / "bundle", "files/a")
    (tmp_path / "bundle/keys").symlink_to(server.root)
    with pytest.raises(Refusal, match="keys is a link"):
        build(server, tmp_path / "bundle", "keys/a")


def test_a_new_build_drops_what_is_no_longer_needed_and_a_second_bundle_what_the_first_has(server, tmp_path):
    build(server, tmp_path / "first", "files/a", "keys/old")
    build(server, tmp_path / "first", "files/a")
    build(server, tmp_path / "second", "files/a", "files/b", base=tmp_path / "first")
    assert [sorted(path.name for path in (tmp_path / each).glob("*/*")) for each in ("first", "second")] == [
        ["a"],
        ["b"],
    ]
    assert list(folder.read_base(tmp_path / "second/manifest.json")) == ["files/a", "files/b"]


@pytest.mark.parametrize(
    ("content", "words"),
    [(DATA[:-1], "cut short"), (DATA + b"x", "is damaged"), (b"x" + DATA[1:], "is damaged"), (None, "lacks")],
    ids=["shorter", "longer", "changed", "missing"],
)
def test_a_file_that_is_not_as_the_manifest_says_is_named(server, content, words):
    build(server, server.root / "b", "files/a", "repositories/r/a+b 1%2.deb")
    bundle, path = Bundle.at(f"{server.url}/b/"), server.root / "b/repositories/r/a+b 1%2.deb"
    bundle.require_whole(SILENT.advance)
    path.write_bytes(content) if content else path.unlink()
    with pytest.raises(Refusal, match=words) as caught:
        bundle.require_whole(SILENT.advance)
    assert "repositories/r/a" in str(caught.value)


def test_the_address_can_pin_the_manifest(server):
    checksum = build(server, server.root / "b", "files/a")
    assert list(Bundle.at(f"{server.url}/b#sha256={checksum.upper()}").manifest["files"]) == ["files/a"]
    build(server, server.root / "b", "files/b")
    with pytest.raises(Refusal, match=f"Expected {checksum}"):
        Bundle.at(f"{server.url}/b#sha256={checksum}")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format": 1', '"format": 2', "has the format 2"),
        ('"files/a"', '"../a"', "not within its folder"),
        ('"size": 10240', '"size": "10240"', "size is text"),
        ("2027-01-01T", "yesterday ", "is damaged"),
        ("\n}\n", "", "cut short"),
    ],
)
def test_a_manifest_that_is_newer_or_damaged_is_refused(server, old, new, words):
    build(server, server.root / "b", "files/a")
    path = server.root / "b/manifest.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(Refusal, match=words):
        Bundle.at(f"{server.url}/b")


def test_an_image_gets_its_name_only_after_every_blob_was_whole(server):
    build(server, server.root / "b", access.blob_path(DIGEST))
    image = {"name": "docker.io/a/b:1", "digest": DIGEST, "media_type": "a/b", "blobs": {DIGEST: len(DATA)}}
    images.write_archive(f"{server.url}/b", image, whole := io.BytesIO())
    with tarfile.open(fileobj=io.BytesIO(whole.getvalue())) as archive:
        (named,) = json.load(archive.extractfile("index.json"))["manifests"]
    assert (named["digest"], named["annotations"]) == (DIGEST, {"io.containerd.image.name": image["name"]})
    for content in (DATA[::-1], DATA[:-1]):
        (server.root / "b" / access.blob_path(DIGEST)).write_bytes(content)
        with pytest.raises(Refusal, match=DIGEST[7:]):
            images.write_archive(f"{server.url}/b", image, cut := io.BytesIO())
        assert b"index.json" not in cut.getvalue()


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("busybox:1.37", "docker.io/library/busybox:1.37"),
        ("index.docker.io/busybox:1", "docker.io/library/busybox:1"),
        ("rocm/plugin", "docker.io/rocm/plugin:latest"),
        ("localhost/a:1", "localhost/a:1"),
        ("registry:5000/a/b:1", "registry:5000/a/b:1"),
        (f"nvcr.io/a/b:v1@{DIGEST}", f"nvcr.io/a/b@{DIGEST}"),
        (f"a.b@{DIGEST}", f"docker.io/library/a.b@{DIGEST}"),
    ],
)
def test_an_image_is_named_as_containerd_looks_it_up(typed, name):
    assert image_names.canonical(typed) == name
