"""Whether the kernel will trust DKMS's modules. mokutil's answers are synthetic, after its src/mokutil.c."""

import subprocess

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._boot import dkms, secure_boot
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._system.commands import (
    NOT_FOUND,
    TIMED_OUT,
    Output,
    run,
    which,
)
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import forward

from tests.lab import debs, os_packages
from tests.unit.observations import NEW, converged, situation

ON = b"\6\0\0\0\1"


class Firmware:
    """A node with Secure Boot on, whose DKMS signs with `certificate`."""

    def __init__(self, root, monkeypatch):
        self.variables, self.certificate = root / "efivars", root / "site.der"
        self.variables.mkdir()
        self.certificate.write_bytes(b"synthetic certificate")
        self.set("SecureBoot", ON)
        self.framework = f"mok_signing_key=/k\nmok_certificate={self.certificate}\n"
        self.values = {}
        self.answer = Output(1, "{} is already enrolled\n", "")
        monkeypatch.setattr(secure_boot, "_EFI_VARIABLES", self.variables)
        monkeypatch.setattr(dkms, "framework", lambda: self.framework)
        monkeypatch.setattr(secure_boot, "read_value", lambda path: self.values.get(str(path).rpartition("/")[2], ""))
        monkeypatch.setattr(secure_boot, "run", self._run)

    def _run(self, argv):
        return Output(self.answer.rc, self.answer.stdout.format(argv[-1]), self.answer.stderr.format(argv[-1]))

    def set(self, name, content):
        (self.variables / f"{name}-guid").write_bytes(content)

    def plan(self):
        return forward.plan(situation(converged(signing=secure_boot.signing("debian")), kernel_version=NEW))


@pytest.fixture
def firmware(tmp_path, monkeypatch):
    return Firmware(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    "answer",
    [
        Output(1, "{} is already enrolled\n", ""),
        Output(0, "{} is already enrolled\n", ""),  # after 0.7.2
        Output(1, "{} is already enrolled\n", "Failed to access kernel trusted keyring: Required key not available\n"),
        Output(1, "{} is already in db\n", ""),
        Output(255, "", "{} is already in the built-in trusted keyring\n"),
    ],
)
def test_a_trusted_key_lets_the_reboot_through(firmware, answer):
    firmware.answer = answer
    assert firmware.plan().reboot


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (Output(1, "{} is already in the enrollment request\n", ""), "only awaits enrolment.*console"),
        (Output(0, "{} is not enrolled\n", ""), "is not enrolled.*mokutil --import /"),
        (Output(1, "{} is not enrolled\n", ""), "is not enrolled.*mokutil --import /"),
        (Output(1, "{} is blocked in dbx\n", ""), "blocked in dbx.*another key"),
        (Output(1, "{} is blocked in MokListX\n", ""), "blocked in MokListX.*another key"),
        (Output(1, "{} is blocked in MokListXRT\n", ""), "blocked in MokListXRT.*another key"),
        (Output(255, "", "Not a valid x509 certificate\n"), "cannot tell.*Not a valid x509.*DER"),
        (Output(255, "", "Failed to read {}\n"), "cannot tell.*Failed to read"),
        (Output(1, "", "EFI variables are not supported on this system\n"), "cannot tell.*EFI variables"),
        (Output(NOT_FOUND, "", "mokutil: No such file or directory"), "cannot tell.*Install mokutil"),
        (Output(TIMED_OUT, "", "mokutil: no answer in 120 s"), "cannot tell.*no answer"),
        (Output(-11, "", ""), "cannot tell.*exited with -11"),
    ],
)
def test_any_other_answer_is_refused_with_its_reason(firmware, answer, message):
    firmware.answer = answer
    with pytest.raises(Refusal, match=message):
        firmware.plan()


def test_a_request_that_an_old_mokutil_calls_enrolled_is_refused(firmware):
    """0.3.0 and 0.4.0 give one answer for every key that they would not import."""
    firmware.set("MokNew", b"\7\0\0\0 list header " + firmware.certificate.read_bytes())
    with pytest.raises(Refusal, match="only awaits enrolment"):
        firmware.plan()


def test_a_request_for_another_key_is_no_obstacle(firmware):
    firmware.set("MokNew", b"\7\0\0\0 list header, another certificate")
    assert firmware.plan().reboot


def test_a_key_that_does_not_exist_yet_has_to_be_made_first(firmware):
    firmware.certificate.unlink()
    firmware.answer = Output(255, "", "Failed to open {}\n")
    with pytest.raises(Refusal, match=r"does not exist.*Create.*mokutil --import"):
        firmware.plan()


