"""The names of burn-in's fabric tests, as the variables and the reports have them, and perftest's options."""

from collections.abc import Sequence

from ....module_utils._errors import Refusal
from . import rules

TOOL = "perftest"
BANDWIDTHS = ("ib_write_bw", "ib_read_bw")
PERFTESTS = (*BANDWIDTHS, "ib_write_lat", "ib_read_lat")
ALL_REDUCE = "all_reduce_nodes"
PORT_ERRORS = "port_errors"
CHECKS = (*PERFTESTS, ALL_REDUCE, PORT_ERRORS)
SWEEP, SIZE, ITERATIONS = ("-a", "--all"), ("-s", "--size"), ("-n", "--iters")
QUEUE_PAIRS, GID_INDEX = ("-q", "--qp"), ("-x", "--gid-index")
# Other options choose the port or the rendezvous, add up two directions, or change what the table means.
_PERFTEST_OPTIONS = (
    *(*SWEEP, *SIZE, *ITERATIONS, *QUEUE_PAIRS, *GID_INDEX, "-t", "--tx-depth", "-m", "--mtu", "-S", "--sl"),
    *("-o", "--outs", "-I", "--inline_size", "-u", "--qp-timeout", "--tclass", "--pkey_index"),
    *("--use_hugepages", "--use_cuda", "--use_cuda_dmabuf", "--use_rocm", "--perform_warm_up"),
)


def given(words: Sequence[str], spellings: Sequence[str]) -> list[str]:
    """Return the value of each use of one option. It is empty where the option has none."""
    parts = [part for word in words for part in word.split("=")]
    following = zip(parts, [*parts[1:], ""], strict=False)
    return [value if value.isdecimal() else "" for part, value in following if part in spellings]


def options(name: str, value: object) -> list[str]:
    """Return the words of one perftest program's further options."""
    typed = rules.text(r"(--?[A-Za-z][\w-]*((=| +)\d+)?( +|$))*", "options such as '-q 4 --tclass=106'")(name, value)
    words = typed.split()
    if refused := [word for word in words if word.startswith("-") and word.partition("=")[0] not in _PERFTEST_OPTIONS]:
        raise Refusal(f"{name} has {refused[0]}", f"some of {', '.join(_PERFTEST_OPTIONS)}", "Remove it")
    if (sweeps := given(words, SWEEP)) and sweeps != [""]:
        raise Refusal(f"{name} is {typed!r}", "-a once, and without a value", "Correct it")
    if sweeps and given(words, SIZE):  # perftest would ignore the size
        raise Refusal(f"{name} has both -a, which sweeps all message sizes, and -s, which picks one", "", "Remove one")
    return words
