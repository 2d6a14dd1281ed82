"""The lab's BMC keeps the differences between vendors, and fails as BMCs do."""

import base64
import hashlib
import http.client
import json
import ssl
import time
from contextlib import closing

import pytest

from tests.lab import LabError, host
from tests.lab.bmc import SHAPES, Dropped, Service, Switch, Unreachable, serve, sushy_tools

ROOT = "/redfish/v1"
SESSIONS = f"{ROOT}/SessionService/Sessions"
UUID = "00112233-4455-4677-8899-aabbccddeeff"
SERIAL = "HOST001"
JSON = {"Content-Type": "application/json"}
BASIC = {"Authorization": "Basic " + base64.b64encode(b"admin:lab-bmc-password").decode()}

every_shape = pytest.mark.parametrize("shape", SHAPES)


class Bench:
    def __init__(self, shape, serial=SERIAL):
        self.now = 1_700_000_000.0
        self.server = Switch()
        self.service = Service(self.server, lambda: self.now, shape, uuid=UUID, serial=serial)
        self.system = self.service.shape.system

    def wait(self, seconds):
        self.now += seconds
        self.service.tick()

    def send(self, method, path, body=None, headers=BASIC):
        return self.service.handle(method, path, headers | JSON, json.dumps(body).encode())

    def get(self, path):
        response = self.send("GET", path)
        assert response.status in (200, 202), response
        return response.json()

    def members(self, path):
        page = self.get(path)
        listed = [each if "Id" in each else self.get(each["@odata.id"]) for each in page["Members"]]
        return listed + (self.members(page["Members@odata.nextLink"]) if "Members@odata.nextLink" in page else [])

    def log_in(self, password="lab-bmc-password"):
        return self.send("POST", SESSIONS, {"UserName": "admin", "Password": password}, {})

    def reset(self, kind):
        target = self.get(self.system)["Actions"]["#ComputerSystem.Reset"]["target"]
        return self.send("POST", target, {"ResetType": kind})

    def power(self):
        return self.get(self.system)["PowerState"]

    def entries(self, log="events"):
        return self.members(f"{self.service.logs.named(log).path}/Entries")

    def firmware(self):
        return {each["Id"]: each["Version"] for each in self.members(f"{ROOT}/UpdateService/FirmwareInventory")}

    def tasks(self):
        return self.members(f"{ROOT}/TaskService/Tasks")


def links_in(value):
    if isinstance(value, dict):
        yield from (
            value[key] for key in ("@odata.id", "@Redfish.ActionInfo", "Members@odata.nextLink") if key in value
        )
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from links_in(each)


def crawl(bench):
    found, pending = {}, [ROOT]
    while pending:
        if (path := pending.pop()) not in found:
            found[path] = bench.send("GET", path)
            pending += links_in(found[path].json())
    return found


@every_shape
def test_every_link_leads_somewhere_and_two_runs_agree(shape):
    benches = Bench(shape), Bench(shape)
    for bench in benches:
        bench.log_in()
        bench.service.start_update("bios", "9", at_next_boot=True)
        bench.service.start_other_task()
    found = crawl(benches[0])
    assert [each.status for each in found.values() if each.status > 202] == ([500] * 3 if shape == "gb200" else [])
    assert found == crawl(benches[1])


@pytest.mark.parametrize(
    ("shape", "serial_in", "uuid"),
    [
        ("dell", ["SKU"], UUID),
        ("hpe", ["SerialNumber"], UUID.upper()),
        ("lenovo", ["SerialNumber"], UUID),
        ("supermicro", ["SerialNumber"], UUID.upper()),
        ("dgx", ["SerialNumber"], UUID.upper()),
        ("gb200", [], UUID),
    ],
)
def test_where_the_identity_stands(shape, serial_in, uuid):
    bench = Bench(shape)
    system = bench.get(bench.system)
    assert ([key for key, value in system.items() if value == SERIAL], system["UUID"]) == (serial_in, uuid)
    bench.service.identity.swapped = True
    assert bench.get(bench.system)["UUID"].lower() == "33221100-5544-7746-8899-aabbccddeeff"


@pytest.mark.parametrize("shape", ["dgx", "gb200"])
def test_the_gpu_board_is_a_system_that_cannot_be_reset(shape):
    bench = Bench(shape)
    bench.service.tree.board_first = True
    board, own = bench.members(f"{ROOT}/Systems")
    assert ("Actions" in board, "Actions" in own) == (False, True)
    assert bench.send("POST", f"{board['@odata.id']}/Actions/ComputerSystem.Reset", {"ResetType": "On"}).status == 404


