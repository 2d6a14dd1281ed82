"""The variables of the audit."""

from dataclasses import dataclass
from typing import Annotated

from ....module_utils._errors import Refusal
from . import rules

_RUNTIME = rules.text("rocm|cuda|cann", "the keys rocm, cuda and cann")
_VERSION = rules.text(r"\d+\.\d+(\.\w+){0,3}", 'versions such as "6.4.3", "12.8" or "8.1.RC1"')


def _versions(name: str, value: object) -> list[str]:
    return list(dict.fromkeys(_VERSION(name, rules.version(name, each)) for each in rules.as_list(value)))


def _name(name: str, value: object) -> str:
    return rules.text(r"[^\x00-\x1f]+", "a name as the BMC shows it")(name, value)


def _value(name: str, value: object) -> str:
    """Return a version or a setting as text. A number with a point is refused, since it has lost its last zeros."""
    if not isinstance(value, str | int):
        raise Refusal(f"{name} holds {value!r}, which YAML read as {type(value).__name__}", "text", "Put it in quotes")
    return " ".join(str(value).split())


@dataclass(frozen=True)
class Variables:
    audit_report_dir: str
    audit_cluster: bool
    audit_images: Annotated[dict[str, list[str]], rules.mapping(_RUNTIME, _versions)]
    audit_firmware: Annotated[dict[str, str], rules.mapping(_name, _value)]
    audit_bios: Annotated[dict[str, str], rules.mapping(_name, _value)]
    audit_kinds: Annotated[str | None, rules.text(r".+\.json", "the path of a .json file")]
    audit_proposal: Annotated[str | None, rules.text(r".+\.ya?ml", "the path of a .yml file")]
