"""The Redfish code over real TLS on the loopback address: with the lab's BMC, and with OpenStack's emulator."""

import logging
import time

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core.clock import SYSTEM
from ansible_collections.accel.nodes.plugins.plugin_utils._redfish import (
    client,
    event_log,
    inventory,
    library,
    power,
    system,
    updates,
)
from ansible_collections.accel.nodes.plugins.plugin_utils._redfish.client import Access, NoAnswer
from ansible_collections.accel.nodes.plugins.plugin_utils._redfish.https import Https

from tests.lab.bmc import Service, Switch, serve, sushy_tools
from tests.unit.bmcs import HOST
from tests.unit.observations import settings


def served(tmp_path, **options):
    return serve(Service(Switch(), time.time, "dell", uuid=HOST.uuid, serial=HOST.serial), tmp_path, **options)


def visit(url, account, **trust):
    return client.visit(url, Https(Access(url, account.username, account.password, **trust)), SYSTEM)


def test_a_certificate_is_trusted_by_its_ca_and_no_log_has_the_password(tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    with served(tmp_path) as bmc, visit(bmc.url, bmc.service, ca_file=str(bmc.ca_file)) as found:
        assert system.find(found, HOST)["SKU"] == HOST.serial
    assert bmc.service.password not in caplog.text


def test_a_pin_trusts_a_self_signed_certificate_as_openssl_prints_it(tmp_path, monkeypatch):
    with served(tmp_path, self_signed=True) as bmc:
        monkeypatch.setenv("HTTPS_PROXY", bmc.url)  # which would fail as a proxy
        pairs = bytes.fromhex(bmc.fingerprint.replace(":", "")).hex(":").upper()
        pin = settings(accel_bmc_fingerprint=f"sha256 Fingerprint={pairs}").accel_bmc_fingerprint
        with visit(bmc.url, bmc.service, fingerprint=pin) as found:
            assert system.find(found, HOST)


@pytest.mark.parametrize("trust", ["nothing", "another pin", "another CA"])
def test_an_untrusted_bmc_gets_no_request(tmp_path, trust):
    (tmp_path / "other").mkdir()
    with served(tmp_path) as bmc, served(tmp_path / "other") as other:
        options = {"another pin": {"fingerprint": "ab" * 32}, "another CA": {"ca_file": str(other.ca_file)}}
        with (
            pytest.raises(Refusal, match="not trusted") as raised,
            visit(bmc.url, bmc.service, **options.get(trust, {})),
        ):
            pass
    assert not isinstance(raised.value, NoAnswer)
    assert bmc.service.requests == []


@pytest.mark.parametrize("text", [None, "", "no certificate"])
def test_a_ca_file_that_is_of_no_use_is_named(tmp_path, text):
    if text is not None:
        (tmp_path / "ca.pem").write_text(text)
    with pytest.raises(Refusal, match="accel_bmc_ca_file"):
        Https(Access("https://bmc.example", "admin", "MadeUp", ca_file=str(tmp_path / "ca.pem")))


def test_sushy_tools_is_recognised_read_and_cycled(monkeypatch):
    monkeypatch.setattr(power, "_STAYS_OFF", 0)
    with sushy_tools.emulator(HOST.uuid) as bmc, visit(bmc.url, bmc, ca_file=str(bmc.ca_file)) as found:
        with pytest.raises(Refusal, match="another host's"):
            system.find(found, HOST._replace(uuid="9f1c2a70-55aa-4c1e-8d11-0cc47a000001"))
        own = system.find(found, HOST)
        assert (updates.unfinished(found), event_log.read(found)) == ([], {})
        assert inventory.read(found, own).pending == {}
        assert "POST" not in bmc.log.read_text()
        power.switch_off(found, own, gracefully=False)
        assert power.is_off(system.find(found, HOST))
        power.switch_on(found, own)
        assert system.find(found, HOST)["PowerState"] == "On"


def test_a_library_that_is_missing_or_too_old_is_refused_with_the_command(monkeypatch):
    library.require()
    monkeypatch.setattr(library.metadata, "version", lambda _: "3.4.0")
    with pytest.raises(Refusal, match=f"has redfish 3.4.0.*pip install 'redfish>={library.OLDEST}'"):
        library.require()
    monkeypatch.setattr(library.metadata, "version", lambda _: library.metadata.distribution("no-such-library"))
    with pytest.raises(Refusal, match="has no library redfish"):
        library.require()
