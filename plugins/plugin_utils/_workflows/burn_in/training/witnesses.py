"""The hashes of a node that has passed, kept in its journal, so that they still count when a killed run is taken up.

They count in that run only. By a later one, a library may have changed under the same release of PyTorch.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from .....module_utils._observation import Observation
from .....module_utils._state.journal import TrainingHashes
from .runs import Run, Trial

FORMAT = 1


def remembered(run_id: str, trainings: Sequence[Run]) -> dict[str, object]:
    """Return the journal's key with the hashes of a node on whose devices no wrong result was seen."""
    first = trainings[0]
    alike = [each.device for each in trainings if (each.group, each.platform) == (first.group, first.platform)]
    stored = TrainingHashes(
        format=FORMAT,
        run=run_id,
        group=first.group,
        platform=first.platform,
        devices=alike,
        inputs=min(first.inputs),
        steps={name: list(trial.usual) for name, trial in first.trials.items()},
    )
    return {"training_hashes": stored}


def recalled(host: str, observed: Observation, run_ids: Collection[str]) -> list[Run]:
    """Return the runs of a node's devices, without their times, if they are of one of these burn-ins."""
    stored = observed["journal"].get("training_hashes")
    if not stored or stored["format"] != FORMAT or stored["run"] not in run_ids:
        return []
    trials = {name: Trial(1, {tuple(steps): 1}, None, 0, 0) for name, steps in stored["steps"].items()}
    inputs = frozenset([stored["inputs"]])
    return [Run(host, name, stored["platform"], inputs, trials, group=stored["group"]) for name in stored["devices"]]
