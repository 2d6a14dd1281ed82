"""Each rendering of a report, read back as its users' programs would."""

import csv
import io
import json
import pickle
import random
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils import _reports
from ansible_collections.accel.nodes.plugins.plugin_utils._reports import document, text
from ansible_collections.accel.nodes.plugins.plugin_utils._reports.model import Link, Report, Result, Status, Subject

from tests.unit.report_samples import burn_in

# Released. Later releases have to read it, and to write each of its keys.
FORMAT_1 = """{
  "format": 1, "kind": "burn-in", "created": "2026-01-05T09:30:00Z", "parameters": {"level": "quick"},
  "status": "fail", "nodes": {"fail": 1, "could not check": 1, "warn": 1, "pass": 0},
  "subjects": [
    {"host": "a", "node": "a.example.org", "hardware": "2 x MI210", "stack": {"rocm": "6.10"}, "serials": ["1", "2"],
     "status": "fail"},
    {"host": "b", "node": "", "hardware": "", "stack": {}, "serials": [], "status": "warn"},
    {"host": "c", "node": "", "hardware": "", "stack": {}, "serials": [], "status": "could not check"}
  ],
  "results": [
    {"host": "a", "check": "gemm", "status": "fail", "summary": "Too slow", "device": "gpu1", "next_step": "Reseat it",
     "evidence": "gflops 80", "value": 80.5, "unit": "TFLOPS", "limit": 94, "higher_is_better": true, "group": "MI210",
     "attempts": [null, 80.5]},
    {"host": "b", "check": "gemm", "status": "warn", "summary": "Retried", "device": "gpu0", "next_step": "",
     "evidence": "", "value": 101.0, "unit": "TFLOPS", "limit": 94, "higher_is_better": true, "group": "MI210",
     "attempts": []}
  ],
  "links": [
    {"check": "ib_write_bw", "rail": "0", "host": "a", "device": "mlx5_0", "peer": "b", "peer_device": "mlx5_1",
     "round": 1, "status": "pass", "value": 388.1, "unit": "Gb/s", "limit": 350}
  ]
}"""
SAMPLE = document.loads(FORMAT_1)
HOSTILE = [
    "</script></pre></title></style><img src=x onerror=alert(1)>",
    '" onmouseover="alert(1)',
    "]]><!-- &amp; {{ 7 * 7 }} {% raw %}",
    "\x00\x07\x1b]0;title\x07\x1b[2J\x9b\u202e\ud800\uffff",
    '=HYPERLINK("x")',
    "a;=1+1\n@SUM(A1)\r-2",
    "\t+1",
]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements, self.words = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.words += data

    def having(self, tag, kind):
        return [attributes for name, attributes in self.elements if name == tag and attributes.get("class") == kind]


@pytest.fixture
def published(tmp_path):
    def publish(report):
        paths = _reports.publish(report, tmp_path / "new", ("json", "junit", "html", "csv"))
        assert sorted((tmp_path / "new").iterdir()) == sorted(paths)
        return {path.suffix[1:]: path.read_bytes().decode() for path in paths} | {"text": _reports.terminal(report)}

    return publish


def saying(words):
    """Every text of the report is this one."""
    result = Result(words, words, Status.FAIL, words, words, words, words, 1.5, words, 2, True, words)
    link = Link(words, words, words, words, f"{words}2", words, 1, Status.FAIL, 1, words)
    subject = Subject(words, words, words, {words: words}, (words,))
    return Report("audit", SAMPLE.created, (subject,), (result,), (link,), {words: words})


def test_format_1_is_read_and_written(published):
    assert SAMPLE.results[0].attempts == (None, 80.5)
    assert SAMPLE.subjects[0] == Subject("a", "a.example.org", "2 x MI210", {"rocm": "6.10"}, ("1", "2"))
    assert json.loads(published(SAMPLE)["json"]) == json.loads(FORMAT_1)


def test_the_reader_passes_over_keys_of_a_later_release():
    assert document.loads(FORMAT_1.replace('"round": 1', '"round": 1, "mtu": 4096')) == SAMPLE


@pytest.mark.parametrize("content", ["", "[]", FORMAT_1[:300], FORMAT_1.replace('"format": 1', '"format": 2')])
def test_the_reader_refuses_what_it_does_not_know(content):
    with pytest.raises(Refusal):
        document.loads(content)


def test_junit_fails_a_bad_check_and_a_silent_node(published):
    root = ElementTree.fromstring(published(SAMPLE)["xml"])
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    cases = {case.get("classname"): case[0] for case in root.iter("testcase")}
    assert {host: child.tag for host, child in cases.items()} == {"a": "failure", "b": "system-out", "c": "error"}
    assert cases["a"].text.splitlines() == [
        "[fail] gpu1: Too slow (no value then 80.5 TFLOPS, floor 94 TFLOPS)",
        "Next: Reseat it",
        "gflops 80",
    ]


def test_an_empty_report_is_no_pass(published):
    files = published(Report("audit", SAMPLE.created, (), ()))
    assert json.loads(files["json"])["status"] == "could not check"
    assert files["text"] == "Audit: No node was checked"


@pytest.mark.parametrize("words", HOSTILE)
def test_text_from_a_node_stays_text(published, words):
    files, harmless = published(saying(words)), Page(published(saying("x"))["html"])
    page = Page(files["html"])
    assert [(tag, list(names)) for tag, names in page.elements] == [(t, list(n)) for t, n in harmless.elements]
    assert text.line(words) in page.words
    assert ElementTree.fromstring(files["xml"])[0].get("name") == text.line(words)
    assert document.loads(files["json"]).results[0].summary == text.line(words)
    assert not re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202e]", "".join(files.values()))
    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(files["csv"]), delimiter=separator) for cell in row]
        assert [cell for cell in cells if re.match(r"\s*[=+@-]", cell)] == []


