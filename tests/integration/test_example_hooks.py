"""The hooks in examples/hooks, as a built collection has them, with a real Alertmanager. The tests run in order."""

import hashlib
import json
import tarfile
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.integration.fleet import KERNEL, NEW_KERNEL
from tests.lab import debs, host, host_packages, inventory, network, prometheus
from tests.lab.daemon import Daemon

pytestmark = pytest.mark.long

HOOKS = {
    "before_drain": "silence_alerts.yml",
    "drained": "flash_firmware.yml",
    "before_release": "end_silence.yml",
    "finished": "post_summary.yml",
}
ALERTMANAGER = f"{network.GATEWAY}:9093"
OTHERS_SILENCES = {("n1", "ops"), ("n10", "accel-nodes")}
TOKEN = "made-up-token"
MSTFLINT = "/var/lib/lab/mstflint"
OLD_FIRMWARE, NEW_FIRMWARE, PSID = "28.39.1002", "28.43.1014", "MT_0000000838"
OUTDATED, CURRENT = "0000:25:00.0", "0000:35:00.0"


class Alertmanager:
    def __init__(self, lab):
        self.lab = lab

    def ask(self, path, body=None):
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(f"http://{ALERTMANAGER}/api/v2/{path}", data)
        request.add_header("Content-Type", "application/json")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with self.lab.network.entered(), opener.open(request) as answer:
            return json.loads(answer.read() or "null")

    def is_up(self):
        try:
            return bool(self.ask("status"))
        except OSError:
            return False

    def silence(self, node, author):
        labels = {"node": node, "alertname": "Another"}
        matchers = [{"name": name, "value": value, "isRegex": False} for name, value in labels.items()]
        times = {"startsAt": "2020-01-01T00:00:00Z", "endsAt": "2100-01-01T00:00:00Z"}
        self.ask("silences", {"matchers": matchers, "createdBy": author, "comment": "Not the run's", **times})

    def active_silences(self):
        active = [each for each in self.ask("silences") if each["status"]["state"] == "active"]
        matchers = [(matcher, each["createdBy"]) for each in active for matcher in each["matchers"]]
        return {(matcher["value"], author) for matcher, author in matchers if matcher["name"] == "node"}

    def state_of_an_alert(self, node):
        self.ask("alerts", [{"labels": {"alertname": "NodeDown", "node": node}}])
        return next(each["status"]["state"] for each in self.ask("alerts") if each["labels"]["node"] == node)


@pytest.fixture(scope="module")
def alertmanager(fleet):
    lab = fleet.lab
    config = lab.state / "alertmanager.yml"
    config.write_text(json.dumps({"route": {"receiver": "nobody"}, "receivers": [{"name": "nobody"}]}))
    options = [f"--config.file={config}", f"--storage.path={lab.state}/alerts", f"--web.listen-address={ALERTMANAGER}"]
    server, client = Daemon(lab.state, "alertmanager"), Alertmanager(lab)
    server.start(lab.network.command([*prometheus.alertmanager(), *options, "--cluster.listen-address="]))
    fleet.wait(lambda: server.require_running() or client.is_up(), "Alertmanager")
    for node, author in OTHERS_SILENCES:
        client.silence(node, author)
    yield client
    server.stop()


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
        self.server.posts.append(text.strip().splitlines())
        self.send_response(200 if self.path == f"/{TOKEN}" else 404)
        self.end_headers()


@pytest.fixture
def chat(fleet):
    with fleet.lab.network.entered():
        server = HTTPServer((network.GATEWAY, 0), Webhook)
    server.posts, server.url = [], f"http://{network.GATEWAY}:{server.server_port}/{TOKEN}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture(scope="module")
def shipped(fleet, tmp_path_factory):
    """The directory of the examples, out of a built collection."""
    directory = tmp_path_factory.mktemp("built")
    fleet.lab.run(["ansible-galaxy", "collection", "build", "--output-path", directory], check=True)
    with tarfile.open(next(directory.glob("*.tar.gz"))) as archive:
        for name in HOOKS.values():
            (directory / name).write_bytes(archive.extractfile(f"examples/hooks/{name}").read())
    return directory


@pytest.fixture(scope="module", autouse=True)
def serving(fleet):
    fleet.succeed("node_setup", kernel_version=KERNEL, rocm_version="6.4.3")
    node = fleet.lab.node("n1")
    node.remote.upload(debs.STANDINS / "rdma/mstflint.py", "/usr/local/bin/mstflint", 0o755)
    node.run(f"mkdir -p {MSTFLINT} && touch {MSTFLINT}/calls")
    for device, version in ((OUTDATED, OLD_FIRMWARE), (CURRENT, NEW_FIRMWARE)):
        node.run(f"cat > {MSTFLINT}/{device}", input=json.dumps({"version": version, "psid": PSID}))


def image(directory, version=NEW_FIRMWARE, psid=PSID):
    """Write a firmware image, and return the variables that name it."""
    path = directory / "firmware.bin"
    path.write_text(json.dumps({"version": version, "psid": psid}))
    return {"site_firmware_image": path, "site_firmware_sha256": hashlib.sha256(path.read_bytes()).hexdigest()}


