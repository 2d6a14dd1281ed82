"""The variables of the kernel role."""

from dataclasses import dataclass
from typing import Annotated

from ....module_utils._errors import Refusal
from . import rules

_PROTECTED_ARGS = r"(root|rootflags|rootfstype|console|init|initrd|BOOT_IMAGE|accel_nodes\.\w+)(=|$)"
_ARGUMENT = rules.text(
    rf"(?!{_PROTECTED_ARGS})\w[\w.,:;=/+@-]*",
    "arguments of letters, digits and _.,:;=/+@- that leave root, console and init alone",
)
_SYSCTL_KEY = rules.text(r"\w+(\.[\w/-]+)+", "a key such as kernel.numa_balancing")
_SYSCTL_VALUE = rules.text(r"[\w|/%][\w \t.,:|/%+-]*|-\d+", "a value of one line")


def _version(name: str, value: object) -> str:
    return rules.text(r"\d+\.\d+[\w.+~-]*", "a release such as 6.8.0-60-generic")(name, rules.version(name, value))


def _arguments(name: str, value: object) -> list[str]:
    """Return the arguments one by one, in their order and with their repeats."""
    words: list[object] = []
    for item in rules.as_list(value):
        words += item.split() if isinstance(item, str) else [item]
    return [_ARGUMENT(name, word) for word in words]


@dataclass(frozen=True)
class Variables:
    kernel_version: Annotated[str | None, _version]
    kernel_args: Annotated[list[str], _arguments]
    kernel_vendor_args: bool
    kernel_extra_modules: bool
    kernel_skip_modules: Annotated[list[str], rules.each(rules.text(r"\w[\w.+-]*", "the name of a DKMS module"))]
    kernel_build_ahead: bool
    kernel_sysctls: Annotated[dict[str, str], rules.mapping(_SYSCTL_KEY, _SYSCTL_VALUE)]
    kernel_disable_auto_updates: bool | None
    kernel_trial_timeout: int
    kernel_allow_no_fallback: bool


def check(settings: Variables) -> None:
    """Refuse values that contradict each other."""
    if settings.kernel_args and not settings.kernel_version:
        raise Refusal("kernel_args is set without kernel_version", "", "Set kernel_version, which owns the boot")
