import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core.versions import clean, key, within


@pytest.mark.parametrize(("value", "text"), [("6.10", "6.10"), (" v6.4.3\n", "6.4.3"), ("V7", "7"), ("virt", "virt")])
def test_clean_strips_spaces_and_a_leading_v(value, text):
    assert clean(value, "rocm_version") == text


def test_a_number_is_refused_with_the_way_to_quote_it():
    with pytest.raises(Refusal) as caught:
        clean(6.10, "rocm_version")
    assert caught.value.found.startswith("rocm_version was read as the number 6.1,")
    assert 'rocm_version: "6.10" in YAML' in caught.value.remedy
    assert "rocm_version='\"6.10\"'" in caught.value.remedy


@pytest.mark.parametrize("value", [6, True, None, ["6.4"], b"6.4", "", "  "])
def test_anything_but_text_is_refused(value):
    with pytest.raises(Refusal, match=r"^kernel_version "):
        clean(value, "kernel_version")


def test_order_is_natural():
    ordered = ["5.15.0-9-generic", "5.15.0-100-generic", "6.9", "6.10", "6.10.1", "7.2.4", "7.14.0", "10.0.0"]
    alphabetical = sorted(ordered)
    assert sorted(alphabetical, key=key) == ordered


@pytest.mark.parametrize(
    ("version", "span", "covered"),
    [
        ("6.1.0-47-amd64", "6.1", True),
        ("6.12.43+deb13-amd64", "6.1", False),
        ("6.4.4", "6.2..6.4", True),
        ("6.1.5", "6.2..6.4", False),
        ("7.0.0", "..6", False),
        ("7.14.0", "7.0..7.2", False),
        ("6.8.0-41-generic", "6.8.0-44..", False),
        ("6.8.0-44-generic", "6.8.0-44..", True),
        ("6.8.0-100-generic", "6.8.0-44..", True),
    ],
)
def test_spans(version, span, covered):
    assert within(version, span) is covered
