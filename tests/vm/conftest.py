import os

import pytest

from tests.vm.bench import opened


@pytest.fixture(scope="session")
def bench():
    with opened(os.environ.get("ACCEL_LAB") or "vm") as made:
        yield made


@pytest.fixture
def guest(bench):
    return bench.guest
