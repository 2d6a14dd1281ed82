"""Whether the kernel demands signed modules, and whether it trusts the key that DKMS signs them with."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import TypedDict

from .._errors import Refusal
from .._system import platform
from .._system.commands import read_bytes, read_value, run, tail
from . import dkms

_EFI_VARIABLES = Path("/sys/firmware/efi/efivars")
_DKMS_TREE = Path("/var/lib/dkms")
# What `mokutil --test-key` says after the file's name, from test_key and print_skip_message in its src/mokutil.c.
# Its exit codes differ between releases.
_ANSWERS = {
    "already enrolled": "enrolled",
    "already in db": "enrolled",
    "already in the built-in trusted keyring": "enrolled",
    "already in the enrollment request": "pending",
    "not enrolled": "absent",
    r"blocked in \w+": "blocked",
}


class Signing(TypedDict):
    enforced: bool
    certificate: str
    enrolled: bool
    state: str  # of the key: one of _ANSWERS, missing or unknown; empty where nothing is enforced
    answer: str  # mokutil's


def _contents(*paths: Path) -> list[bytes]:
    """Return the bytes of those files that can be read."""
    found = []
    for path in paths:
        with contextlib.suppress(OSError):
            found.append(read_bytes(path))
    return found


def _variables(name: str) -> list[bytes]:
    """Return the values of the EFI variables that match `name`, without their attributes."""
    return [content[4:] for content in _contents(*_EFI_VARIABLES.glob(f"{name}-*"))]


def _is_enforced() -> bool:
    return (
        read_value("/sys/module/module/parameters/sig_enforce") == "Y"
        or bool(re.search(r"\[(integrity|confidentiality)\]", read_value("/sys/kernel/security/lockdown")))
        or (b"\x01" in _variables("SecureBoot") and b"\x01" not in _variables("MokSBStateRT"))
    )


def _certificate(distribution: str, kernel: str) -> str:
    """Return the certificate that DKMS signs with, as prepare_mok in its dkms.in chooses it."""
    settings = dict(re.findall(r"""^\s*(mok_\w+)=["']?([^"'\s]+)""", dkms.framework(), re.MULTILINE))
    if distribution == "ubuntu" and "mok_signing_key" not in settings:
        return "/var/lib/shim-signed/mok/MOK.der"
    return re.sub(r"\$kernelver\b|\$\{kernelver\}", kernel, settings.get("mok_certificate", "/var/lib/dkms/mok.pub"))


def _test_key(certificate: str) -> tuple[str, str]:
    """Return the state of a key, and what mokutil said about it."""
    if not Path(certificate).exists():
        return "missing", ""
    output = run(["mokutil", "--test-key", certificate])
    answer = tail(f"{output.stderr}\n{output.stdout}".replace("\n\n", "\n")) or f"it exited with {output.rc}"
    said = (state for text, state in _ANSWERS.items() if re.search(f"(?m)^{re.escape(certificate)} is {text}$", answer))
    state = next(said, "unknown")
    # Before 0.5.0, mokutil calls a key enrolled as soon as it is requested.
    if any(der in request for request in _variables("MokNew") for der in _contents(Path(certificate)) if der):
        state = "pending"
    return state, answer


def signing(distribution: str) -> Signing:
    """Tell whether signatures are enforced, and what the firmware knows of DKMS's key."""
    enforced = _is_enforced()
    certificate = _certificate(distribution, read_value("/proc/sys/kernel/osrelease"))
    state, answer = _test_key(certificate) if enforced else ("", "")
    return Signing(enforced=enforced, certificate=certificate, enrolled=state == "enrolled", state=state, answer=answer)


def _names_certificate(signer: str, serial: int, store: bytes) -> bool:
    """Tell whether DER certificates in `store` have the issuer's name and the serial number that a signature gives."""
    number = serial.to_bytes(serial.bit_length() // 8 + 1, "big")
    return signer.encode() in store and bytes([2, len(number)]) + number in store


def require_trusted(*, names: list[str], kernel: str) -> None:
    """Refuse a reboot unless each module of these DKMS packages is signed with DKMS's key or another enrolled one."""
    certificate = _certificate(platform.observe()["distribution"], kernel)
    mirrored = _EFI_VARIABLES.with_name("mok-variables") / "MokListRT"  # whole, where the EFI variable is cut short
    stores = [*_contents(Path(certificate), mirrored), *_variables("MokListRT*"), *_variables("db")]
    for name in names:
        for path in sorted(_DKMS_TREE.glob(f"{name}/kernel-{kernel}-*/module/*.ko*")):
            module = path.name.partition(".ko")[0]
            output = run(["modinfo", "-k", kernel, module])
            fields = dict(re.findall(r"^(\w+): *(.*)$", output.stdout.replace(":\n\t\t", ":"), re.MULTILINE))
            signer, serial = fields.get("signer", ""), fields.get("sig_key", "").replace(":", "")
            if fields.get("intree") == "Y":  # the kernel's own took precedence
                continue
            if output.rc != 0:
                found = f"cannot be read ({tail(output.stderr)})"
            elif not signer:
                found = "is not signed"
            elif any(_names_certificate(signer, int(serial or "0", 16), store) for store in stores):
                continue
            else:
                found = f'is signed by "{signer}" with the serial number {serial}, which is not enrolled'
            raise Refusal(
                f"The module {module} for {kernel} {found}, so the node was not rebooted",
                f"the signature of {certificate}, since the kernel enforces signatures",
                f"Discard that build with `dkms remove {name}/{path.resolve().parts[-5]} -k {kernel}`, and run again",
            )
