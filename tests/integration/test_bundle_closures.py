"""The builder's solutions, by real apt and dnf, and the import of an image by real containerd. No node is started."""

import base64
import functools
import hashlib
import http.server
import json
import threading

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._bundle import access
from ansible_collections.accel.nodes.plugins.module_utils._bundle import images as node_images
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.bundle.apt_mirror import AptMirror
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.bundle.dnf_mirror import DnfMirror
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.bundle.staging import Staging

from tests.integration import containerd_binaries
from tests.lab import debs, host, os_packages, rpms
from tests.lab.daemon import Daemon
from tests.lab.repository import SigningKey, Suite
from tests.unit.observations import bare

pytestmark = pytest.mark.long


@pytest.fixture
def www(tmp_path, monkeypatch):
    host.install_missing({"dnf": "dnf"})
    monkeypatch.setenv("no_proxy", "*")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "www")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.root, server.url = tmp_path / "www", f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def gathered(mirror, www, packages, versions, wanted, *, suites=("",), updates="none", **replacements):
    """Return the packages that a bundle gets for a node with these, which asks for `wanted`."""
    own = {"name": "base", "url": "file:///media/disc" if replacements else www.url, "type": "baseurl"}
    kind = {
        "repositories": [{**own, "suite": suite, "components": ["main"] * bool(suite)} for suite in suites],
        "keyring": base64.b64encode(os_packages.signing_key().binary).decode(),
        "preferences": "Package: *\nPin: release a=backports\nPin-Priority: 100\n",
        "packages": packages,
        "observed": bare(packages__versions=versions),
    }
    (scratch := www.root.parent / "scratch").mkdir()
    made = mirror(kind, Staging(scratch, replacements))
    wants = [{"name": name, "version": "*", "optional": False, "variable": ""} for name in wanted]
    made.want(
        {"sources": [], "wants": wants, "families": [], "module_streams": [], "updates": updates, "never_update": []}
    )
    return {item.path.rpartition("/")[2] for item in made.items() if item.path.endswith((".deb", ".rpm"))}


def for_apt(www, installed, *wanted, **options):
    stanzas = [f"{each.control()}Status: install ok installed" for each in installed]
    versions = {each.name: each.version for each in installed}
    return gathered(AptMirror, www, stanzas, versions, wanted, **{"suites": ["stable"], **options})


def for_dnf(www, installed, others, *wanted, **options):
    rpms.Repository(www.root, os_packages.signing_key()).add([*installed, *others])
    lines = [f"{each.name} {each.version} {each.architecture}" for each in installed]
    return gathered(DnfMirror, www, lines, {}, wanted, **options)


def names(*packages):
    return {each.filename for each in packages}


LIBC = debs.Package("libc", "2", fields={"Source": "glibc"})
LOCALES = debs.Package("locales", "2", (LIBC.exactly,), fields={"Source": "glibc"})
TOOL, OTHER = debs.Package("tool", "1", ("libc (>= 2)",)), debs.Package("other", "1")


def test_apt_covers_a_like_node_with_older_packages(www):
    Suite(www.root, "stable", "Lab", os_packages.signing_key()).add([LIBC, LOCALES, TOOL, OTHER])
    assert for_apt(www, [LIBC, LOCALES, OTHER], "tool") == names(TOOL, LIBC, LOCALES)


def test_apt_takes_the_updates_that_a_node_would_and_no_backport(www):
    Suite(www.root, "stable", "Lab", os_packages.signing_key()).add([OTHER])
    Suite(www.root, "backports", "Lab", os_packages.signing_key()).add([debs.Package("other", "9")])
    assert for_apt(www, [OTHER], suites=["stable", "backports"], updates="all") == names(OTHER)


def test_apt_refuses_an_index_that_the_nodes_keys_have_not_signed(www):
    Suite(www.root, "stable", "Lab", SigningKey.of("amd")).add([OTHER])
    with pytest.raises(Refusal, match="does not accept a repository"):
        for_apt(www, [], "other")


def test_apt_takes_a_list_by_its_hash_from_a_mirror_that_is_being_updated(www):
    key, top = os_packages.signing_key(), www.root / "dists/stable"
    Suite(www.root, "stable", "Lab", key).add([OTHER])
    host.write(top / "InRelease", key.clearsign("Acquire-By-Hash: yes\n" + (top / "Release").read_text()))
    listed = top / "main/binary-amd64/Packages.gz"
    host.write(listed.parent / "by-hash/SHA256" / hashlib.sha256(listed.read_bytes()).hexdigest(), listed.read_bytes())
    listed.write_bytes(b"a newer list")
    assert for_apt(www, [], "other") == names(OTHER)


