"""Which keys a node accepts. The keys are synthetic."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._packages import keys, openpgp
from ansible_collections.accel.nodes.plugins.module_utils._system.commands import Output
from ansible_collections.accel.nodes.plugins.plugin_utils._components.mellanox import stack

from tests.unit import rdma_nodes
from tests.unit.observations import OLD, settings

VENDORS, OTHER = (b"\x98\xc8\x04" + bytes([filler]) * 199 for filler in (1, 2))
(FINGERPRINT,) = openpgp.fingerprints(VENDORS)


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "_APT", tmp_path)
    monkeypatch.setattr(keys, "_CHECKED_TREES", [tmp_path / "trees"])
    monkeypatch.setattr(keys, "run", lambda argv: Output(1, "package gpg-pubkey is not installed\n", ""))
    for name in ("keyrings", "trusted.gpg.d", "trees"):
        (tmp_path / name).mkdir()
    return tmp_path


def fetched(root, served, *fingerprints, at="served"):
    (root / at).write_bytes(served)
    source = {"role": "mofed", "key_url": f"file://{root}/{at}", "fingerprints": list(fingerprints)}
    return keys.fetch(source | {"key_path": f"{root}/keyrings/accel-nodes-mofed-2.gpg"})


def test_a_new_key_with_no_known_fingerprint_is_refused_and_its_fingerprint_printed(root):
    with pytest.raises(Refusal, match=rf"mofed_key_fingerprints: \[{FINGERPRINT}\]"):
        fetched(root, VENDORS)
    assert fetched(root, VENDORS, FINGERPRINT) == VENDORS


def test_the_installed_key_stays_whatever_is_served(root):
    (root / "keyrings/accel-nodes-mofed-2.gpg").write_bytes(VENDORS)
    assert fetched(root, OTHER) == VENDORS


@pytest.mark.parametrize("place", ["keyrings/accel-nodes-mofed-1.gpg", "trusted.gpg.d/vendor.asc", "trusted.gpg"])
def test_an_installed_key_serves_the_next_release_and_vouches_for_no_other(root, place):
    (root / place).write_text(openpgp.armour(VENDORS))
    assert fetched(root, VENDORS) == VENDORS
    with pytest.raises(Refusal, match="new to this node"):
        fetched(root, VENDORS + OTHER)


def test_a_key_that_rpm_has_imported_is_trusted(root, monkeypatch):
    monkeypatch.setattr(keys, "run", lambda argv: Output(0, openpgp.armour(OTHER) + openpgp.armour(VENDORS), ""))
    assert fetched(root, VENDORS) == VENDORS


@pytest.mark.parametrize("place", ["keyrings/accel-nodes-rocm-1.gpg", "trusted.gpg.d/vendor.gpg.disabled"])
def test_a_key_that_is_not_trusted_for_this_repository_does_not_count(root, place):
    (root / place).write_bytes(VENDORS)
    with pytest.raises(Refusal, match="new to this node"):
        fetched(root, VENDORS)


def test_a_pin_overrules_an_installed_key(root):
    (root / "keyrings/accel-nodes-mofed-2.gpg").write_bytes(OTHER)
    with pytest.raises(Refusal, match=f"the fingerprint {FINGERPRINT}"):
        fetched(root, OTHER, FINGERPRINT)


def test_a_tarballs_checksum_vouches_for_the_key_in_it(root):
    assert fetched(root, VENDORS, at="trees/key") == VENDORS


def test_docas_own_repository_has_a_known_key_and_a_mirror_may_have_another():
    def pinned(**variables):
        (driver,) = stack.resolve(settings(**variables), rdma_nodes.node(), "3.2.3", OLD).drivers
        return driver.repositories[0].fingerprints

    assert len(pinned()) == 1
    assert pinned(mofed_repo_url="https://mirror.example/doca") == ()
    assert pinned(mofed_key_fingerprints=[FINGERPRINT]) == (FINGERPRINT,)
