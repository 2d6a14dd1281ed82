"""A node's verdict on silent corruption: what this burn-in saw, and what an earlier one still holds against it."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from .....module_utils._burn_in.specification import Spec
from .....module_utils._observation import Observation
from ...._components import lost_devices, parts
from ...._components.burn_in_support import LONG_LEVELS
from ...._core.burn_in_record import Record, Training
from ...._core.settings import Settings
from ...._core.variables.burn_in import CORRUPTION
from ...._reports.model import Result, Status
from .. import devices
from . import task
from .comparison import Blame, Outcome


class Verdict(NamedTuple):
    results: list[Result]
    training: str  # these two are for the record
    corrupting: tuple[str, ...] = ()


def convicted(settings: Settings, observed: Observation, earlier: Record) -> list[str]:
    """List the addresses of the present devices that computed wrong results in an earlier burn-in."""
    if CORRUPTION in settings.burn_in_skip or not earlier.corrupting:
        return []
    return [address for address, ids in parts.ids(observed).items() if set(ids.values()) & set(earlier.corrupting)]


def _ids_at(addresses: Collection[str], observed: Observation) -> list[str]:
    """List the ids of the devices at these addresses, also of one that has since left the bus or stopped answering."""
    present, lost = lost_devices.present_and_lost(observed)
    by_address = {each["address"]: each["ids"] for each in (*lost, *present) if each["ids"]}
    return [each for address in addresses for each in by_address.get(address, {}).values()]


def _not_run(host: str, settings: Settings, spec: Spec) -> list[Result]:
    """Say that a level which has the check went without it, unless another result does."""
    is_planned = any(step[0]["check"] == CORRUPTION for step in spec["steps"])
    if is_planned or spec["level"] not in LONG_LEVELS or not spec["devices"] or CORRUPTION in spec["skipped"]:
        return []
    why = task.omission(settings, devices.support(spec["vendor"]), [each["model"] for each in spec["devices"]])
    summary = f"the training check did not run: {why or 'PyTorch was not configured when the load began'}"
    return [Result(host, CORRUPTION, Status.WARN, summary)]


def _word(outcome: Outcome | None, *, is_whole: bool) -> str:
    if outcome is None:
        return Training.NOT_RUN if is_whole else Training.UNKNOWN
    if outcome.blames & {Blame.HOST, Blame.NO_MAJORITY}:
        return Training.DIFFERS
    if outcome.blames:
        return Training.WRONG_DEVICE if Blame.DEVICE in outcome.blames else Training.UNKNOWN
    return Training.NONE_SEEN if is_whole else Training.UNKNOWN


def judge(
    host: str, settings: Settings, observed: Observation, *, spec: Spec, outcome: Outcome | None, earlier: Record
) -> Verdict:
    """Return the results and the record's part. A wrong result can be rare, so that a later pass proves little."""
    results = list(outcome.results) if outcome else _not_run(host, settings, spec)
    tasks = sum(len(step) for step in spec["steps"] if step[0]["check"] == CORRUPTION)
    word = _word(outcome, is_whole=tasks == (outcome.devices if outcome else 0))
    wrong = [name.partition("/")[0] for name in outcome.wrong_devices] if outcome else []
    for address in convicted(settings, observed, earlier):
        if address not in wrong:
            summary = "it computed wrong results in an earlier burn-in"
            step = f"Replace the device, or overrule that with burn_in_skip=[{CORRUPTION}]"
            results = [each for each in results if not (each.device == address and each.status.good)]
            results.append(Result(host, CORRUPTION, Status.FAIL, summary, address, step))
            wrong.append(address)
            word = Training.WRONG_DEVICE if word != Training.DIFFERS else word
    is_compared = outcome is not None and outcome.other_nodes > 0
    if earlier.training == Training.DIFFERS and not is_compared and CORRUPTION not in spec["skipped"]:
        summary = "its results differed from other nodes' in an earlier burn-in, and were compared with none now"
        results.append(Result(host, CORRUPTION, Status.UNKNOWN, summary, "", Blame.NO_MAJORITY.value[1]))
        word = Training.DIFFERS
    remembered = () if CORRUPTION in spec["skipped"] else earlier.corrupting  # such a device may be off the bus now
    return Verdict(results, word, tuple(sorted({*remembered, *_ids_at(wrong, observed)})))
