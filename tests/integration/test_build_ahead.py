"""Building ahead with the real DKMS, systemd and overlays, on DKMS 3.0 and 3.2, and with RPM packages."""

import json

import pytest

from tests.integration.fleet import KERNEL, NEW_KERNEL

pytestmark = pytest.mark.long

PROFILES = ["ubuntu2204-h100-ib", "debian13-mi300x", "rocky9-mi210"]
UNIT = "accel-nodes-build.service"
LEFT = f"ls -d /run/accel-nodes-build /var/tmp/*{UNIT}* 2>/dev/null || true"
SOURCE = "/usr/src/site-1.0"
# A site's own module. Each compilation gives another file, and the scripts say where they have run.
SITE = {
    "dkms.conf": """PACKAGE_NAME=site
PACKAGE_VERSION=1.0
BUILT_MODULE_NAME[0]=site
DEST_MODULE_LOCATION[0]=/updates/dkms
MAKE[0]=false
MAKE[1]="sh build.sh $kernelver"
MAKE_MATCH[1]=.
PRE_BUILD=before.sh
POST_BUILD="after.sh $kernelver"
""",
    "before.sh": "#!/bin/sh\necho configured >config.h\n",
    "build.sh": """set -e
test -f config.h
[ ! -f extra.sh ] || . ./extra.sh
where=ahead; [ ! -d /boot/grub ] || where=drain
printf '.section .modinfo, "a"\\n.asciz "version=1.0"\\n.asciz "where=%s"\\n.asciz "vermagic=%s "\\n' $where $1 |
    as -o site.ko
""",
    "after.sh": "#!/bin/sh\nmkdir -p /usr/src/site-headers && cp config.h /usr/src/site-headers/$1\n",
}


@pytest.fixture(scope="module", autouse=True)
def serving(fleet):
    fleet.succeed("node_setup")


class Site:
    """The site's module on one node, and the node's operations on it."""

    def __init__(self, fleet, host):
        self.fleet, self.host = fleet, host
        self.kernel = self.sh("uname -r")

    def sh(self, command):
        return self.fleet.sh(self.host, command)

    def write(self, name, text):
        self.fleet.lab.node(self.host).run(f"mkdir -p {SOURCE}; cd {SOURCE}; cat >{name}; chmod +x {name}", input=text)

    def call(self, name, **args):
        operations = json.dumps({"operations": [{"name": name, "args": args}]})
        tree = self.fleet.lab.state / "answers"
        self.fleet.lab.run(["ansible", self.host, "-m", "accel.nodes._node", "-a", operations, "-t", tree], check=True)
        return json.loads((tree / self.host).read_text())["answers"][0]

    def start(self, lifetime=600, run_id="one"):
        work = {"due": {"site": [self.kernel]}, "kernels": [self.kernel], "unpack": {}, "leaving": []}
        return self.call("start_build_ahead", **work, run_id=run_id, lifetime=lifetime)

    def ahead(self, **options):
        self.start(**options)
        return self.call("wait_build_ahead", seconds=60)

    def install(self):
        """Do the drain's part, and return where the installed module was compiled."""
        status = self.call("build", names=["site"], kernel=self.kernel, fallback=None, rebuilt=["site"])
        assert (status["running"], status["error"]) == (False, None)
        return self.sh("modinfo -F where site")


@pytest.fixture(params=["n1", "n2"])
def site(fleet, request):
    made = Site(fleet, request.param)
    for name, text in SITE.items():
        made.write(name, text)
    made.sh("dkms install site/1.0 && rm -r /usr/src/site-headers")
    yield made
    made.call("stop_build_ahead")
    made.sh("dkms remove site/1.0 --all; rm -rf /usr/src/site-* /etc/dkms/site.conf /usr/local/bin/gcc")


def test_nothing_changes_until_dkms_installs_the_build_and_runs_its_last_script(fleet, site):
    tree = "find /var/lib/dkms /lib/modules/ -printf '%p %T@\\n'"
    before = fleet.everything(site.host), site.sh(tree)
    assert site.ahead() == {"running": False, "step": "", "error": None, "obstacle": None}
    assert (fleet.everything(site.host), site.sh(tree)) == before
    process = site.sh(f"systemctl show --value -p MainPID {UNIT}")
    assert "SCHED_IDLE" in site.sh(f"chrt -p {process}") and site.sh(f"ionice -p {process}") == "idle"
    assert int(site.sh(f"systemctl show --value -p MemoryMax {UNIT}")) <= 64 << 30

    assert site.install() == "ahead"
    assert site.sh(f"cat /usr/src/site-headers/{site.kernel}") == "configured"
    assert site.sh("modinfo -F signer site") == site.sh(
        "modinfo -F signer $(ls /lib/modules/*/updates/dkms/* | head -1)"
    )
    assert site.sh(LEFT) == ""


