"""The order of the packages in plugins/, as docs/architecture.md draws it."""

import ast
import graphlib
from pathlib import Path

import pytest

PLUGINS = Path(__file__).parents[2] / "plugins"
# From the top. A package imports only from itself and from the lines below its own.
LAYERS = (
    ("_workflows",),
    ("_flow",),
    ("_plan",),
    ("_schedulers",),
    ("_components",),
    ("_kube", "_redfish", "_bundle", "_tools", "_containerd", "_reports"),
    ("_core",),
    ("module_utils",),
)
DEPTH = {package: depth for depth, line in enumerate(LAYERS) for package in line}


def name_of(path):
    return ".".join(path.relative_to(PLUGINS).with_suffix("").parts).removesuffix(".__init__")


def package_of(module):
    return module.removeprefix("plugin_utils.").partition(".")[0]


SOURCES = {name_of(path): path for path in sorted(PLUGINS.glob("*_utils/**/*.py"))}


def imports_of(path):
    """Yield the collection's modules that a file imports, inside functions and for type checking too."""
    package = path.relative_to(PLUGINS).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = ".".join([*package[: len(package) - node.level + 1], *filter(None, [node.module])])
            yield from (f"{base}.{each.name}" if f"{base}.{each.name}" in SOURCES else base for each in node.names)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            assert "ansible_collections" not in ast.unparse(node), f"{path} has to import the collection relatively"


@pytest.fixture(scope="module")
def imports():
    return {name: set(imports_of(path)) for name, path in SOURCES.items()}


def pairs(imports):
    return [(module, imported) for module, found in imports.items() for imported in sorted(found)]


def test_each_package_imports_only_from_the_layers_below_it(imports):
    crossing = [pair for pair in pairs(imports) if package_of(pair[0]) != package_of(pair[1])]
    assert crossing
    assert [(a, b) for a, b in crossing if DEPTH[package_of(a)] >= DEPTH[package_of(b)]] == []


def test_no_modules_import_each_other_in_a_cycle(imports):
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(SOURCES)


def test_the_planner_and_the_flow_know_no_scheduler_and_no_vendor_by_name(imports):
    particular = ("_kube", "_schedulers.kubernetes", "_components.amd", "_components.ascend")
    particular += ("_components.mellanox", "_components.nvidia")
    generic = [(a, b) for a, b in pairs(imports) if package_of(a) in ("_plan", "_flow")]
    assert [(a, b) for a, b in generic if b.removeprefix("plugin_utils.").startswith(particular)] == []


def test_each_package_says_what_it_is_for():
    packages = {path.parent for path in SOURCES.values() if path.parent.parent != PLUGINS}
    assert [each for each in packages if not ast.get_docstring(ast.parse((each / "__init__.py").read_text()))] == []