def test_sessions_are_few_and_expire_when_idle():
    bench = Bench("supermicro")
    assert [bench.send("GET", path, headers={}).status for path in (f"{ROOT}/", bench.system)] == [200, 401]
    logins = [bench.log_in() for _ in range(5)]
    assert [login.status for login in logins] == [201, 201, 201, 201, 503]
    used, idle = ({"x-auth-token": login.headers["X-Auth-Token"]} for login in logins[:2])
    assert bench.send("DELETE", logins[2].headers["Location"], headers=used).status == 204
    assert bench.service.open_sessions == 3
    for _ in range(2):
        bench.wait(200)
        assert bench.send("GET", bench.system, headers=used).status == 200
    assert (bench.send("GET", bench.system, headers=idle).status, bench.service.open_sessions) == (401, 1)


def test_wrong_passwords_lock_the_right_one_out_for_a_while():
    bench = Bench("supermicro")
    refusals = [bench.log_in("wrong") for _ in range(3)]
    assert bench.log_in() == refusals[0]
    assert bench.send("GET", bench.system).status == 401
    bench.wait(30)
    assert bench.log_in().status == 201
    assert [entry["Severity"] for entry in bench.entries("logins")[1:5]] == ["Warning"] * 3 + ["OK"]


@every_shape
def test_the_power_follows_after_a_delay(shape):
    bench, seen = Bench(shape), []
    for kind in ("ForceOff", "On"):
        assert bench.reset(kind).status == bench.service.shape.reset.accepted
        seen.append(bench.power())
        bench.wait(2)
        seen.append(bench.power())
    assert seen == (["PoweringOff", "Off", "PoweringOn", "On"] if shape == "gb200" else ["On", "Off", "Off", "On"])
    assert (bench.service.resets, bench.server.boots) == (["ForceOff", "On"], 1)


@pytest.mark.parametrize(("shape", "status"), [("dell", 409), ("hpe", 400), ("lenovo", 204)])
def test_an_on_that_comes_too_soon_leaves_the_server_off(shape, status):
    bench = Bench(shape)
    bench.reset("ForceOff")
    assert bench.reset("On").status == status
    bench.wait(60)
    assert (bench.power(), bench.reset("ForceOff").status) == ("Off", status)


def test_a_restart_never_shows_off_and_a_cycle_does():
    bench = Bench("dell")
    for kind, halfway in (("ForceRestart", "On"), ("PowerCycle", "Off")):
        bench.reset(kind)
        bench.wait(2)
        assert bench.power() == halfway
        bench.wait(2)
    assert (bench.power(), bench.server.boots) == ("On", 2)


@pytest.mark.parametrize(("knob", "kind"), [("is_stuck", "ForceOff"), ("ignores_graceful", "GracefulShutdown")])
def test_an_accepted_reset_may_do_nothing(knob, kind):
    bench = Bench("dgx")
    setattr(bench.service.power, knob, True)
    location = bench.reset(kind).headers["Location"]
    bench.wait(60)
    task = bench.get(location)
    assert (bench.power(), task["TaskState"], task["TaskStatus"]) == ("On", "Exception", "OK")


def test_bad_requests_change_nothing():
    bench = Bench("hpe")
    target = bench.service.tree.reset_target
    assert [bench.reset(kind).status for kind in ("PowerCycle", None, ["On"])] == [400] * 3
    assert bench.service.handle("POST", target, BASIC, b'{"ResetType": "ForceOff"}').status == 415
    assert bench.service.handle("POST", target, BASIC | JSON, b"{").status == 400
    assert bench.send("PATCH", bench.system, {}).status == 405
    assert bench.send("GET", bench.system, headers={"Authorization": "Basic ?a"}).status == 401
    queries = ("$expand=.", "$skip=9", "$top=x")
    assert [bench.send("GET", f"{ROOT}/Systems?{query}").status for query in queries] == [501, 400, 400]
    assert bench.service.resets == []


def test_the_failures_that_a_test_can_ask_for():
    bench = Bench("dell")
    service = bench.service
    service.down = True
    with pytest.raises(Unreachable):
        bench.power()
    service.down, service.busy_for = False, 2
    assert [bench.send("GET", ROOT).status for _ in range(3)] == [503, 503, 200]
    assert service.requests == [("GET", ROOT)] * 3
    service.lockdown = True
    assert (bench.log_in().status, bench.reset("ForceOff").status, service.resets) == (201, 400, [])
    service.lockdown, service.drop_next_write = False, True
    assert bench.log_in().status == 201
    with pytest.raises(Dropped):
        bench.reset("ForceOff")
    bench.wait(2)
    assert (bench.power(), bench.reset("On").status) == ("Off", 204)
    service.forbidden = "html"
    assert bench.send("GET", bench.system).body.startswith(b"<html>")