@pytest.mark.parametrize("words", HOSTILE[:3])
def test_text_stays_text_in_the_parts_that_only_a_large_fleet_has(published, words):
    def page(words):
        one, hosts = saying(words), [f"{words}{index}" for index in range(120)]
        results = [replace(one.results[0], host=host, summary=summary) for host in hosts for summary in (host, words)]
        links = [
            replace(one.links[0], check=check, host=host, status=Status.PASS)
            for host in hosts
            for check in (words, f"{words}2")
        ]
        return Page(published(replace(one, results=tuple(results), links=tuple(links)))["html"])

    hostile, harmless = page(words), page("x")
    assert hostile.having("svg", "band") and hostile.having("rect", "fail")
    assert [(tag, list(names)) for tag, names in hostile.elements] == [(t, list(n)) for t, n in harmless.elements]


def test_csv_leaves_numbers_alone(published):
    report = replace(SAMPLE, results=(replace(SAMPLE.results[0], value=-1.5),))
    assert next(csv.DictReader(io.StringIO(published(report)["csv"])))["value"] == "-1.5"


@pytest.mark.parametrize(
    "words",
    ["http://ops:hunter2@proxy:3128/", 'password = "hunter2 x"', "Authorization: Basic hunter2", "TOKEN=hunter2"],
)
def test_a_password_reaches_no_format(published, words):
    assert "hunter2" not in "".join(published(saying(words)).values())


def test_any_number_can_be_drawn(published):
    rng = random.Random(1)
    numbers = [None, 0, 0.0, -1, 1e-320, 1e-9, 3, 3.0000000000000004, 1e18, 1e308, -1e308, float("nan"), float("inf")]
    for _ in range(120):
        results = [replace(r, value=rng.choice(numbers), limit=rng.choice(numbers)) for r in SAMPLE.results]
        links = [replace(SAMPLE.links[0], value=rng.choice(numbers), limit=rng.choice(numbers)) for _ in range(2)]
        files = published(replace(SAMPLE, results=tuple(results), links=tuple(links)))
        assert not re.search(r"\b(nan|inf|infinity)\b", files["html"] + files["json"], re.IGNORECASE)


def test_the_page_asks_for_nothing_and_its_links_lead_somewhere(published):
    page = Page(published(burn_in(20, bad=0.05))["html"])
    assert not {tag for tag, _ in page.elements} & {"script", "link", "img", "iframe"}
    assert not re.search(r"url\(|@import", page.words)
    targets = {f"#{attributes['id']}" for _, attributes in page.elements if "id" in attributes}
    assert {attributes["href"] for tag, attributes in page.elements if tag == "a"} <= targets
    assert page.words.index("worse than like hardware") < page.words.index("No route to host")


def test_a_plot_draws_the_limit_between_the_bad_and_the_good(published):
    page = Page(published(SAMPLE)["html"])
    (bad,), (limit,), (good,) = (
        page.having("circle", "fail"),
        page.having("line", "limit"),
        page.having("circle", "warn"),
    )
    assert float(bad["cx"]) < float(limit["x1"]) < float(good["cx"])


@pytest.mark.parametrize("count", [4, 40])
def test_the_heat_map_marks_the_slow_port_and_not_its_partners(published, count):
    links = tuple(
        Link("bw", "0", f"n{a}", "p", f"n{b}", "p", 1, *((Status.PASS, 390) if a else (Status.FAIL, 200)), "Gb/s")
        for a in range(count)
        for b in range(a + 1, count)
    )
    source = published(replace(SAMPLE, results=(), links=links))["html"]
    ports = Page(source.split("Each pair")[0])
    assert len(ports.having("td", "fail")) + sum(path["d"].count("M") for path in ports.having("path", "fail")) == 1


def test_a_fleet_in_which_everything_fails_gives_a_bounded_page_and_summary(published):
    results = tuple(
        Result(
            f"n{node}", "gemm", Status.FAIL, f"gpu {gpu} of {node}", str(gpu), "Reseat it", "x" * 5000, node, "", 2000
        )
        for node in range(1000)
        for gpu in range(2)
    )
    files = published(Report("burn-in", SAMPLE.created, (), results))
    assert len(files["html"]) < 1_000_000
    assert "1,500 more are in the JSON report" in files["html"]
    assert len(files["text"].splitlines()) < 20


def test_a_directory_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Refusal, match="cannot be written"):
        _reports.publish(SAMPLE, tmp_path / "file")


def test_a_writer_that_fails_half_way_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def fills_the_disk(_digest, out):
        out.write("half")
        raise OSError(28, "No space left on device")

    (path,) = _reports.publish(SAMPLE, tmp_path, ["json"])
    old = path.read_bytes()
    monkeypatch.setitem(_reports.FORMATS, "json", ("json", fills_the_disk))
    with pytest.raises(Refusal, match="No space left"):
        _reports.publish(SAMPLE, tmp_path, ["json"])
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], old)


@pytest.mark.parametrize("report", [SAMPLE, Report("audit", SAMPLE.created, (), ())])
def test_junit_in_pieces_is_what_one_tree_would_give(published, report):
    written = published(report)["xml"].partition("\n")[2]
    root = ElementTree.fromstring(written)
    ElementTree.indent(root)
    assert written == ElementTree.tostring(root, encoding="unicode") + "\n"


def test_results_that_were_stored_apart_share_their_texts_and_keep_their_numbers():
    results = [replace(SAMPLE.results[0], value=value) for value in (1, 1.0, 0, 0.0, -0.0)]
    loaded = [pickle.loads(pickle.dumps(result)) for result in results]
    assert repr(loaded) == repr(results)
    assert loaded[0].summary is loaded[1].summary
