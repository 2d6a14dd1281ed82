"""Rules that keep the source open to a new vendor, scheduler or playbook, and readable."""

import ast
import re
from pathlib import Path

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.playbooks import WORKFLOWS

SOURCE = Path(__file__).parents[2] / "plugins/plugin_utils"
VENDOR_WORDS = re.compile(r"amd|rocm|kfd|nvidia|cuda|ascend|huawei|davinci|(?<![a-z])cann(?![a-z])|mellanox|mlx|ofed")
MAY_NAME_A_VENDOR = (
    *(f"_components/{name}/" for name in ("amd", "ascend", "mellanox", "nvidia")),
    "_tools/",
    "_schedulers/kubernetes/hami/",
    "_schedulers/kubernetes/monitoring/",
    "_components/registry.py",
    "_core/settings.py",  # the registry of the roles' variables
    "_core/variables/",
)
# Words that only look like a vendor's
EXCEPTIONS = {"_plan/os_family.py": {"nvidia"}}  # a flavour of Ubuntu's kernel
MOST_COMPLEX = 20


@pytest.fixture(scope="module")
def trees():
    return {str(path.relative_to(SOURCE)): ast.parse(path.read_text()) for path in sorted(SOURCE.rglob("*.py"))}


def words_of(tree):
    """Yield the names and the strings of some code, without its comments and docstrings."""
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if node not in docstrings:
            yield from (value for _, value in ast.iter_fields(node) if isinstance(value, str))


def test_generic_code_names_no_vendor(trees):
    found = {
        path: words
        for path, tree in trees.items()
        if not path.startswith(MAY_NAME_A_VENDOR)
        if (words := {word for word in words_of(tree) if VENDOR_WORDS.search(word.lower())})
    }
    assert found == EXCEPTIONS


@pytest.mark.parametrize("vendor", ["amd", "ascend", "mellanox", "nvidia"])
def test_each_vendor_has_the_same_files(vendor):
    usual = {
        "vendor.py",
        "catalogue.yml",
        "stack.py",
        "host.py",
        "health.py",
        "burn_in.py",
        "audit.py",
        "kubernetes.py",
    }
    assert usual <= {path.name for path in (SOURCE / "_components" / vendor).iterdir()}


def test_nothing_is_decided_by_the_name_of_a_playbook_or_an_operation(trees):
    by_name = re.compile(r"\bmode\b|policy\.name|operation\.name|args\.get\('name'\)")
    comparisons = [
        (path, text)
        for path, tree in trees.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare) and by_name.search(text := ast.unparse(node))
        if "mode" not in text or any(repr(name) in text for name in WORKFLOWS)
    ]
    assert comparisons == []


def complexity(function):
    """Count a function's paths: one, and one more for each branch, loop, handler, boolean operator and filter."""
    count = 1
    for node in ast.walk(function):
        if isinstance(node, ast.If | ast.IfExp | ast.For | ast.While | ast.ExceptHandler | ast.match_case):
            count += 1
        elif isinstance(node, ast.BoolOp):
            count += len(node.values) - 1
        elif isinstance(node, ast.comprehension):
            count += 1 + len(node.ifs)
    return count


def test_complexity_counts_boolean_operators_and_comprehensions():
    assert complexity(ast.parse("def f(a): return [x for x in a if x and a] or (1 if a else 2)")) == 6


def test_no_function_is_too_complex(trees):
    functions = [(path, node) for path, tree in trees.items() for node in ast.walk(tree)]
    found = {
        f"{path}: {node.name}": count
        for path, node in functions
        if isinstance(node, ast.FunctionDef) and (count := complexity(node)) > MOST_COMPLEX
    }
    assert found == {}
