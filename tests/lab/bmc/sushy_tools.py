"""OpenStack's sushy-emulator with its fake driver: a Redfish service that this project did not write.

In sushy-tools 2.2.0 it takes Basic authentication and has no sessions. Its system has no serial number, BIOS or logs,
and the link to its firmware inventory leads nowhere. The power follows a reset after up to 11 seconds
(emulator/resources/systems/fakedriver.py).
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .. import host
from . import certificates

_ADDRESS = "127.0.0.1"
_HASH = "import bcrypt, sys; print(bcrypt.hashpw(sys.stdin.buffer.read(), bcrypt.gensalt(4)).decode())"
_LISTENING = re.compile(rf"Running on (https://{re.escape(_ADDRESS)}:\d+)")


@dataclass(frozen=True)
class Emulator:
    url: str
    ca_file: Path
    fingerprint: str
    username: str
    password: str
    log: Path  # has a line for each request


@contextmanager
def emulator(
    uuid: str,
    *,
    username: str = "admin",
    password: str = "lab-bmc-password",
    is_on: bool = True,
    python: str | Path = sys.executable,
) -> Iterator[Emulator]:
    """Run the emulator with one system on a free port of the loopback address. `python` must have sushy-tools."""
    with tempfile.TemporaryDirectory(prefix="sushy-") as scratch:
        directory = Path(scratch)
        certificate = certificates.create(directory, _ADDRESS)
        host.write(directory / "passwords", f"{username}:{host.run([python, '-c', _HASH], input=password).stdout}")
        settings = {
            "LISTEN_PORT": 0,  # its option for the port takes no 0
            "SSL_CERT": str(certificate.file),
            "SSL_KEY": str(certificate.key_file),
            "AUTH_FILE": str(directory / "passwords"),
            "STATE_DIR": str(directory / "state"),
            "FAKE_SYSTEMS": [{"uuid": uuid, "name": "lab", "power_state": "On" if is_on else "Off", "nics": []}],
        }
        config, log = directory / "emulator.conf", directory / "emulator.log"
        host.write(config, "".join(f"SUSHY_EMULATOR_{name} = {value!r}\n" for name, value in settings.items()))
        argv = [python, "-m", "sushy_tools.emulator.main", "--fake", "--interface", _ADDRESS, "--config", config]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SUSHY_")}
        with log.open("w") as output:
            process = subprocess.Popen(
                argv,
                cwd=directory,
                env={**environment, "TMPDIR": scratch},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            host.wait_for(
                lambda: process.poll() is not None or _LISTENING.search(log.read_text()),
                "sushy-emulator",
                interval=0.05,
            )
            if not (listening := _LISTENING.search(log.read_text())):
                raise host.LabError(f"sushy-emulator has ended:\n{log.read_text()[-2000:]}")
            yield Emulator(listening[1], certificate.ca_file, certificate.fingerprint, username, password, log)
        finally:
            process.kill()
            process.wait()
