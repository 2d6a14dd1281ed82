"""Refusing to build modules that the kernel would reject."""

from __future__ import annotations

from ...module_utils._boot.secure_boot import Signing
from ...module_utils._errors import Refusal

_CONFIRM = 'reboot, and choose "Enroll MOK" at the console'


def require_enrolled_key(signing: Signing, modules: str) -> None:
    """Refuse where signatures are enforced and the kernel does not trust DKMS's key yet."""
    if not signing["enforced"] or signing["enrolled"]:
        return
    key, answer = signing["certificate"], signing["answer"]
    enrol = f"`mokutil --import {key}`, {_CONFIRM}"
    reasons = {
        "pending": (f"{key} only awaits enrolment", f"Finish that: {_CONFIRM}"),
        "absent": (f"{key} is not enrolled", f"Run {enrol}"),
        "blocked": (answer, "Name another key in /etc/dkms/framework.conf, and enrol it"),
        "missing": (
            f"DKMS's certificate {key} does not exist",
            "Create the key (`update-secureboot-policy --new-key` on Ubuntu, `dkms generate_mok` from DKMS 3.1) "
            f"or name yours in /etc/dkms/framework.conf. Then run {enrol}",
        ),
    }
    unknown = (
        f"mokutil cannot tell whether {key} is enrolled ({answer})",
        "Install mokutil if it is missing, and check that the file is a certificate in DER form",
    )
    found, remedy = reasons.get(signing["state"], unknown)
    raise Refusal(
        f"Secure Boot or module signing is enforced, and {found}",
        f"an enrolled key with which DKMS can sign {modules}",
        f"{remedy}. Or turn Secure Boot off",
    )
