"""Where a run's result goes: `accel_result_file` and the hook `finished`, which are the whole run's and no host's."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

from ...module_utils._errors import Refusal
from .._core import settings
from .._core.errors import refusing
from .._core.settings import Settings
from . import results
from .calls import Play
from .state import HostResult, Run, inspected


def _run_wide(
    play: Play, hosts: Sequence[HostResult], variable: str, value_of: Callable[[Settings], str | None]
) -> str | None:
    """Return the one value that the hosts give, if any. Where none could be observed, the task's own host counts."""
    given = [host.settings for host in inspected(hosts)]
    if not given:
        with contextlib.suppress(Refusal):  # it is the reason in that host's verdict
            given = [settings.load({variable: play.read_variable(variable)})]
    values = sorted({value for each in given if (value := value_of(each))})
    if len(values) > 1:
        found = f"{variable} names both {values[0]} and {values[1]} for the end of this run"
        raise Refusal(found, "one file", "Set it once, for all hosts")
    return values[0] if values else None


def begin(play: Play, run: Run, hosts: Sequence[HostResult]) -> None:
    """Find the two files, and refuse all hosts for either one that cannot be used.

    The result file says `running` from here on, so that a run which is killed does not leave the last one's result.
    """
    with refusing(*hosts):
        if path := _run_wide(play, hosts, "accel_result_file", lambda each: each.accel_result_file):
            file = play.output_file(path)
            results.write(file, results.of_run(run, hosts, check_mode=play.check_mode))
            run.result_file = file
    with refusing(*hosts):
        if path := _run_wide(play, hosts, "accel_hooks", lambda each: each.accel_hooks.get("finished")):
            run.finished_hook = play.task_file(path)


def end(play: Play, run: Run, hosts: Sequence[HostResult]) -> None:
    """Keep the run's result for the hook `finished`, and write the result file."""
    if not (run.result_file or run.finished_hook):
        return
    result = results.of_run(run, hosts, check_mode=play.check_mode, ended=play.clock.time())
    results.OF_THE_RUN.put(result)
    if run.result_file:
        try:
            results.write(run.result_file, result)
        except Refusal as refusal:  # it still says `running`, which no reader takes for a success
            play.say(str(refusal))
