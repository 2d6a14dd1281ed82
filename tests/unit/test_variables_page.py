import re
from pathlib import Path

from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings

ROOT = Path(__file__).parents[2]


def test_the_manual_gives_each_variable_with_its_default():
    rows = dict(re.findall(r"^\| `(\w+)` \| \w+ \| (.*?) \|", (ROOT / "docs/variables.md").read_text(), re.MULTILINE))
    defaults = {
        name: "unset" if value == "null" else f"`{value}`"
        for path in ROOT.glob("roles/*/defaults/main.yml")
        for name, value in re.findall(r"^(\w+): (.*?)(?:  # noqa.*)?$", path.read_text(), re.MULTILINE)
    }
    assert rows == defaults
    assert rows.keys() == settings.options().keys()
