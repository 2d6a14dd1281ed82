"""What the steps of one run tell each other, kept in Ansible's private temporary directory on the controller.

Text from nodes never passes through a variable, so it is never templated, and no step scans hostvars. The files hold
the inventory's secrets and outlive a killed run, so they are encrypted.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar, cast, overload

from ansible import constants

from ...module_utils._errors import Refusal
from .._core import redaction
from . import sealing
from .state import HostResult, Run, Verdict

T = TypeVar("T")
_OF_A_RUN, _OF_A_HOST = "accel-nodes-run-", "accel-nodes-host-"  # how the files' names start
_COMPARTMENT = ContextVar("compartment", default="")


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:24]


def compartment() -> str:
    """Return the id of the compartment that this process is in. That of a playbook's own run is empty."""
    return _COMPARTMENT.get()


@contextlib.contextmanager
def apart(name: str) -> Iterator[None]:
    """Use a compartment of this name for the block, so that a run within one task meets no other run's keys."""
    token = _COMPARTMENT.set(_digest(name)[:8])
    try:
        yield
    finally:
        _COMPARTMENT.reset(token)


@dataclass(frozen=True)
class Key(Generic[T]):
    """The place of one value of type T.

    `begin_run` empties it, so that nothing passes from one playbook to the next. A key that is written before that,
    while the hosts are observed, is `early`: its step has to write it for every host that a later step asks about.
    """

    name: str
    early: bool = False

    def of(self, subject: str) -> Key[T]:
        """Return the key for one host, or for another subject."""
        return replace(self, name=f"{self.name} {subject}")

    def get(self) -> T | None:
        return cast("T | None", _read(self._file()))

    def require(self) -> T:
        """Return the value that an earlier step must have left."""
        if (found := self.get()) is None:
            raise Refusal(
                "This step ran before the plan", "the playbook to run from its start", "Do not use --start-at-task"
            )
        return found

    def put(self, value: T | None) -> None:
        _write(self._file(), value)

    def _file(self) -> str:
        return compartment() + (_OF_A_HOST if self.early else _OF_A_RUN) + _digest(self.name)


RUN = Key[Run]("run")
_RESULT = Key[HostResult]("result", early=True)


def directory() -> Path:
    return Path(vars(constants)["DEFAULT_LOCAL_TMP"])


def _read(name: str) -> object:
    path = directory() / name
    return pickle.loads(sealing.unseal(path.read_bytes())) if path.exists() else None


def _write(name: str, value: object) -> None:
    scratch = directory() / f"{name}.{os.getpid()}"
    scratch.touch(0o600)
    scratch.write_bytes(sealing.seal(pickle.dumps(value)))
    scratch.replace(directory() / name)


def _remove(prefix: str) -> None:
    for path in directory().glob(f"{prefix}*"):
        path.unlink()


def begin_run() -> None:
    """Forget what an earlier playbook of the same ansible-playbook has left."""
    _remove(compartment() + _OF_A_RUN)


def load(host: str) -> HostResult:
    """Return a host's result so far, and have its secrets removed from all that this process shows."""
    result = _RESULT.of(host).get() or HostResult(host, Verdict.UNREACHABLE, "It was never observed.")
    if result.state:
        redaction.learn(result.state.settings)
    return result


def save(*results: HostResult) -> None:
    for result in results:
        _RESULT.of(result.name).put(result)


class OnDemand(Sequence[T]):
    """One value for each of these hosts, which `read` fetches anew at each access.

    A large fleet's states take gigabytes, so a loop over this holds one at a time. A change is lost unless it is saved.
    """

    def __init__(self, read: Callable[[str], T], hosts: Sequence[str]) -> None:
        self._read = read
        self._hosts = hosts

    def __len__(self) -> int:
        return len(self._hosts)

    def __iter__(self) -> Iterator[T]:
        return map(self._read, self._hosts)

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[T]: ...

    def __getitem__(self, index: int | slice) -> T | Sequence[T]:
        if isinstance(index, slice):
            return OnDemand(self._read, self._hosts[index])
        return self._read(self._hosts[index])
