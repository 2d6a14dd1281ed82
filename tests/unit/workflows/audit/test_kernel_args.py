"""The audit reads kernel arguments in their order and with their repeats. Observations are synthetic."""

import pytest

from tests.unit.audit_samples import hardware  # noqa: F401
from tests.unit.observations import INVENTORY
from tests.unit.plan.test_kernel_args import CUT_SHORT, PAGES, REPEATED, SWAPPED, owning
from tests.unit.workflows.audit.test_findings import bad


@pytest.mark.parametrize(("owned", "declared"), [(PAGES, SWAPPED), (CUT_SHORT, REPEATED)])
@pytest.mark.parametrize("by_0_2_0", [False, True])
def test_another_order_or_number_is_drift_now_and_at_the_next_boot(owned, declared, by_0_2_0):
    observed = owning(owned, by_0_2_0=by_0_2_0)
    assert bad(observed, **INVENTORY, kernel_args=owned) == {}
    assert list(bad(observed, **INVENTORY, kernel_args=declared).values()) == [
        f"{subject} lacks {declared} in this order and number" for subject in ("The kernel", "The next boot")
    ]
