import os
import shutil
import signal

import pytest

from tests.lab import Lab, cache, vm
from tests.vm.bench import Bench


@pytest.fixture(scope="session")
def bench():
    """A lab with one guest. With ACCEL_LAB_KEEP=1 it outlives the run, and the next run uses its checkpoints."""
    keep = os.environ.get("ACCEL_LAB_KEEP") == "1"
    lab = Lab(os.environ.get("ACCEL_LAB") or "vm")
    logs = cache.home() / "logs" / lab.name
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the lab is taken down then too
    if not keep and not lab.nodes:
        lab.down()
    guest = vm.up(lab)
    try:
        yield Bench(lab, guest, logs)
    finally:
        if guest.machine.serial_log.exists():
            shutil.copy(guest.machine.serial_log, logs)
        if not keep:
            lab.down()


@pytest.fixture
def guest(bench):
    return bench.guest
