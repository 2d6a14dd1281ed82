"""The manual's links lead somewhere, and its examples of variables are accepted."""

import re
from pathlib import Path

import pytest
import yaml
from ansible_collections.accel.nodes.plugins.plugin_utils._components import registry
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings as _settings
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.scheduler import Kubernetes

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PREFIXES = tuple({name.partition("_")[0] + "_" for name in _settings.options()})


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def examples():
    for page in PAGES:
        for language, text in FENCED.findall(page.read_text()):
            if language == "yaml" and isinstance(block := yaml.safe_load(text), dict):
                variables = block["all"]["vars"] if "all" in block else block
                if ours := {name: value for name, value in variables.items() if name.startswith(PREFIXES)}:
                    yield pytest.param(ours, id=f"{page.name}:{next(iter(ours))}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_their_anchors_exist(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("variables", list(examples()))
def test_an_example_of_variables_is_accepted(variables):
    assert variables.keys() <= _settings.options().keys()
    chosen = _settings.load(variables)
    registry.validate(chosen)
    Kubernetes().validate(chosen)