@pytest.mark.parametrize(
    ("values", "enforced"),
    [
        ({"lockdown": "[none] integrity confidentiality"}, False),
        ({"lockdown": "none [integrity] confidentiality"}, True),
        ({"sig_enforce": "Y"}, True),
    ],
)
def test_the_kernel_can_demand_signatures_where_shim_does_not(firmware, values, enforced):
    firmware.set("MokSBStateRT", ON)
    firmware.values = values
    assert secure_boot.signing("debian")["enforced"] is enforced


@pytest.mark.parametrize(
    ("distribution", "framework", "certificate"),
    [
        ("debian", "# mok_certificate=/a.der", "/var/lib/dkms/mok.pub"),
        ("debian", 'mok_certificate=/a.der\nmok_certificate="/b.der"', "/b.der"),
        ("ubuntu", "", "/var/lib/shim-signed/mok/MOK.der"),
        ("ubuntu", "mok_certificate=/a.der", "/var/lib/shim-signed/mok/MOK.der"),
        ("ubuntu", "mok_signing_key=/a.key", "/var/lib/dkms/mok.pub"),
        ("rocky", "mok_certificate=/keys/${kernelver}.der", "/keys/6.1.der"),
    ],
)
def test_the_certificate_is_the_one_that_dkms_would_choose(firmware, distribution, framework, certificate):
    firmware.framework, firmware.values = framework, {"osrelease": "6.1"}
    assert secure_boot.signing(distribution)["certificate"] == certificate


@pytest.mark.skipif(not (which("modinfo") and which("openssl")), reason="needs kmod and openssl")
class TestSignatures:
    """Real keys, signatures and modinfo, on a module without code. DKMS gives all its keys one name."""

    @pytest.fixture(autouse=True)
    def _tree(self, firmware, tmp_path, monkeypatch):
        self.root = tmp_path
        self.module = tmp_path / f"dkms/amdgpu/6.12/{NEW}/x86_64/module/amdgpu.ko"
        self.module.parent.mkdir(parents=True)
        in_tree = os_packages.module_files(NEW)[0][f"/lib/modules/{NEW}/kernel/drivers/gpu/drm/ast/ast.ko"]
        self.module.write_bytes(in_tree.replace(b"intree=Y", b"intree=N"))
        (tmp_path / f"dkms/amdgpu/kernel-{NEW}-x86_64").symlink_to(self.module.parents[1])
        monkeypatch.setattr(secure_boot, "_DKMS_TREE", tmp_path / "dkms")
        monkeypatch.setattr(secure_boot, "run", lambda argv: run(["modinfo", str(self.module)]))

    def key(self, name, serial=None):
        request = ["openssl", "req", "-new", "-x509", "-nodes", "-newkey", "rsa:2048", "-outform", "DER"]
        files = ["-subj", "/CN=DKMS module signing key", "-keyout", f"{name}.key", "-out", f"{name}.der"]
        subprocess.run([*request, *files, *(["-set_serial", serial] if serial else [])], cwd=self.root, check=True)

    def sign(self, name):
        (script := self.root / "sign-file").write_text(debs.standin("os/sign-file"))
        subprocess.run(["bash", script, "sha256", f"{name}.key", f"{name}.der", self.module], cwd=self.root, check=True)

    def require(self):
        secure_boot.require_trusted(names=["amdgpu"], kernel=NEW)

    @pytest.mark.parametrize("serial", [None, "1", "0x80", "0x" + "F1" * 24])
    def test_the_enrolled_key_passes_and_its_namesake_does_not(self, serial):
        self.key("site", serial)
        self.sign("site")
        self.require()

        self.key("site")  # DKMS makes a new key when a file of the old one is lost
        with pytest.raises(Refusal, match=rf"amdgpu for {NEW} is signed by .*dkms remove amdgpu/6.12 -k {NEW}"):
            self.require()

    def test_another_key_passes_once_it_is_enrolled_too(self, firmware):
        self.key("site")
        self.key("earlier")
        self.sign("earlier")
        listed = b"\6\0\0\0 list header " + (self.root / "earlier.der").read_bytes()
        firmware.set("MokNew", listed)
        with pytest.raises(Refusal, match="is signed by"):
            self.require()

        firmware.set("MokListRT", listed)
        self.require()

    def test_a_module_without_a_signature_is_refused(self):
        self.key("site")
        with pytest.raises(Refusal, match="is not signed"):
            self.require()
