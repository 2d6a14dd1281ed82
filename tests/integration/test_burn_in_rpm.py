"""A Rocky Linux node passes a burn-in."""

import pytest

from tests.integration.burn_in_runs import label

pytestmark = pytest.mark.long

PROFILES = ["rocky9-h100"]


def test_the_tools_come_through_dnf(fleet):
    fleet.lab.use("burn_in")
    assert fleet.succeed("node_setup", burn_in_level="quick").verdicts == {"n1": "verified"}
    assert label(fleet, "n1") == "quick"
