"""A message or a role that points to the manual names a page that is installed, and says where."""

import ast
import re
from pathlib import Path

from ansible_collections.accel.nodes.plugins.plugin_utils._core import manual

ROOT = Path(__file__).parents[3]
SOURCES = [path.read_text() for path in ROOT.glob("plugins/**/*.py")]
ROLES = [path.read_text() for path in ROOT.glob("roles/*/meta/argument_specs.yml")]


def test_each_page_that_is_named_exists():
    pages = re.findall(r"""(?:manual\.page\(["']|/nodes/docs/)([\w.-]+\.md)""", "\n".join([*SOURCES, *ROLES]))
    assert len(pages) > 20
    assert [page for page in pages if not (ROOT / "docs" / page).exists()] == []
    assert manual.page("hami.md") == "ansible_collections/accel/nodes/docs/hami.md"


def texts_of(source):
    """Yield the strings of some code, without its docstrings."""
    tree = ast.parse(source)
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            yield node.value


def test_no_page_is_named_by_its_path_in_a_checkout():
    bare = re.compile(r"(?<!/)docs/[\w-]+\.md")
    texts = [text for source in SOURCES if bare.search(source) for text in texts_of(source)]
    assert [found for text in [*texts, *ROLES] for found in bare.findall(text)] == []
