"""The variables of the node_labels role."""

from dataclasses import dataclass
from typing import Annotated

from . import rules

_OWN_KEY = rf"(?!accel\.nodes/){rules.LABEL_KEY}"
_LABEL_KEY = rules.text(_OWN_KEY, "a label key outside accel.nodes/")
_TAINT = rules.text(
    rf"{_OWN_KEY}(=({rules.NAME})?)?:(NoSchedule|PreferNoSchedule|NoExecute)",
    "key=value:Effect with a key outside accel.nodes/, and NoSchedule, PreferNoSchedule or NoExecute",
)


@dataclass(frozen=True)
class Variables:
    node_labels_extra: Annotated[dict[str, str], rules.mapping(_LABEL_KEY, rules.label_value)]
    node_labels_taints: Annotated[list[str], rules.each(_TAINT)]
