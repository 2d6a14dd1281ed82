"""Each kind of drift is found, under its own check and no other."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components import burn_in_evidence
from ansible_collections.accel.nodes.plugins.plugin_utils._core.burn_in_record import Record
from ansible_collections.accel.nodes.plugins.plugin_utils._kube import gate
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import Node, edited
from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Status
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.audit import findings, siblings

from tests.unit.audit_samples import cases, containerd, hand_built, hardware, having  # noqa: F401
from tests.unit.observations import INVENTORY, NEW, OLD, ROCM, converged, merged, settings, upgrading
from tests.unit.placements import placed

OLDER_ROCM = {"packages__versions__rocminfo": "1.0.0.60401-83~22.04"}
STRAY = {
    "packages__versions__hsa-rocr": "1.15.0.60401-83~22.04",
    "packages__held": [*converged()["packages"]["held"], "hsa-rocr"],
}


def bad(observed, node=None, **variables):
    results = findings.of_node(settings(**variables), observed, placed(node))
    assert {result.check for result in results} == set(findings.CHECKS)
    assert all(result.next_step for result in results if result.status is not Status.PASS)
    return {result.check: result.summary for result in results if not result.status.good}


@pytest.mark.parametrize("variables", [INVENTORY, {}, INVENTORY | {"kernel_version": "6.8", "rocm_version": "6.4.x"}])
def test_a_converged_node_has_no_finding(variables):
    assert {result.status for result in findings.of_node(settings(**variables), converged(), placed())} == {Status.PASS}


def test_a_hand_built_node_is_warned_of_its_missing_holds():
    results = findings.of_node(settings(), hand_built(), placed())
    assert bad(hand_built()) == {}
    assert having(Status.WARN, results) == [
        ("gpu1", "holds", "An upgrade can move amdgpu-dkms, amdgpu-dkms-firmware, linux-generic-hwe-22.04, rocminfo")
    ]


@pytest.mark.parametrize("variables", [INVENTORY, {}], ids=["declared", "from the journal"])
@pytest.mark.parametrize(
    ("changes", "check", "words"),
    [
        ({"modules__amdgpu__on_disk": "6.14.14/B"}, "running", "loaded amdgpu is not the installed"),
        (OLDER_ROCM, "installed", "rocm 6.4.1 is installed instead of 6.4.3"),
        (STRAY, "installed", "mix of"),
        ({"packages__interrupted": True}, "installed", "interrupted"),
        ({"boot__next_kernel": NEW}, "next boot", f"{NEW} instead of {OLD}, and amdgpu is not built"),
        ({"boot__pinned": False}, "next boot", "not pinned"),
        ({"packages__held": []}, "holds", "Not held: amdgpu-dkms"),
        ({"journal__owned__handlers": ["kata"], "containerd": containerd()}, "containerd", "no runtime handler kata"),
        ({"containerd": containerd(cri=False)}, "containerd", "CRI"),
        ({"vendors__amd__failing": ["ecc"]}, "health", "ecc"),
        ({"journal__evidence": "of another stack", "activity__joined": False}, "verification", "have changed"),
    ],
)
def test_drift_is_named(variables, changes, check, words):
    found = bad(converged(**changes), **variables)
    assert list(found) == [check]
    assert words in found[check]


def test_a_partial_kernel_that_the_node_does_not_run_is_drift():
    assert bad(hand_built(), kernel_version="6.11") == {"running": f"Kernel {OLD} runs instead of 6.11"}


def test_other_changes_of_the_planner_are_configuration():
    found = bad(converged(sysctls={"vm.swappiness": "60"}), **INVENTORY, kernel_sysctls={"vm.swappiness": "1"})
    assert list(found) == ["configuration"]
    assert "set vm.swappiness=1" in found["configuration"]


@pytest.mark.parametrize(
    "variables",
    [
        {"mofed_repo_url": "https://mirror.example.com/doca"},
        {"mofed_key_fingerprints": ["A" * 40]},
        {"mofed_tarball_sha256": "a" * 64},
        {"container_runtime_config_path": "/etc/containerd/config.toml"},
        {"container_runtime_take_over": True},
        {"device_access_renumber": True},
        {"kernel_trial_timeout": 1800},
        {"kernel_allow_no_fallback": True},
        {"kernel_skip_modules": ["zfs"]},
    ],
)
def test_a_mirror_a_limit_or_a_consent_declares_nothing(variables):
    assert bad(hand_built(), **variables) == {}
    assert "configuration" in bad(hand_built(), **variables, device_access_render_gid=4242)


def test_a_stack_that_cannot_be_resolved_is_not_checked_and_the_rest_is():
    results = findings.of_node(settings(rocm_version="6.2.3"), hand_built(boot__next_kernel=NEW), placed())
    assert [check for _, check, _ in having(Status.UNKNOWN, results)] == ["configuration"]
    assert [check for _, check, _ in having(Status.FAIL, results)] == ["next boot"]


def test_a_gate_and_an_open_change_are_drift():
    assert bad(converged(), edited(Node("n"), gate.quarantine("ecc"))) == {"verification": "The Node is gated"}
    assert "unfinished in its boot phase" in bad(upgrading())["verification"]


@pytest.mark.parametrize(
    ("changes", "status"),
    [({}, Status.PASS), ({"kernel": "6.5.0-1-generic"}, Status.WARN), ({"platform__version": "18.04"}, Status.FAIL)],
)
def test_the_matrix_colour_is_that_of_the_installed_stack(changes, status):
    results = findings.of_node(settings(), hand_built(**changes), placed())
    assert [result.status for result in results if result.check == "matrix"] == [status]


def test_burn_in_evidence_goes_stale_with_the_stack():
    observed = hand_built()
    record = Record("passed", "quick", 600, "2026-01-05", burn_in_evidence.identity(settings(), observed), run="r")
    observed["journal"]["burn_in"] = record.stored
    assert bad(observed) == {}
    assert list(bad(observed, burn_in_level="standard")) == ["burn-in"]
    assert "stale" in bad(merged(observed, OLDER_ROCM))["burn-in"]
    assert "cannot be read" in bad(merged(observed, {"journal__burn_in__format": 2}))["burn-in"]


def test_the_node_that_differs_from_its_siblings_is_named():
    unlike = hand_built(platform__version="24.04", kernel=NEW)
    results = list(siblings.stacks(cases(hand_built(), hand_built(**OLDER_ROCM), hand_built(), unlike)))
    assert having(Status.FAIL, results) == [("n2", "siblings", "rocm 6.4.1, where 2 of 3 like nodes have 6.4.3")]


def test_an_even_split_blames_nobody():
    results = list(siblings.stacks(cases(hand_built(), hand_built(**OLDER_ROCM))))
    assert (having(Status.FAIL, results), len(having(Status.WARN, results))) == ([], 2)


def test_a_node_that_matches_its_declaration_is_no_outlier():
    fleet = cases(hand_built(), hand_built(**OLDER_ROCM), hand_built(**OLDER_ROCM), rocm_version="6.4.3")
    assert having(Status.FAIL, siblings.stacks(fleet)) == []


def test_the_device_with_another_vbios_is_named():
    odd = hand_built(**{"vendors__amd__gpus__0000:12:00.0__vbios": "113-B"})
    (result,) = [result for result in siblings.firmware(cases(hand_built(), odd)) if result.status is not Status.PASS]
    assert (result.host, result.device, result.status) == ("n2", "0000:12:00.0", Status.FAIL)


def test_rocm_images_are_rated_against_the_driver_and_the_gpu():
    def rated(observed, *versions):
        (case,) = cases(observed, audit_images={"rocm": list(versions)})
        return [result.status.value for result in findings.images(case)]

    assert rated(hand_built(), "6.0", "6.1", "7.2.0", "7.14", "99.0") == ["fail", "pass", "pass", "fail", "warn"]
    assert rated(hand_built(modules__amdgpu__loaded=None), "6.4") == ["fail"]
    assert rated(hand_built(packages__versions={"rocminfo": ROCM["rocminfo"]}), "6.4") == ["warn"]
    newer = hand_built(accelerators=[{**hand_built()["accelerators"][0], "model": "MI325X", "pci_id": "1002:74a5"}])
    assert rated(newer, "6.2", "6.4") == ["fail", "pass"]


@pytest.mark.parametrize("images", [{"rocm": [6.10]}, {"hip": ["6.4"]}, {"cuda": ["12"]}, {"cuda": ["{{ 1 }}"]}])
def test_bad_image_versions_are_refused(images):
    with pytest.raises(Refusal, match="audit_images"):
        settings(audit_images=images)
