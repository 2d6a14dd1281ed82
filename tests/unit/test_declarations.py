"""What is declared in two places agrees."""

import dataclasses
import importlib
import typing
from pathlib import Path

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.accel.nodes.plugins.doc_fragments import _operations
from ansible_collections.accel.nodes.plugins.module_utils import _dispatch
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("role", sorted(path.name for path in (ROOT / "roles").iterdir()))
def test_a_roles_defaults_are_those_of_its_argument_spec(role):
    spec = yaml.safe_load((ROOT / "roles" / role / "meta/argument_specs.yml").read_text())
    options = spec["argument_specs"]["main"]["options"]
    defaults = yaml.safe_load((ROOT / "roles" / role / "defaults/main.yml").read_text())
    assert defaults == {name: option.get("default") for name, option in options.items()}
    assert [name for name in defaults if not name.startswith(f"{role}_")] == []
    assert ArgumentSpecValidator(options).validate(defaults).error_messages == []  # as Ansible does for a role alone
    assert settings.load(defaults) == settings.load({})


def spelt(hint):
    return str(hint) if typing.get_args(hint) else hint.__name__


def test_settings_has_a_field_of_the_right_type_for_each_variable():
    fields = {name: spelt(hint) for name, hint in typing.get_type_hints(settings.Settings).items()}
    assert fields.keys() == {field.name for field in dataclasses.fields(settings.Settings)}
    del fields["kubespray_manages_nvidia"], fields["operated"]
    assert fields.keys() == settings.options().keys()
    assert fields.pop("accel_bmc_password") == "bool | None"  # only whether it is given
    for name, option in ((name, settings.options()[name]) for name in fields):
        assert fields[name].endswith("| None") == ("default" not in option), name
        assert fields[name].startswith({"path": "str", "raw": ""}.get(option["type"], option["type"])), name


@pytest.mark.parametrize("role", sorted(path.name for path in (ROOT / "roles").iterdir()))
def test_a_roles_variables_are_declared_in_the_module_of_its_name(role):
    (declared,) = [base for base in settings.Settings.__bases__ if base.__module__.endswith(f".variables.{role}")]
    defaults = yaml.safe_load((ROOT / "roles" / role / "defaults/main.yml").read_text())
    assert {field.name for field in dataclasses.fields(declared)} == defaults.keys()


class Declared(Exception):
    """Carries the argument spec out of a module's main() before it does anything."""


def essentials(options):
    return {
        name: (
            option.get("type", "str"),
            option.get("elements"),
            option.get("required", False),
            option.get("default"),
            sorted(option.get("choices", [])),
        )
        for name, option in (options or {}).items()
    }


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "plugins/modules").glob("*.py")))
def test_a_modules_documentation_is_its_argument_spec(name, monkeypatch):
    def declare(argument_spec, **_):
        raise Declared(argument_spec)

    module = importlib.import_module(f"ansible_collections.accel.nodes.plugins.modules.{name}")
    if hasattr(module, "main"):
        monkeypatch.setattr(_dispatch if hasattr(module, "serve") else module, "AnsibleModule", declare)
        with pytest.raises(Declared) as caught:
            module.main()
        spec = caught.value.args[0]
    else:
        spec = importlib.import_module(f"ansible_collections.accel.nodes.plugins.action.{name}").ARGUMENT_SPEC
    documented = _operations.ModuleDocFragment if hasattr(module, "serve") else module
    assert essentials(yaml.safe_load(documented.DOCUMENTATION).get("options")) == essentials(spec)
