"""Where a run's result goes: `accel_result_file` and the hook `finished`, which are the whole run's and no host's."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from itertools import chain

from ...module_utils._errors import Refusal
from .._core import settings
from .._core.errors import refusing
from .._core.settings import Settings
from . import results, store
from .calls import Play
from .state import HostResult, Run, Verdict, inspected


def _given(
    play: Play, hosts: Sequence[HostResult], variable: str, value_of: Callable[[Settings], str | None]
) -> list[str]:
    """List the values that the hosts give, each once. Where none could be observed, the task's own host counts."""
    given = [host.settings for host in inspected(hosts)]
    if not given:
        with contextlib.suppress(Refusal):  # it is the reason in that host's verdict
            given = [settings.load({variable: play.read_variable(variable)})]
    return list(dict.fromkeys(value for each in given if (value := value_of(each))))


def begin(play: Play, run: Run, hosts: Sequence[HostResult]) -> None:
    """Find the two files, and refuse all hosts for either one that cannot be used.

    The result file says `running` from here on, so that a run which is killed does not leave the last one's result.
    """
    with refusing(*hosts):
        # The first one counts. A name with the time in it comes out differently for each host.
        if paths := _given(play, hosts, "accel_result_file", lambda each: each.accel_result_file):
            file = play.output_file(paths[0])
            results.write(file, results.of_run(run, hosts, check_mode=play.check_mode))
            run.result_file = file
    with refusing(*hosts):
        paths = _given(play, hosts, "accel_hooks", lambda each: each.accel_hooks.get("finished"))
        if len(paths) > 1:
            raise Refusal(f"The hook finished is both {paths[0]} and {paths[1]}", "one file", "Set it for all hosts")
        if paths:
            run.finished_hook = play.task_file(paths[0])


def end(play: Play, run: Run, batch: Sequence[HostResult]) -> bool:
    """Keep the run's result for the hook `finished`, and write the result file.

    Return False, and do neither, if the user's play has a `serial` and goes on to another batch.
    """
    if not (run.result_file or run.finished_hook):
        return True
    earlier, later = play.other_batches()
    if later and not play.ends_for(sum(not host.succeeded for host in batch)):
        return False
    left_out = [HostResult(name, Verdict.NOT_STARTED, "The play ended before its batch.") for name in later]
    for name in earlier:  # one host's text may quote the secret of another, so the redactor learns them all first
        store.load(name)
    hosts = chain(map(store.load, earlier), batch, left_out)
    result = results.of_run(run, hosts, check_mode=play.check_mode, ended=play.clock.time())
    results.OF_THE_RUN.put(result)
    if run.result_file:
        try:
            results.write(run.result_file, result)
        except Refusal as refusal:  # it still says `running`, which no reader takes for a success
            play.say(str(refusal))
    return True
