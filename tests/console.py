"""Reads what a playbook has printed, for the tests of every level. Nothing here may import from plugins/."""

import re

WIDTH = 120
_HANG = 4
_ANSIBLES_OWN = re.compile(r"(TASK|PLAY|fatal:) \[|\[[A-Z ]+\]: |included: |Origin: |\S+ +: ok=|\S+:\d+: \w+Warning: ")


def _indent(line):
    return len(line) - len(line.lstrip(" "))


def unfolded(output):
    """Join each line that the collection has folded, so that a test need not know where that happens."""
    lines, above = [], ""
    for line in output.split("\n"):
        hang, rest = _indent(line), line.lstrip(" ")
        if lines and hang == _indent(lines[-1]) + _HANG and len(f"{above} {rest}") > WIDTH:
            is_cut_word = above.split()[-1:] == [above.strip()] and len(above.strip()) == WIDTH - hang
            lines[-1] += rest if is_cut_word else f" {rest}"
        else:
            lines.append(line)
        above = line
    return "\n".join(lines)


def too_wide(output):
    """List the collection's own lines that do not fit."""
    return [line for line in output.splitlines() if len(line) > WIDTH and not _ANSIBLES_OWN.match(line)]


def names(text):
    """List the hosts of a text such as `n[1-3], n5`."""
    found = []
    for word in text.replace(",", " ").split():
        if run := re.fullmatch(r"(.*)\[(\d+)-(\d+)\](.*)", word):
            before, first, last, after = run.groups()
            found += [f"{before}{number:0{len(first)}}{after}" for number in range(int(first), int(last) + 1)]
        else:
            found.append(word)
    return found


def verdicts(output):
    """Return each host's verdict in the last closing table. That names all the hosts of a small fleet."""
    header, *lines = output[output.rindex("\nNODE  ") + 1 :].partition("\n\n")[0].splitlines()
    start, end = header.index("VERDICT"), header.index("HARDWARE")
    found, verdict = {}, None
    for line in lines:
        verdict = line[start:end].strip() or verdict
        found |= dict.fromkeys(names(line[:start]), verdict)
    return found


def waves(output):
    """Return the hosts of each wave of the plan."""
    found = re.findall(r"^Wave \d+ of \d+: (.*?)(?: \(evicts .*)?$", unfolded(output), re.MULTILINE)
    return [sorted(names(text)) for text in found]
