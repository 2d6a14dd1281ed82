"""A Rocky Linux node passes a burn-in."""

import pytest

from tests.integration.burn_in_runs import label

pytestmark = pytest.mark.long

PROFILES = ["rocky9-h100"]


def test_the_tools_come_through_dnf(fleet):
    """The adapter of this profile has no error counters."""
    for kit in ("burn_in", "fabric"):
        fleet.lab.use(kit)
    assert fleet.succeed("node_setup", burn_in_level="quick", burn_in_skip=["port_errors"]).verdicts == {
        "n1": "verified"
    }
    assert label(fleet, "n1") == "quick"
