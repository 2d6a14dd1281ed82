"""The variables of the monitoring role."""

from dataclasses import dataclass
from typing import Annotated

from . import rules


@dataclass(frozen=True)
class Variables:
    monitoring_enabled: bool | None
    monitoring_amd_image: Annotated[str | None, rules.image]
    monitoring_nvidia_image: Annotated[str | None, rules.image]
    monitoring_ascend_image: Annotated[str | None, rules.image]
    monitoring_textfile_directory: Annotated[str, rules.path]
    monitoring_operator_labels: Annotated[dict[str, str], rules.mapping(rules.label_key, rules.label_value)]