def test_a_disc_can_be_replaced_by_a_url(www):
    Suite(www.root, "stable", "Lab", os_packages.signing_key()).add([OTHER])
    assert for_apt(www, [], "other", **{"file:///media/disc": www.url}) == names(OTHER)


def test_dnf_covers_what_a_conflict_forces_up(www):
    old = [rpms.Package(name, "1-1") for name in ("lib", "ssh", "idle")]
    lib, ssh = rpms.Package("lib", "2-1", fields={"Conflicts": "ssh < 2"}), rpms.Package("ssh", "2-1")
    tool = rpms.Package("tool", "1-1", ("lib >= 2",))
    found = for_dnf(www, old, [lib, ssh, tool, rpms.Package("idle", "2-1")], "tool")
    assert found == names(tool, lib, ssh, *old[:2])  # the old ones are for a rollback


def test_dnf_covers_a_successor_among_the_updates(www):
    new = rpms.Package("new", "1-1", fields={"Obsoletes": "old"})
    assert new.filename in for_dnf(www, [rpms.Package("old", "1-1")], [new], updates="all")


def test_dnf_covers_the_headers_of_two_kernels(www):
    headers = [rpms.Package("kernel-devel", version) for version in ("5.10.1-1", "5.10.2-1")]
    wanted = (f"kernel-devel-{each.version}.x86_64" for each in headers)
    assert for_dnf(www, [], headers, *wanted) == names(*headers)


def served_image(www):
    """Serve an index of two platforms, with only the blobs of one."""
    blobs = {}

    def add(kind, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        blobs[digest := f"sha256:{hashlib.sha256(data).hexdigest()}"] = len(data)
        host.write(www.root / access.blob_path(digest), data)
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest, "size": len(data)}

    layer, platform = add("layer.v1.tar", debs.tar({"/hello": "hello"})), {"os": "linux", "architecture": "amd64"}
    config = add("config.v1+json", {**platform, "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]}})
    own = add("manifest.v1+json", {"schemaVersion": 2, "config": config, "layers": [layer]})
    absent = {**own, "digest": f"sha256:{'0' * 64}", "platform": {**platform, "architecture": "386"}}
    index = add("index.v1+json", {"schemaVersion": 2, "manifests": [{**own, "platform": platform}, absent]})
    name = f"docker.io/library/hello@{index['digest']}"
    image = {"name": name, "digest": index["digest"], "media_type": index["mediaType"], "platform": "linux/amd64"}
    return {**image, "blobs": blobs}, www.root / access.blob_path(layer["digest"])


@pytest.mark.parametrize("suite", containerd_binaries.SUITES)
def test_containerd_takes_one_platform_of_an_index_under_its_digest(www, tmp_path_factory, monkeypatch, suite):
    binary, home = containerd_binaries.binary(suite), tmp_path_factory.mktemp("c")
    plugins = ["io.containerd.grpc.v1.cri", "io.containerd.nri.v1.nri", "io.containerd.internal.v1.opt"]
    host.write(home / "config.toml", f"version = 2\ndisabled_plugins = {json.dumps(plugins)}\n")
    places = {"config": "config.toml", "root": "root", "state": "state", "address": "socket"}
    daemon, ctr = Daemon(home, "containerd"), [str(binary.with_name("ctr")), f"--address={home}/socket", "-n=k8s.io"]
    daemon.start(["unshare", "--mount", "--net", binary, *(f"--{name}={home / path}" for name, path in places.items())])
    monkeypatch.setattr(node_images, "_ctr", lambda: ctr)
    try:
        host.wait_for((home / "socket").exists, "containerd")
        image, layer = served_image(www)
        content = layer.read_bytes()
        layer.write_bytes(content.replace(b"hello", b"jello"))
        with pytest.raises(Refusal, match="is damaged"):
            node_images.load(base=www.url, image=image)
        assert host.run([*ctr, "images", "list", "-q"]).stdout == ""
        layer.write_bytes(content)
        node_images.load(base=www.url, image=image)
        assert host.run([*ctr, "images", "check", "-q"]).stdout.split() == [image["name"]]
    finally:
        daemon.stop()
