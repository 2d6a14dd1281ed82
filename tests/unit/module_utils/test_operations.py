import pytest
from ansible_collections.accel.nodes.plugins.module_utils import _operations
from ansible_collections.accel.nodes.plugins.module_utils._vendors.registry import VENDORS

NAMES = [*_operations.FUNCTIONS, *_operations.OF_THE_MANAGER, *_operations._OWN]
NAMES += [name for vendor in VENDORS for name in vendor.operations]


@pytest.mark.parametrize("name", NAMES)
def test_each_name_leads_to_one_function(name):
    assert callable(_operations.find(name))
    assert NAMES.count(name) == 1
