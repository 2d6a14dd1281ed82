"""Edits of synthetic configurations, and of dumps captured from real binaries."""

from __future__ import annotations

import copy

import pytest
import tomlkit
from ansible_collections.accel.nodes.plugins.module_utils._containerd.toml import dotted, splice
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._containerd import Handler, Wanted, _toml, edit
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tests.unit.captures import capture
from tests.unit.containerd_samples import DOCKER, KUBEADM, LAYOUTS, NVIDIA, PASSWORD, V2, V3, edited, observed

ADD = Wanted((NVIDIA,))
DEFAULT = Wanted((NVIDIA,), default="nvidia")
RUNC = "io.containerd.runc.v2"
DROP_IN = "/etc/containerd/conf.d/99-other.toml"


def parsed(text):
    return _toml.parse(text, "config.toml")


def cri(text, name="io.containerd.grpc.v1.cri"):
    return parsed(text)["plugins"][name]


def test_the_exact_text_of_a_new_default_handler():
    assert edited(KUBEADM, DEFAULT) == KUBEADM.replace(
        f"  [{V2}.containerd.runtimes.runc]\n",
        f'[{V2}.containerd]\n  default_runtime_name = "nvidia"\n\n  [{V2}.containerd.runtimes.runc]\n',
    ).replace(
        "      SystemdCgroup = true\n",
        f"""\
      SystemdCgroup = true

  [{V2}.containerd.runtimes.nvidia]
    runtime_type = "io.containerd.runc.v2"

    [{V2}.containerd.runtimes.nvidia.options]
      SystemdCgroup = true
      BinaryName = "/usr/bin/nvidia-container-runtime"
""",
    )


@pytest.mark.parametrize("text", [*LAYOUTS.values(), "\ufeff" + KUBEADM], ids=[*LAYOUTS, "bom"])
def test_every_layout_gains_only_the_wanted_keys_and_loses_them_again(text):
    wanted = Wanted((NVIDIA,), default="nvidia", cdi=True)
    after = edited(text, wanted)
    expected = copy.deepcopy(parsed(text))
    table = expected["plugins"]["io.containerd.grpc.v1.cri"]
    table["enable_cdi"] = True
    table["containerd"]["default_runtime_name"] = "nvidia"
    table["containerd"]["runtimes"]["nvidia"] = {
        "runtime_type": RUNC,
        "options": {"BinaryName": "/usr/bin/nvidia-container-runtime", "SystemdCgroup": True},
    }
    assert parsed(after) == expected
    remaining = iter(after)
    assert all(character in remaining for character in text), "characters are only added"
    assert after.count("\r\n") == (after.count("\n") if "\r\n" in text else 0)
    assert not edit(observed(after), wanted).changed
    assert PASSWORD not in repr(edit(observed(text), wanted))

    del table["containerd"]["runtimes"]["nvidia"]
    table["containerd"]["default_runtime_name"] = "runc"
    assert parsed(edited(after, Wanted(owned=("nvidia",)))) == expected


def test_removing_a_handler_gives_the_original_text_back():
    assert edited(edited(KUBEADM, ADD), Wanted(owned=("nvidia",))) == KUBEADM


def test_a_changed_binary_keeps_its_comment_and_the_handlers_other_settings():
    text = edited(KUBEADM, ADD).replace('runtime"\n', 'runtime"  # ours\n      Root = "/run/x"\n')
    wanted = Wanted((Handler("nvidia", "/opt/nv"),))
    assert edited(text, wanted) == text.replace("/usr/bin/nvidia-container-runtime", "/opt/nv")
    diff = edit(observed(text), wanted).diff
    assert diff.before == f'{V2}.containerd.runtimes.nvidia.options.BinaryName = "/usr/bin/nvidia-container-runtime"\n'
    assert diff.after == f'{V2}.containerd.runtimes.nvidia.options.BinaryName = "/opt/nv"\n'


@pytest.mark.parametrize(
    ("release", "version", "plugin"),
    [
        (None, 2, "io.containerd.grpc.v1.cri"),
        ("1.6.20", 2, "io.containerd.grpc.v1.cri"),
        ("2.1.9", 3, "io.containerd.cri.v1.runtime"),
        ("2.3.2", 4, "io.containerd.cri.v1.runtime"),
    ],
)
def test_a_new_file_has_the_binarys_version_and_spells_out_runc(release, version, plugin):
    runtimes = {
        "runc": {"runtime_type": RUNC, "options": {"BinaryName": ""}},
        "nvidia": {"runtime_type": RUNC, "options": {"BinaryName": NVIDIA.binary, "SystemdCgroup": True}},
    }
    text = edited(None, ADD, version=release, cgroup_driver="systemd")
    assert parsed(text) == {"version": version, "plugins": {plugin: {"containerd": {"runtimes": runtimes}}}}
    assert not edit(observed(text, version=release, cgroup_driver="systemd"), ADD).changed


