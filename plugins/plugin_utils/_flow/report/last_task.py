"""A host's verdict as the result of its last task, which decides the exit code."""

from __future__ import annotations

from ..calls import TaskResult
from ..state import HostResult, Verdict

# ansible-core 2.19 shows the source of a failed task once for each different message, so all hosts get the same.
SEE_ABOVE = "See the report above."


def failure(verdict: str) -> TaskResult:
    """Return the result that fails a host whose reason has been printed already."""
    return {"failed": True, "msg": SEE_ABOVE, "verdict": verdict}


def task_result(result: HostResult) -> TaskResult:
    """Return the result of a host's last task."""
    if not result.succeeded:
        return failure(result.verdict_text)
    return {"changed": result.verdict is Verdict.WOULD_CHANGE, "msg": result.verdict_text}
