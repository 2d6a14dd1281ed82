"""Running commands and reading and writing files on a node."""

from __future__ import annotations

import contextlib
import os
import re
import selectors
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from .._errors import Refusal
from . import timeouts

NOT_FOUND = 127
TIMED_OUT = 124
TOO_LONG = 125
SIZE_LIMIT = 32 << 20  # of a file, or of a command's output
_CHUNK = 1 << 16  # /proc/sys refuses a large read
_EVICTION_THRESHOLD = 0.15  # the kubelet's default for imagefs.available
_SELINUX = Path("/sys/fs/selinux/enforce")
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Output:
    rc: int
    stdout: str
    stderr: str


def search_path() -> str:
    """Return PATH plus the sbin directories, which sudo and su do not always give."""
    return os.pathsep.join(filter(None, [os.environ.get("PATH"), _SYSTEM_PATH]))


def which(name: str) -> str | None:
    return shutil.which(name, path=search_path())


def run(
    argv: Sequence[str], *, timeout: float = timeouts.SECONDS, cwd: Path | None = None, stdin: int | None = None
) -> Output:
    """Run a command in the C locale. It may also give NOT_FOUND, TIMED_OUT or TOO_LONG."""
    if not (timeout := timeouts.allowance(argv, timeout)):
        return Output(TIMED_OUT, "", f"{argv[0]}: no answer to an earlier query")
    try:
        process = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL if stdin is None else stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, "PATH": search_path(), "LC_ALL": "C", "LANGUAGE": "C"},
            cwd=cwd,
            start_new_session=True,
        )
    except OSError as error:
        return Output(NOT_FOUND, "", f"{argv[0]}: {error.strerror}")
    try:
        if texts := _collect(process, timeout):
            return Output(process.returncode, *texts)
        failure = Output(TOO_LONG, "", f"{argv[0]}: more than {SIZE_LIMIT >> 20} MiB of output")
    except subprocess.TimeoutExpired:
        timeouts.timed_out(argv, timeout)
        failure = Output(TIMED_OUT, "", f"{argv[0]}: no answer in {timeout:g} s")
    # A tool stuck in a driver call cannot be killed, so do not wait for it.
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    return failure


def _collect(process: subprocess.Popen[bytes], timeout: float) -> list[str] | None:
    """Return both streams, or None as soon as they pass the limit, which `communicate` cannot tell."""
    deadline = time.monotonic() + timeout
    with contextlib.ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        buffers = [bytearray(), bytearray()]
        for stream, buffer in zip(filter(None, (process.stdout, process.stderr)), buffers):
            selector.register(stack.enter_context(stream), selectors.EVENT_READ, buffer)
        while selector.get_map():
            if (left := deadline - time.monotonic()) <= 0:
                raise subprocess.TimeoutExpired(process.args, timeout)
            for key, _ in selector.select(min(left, timeouts.SECONDS / 10)):  # waking shows the watchdog life
                key.data.extend(chunk := os.read(key.fd, _CHUNK))
                if not chunk:
                    selector.unregister(key.fd)
            if sum(map(len, buffers)) > SIZE_LIMIT:
                return None
    process.wait(max(deadline - time.monotonic(), 0))
    return [buffer.decode("utf-8", "replace").replace("\r\n", "\n").replace("\r", "\n") for buffer in buffers]


def check(argv: Sequence[str], *, timeout: float = timeouts.SECONDS, cwd: Path | None = None) -> str:
    """Return the output of a command, and refuse unless it succeeds."""
    output = run(argv, timeout=timeout, cwd=cwd)
    if output.rc != 0:
        raise Refusal(
            f"`{shlex.join(argv)}` exited with {output.rc}: {tail(output.stderr or output.stdout)}",
            "",
            "Fix the cause on the node and run again",
        )
    return output.stdout


def tail(text: str, lines: int = 12) -> str:
    """Return the last lines of a text."""
    return "\n".join(text.strip().splitlines()[-lines:])


def read_bytes(path: Path | str) -> bytes:
    """Read a file under the deadline, and refuse one beyond SIZE_LIMIT."""
    return timeouts.read(str(path), _read_bytes)


def _read_bytes(path: str) -> bytes:
    content = bytearray()
    with open(path, "rb", buffering=0) as stream:
        while chunk := stream.read(_CHUNK):
            content += chunk
            if len(content) > SIZE_LIMIT:
                raise Refusal(f"{path} is too large", f"at most {SIZE_LIMIT >> 20} MiB", "Check what wrote it")
    return bytes(content)


def read(path: Path | str, *, errors: str = "replace") -> str | None:
    """Return a file's text, or None when it cannot be read."""
    try:
        return read_bytes(path).decode("utf-8", errors)
    except OSError:
        return None


def read_end(path: Path | str, size: int = 1 << 20) -> str:
    """Return the end of a log of any length; empty when it cannot be read."""
    try:
        with open(path, "rb") as stream:
            stream.seek(max(os.fstat(stream.fileno()).st_size - size, 0))
            return stream.read(size).decode("utf-8", "replace")
    except OSError:
        return ""


def read_value(path: Path | str) -> str:
    """Return the text of a one-value file of /proc or /sys; empty when it cannot be read."""
    return (read(path) or "").strip()


def boot_id() -> str:
    return read_value("/proc/sys/kernel/random/boot_id")


def available_memory() -> int:
    """Return the bytes that new programs can have."""
    found = re.search(r"^MemAvailable: +(\d+)", read("/proc/meminfo") or "", re.MULTILINE)
    return int(found[1]) << 10 if found else 0


def kernel_words(line: str) -> list[str]:
    """Split a kernel command line. Only double quotes are special, and one that is left open runs to the end."""
    return [word.replace('"', "") for word in re.findall(r'(?:[^\s"]|"[^"]*"?)+', line)]


def numbers(text: str) -> list[int]:
    """Return a key that sorts versions and numbered names."""
    return [int(number) for number in re.findall(r"\d+", text)]


def eviction_margin(path: Path | str) -> int:
    """Return the bytes to leave free, lest the kubelet evict pods; none where the disk is past that already."""
    disk = shutil.disk_usage(path)
    margin = int(disk.total * _EVICTION_THRESHOLD)
    return margin if disk.free > margin else 0


def write(path: Path | str, content: str | bytes, mode: int = 0o644) -> None:
    """Replace a file so that a power cut leaves either the old content or the new."""
    target = Path(path)
    created = [parent for parent in target.parents if not parent.exists()]
    target.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=".accel-nodes-", suffix="~")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content.encode() if isinstance(content, str) else content)
            stream.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(temporary, target)
    finally:
        Path(temporary).unlink(missing_ok=True)
    if _SELINUX.exists():  # a renamed file has its directory's label, which may not be its own
        run(["restorecon", *map(str, reversed(created)), str(target)])
    directory = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)