def test_the_schema_comes_from_the_file_and_not_from_the_binary():
    assert list(parsed(edited(KUBEADM, ADD, version="2.3.2"))["plugins"]) == ["io.containerd.grpc.v1.cri"]
    assert list(parsed(edited("version = 4\n", ADD, version=None))["plugins"]) == ["io.containerd.cri.v1.runtime"]


def test_runcs_cgroup_driver_outranks_kubelets():
    text = edited(KUBEADM, ADD, cgroup_driver="cgroupfs")
    assert cri(text)["containerd"]["runtimes"]["nvidia"]["options"]["SystemdCgroup"] is True


def test_dockers_file_gets_cri_and_a_version():
    text = edited(DOCKER, ADD)
    assert text.startswith('# As a package ships it.\n\nversion = 2\ndisabled_plugins = []\n\n#root = "')
    assert list(cri(text)["containerd"]["runtimes"]) == ["runc", "nvidia"]
    assert edited(DOCKER, Wanted()) == DOCKER.replace('["cri"]', "[]")


def test_other_disabled_plugins_stay():
    text = 'version = 2\ndisabled_plugins = [\n  "a.b.c.zfs", # slow\n  "io.containerd.grpc.v1.cri",\n]\n'
    assert edited(text, Wanted()) == 'version = 2\ndisabled_plugins = [\n  "a.b.c.zfs", # slow\n]\n'


def test_a_version_1_file_with_short_names_is_edited_in_place():
    text = edited('[plugins.cri]\nsandbox_image = "x"\n', ADD)
    assert "version" not in parsed(text)
    assert list(cri(text, "cri")["containerd"]["runtimes"]) == ["runc", "nvidia"]


def test_on_2x_a_new_handler_inherits_from_an_import():
    text = edited("version = 2\n", ADD, {DROP_IN: KUBEADM}, version="2.1.9")
    assert cri(text)["containerd"]["runtimes"] == {
        "nvidia": {"runtime_type": RUNC, "options": {"SystemdCgroup": True, "BinaryName": NVIDIA.binary}}
    }


def test_an_import_that_already_has_the_handler_is_enough():
    assert edited(KUBEADM, DEFAULT, {DROP_IN: edited(KUBEADM, DEFAULT)}) == KUBEADM


@pytest.mark.parametrize(
    ("text", "drop_in", "release"),
    [
        (KUBEADM, f"version = 2\n[{V2}]\ndisable_apparmor = true\n", "1.7.24"),
        (KUBEADM, f'version = 2\n[{V2}.containerd]\ndefault_runtime_name = "runc"\n', "2.1.9"),
        ("version = 3\n", KUBEADM, "2.1.9"),
        (KUBEADM, "version = 3\n", "2.1.9"),
        (KUBEADM, "version = 4\n", "2.3.2"),
        (KUBEADM, 'disabled_plugins = ["io.containerd.grpc.v1.cri"]\n', "2.1.9"),
        (KUBEADM, None, "2.1.9"),
        (KUBEADM, "[oops\n", "2.1.9"),
    ],
)
def test_an_import_in_the_way_is_refused_by_name(text, drop_in, release):
    with pytest.raises(Refusal) as refusal:
        edited(text, DEFAULT, {DROP_IN: drop_in}, version=release)
    assert DROP_IN in refusal.value.found
    assert PASSWORD not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "release", "message"),
    [
        ("version = 2\n[plugins\n", "1.7.24", "not valid TOML: line 2, column 9"),
        ("version = 2\n[a]\nb = 1\nb = 2\n", "1.7.24", "not valid TOML: line 4, column"),
        ('version = 2\nroot = "/var', "1.7.24", "not valid TOML: line 2, column"),
        ('{{ template "base" . }}\n', "1.7.24", "not valid TOML: line 1, column"),
        ("v\0e\0r\0", "1.7.24", "UTF-16"),
        ("version = 5\n", "2.3.2", "has version = 5"),
        ('version = "2"\n', "1.7.24", "has version = '2'"),
        ("version = 3\n", "1.7.24", "config version 3, and containerd is 1.7.24"),
        ('disabled_plugins = "cri"\n', "1.7.24", "not a list of strings"),
        (f"version = 3\n[[{V3}.containerd.runtimes]]\n", "2.1.9", "runtimes in /etc/containerd/config.toml is not a"),
        (KUBEADM.replace("version = 2", ""), "1.7.24", "put version = 2 at the top"),
        ("[plugins.cri]\n", "2.1.9", "containerd 2.0 to 2.2 ignore"),
        ("\ufeff" + KUBEADM, "2.1.9", "byte order mark"),
        (f'version = 2\n[{V2}.containerd.runtimes.nvidia]\nruntime_type = "kata"\n', "1.7.24", "runtime_type kata"),
        (KUBEADM.replace("SystemdCgroup = true", 'Token = "abc"'), "1.7.24", "cannot be edited"),
    ],
)
def test_bad_files_are_refused(text, release, message):
    with pytest.raises(Refusal) as refusal:
        edited(text, ADD, version=release)
    assert message in str(refusal.value)


