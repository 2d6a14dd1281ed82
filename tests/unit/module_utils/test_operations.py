import pytest
from ansible_collections.accel.nodes.plugins.module_utils import _operations


@pytest.mark.parametrize("name", [*_operations.FUNCTIONS, *_operations.OF_THE_MANAGER, "job", "lacking_artifacts"])
def test_each_name_leads_to_a_function(name):
    assert callable(_operations.find(name))
