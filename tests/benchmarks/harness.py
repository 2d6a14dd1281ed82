"""What the benchmarks on lab nodes share."""

from __future__ import annotations

import itertools
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tests.lab import Lab, LabError, host


@contextmanager
def own_lab(suffix: str, nodes: int, *profile: str) -> Iterator[Lab]:
    """Give a new lab, and take it down afterwards. An error of the lab ends the program."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        lab = Lab(f"{os.environ.get('ACCEL_LAB') or 'test'}-{suffix}")
        try:
            lab.down()
            lab.up(nodes, *profile)
            yield lab
        finally:
            lab.down()
    except LabError as error:
        host.say(str(error))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def unschedulable_seconds(lab: Lab, work: Callable[[], object]) -> float:
    """Return how long the lab's first Node was unschedulable during the work, as a watch on it saw."""
    name = lab.nodes[0].kubernetes_name
    query = ["kubectl", "get", "node", name, "--watch", "-o", 'jsonpath={.spec.unschedulable}{"\\n"}']
    moments: list[tuple[float, bool]] = []
    with lab.popen(query) as watch:
        reader = threading.Thread(target=lambda: moments.extend((time.monotonic(), "true" in s) for s in watch.stdout))
        reader.start()
        try:
            host.wait_for(lambda: bool(moments), "the watch to begin")
            work()
        finally:
            watch.terminate()
            reader.join()
    if moments[-1][1] or not any(out for _, out in moments):
        raise LabError("the node was not seen to leave service and return")
    return sum(end - start for (start, out), (end, _) in itertools.pairwise(moments) if out)
