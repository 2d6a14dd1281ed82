"""The variables of the container_runtime role."""

from dataclasses import dataclass
from typing import Annotated

from . import rules

_HANDLER = rules.text(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "a handler name: lower-case letters, digits and dashes")


@dataclass(frozen=True)
class Variables:
    container_runtime_handlers: Annotated[dict[str, str], rules.mapping(_HANDLER, rules.path)]
    container_runtime_default: Annotated[str | None, _HANDLER]
    container_runtime_cdi: bool | None
    container_runtime_config_path: Annotated[str | None, rules.path]
    container_runtime_take_over: bool
