"""Each vendor declares all that the generic code needs, and the generic code names none."""

import ast
import re
from pathlib import Path

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._burn_in import sensors
from ansible_collections.accel.nodes.plugins.module_utils._burn_in.vendor_sensors import Sensors
from ansible_collections.accel.nodes.plugins.module_utils._hardware.kernel_patterns import INIT
from ansible_collections.accel.nodes.plugins.module_utils._vendors import registry
from ansible_collections.accel.nodes.plugins.module_utils._vendors.declaration import Declaration

DIRECTORY = Path(registry.__file__).parent
VENDORS = {vendor.name: vendor for vendor in registry.VENDORS}
NAMES = re.compile(r"amd|rocm|kfd|nvidia|xid|ascend|huawei|davinci|npu[-_]|mellanox|mlx|ofed", re.IGNORECASE)
EXCEPTIONS = {
    "_observation.py": {"amd", "AuthenticAMD"},  # a maker of processors
    "_bundle/access.py": {"amd64"},  # an architecture
}


def test_every_declaration_is_in_the_registry_once():
    declared = [path.stem.removesuffix("_declaration") for path in DIRECTORY.glob("*_declaration.py")]
    assert sorted(declared) == sorted(vendor.name for vendor in registry.BY_PCI_ID.values())


@pytest.mark.parametrize("field", ["compute_nodes", "modules", "messages", "sensors"])
def test_a_declaration_without_what_a_check_needs_cannot_be_made(field):
    with pytest.raises(TypeError, match=field):
        Declaration(**{name: value for name, value in VENDORS["amd"]._asdict().items() if name != field})


@pytest.mark.parametrize("name", [name for name, vendor in VENDORS.items() if vendor.fact == "accelerators"])
def test_accelerators_have_device_nodes_for_the_drain_and_a_temperature_for_burn_in(name):
    assert VENDORS[name].compute_nodes and not isinstance(VENDORS[name].compute_nodes, str)
    assert type(sensors.of_vendor(name)).sample is not Sensors.sample


def test_a_node_without_accelerators_has_no_sensors_and_an_unknown_vendor_is_an_error():
    assert sensors.sample("", []) == {}
    with pytest.raises(KeyError):
        sensors.sample("acme", [])


@pytest.mark.parametrize("name", VENDORS)
def test_a_vendor_has_a_reader_and_can_cancel_a_failure_to_start(name):
    reader, messages = registry.load(name), VENDORS[name].messages
    assert callable(reader.observe) and reader.support().commands and reader.support().devices
    assert messages.start or all(pattern.check != INIT for pattern in messages.patterns)


def words_of(path):
    """Yield the names and the strings of a file's code, without its comments and docstrings."""
    tree = ast.parse(path.read_text())
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if node not in docstrings:
            yield from (value for _, value in ast.iter_fields(node) if isinstance(value, str))


def test_no_generic_code_names_a_vendor():
    found = {
        str(path.relative_to(DIRECTORY.parent)): words
        for path in DIRECTORY.parent.rglob("*.py")
        if path.parent != DIRECTORY and (words := set(filter(NAMES.search, words_of(path))))
    }
    assert found == EXCEPTIONS


def test_burn_in_names_no_vendor_and_no_vendors_tool():
    controller = DIRECTORY.parents[1] / "plugin_utils"
    paths = [*controller.glob("_workflows/burn_in/**/*.py"), controller / "_components/replacement.py"]
    names = re.compile(rf"{NAMES.pattern}|rvs|dcgm|cuda|gpu_burn|[nrh]ccl|xgmi|cann_", re.IGNORECASE)
    assert len(paths) > 1
    assert {path.name: words for path in paths if (words := set(filter(names.search, words_of(path))))} == {}
