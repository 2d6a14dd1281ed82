"""A message or a role that points to the manual names a page that is installed, and says where."""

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
