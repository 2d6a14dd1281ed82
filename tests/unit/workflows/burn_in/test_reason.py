from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Result, Status
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in.report import reason


def test_a_check_that_fails_on_every_device_does_not_hide_another():
    results = [Result("n1", "compute", Status.FAIL, "slow", f"gpu{number}") for number in range(8)]
    text = reason(
        [Result("n1", "links", Status.UNKNOWN, "unread"), *results, Result("n1", "memory", Status.FAIL, "bad")]
    )
    assert text.startswith("compute: gpu0: slow; memory: bad; compute: gpu1: slow")
