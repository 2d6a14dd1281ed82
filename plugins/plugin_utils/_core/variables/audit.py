"""The variables of the audit."""

from dataclasses import dataclass
from typing import Annotated

from . import rules

_RUNTIME = rules.text("rocm|cuda|cann", "the keys rocm, cuda and cann")
_VERSION = rules.text(r"\d+\.\d+(\.\w+){0,3}", 'versions such as "6.4.3", "12.8" or "8.1.RC1"')


def _versions(name: str, value: object) -> list[str]:
    return list(dict.fromkeys(_VERSION(name, rules.version(name, each)) for each in rules.as_list(value)))


@dataclass(frozen=True)
class Variables:
    audit_report_dir: str
    audit_cluster: bool
    audit_images: Annotated[dict[str, list[str]], rules.mapping(_RUNTIME, _versions)]
    audit_proposal: Annotated[str | None, rules.text(r".+\.ya?ml", "the path of a .yml file")]
