"""The variables of the monitoring role."""

from __future__ import annotations

from dataclasses import dataclass

from . import rules


@dataclass(frozen=True)
class Variables:
    monitoring_enabled: bool | None
    monitoring_amd_image: str | None
    monitoring_nvidia_image: str | None
    monitoring_ascend_image: str | None
    monitoring_textfile_directory: str
    monitoring_operator_labels: dict[str, str]


RULES: dict[str, rules.Rule] = {
    "monitoring_amd_image": rules.image,
    "monitoring_nvidia_image": rules.image,
    "monitoring_ascend_image": rules.image,
    "monitoring_textfile_directory": rules.path,
    "monitoring_operator_labels": rules.mapping(rules.label_key, rules.label_value),
}
