"""Seeded damage to captured output: no parser crashes, and none passes what it can know to be incomplete."""

from __future__ import annotations

import json
import random
import re
import time
from pathlib import Path

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._tools.registry import PARSERS, parse, tool_result

from tests.unit.captures import capture
from tests.unit.tool_captures import CASES, read

# The text that a whole output of each format ends with, or has near its end. Any cut before it must not pass.
# Lists and logs with no such mark cannot show a cut between two entries.
LAST_MARK = {
    "rocminfo": r"\*\*\* Done \*\*\*",
    "rocm-smi": r"End of ROCm SMI Log|\}",
    "amd-smi": r"XGMI +SELF|\}",
    "dcgmi": r"\}",
    "gpu_burn": r"GPU 7: OK",
    "all_reduce_perf": r"Avg bus bandwidth +: \d",
    "all_reduce_test": r"success",
    "ofed_info": r":",
    "nvidia-smi": r"</nvidia_smi_log>|\n    Processes|Legend:",
    "ib_read_bw": r"\n---",
    "ib_read_lat": r"\n---|\}",
}
NOISE = ["", "0", "9" * 5000, "-1", "1e999", "nan", "N/A", "\n", "|", ":", ",", '"', "{", "[", "<", "\0", "²", "\ud800"]
JSON_NOISE = [None, True, -1, 1e308, "", "N/A", [], {}, [[]], [None], {"value": {}}]


def rounds(text):
    """Fewer for a large capture, to keep the suite quick."""
    return max(2, min(40, 80_000 // len(text)))


def garble(text, rng):
    for _ in range(rng.randint(1, 6)):
        if rng.random() < 0.3:
            lines = text.split("\n")
            lines.insert(rng.randrange(len(lines)), rng.choice(lines))
            del lines[rng.randrange(len(lines))]
            text = "\n".join(lines)
        else:
            at = rng.randint(0, len(text))
            text = text[:at] + rng.choice(NOISE) + text[at + rng.choice([0, 1, 5, 60]) :]
    return text


def assert_well_formed(result):
    json.dumps(result, allow_nan=False)
    assert bool(result["faults"]) == (result["status"] != "ok")


@pytest.mark.parametrize("name", CASES)
def test_damage_never_crashes_a_parser(name):
    text, rng = capture(CASES[name].path), random.Random(name)
    for _ in range(rounds(text)):
        damaged = garble(text, rng) if rng.random() < 0.7 else text[: rng.randrange(len(text))]
        assert_well_formed(tool_result(damaged, CASES[name].tool))


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.tool in LAST_MARK])
def test_a_cut_before_the_closing_mark_is_never_a_pass(name):
    case, rng = CASES[name], random.Random(name)
    text = capture(case.path)
    end = max((mark.end() for mark in re.finditer(LAST_MARK[case.tool], text)), default=0)
    for cut in [end - 1, *rng.choices(range(end), k=rounds(text))] if end else []:
        assert parse(text[:cut], case.tool).status != "ok", text[:cut][-200:]


@pytest.mark.parametrize(
    ("name", "start", "end"),
    [
        ("write-bw-100g-roce-gpudirect-sweep.log", "RDMA_Write", "0.001377"),
        ("mi355x-iet-pass.log", "Action name", "[GPU:: 57875] pass: TR"),
        ("mi355x-iet-pass.log", "System Overview", "| IET"),
        ("info-910a-8cards.txt", "| 7 ", "0000:3D:00.0"),
        ("ecc-clean.txt", "NPU ID", "Chip ID"),
        ("roce-2-of-8-down.txt", "CA 'mlx5_1'", "CA 'mlx5_10"),
    ],
)
def test_a_cut_inside_an_entry_is_never_a_pass(name, start, end):
    text = capture(CASES[name].path)
    first, last = text.index(start) + len(start), text.index(end)
    for cut in random.Random(name).choices(range(first, last - 12), k=40):
        assert parse(text[:cut], CASES[name].tool).status != "ok", text[:cut][-200:]


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("mi355x-iet-pass.log", "TRUE|PASS"),
        ("8xa100-ok.log", "OK"),
        ("allreduce-2x8xh100.log", "OK"),
        ("all-reduce-8npu.txt", "success"),
        ("diag-r3-v3-pass-one-skip.json", "Pass"),
        ("info-910a-8cards.txt", "OK"),
        ("8xndr-plus-bond-ok.txt", "Active"),
        ("mi300x-4gpu.txt", r"GPU(?= *\n)|gfx942(?=\s)"),
    ],
)
def test_a_garbled_verdict_is_never_a_pass(name, verdict):
    text, rng = capture(CASES[name].path), random.Random(name)
    verdicts = list(re.finditer(verdict, text))
    assert verdicts
    for found in verdicts:
        at = rng.randrange(*found.span())
        assert parse(f"{text[:at]}#{text[at + 1 :]}", CASES[name].tool).status != "ok", found


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith(".json") and not name.startswith("ib_")])
def test_json_of_another_shape_never_crashes_a_parser(name):
    rng = random.Random(name)

    def damage(value):
        if not value or not isinstance(value, dict | list) or rng.random() < 0.15:
            return rng.choice(JSON_NOISE)
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = damage(value[key])
        return value

    for _ in range(25):
        document = damage(json.loads(capture(CASES[name].path)))
        assert_well_formed(tool_result(json.dumps(document), CASES[name].tool))


@pytest.mark.parametrize("name", CASES)
def test_line_endings_and_colour_do_not_matter(name):
    lines = capture(CASES[name].path).replace("\r\n", "\n").split("\n")
    assert tool_result("\r\n".join(f"\x1b[1;32m{line}\x1b[0m" for line in lines), CASES[name].tool) == read(name)


@pytest.mark.parametrize("tool", PARSERS)
def test_no_tool_passes_on_another_tools_output(tool):
    families = {PARSERS[case.tool]: case for case in CASES.values() if case.status == "ok"}
    for parser, case in families.items():
        if parser is not PARSERS[tool]:
            assert parse(capture(case.path)[:20_000], tool).status != "ok", case.path


@pytest.mark.parametrize("tool", PARSERS)
def test_synthetic_junk_is_unreadable_and_quick(tool):
    started = time.process_time()
    for junk in ("", " \n", f"bash: {tool}: command not found", "{}", "[]", *(unit * 20_000 for unit in "1[\n|")):
        assert parse(junk, tool).status == "unreadable", junk[:40]
    assert time.process_time() - started < 1


def test_the_manual_lists_every_tool_and_measurement():
    manual = (Path(__file__).resolve().parents[3] / "docs/plugins.md").read_text()
    names = {
        re.sub(r"\d+$", "N", row["name"]) if "xid" in row["name"] else row["name"]
        for name in CASES
        for row in read(name)["measurements"]
    }
    assert [name for name in (*PARSERS, *names) if f"`{name}`" not in manual] == []
