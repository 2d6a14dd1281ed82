"""The verdict on each Xid, and the alert that has to agree with it. The lines are synthetic."""

import re

import pytest
import yaml
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.monitoring import prometheus
from ansible_collections.accel.nodes.plugins.plugin_utils._tools import kernel_log

from tests.unit.kernel_messages import LINK, XID

ALERTS = [
    (rule["labels"]["severity"], re.findall(r'xid([=!])~"([^"]+)"', rule["expr"]))
    for group in yaml.safe_load((prometheus.FILES / "rules.yml").read_text())["groups"]
    for rule in group["rules"]
    if rule.get("alert") == "AccelXid"
]


def selects(matchers, code):
    return all(bool(re.fullmatch(codes, str(code))) == (sign == "=") for sign, codes in matchers)


def is_fault(code, text="pid=7, name=train, Ch 00000008"):
    (event,) = kernel_log.events(f"{XID} {code}, {text}")
    return event.is_fault


@pytest.mark.parametrize("code", [14, 37, 44, 66, 67, 93, 106, 107, 108, 141, 152, 153, 157, 161, 25, 39, 70, 105, 139])
def test_an_xid_that_nvidia_ignores_or_leaves_to_the_application_is_no_fault(code):
    assert not is_fault(code)


@pytest.mark.parametrize("code", [46, 48, 54, 62, 64, 74, 78, 79, 95, 109, 119, 142, 151, 155, 158, 159, 167, 1, 175])
def test_any_other_is(code):
    assert is_fault(code)


def test_the_alert_agrees_with_the_verdict_on_every_number():
    """The exporter gives only the number, so an Xid whose line decides gets a warning."""
    lines = {154: "GPU recovery action changed from 0x0 (None) to {}"}
    wrong = {}
    for code in range(1, 300):
        endings = ("0x1 (GPU Reset Required)", "0x0 (None)") if code in lines else (f"Fatal {LINK}", f"Nonfatal {LINK}")
        verdicts = [is_fault(code, lines.get(code, "UNIT {}").format(ending)) for ending in endings]
        expected = ["critical"] if all(verdicts) else ["warning"] if any(verdicts) else []
        firing = [level for level, matchers in ALERTS if selects(matchers, code)]
        if firing != expected:
            wrong[code] = (firing, expected)
    assert wrong == {}
