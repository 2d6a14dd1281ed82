"""The manual's links lead somewhere, and the variables in its inventories and commands are accepted."""

import re
import shlex
from itertools import pairwise
from pathlib import Path

import pytest
import yaml
from ansible_collections.accel.nodes.plugins.plugin_utils._components import registry
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings as _settings
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes.scheduler import Kubernetes

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^ +(ansible-playbook .*)", re.MULTILINE)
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


def variables_in(group, inherited):
    """Yield the variables of each host of an inventory's group, or the group's own if it lists none."""
    shared = inherited | group.get("vars", {})
    hosts, children = group.get("hosts", {}), group.get("children", {})
    for own in hosts.values():
        yield shared | (own or {})
    for child in children.values():
        yield from variables_in(child or {}, shared)
    if not hosts and not children:
        yield shared


def yaml_examples(page):
    """Yield the variables of each block that is an inventory, or that has one of the collection's variables."""
    for language, text in FENCED.findall(page.read_text()):
        if language != "yaml" or not isinstance(block := yaml.safe_load(text), dict):
            continue
        if "all" in block:
            yield from variables_in(block["all"], {})
        elif any(name.startswith(PREFIXES) for name in block):
            yield block


def command_examples(page):
    """Yield what each command sets with `-e NAME=VALUE`."""
    for command in COMMAND.findall(page.read_text()):
        words = shlex.split(command.removesuffix("\\"), comments=True)
        texts = [text for option, text in pairwise(words) if option == "-e" and not text.startswith(("@", "{"))]
        yield dict(pair.split("=", 1) for text in texts for pair in shlex.split(text))


def examples():
    for page in PAGES:
        for variables in (*yaml_examples(page), *command_examples(page)):
            if ours := {name: value for name, value in variables.items() if not name.startswith("ansible_")}:
                yield pytest.param(ours, id=f"{page.name}:{list(ours)[-1]}")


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_playbooks_that_a_page_names_exist(page):
    named = re.findall(r"(?<![\w/])playbooks/\w+\.yml", page.read_text())
    assert [path for path in named if not (ROOT / path).exists()] == []
