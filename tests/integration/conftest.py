import os
import signal

import pytest

from tests.integration.fleet import Fleet
from tests.lab import Lab, profiles


@pytest.fixture(scope="module")
def fleet(request):
    """A lab of the module's own, with a bare node for each of its PROFILES."""
    layout = getattr(request.module, "PROFILES", [profiles.DEFAULT])
    lab = Lab(request.path.stem.replace("_", "-")[:24])
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the lab is taken down then too
    lab.down()
    try:
        lab.up(len(layout), layout)
        yield Fleet(lab)
    finally:
        if os.environ.get("ACCEL_LAB_KEEP") != "1":
            lab.down()
