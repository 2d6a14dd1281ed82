"""The variables of the rocm role."""

from dataclasses import dataclass
from typing import Annotated

from ....module_utils._errors import Refusal
from . import rules


@dataclass(frozen=True)
class Variables:
    rocm_version: Annotated[str | None, rules.version]
    rocm_driver_version: Annotated[str | None, rules.version]
    rocm_packages: Annotated[
        list[str], rules.each(rules.text(r"[a-z0-9][a-z0-9.+-]*[a-z0-9]", "a package name without a version"))
    ]
    rocm_repo_url: Annotated[str | None, rules.url]
    rocm_key_url: Annotated[str | None, rules.url]
    rocm_sdk_repo_url: Annotated[str | None, rules.url]
    rocm_sdk_key_url: Annotated[str | None, rules.url]
    rocm_key_fingerprints: Annotated[list[str], rules.each(rules.fingerprint)]


def check(settings: Variables) -> None:
    """Refuse values that contradict each other."""
    if (settings.rocm_driver_version or settings.rocm_packages) and not settings.rocm_version:
        raise Refusal("rocm_driver_version or rocm_packages is set without rocm_version", "", "Set rocm_version")
