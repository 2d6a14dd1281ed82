"""What the operator asks of containerd."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ...module_utils._errors import Refusal


@dataclass(frozen=True)
class Handler:
    """A runc-compatible runtime."""

    name: str
    binary: str

    def __post_init__(self) -> None:
        _require_name(self.name)
        if self.name == "runc":
            raise Refusal(
                "A runtime handler is named runc, which is containerd's own",
                "",
                "Name the handler after its runtime, and make it the default if every pod should use it",
            )
        if not isinstance(self.binary, str) or not re.fullmatch(r"/[^\x00-\x1f\x7f]*[^\s/]|[\w.+-]+", self.binary):
            raise Refusal(
                f"The binary of the runtime handler {self.name} is {self.binary!r}",
                "an absolute path or a program's name",
                "Give one such as /usr/bin/crun",
            )


@dataclass(frozen=True)
class Wanted:
    """The wanted state. None leaves a setting alone, and `owned` names the handlers that earlier runs added."""

    handlers: tuple[Handler, ...] = ()
    default: str | None = None
    cdi: bool | None = None
    owned: tuple[str, ...] = ()
    take_over: bool = False
    restart_pending: bool = False

    def __post_init__(self) -> None:
        if self.default is not None:
            _require_name(self.default)
        if self.cdi is not None and not isinstance(self.cdi, bool):
            raise Refusal(f"container_runtime_cdi is {self.cdi!r}", "true, false or null", "Write it without quotes")
        binaries: dict[str, str] = {}
        for handler in self.handlers:
            if binaries.setdefault(handler.name, handler.binary) != handler.binary:
                raise Refusal(
                    f"The runtime handler {handler.name} is wanted with {binaries[handler.name]} and {handler.binary}",
                    "",
                    "Remove one from container_runtime_handlers",
                )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(handler.name for handler in self.handlers)

    @property
    def anything(self) -> bool:
        """Return whether a handler, a default runtime or a CDI setting is asked for."""
        return bool(self.handlers or self.default) or self.cdi is not None


def _require_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
        raise Refusal(
            f"A runtime handler is named {name!r}",
            "letters, digits, '-', '_' and '.'",
            "Use a name that a RuntimeClass can refer to, such as crun",
        )