@pytest.fixture
def site(shipped, alertmanager, chat, tmp_path):
    """The variables of a site that uses all four examples, and wants a new kernel."""
    (tmp_path / "webhook").write_text(chat.url)  # Ansible prints its command line
    return {
        "kernel_version": NEW_KERNEL,
        "rocm_version": "6.4.3",
        "accel_hooks": {hook: shipped / name for hook, name in HOOKS.items()},
        "site_alertmanager_url": f"http://{ALERTMANAGER}",
        "site_chat_webhook": f"{{{{ lookup('file', '{tmp_path}/webhook') }}}}",
        "site_firmware_devices": [OUTDATED, CURRENT],
        "site_firmware_version": NEW_FIRMWARE,
        **image(tmp_path),
    }


def calls(fleet):
    return [line.split() for line in fleet.sh("n1", f"cat {MSTFLINT}/calls").splitlines()]


def burnt(fleet):
    return [call[1] for call in calls(fleet) if call[-1] == "burn"]


def lose_ssh(fleet, seconds):
    node = fleet.lab.node("n1")
    node.console("systemctl stop ssh")
    sockets = list(inventory.control_path_directory(fleet.lab.state).iterdir())
    assert sockets
    for socket in sockets:
        host.run(["ssh", "-F", "/dev/null", "-S", socket, "-O", "exit", node.address], check=False)
    time.sleep(seconds)
    node.console("systemctl start ssh")


def test_check_mode_posts_and_silences_nothing(fleet, site, alertmanager, chat):
    assert fleet.succeed("rolling_upgrade", "--check", **site).verdicts == {"n1": "would change"}
    assert (chat.posts, alertmanager.active_silences(), calls(fleet)) == ([], OTHERS_SILENCES, [])


@pytest.mark.parametrize(
    ("flaw", "task"),
    [
        (lambda _: {"site_firmware_sha256": "0" * 64}, "Check the image's digest"),
        (lambda directory: image(directory, version="28.41.1000"), "Check the image's version"),
        (lambda directory: image(directory, psid="MT_0000000970"), "Check that the image has each adapter's PSID"),
    ],
    ids=["digest", "version", "PSID"],
)
def test_a_wrong_image_is_not_flashed_and_the_chat_hears_of_it(fleet, site, alertmanager, chat, tmp_path, flaw, task):
    run = fleet.play("rolling_upgrade", **site | flaw(tmp_path))
    assert (run.status, run.verdicts, burnt(fleet)) == (2, {"n1": "FAILED"}, [])
    assert task in fleet.reason("n1")
    assert chat.posts == [["accel.nodes: the upgrade has stopped.", "FAILED: 1", "Look at n1."]]
    assert alertmanager.state_of_an_alert("n1") == "suppressed"


def test_an_upgrade_flashes_without_ssh_and_ends_the_silences_of_earlier_runs(fleet, site, alertmanager, chat):
    fleet.sh("n1", f"touch {MSTFLINT}/hold")
    process = fleet.start("rolling_upgrade", "-vvvv", **site)
    seen = fleet.read_until(process, "ASYNC POLL")
    lose_ssh(fleet, seconds=15)
    fleet.sh("n1", f"rm {MSTFLINT}/hold")
    run = fleet.finish(process, seen)
    assert (run.status, burnt(fleet)) == (0, [OUTDATED])
    assert "Connection refused" in run.output.partition("ASYNC POLL")[2].partition("ASYNC OK")[0]
    assert TOKEN not in run.output
    assert chat.posts == [["accel.nodes: the upgrade has finished.", "verified: 1"]]
    assert (alertmanager.active_silences(), alertmanager.state_of_an_alert("n1")) == (OTHERS_SILENCES, "active")
    fleet.assert_serves("n1", NEW_KERNEL, "6.4.3")


def test_the_real_mstflint_takes_each_command_line(fleet, tmp_path):
    """It is given files that do not exist, so it stops at opening them, which comes after its options."""
    lines = {tuple(tmp_path / "none" if word[0] in "0/" else word for word in call) for call in calls(fleet)}
    assert len(lines) == 3
    for line in lines:
        answer = host.run([host_packages.files("mstflint") / "usr/bin/mstflint", *line], check=False)
        assert "-E- Cannot open " in answer.stdout + answer.stderr


def test_with_the_firmware_there_and_no_silence_nothing_is_done(fleet, site):
    boot = fleet.boot_id("n1")
    del site["accel_hooks"]["before_drain"]
    site["site_firmware_image"].unlink()
    for state in ("drained", "released"):
        fleet.succeed("maintenance", **site, accel_maintenance=state)
    assert (burnt(fleet), fleet.boot_id("n1")) == ([OUTDATED], boot)


def test_firmware_that_an_earlier_run_flashed_is_loaded(fleet, site):
    boot = fleet.boot_id("n1")
    pending = {"version": NEW_FIRMWARE, "psid": PSID, "burnt_in_boot": f"{boot}\n", "replaced": OLD_FIRMWARE}
    fleet.lab.node("n1").run(f"cat > {MSTFLINT}/{OUTDATED}", input=json.dumps(pending))
    fleet.succeed("maintenance", **site, accel_maintenance="drained")
    assert burnt(fleet) == [OUTDATED] and fleet.boot_id("n1") != boot
    fleet.succeed("maintenance", **site, accel_maintenance="released")


def test_a_webhook_that_refuses_fails_the_run_and_stays_secret(fleet, site, chat, tmp_path):
    (tmp_path / "webhook").write_text(f"{chat.url}-revoked")
    run = fleet.play("rolling_upgrade", "-vvv", **site)
    assert (run.status, "(status 404;" in run.output, TOKEN in run.output) == (2, True, False)