@pytest.mark.parametrize(
    "change",
    [
        f"echo '# patched' >>{SOURCE}/build.sh",
        "echo '# patched' >>/lib/modules/$(uname -r)/build/Makefile",
        "echo 'exit 1' >/usr/local/bin/gcc",
        "echo STRIP[0]=no >/etc/dkms/site.conf",
        "mkdir -p /usr/src/site-rdma/default && echo symbols >/usr/src/site-rdma/default/Module.symvers",
    ],
    ids=["source", "headers", "compiler", "options", "symbols"],
)
def test_a_build_is_not_used_once_an_input_has_changed(site, change):
    assert site.ahead()["obstacle"] is None
    site.sh(change)
    assert site.install() == "drain"


def test_a_build_that_writes_to_the_system_does_not_reach_it_and_is_made_again(site):
    site.write("extra.sh", "sleep 0.1; touch /usr/src/site-firmware; sleep 0.1\n")
    assert "it writes /usr/src/site-firmware" in site.ahead()["obstacle"]
    assert site.sh("ls -d /usr/src/site-*") == SOURCE
    assert site.install() == "drain"


def test_a_build_in_which_a_probe_was_killed_for_memory_proves_nothing(site):
    site.write("extra.sh", "sleep 3; (head -c 2G /dev/zero | tail) >/dev/null 2>&1 || true\n")
    site.start()
    site.sh(f"systemctl set-property --runtime {UNIT} MemoryMax=200M")
    assert "memory" in site.call("wait_build_ahead", seconds=60)["obstacle"]
    site.write("extra.sh", "")
    assert site.install() == "drain"


def test_only_a_compilers_error_is_a_verdict_and_the_next_run_tries_again(site):
    site.write("extra.sh", "echo 'site.c:1:1: error: unknown type name'; exit 1\n")
    assert site.ahead()["error"].endswith("site.c:1:1: error: unknown type name")
    site.write("extra.sh", "no-such-compiler\n")
    progress = site.ahead(run_id="two")
    assert progress["error"] is None and "no-such-compiler: not found" in progress["obstacle"]


@pytest.mark.parametrize("site", ["n1"], indirect=True)
@pytest.mark.parametrize("end", ["time", "power cut"])
def test_an_abandoned_build_leaves_nothing(fleet, site, end):
    site.write("extra.sh", "sleep 600\n")
    site.start(lifetime=5 if end == "time" else 600)
    assert len(site.sh(LEFT).split()) == 2
    if end == "power cut":
        fleet.lab.node("n1").stop()
        fleet.lab.node("n1").start()
    fleet.wait(lambda: not site.sh(LEFT), "systemd to remove the build", timeout=30)
    assert "was ended" in site.call("wait_build_ahead")["obstacle"]


@pytest.mark.parametrize(
    ("host", "variables", "builds"),
    [
        ("n1", {"kernel_version": NEW_KERNEL, "nvidia_driver_version": "580.178.04"}, ["mlnx-ofed-kernel", "nvidia"]),
        ("n3", {"rocm_version": "7.0.2"}, ["amdgpu"]),
    ],
)
def test_an_upgrade_installs_what_it_has_built_from_the_new_packages(fleet, host, variables, builds):
    run = fleet.succeed("rolling_upgrade", "--limit", host, **variables)
    assert run.verdicts == {host: "verified"} and "not all was built ahead" not in run.output
    log, kernel = fleet.sh(host, "cat /var/lib/accel-nodes/job.log"), fleet.sh(host, "uname -r")
    assert all(f"/kept/{kernel}/{name}/build" in log for name in builds)
    assert "build.sh" not in log
    if host == "n1":
        assert f"/kept/{KERNEL}/nvidia/build" in log  # for the fallback
        assert kernel in fleet.sh(host, "modinfo -F rdma_core nvidia-peermem")
