"""An ordinary user builds a bundle for Debian 13 from Debian's own archive, and a node that cannot reach that uses it.

The builder runs in this machine's network. The lab's toolkit and images are served to it on the loopback address.
"""

import re
import socket
import sys

import pytest

from tests.integration.offline import Builder, Site, remove_images
from tests.lab import debian_archive, host, images, profiles, real_debian
from tests.lab.daemon import Daemon
from tests.lab.registry import Registry
from tests.real.test_nvidia import assert_serves, fleet  # noqa: F401


@pytest.fixture(scope="module")
def profile():
    return "debian13-real"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def sources(fleet):  # noqa: F811
    """Give a builder, and the variables that lead it to the stand-ins."""
    lab, port = fleet.lab, free_port()
    registry, web = Registry(lab.state / "registry", f"127.0.0.1:{free_port()}"), Daemon(lab.state, "loopback")
    builder = Builder(lab, registry, in_the_lab=False)
    try:
        web.start([sys.executable, "-m", "http.server", "--bind", "127.0.0.1", "-d", lab.web.root, str(port)])
        registry.start()
        registry.push([images.archive(), images.of_kit("nvidia")])
        yield builder, {"nvidia_toolkit_repo_url": f"http://127.0.0.1:{port}/nvidia/libnvidia-container"}
    finally:
        web.stop()
        registry.stop()
        builder.remove()


def test_the_driver_installs_under_debians_own_signatures(fleet, profile, sources, tmp_path):  # noqa: F811
    (builder, variables), site = sources, Site(fleet.lab)
    lines = "\n".join(debian_archive.sources("trixie", "main contrib non-free non-free-firmware"))
    fleet.sh("n1", f"echo '{lines}' >/etc/apt/sources.list; rm /etc/apt/trusted.gpg.d/lab-*")
    fleet.play("audit", audit_kinds=builder.kinds, audit_report_dir=tmp_path)
    remove_images(fleet, "n1")
    built = builder.build(**variables)
    assert int(re.search(r"largest process: (\d+) MiB", built.output)[1]) < 500
    fleet.lab.web.stop()
    site.unpack(builder.home / "bundle")
    site.serve()
    variables["accel_bundle"] = site.url + re.search(r"#sha256=\w+", built.output)[0]

    # The manifest vouches for every byte, so only apt can object to a node that lacks Debian's keys.
    keys = "/etc/apt/trusted.gpg.d /usr/share/keyrings"
    fleet.sh("n1", f"for each in {keys}; do mv $each $each.away; done")
    refused = fleet.play("node_setup", **variables)
    fleet.sh("n1", f"for each in {keys}; do mv $each.away $each; done")
    assert (refused.verdicts, "Missing key" in refused.output) == ({"n1": "REFUSED"}, True)

    assert fleet.succeed("node_setup", **variables).verdicts == {"n1": "verified"}
    parts = real_debian.parts(profiles.find(profile).system)
    assert_serves(fleet, parts.old_kernel, parts.driver)
    host.say(built.output[built.output.index("Solving for") : built.output.index("PLAY RECAP")])