@pytest.mark.parametrize(("text", "line"), [("a = 1\n[b\n", 2), ("[a]\nb = 1\nb = 2\n", 3)])
def test_python_3_10_also_finds_the_broken_line(monkeypatch, text, line):
    monkeypatch.setattr(_toml, "_loads", lambda text: tomlkit.parse(text).unwrap())
    with pytest.raises(Refusal, match=f"line {line}, column"):
        parsed(text)


@pytest.mark.parametrize(
    ("name", "binary"), [("runc", "/x"), ("a b", "/x"), ("", "/x"), (1, "/x"), ("a", ""), ("a", "bin/x"), ("a", "/x\n")]
)
def test_bad_handlers_are_refused(name, binary):
    with pytest.raises(Refusal):
        Handler(name, binary)


@pytest.mark.parametrize("release", ["1.6.20", "1.7.24", "2.1.9"])
def test_captured_dumps(release):
    text = capture(f"lab/containerd-{release}-config-dump.toml")
    after = edited(text, DEFAULT, version=release)
    table = cri(after, "io.containerd.cri.v1.runtime" if release == "2.1.9" else "io.containerd.grpc.v1.cri")
    assert table["containerd"]["runtimes"]["nvidia"]["options"]["SystemdCgroup"] is True
    assert [line.split()[0] for line in set(text.splitlines()) - set(after.splitlines())] == ["default_runtime_name"]


_KEYS = st.tuples(st.lists(st.sampled_from(["a", "b", "c.d"]), max_size=4), st.sampled_from("xyz")).map(
    lambda parts: (*parts[0], parts[1])
)
_VALUES = st.one_of(st.booleans(), st.integers(0, 9), st.sampled_from(["{{ x }}", "# [a]", 'q"\\', "é"]))


def _inline(value):
    if not isinstance(value, dict):
        return tomlkit.item(value).as_string()
    return "{ " + ", ".join(f"{dotted([name])} = {_inline(child)}" for name, child in value.items()) + " }"


def _spell(draw, table, header, sections):
    """Write each table with a header, dotted keys or braces, at random."""

    def body(children, prefix):
        for name, child in children.items():
            style = draw(st.sampled_from("hdi")) if isinstance(child, dict) else "i"
            if style == "h":
                _spell(draw, child, (*header, *prefix, name), sections)
            elif style == "d":
                yield from body(child, (*prefix, name))
            else:
                yield f"{dotted((*prefix, name))} = {_inline(child)} # note\n"

    lines = "".join(body(table, ()))
    if header and lines:
        sections.append(f"# about\n[{dotted(header)}]\n{lines}")
    return lines


@seed(20260101)
@settings(max_examples=200, deadline=None, database=None)
@given(st.lists(st.tuples(_KEYS, _VALUES), max_size=8), st.tuples(_KEYS, st.none() | _VALUES), st.data())
def test_any_setting_can_be_made_in_any_layout(present, setting, data):
    table = _toml.updated({}, present)
    sections = []
    text = _spell(data.draw, table, (), sections) + "".join(reversed(sections))
    after, splices = _toml.rewrite(text, [setting], "config.toml")
    assert dict(_toml.leaves(parsed(after))) == dict(_toml.leaves(_toml.updated(table, [setting])))
    assert splice(text, splices) == after
    assert after.count("# about") == text.count("# about")