@every_shape
def test_ids_start_again_after_a_clear(shape):
    bench = Bench(shape)
    bench.service.clear_log()
    bench.service.add_log_entry("Critical", "A DIMM failed.")
    assert [(each["Id"], each["Severity"]) for each in bench.entries()] == [("1", "Critical")]


def test_pages_and_links_hold_the_same_entries():
    bench = Bench("dell")
    first = bench.get(f"{bench.service.logs.named('Lclog').path}/Entries")
    assert (len(first["Members"]), first["Members@odata.count"], first["Members"][0]["Id"]) == (50, 122, "122")
    whole = bench.entries()
    bench.service.page_size, bench.service.logs.links_only = 1, True
    assert bench.entries() == whole


def test_a_new_event_is_not_always_a_new_last_id():
    hpe, gb200, dell = Bench("hpe"), Bench("gb200"), Bench("dell")
    dell.service.logs.named("events").capacity = 2
    for bench in (hpe, gb200, dell):
        for _ in range(2):
            bench.service.add_log_entry("Critical", "A DIMM failed.")
    assert [each["Oem"]["Hpe"]["Count"] for each in hpe.entries()] == [1, 1, 2]
    assert [each["Id"] for each in gb200.entries()][:6] == ["1", "10", "11", "12", "13", "2"]
    assert [each["Id"] for each in dell.entries()] == ["2", "1"]


def test_a_sound_boot_writes_to_logs():
    hpe, gb200 = Bench("hpe"), Bench("gb200")
    for bench in (hpe, gb200):
        bench.service.note_boot()
    assert [(each["Severity"], "Message" in each) for each in hpe.entries("Event")] == [("Warning", False)] * 2
    assert [each["Id"] for each in gb200.entries("PostCodes")] == ["B2-1", "B2-2", "B1-1", "B1-2"]


def test_dell_lists_a_part_under_three_prefixes():
    bench = Bench("dell")
    bench.service.set_firmware("bios", "2.5.0")
    assert [name for name in bench.firmware() if "BIOS" in name] == [
        f"{prefix}__BIOS.Setup.1-1" for prefix in ("Current-159-2.5.0", "Installed-159-2.5.0", "Previous-159-2.4.1")
    ]


@every_shape
def test_a_pending_bios_change_applies_at_the_next_boot(shape):
    bench = Bench(shape)
    name, value = bench.service.shape.bios.example
    path = bench.get(bench.system)["Bios"]["@odata.id"]
    bios = bench.get(path)
    pending = bios["@Redfish.Settings"]["SettingsObject"]["@odata.id"]
    idle = {"dell": {}, "gb200": {}, "supermicro": None}.get(shape, bios["Attributes"])
    assert bench.get(pending).get("Attributes") == idle
    bench.service.stage_bios(name, value)
    assert bench.get(pending)["Attributes"] == (idle or {}) | {name: value}
    assert bench.get(path)["Attributes"][name] != value
    bench.reset("ForceRestart")
    bench.wait(2)
    assert bench.get(path)["Attributes"][name] == value


def test_a_patch_needs_a_job_on_dell_and_if_match_on_dgx():
    dell, dgx = Bench("dell"), Bench("dgx")
    for bench, headers, status in ((dell, {}, 204), (dgx, {}, 428), (dgx, {"If-Match": "*"}, 204)):
        bios = bench.service.shape.bios
        response = bench.send("PATCH", bios.pending_path, {"Attributes": dict([bios.example])}, BASIC | headers)
        assert response.status == status
        bench.service.note_boot()
    assert (bool(dell.service.bios.pending), bool(dgx.service.bios.pending)) == (True, False)


@pytest.mark.parametrize("shape", ["dell", "hpe", "lenovo", "dgx"])
def test_sound_siblings_differ_in_their_bios_attributes(shape):
    assert Bench(shape).service.bios.attributes != Bench(shape, "HOST002").service.bios.attributes


