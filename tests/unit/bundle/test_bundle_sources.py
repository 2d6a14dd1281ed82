"""A node's own repositories, as they are described for a bundle and then pointed at one."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._packages import apt_sources, dnf_bundle, redirection

BUNDLE = {"url": "http://site:8080", "own": [], "vendors": ["https://a.example/apt"]}


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("deb [signed-by=/k.gpg] https://a.example/deb/$(ARCH) /", [("https://a.example/deb/arm64", "./", [])]),
        (
            "deb http://u:p@a.example/ x main # c\ndeb http://a.example x extra",
            [("http://a.example", "x", ["main", "extra"])],
        ),
        (
            "Types: deb\nURIs: http://a.example\n# a remark\nSuites: x\n y\nComponents: main\n",
            [("http://a.example", suite, ["main"]) for suite in "xy"],
        ),
        ("Types: deb\nURIs: http://a.example\nSuites: x\nEnabled: False\n", []),
        ("deb file:/media/disc x main", [("file:/media/disc", "x", ["main"])]),
    ],
)
def test_apts_sources_are_read_as_apt_does(tmp_path, monkeypatch, text, found):
    (tmp_path / "sources.list").write_text(text)
    monkeypatch.setattr(apt_sources, "_ETC", tmp_path)
    assert [(each["url"], each["suite"], each["components"]) for each in apt_sources.own_repositories("arm64")] == found


def test_the_collections_sources_that_the_bundle_lacks_are_left_out():
    urls = ("https://a.example/apt", "https://b.example/apt", "file:/var/lib/accel-nodes/mofed/DEBS")
    text = redirection.written(BUNDLE, "\n".join(f"Types: deb\nURIs: {url}\nSuites: ./\n" for url in urls))
    assert [url.rpartition("-")[0] if "site" in url else url for url, _ in apt_sources.parse(text)] == [
        "http://site:8080/repositories/a.example-apt",
        urls[2],
    ]


def test_dnf_checks_every_package_with_keys_of_the_node_and_asks_no_other_host(monkeypatch):
    base = {"name": "base", "url": "https://a.example/list?repo=9", "type": "mirrorlist", "suite": "", "components": []}
    keys = ["https://a.example/no-such-key", "file:///etc/pki/rpm-gpg/KEY"]
    monkeypatch.setattr(dnf_bundle, "_enabled", lambda: [(base, keys), ({**base, "name": "extra"}, [])])
    options = dnf_bundle.options({**BUNDLE, "own": [base]})
    wanted = ("base.gpgcheck=1", f"base.gpgkey={keys[1]}", "base.mirrorlist=", "extra.enabled=0")
    assert {f"--setopt={each}" for each in wanted} <= set(options)
    assert not any("https:" in option or "repo_gpgcheck" in option for option in options)
