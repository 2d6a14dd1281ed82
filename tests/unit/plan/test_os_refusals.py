"""The room of an OS upgrade's snapshots, and the traps of Debian 13's release notes."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import Situation, Target
from ansible_collections.accel.nodes.plugins.plugin_utils._core.settings import ROLES
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import os_refusals
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.playbooks import UPGRADE

from tests.unit.observations import bare, settings

GIB = 1 << 30
TRIXIE = {"version": "13", "suites": ["bookworm", "trixie"], "by_command": False}


def situation(sizes=(20,), free=30, sshd="1:9.2p1-2+deb12u10", boot=500, merging=False, **readiness):
    volumes = [{"name": f"vg/{size}", "size": size * GIB, "free": free * GIB, "merging": merging} for size in sizes]
    observed = bare(platform__distribution="debian", platform__version="12", boot__free_bytes=boot << 20)
    observed["packages"]["versions"] |= {"openssh-server": sshd, "grub-pc": "2.06-13"}
    observed["os_readiness"] = {
        "layout": {"volumes": volumes, "obstacle": None},
        **{"installed_bytes": 4 * GIB, "interfaces_at_risk": [], "sysctl_conf": [], "has_crypttab": False},
        "grub_disks": None,
        **readiness,
    }
    return Situation(settings(), frozenset(ROLES), observed, Target.unchanged(observed), policy=UPGRADE.policy)


def test_a_small_volume_gets_its_own_size_and_leaves_the_rest_to_the_large_one():
    sizes, obstacle = os_refusals.snapshot_sizes(situation((500, 4), free=30))
    assert ([size // GIB for size in sizes.values()], list(sizes), obstacle) == ([25, 4], ["vg/500", "vg/4"], None)
    assert sum(sizes.values()) <= 30 * GIB


def test_too_little_room_is_no_way_back():
    with pytest.raises(Refusal, match=r"vg has 9\.0 GiB free, and snapshots need 10\.0 GiB"):
        os_refusals.snapshot_sizes(situation(free=9))


@pytest.mark.parametrize(
    ("trap", "words"),
    [
        ({"sshd": "1:9.2p1-2+deb12u6"}, "lock SSH out"),
        ({"sysctl_conf": ["net.ipv4.ip_forward"]}, "does not read /etc/sysctl.conf"),
        ({"grub_disks": "none is chosen"}, "dpkg-reconfigure grub-pc"),
        ({"boot": 299}, "/boot has 299 MiB free"),
        ({"interfaces_at_risk": ["eno1"]}, "may rename eno1"),
        ({"merging": True}, "still merging"),
    ],
)
def test_a_known_trap_is_refused(trap, words):
    os_refusals.require_ready(situation(), TRIXIE)
    with pytest.raises(Refusal, match=words):
        os_refusals.require_ready(situation(**trap), TRIXIE)


def test_a_default_kernel_that_has_never_run_is_refused():
    pending = situation()
    pending.observed["boot"]["next_kernel"] = "6.1.0-99-amd64"
    with pytest.raises(Refusal, match=r"would start kernel 6\.1\.0-99"):
        os_refusals.require_ready(pending, TRIXIE)