@pytest.mark.parametrize(
    ("shape", "name", "state"),
    [
        ("dell", "Firmware Update: BIOS", "Starting"),
        ("lenovo", "Task 1", "Pending"),
        ("supermicro", "BIOS Update", "Pending"),
        ("gb200", "Task 1", "Stopping"),
    ],
)
def test_a_scheduled_update_runs_in_the_next_boot(shape, name, state):
    bench = Bench(shape)
    bench.service.start_update("bios", "9.9", at_next_boot=True)
    assert [(task["Name"], task["TaskState"]) for task in bench.tasks()] == [(name, state)]
    bench.service.note_boot()
    assert bench.tasks()[0]["TaskState"] == "Running"
    bench.wait(300)
    assert bench.tasks()[0]["TaskState"] == "Completed"
    assert "9.9" in bench.firmware().values()


def test_hpe_shows_an_update_outside_the_task_service():
    bench = Bench("hpe")
    bench.service.start_update("bios", "9.9")
    assert (bench.tasks(), bench.get(f"{ROOT}/UpdateService")["Oem"]["Hpe"]["State"]) == ([], "Updating")


def test_a_completed_update_is_written_and_does_not_run_yet():
    bench = Bench("lenovo")
    bench.service.finish_task(bench.service.start_update("bios", "9.9"))
    assert [name for name, version in bench.firmware().items() if version == "9.9"] == ["UEFI-Pending"]
    bench.service.note_boot()
    assert [name for name, version in bench.firmware().items() if version == "9.9"] == ["UEFI"]


def test_a_power_cut_ruins_a_running_update_and_no_other_task():
    bench = Bench("gb200")
    update = bench.service.start_update("gpu", "9.9")
    bench.service.start_other_task()
    bench.reset("ForceOff")
    bench.wait(2)
    assert [task["TaskState"] for task in bench.tasks()] == ["Exception", "Running"]
    assert bench.service.tasks.interrupted == [update]


def over_https(endpoint, method, path, body=None, headers=BASIC):
    context = ssl.create_default_context(cafile=endpoint.ca_file)
    with closing(
        http.client.HTTPSConnection(endpoint.url.removeprefix("https://"), context=context, timeout=30)
    ) as link:
        link.connect()
        assert hashlib.sha256(link.sock.getpeercert(binary_form=True)).hexdigest() == endpoint.fingerprint
        link.request(method, path, body and json.dumps(body), headers | JSON)
        response = link.getresponse()
        return response.status, json.loads(response.read() or "null")


def live(server):
    service = Service(server, time.time, "dell", uuid=UUID, serial=SERIAL)
    service.power.delay = 0.01
    return service


def test_over_https_the_power_changes_without_a_further_request(tmp_path):
    server = Switch()
    with serve(service := live(server), tmp_path) as bmc:
        assert over_https(bmc, "GET", service.shape.system)[1]["UUID"] == UUID
        service.drop_next_write = True
        with pytest.raises(ConnectionError):
            over_https(bmc, "POST", service.tree.reset_target, {"ResetType": "ForceOff"})
        host.wait_for(lambda: not server.is_on, "the power", timeout=30, interval=0.01)
        assert over_https(bmc, "POST", service.tree.reset_target, {"ResetType": "On"}) == (204, None)
        service.down = True
        with pytest.raises(OSError):
            over_https(bmc, "GET", ROOT)


def test_a_factory_certificate_fails_even_as_its_own_ca(tmp_path):
    with serve(live(Switch()), tmp_path, self_signed=True) as bmc, pytest.raises(ssl.SSLError, match="mismatch"):
        over_https(bmc, "GET", ROOT)


def test_an_error_of_the_server_is_not_lost_in_a_thread(tmp_path):
    class Broken(Switch):
        def power_off(self):
            self.is_on = False
            raise LabError("QEMU refused")

    server = Broken()
    with pytest.raises(LabError, match="QEMU refused"), serve(service := live(server), tmp_path) as bmc:
        over_https(bmc, "POST", service.tree.reset_target, {"ResetType": "ForceOff"})
        host.wait_for(lambda: not server.is_on, "the power", timeout=30, interval=0.01)


def test_outside_a_lab_it_listens_only_on_loopback(tmp_path):
    with pytest.raises(LabError, match="loopback"), serve(live(Switch()), tmp_path, "10.77.0.1"):
        pass


def test_the_emulator_of_sushy_tools_has_the_system_and_wants_the_password():
    pytest.importorskip("sushy_tools")
    with sushy_tools.emulator(UUID) as emulator:
        assert over_https(emulator, "GET", f"{ROOT}/Systems", headers={})[0] == 401
        system = over_https(emulator, "GET", f"{ROOT}/Systems/{UUID}")[1]
    assert (system["UUID"], system["PowerState"]) == (UUID, "On")
